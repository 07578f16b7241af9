"""How labels become the process's outputs, and its means become calibrated beliefs."""

import numpy as np
from scipy.special import log_softmax

from streamal.learning.arrays import Floats
from streamal.learning.evidence import Beliefs
from streamal.learning.gp.fit import Forecasts

SHARPNESSES = np.geomspace(0.5, 40, 32)


class ClassOutputs:
    """One output a class. The logits are the means times a factor that past forecasts bear out."""

    def __init__(self, targets: Floats) -> None:
        self.factor, self.offset = 4.0, 0.0
        self.scale = 0.25

    def encode(self, targets: Floats, width: int) -> Floats:
        return (targets[:, None] == np.arange(width)).astype(np.float64)

    def calibrate(self, forecasts: Forecasts, outputs: Floats, unexplained: Floats) -> None:
        means, width = forecasts.means, max(outputs.shape[1], 2)
        errors = np.square(outputs - means).sum(axis=1) / forecasts.variances
        self.scale = float((errors.sum() + 0.5) / (len(errors) + 1) / width)
        shifted = (means - means.max(axis=1, keepdims=True)).astype(np.float32)
        totals = np.exp(SHARPNESSES[:, None, None].astype(np.float32) * shifted).sum(axis=2)
        fit = SHARPNESSES * np.vdot(shifted, outputs) - np.log(totals).sum(axis=1)
        fit -= np.log(SHARPNESSES / (3 + np.log(width))) ** 2 / (2 * 0.5**2)
        weights = np.exp(log_softmax(fit))
        self.factor = float(weights @ SHARPNESSES)

    def beliefs(self, means: Floats, novelty: Floats) -> Beliefs:
        odds = np.array(means.T, np.float64, order="C")
        odds -= odds.max(axis=0, initial=-np.inf)
        odds *= self.factor
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=0)
        return Beliefs(probabilities=odds.T, novelty=novelty)


class ValueOutputs:
    """One standardised output, with intervals that would have covered 95% of past labels."""

    def __init__(self, targets: Floats) -> None:
        self.offset, self.factor, self.scale = 0.0, 1.0, 1.0
        self._limits = (-np.inf, np.inf)
        self._floor, self._width = 1.0, 2.0
        if len(targets):
            self.offset = float(targets.mean())
            self.factor = float(targets.std()) or abs(self.offset) or 1.0

    def encode(self, targets: Floats, width: int) -> Floats:
        return (targets[:, None] - self.offset) / self.factor

    def calibrate(self, forecasts: Forecasts, outputs: Floats, unexplained: Floats) -> None:
        errors = np.abs(outputs - forecasts.means)[:, 0]
        self.scale = float(((errors**2 / forecasts.variances).sum() + 1) / (len(errors) + 1))
        self._width = float(np.quantile(errors, 0.95)) or 2.0

    def beliefs(self, means: Floats, novelty: Floats) -> Beliefs:
        values = self.offset + self.factor * means[:, 0].astype(np.float64)
        return Beliefs(
            values=values, spread=np.full(len(values), self.factor * self._width), novelty=novelty
        )
