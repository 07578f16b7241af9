"""All that the models know of a task: how its labels become outputs, and means a distribution."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from streamal.learning.arrays import Floats, Ints
from streamal.learning.features.scaling import winsor_limits
from streamal.learning.models.acquisition import Capability
from streamal.learning.models.links import (
    ACTIVATIONS,
    LinearPool,
    Link,
    LogisticPool,
    LogLinearPool,
)
from streamal.learning.tasks import Task

KNEE = 5.0
"""Over the number of classes, the mean from which the logits flatten."""
COVERAGE = 0.97
"""Intervals cover this share of past labels, on which the kernel was tuned, and 95% of new."""
MAX_OUTPUT = 1e9
"""Bounds the first value that differs from many alike, before the scale has been measured."""
LATEST = 80
"""An interval must also cover this many of the latest labels, in case errors are growing."""


class Forecasts(NamedTuple):
    """What the posterior said of some labels without having seen them, and what they were."""

    means: Floats
    variances: Floats
    outputs: Floats
    delayed: Floats
    """The means without the labels that had not come yet when each row was predicted."""

    def followed_by(self, later: "Forecasts") -> "Forecasts":
        return Forecasts(*map(np.concatenate, zip(self, later, strict=True)))

    def last(self, count: int) -> "Forecasts":
        return Forecasts(*(each[-count:] for each in self))

    @property
    def surprises(self) -> Floats:
        """Squared errors in units of their variance."""
        return np.asarray(np.square(self.outputs - self.means).sum(axis=1) / self.variances)


VarianceLine = Callable[[], tuple[float, float]]
"""Gives the variance of a label at no novelty, and its rise with novelty."""


class ClassOutputs:
    """One output a class. Until the stack weighs it, the logits are the means times `factor`."""

    factor, _knee = 4.0, KNEE
    scale = 0.25
    """The variance of one output, in units of the kernel."""
    unit = 0.0, 1.0
    """The offset and the factor that undo `encode`."""

    def encode(self, targets: Floats, width: int) -> Floats:
        indicators = np.zeros((len(targets), width + 1))  # the last is for -1, and newer classes
        np.put_along_axis(indicators, np.minimum(targets, width).astype(np.intp), 1, axis=1)
        return indicators[:, :width]

    def calibrate(self, forecasts: Forecasts | None, line: VarianceLine) -> None:
        if forecasts is None:
            return
        count, width = forecasts.outputs.shape
        self.factor, self._knee = 3 + float(np.log(width)), KNEE / width
        self.scale = float(forecasts.surprises.sum() + 0.5) / (count + 1) / max(width, 2)

    def link(self, floor: float) -> Link:
        return LogLinearPool(np.array([self.factor]), floor, self._knee)

    def residuals(self, means: Floats) -> Floats | None:
        likeliest = means == means.max(axis=1, keepdims=True, initial=-np.inf)
        return np.asarray(self.factor * np.linalg.norm(likeliest - means, axis=1))


class IndicatorOutputs(ClassOutputs):
    """One output a class, of which a row may have several or none."""

    factor = 9.0

    def calibrate(self, forecasts: Forecasts | None, line: VarianceLine) -> None:
        if forecasts is not None:  # a row is in doubt about few classes, however many there are
            self.scale = float(forecasts.surprises.sum() + 0.5) / (len(forecasts.means) + 1) / 4

    def link(self, floor: float) -> Link:
        return LogisticPool(np.array([self.factor]), floor, bias=1.0)


class ValueOutputs:
    """One standardised output, with intervals as wide as past forecasts needed."""

    def __init__(self, targets: Floats) -> None:
        self.offset, self.factor, self.scale = 0.0, 1.0, 1.0
        self.noise, self.variance_per_novelty = 0.0, 1.0
        self._deviations = 2.0
        self._limits = winsor_limits(targets[:, 0])
        if len(targets):
            targets = np.clip(targets, *self._limits)
            self.offset = float(targets.mean())
            spread = float(targets.std()) if np.ptp(targets) else abs(self.offset)
            self.factor = spread if spread > 1e-100 else 1.0
        self.unit = self.offset, self.factor

    def encode(self, targets: Floats, width: int) -> Floats:
        outputs = (np.clip(targets, *self._limits) - self.offset) / self.factor
        return np.asarray(np.clip(outputs, -MAX_OUTPUT, MAX_OUTPUT))

    def calibrate(self, forecasts: Forecasts | None, line: VarianceLine) -> None:
        self.noise, self.variance_per_novelty = line()
        if forecasts is None:
            return
        surprises = forecasts.surprises
        count = len(surprises)
        self.scale = float(surprises.mean()) or 1 / count
        if (level := COVERAGE * (count + 1) / count) < 1:
            quantiles = np.quantile(surprises, level), np.quantile(surprises[-LATEST:], level)
            self._deviations = float(np.sqrt(max(quantiles)))
        else:
            self._deviations = float(stdtrit(count, (1 + COVERAGE) / 2)) * self.scale**0.5

    def link(self, floor: float) -> LinearPool:
        squares = (self._deviations**2 * each for each in (self.noise, self.variance_per_novelty))
        return LinearPool(np.ones(1), self.offset, self.factor, *squares)

    def residuals(self, means: Floats) -> Floats | None:
        return None


Outputs = ClassOutputs | ValueOutputs


@dataclass(frozen=True)
class Likelihood:
    activation: str
    """Turns a batch learner's scores into its outputs: one of `links.ACTIVATIONS`."""

    @property
    def has_classes(self) -> bool:
        return self.activation != "identity"

    @property
    def has_one_class(self) -> bool:
        return self.activation == "softmax"

    @property
    def capabilities(self) -> frozenset[Capability]:
        """What any model offers for this task."""
        return frozenset({Capability.PROBABILITIES} if self.has_one_class else ())

    def width(self, classes: int, targets: Floats) -> int:
        """The number of outputs, given that of the known classes."""
        return max(classes, int(targets.max(initial=-1)) + 1) if self.has_classes else 1

    def columns(self, targets: Floats, classes: int) -> Floats:
        """A column for each class, with 1 where a row has it, or else one of values."""
        return ClassOutputs().encode(targets, classes) if self.has_classes else targets

    def strata(self, targets: Floats) -> Ints:
        """The groups of which a sample of labels should keep some each."""
        return (targets[:, 0] if self.has_one_class else np.zeros(len(targets))).astype(np.intp)

    def slopes(self, scores: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood's gradient by each score, and its curvature.

        Values take half steps, as two classes' logits do.
        """
        means = ACTIVATIONS[self.activation](scores)
        return outputs - means, means * (1 - means) if self.has_classes else np.full_like(means, 2)

    def outputs(self, targets: Floats) -> Outputs:
        """An encoding of the targets that suits those given."""
        if not self.has_classes:
            return ValueOutputs(targets)
        return ClassOutputs() if self.has_one_class else IndicatorOutputs()


def likelihood_of(task: Task) -> Likelihood:
    return Likelihood(task.link)
