"""What the answered audit items say of the stream, and when they say nothing.

Audit items are drawn at known chances, but who answers them is not chance. Labelers fall behind,
skip what is hard and make mistakes, and an outcome may come for one class only. An interval
widens by what that leaves unknown.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc

from streamal.learning.arrays import Bools, Floats
from streamal.learning.labels.items import Item
from streamal.learning.tasks import Task
from streamal.learning.tasks.estimates import (
    Estimate,
    effective_count,
    error_estimate,
    share_estimate,
)
from streamal.messages import Target

FEWEST = 5
MOST_SKIPPED = 0.2
"""Unless the answers show otherwise, labelers skip at most this share, and never reach the rest."""
MOST_UNKNOWN = 1 / 3
MOST_MISTAKEN = 0.15
"""The share of their answers that labelers may get wrong."""
SIGNIFICANCE = 0.03
ONE_SIDED = 0.9
"""Answers are of one class if it has this share of them."""


class AuditRecord(NamedTuple):
    """An item that was drawn at random, without its example."""

    at: float
    chance: float
    prediction: Target | None
    truth: Target | None = None
    """The answer of a person or an outcome. A machine grades nothing."""
    confidence: float = 0.0
    mean_confidence: float = 0.0
    """That of the stream around it."""
    is_outcome: bool = False
    is_volunteered: bool = False
    """Whether its answer came unasked, and so perhaps because of its class."""

    @classmethod
    def of(cls, item: Item, task: Task) -> Self:
        """An item that is no audit item counts as drawn for certain, and has no prediction."""
        record = cls(item.seen_at, 1.0, None)
        if item.query is not None and (audit := item.query.audit) is not None:
            sure = audit.confidence or 0.0
            served = task.meaning(audit.prediction), None, sure, audit.mean_confidence or sure
            record = cls(item.query.asked_at, audit.probability, *served)
        if (answer := item.answer) is None or item.is_machine_labelled:
            return record
        is_outcome = answer.source == "outcome"
        return record._replace(
            truth=task.meaning(item.label),
            is_outcome=is_outcome,
            is_volunteered=(is_outcome or answer.is_taught) and not answer.is_sampled,
        )


class AuditSample:
    """Records, oldest first, weighed so that the answered ones stand for the stream.

    Unless the predictions are all `of_one_model`, no answer stands for items after the last one.
    """

    def __init__(
        self, records: Sequence[AuditRecord], task: Task, *, of_one_model: bool = False
    ) -> None:
        self.records, self.task = records, task
        self.answered = [each for each in records if each.truth is not None]
        self.scores = np.array(
            [task.score(each.prediction, each.truth) for each in records if each.truth is not None]
        )
        drawn = np.array([1 / each.chance for each in records])
        is_open = np.array([each.truth is None for each in records], bool)
        is_asked = ~is_open & ~np.array([each.is_volunteered for each in records], bool)
        # A volunteered answer stands only for itself. Those that were asked for stand for the rest.
        weights = np.where(is_asked, drawn * (1 + _ratio(drawn[is_open], drawn[is_asked])), drawn)
        self.weights: Floats = weights[~is_open]
        """One for each of `answered`."""
        self._drawn, self._is_open = drawn, is_open
        self.unknown, cause = self._unknown(is_asked, of_one_model)
        """The share of the stream that no answer stands for."""
        self.reason: str | None = None
        """Why these answers give no figure, if they do not."""
        counts = f"{len(self.answered):,} of {len(records):,} audit items have an answer"
        if len(self.answered) >= FEWEST and self.unknown > MOST_UNKNOWN:
            self.reason = f"{counts}, and {cause}"
        elif effective_count(self.weights) < FEWEST:
            self.reason = f"{counts} from a person or an outcome, which is too few"
        self.mistaken = 0.0 if self.reason or not task.measure.is_share else self._mistaken()
        """The share of the answers that may be the labelers' own mistakes."""

    def estimate(self, widening: float = 1) -> Estimate | None:
        """The task's measure on the stream. None if there is a `reason`."""
        if self.reason:
            return None
        if self.task.measure.is_share:
            surprises = np.array([each.confidence - each.mean_confidence for each in self.answered])
            found = share_estimate(self.scores, self.weights, surprises, widening)
            return found and self._with_doubt(found, self.unknown, self.mistaken)
        found, unknown = error_estimate(self.scores, self.weights, widening), self.unknown
        high = found.high + unknown * max(self.scores.max() - found.high, 0)
        return found.model_copy(update={"low": found.low * (1 - unknown), "high": float(high)})

    def precision_and_recall(
        self, is_flagged: Bools, is_true: Bools, widening: float = 1
    ) -> tuple[Estimate | None, Estimate | None]:
        """Of one class. Both arrays have an entry for each of `records`."""
        if self.reason:
            return None, None
        drawn, is_open, weights = self._drawn, self._is_open, self.weights
        flagged, true = is_flagged[~is_open], is_true[~is_open]
        skipped = self.unknown * _ratio(drawn, drawn[is_open])
        open_share = _ratio(drawn[is_open & is_flagged], drawn[is_flagged])
        # All that is unknown may be of this class, as may the mistakes made on other classes.
        common = _ratio(weights[true], weights) or 1
        strays = self.mistaken * (1 - common) / max(len(self.task.classes) - 1, 1) / common
        unfound = self.unknown / (self.unknown + common * (1 - self.unknown))

        def share(hits: Bools, among: Bools, unknown: float, mistaken: float) -> Estimate | None:
            if unknown > MOST_UNKNOWN or effective_count(weights[among]) < FEWEST:
                return None
            found = share_estimate(hits[among], weights[among], widening=widening)
            return found and self._with_doubt(found, unknown, min(mistaken, 0.99))

        precision = share(true, flagged, skipped * open_share, self.mistaken)
        return precision, share(flagged, true, unfound, strays)

    def _with_doubt(self, found: Estimate, unknown: float, mistaken: float) -> Estimate:
        """A mistaken answer marks a right prediction wrong, and sometimes a wrong one right."""
        lucky = self.mistaken / max(len(self.task.classes) - 1, 1)
        scale = max(1 - mistaken - lucky, 0.01)
        low, high = ((end - lucky) / scale for end in (found.low, found.high))
        low, high = np.clip([min(low, found.low), max(high, found.high)], 0, 1) * (1 - unknown)
        return found.model_copy(update={"low": float(low), "high": float(high + unknown)})

    def _unknown(self, is_asked: Bools, of_one_model: bool) -> tuple[float, str]:
        drawn, is_open = self._drawn, self._is_open
        if (unanswered := _ratio(drawn[is_open], drawn)) <= MOST_SKIPPED:
            return unanswered, ""
        if is_asked.sum() < FEWEST:
            return unanswered, "nearly all are outcomes, which may have come for one class only"
        last = len(drawn) if of_one_model else int(np.flatnonzero(is_asked)[-1])
        late = _ratio(drawn[last:][is_open[last:]], drawn)
        if late > MOST_UNKNOWN:
            return unanswered, "labelers have not reached the later ones"
        if cause := self._selection(is_asked):
            return unanswered, cause
        return min(late + MOST_SKIPPED, unanswered), "labelers are too far behind"

    def _selection(self, is_asked: Bools) -> str | None:
        """Evidence that labelers choose which items to answer."""
        rows = np.flatnonzero(is_asked | self._is_open)
        records, was_answered = [self.records[row] for row in rows], is_asked[rows]
        truths = Counter(each.truth for each in records if each.truth is not None)
        if max(truths.values()) >= ONE_SIDED * truths.total():
            return "nearly all answers are of one class"
        ranks = np.argsort([each.confidence for each in records]).argsort()
        if len({each.confidence for each in records}) > 1:
            score = np.corrcoef(ranks, was_answered)[0, 1] ** 2 * len(rows)
            if chdtrc(1, score) < SIGNIFICANCE:
                return "whether one is answered depends on how hard it is"
        names = [str(self.task.classes_of(each.prediction)[:1]) for each in records]
        groups, rate = np.unique(names, return_inverse=True)[1], was_answered.mean()
        gaps = np.bincount(groups, was_answered - rate) ** 2 / np.bincount(groups)
        if len(gaps) > 1 and chdtrc(len(gaps) - 1, gaps.sum() / rate / (1 - rate)) < SIGNIFICANCE:
            return "whether one is answered depends on its class"
        return None

    def _mistaken(self) -> float:
        """Where the model is surest and people disagree with it, they may be the ones who err."""
        order = np.argsort([-each.confidence for each in self.answered], kind="stable")
        rows = order[: len(order) // 2]
        by_people = np.array([not self.answered[row].is_outcome for row in rows], bool)
        weights = self.weights[rows]
        return min(_ratio(weights * by_people * (1 - self.scores[rows]), weights), MOST_MISTAKEN)


def _ratio(part: Floats, whole: Floats) -> float:
    return float(part.sum() / total) if (total := whole.sum()) else 0.0
