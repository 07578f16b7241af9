"""What each record of the labels topic does to the ledger."""

from collections.abc import Iterable, Iterator, Sequence

from streamal.config.rules import FIELD_RULES, Rules, for_command
from streamal.config.settings import Settings
from streamal.errors import InputError
from streamal.learning.features.roles import Roles
from streamal.learning.labels.answers import Answer
from streamal.learning.labels.ids import content_key, variant_id
from streamal.learning.labels.items import Change, Item
from streamal.learning.labels.store import with_example
from streamal.messages import Label, Retraction
from streamal.storage.database import dump
from streamal.storage.ledger import unlabeled
from streamal.storage.ledger.cascade import CascadeRecords
from streamal.storage.ledger.classes import ClassesInUse
from streamal.storage.ledger.forgotten import ForgetOrder
from streamal.storage.ledger.history import Entry
from streamal.storage.ledger.query_records import addressee
from streamal.storage.ledger.retention import Retention
from streamal.storage.ledger.store import Ledger
from streamal.storage.log import wire
from streamal.storage.log.base import Record


class LabelRecords:
    def __init__(
        self, ledger: Ledger, retention: Retention, classes: ClassesInUse, redact: wire.Redact
    ) -> None:
        self._ledger, self._retention, self._classes = ledger, retention, classes
        self._redact = redact
        self.forgotten_ids: list[str] = []
        self.cascade = CascadeRecords(ledger.sql)
        self._follow(published_rules(ledger))

    def apply(self, records: Sequence[Record]) -> Iterator[Iterable[Change]]:
        """Gives each record's changes, which must be taken before those of the next.

        Most are a query's first answer, to which no rule applies. Those are stored in blocks.
        """
        ledger, labels = self._ledger, list(map(_read, records))
        ids = [each.id for each in labels if isinstance(each, Label) and not each.taught]
        asked = {item.id: item for item in ledger.items(ledger.without_past(ids)) if item.query}
        block: list[tuple[Entry, Item]] = []
        for record, label in zip(records, labels, strict=True):
            item = asked.pop(label.id, None) if isinstance(label, Label) else None
            if item and isinstance(label, Label) and (entry := self._first_answer(record, label)):
                block.append((entry, after := item.with_answers((entry.answer,))))
                yield (Change(item, after),)
            else:
                self._store(block)
                yield self._apply(record, label)
        self._store(block)

    def _first_answer(self, record: Record, label: Label) -> Entry | None:
        """None unless the label is an answer and nothing else, and is accepted."""
        if label.forget or label.example is not None or wire.example_key(record):
            return None
        answer = Answer.of(label, _received_at(record))
        if self._classes.refusal(label.label) or self._is_retracted(label, answer):
            return None
        sent_to = label.id if _is_addressed(record, label) else None
        return Entry(record.offset, label.id, answer, None, sent_to)

    def _store(self, block: list[tuple[Entry, Item]]) -> None:
        if block:
            entries, items = zip(*block, strict=True)
            self._ledger.history.add(entries)
            self._ledger.put_answers(items)
            block.clear()

    def _apply(self, record: Record, label: Label | InputError | None) -> Iterator[Change]:
        received_at = _received_at(record)
        if label is None:
            yield from self._order(record, received_at)
        elif isinstance(label, InputError):
            self._ledger.history.add_broken(record.offset, label)
            if id := wire.id_beside_example(record):
                self._ledger.copies.add_inline(id, record.offset)
        elif label.forget:
            if label.example is not None:
                self._ledger.copies.add_inline(label.id, record.offset)
            yield from self._forget(record, label.id, max(label.labeled_at or 0, received_at))
        else:
            yield from self._answer(record, label, received_at)

    def admit_next_class(self) -> Iterator[Change]:
        """Accept the first label that was held for `max_classes`, if there is room for it now."""
        ledger = self._ledger
        label = ledger.history.first_past_the_limit()
        if label is not None and self._classes.refusal(label) is None:
            yield from map(
                ledger.recompute, sorted(ledger.history.set_verdicts({dump(label): None}))
            )

    def _answer(self, record: Record, written: Label, received_at: float) -> Iterator[Change]:
        ledger, key, variant = self._ledger, wire.example_key(record), None
        if key is not None:
            if (waiting := ledger.copies.waiting(key)) is None:
                # It was lost with the topic, or erased by an order that may be yet to be read.
                ledger.copies.note_missing(key, written.id)
                return
            written, variant = written.model_copy(update={"example": waiting[0]}), waiting[1]
        label, answer = wire.redacted(written, self._redact), Answer.of(written, received_at)
        is_addressed = _is_addressed(record, label)
        id, item = (
            addressee(ledger, label.id, answer.at) if is_addressed else self._find(written, variant)
        )
        is_covered = ledger.forgotten.covers(id, item, label, received_at if key else None)
        if key is not None and is_covered:
            self._retention.erase_copy(key)
        elif key is not None:
            ledger.copies.hand_over(key, id)
        elif label.example is not None:
            ledger.copies.add_inline(id, record.offset)
        if is_covered or ledger.is_repeat(item, label, answer):
            return
        error = self._classes.refusal(label.label)
        is_retracted = self._is_retracted(label, answer)
        named = label.id if is_addressed else None, None if label.example is None else label.id
        ledger.history.add([Entry(record.offset, id, answer, error, *named, is_retracted)])
        if error or is_retracted or ledger.forgotten.get(id):
            # Its example is kept even so, for the day that its class is allowed.
            yield ledger.recompute(id, with_example(item or Item(id), label, answer))
        else:
            yield ledger.record_answer(id, item, label, answer)

    def _is_retracted(self, label: Label, answer: Answer) -> bool:
        return label.labeled_at is not None and self._ledger.history.was_retracted(answer)

    def _find(self, written: Label, variant: str | None) -> tuple[str, Item | None]:
        """The label's item and its id.

        A new `id~hash` is made under the exclusions that were in force at this record. A replay
        under later exclusions then gives the item the same id.
        """
        example = written.example
        id, item = self._ledger.find(written.id, example and self._redact(example))
        if item is None and id != written.id and example is not None:
            id = variant or variant_id(written.id, self._redact_as_published(example))
            item = self._ledger.get(id)
        return id, item

    def _order(self, record: Record, received_at: float) -> Iterator[Change]:
        ledger = self._ledger
        if retraction := wire.read_header(record, wire.RETRACTION, Retraction):
            yield from map(
                ledger.recompute, sorted(ledger.history.retract(retraction, received_at))
            )
        elif erasure := wire.read_header(record, wire.ERASURE, wire.Erasure):
            ledger.forgotten.add_contents(
                wire.key_text(record), erasure.contents, is_published=True
            )
        elif (rules := wire.rules_after(record, self.rules)) is not self.rules:
            if _field_rules(rules) != _field_rules(self.rules):
                ledger.forgotten.outdate_contents()
            ledger.set_fact("rules", rules)
            self._follow(rules)
        else:
            self.cascade.apply(record)

    def _follow(self, rules: Rules | None) -> None:
        self.rules = rules
        self._redact_as_published = Roles(for_command(Settings(), rules)).redact

    def _forget(self, record: Record, id: str, at: float) -> Iterator[Change]:
        ledger, history = self._ledger, self._ledger.history
        erasure = wire.read_header(record, wire.ERASURE, wire.Erasure) or wire.Erasure()
        items = ledger.items(ledger.family(id))
        taught = [
            content_key(item.id, item.example)
            for item in items
            if item.example is not None and history.first_taught_at(item.id) is not None
        ]
        ledger.forgotten.add(id, ForgetOrder(at, record.offset))
        ledger.forgotten.add_contents(id, erasure.contents, is_published=True)
        ledger.forgotten.note_erased(
            (item.id, item.example)
            for item in items
            if item.example is not None and not (item.query and item.query.happened_at > at)
        )
        ledger.forgotten.add_contents(id, taught, is_published=False)
        self.forgotten_ids.append(id)
        ledger.set_fact("needs_scrub", True)
        for key in ledger.copies.covered_by(id, at):
            self._retention.erase_copy(key)
        self._retention.drop_set_aside([id])
        unlabeled.forget(ledger, id)
        self.cascade.forget(id)
        yield from map(ledger.recompute, sorted(history.drop_at(erasure.answers)))
        for item in ledger.items(each.id for each in items):
            history.drop(item.id)
            ledger.delete(item.id)
            yield Change(item, None)
            if item.query is not None and item.query.happened_at > at:
                yield ledger.record_query(item.query)  # its example came after the order
            elif item.query is not None:
                self._retention.needs_repair(item.id)


def _read(record: Record) -> Label | InputError | None:
    """A record with no value is an order."""
    try:
        return None if record.value is None else wire.read_label(record)
    except InputError as broken:
        return broken


def _received_at(record: Record) -> float:
    checked_at = wire.read_time(record, wire.RECEIVED)
    return wire.time_of(record) if checked_at is None else checked_at


def _is_addressed(record: Record, label: Label) -> bool:
    """Whether it came with an id alone, which may mean an `id~hash`."""
    return label.example is None and wire.read_time(record, wire.RECEIVED) is None


def _field_rules(rules: Rules | None) -> object:
    return for_command(Settings(), rules).model_dump(include=set(FIELD_RULES))


def published_rules(ledger: Ledger) -> Rules | None:
    """The deployment's rules, as far as the ledger has read the labels topic."""
    rules = ledger.fact("rules")
    return rules and Rules(**rules)
