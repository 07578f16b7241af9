"""What the answered audit items say of the stream, and when they say nothing.

Audit items are drawn at known chances, but who answers them is not chance. Labelers fall behind,
skip what is hard and make mistakes, and an outcome may come for one class only. An interval
widens by what that leaves unknown.
"""

import math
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
    Z,
    effective_count,
    error_estimate,
    share_estimate,
)
from streamal.messages import Target

FEWEST = 5
MOST_SKIPPED = 0.3
"""Unless the answers show otherwise, labelers skip at most this share, and never reach the rest."""
MOST_UNKNOWN = 0.4
MOST_MISTAKEN = 0.15
"""The share of their answers that labelers may get wrong."""
SIGNIFICANCE = 0.01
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
            is_volunteered=(is_outcome or answer.is_taught)
            and not any(each.is_sampled for each in item.answers),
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
        self._drawn, self.is_open = drawn, is_open
        # Today's model meets today's stream, which may hold a kind of item that nobody answers.
        starts = (0, 2 * len(drawn) // 3) if of_one_model else (0,)
        unanswered = max(_ratio(drawn[at:][is_open[at:]], drawn[at:]) for at in starts)
        self._measured_on = len(drawn) - starts[-1]
        self.selection = self._selection(is_asked) if unanswered > MOST_SKIPPED else None
        """Evidence that answers come for some kinds of item more than for others."""
        last = len(drawn) if of_one_model else np.flatnonzero(is_asked).max(initial=0)
        late = _ratio(drawn[last:][is_open[last:]], drawn)
        self.unknown = unanswered if self.selection else min(max(late, MOST_SKIPPED), unanswered)
        """The share of the stream that no answer stands for."""
        self.reason: str | None = None
        """Why these answers give no figure, if they do not."""
        counts = f"{len(self.answered):,} of {len(records):,} audit items have an answer"
        if not records:
            self.reason = "there are no audit items to grade yet"
        elif len(self.answered) >= FEWEST and self.unknown > MOST_UNKNOWN:
            self.reason = f"{counts}, and {self.selection or 'the later ones have none'}"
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

    def regraded(self, predictions: Sequence[Target | None]) -> Self:
        """The same answers, against another model's prediction for each of `records`."""
        pairs = zip(self.records, predictions, strict=True)
        records = [each._replace(prediction=value) for each, value in pairs]
        # A row with no number predicted has no error to measure.
        is_share = self.task.measure.is_share
        return type(self)([r for r in records if is_share or r.prediction is not None], self.task)

    def precision(self, is_flagged: Bools, is_true: Bools, widening: float = 1) -> Estimate | None:
        """Of one class. Both arrays have an entry for each of `records`."""
        drawn, is_open = self._drawn, self.is_open
        skipped = self.unknown * _ratio(drawn, drawn[is_open])
        unknown = skipped * _ratio(drawn[is_open & is_flagged], drawn[is_flagged])
        return self._share(is_true, is_flagged, unknown, self.mistaken, widening)

    def recall(self, found: Bools | Floats, is_true: Bools, widening: float = 1) -> Estimate | None:
        """All that is unknown may be of this class, as may the mistakes made on other classes."""
        common = _ratio(self.weights[is_true[~self.is_open]], self.weights) or 1
        unknown = self.unknown / (self.unknown + common * (1 - self.unknown))
        return self._share(found, is_true, unknown, self._lucky * (1 - common) / common, widening)

    def _share(
        self, hits: Bools | Floats, among: Bools, unknown: float, mistaken: float, widening: float
    ) -> Estimate | None:
        weights = self.weights[among[~self.is_open]]
        if self.reason or unknown > MOST_UNKNOWN or effective_count(weights) < FEWEST:
            return None
        found = share_estimate(hits[among & ~self.is_open], weights, widening=widening)
        return found and self._with_doubt(found, unknown, mistaken)

    @property
    def _lucky(self) -> float:
        """The chance that a labeler's mistake names one given class."""
        return self.mistaken / max(len(self.task.classes) - 1, 1)

    def _with_doubt(self, found: Estimate, unknown: float, mistaken: float) -> Estimate:
        """A mistaken answer marks a right prediction wrong, and sometimes a wrong one right."""
        scale = max(1 - mistaken - self._lucky, 0.01)
        low, high = ((end - self._lucky) / scale for end in (found.low, found.high))
        below, above = np.clip([min(low, found.low), max(high, found.high)], 0, 1) - found.value
        # The unknown share was itself measured on the sample.
        items = self._measured_on * found.count / len(self.answered)
        doubt = Z * math.sqrt(unknown * (1 - unknown) / items)
        known = (1 - unknown) * found.value
        low = known - math.hypot((1 - unknown) * below, found.value * doubt)
        high = known + unknown + math.hypot((1 - unknown) * above, (1 - found.value) * doubt)
        return found.model_copy(update={"low": max(low, 0.0), "high": min(high, 1.0)})

    def _selection(self, is_asked: Bools) -> str | None:
        if is_asked.sum() < FEWEST:
            return "nearly all are outcomes, which may have come for one class only"
        rows = np.flatnonzero(is_asked | self.is_open).tolist()
        records, was_answered = [self.records[row] for row in rows], is_asked[rows]
        truths = Counter(each.truth for each in records if each.truth is not None)
        if max(truths.values()) >= ONE_SIDED * truths.total() and was_answered.mean() < 0.5:
            return "nearly all answers are of one class"
        ranks = np.argsort([each.confidence for each in records]).argsort()
        if len({each.confidence for each in records}) > 1:
            score = np.corrcoef(ranks, was_answered)[0, 1] ** 2 * len(rows)
            if chdtrc(1, score) < SIGNIFICANCE:
                return "whether one is answered depends on the model's confidence in it"
        names = [str(self.task.classes_of(each.prediction)[:1]) for each in records]
        groups, rate = np.unique(names, return_inverse=True)[1], was_answered.mean()
        gaps = np.bincount(groups, was_answered - rate) ** 2 / np.bincount(groups)
        if len(gaps) > 1 and chdtrc(len(gaps) - 1, gaps.sum() / rate / (1 - rate)) < SIGNIFICANCE:
            return "whether one is answered depends on its class"
        return None

    def _mistaken(self) -> float:
        """Where the model is surest and people disagree with it, they may be the ones who err."""
        order = np.argsort([-each.confidence for each in self.answered], kind="stable")
        rows = order[: len(order) // 2].tolist()
        by_people = np.array([not self.answered[row].is_outcome for row in rows], bool)
        weights = self.weights[rows]
        # Half an error more, as a few sure items may hold no mistake by luck.
        errors = by_people * (1 - self.scores[rows] + 0.5 / len(rows))
        return min(_ratio(weights * errors, weights), MOST_MISTAKEN)


def _ratio(part: Floats, whole: Floats) -> float:
    return float(part.sum() / total) if (total := whole.sum()) else 0.0
