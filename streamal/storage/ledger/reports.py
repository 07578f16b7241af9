"""SQL reports for the labeling page and the language model.

Each opens a read-only connection of its own, so it does not need the engine's lock.
"""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from streamal.learning.labels.answers import ASSUMED_BY
from streamal.messages import CHOSEN, DISPUTED, Example, LabelValue, OneLabel
from streamal.storage.database import column
from streamal.storage.ledger.cascade import SPENT
from streamal.storage.ledger.words import matching
from streamal.storage.state import LEDGER_FILE

LATEST_QUERIES = 2000
"""Second opinions are sought among this many answered queries. Every open page asks for them."""
COMPARED_ITEMS = 10_000
"""Agreement is worked out from this many of the latest items with several answers."""
_IS_AN_ANSWER = "label IS NOT NULL AND id NOT IN (SELECT id FROM items WHERE example IS NULL)"

_ASKED = """(
    SELECT asked_at, json_extract(query, '$.reason') AS reason, iif(label IS NULL, NULL, (
        SELECT min(at) FROM history
        WHERE id = items.id AND label IS NOT NULL AND cause IS NULL AND NOT is_retracted
    )) AS answered_at FROM items WHERE asked_at >= ?1
    UNION ALL SELECT asked_at, reason, answered_at FROM spent WHERE asked_at >= ?1
)"""
"""The queries since a time, with those whose items have gone."""


class PastAnswer(NamedTuple):
    id: str
    example: Example
    label: LabelValue


class Opinions(NamedTuple):
    """What each person said of one item."""

    id: str
    is_audit: bool
    labels: dict[str | None, LabelValue]


class Reports:
    def __init__(self, state_dir: Path) -> None:
        self._uri = f"{(state_dir / LEDGER_FILE).absolute().as_uri()}?mode=ro"

    def answer_count(self, labeler: str) -> int:
        sql = f"SELECT count(*) FROM answers WHERE labeler = ? AND {_IS_AN_ANSWER}"
        return int(self._rows(sql, labeler)[0][0])

    def answer_counts(self) -> dict[str | None, int]:
        sql = f"SELECT labeler, count(*) FROM answers WHERE {_IS_AN_ANSWER} GROUP BY labeler"
        return dict(self._rows(sql))

    def calls_around(self, time: float, seconds: float) -> int:
        return int(self._rows(SPENT, time, seconds)[0][0])

    def calls_granted(self, offset: int) -> int:
        """To the claim at that offset of the labels topic."""
        return int(self._rows("SELECT total(granted) FROM calls WHERE offset = ?", offset)[0][0])

    def labelled_without(self, labeler: str, among: int) -> list[str]:
        """The latest items with a person's label or an outcome, and no answer from `labeler`."""
        sql = """SELECT id FROM (
                     SELECT id FROM items WHERE label IS NOT NULL AND example IS NOT NULL
                     AND EXISTS (
                         SELECT 1 FROM answers
                         WHERE id = items.id AND source != 'machine' AND label IS NOT NULL
                     ) ORDER BY seen_at DESC LIMIT ?
                 ) AS latest
                 WHERE NOT EXISTS (SELECT 1 FROM answers WHERE id = latest.id AND labeler = ?)
                 ORDER BY random()"""
        return [id for (id,) in self._rows(sql, among, labeler)]

    def history(self, labeler: str, limit: int) -> list[PastAnswer]:
        """A labeler's answers, newest first."""
        sql = """SELECT id, example, answers.label FROM answers JOIN items USING (id)
                 WHERE labeler = ? AND answers.label IS NOT NULL AND example IS NOT NULL
                 ORDER BY at DESC LIMIT ?"""
        rows = self._rows(sql, labeler, limit)
        return [
            PastAnswer(id, json.loads(example), json.loads(label)) for id, example, label in rows
        ]

    def answered_once(self, other_than: str, asked_since: float) -> list[str]:
        """The queries with one answer, which is not this labeler's; newest first.

        A machine's answer and an assumed outcome do not count, as they are no person's opinion.
        """
        sql = """SELECT id FROM (
                     SELECT id FROM items WHERE asked_at >= ? AND label IS NOT NULL
                     ORDER BY asked_at DESC LIMIT ?
                 ) AS latest WHERE (
                     SELECT count(*) = 1 AND labeler IS NOT ? FROM answers
                     WHERE answers.id = latest.id AND label IS NOT NULL AND source != 'machine'
                     AND labeler IS NOT ?
                 )"""
        return [
            id for (id,) in self._rows(sql, asked_since, LATEST_QUERIES, other_than, ASSUMED_BY)
        ]

    def opinions(self) -> list[Opinions]:
        """For each query that several people have answered, what each said without seeing another.

        That leaves out reviews, which are sure, and items that were asked about for a dispute.
        """
        sql = """SELECT id, audit IS NOT NULL, labeler, history.label FROM history
                 JOIN items USING (id) WHERE id IN (
                     SELECT id FROM answers WHERE place = 1 ORDER BY at DESC LIMIT ?
                 ) AND json_extract(query, '$.reason') != ? AND source = 'person'
                 AND confidence IS NOT 1 AND NOT is_taught AND cause IS NULL AND NOT is_retracted
                 ORDER BY id, at"""
        found = []
        answers = self._rows(sql, COMPARED_ITEMS, DISPUTED)
        for (id, is_audit), rows in groupby(answers, lambda row: row[:2]):
            latest = {labeler: label for *_, labeler, label in rows}
            labels = {name: json.loads(label) for name, label in latest.items() if label}
            found.append(Opinions(id, is_audit, labels))
        return found

    def open_audits(self, now: float) -> dict[str, Example]:
        """The audit items that await a person's answer."""
        sql = """SELECT id, example FROM items WHERE audit IS NOT NULL AND expires_at > ?
                 AND NOT EXISTS (
                     SELECT 1 FROM answers
                     WHERE id = items.id AND source != 'machine' AND label IS NOT NULL
                 )"""
        return {id: json.loads(example) for id, example in self._rows(sql, now)}

    def search(
        self,
        wanted: list[str],
        limit: int,
        *,
        is_labelled: bool | None = None,
        has_class: Callable[[LabelValue], bool] | None = None,
        labeler: str | None = None,
        source: str | None = None,
    ) -> list[str]:
        """The latest items that have all of these words, and whose standing label fits."""
        rows, order = "items WHERE 1", "seq"
        if wanted:
            rows = "words CROSS JOIN items ON seq = words.rowid WHERE words MATCH ?1"
            order = "words.rowid"
        sql = f"""SELECT id FROM {rows} AND example IS NOT NULL
                  AND (?2 IS NULL OR ?2 = (label IS NOT NULL)) {"AND fits(label)" * bool(has_class)}
                  AND (coalesce(?3, ?4) IS NULL OR EXISTS (
                      SELECT 1 FROM answers WHERE id = items.id AND label = items.label
                      AND (?3 IS NULL OR +labeler = ?3) AND (?4 IS NULL OR source = ?4)
                  )) ORDER BY {order} DESC LIMIT ?5"""
        fits = cache(lambda label: bool(label and has_class and has_class(json.loads(label))))
        with closing(sqlite3.connect(self._uri, uri=True)) as database:
            database.create_function("fits", 1, fits)
            return column(database, sql, matching(wanted), is_labelled, labeler, source, limit)

    def label_counts(self) -> list[tuple[LabelValue, int]]:
        """How many items have each label, as it was spelt."""
        sql = """SELECT label, count(*) FROM items
                 WHERE label IS NOT NULL AND example IS NOT NULL GROUP BY label"""
        return [(json.loads(label), count) for label, count in self._rows(sql)]

    def spellings(self) -> list[OneLabel]:
        """Each class as the answers that count have spelt it, whether or not they stand."""
        sql = """SELECT DISTINCT value FROM (
                     SELECT DISTINCT label FROM history WHERE cause IS NULL AND NOT is_retracted
                 ), json_each(label)"""
        return [name for (name,) in self._rows(sql)]

    def erasures(self) -> int:
        """A number that grows with every order to forget."""
        return int(self._rows("SELECT coalesce(max(offset) + 1, 0) FROM forgotten")[0][0])

    def first_asked_at(self, since: float) -> float | None:
        ((first,),) = self._rows(f"SELECT min(asked_at) FROM {_ASKED}", since)
        return None if first is None else float(first)

    def budgeted_since(self, time: float) -> int:
        """The queries that the budget paid for."""
        sql = f"SELECT count(*) FROM {_ASKED} WHERE reason != ?2"
        return int(self._rows(sql, time, CHOSEN)[0][0])

    def queries_by_period(self, start: float, seconds: float) -> list[tuple[int, int | None, int]]:
        """The period in which queries were asked, that of their first answer, and their number."""
        sql = f"""SELECT CAST((asked_at - ?1) / ?2 AS INTEGER),
                      CAST((max(answered_at, asked_at) - ?1) / ?2 AS INTEGER), count(*)
                  FROM {_ASKED} GROUP BY 1, 2"""
        return self._rows(sql, start, seconds)

    def _rows(self, sql: str, *parameters: object) -> list[Any]:
        with closing(sqlite3.connect(self._uri, uri=True)) as database:
            return database.execute(sql, parameters).fetchall()
