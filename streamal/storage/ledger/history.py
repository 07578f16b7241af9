"""The answer history: each answer on the labels topic, without its example.

From it an item's answers are worked out again, as when one arrives late, is retracted, has a class
that is now allowed, or turns out to belong to another item.
"""

import math
import sqlite3
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from streamal.errors import InputError
from streamal.learning.labels.answers import ASSUMED_BY, Answer
from streamal.messages import LabelValue, Retraction
from streamal.storage.database import column, dump, load

_COUNTS = "cause IS NULL AND NOT is_retracted"
_HELD = "cause IS NOT NULL AND id IS NOT NULL AND NOT is_retracted"
_RETRACTS = "(?1 IS NULL OR labeler = ?1) AND at >= ?2 AND at < ?3 AND NOT is_retracted"


class Entry(NamedTuple):
    offset: int
    id: str
    answer: Answer
    error: InputError | None
    sent_to: str | None
    """The id that the answer came with, if it may be redirected."""
    taught_as: str | None = None
    """The id that came with an example."""
    is_retracted: bool = False


class AnswerHistory:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def add(self, entries: Iterable[Entry]) -> None:
        self._sql.executemany(
            """INSERT INTO history (offset, id, label, labeler, at, source, confidence, is_taught,
                is_sampled, note, cause, error, sent_to, taught_as, is_retracted)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            [
                (offset, id, dump(answer.label), *answer[1:], *_verdict(error), *rest)
                for offset, id, answer, error, *rest in entries
            ],
        )

    def add_broken(self, offset: int, error: InputError) -> None:
        row = (offset, *_verdict(error))
        self._sql.execute("INSERT INTO history (offset, cause, error) VALUES (?, ?, ?)", row)

    def accepted(self, id: str, *, or_held: bool = False) -> list[Answer]:
        counts = "NOT is_retracted" if or_held else _COUNTS
        query = f"""SELECT label, labeler, at, source, confidence, is_taught, is_sampled, note
            FROM history WHERE id = ? AND {counts} ORDER BY offset"""
        return [Answer(load(label), *rest) for label, *rest in self._sql.execute(query, (id,))]

    def has_any(self, id: str) -> bool:
        return bool(column(self._sql, "SELECT 1 FROM history WHERE id = ? LIMIT 1", id))

    def first_taught_at(self, id: str) -> float | None:
        """The time of the first answer that brought the item's example."""
        query = "SELECT min(at) FROM history WHERE id = ? AND taught_as IS NOT NULL"
        at: float | None = column(self._sql, query, id)[0]
        return at

    def drop(self, id: str) -> None:
        self._sql.execute("DELETE FROM history WHERE id = ?", (id,))

    def drop_at(self, offsets: Iterable[int]) -> set[str]:
        """Gives the items that the answers were given to."""
        query = "DELETE FROM history WHERE offset = ? AND sent_to IS NOT NULL RETURNING id"
        return {id for offset in offsets for id in column(self._sql, query, offset)}

    # Which item an answer belongs to

    def move_taught(self, taught_as: str, source: str, target: str) -> bool:
        """Give one item's answers that came with an example and that id to another. Any moved?"""
        query = "UPDATE history SET id = ? WHERE id = ? AND taught_as = ?"
        return self._sql.execute(query, (target, source, taught_as)).rowcount > 0

    def sent_to(self, id: str) -> list[tuple[int, str, float]]:
        """The offset, present item and time of each answer that named only this id."""
        query = """SELECT offset, id, at FROM history WHERE id = ?1 AND sent_to = ?1
            UNION ALL SELECT offset, id, at FROM history WHERE sent_to = ?1 AND sent_to != id"""
        return self._sql.execute(query, (id,)).fetchall()

    def redirected_to(self, id: str) -> list[int]:
        """The offsets of an item's answers that named it by another id."""
        return column(self._sql, "SELECT offset FROM history WHERE id = ? AND sent_to != id", id)

    def move(self, offset: int, id: str) -> None:
        self._sql.execute("UPDATE history SET id = ? WHERE offset = ?", (id, offset))

    # Retractions

    def retractable(self, retraction: Retraction) -> int:
        """On how many items the retraction would take back an answer, counted for each labeler."""
        query = f"""SELECT count(*) FROM (
            SELECT DISTINCT id, labeler FROM history AS given WHERE {_RETRACTS} AND NOT EXISTS (
                SELECT 1 FROM history WHERE id = given.id AND labeler IS given.labeler
                AND at >= given.at AND at < ?3 AND label IS NULL AND NOT is_retracted
            ))"""
        return int(column(self._sql, query, *_span(retraction))[0])

    def retract(self, retraction: Retraction, ordered_at: float) -> set[str]:
        """Gives the items that are concerned."""
        labeler, since, until = _span(retraction)
        row = (labeler, since, min(until, ordered_at))
        self._sql.execute("INSERT INTO retractions VALUES (?, ?, ?)", row)
        query = f"""UPDATE history SET is_retracted = 1 WHERE {_RETRACTS}
            RETURNING id, offset, labeler"""
        taken = self._sql.execute(query, (labeler, since, until)).fetchall()
        ids = {id for id, _, _ in taken}
        if defaults := [offset for _, offset, by in taken if by == ASSUMED_BY]:
            ids.update(self._unsample(min(defaults), max(defaults)))
        return ids

    def _unsample(self, first: int, last: int) -> list[str]:
        """A draw without its default outcomes holds mostly the other class, so it is no sample.

        It reaches from the last default that still stands to the next one.
        """
        standing = "FROM history WHERE labeler = ?3 AND NOT is_retracted"
        query = f"""UPDATE history SET is_sampled = 0 WHERE is_sampled AND NOT is_retracted
            AND offset > coalesce((SELECT max(offset) {standing} AND offset < ?1), -1)
            AND offset < coalesce((SELECT min(offset) {standing} AND offset > ?2), 9e18)
            RETURNING id"""
        return column(self._sql, query, first, last, ASSUMED_BY)

    def was_retracted(self, answer: Answer) -> bool:
        """Whether a retraction covers an answer that has arrived after it, as in an old export."""
        query = """SELECT 1 FROM retractions
            WHERE (labeler IS NULL OR labeler = ?1) AND since <= ?2 AND ?2 < until LIMIT 1"""
        return bool(column(self._sql, query, answer.labeler, answer.at))

    def labelers(self) -> list[str]:
        return column(self._sql, "SELECT DISTINCT labeler FROM answers WHERE labeler IS NOT NULL")

    # Refusals

    def labels_in_use(self) -> list[tuple[LabelValue, int]]:
        """Each label as spelled, with the number of labelers' latest answers that have it."""
        query = "SELECT label, count(*) FROM answers WHERE label IS NOT NULL GROUP BY label"
        return [(load(label), count) for label, count in self._sql.execute(query)]

    def labels(self) -> list[tuple[LabelValue, bool]]:
        """Each label as spelled, with whether it was refused. Those in use come first."""
        rows = self._sql.execute(
            """SELECT label, cause IS NOT NULL AS is_refused FROM history WHERE label IS NOT NULL
            GROUP BY label, is_refused
            ORDER BY label NOT IN (SELECT label FROM answers WHERE label IS NOT NULL),
                min(offset)"""
        )
        return [(load(label), bool(is_refused)) for label, is_refused in rows]

    def first_past_the_limit(self) -> LabelValue | None:
        query = f"""SELECT label FROM history WHERE {_HELD} AND cause = 'too_many_classes'
            ORDER BY offset LIMIT 1"""
        return next(map(load, column(self._sql, query)), None)

    def set_verdicts(self, verdicts: Mapping[str | None, InputError | None]) -> set[str]:
        """Refuse labels, keyed by their JSON, or accept them with None. Gives their items' ids."""
        only_refused = "" if any(verdicts.values()) else "AND cause IS NOT NULL"
        query = f"SELECT offset, id, label FROM history WHERE label IS NOT NULL {only_refused}"
        concerned = [row for row in self._sql.execute(query) if row[2] in verdicts]
        self._sql.executemany(
            "UPDATE history SET cause = ?, error = ? WHERE offset = ?",
            [(*_verdict(verdicts[label]), offset) for offset, _, label in concerned],
        )
        return {id for _, id, _ in concerned}

    def refusals(self, start: int, limit: int) -> dict[int, InputError]:
        rows = self._sql.execute(
            """SELECT offset, error, cause FROM history WHERE cause IS NOT NULL AND offset >= ?
            ORDER BY offset LIMIT ?""",
            (start, limit),
        )
        return {offset: InputError(error, cause) for offset, error, cause in rows}

    def held(self, *, without_example: bool = False) -> int:
        """The labels that wait for their class to be allowed. A repeated one counts once."""
        only = "AND id IN (SELECT id FROM items WHERE example IS NULL)" if without_example else ""
        given = f"SELECT DISTINCT id, labeler FROM history WHERE {_HELD} {only}"
        return int(column(self._sql, f"SELECT count(*) FROM ({given})")[0])

    def held_ids(self) -> list[str]:
        query = f"SELECT id FROM history WHERE {_HELD} ORDER BY offset"
        return list(dict.fromkeys(column(self._sql, query)))


def _span(retraction: Retraction) -> tuple[str | None, float, float]:
    since, until = retraction.since, retraction.until
    return (
        retraction.labeler,
        -math.inf if since is None else since,
        math.inf if until is None else until,
    )


def _verdict(error: InputError | None) -> tuple[str | None, str | None]:
    return (None, None) if error is None else (error.cause, str(error))
