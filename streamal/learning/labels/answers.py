"""Which of an item's answers stands."""

from collections.abc import Iterable
from functools import reduce
from operator import attrgetter
from typing import NamedTuple, Self, get_args

from streamal.messages import Label, LabelValue, Source

MAX_ANSWERS = 16
"""An item keeps the latest answer of this many labelers."""
ASSUMED_BY = "outcome_default"
"""The labeler of the outcomes that were only assumed, because none came in time."""
CALLED = "llm:"
"""Begins the name of the language model that streamal calls on examples of the stream."""
_RANKS = {source: rank for rank, source in enumerate(get_args(Source))}


class Answer(NamedTuple):
    label: LabelValue | None
    labeler: str | None
    at: float
    """When it was given, which may be long before it arrived."""
    source: Source = "person"
    confidence: float | None = None
    is_taught: bool = False
    is_sampled: bool = False
    note: str | None = None

    @classmethod
    def of(cls, label: Label, received_at: float) -> Self:
        """No answer was given after it was received. One dated so could never be corrected.

        Messages carry whole microseconds, and an answer that is sent again must keep its time.
        """
        at = received_at if label.labeled_at is None else min(label.labeled_at, received_at)
        is_taught = label.taught or label.example is not None
        given = label.label, label.labeler, round(at, 6), label.source, label.confidence
        return cls(*given, is_taught, label.sampled, label.note)

    @property
    def is_assumed(self) -> bool:
        return self.labeler == ASSUMED_BY and self.source == "outcome"

    @property
    def is_called_for(self) -> bool:
        return self.source == "machine" and (self.labeler or "").startswith(CALLED)

    def as_label(self, id: str) -> Label:
        """A message that gives this answer again, at its own time."""
        return Label(
            id=id,
            label=self.label,
            labeler=self.labeler,
            labeled_at=self.at,
            source=self.source,
            confidence=self.confidence,
            note=self.note,
        )


Answers = tuple[Answer, ...]
"""Each labeler's latest answer, oldest first."""


def standing(answers: Answers) -> Answer | None:
    """The latest answer of the highest rank."""
    best = None
    for each in answers:
        if each.label is not None and (best is None or _rank(each) >= _rank(best)):
            best = each
    return best


def with_answer(answers: Answers, new: Answer) -> Answers:
    """Add an answer that was given after all of these. A sampled item stays sampled."""
    kept = [each for each in answers if not _replaces(new, each)]
    if len(kept) >= MAX_ANSWERS:
        kept.remove(min(kept, key=_rank))
    is_sampled = any(each.is_sampled for each in answers)
    return (*kept, new._replace(is_sampled=True) if is_sampled else new)


def latest_answers(history: Iterable[Answer]) -> Answers:
    """Work the answers out from all that arrived. Those given at one time count in that order."""
    none: Answers = ()
    return reduce(with_answer, sorted(history, key=attrgetter("at")), none)


def time_after(answers: Answers, now: float) -> float:
    """The time of an answer that is given now: after these, even if one's clock ran ahead."""
    return max(now, answers[-1].at) if answers else now


def _replaces(new: Answer, old: Answer) -> bool:
    """A null takes back its labeler's own answers. A person's null with no name takes back all."""
    if new.label is None and new.labeler is not None:
        return old.labeler == new.labeler
    if new.label is None and new.source == "person":
        return True
    return (old.labeler, old.source) == (new.labeler, new.source)


def _rank(answer: Answer) -> int:
    return _RANKS["machine" if answer.is_assumed else answer.source]
