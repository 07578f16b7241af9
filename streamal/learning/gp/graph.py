"""Coordinates from the neighbour graph of unlabeled rows, in which clusters draw together."""

import numpy as np
from scipy.sparse import csr_array

from streamal.learning.arrays import Floats
from streamal.learning.scaling import unit_rows

NEIGHBOURS = 8
DIMENSIONS = 48
DIFFUSION_STEPS = 16
MIN_NODES = 64
"""Fewer distinct rows make no graph."""
AXES = 64
"""Wide inputs are compared by their direction in this many principal axes."""
ANCHORS, ANCHOR_REACH = 256, 4
"""Narrow inputs must be quick, so a row meets only so many cluster centres and joins a few."""
_BLOCK = 128


class Graph:
    """Diffusion coordinates of a sample, extended to any row through its nearest anchors."""

    def __init__(self, inputs: Floats, rng: np.random.Generator) -> None:
        # Copies of one row would be each other's only neighbours.
        marks = np.einsum("ij,j->i", inputs, rng.standard_normal(inputs.shape[1], np.float32))
        distinct = np.unique(marks, return_index=True)[1]
        self.width = DIMENSIONS if len(distinct) >= MIN_NODES else 0
        if not self.width:
            return
        self._axes = _principal_axes(inputs, rng) if inputs.shape[1] > 1.5 * AXES else None
        nodes = self._reduce(inputs)[distinct]
        self._anchors, self._reach = _Anchors(nodes), NEIGHBOURS
        self._coordinates = _diffuse(self._anchors.links(nodes, NEIGHBOURS + 1), rng)
        if self._axes is None and len(nodes) > ANCHORS:
            self._anchors = _Anchors(rng.choice(nodes, ANCHORS, replace=False))
            for _ in range(2):
                averaging = self._anchors.averaging(nodes)
                self._anchors = _Anchors(averaging @ nodes)
            self._coordinates, self._reach = averaging @ self._coordinates, ANCHOR_REACH

    def __call__(self, inputs: Floats) -> Floats:
        if not self.width:
            return inputs[:, :0]
        nodes, coordinates = self._reduce(inputs), np.empty((len(inputs), self.width), np.float32)
        for at in range(0, len(nodes), _BLOCK):
            closeness = self._anchors.closeness(nodes[at : at + _BLOCK], self._reach)
            np.matmul(closeness, self._coordinates, out=coordinates[at : at + _BLOCK])
        return unit_rows(coordinates)

    def _reduce(self, inputs: Floats) -> Floats:
        return inputs if self._axes is None else unit_rows(inputs @ self._axes)


class _Anchors:
    def __init__(self, places: Floats) -> None:
        self._places = np.ascontiguousarray(places.T)
        self._offsets = np.einsum("ij,ij->i", places, places) / 2

    def closeness(self, nodes: Floats, count: int) -> Floats:
        """By how much each of the `count` nearest anchors is nearer than the next; else 0."""
        nearness = self._nearness(nodes)
        nearness -= np.partition(nearness, -count - 1, axis=1)[:, -count - 1, None]
        return np.asarray(np.maximum(nearness, 0, out=nearness))

    def links(self, nodes: Floats, count: int) -> csr_array:
        size, found = len(self._offsets), []
        for at in range(0, len(nodes), _BLOCK):
            nearness = self._nearness(nodes[at : at + _BLOCK])
            next_nearest = np.partition(nearness, -count - 1, axis=1)[:, -count - 1, None]
            found.append(at * size + np.flatnonzero(nearness > next_nearest))
        pairs = np.divmod(np.concatenate(found), size)
        return csr_array((np.ones(len(pairs[0]), np.float32), pairs), shape=(len(nodes), size))

    def averaging(self, nodes: Floats) -> csr_array:
        """The matrix that averages over the nodes nearest to each anchor: a step of k-means."""
        nearest = self._nearness(nodes).argmax(axis=1)
        _, cluster, sizes = np.unique(nearest, return_inverse=True, return_counts=True)
        shares = (1 / sizes[cluster]).astype(np.float32)
        return csr_array((shares, (cluster, np.arange(len(nodes)))))

    def _nearness(self, nodes: Floats) -> Floats:
        nearness = nodes @ self._places
        nearness -= self._offsets
        return nearness


def _principal_axes(inputs: Floats, rng: np.random.Generator) -> Floats:
    axes: Floats = inputs.T @ rng.standard_normal((len(inputs), AXES), np.float32)
    for _ in range(2):
        axes = _orthonormal(inputs.T @ (inputs @ axes))
    return axes


def _diffuse(links: csr_array, rng: np.random.Generator) -> Floats:
    """The leading eigenvectors of the normalised graph, each damped by a power of its value."""
    links = csr_array(links + links.T)
    root_degree = np.sqrt(links.sum(axis=1) + 1e-6)[:, None]
    walk = csr_array(links / root_degree / root_degree.T)
    trivial = root_degree / np.linalg.norm(root_degree)
    vectors: Floats = rng.standard_normal((len(trivial), DIMENSIONS + 16), np.float32)
    for _ in range(2):
        for _ in range(DIFFUSION_STEPS):
            vectors = walk @ vectors
        vectors = _orthonormal(vectors - trivial @ (trivial.T @ vectors))
    values, rotation = np.linalg.eigh(vectors.T @ (walk @ vectors))
    # A floor on the damping keeps the products clear of slow, subnormal numbers.
    damping = np.maximum(values[-DIMENSIONS:], 0.3) ** DIFFUSION_STEPS
    return unit_rows(vectors @ (rotation[:, -DIMENSIONS:] * damping))


def _orthonormal(vectors: Floats) -> Floats:
    """A basis of the columns' span. Several times quicker than QR for a tall matrix."""
    tall = vectors.astype(np.float64)
    squares, rotation = np.linalg.eigh(tall.T @ tall)
    lengths = np.sqrt(np.abs(squares) + 1e-12 * squares[-1] + 1e-60)
    return np.asarray(tall @ (rotation / lengths), np.float32)
