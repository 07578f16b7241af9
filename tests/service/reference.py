"""What a service should hold after any steps, worked out from the manual's rules alone."""

from dataclasses import dataclass, field
from typing import NamedTuple

ASSUMED = "outcome_default"
RANKS = {"machine": 0, "person": 1, "outcome": 2}


class Given(NamedTuple):
    at: float
    label: str | None
    labeler: str | None
    source: str = "person"


@dataclass
class Entry:
    example: dict
    sent_at: float | None = None
    is_kept: bool = False
    is_stored: bool = False
    """Whether the ledger has its example, as it was asked about, taught or found by a label."""
    answers: list[Given] = field(default_factory=list)


class Reference:
    def __init__(self):
        self.entries: dict[str, Entry] = {}
        self.forgotten: list[Entry] = []
        self.classes, self.keep_examples, self.outcome_default = (), 0, None

    def standing(self, entry, classes=None):
        latest = []
        for new in entry.answers:
            if new.label is None:
                latest = [old for old in latest if new.labeler not in (None, old.labeler)]
            elif new.label in (classes or self.classes):
                latest = [old for old in latest if old[2:] != new[2:]] + [new]
        return max(
            reversed(latest),
            key=lambda each: 0 if each.labeler == ASSUMED else RANKS[each.source],
            default=None,
        )

    def labels(self, classes=None):
        """The label and the labeler of each item that can be learned."""
        found = {id: self.standing(each, classes) for id, each in self.entries.items()}
        return {id: each[1:3] for id, each in found.items() if each and self.entries[id].is_stored}

    def send(self, id, now):
        entry = self.entries[id]
        entry.sent_at, entry.is_kept = now, bool(self.keep_examples)

    def answer(self, id, given):
        entry = self.entries[id]
        is_found = entry.is_stored or (entry.is_kept and given.label is not None)
        if given.label in (None, *self.classes) and (is_found or not self.was_forgotten(id)):
            entry.answers.append(given)
            entry.is_stored = is_found

    def teach(self, id, given, is_dated=False):
        """An undated label that was taught before is not given again."""
        entry = self.entries[id]
        if given.label in self.classes:
            entry.is_stored = True
            if is_dated or all(each[1:] != given[1:] for each in entry.answers):
                entry.answers.append(given)

    def retract(self, labeler, since):
        for entry in self.entries.values():
            entry.answers = [
                each
                for each in entry.answers
                if each.at < since or labeler not in (None, each.labeler)
            ]

    def forget(self, id):
        self.forgotten.append(self.entries.pop(id))

    def was_forgotten(self, id):
        return any(each.example["id"] == id for each in self.forgotten)

    def settle(self, now):
        """Labels find their kept examples, and those that are too old get the default."""
        for entry in self.entries.values():
            entry.is_kept &= bool(self.keep_examples)
            if not entry.is_kept:
                continue
            answer = self.standing(entry)
            entry.is_stored |= answer is not None
            if now > entry.sent_at + self.keep_examples:
                entry.is_kept = False
                if self.outcome_default and (answer is None or answer.source == "machine"):
                    entry.answers.append(Given(now, self.outcome_default, ASSUMED, "outcome"))
                    entry.is_stored = True
