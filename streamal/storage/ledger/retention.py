"""Purges expired queries and unmatched labels, and repairs the queries topic.

Compaction keeps only each id's last record. A repair writes the ledger's query for an id again, or
a tombstone, so that a new replica which reads the topic gets the same items.
"""

from collections.abc import Iterable, Sequence

from streamal.messages import Label
from streamal.storage.database import column, dump
from streamal.storage.ledger.cascade import CascadeRecords
from streamal.storage.ledger.store import Ledger
from streamal.storage.log import wire
from streamal.storage.log.base import Outgoing

AT_ONCE = 2000
_HAS_LABELS = "EXISTS (SELECT 1 FROM history WHERE history.id = items.id)"
_HAS_VARIANTS = """EXISTS (
    SELECT 1 FROM items AS other WHERE other.id > items.id || '~' AND other.id < items.id || '~g'
)"""


class Retention:
    """A query is purged in two steps, so that a label already on its way finds its example.

    Its tombstone only marks the item. The item is deleted a while later, unless a label has come
    by then, in which case the query is written to the topic again.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._sql = ledger, ledger.sql

    def needs_no_repair(self, id: str) -> None:
        """The topic's last record for this id agrees with the ledger."""
        self._sql.execute("DELETE FROM repairs WHERE id = ?", (id,))
        query = "UPDATE items SET purged_at = NULL WHERE id = ? AND purged_at IS NOT NULL"
        self._sql.execute(query, (id,))

    def needs_repair(self, id: str) -> None:
        self._sql.execute("INSERT OR IGNORE INTO repairs VALUES (?)", (id,))

    def erase_copy(self, key: str) -> None:
        """No item has that key as its id, so the repair is a tombstone."""
        self._ledger.copies.drop(key)
        self.needs_repair(key)
        self._ledger.set_fact("needs_scrub", True)

    def note_purged(self, id: str, at: float) -> None:
        self.needs_no_repair(id)
        self._sql.execute("UPDATE items SET purged_at = ? WHERE id = ?", (at, id))

    def is_purged(self, id: str) -> bool:
        query = f"SELECT 1 FROM items WHERE id = ? AND purged_at IS NOT NULL AND NOT {_HAS_LABELS}"
        return bool(column(self._sql, query, id))

    def repairs(self) -> list[Outgoing]:
        """The records after which compaction will keep just what the ledger holds."""
        ids = column(
            self._sql,
            f"""SELECT id FROM repairs UNION ALL
            SELECT id FROM items WHERE purged_at IS NOT NULL AND {_HAS_LABELS} LIMIT ?""",
            AT_ONCE,
        )
        return [self._repair(id) for id in dict.fromkeys(ids)]

    def purges(self, expired_before: float) -> list[Outgoing]:
        """Tombstones for the queries that expired unanswered.

        An id that has an `id~hash` is kept, or a replay would give that variant the plain id.
        """
        ids = column(
            self._sql,
            f"""SELECT id FROM items WHERE label IS NULL AND purged_at IS NULL AND expires_at < ?
            AND NOT {_HAS_LABELS} AND NOT {_HAS_VARIANTS} LIMIT ?""",
            expired_before,
            AT_ONCE,
        )
        return [wire.tombstone(id) for id in ids]

    def delete_purged(self, before: float) -> int:
        CascadeRecords(self._sql).purge(before)
        query = f"DELETE FROM items WHERE purged_at < ? AND NOT {_HAS_LABELS}"
        return self._sql.execute(query, (before,)).rowcount

    def drop_unmatched(self, keep: int, before_offset: int, *, sets_aside: bool) -> int:
        """Drop the oldest labels for unknown ids, of those before an offset of the labels topic.

        If it `sets_aside` their answers, `set_aside` can find them once their examples are known.
        """
        ids = column(
            self._sql,
            """SELECT id FROM items WHERE example IS NULL AND NOT EXISTS (
                SELECT 1 FROM history WHERE history.id = items.id AND offset >= ?
            ) ORDER BY seq DESC LIMIT -1 OFFSET ?""",
            before_offset,
            keep,
        )
        for item in self._ledger.items(ids if sets_aside else ()):
            rows = [(item.id, dump(each.as_label(item.id))) for each in item.answers]
            self._sql.executemany("INSERT INTO dropped VALUES (?, ?)", rows)
        for id in ids:
            self._ledger.delete(id)
            self._ledger.history.drop(id)
        if ids:
            self._ledger.set_fact("dropped_labels", self.dropped_labels + len(ids))
        return len(ids)

    def set_aside(self, ids: Sequence[str]) -> list[Label]:
        query = "SELECT label FROM dropped WHERE id IN (SELECT value FROM json_each(?))"
        return list(map(Label.model_validate_json, column(self._sql, query, dump(ids))))

    def drop_set_aside(self, ids: Iterable[str]) -> None:
        self._sql.executemany("DELETE FROM dropped WHERE id = ?", [(id,) for id in ids])

    @property
    def dropped_labels(self) -> int:
        return int(self._ledger.fact("dropped_labels", 0))

    def _repair(self, id: str) -> Outgoing:
        item = self._ledger.get(id)
        if item is not None and item.query is not None:
            return wire.query_record(item.query, is_repair=True)
        order = self._ledger.forgotten.get(id)
        return wire.tombstone(id, order and order.at)
