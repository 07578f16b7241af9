"""How labels become the process's outputs, and its means become a calibrated distribution."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from streamal.learning.arrays import Floats
from streamal.learning.features.scaling import winsor_limits
from streamal.learning.models.links import LinearPool, Link, LogisticPool, LogLinearPool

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

    def __init__(self) -> None:
        self.factor, self._knee = 4.0, KNEE
        self.scale = 0.25
        """The variance of one output, in units of the kernel."""

    @property
    def unit(self) -> tuple[float, float]:
        """The offset and the factor that undo `encode`."""
        return 0.0, 1.0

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

    def __init__(self) -> None:
        super().__init__()
        self.factor = 9.0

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

    @property
    def unit(self) -> tuple[float, float]:
        return self.offset, self.factor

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
