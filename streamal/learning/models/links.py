"""How the members' outputs are added up into a predictive distribution, and weighed.

The process's means come first, and then the output of each batch learner in the pool.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit

from streamal.learning.arrays import Floats, Ints
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.models.stacking import (
    Trial,
    Weights,
    leads,
    least_squares_stack,
    softmax_stack,
)
from streamal.learning.models.state import require

PIVOT = 0.3
"""The mean that flattening leaves as it is."""
BIAS_UNIT = 4.0
"""Widens the prior on a bias, against that on a weight."""


def softmax(logits: Floats) -> Floats:
    odds = np.array(logits.T, np.float64, order="C")  # sums over a short last axis are slow
    odds -= odds.max(axis=0, initial=-np.inf)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds.T


ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": np.asarray,
    "softmax": softmax,
    "sigmoid": expit,
}
"""How a batch learner's scores become its output."""


@dataclass(frozen=True)
class _Pool:
    weights: Floats

    @property
    def straight(self) -> Self:
        """With scores that are linear in the means, as a Gaussian posterior's are."""
        return self

    def doubtful(self, means: Floats) -> Ints | slice:
        """The rows for which the batch learners are consulted. `scores` takes those alone."""
        return slice(None)

    def comparable(self, output: Floats, means: Floats) -> Floats:
        """A batch learner's output as it is logged. A class that no member knew gets 0."""
        return output


@dataclass(frozen=True)
class LogLinearPool(_Pool):
    """The logits are a weighted sum of the means and of the batch learners' log-probabilities."""

    kind: ClassVar[str] = "log_linear"
    floor: float
    knee: float | None = None
    """The means count in full up to this, and by their logarithm after it."""
    sure_lead: float | None = None
    """Where the process's best mean leads by more than this, the slower parts are skipped."""
    sure_weight: float = 0.0
    """The weight of the process on those rows."""

    def __post_init__(self) -> None:
        require(self.floor > 0, "the floor on probabilities is not above 0")
        require(self.knee is None or self.knee > 0, "the knee is not above 0")

    @property
    def straight(self) -> Self:
        return replace(self, knee=None)

    def doubtful(self, means: Floats) -> Ints | slice:
        if self.sure_lead is None:
            return slice(None)
        return np.flatnonzero(leads(means) <= self.sure_lead)

    def scores(self, means: Floats, others: Sequence[Floats], rows: Ints | slice) -> Floats:
        logits = self._flattened(means).astype(np.float64)
        pooled, own = self.weights[0] * logits[rows], means[rows]
        logits *= self.sure_weight
        for weight, shares in zip(self.weights[1:], others, strict=True):
            pooled += weight * self._logs(shares, own)
        logits[rows] = pooled
        return logits

    def distribution(self, scores: Floats, novelty: Floats) -> PredictiveDistribution:
        return PredictiveDistribution(probabilities=softmax(scores), novelty=novelty)

    def comparable(self, output: Floats, means: Floats) -> Floats:
        return self._logs(output, means) - math.log(self.floor)

    def weigh(self, trial: Trial) -> Weights:
        (means, *others), truths, counts, start, share = trial
        logits = np.array([self._flattened(means), *others])
        return softmax_stack(logits, truths.argmax(axis=1), counts, self.weights[0], start, share)

    def weighed(self, found: Weights) -> Self:
        lead, weight = found.sure_lead, float(found.sure_weight)
        return replace(self, weights=found.weights, sure_lead=lead, sure_weight=weight)

    def _flattened(self, means: Floats) -> Floats:
        """The weights are fitted on queried labels, which are close calls. Among many classes, a
        straight line through those would make the clear cases far too sure."""
        if (knee := self.knee) is None:
            return means
        curved = np.minimum(means / knee, 0) + np.log1p(np.maximum(means / knee, 0))
        return np.asarray(curved * (PIVOT / math.log1p(PIVOT / knee)))

    def _logs(self, shares: Floats, means: Floats) -> Floats:
        """Classes newer than a batch learner's fit take the process's `means`."""
        if shares.shape[1] < means.shape[1]:
            newer = np.clip(means[:, shares.shape[1] :], 0, 1)
            shares = np.c_[shares * np.maximum(1 - newer.sum(axis=1, keepdims=True), 0), newer]
        return np.asarray(np.log(shares + self.floor))


@dataclass(frozen=True)
class LinearPool(_Pool):
    """A weighted mean of the parts' values, with a 95% interval that widens with novelty."""

    kind: ClassVar[str] = "linear"
    offset: float
    factor: float
    """These two turn the process's means into values."""
    least_square: float
    """The square of half the interval's width at no novelty, in the units of the means."""
    square_per_novelty: float

    def scores(self, means: Floats, others: Sequence[Floats], rows: Ints | slice) -> Floats:
        values: Floats = self.weights[0] * (self.offset + self.factor * means.astype(np.float64))
        for weight, theirs in zip(self.weights[1:], others, strict=True):
            values += weight * theirs
        return values

    def distribution(self, scores: Floats, novelty: Floats) -> PredictiveDistribution:
        squares = self.least_square + self.square_per_novelty * novelty.astype(np.float64)
        spread = self.factor * np.sqrt(squares)
        return PredictiveDistribution(values=scores[:, 0], spread=spread, novelty=novelty)

    def weigh(self, trial: Trial) -> Weights:
        errors = (trial.forecasts - trial.truths)[:, :, 0]
        return least_squares_stack(errors, trial.counts, len(trial.start) - 1)

    def weighed(self, found: Weights) -> "LinearPool":
        squares = np.array([self.least_square, self.square_per_novelty]) * found.narrowing**2
        return LinearPool(found.weights, self.offset, self.factor, *squares.tolist())


@dataclass(frozen=True)
class LogisticPool(_Pool):
    """Like `LogLinearPool`, but each class is a question of its own."""

    kind: ClassVar[str] = "logistic"
    floor: float
    bias: float

    def scores(self, means: Floats, others: Sequence[Floats], rows: Ints | slice) -> Floats:
        logits: Floats = self.weights[0] * (means.astype(np.float64) - 0.5) + self.bias
        for weight, shares in zip(self.weights[1:], others, strict=True):
            logits += weight * self._log_odds(shares, means)
        return logits

    def distribution(self, scores: Floats, novelty: Floats) -> PredictiveDistribution:
        return PredictiveDistribution(expit(scores), novelty=novelty, is_multilabel=True)

    def comparable(self, output: Floats, means: Floats) -> Floats:
        return self._log_odds(output, means) + math.log1p(1 / self.floor)

    def weigh(self, trial: Trial) -> Weights:
        """Each question has two classes. One more weight at the end is the bias."""
        (means, *others), truths, *_ = trial
        others = [each - math.log1p(1 / self.floor) for each in others]
        logits = np.array([means - 0.5, *others, np.full_like(means, BIAS_UNIT)])
        logits, counts = logits.reshape(len(logits), -1), trial.counts.repeat(truths.shape[1])
        pairs, answers = np.stack([np.zeros_like(logits), logits], 2), truths.ravel().astype(int)
        weights, loss, *_ = softmax_stack(pairs, answers, counts, self.weights[0])
        shares = expit(weights @ logits).reshape(truths.shape)
        return Weights(weights, loss * truths.shape[1], shares=shares)

    def weighed(self, found: Weights) -> "LogisticPool":
        return LogisticPool(found.weights[:-1], self.floor, BIAS_UNIT * float(found.weights[-1]))

    def _log_odds(self, shares: Floats, means: Floats) -> Floats:
        shares = np.c_[shares, np.clip(means[:, shares.shape[1] :], 0, 1)]
        return np.asarray(np.log((shares + self.floor) / (1 - shares + self.floor)))


Link = LogLinearPool | LinearPool | LogisticPool
