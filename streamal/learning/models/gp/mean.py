"""The mean of the Gaussian process at one moment: all of it that a prediction needs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streamal.learning.arrays import Floats, Ints
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.gp.kernel import Points, matern
from streamal.learning.models.gp.space import Space

_CHUNK, _BLOCK = 1024, 128
LEAST_REST = 0.25
"""Bounds the correction when the taught classes make up nearly all of the stream."""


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
