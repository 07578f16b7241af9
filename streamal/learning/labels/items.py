"""An item: all that is known under one id."""

from dataclasses import dataclass, field
from typing import NamedTuple

from streamal.learning.labels.answers import Answer, Answers, standing
from streamal.messages import DISPUTED, Example, LabelValue, Query

LEAST_CONFIDENCE = 0.5


@dataclass(slots=True)
class Item:
    """It is replaced, never changed. A label that came before its example leaves that None."""

    id: str
    example: Example | None = None
    seen_at: float = 0.0
    query: Query | None = None
    answers: Answers = ()
    answer: Answer | None = field(init=False, compare=False, repr=False)
    """The answer that stands."""
    label: LabelValue | None = field(init=False, compare=False, repr=False)
    """The label to learn from, once both the example and an answer are here."""

    def __post_init__(self) -> None:
        self.answer = answer = standing(self.answers)
        self.label = answer.label if answer and self.example is not None else None

    def with_query(self, query: Query) -> "Item":
        """An item that has a label keeps the example that it was learned with."""
        if self.label is None:
            return Item(self.id, query.example, query.happened_at, query, self.answers)
        return Item(self.id, self.example, self.seen_at, query, self.answers)

    def with_answers(self, answers: Answers) -> "Item":
        return Item(self.id, self.example, self.seen_at, self.query, answers)

    @property
    def is_machine_labelled(self) -> bool:
        return (answer := self.answer) is not None and answer.source == "machine"

    @property
    def is_sampled(self) -> bool:
        """Whether it was drawn from the stream at random."""
        is_audit = self.query is not None and self.query.audit is not None
        return is_audit or any(each.is_sampled for each in self.answers)

    def is_open(self, now: float) -> bool:
        """A machine's answer leaves people the audit items, and those where it may be wrong."""
        query, answer = self.query, self.answer
        if query is None or now >= query.expires_at:
            return False
        return answer is None or (answer.source == "machine" and _wants_a_person(query, answer))


def _wants_a_person(query: Query, answer: Answer) -> bool:
    is_unsure = answer.confidence is not None and answer.confidence < LEAST_CONFIDENCE
    if is_unsure or query.audit is not None or query.reason == DISPUTED:
        return True
    if query.interval is not None and isinstance(answer.label, int | float):
        return not query.interval[0] <= answer.label <= query.interval[1]
    return query.prediction is not None and _spelled(query.prediction) != _spelled(answer.label)


def _spelled(label: object) -> set[str]:
    return {
        str(each).casefold() for each in (label if isinstance(label, list | tuple) else [label])
    }


class Call(NamedTuple):
    """An example to put to a machine labeler. Its answer is of no use after `due`."""

    id: str
    example: Example
    seen_at: float
    due: float


class Change(NamedTuple):
    """An item before and after one record. Equal sides mean that the record changed nothing."""

    before: Item | None
    after: Item | None

    @property
    def brings_example(self) -> bool:
        """Whether the item is asked about or taught for the first time."""
        had_one = self.before is not None and self.before.example is not None
        return not had_one and self.after is not None and self.after.example is not None

    @property
    def brings_query(self) -> bool:
        before, after = self.before and self.before.query, self.after and self.after.query
        return after is not None and after is not before and (before is None or after != before)

    @property
    def overrides_machine(self) -> bool:
        """Whether a person's answer or an outcome now stands in place of a machine's."""
        before, after = self
        if before is None or after is None or before.label is None or after.label is None:
            return False
        return before.is_machine_labelled and not after.is_machine_labelled

    @property
    def brings_label(self) -> bool:
        """Whether the item can be learned now, and could not before."""
        had_one = self.before is not None and self.before.label is not None
        return not had_one and self.after is not None and self.after.label is not None
