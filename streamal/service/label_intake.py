"""Checks labels and orders against a ledger, and makes their records.

A service and a command that works on the topics themselves both go through here.
"""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from streamal.config.settings import Settings
from streamal.errors import InputError
from streamal.inputs.labels import NO_LABEL
from streamal.learning.labels.answers import time_after
from streamal.learning.labels.ids import CONTENT_ID, base_id, content_hash, content_key, variant_id
from streamal.learning.labels.items import Item
from streamal.learning.tasks import Task
from streamal.messages import Label, Retraction
from streamal.service.intake import Receipt, Refusal, within_limit
from streamal.storage.ledger.join import Join
from streamal.storage.ledger.query_records import addressee
from streamal.storage.log import wire
from streamal.storage.log.base import Clock, Outgoing, Topic


@dataclass(frozen=True)
class Delivery:
    """How some labels came."""

    received_at: float | None = None
    """By default, now."""
    exact_ids: bool = False
    """Whether the ids are the ledger's own, which are never redirected to an `id~hash`."""
    only_known: bool = False
    """Whether to refuse an answer to an id that was never asked about."""


@dataclass
class PreparedLabels:
    examples: list[Outgoing] = field(default_factory=list)
    """For the queries topic. They must be confirmed before the `records` are sent."""
    records: list[Outgoing] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    receipt: Receipt = field(default_factory=lambda: Receipt(accepted=0))


class LabelIntake:
    def __init__(
        self, join: Join, settings: Settings, redact: wire.Redact, clock: Clock = time.time
    ) -> None:
        self._settings, self._clock = settings, clock
        self._are_kept_elsewhere = bool(settings.keep_examples and settings.brokers)
        self._ledger, self._classes, self._redact = join.ledger, join.classes, redact

    def prepare(
        self, labels: Sequence[tuple[int, Label]], delivery: Delivery, limits: Mapping[Topic, int]
    ) -> PreparedLabels:
        """Each label comes with its place in the list that was handed in."""
        prepared, task = PreparedLabels(), self._classes.task.copy()
        for index, label in labels:
            try:
                if label.forget:
                    prepared.records += self.erasures([label.id], label.labeled_at or 0)[1]
                elif found := self._addressed(wire.redacted(label, self._redact), delivery):
                    label, received_at = found
                    examples, record = _records(label, received_at, limits)
                    if label.label is not None:
                        _admit(label, task)
                    prepared.examples += examples
                    prepared.records.append(record)
                    prepared.labels.append(label)
                else:
                    prepared.receipt.forgotten += 1
            except InputError as error:
                prepared.receipt.refused.append(Refusal.of(index, error))
        prepared.receipt.accepted = len(labels) - len(prepared.receipt.refused)
        return prepared

    def receipt(self, prepared: PreparedLabels) -> Receipt:
        """Say what has become of the labels, once the ledger has read them."""
        receipt, meaning = prepared.receipt, self._classes.task.meaning
        for label in prepared.labels:
            if label.label is not None:
                _, item = self._ledger.find(label.id, label.example)
                if item is None or item.example is None:
                    receipt.pending += self._are_kept_elsewhere
                    receipt.unmatched += not self._are_kept_elsewhere
                elif item.label != label.label and meaning(item.label) != meaning(label.label):
                    receipt.overruled += 1
        return receipt

    def retraction(self, retraction: Retraction) -> tuple[int, list[Outgoing]]:
        """The number of answers that it takes back, and its record unless there are none."""
        count = self._ledger.history.retractable(retraction)
        return count, [wire.retraction_record(retraction, self._clock())] if count else []

    def erasures(self, ids: Sequence[str], up_to: float = 0) -> tuple[int, list[Outgoing]]:
        """The number of items that these ids name, and the orders to forget them."""
        ledger, known, records = self._ledger, set(), []
        for id in dict.fromkeys(ids):
            items = ledger.items(ledger.family(id))
            known |= {item.id for item in items}
            # Whoever asked or answered may have a clock that runs ahead of this one.
            times = [
                time_after(item.answers, item.query.happened_at if item.query else 0)
                for item in items
            ]
            at = max(self._clock(), up_to, *times)
            erasure = wire.Erasure(
                contents=[
                    content_key(id, item.example) for item in items if item.example is not None
                ],
                answers=ledger.history.redirected_to(id),
            )
            order = wire.checked_label({"id": id, "label": None, "forget": True, "labeled_at": at})
            records.append(wire.label_record(order, at, erasure))
        return len(known), records

    def out_of_reach(self, ids: Sequence[str]) -> list[str]:
        """The copies that forgetting these ids leaves, each with the way to clear it."""
        settings = self._settings
        if not settings.brokers:
            return []
        return [
            f"The example of {id} is still in the topic {settings.labels_topic} (offset "
            f"{', '.join(map(str, offsets))}), where a producer of yours or an earlier release put "
            "it. To clear it, export, start on new queries and labels topics with empty state "
            "directories, teach the export, and delete the old topics. If an earlier release "
            f"refused that label, delete its copy from {settings.dead_letters_topic} too."
            for id, offsets in self._ledger.copies.inline(ids).items()
        ] + [
            f"What was sent to {settings.examples_topic} stays there until that topic's retention "
            "ends. kafka-delete-records.sh clears it sooner."
        ]

    def _addressed(self, label: Label, delivery: Delivery) -> tuple[Label, float] | None:
        """The label with its item's id, and the time to give it. None if the item was erased."""
        ledger = self._ledger
        if label.example is not None:
            named = self._taught_id(label)
            id, item = ledger.find(named, label.example)
        elif delivery.exact_ids:
            named, id, item = label.id, label.id, ledger.get(label.id)
        else:
            id, item = self._meant(label)
            named = id
        is_unknown = label.example is None and (item is None or item.example is None)
        if is_unknown and delivery.only_known and label.label is not None:
            raise InputError("this item was never asked about, or has been erased", "unknown_id")
        received_at = delivery.received_at or self._clock()
        sent_at = None if label.example is None else received_at
        if ledger.forgotten.covers(id, item, label, sent_at) or (
            is_unknown and ledger.forgotten.get(id)
        ):
            return None
        changes: dict[str, object] = {} if named == label.id else {"id": named}
        if item and item.answers and item.answers[-1].at > self._clock():
            # That answer's clock ran ahead, and must not keep it from being corrected.
            received_at = item.answers[-1].at
            changes |= {"labeled_at": None} if label.example is None else {}
        return label.model_copy(update=changes) if changes else label, received_at

    def _taught_id(self, label: Label) -> str:
        """A row that is named by its content keeps the id that it got before an exclusion."""
        named, example = CONTENT_ID.fullmatch(label.id), label.example or {}
        if named is None or named[1] != content_hash(example):
            return label.id
        copies = list(
            filter(CONTENT_ID.fullmatch, self._ledger.ids_with_content(label.id, example))
        )
        place = int(named[2] or 1) - 1
        return copies[place] if label.id not in copies and 0 <= place < len(copies) else label.id

    def _meant(self, label: Label) -> tuple[str, Item | None]:
        """The item that an answer is for, where several examples have come with its id."""
        ledger = self._ledger
        id, item = addressee(ledger, label.id, label.labeled_at or math.inf)
        if item is None and id != base_id(id) and (first := ledger.get(base_id(id))):
            is_first = first.example is not None and variant_id(first.id, first.example) == id
            return (first.id, first) if is_first else (id, None)
        if item is None or item.example is None or label.label is None:
            return id, item
        now, answer = self._clock(), item.answer
        if item.is_open(now) or (answer and answer.label == label.label):
            return id, item
        later = ledger.latest_variant_asked(id, label.labeled_at or math.inf)
        if (
            later
            and later.query
            and later.is_open(now)
            and (not answer or answer.at < later.query.asked_at)
        ):
            raise InputError(
                f"two examples have come with the id {id}: answer the open one as {later.id}, or "
                f"the earlier one as {variant_id(id, item.example)}",
                "ambiguous_id",
            )
        return id, item


def _records(
    label: Label, received_at: float, limits: Mapping[Topic, int]
) -> tuple[list[Outgoing], Outgoing]:
    """Those for the queries topic, and the one for the labels topic."""
    if label.example is None:
        return [], within_limit(wire.label_record(label, received_at), limits[Topic.LABELS])
    example, record = wire.taught_records(label, received_at)
    within_limit(example, limits[Topic.QUERIES])
    wire.parse_label(example[1] or b"")  # what is confirmed must be readable
    return [example], within_limit(record, limits[Topic.LABELS])


def _admit(label: Label, task: Task) -> None:
    """Add a label's class to the task, or raise InputError.

    A mark such as `n/a` means no label, and does not start a new class. A dated label may, since it
    comes from an export in which that was a class already.
    """
    assert label.label is not None
    is_mark = isinstance(label.label, str) and label.label.strip().lower() in NO_LABEL
    if is_mark and label.labeled_at is None and task.resolve(label.label) not in task.classes:
        raise InputError(
            f"{label.label!r} means no label; if it is a class, list it in the setting classes",
            "unknown_class",
        )
    task.encode(label.label)
