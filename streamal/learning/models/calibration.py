"""The last step of the stack, which makes its probabilities true of the stream.

The members are weighed on picked labels, which are close calls and rich in rare classes. So the
pool may be too sure while labels are few, and may take a rare class to be common.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit, logit

from streamal.learning.arrays import Floats, Ints
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.models.links import softmax

LINE_VARIANCES = np.array([0.25, 0.2]) ** 2
"""Of the normal prior on the line's height where all classes are equally likely, and its slope."""
MEMORY, LEAST_MEMORY = 0.4, 40
"""Forecasts fade over this share of the labels, or this number, as the model improves."""
EARLY_LABELS = 18
"""With so many labels, the logits are halved."""
RARE, RARE_LABELS = 0.02, 100
"""A class of interest has this share until it is found, and half of it after so many labels."""
COMMON = 0.03, 0.1
"""As the rows that it leads on grow between these shares, the pool's own mean takes over."""
SHARE_VARIANCE = 25
"""Of the log-odds of a measured share, times the labels that it is measured on."""
STATED_DEVIATIONS, STATED_CHANCES = np.array([0.3, 2.0]), np.array([0.9, 0.1])
"""A prior is near the true share in log-odds or, by a small chance, far from it."""
_TINY = 1e-12


@dataclass(frozen=True)
class Calibration:
    line: Floats = field(default_factory=lambda: np.zeros(2))
    """Its intercept and slope say what the log-odds z of the likeliest class lack."""
    covariance: Floats = field(default_factory=lambda: np.diag(LINE_VARIANCES))
    labels: float | None = None
    """The labels learned. None where a prior makes up for their being few."""
    shifted: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    shifts: Floats = field(default_factory=lambda: np.empty(0))
    """They move the log-odds of the `shifted` classes, most where those are least likely."""
    empty_odds: float | None = None
    """For several classes an example: multiplies the odds that it has none."""

    @classmethod
    def of_one_class(
        cls, shares: Floats, classes: Ints, counts: Floats, total: int
    ) -> "Calibration":
        """Bayesian logistic regression on forecast `shares`, oldest first, of `total` labels."""
        ages = np.arange(len(counts))[::-1]
        counts = counts * np.exp(-ages / max(MEMORY * total, LEAST_MEMORY))
        odds, is_right = _log_odds(shares.max(axis=1)), shares.argmax(axis=1) == classes
        design, line = np.c_[np.ones(len(odds)), odds], np.zeros(2)
        # Among many classes the log-odds of close calls are far below 0. A line that turned about
        # 0 would answer too much modesty there with more modesty about the clear cases.
        turn = np.array([[1, -np.log(max(shares.shape[1] - 1, 1))], [0, 1]])
        prior = turn.T / LINE_VARIANCES @ turn
        for _ in range(5):
            chances = expit(odds + design @ line)
            precision = (design.T * counts * chances * (1 - chances)) @ design
            covariance = np.linalg.inv(precision + prior)
            gradient = design.T @ (counts * (is_right - chances)) - prior @ line
            line = line + np.clip(covariance @ gradient, -1, 1)
        return cls(line, covariance)

    @classmethod
    def of_several(cls, shares: Floats, targets: Floats, counts: Floats) -> "Calibration":
        found, expected = counts @ (targets[:, 0] < 0), counts @ np.prod(1 - shares, axis=1)
        some = (counts.sum() - expected + 0.5) / (counts.sum() - found + 0.5)
        return cls(empty_odds=float((found + 0.5) / (expected + 0.5) * some))

    def with_shares(self, stream: Floats, wanted: Mapping[int, float]) -> "Calibration":
        """Shift some classes until their mean probabilities on the `stream` are those wanted."""
        if not wanted:
            return self
        stream, classes = self._tempered(stream), np.array(list(wanted), np.intp)
        found = replace(self, shifted=classes, shifts=np.zeros(len(classes)))
        for _ in range(12):
            means = found._shifted(stream)[:, classes].mean(axis=0)
            steps = _log_odds(np.array(list(wanted.values()))) - _log_odds(means)
            found = replace(found, shifts=np.clip(found.shifts + 1.5 * steps, -6, 3))
        return found

    def __call__(self, distribution: PredictiveDistribution) -> PredictiveDistribution:
        if (shares := distribution.probabilities) is None or not shares.size:
            return distribution
        if not distribution.is_multilabel:
            return replace(distribution, probabilities=self._shifted(self._tempered(shares)))
        if self.empty_odds is None:
            return distribution
        none = np.prod(1 - shares, axis=1)
        total = self.empty_odds * none + 1 - none
        empty = self.empty_odds * none / total
        return replace(distribution, probabilities=shares / total[:, None], empty=empty)

    def _tempered(self, shares: Floats) -> Floats:
        """Each row gets a temperature of its own, so the order of its classes stays."""
        count = np.inf if self.labels is None else max(self.labels, 1)
        if shares.shape[1] < 2:  # the next label may be of a class that is not known yet
            return shares * (1 - 1 / (count + 2))
        by_class = np.maximum(shares.T, _TINY)  # sums over a short last axis are slow
        logs, top = np.log(by_class), by_class.max(axis=0)
        rest = np.maximum(by_class.sum(axis=0) - top, _TINY)
        odds, (a, b), ((aa, ab), (_, bb)) = np.log(top / rest), self.line, self.covariance
        wanted = (odds + a + b * odds) / np.sqrt(1 + np.pi / 8 * (aa + odds * (2 * ab + bb * odds)))
        wanted = np.minimum(wanted, wanted / (1 + (EARLY_LABELS / count) ** 2))
        # One Newton step towards those odds, which is exact for two classes.
        slopes = (np.log(top) * (top + rest) - np.einsum("ij,ij->j", by_class, logs)) / rest
        return softmax((logs * np.clip(1 + (wanted - odds) / np.maximum(slopes, 1e-6), 0.05, 2)).T)

    def _shifted(self, shares: Floats) -> Floats:
        if not len(self.shifted):
            return shares
        shares = shares.copy()
        shares[:, self.shifted] *= np.exp(self.shifts * (1 - shares[:, self.shifted]))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def rare_share(means: Floats, pooled: float, labels: int, stated: float | None) -> float:
    """The share of a class of interest, from the process's means and from what a prior states.

    The means stray to both sides of 0. Clipped they give too much, and as they are too little.
    """
    measured = (means.clip(0, 1).mean() + means.mean().clip(0, 1)) / 2
    share = np.hypot(measured, RARE * RARE_LABELS / (RARE_LABELS + labels))
    share *= (pooled / share) ** np.interp(np.mean(means > 0.5), COMMON, [0, 1])
    if stated is None:
        return float(share)
    odds, stated_odds = _log_odds(np.array([share, stated]))
    variances = STATED_DEVIATIONS**2 + SHARE_VARIANCE / max(labels, 1)
    evidence = (
        np.log(STATED_CHANCES / np.sqrt(variances)) - (odds - stated_odds) ** 2 / variances / 2
    )
    pull = softmax(evidence[None])[0] @ (STATED_DEVIATIONS**2 / variances)
    return float(expit(stated_odds + pull * (odds - stated_odds)))


def _log_odds(shares: Floats) -> Floats:
    return np.asarray(logit(np.clip(shares, 1e-4, 1 - 1e-4)))
