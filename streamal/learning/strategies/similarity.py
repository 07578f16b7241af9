"""How alike rows are, on a scale that the reference rows set."""

import numpy as np

from streamal.learning.arrays import Floats
from streamal.learning.models.acquisition import AcquisitionInput
from streamal.learning.models.neighbours import squared_distances

NEIGHBOURHOOD = 0.1
"""Similarity falls to 1/e at the distance within which lies this share of the pairs of rows."""
SCALE_ROWS = 64
"""A length scale is measured from this many of the reference rows to all of them."""
LEAST_WEIGHT = 1e-9


def reach(references: Floats, share: float) -> float:
    """The squared distance within which lies this share of the pairs of distinct rows."""
    squares = squared_distances(references[:SCALE_ROWS], references)
    squares = squares[squares > 1e-5 * squares.max(initial=0)]  # copies, but for rounding
    return float(np.quantile(squares, share)) if len(squares) else 1.0


def weigh(scores: Floats, weights: Floats) -> Floats:
    """Scale scores by weights up to 1, so that a lower weight is worse whatever the sign."""
    weights = np.maximum(weights, LEAST_WEIGHT)
    return np.where(scores < 0, scores / weights, scores * weights)


class Spacing:
    """Keeps the picks of one batch apart."""

    def __init__(self, points: Floats, taken: Floats, reach: float) -> None:
        self._points, self._reach = points, reach
        self._nearest = squared_distances(points, taken).min(axis=1, initial=np.inf)

    @property
    def room(self) -> Floats:
        """For each point, 0 if a copy of it is taken, rising to 1 far from all that are."""
        return np.asarray(-np.expm1(-self._nearest / self._reach))

    def take(self, point: int) -> None:
        squares = squared_distances(self._points, self._points[[point]])[:, 0]
        self._nearest = np.minimum(self._nearest, squares)


def density(batch: AcquisitionInput) -> Floats:
    """Each candidate's mean similarity to the reference rows, from 0 to 1."""
    points, references = batch.points, batch.reference_points
    assert points is not None
    if references is None or not len(references):
        return np.ones(batch.size)
    squares = squared_distances(points, references)
    return np.asarray(np.exp(squares / -reach(references, NEIGHBOURHOOD)).mean(axis=1))
