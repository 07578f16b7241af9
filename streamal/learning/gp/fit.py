"""The posterior for one kernel, updated a label or a block of labels at a time."""

from typing import NamedTuple

import numpy as np

from streamal.learning.arrays import Floats
from streamal.learning.gp.kernel import CONSTANT, Kernel, Points, inverse_root, matern


class Forecasts(NamedTuple):
    """What the posterior said of each label just before it learned that label."""

    means: Floats
    variances: Floats


class Fit:
    """With k(x) the covariances of x with the basis points:

    mean(x) = k(x) · weights, and cov(x, y) = kernel(x, y) - (root k(x)) · (root k(y)).
    """

    def __init__(self, kernel: Kernel, empty: Points, outputs: int, capacity: int) -> None:
        self.kernel = kernel
        self.basis = empty
        self.weights: Floats = np.zeros((0, outputs))
        self._root = np.zeros((capacity, capacity), kernel.dtype)
        self._folded: tuple[float, Floats, Floats, Floats] | None = None

    @property
    def room(self) -> int:
        return len(self._root) - len(self.basis)

    def summarise(self, basis: Points, outputs: Floats, rest: Points, rest_outputs: Floats) -> None:
        """Start from more labels than the basis can hold: the `rest` act through it (FITC)."""
        kernel, size = self.kernel, len(basis)
        # Counting part of the noise as signal keeps the basis well conditioned.
        nugget = kernel.noise / 10
        prior = kernel(basis, basis)
        unmix = inverse_root(prior, nugget)
        own = prior @ unmix.T + nugget * unmix.T
        others = kernel(rest, basis) @ unmix.T.astype(kernel.dtype)
        unexplained = np.maximum(kernel.variance(rest) - np.square(others).sum(axis=1), 0)
        noise = np.concatenate([np.full(size, kernel.noise - nugget), kernel.noise + unexplained])
        deviation = np.sqrt(noise)[:, None]
        design = np.concatenate([own, others]) / deviation
        shrink = inverse_root(design.T @ design, 1.0)
        left = shrink.T @ shrink
        pulled = design.T @ (np.concatenate([outputs, rest_outputs]) / deviation)
        self.basis, self.weights = basis, unmix.T @ (left @ pulled)
        self._root[:size, :size] = np.linalg.cholesky((1 + 1e-9) * np.eye(size) - left).T @ unmix

    def add(self, points: Points, outputs: Floats) -> Forecasts:
        old, new = len(self.basis), len(self.basis) + len(points)
        self.widen(outputs.shape[1])
        root, basis = self._root[:old, :old], self.basis + points
        covariance = self.kernel(points, basis)
        cross, own = covariance[:, :old], covariance[:, old:]
        whitened = cross @ root.T
        step = inverse_root(own - whitened @ whitened.T, self.kernel.noise)
        rows = np.concatenate([-step @ (whitened @ root), step], axis=1)
        surprises = step @ (outputs - cross @ self.weights)
        weights = rows.T @ surprises
        weights[:old] += self.weights
        self._root[old:new, :new] = rows
        self.basis, self.weights, self._folded = basis, weights, None
        deviations = 1 / step.diagonal()
        return Forecasts(outputs - surprises * deviations[:, None], deviations**2)

    def widen(self, outputs: int) -> None:
        """Make room for new classes, whose output was 0 in every label so far."""
        if (missing := outputs - self.weights.shape[1]) > 0:
            self.weights, self._folded = np.pad(self.weights, ((0, 0), (0, missing))), None

    def mean(self, points: Points, tick: float) -> tuple[Floats, Floats]:
        """The mean at `tick`, and each point's correlation with the nearest basis point."""
        if self._folded is None or self._folded[0] != tick:
            self._folded = self._fold(tick)
        _, mirror, local, flat = self._folded
        near, _ = matern(points.place @ mirror)
        return near @ local + points.flat @ flat, near.max(axis=1, initial=0)

    def project(self, points: Points) -> tuple[Floats, Floats]:
        """The mean, and vectors whose dot products are the covariance that labels explain."""
        size = len(self.basis)
        cross = self.kernel(points, self.basis)
        return cross @ self.weights.astype(cross.dtype), cross @ self._root[:size, :size].T

    def _fold(self, tick: float) -> tuple[float, Floats, Floats, Floats]:
        """Move all that does not depend on the row into the weights."""
        terms, dtype = self.kernel.terms, self.kernel.dtype
        memory = self.kernel.memory(tick - self.basis.ticks)
        local = self.weights * (terms.local + terms.local_drift * memory)[:, None]
        flat = self.basis.flat.T @ self.weights.astype(dtype)
        flat[-1] += terms.level_drift * (memory @ self.weights) / np.sqrt(CONSTANT)
        return tick, self.basis.mirror, local.astype(dtype), flat
