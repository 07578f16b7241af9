"""The records by which replicas share the language model's budget."""

import sqlite3

from pydantic import Field, FiniteFloat

from streamal.config.budget import MOST_IN_A_WINDOW
from streamal.messages import Message
from streamal.storage.log import wire
from streamal.storage.log.base import Outgoing, Record

CLAIM = "streamal-calls"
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


class CascadeRecords:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def apply(self, record: Record) -> None:
        """Take a record of the labels topic that has no value."""
        if claim := wire.read_header(record, CLAIM, Claim):
            self._grant(claim, record.offset)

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
