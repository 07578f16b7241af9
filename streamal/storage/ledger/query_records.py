"""What each record of the queries topic does to the ledger.

Where several examples have come with one id, one is stored under the id itself. Each other is a
variant, stored as `id~hash` with a hash of its content, which a labeler may answer by the plain id.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from streamal.errors import InputError
from streamal.learning.labels.ids import base_id, variant_id
from streamal.learning.labels.items import Change, Item
from streamal.messages import Query
from streamal.storage.ledger.retention import Retention
from streamal.storage.ledger.store import Ledger
from streamal.storage.log import wire
from streamal.storage.log.base import Record

logger = logging.getLogger(__name__)


class QueryRecords:
    """Compaction keeps each id's last record. If that differs from the ledger, it needs repair."""

    def __init__(self, ledger: Ledger, retention: Retention, redact: wire.Redact) -> None:
        self._ledger, self._retention, self._redact = ledger, retention, redact

    def apply(self, records: Sequence[Record]) -> Iterator[Iterable[Change]]:
        """Gives each record's changes, which must be taken before those of the next.

        Nearly all queries are about a new id, to which no rule applies. Those are stored in blocks.
        """
        ledger, block = self._ledger, list[Item]()
        queries = list(map(self._read, records))
        ids = Counter(each.id for each in queries if each)
        new = ledger.without_past([id for id, count in ids.items() if count == 1], or_item=True)
        for record, query in zip(records, queries, strict=True):
            if query and query.id in new:
                block.append(item := Item(query.id).with_query(query))
                yield (Change(None, item),)
                continue
            ledger.put_examples(block)
            block = []
            if query:
                yield self._query(record, query)
            elif record.value is None:
                yield self._tombstone(record)
            elif wire.example_key(record):
                self._taught(record)
            elif (held := ledger.get(wire.key_text(record))) and held.query:
                self._retention.needs_repair(held.id)
        ledger.put_examples(block)

    def _read(self, record: Record) -> Query | None:
        if record.value is None or wire.example_key(record):
            return None
        try:
            return wire.redacted(wire.read_query(record), self._redact)
        except InputError as error:
            logger.warning("skipped offset %d of %s: %s", record.offset, record.topic, error)
            return None

    def _taught(self, record: Record) -> None:
        ledger, key = self._ledger, wire.key_text(record)
        try:
            taught = wire.read_taught(record.value or b"")
        except InputError as error:
            logger.warning("skipped offset %d of %s: %s", record.offset, record.topic, error)
            return
        at, example = wire.read_time(record, wire.RECEIVED) or 0, taught.example or {}
        if ledger.is_forgotten(taught.id, at):
            self._retention.erase_copy(key)
        else:
            ledger.copies.add(key, taught.id, at, example, self._redact(example))

    def _query(self, record: Record, query: Query) -> Iterator[Change]:
        ledger, retention = self._ledger, self._retention
        id, _ = ledger.find(query.id, query.example)
        if ledger.is_forgotten(id, query.happened_at):
            retention.needs_repair(query.id)
            ledger.set_fact("needs_scrub", True)
            return
        if id != query.id and (holder := ledger.get(query.id)):
            # A repair always wins, or two ledgers that differ would repair each other for ever.
            is_repair = wire.header(record, wire.REPAIR) is not None
            if is_repair or holder.query is None or retention.is_purged(holder.id):
                yield from self._take_over(holder, query, id)
                id = query.id
        yield ledger.record_query(query)
        if ledger.forgotten.get(id):
            yield ledger.recompute(id)
        yield from readdress(ledger, base_id(id))
        if id == query.id:
            retention.needs_no_repair(id)
        else:  # two replicas asked one id at once, and compaction would keep the later content
            retention.needs_repair(id)
            retention.needs_repair(query.id)

    def _take_over(self, holder: Item, query: Query, variant: str) -> Iterator[Change]:
        """Give the query its id, as if it had been read before the item that holds that id now.

        Taught answers follow their examples: the holder's move to its `id~hash`, and those for the
        query's example come back from `variant`.
        """
        ledger, history = self._ledger, self._ledger.history
        assert holder.example is not None
        new_id = variant_id(query.id, holder.example)
        if history.move_taught(query.id, query.id, new_id):
            ledger.copies.move(query.id, new_id)
            known = ledger.get(new_id)
            is_known = known is not None and known.example is not None
            moved = known if is_known else Item(new_id, holder.example, holder.seen_at)
            yield ledger.recompute(new_id, moved)
        yield from self._drop_example(holder)
        yield ledger.record_query(query)
        twin = ledger.get(variant)
        if twin and history.move_taught(query.id, variant, query.id):
            yield ledger.recompute(query.id)
            if twin.query or history.first_taught_at(variant) is not None:
                yield ledger.recompute(variant)
            else:
                yield from self._drop_example(twin)

    def _tombstone(self, record: Record) -> Iterator[Change]:
        id, at = wire.key_text(record), wire.time_of(record)
        item, forgotten_at = self._ledger.get(id), wire.read_time(record, wire.FORGOTTEN)
        if item is None or item.query is None:
            self._retention.needs_no_repair(id)
            if forgotten_at is not None or id.startswith(wire.EXAMPLE):
                self._ledger.copies.drop(id)
                self._ledger.set_fact("needs_scrub", True)
        elif forgotten_at is not None and item.query.happened_at <= forgotten_at:
            yield from self._drop_example(item)
            yield from readdress(self._ledger, base_id(id))
            self._retention.needs_no_repair(id)
            self._ledger.set_fact("needs_scrub", True)
        elif item.query.expires_at <= at:
            self._retention.note_purged(id, at)
        else:
            self._retention.needs_repair(id)

    def _drop_example(self, item: Item) -> Iterator[Change]:
        """Take away the query and the example. Answers wait, as for any unknown id."""
        self._ledger.delete(item.id)
        yield Change(item, None)
        yield self._ledger.recompute(item.id)


def addressee(ledger: Ledger, id: str, at: float) -> tuple[str, Item | None]:
    """The item that an answer with no example means, and its id.

    If the item under `id` has no query, as when it was taught, the answer is for the variant that
    was last asked about before the time `at`.
    """
    item = ledger.get(id)
    if (item is None or item.query is None) and (variant := ledger.latest_variant_asked(id, at)):
        return variant.id, variant
    return id, item


def readdress(ledger: Ledger, id: str) -> Iterator[Change]:
    """Move the answers that named only `id` to where they belong, now that its queries changed.

    Replicas read queries and labels in different interleavings, and must still agree.
    """
    concerned = set()
    for offset, holder, at in ledger.history.sent_to(id):
        if (meant := addressee(ledger, id, at)[0]) != holder:
            ledger.history.move(offset, meant)
            concerned |= {holder, meant}
    yield from map(ledger.recompute, sorted(concerned))
