"""Where the topics hold the examples of labels, so that each copy can be erased or reported.

streamal sends a label's example to the queries topic under a key of its own, and then the label,
which names that key. Other producers, and earlier releases, put the example in the label itself.
"""

import sqlite3
from collections.abc import Sequence

from streamal.learning.labels.ids import base_id, variant_id
from streamal.messages import Example
from streamal.storage.database import column, dump, load

LOST_NOTE = "have lost their examples, which the queries topic no longer holds; teach them again"


class Copies:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    # On the queries topic

    def add(self, key: str, id: str, at: float, written: Example, redacted: Example) -> None:
        """Hold an example until its label is read.

        Should it need an `id~hash`, that is made from what was written, whatever is excluded now.
        """
        row = (key, base_id(id), variant_id(id, written), at, dump(redacted))
        self._sql.execute("INSERT OR IGNORE INTO copies VALUES (?, ?, ?, ?, ?)", row)

    def waiting(self, key: str) -> tuple[Example, str] | None:
        """The example that waits for its label, and its `id~hash`."""
        query = "SELECT example, item FROM copies WHERE key = ? AND example IS NOT NULL"
        row = self._sql.execute(query, (key,)).fetchone()
        return row and (load(row[0]), row[1])

    def hand_over(self, key: str, item: str) -> None:
        """The item has the example now. A row that only shrank would free no page."""
        query = "REPLACE INTO copies SELECT key, id, ?, at, NULL FROM copies WHERE key = ?"
        self._sql.execute(query, (item, key))

    def move(self, source: str, target: str) -> None:
        query = "UPDATE copies SET item = ? WHERE id = ? AND item = ? AND example IS NULL"
        self._sql.execute(query, (target, base_id(source), source))

    def drop(self, key: str) -> None:
        self._sql.execute("DELETE FROM copies WHERE key = ?", (key,))

    def covered_by(self, id: str, at: float) -> list[str]:
        """The keys that an order to forget covers. A later label's example may have been read."""
        query = """SELECT key FROM copies WHERE id = ?1 AND ?2 IN (id, item)
            AND (example IS NULL OR at <= ?3)"""
        return column(self._sql, query, base_id(id), id, at)

    def note_missing(self, key: str, id: str) -> None:
        """A label names an example that was never read. Its row has an empty `id`."""
        row = (key, base_id(id))
        self._sql.execute("INSERT OR IGNORE INTO copies VALUES (?, '', ?, 0, NULL)", row)

    def lost(self) -> int:
        """The ids whose examples are missing, and were neither forgotten nor taught again."""
        query = """SELECT count(DISTINCT item) FROM copies WHERE id = ''
            AND NOT EXISTS (SELECT 1 FROM items WHERE id = item AND example IS NOT NULL)
            AND NOT EXISTS (
                SELECT 1 FROM forgotten WHERE id = item OR (id > item || '~' AND id < item || '~g')
            )"""
        return int(column(self._sql, query)[0])

    # On the labels topic

    def add_inline(self, item: str, offset: int) -> None:
        self._sql.execute(
            "INSERT INTO inline_copies VALUES (?, ?, ?)", (base_id(item), item, offset)
        )

    def inline(self, ids: Sequence[str]) -> dict[str, list[int]]:
        """The offsets of the labels that have these items' examples in them."""
        query = "SELECT offset FROM inline_copies WHERE id = ? AND ? IN (id, item) ORDER BY offset"
        return {id: found for id in ids if (found := column(self._sql, query, base_id(id), id))}

    def inline_item(self, offset: int) -> str | None:
        found = column(self._sql, "SELECT item FROM inline_copies WHERE offset = ?", offset)
        return found[0] if found else None
