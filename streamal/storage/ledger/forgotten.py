"""The ids that were forgotten, with hashes that recognise their examples if those come again."""

import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from streamal.learning.labels.ids import base_id, content_key
from streamal.learning.labels.items import Item
from streamal.messages import Example, Label
from streamal.storage.database import column, dump

_ANY = "*"


class ForgetOrder(NamedTuple):
    at: float
    """It covers the examples that happened up to this time."""
    offset: int


class Forgotten:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def add(self, id: str, order: ForgetOrder) -> None:
        self._sql.execute(
            """INSERT INTO forgotten VALUES (?1, ?2, ?3)
            ON CONFLICT (id) DO UPDATE SET at = max(at, ?2), offset = ?3""",
            (id, *order),
        )

    def add_contents(self, id: str, keys: Iterable[str], *, is_published: bool) -> None:
        """From now on, examples with these content keys cannot be taught again."""
        rows = [(base_id(id), key) for key in keys]
        self._sql.executemany("INSERT OR IGNORE INTO forgotten_contents VALUES (?, ?)", rows)
        if is_published:
            query = "DELETE FROM unpublished_contents WHERE id = ? AND content_key = ?"
            self._sql.executemany(query, rows)

    def note_erased(self, examples: Iterable[tuple[str, Example]]) -> None:
        """This replica may be alone in knowing these examples, so it must tell the others."""
        self._sql.executemany(
            """INSERT OR IGNORE INTO unpublished_contents SELECT ?1, ?2 WHERE NOT EXISTS (
                SELECT 1 FROM forgotten_contents WHERE id = ?1 AND content_key = ?2
            )""",
            [(base_id(id), content_key(id, example)) for id, example in examples],
        )

    def unpublished(self, limit: int) -> list[tuple[str, str]]:
        return self._sql.execute("SELECT * FROM unpublished_contents LIMIT ?", (limit,)).fetchall()

    def get(self, id: str) -> ForgetOrder | None:
        """The latest order that covers the id. One for an example's id covers its variants."""
        one = "SELECT at, offset FROM forgotten WHERE id = ?"
        found = self._sql.execute(f"{one} UNION ALL {one}", (id, base_id(id))).fetchall()
        return ForgetOrder(*map(max, zip(*found, strict=True))) if found else None

    def orders(self) -> list[tuple[str, float]]:
        """Each forgotten example's own id, with the time up to which it is erased."""
        return [(base_id(id), at) for id, at in self._sql.execute("SELECT id, at FROM forgotten")]

    def among(self, ids: Sequence[object]) -> dict[str, float]:
        """Those of the ids that were forgotten, with the time up to which."""
        query = "SELECT id, at FROM forgotten WHERE id IN (SELECT value FROM json_each(?))"
        return dict(self._sql.execute(query, (dump(ids),)))

    def covers(self, id: str, item: Item | None, label: Label, sent_at: float | None) -> bool:
        """Whether a label for the item at `id` is from before an order to forget it.

        A taught example with no date counts as earlier if it has the content that was erased.
        `sent_at` is when the label's example was sent to the queries topic.
        """
        if (order := self.get(id)) is None:
            return False
        dates = [at for at in (label.seen_at, label.labeled_at, sent_at) if at is not None]
        if any(at <= order.at for at in dates):
            return True
        if label.example is None or label.seen_at is not None:
            return False
        key = content_key(id, label.example)
        query = "SELECT 1 FROM forgotten_contents WHERE id = ? AND content_key IN (?, ?)"
        return bool(
            column(self._sql, query, base_id(id), key, key if item and item.example else _ANY)
        )

    def outdate_contents(self) -> None:
        """Under other exclusions the hashes recognise nothing, so any content counts as erased."""
        query = "INSERT OR IGNORE INTO forgotten_contents SELECT id, ? FROM forgotten_contents"
        self._sql.execute(query, (_ANY,))
