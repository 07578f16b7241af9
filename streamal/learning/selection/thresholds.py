"""The rules of Žliobaitė, Bifet, Pfahringer and Holmes (2014), for any strategy's scores.

They judge one example at a time. The default threshold, the adaptive quantile, needs no rule: it is
the cut that the budget makes in the shortlist of recent examples.
"""

import math
import warnings
from collections.abc import Callable
from typing import Protocol

import numpy as np

from streamal.config.learner import THRESHOLDS, LearnerSettings
from streamal.learning.imports import own_callable


class Rule(Protocol):
    def passes(self, score: float, share: float) -> bool:
        """Judge an example that the budget could pay for. `share` is labels per example."""

    @property
    def threshold(self) -> float:
        """The score to beat now."""


class Fixed:
    def __init__(self, threshold: float) -> None:
        self.threshold = threshold

    def passes(self, score: float, share: float) -> bool:
        return score > self.threshold


class Variable:
    """Asks below a certainty that falls with each query and rises with each refusal.

    Certainty is the score's place in the range seen so far, from 1 at the lowest to 0.
    """

    STEP = 0.01

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._certainty = 1.0
        self._lowest, self._highest = math.inf, -math.inf

    @property
    def threshold(self) -> float:
        span = self._highest - self._lowest
        return self._highest - self._certainty * span if span >= 0 else 0.0

    def passes(self, score: float, share: float) -> bool:
        self._lowest, self._highest = min(self._lowest, score), max(self._highest, score)
        certainty = (self._highest - score) / (self._highest - self._lowest or 1)
        passed = certainty < self._bar()
        step = 1 - self.STEP if passed else 1 + self.STEP
        self._certainty = min(max(self._certainty * step, self.STEP**2), 1 + self.STEP)
        return passed

    def _bar(self) -> float:
        return self._certainty


class Randomised(Variable):
    """Blurs the variable bar, so that examples far from the boundary are sometimes asked."""

    def _bar(self) -> float:
        return self._certainty * self._rng.normal(1, 1)


class Split(Variable):
    """Judges half the examples by the variable rule, and draws from the others at random."""

    def passes(self, score: float, share: float) -> bool:
        if self._rng.random() < 0.5:
            return self._rng.random() < share
        return super().passes(score, share)


class Own:
    """A user's function of the score and the share. An example that it fails on does not pass."""

    def __init__(self, passes: Callable[[float, float], object]) -> None:
        self._passes = passes

    @property
    def threshold(self) -> float:
        return float(getattr(self._passes, "threshold", 0))

    def passes(self, score: float, share: float) -> bool:
        try:
            return bool(self._passes(score, share))
        except Exception as error:
            warnings.warn(f"the threshold failed: {error!r:.200}", RuntimeWarning, stacklevel=1)
            return False


def build_rule(settings: LearnerSettings, rng: np.random.Generator) -> Rule | None:
    if (given := settings.threshold) not in THRESHOLDS:
        return Own(own_callable(given, "threshold"))
    if given == "fixed":
        return Fixed(settings.fixed_threshold)
    kind = {"variable": Variable, "randomised": Randomised, "split": Split}.get(given)
    return kind(rng) if kind else None
