"""What unlabeled rows say about the shape of the inputs: scales, and a neighbour graph."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from streamal.learning.arrays import Floats, Ints
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.scaling import Scale, unit_rows
from streamal.learning.models.neighbours import Nodes, distinct, orthonormal, principal_axes

TOKEN_WIDTH = 2048
TOKENS_BESIDE_EMBEDDINGS = 0.3
"""The n-grams' share of the variance, against the embeddings', before labels say otherwise."""
SIDE_SHARE, PROSE_TOKENS = 0.02, 25
"""The share of a table beside texts of so many tokens (four words), unless labels show its use."""
RADIAL_SIZE, LEAST_RADIAL_SPREAD = 0.7, 0.2
"""The distance from the centre tells usual rows from odd ones, and is scaled to this deviation."""
KINDS = NUMBERS, CATEGORIES, TOKENS, EMBEDDINGS = range(4)
NEIGHBOURS = 8
DIMENSIONS = 48
DIFFUSION_STEPS = 16
MIN_NODES = 64
"""Fewer distinct rows make no graph."""
AXES = 64
"""Wide inputs are compared by their direction in this many principal axes."""
ANCHORS, ANCHOR_REACH = 256, 4
"""Narrow inputs must be quick, so a row meets only so many cluster centres and joins a few."""


@dataclass(frozen=True)
class DiffusionMap:
    """Diffusion coordinates of a sample, extended to any row through its nearest anchors."""

    axes: Floats | None
    anchors: Nodes
    coordinates: Floats
    reach: int
    """The anchors that a row joins."""

    @classmethod
    def fit(cls, inputs: Floats, rng: np.random.Generator) -> "DiffusionMap | None":
        firsts, _ = distinct(inputs, rng)
        if len(firsts) < MIN_NODES:
            return None
        axes = principal_axes(inputs, AXES, rng) if inputs.shape[1] > 1.5 * AXES else None
        nodes = Nodes(_reduce(inputs, axes)[firsts])
        coordinates = _diffuse(nodes.links(nodes.places, NEIGHBOURS + 1), rng)
        if axes is not None or len(nodes) <= ANCHORS:
            return cls(axes, nodes, coordinates, NEIGHBOURS)
        anchors = Nodes(rng.choice(nodes.places, ANCHORS, replace=False))
        for _ in range(2):
            averaging = anchors.averaging(nodes.places)
            anchors = Nodes(averaging @ nodes.places)
        return cls(None, anchors, averaging @ coordinates, ANCHOR_REACH)

    def __call__(self, inputs: Floats) -> Floats:
        points = _reduce(inputs, self.axes)
        return unit_rows(self.anchors.blend(points, self.coordinates, self.reach))


@dataclass(frozen=True, slots=True)
class Located:
    """Rows in a space and in time."""

    inputs: Floats
    """Centred, and of length about 1."""
    graph: Floats
    ticks: Floats


@dataclass(frozen=True)
class Space:
    """A fixed map from rows to the kernel's inputs, measured on a sample."""

    scale: Scale
    centre: Floats
    factors: Floats
    diffusion: DiffusionMap | None
    radius: float
    radius_factor: float
    """A row's distance from the centre, less the first and times this, is one more coordinate."""

    @classmethod
    def fit(cls, sample: FeatureMatrix, rng: np.random.Generator, table: float = 1.0) -> "Space":
        """`table` is the share of the variance for numbers and categories, against 1 for text."""
        scale = Scale.fit(sample, TOKEN_WIDTH, shrink=True)
        inputs, count = scale(sample), max(len(sample), 1)
        centre = inputs.sum(axis=0) / count
        inputs -= centre
        variances = np.einsum("ij,ij->j", inputs, inputs) / count
        factors = _balance(np.repeat(KINDS, scale.widths), variances, table)
        inputs *= factors
        radii = _lengths(inputs) if len(inputs) else np.ones(1)
        radial = float(radii.mean()), RADIAL_SIZE / max(float(radii.std()), LEAST_RADIAL_SPREAD)
        return cls(scale, centre, factors, DiffusionMap.fit(inputs, rng), *radial)

    @cached_property
    def kinds(self) -> Ints:
        """For each input column, what kind of field it came from."""
        return np.repeat(KINDS, self.scale.widths)

    @cached_property
    def fields(self) -> Ints:
        """For each input column, a number for its field that stays when more fields come."""
        widths, values = self.scale.widths, self.scale.indicators.values
        categories = np.repeat(np.arange(len(values)), [len(each) for each in values])
        return np.concatenate(
            [2 + 2 * self.scale.numbers.sources, 3 + 2 * categories, np.repeat([0, 1], widths[2:])]
        )

    def locate(self, rows: FeatureMatrix, ticks: Floats | float) -> Located:
        inputs = self.scale(rows)
        inputs -= self.centre
        inputs *= self.factors
        graph = np.tanh((_lengths(inputs)[:, None] - self.radius) * self.radius_factor)
        if self.diffusion:
            graph = np.concatenate([self.diffusion(inputs), graph], axis=1)
        return Located(inputs, graph, np.full(len(rows), ticks, np.float64))

    def lacks_fields_of(self, rows: FeatureMatrix) -> bool:
        lacks_tokens = rows.tokens is not None and self.scale.tokens is None
        return lacks_tokens or self.scale.lacks_fields(rows.widths)


def has_side_table(rows: FeatureMatrix) -> bool:
    """Whether numbers or categories stand beside a text that is likelier to be the subject."""
    is_prose = rows.tokens is not None and rows.tokens.nnz >= PROSE_TOKENS * len(rows)
    return is_prose and any(rows.widths[:2])


def rebalanced(located: Located, kinds: Ints, table: float) -> Located:
    """As if in a space with this share for the table, and with no graph."""
    factors = _balance(kinds, located.inputs.var(axis=0), table, least=1e-6)
    return Located(located.inputs * factors, located.graph[:, :0], located.ticks)


def _lengths(inputs: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", inputs, inputs)))


def _balance(kinds: Ints, variances: Floats, table: float, least: float = 0.5) -> Floats:
    """Give the table's fields one share of the total variance, and the text another."""
    parts = [
        (kinds <= CATEGORIES, table),
        (kinds == TOKENS, TOKENS_BESIDE_EMBEDDINGS if EMBEDDINGS in kinds else 1.0),
        (kinds == EMBEDDINGS, 1.0),
    ]
    parts = [(columns, share) for columns, share in parts if columns.any()]
    total = sum(share for _, share in parts)
    factors = np.ones(len(variances), np.float32)
    for columns, share in parts:
        factors[columns] = np.sqrt(share / total / max(variances[columns].sum(), least))
    return factors


def _reduce(inputs: Floats, axes: Floats | None) -> Floats:
    return inputs if axes is None else unit_rows(inputs @ axes)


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
        vectors = orthonormal(vectors - trivial @ (trivial.T @ vectors))
    values, rotation = np.linalg.eigh(vectors.T @ (walk @ vectors))
    # A floor on the damping keeps the products clear of slow, subnormal numbers.
    damping = np.maximum(values[-DIMENSIONS:], 0.3) ** DIFFUSION_STEPS
    return unit_rows(vectors @ (rotation[:, -DIMENSIONS:] * damping))
