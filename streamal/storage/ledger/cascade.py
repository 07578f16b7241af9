"""The records by which replicas share the language model's budget and the decisions.

They are on the labels topic, which is never compacted. They have no value, and hold no example.
"""

import sqlite3
from collections.abc import Sequence

from pydantic import Field, FiniteFloat

from streamal.config.budget import MOST_IN_A_WINDOW
from streamal.learning.labels.cases import Case
from streamal.messages import Message
from streamal.storage.database import column, dump
from streamal.storage.log import wire
from streamal.storage.log.base import Outgoing, Record

CLAIM, CASE = "streamal-calls", "streamal-case"
_WAITS = "(json_extract(state, '$.decision') IS NULL)"
SPENT = "SELECT total(granted) FROM calls WHERE at > ?1 - ?2 AND at < ?1 + ?2"
"""The calls within so many seconds of a time. Another replica's clock may be a little ahead."""


class Claim(Message):
    """Asks for calls under a rate. It names no example, so nothing that is erased refunds one."""

    count: int = Field(ge=1, le=MOST_IN_A_WINDOW)
    at: FiniteFloat
    limit: int
    seconds: FiniteFloat

    def record(self) -> Outgoing:
        return CLAIM.encode(), None, [(CLAIM, self.model_dump_json().encode())]


def case_record(case: Case) -> Outgoing:
    return case.id.encode(), None, [(CASE, case.model_dump_json(exclude_defaults=True).encode())]


def is_case(record: Record) -> bool:
    return record.value is None and wire.header(record, CASE) is not None


class CascadeRecords:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def apply(self, record: Record) -> None:
        """Take a record of the labels topic that has no value."""
        if claim := wire.read_header(record, CLAIM, Claim):
            self._grant(claim, record.offset)
        elif case := wire.read_header(record, CASE, Case):
            verb = "INSERT OR IGNORE" if case.is_placeholder else "REPLACE"
            self._sql.execute(f"{verb} INTO cases VALUES (?, ?)", (case.id, dump(case)))

    def cases(self, ids: Sequence[str]) -> dict[str, Case]:
        query = "SELECT state FROM cases WHERE id IN (SELECT value FROM json_each(?))"
        return {case.id: case for case in self._read(query, dump(ids))}

    def unsettled(self) -> list[Case]:
        """Those that wait, and those whose decision is spelt unlike their best answer."""
        return self._read(
            f"""SELECT state FROM cases
            LEFT JOIN items ON items.id IN (cases.id, json_extract(state, '$.variant'))
            WHERE {_WAITS} OR json_extract(state, '$.decision.label') IS NOT
                coalesce(json_extract(label, '$'), json_extract(state, '$.guess.label'))"""
        )

    def forget(self, id: str) -> None:
        """One that waits still gets its fallback."""
        self._sql.execute(f"DELETE FROM cases WHERE id = ? AND NOT {_WAITS}", (id,))

    def purge(self, before: float) -> None:
        """Drop the old ones that no answer can correct."""
        self._sql.execute(
            f"""DELETE FROM cases WHERE id NOT IN (SELECT id FROM items)
            AND NOT {_WAITS} AND json_extract(state, '$.due') BETWEEN 1 AND ?""",
            (before,),
        )

    def _read(self, query: str, *values: object) -> list[Case]:
        return list(map(Case.model_validate_json, column(self._sql, query, *values)))

    def _grant(self, claim: Claim, offset: int) -> None:
        ((spent,),) = self._sql.execute(SPENT, (claim.at, claim.seconds))
        if (granted := min(claim.count, claim.limit - int(spent))) > 0:
            self._sql.execute("REPLACE INTO calls VALUES (?, ?, ?)", (offset, claim.at, granted))
            self._sql.execute(
                """DELETE FROM calls WHERE offset <= (
                    SELECT offset FROM calls ORDER BY offset DESC LIMIT 1 OFFSET ?
                )""",
                (MOST_IN_A_WINDOW,),
            )
