"""Coordinates from the neighbour graph of unlabeled rows, in which clusters draw together."""

import numpy as np
from scipy.sparse import csr_array

from streamal.learning.arrays import Floats
from streamal.learning.scaling import unit_rows

NEIGHBOURS = 8
DIMENSIONS = 48
DIFFUSION_STEPS = 8
MIN_ROWS = 64
NARROW, NARROW_ANCHORS = 100, 256


class Graph:
    """Diffusion coordinates of a sample, extended to any row through its nearest anchors."""

    def __init__(self, points: Floats, rng: np.random.Generator) -> None:
        self.width = DIMENSIONS if len(points) >= MIN_ROWS and points.size else 0
        if not self.width:
            return
        self._set_anchors(points)
        coordinates = _diffuse(csr_array(self._closeness(points, NEIGHBOURS + 1)), rng)
        if points.shape[1] < NARROW and len(points) > NARROW_ANCHORS:
            chosen = rng.choice(len(points), NARROW_ANCHORS, replace=False)
            self._set_anchors(points[chosen])
            coordinates = coordinates[chosen]
            self._reach = 3
        else:
            self._reach = NEIGHBOURS
        self._coordinates = coordinates

    def __call__(self, points: Floats) -> Floats:
        if not self.width:
            return points[:, :0]
        return unit_rows(self._closeness(points, self._reach) @ self._coordinates)

    def _set_anchors(self, anchors: Floats) -> None:
        self._anchors = np.ascontiguousarray(anchors.T)
        self._offsets = np.einsum("ij,ij->i", anchors, anchors) / 2

    def _closeness(self, points: Floats, count: int) -> Floats:
        """By how much each of the `count` nearest anchors is nearer than the next; else 0."""
        nearness = points @ self._anchors
        nearness -= self._offsets
        nearness -= np.partition(nearness, -count - 1, axis=1)[:, [-count - 1]]
        return np.asarray(np.maximum(nearness, 0, out=nearness))


def _diffuse(closeness: csr_array, rng: np.random.Generator) -> Floats:
    """The leading eigenvectors of the normalised graph, each damped by a power of its value."""
    links = (closeness > 0).astype(np.float32)
    links = (links + links.T).tocsr()
    root_degree = np.sqrt(links.sum(axis=1) + 1e-6)[:, None]
    walk = csr_array(links / root_degree / root_degree.T)
    trivial = root_degree / np.linalg.norm(root_degree)
    vectors = rng.standard_normal((len(trivial), DIMENSIONS + 12), np.float32)
    for _ in range(2):
        for _ in range(12):
            vectors = walk @ vectors
        vectors = np.linalg.qr(vectors - trivial @ (trivial.T @ vectors))[0]
    values, rotation = np.linalg.eigh(vectors.T @ (walk @ vectors))
    damping = np.maximum(values[-DIMENSIONS:], 0) ** DIFFUSION_STEPS
    return unit_rows(vectors @ (rotation[:, -DIMENSIONS:] * damping))
