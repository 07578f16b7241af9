"""The posterior for one kernel, which learns a label or a block at a time, and its mean."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streamal.learning.arrays import Floats, Ints
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.gp.kernel import (
    Kernel,
    Points,
    cholesky,
    each_times,
    inverse_root,
    inverted,
    matern,
)
from streamal.learning.models.gp.space import Space
from streamal.learning.models.likelihoods import Forecasts

_CHUNK, _BLOCK = 1024, 128
LEAST_REST = 0.25
"""Bounds the correction when the taught classes make up nearly all of the stream."""
NUGGET = 0.1
"""Counting this share of the noise as signal keeps a basis well conditioned."""


@dataclass(frozen=True)
class PosteriorMean:
    """A weighted sum of Matérn bumps around the basis points, plus a linear function."""

    space: Space
    factors: Floats
    """On each input column: the inverse of its length scale."""
    graph_factor: float
    basis: Floats
    """(points, input columns), with the factors applied."""
    local_weights: Floats
    """(points, outputs)"""
    linear_weights: Floats
    """(columns of `Points.table`, outputs)"""

    def __call__(self, rows: FeatureMatrix) -> tuple[Floats, Floats]:
        """The means, and each row's novelty: 1 less its best Matérn with a basis point."""
        rows = rows.bare()
        means = np.empty((len(rows), self.local_weights.shape[1]), self.factors.dtype)
        nearness = np.empty(len(rows), self.factors.dtype)
        for start in range(0, len(rows), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            located = self.space.locate(rows.take(chunk) if len(rows) > _CHUNK else rows, 0)
            points = Points.of(located, self.factors, self.graph_factor)
            means[chunk] = points.table @ self.linear_weights
            for at in range(0, len(points), _BLOCK):  # blocks stay in the cache
                block = slice(at, at + _BLOCK)
                near, _ = matern(points.table[block, : points.width + 2] @ self._distance_matrix)
                means[chunk][block] += near @ self.local_weights
                near.max(axis=1, initial=0, out=nearness[chunk][block])
        return means, np.maximum(1 - nearness, 0)

    @cached_property
    def _distance_matrix(self) -> Floats:
        """Its product with x, |x|² and 1 gives the squared distances from x to the basis."""
        squares = np.einsum("ij,ij->i", self.basis, self.basis)
        return np.vstack([-2 * self.basis.T, np.ones_like(squares), squares])


@dataclass(frozen=True)
class PrevalenceCorrection:
    """Takes from each row's means the rise that one-sided teaching brought to the stream's.

    It takes most where the taught classes are least likely, and nothing where they are certain.
    """

    taught_classes: Ints
    rise: Floats

    @classmethod
    def fit(cls, taught_classes: Ints, before: Floats, after: Floats) -> "PrevalenceCorrection":
        """`before` and `after` are the means of the same unlabeled rows."""
        rest = 1 - after[:, taught_classes].sum(axis=1).mean()
        return cls(taught_classes, (after - before).mean(axis=0) / max(rest, LEAST_REST))

    def __call__(self, means: Floats, one: Floats | float = 1.0) -> Floats:
        rest = one - means[:, self.taught_classes].sum(axis=1)
        corrected = means.copy()
        corrected[:, : len(self.rise)] -= np.outer(rest, self.rise)
        return corrected

    def folded_into(self, mean: PosteriorMean) -> PosteriorMean:
        """The correction is linear, so it can act on the weights instead."""
        is_constant = np.arange(len(mean.linear_weights)) == len(mean.factors) + 1
        local, linear = self(mean.local_weights, 0.0), self(mean.linear_weights, 1.0 * is_constant)
        return replace(mean, local_weights=local, linear_weights=linear)


@dataclass(slots=True)
class Marginals:
    """Points with what the posterior says of them."""

    points: Points
    means: Floats
    explained: Floats
    """Vectors whose dot products are the covariance that the labels take away."""


class Fit:
    """With k(x) the covariances of x with the basis points:

    mean(x) = k(x) · weights, and cov(x, y) = kernel(x, y) - (root k(x)) · (root k(y)).

    `root` is lower triangular.
    """

    def __init__(self, kernel: Kernel, empty: Points, outputs: int, capacity: int) -> None:
        self.kernel = kernel
        self._basis = empty
        self._weights: Floats = np.zeros((0, outputs))
        self._innovations: Floats = np.zeros((0, outputs))
        """Each exact label's whitened error, of which every mean is a weighted sum."""
        self._root = np.zeros((capacity, capacity), kernel.dtype)
        self._folded: tuple[float, PosteriorMean] | None = None
        self._correction: PrevalenceCorrection | None = None
        self.watched: Marginals | None = None
        """Points that `add` keeps up to date, which is far cheaper than `marginals` again."""

    @property
    def room(self) -> int:
        return len(self._root) - len(self._basis)

    def place(self, rows: FeatureMatrix, tick: float) -> Points:
        return self.kernel.points(self.kernel.space.locate(rows, tick))

    def summarise(self, points: Points, outputs: Floats, size: int, checks: int) -> Forecasts:
        """Start from many labels, which all act through the first `size` of them (FITC).

        Gives leave-one-out forecasts of the last `checks`.
        """
        kernel, basis, rest = self.kernel, points[:size], points[size:]
        nugget, design = NUGGET * kernel.noise, np.empty((len(points), size))
        design[:size] = factor = cholesky(kernel(basis, basis), nugget)
        unmix = inverted(factor)
        design[size:] = each_times(unmix.astype(kernel.dtype), self._cross(rest, basis)[0])
        explained = np.einsum("ij,ij->i", design, design)
        noise = kernel.noise / points.weights + np.maximum(
            kernel.variance(points) - explained, -nugget
        )
        deviation = np.sqrt(noise)[:, None]
        design /= deviation
        shrink = inverse_root(design.T @ design, 1.0)
        remaining = shrink.T @ shrink
        solution = remaining @ (design.T @ (outputs / deviation))
        self._basis, self._weights = basis, unmix.T @ solution
        self._innovations = np.zeros_like(self._weights)
        # Factored in reverse, so that the root comes out lower triangular.
        taken = cholesky(-remaining[::-1, ::-1], 1.0)[::-1, ::-1].T.astype(kernel.dtype, "C")
        self._root[:size, :size] = each_times(taken, unmix.T.astype(kernel.dtype, "C")).T

        design, deviation, outputs = design[-checks:], deviation[-checks:], outputs[-checks:]
        leverage = each_times(shrink.astype(kernel.dtype), design.astype(kernel.dtype))
        free = np.maximum(1 - np.einsum("ij,ij->i", leverage, leverage)[:, None], 1e-6)
        errors = (outputs - deviation * (design @ solution)) / free
        return Forecasts(outputs - errors, (deviation**2 / free)[:, 0], outputs, outputs - errors)

    def add(self, points: Points, outputs: Floats, delays: Floats | None = None) -> Forecasts:
        """Learn labels exactly. Gives each one's forecast from those before it."""
        self.widen(outputs.shape[1])
        old, basis = len(self._basis), self._basis + points
        root, covariance = self._root[:old, :old], self.kernel(points, basis)
        cross, own = covariance[:, :old], covariance[:, old:]
        explained = each_times(root, cross)
        factor = cholesky(own - explained @ explained.T, self.kernel.noise / points.weights)
        step = inverted(factor.copy("F"))
        rows = np.concatenate([-step @ (explained @ root), step], axis=1)
        innovations = step @ (outputs - cross @ self._weights)
        weights = rows.T @ innovations
        weights[:old] += self._weights
        self._root[old : len(basis), : len(basis)] = rows
        self._basis, self._weights, self._folded = basis, weights, None
        if (watched := self.watched) is not None:
            shared = self.kernel(watched.points, points) - watched.explained @ explained.T
            news = shared @ step.T.astype(shared.dtype)
            watched.means = watched.means + news @ innovations
            watched.explained = np.concatenate([watched.explained, news], axis=1)
        self._innovations = np.concatenate([self._innovations, innovations])
        deviations = factor.diagonal()
        delayed = means = outputs - innovations * deviations[:, None]
        if delays is not None and delays.any():
            places = np.arange(len(basis))
            is_late = places >= (places[old:] - delays)[:, None]
            loadings = np.concatenate([explained, np.tril(factor, -1)], axis=1)
            delayed = means - (loadings * is_late) @ self._innovations
        return Forecasts(means, deviations**2, outputs, self.corrected(delayed))

    def correct(self, correction: PrevalenceCorrection) -> None:
        """From now on it applies to `mean`, and to all that is passed through `corrected`."""
        self._correction, self._folded = correction, None

    def corrected(self, means: Floats) -> Floats:
        return self._correction(means) if self._correction else means

    def widen(self, outputs: int) -> None:
        """Make room for new classes, whose output was 0 in every label so far."""
        if (missing := outputs - self._weights.shape[1]) > 0:
            self._weights, self._folded = np.pad(self._weights, ((0, 0), (0, missing))), None
            self._innovations = np.pad(self._innovations, ((0, 0), (0, missing)))
            self.watched = None

    def mean(self, tick: float) -> PosteriorMean:
        """The mean as it stands at `tick`, with the fading worked into its weights."""
        if self._folded is None or self._folded[0] != tick:
            kernel, basis = self.kernel, self._basis
            local, level, lasting = kernel.fading(tick - basis.ticks)
            weights = (self._weights * lasting[:, None]).astype(kernel.dtype)
            flat = basis.table.T @ weights
            flat[: basis.width] *= kernel.slope
            flat[basis.width], flat[basis.width + 1] = 0, level @ weights
            factors = kernel.factors, kernel.terms.graph**0.5
            weights *= local[:, None]
            mean = PosteriorMean(kernel.space, *factors, basis.inputs, weights, flat)
            self._folded = tick, self._correction.folded_into(mean) if self._correction else mean
        return self._folded[1]

    def marginals(self, points: Points) -> tuple[Marginals, Floats]:
        """Also gives each point's novelty: 1 less its best Matérn with a basis point."""
        cross, nearness = self._cross(points, self._basis)
        means = cross @ self._weights.astype(cross.dtype)
        return Marginals(points, means, each_times(self._root, cross)), np.maximum(1 - nearness, 0)

    def variance(self, points: Points, explained: Floats) -> Floats:
        taken = np.einsum("ij,ij->i", explained, explained)
        return np.asarray(np.maximum(self.kernel.variance(points) - taken, 0))

    def variance_line(self, points: Points) -> tuple[float, float]:
        """A label's variance at no novelty and its rise with that, as fitted at these points.

        Every prediction has its novelty at no cost, whereas its true variance is costly.
        """
        if not len(points):
            return self.kernel.noise, self.kernel.terms.local
        marginals, novelty = self.marginals(points)
        variance = self.variance(points, marginals.explained)
        rise = (variance - variance.min()).mean() / (novelty.mean() + 1e-6)
        return self.kernel.noise + float(variance.min()), float(rise)

    def _cross(self, points: Points, basis: Points) -> tuple[Floats, Floats]:
        """The covariances, and each point's best Matérn."""
        kernel = self.kernel
        cross = np.empty((len(points), len(basis)), kernel.dtype)
        nearness = np.empty(len(points), kernel.dtype)
        for at in range(0, len(points), _BLOCK):  # blocks stay in the cache
            block = slice(at, at + _BLOCK)
            products, near, _ = kernel.compare(points[block], basis)
            near.max(axis=1, initial=0, out=nearness[block])
            cross[block] = kernel.combine(points[block], basis, products, near)
        return cross, nearness
