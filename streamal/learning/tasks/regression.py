"""Predicting one number an example."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from streamal.errors import InputError
from streamal.learning.arrays import Ints
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.numerals import read_number
from streamal.learning.tasks.base import Measure, Targets, Task, single
from streamal.messages import LabelValue, Target

MAX_TARGET = 1e30
"""Squares of larger values overflow the model's arithmetic."""
HISTOGRAM_BINS = 8


class Regression(Task):
    name, link = "regression", "identity"
    measure = Measure("mean_absolute_error", "Mean absolute error", is_share=False)

    def resolve(self, label: LabelValue) -> float:
        label = single(label)
        try:
            number = float(label)
        except (ValueError, OverflowError):
            number = read_number(str(label))
        if isinstance(label, bool) or not abs(number) <= MAX_TARGET:
            raise InputError(f"{label!r} is not a number within ±{MAX_TARGET:g}", "not_a_number")
        return number

    def encode(self, label: LabelValue) -> Sequence[float]:
        return [self.resolve(label)]

    def exported(self, label: LabelValue) -> LabelValue:
        return self.resolve(label) if isinstance(label, str) else label

    def decide(self, distribution: PredictiveDistribution, rows: Ints | slice) -> Targets:
        assert distribution.values is not None
        return distribution.values[rows].astype(object)

    def score(self, prediction: Target | None, truth: Target) -> float:
        return _error(prediction, truth)

    def loss(self, score: float, typical: float) -> float:
        return min(score / (2 * typical or 1), 1)

    def metrics(self) -> "RegressionMetrics":
        return RegressionMetrics()

    def histogram(self, counts: Mapping[Target, int]) -> list[tuple[str, int]]:
        if len(counts) <= HISTOGRAM_BINS:
            return [(str(value), count) for value, count in sorted(counts.items())]
        values = np.array(list(counts), float)
        heights, edges = np.histogram(values, HISTOGRAM_BINS, weights=list(counts.values()))
        decimals = max(1 - math.floor(math.log10(edges[1] - edges[0])), 0)
        names = [f"{low:,.{decimals}f} to {high:,.{decimals}f}" for low, high in pairwise(edges)]
        return list(zip(names, map(int, heights), strict=True))


class RegressionMetrics:
    def __init__(self) -> None:
        self._count, self._errors, self._squares = 0, 0.0, 0.0

    def update(
        self, pairs: Sequence[tuple[Target | None, Target]], asked: Sequence[Target]
    ) -> None:
        errors = [_error(*pair) for pair in pairs]
        self._count += len(errors)
        self._errors += sum(errors)
        self._squares += sum(error**2 for error in errors)

    def summary(self) -> dict[str, Any]:
        if not self._count:
            return {"mae": None, "rmse": None}
        return {"mae": self._errors / self._count, "rmse": math.sqrt(self._squares / self._count)}


def _error(prediction: Any, truth: Any) -> float:
    """No prediction counts as a prediction of 0."""
    return abs(float(prediction or 0) - float(truth))
