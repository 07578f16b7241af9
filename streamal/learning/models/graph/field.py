"""A Gaussian field on a sample's neighbour graph, as a linear model on the graph's spectrum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, eigh, solve_triangular
from scipy.sparse import csr_array, eye_array
from scipy.special import log_ndtr, softmax

from streamal.learning.arrays import Floats, Ints
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.models.acquisition import Posterior
from streamal.learning.models.neighbours import Nodes, distinct

FALLOFF = 3.0
"""Weights fall with the squared distance, from 1 at the first neighbour to exp(-FALLOFF)."""
SOLVED_DENSELY = 400
FILTER_ROUNDS = 4
LEAST_NOISE = 1e-6
"""Keeps exact labels that contradict each other solvable."""
NEWTON_STEPS = 30
SMOOTH_TAU = 0.4
"""The τ of the prior's smooth part."""
PROBIT_LOGITS = 0.85
"""Φ(z) is close to the softmax of ±0.85·z."""


class Spectrum:
    """Solves L·v = λ·D·v for the `size` smoothest vectors v, where L = D - W is the Laplacian."""

    def __init__(
        self, points: Floats, neighbours: int, size: int, rng: np.random.Generator
    ) -> None:
        firsts, self.node_of = distinct(points, rng)
        self.nodes = Nodes(points[firsts])
        self.reach = min(neighbours + 1, len(firsts))
        """A node's neighbours, and itself."""
        places, squares = self.nodes.nearest(self.nodes.places, self.reach)
        weights = np.full_like(squares, len(firsts) == 1)  # only a lone node is linked to itself
        weights[:, 1:] = _weights(squares[:, 1:])
        links = _matrix(places, weights, len(firsts))
        self.weights = csr_array((links + links.T) / 2)
        self.degrees = np.asarray(self.weights.sum(axis=1), float)
        root = np.sqrt(self.degrees)[:, None]
        laplacian = csr_array(eye_array(len(root)) - self.weights / root / root.T)
        self.values, vectors = _lowest(laplacian, min(size, len(root)), rng)
        self.vectors: Floats = vectors / root
        left_out = len(root) - len(self.values)
        self.tail_value = (laplacian.trace() - self.values.sum()) / left_out if left_out else 1.0
        """The mean of the eigenvalues that are left out."""
        self.tail: Floats = np.maximum(1 - np.square(vectors).sum(axis=1), 0) / self.degrees
        """Each node's sum of squares over the vectors that are left out."""


def blend(nodes: Nodes, points: Floats, reach: int) -> csr_array:
    """(points, nodes). Each point, as the weighted mean of its nearest nodes."""
    places, squares = nodes.nearest(points, reach)
    weights = _weights(squares)
    weights[squares[:, 0] < 1e-3 * squares[:, -1], 1:] = 0  # it is a node
    return _matrix(places, weights / weights.sum(axis=1, keepdims=True), len(nodes))


def _matrix(places: Ints, weights: Floats, nodes: int) -> csr_array:
    starts = np.arange(len(places) + 1) * places.shape[1]
    return csr_array((weights.ravel(), places.ravel(), starts), shape=(len(places), nodes))


def _weights(squares: Floats) -> Floats:
    """Counted from the nearest neighbour, since in many dimensions all are about as far."""
    beyond = squares - squares[:, :1]
    return np.asarray(np.exp(-FALLOFF * beyond / (beyond[:, -1:] + 1e-30)))


def _lowest(laplacian: csr_array, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Chebyshev-filtered subspace iteration. Lanczos would miss the repeats of an eigenvalue,
    and each island of the graph repeats 0."""
    size = laplacian.shape[0]
    if size <= max(SOLVED_DENSELY, 2 * count):
        values, vectors = np.linalg.eigh(laplacian.toarray())
    else:
        vectors, cut = rng.standard_normal((size, count + count // 8)), 0.5
        for _ in range(FILTER_ROUNDS):
            vectors = _damp_above(cut, laplacian, vectors)
            values, rotation = eigh(vectors.T @ (laplacian @ vectors), vectors.T @ vectors)
            vectors, cut = vectors @ rotation, float(np.clip(values[-1], 1e-3, 1.5))
    return np.maximum(values[:count], 0), vectors[:, :count]


def _damp_above(cut: float, laplacian: csr_array, vectors: Floats) -> Floats:
    """Apply the polynomial that stays within ±1 from `cut` to 2, and is a few hundred at 0."""
    middle, half = (2 + cut) / 2, (2 - cut) / 2
    step = csr_array((middle * eye_array(len(vectors)) - laplacian) * (2 / half), dtype=np.float32)
    last: Floats = vectors.astype(np.float32)
    current = step @ last / 2
    for _ in range(int(6.5 / np.arccosh(middle / half))):
        last, current = current, step @ current - last
    return np.asarray(current, np.float64)


@dataclass(frozen=True)
class GraphPrior:
    """The prior's covariance is (L + τ²)⁻¹, which carries a label through a whole cluster."""

    tau: float
    """τ² is its square times the highest eigenvalue kept, so one value suits any graph."""
    gamma: float
    """The deviation of the noise in a label."""
    smooth: float = 0.0
    """The share of the prior that is (L + τ²)⁻² with a wider τ instead, for smooth boundaries."""
    is_probit: bool = False


PRIORS = {
    "harmonic": GraphPrior(tau=0.03, gamma=0),
    "gaussian_regression": GraphPrior(tau=0.03, gamma=0.03, smooth=0.7),
    "probit": GraphPrior(tau=0.03, gamma=0.1, smooth=0.7, is_probit=True),
}


@dataclass(frozen=True, slots=True)
class SpectralRows:
    """Rows as the field sees them."""

    features: Floats
    """(rows, eigenvectors). Their dot products are the prior covariance."""
    noise: Floats
    """The variance of a label: gamma², and that of the eigenvectors that are left out."""

    def __len__(self) -> int:
        return len(self.noise)

    def __add__(self, other: "SpectralRows") -> "SpectralRows":
        return SpectralRows(
            np.vstack([self.features, other.features]), np.r_[self.noise, other.noise]
        )

    def take(self, rows: Ints | slice) -> "SpectralRows":
        return SpectralRows(self.features[rows], self.noise[rows])


def spectral_nodes(spectrum: Spectrum, prior: GraphPrior) -> SpectralRows:
    """The graph's nodes, under a prior whose mean variance is 1."""
    values = np.append(spectrum.values, spectrum.tail_value) / max(spectrum.values[-1], 1e-3)
    masses = np.append(np.square(spectrum.vectors).mean(axis=0), spectrum.tail.mean())
    far, near = 1 / (values + prior.tau**2), 1 / (values + SMOOTH_TAU**2) ** 2
    variances = (1 - prior.smooth) * far / (far @ masses) + prior.smooth * near / (near @ masses)
    noise = variances[-1] * spectrum.tail + prior.gamma**2 + LEAST_NOISE
    return SpectralRows(spectrum.vectors * np.sqrt(variances[:-1]), noise)


@dataclass(frozen=True)
class Readout:
    """What a prediction needs of the posterior."""

    weights: Floats
    offset: float
    factor: float
    scale: float
    whitening: Floats | None
    """For a value: maps features to vectors whose squares are the posterior variance."""

    def __call__(self, spectral: SpectralRows) -> PredictiveDistribution:
        mean = self.offset + self.factor * (spectral.features @ self.weights)
        if self.whitening is None:
            return PredictiveDistribution(softmax(mean, axis=1) if mean.shape[1] else mean)
        variance = np.square(spectral.features @ self.whitening).sum(axis=1) + spectral.noise
        spread = 1.96 * self.factor * np.sqrt(self.scale * variance)
        return PredictiveDistribution(None, mean[:, 0], spread, variance / (1 + variance))


class GaussianField:
    """One output for a value, or one a class, which a label pulls up while it pulls the rest down.

    Under the probit likelihood the posterior is Laplace's approximation. All outputs share one
    covariance, in which a label counts by its greatest curvature; for two classes that is exact.
    """

    def __init__(
        self,
        prior: GraphPrior,
        labelled: SpectralRows,
        targets: Floats,
        classes: int | None,
        start: "GaussianField | None" = None,
    ) -> None:
        """`classes` is None for regression. `start` is a like field, from which to search."""
        self._is_probit, self.classes = prior.is_probit, classes
        if classes is None:
            self._offset = float(targets.mean()) if len(targets) else 0.0
            self._factor = (float(targets.std()) if len(targets) else 0.0) or 1.0
            outputs = (targets[:, None] - self._offset) / self._factor
        else:
            sharpness = (3 + np.log(max(classes, 1))) / 2
            self._offset = 0.0
            self._factor = PROBIT_LOGITS / prior.gamma if prior.is_probit else sharpness
            outputs = self._signs(targets)
        features = labelled.features
        self._weights = np.zeros((features.shape[1], outputs.shape[1]))
        if start is not None and start._weights.shape == self._weights.shape:
            self._weights = start._weights
        for _ in range(NEWTON_STEPS if prior.is_probit else 1):
            pulls, curvature = self._slopes(features @ self._weights, outputs, labelled.noise)
            self._precision = _information(features, curvature) + np.eye(features.shape[1])
            self._root = np.linalg.cholesky(self._precision)
            step = cho_solve((self._root, True), features.T @ pulls - self._weights)
            self._weights = self._weights + step
            if np.abs(step).max(initial=0) < 1e-3:
                break
        # Two classes' outputs mirror each other, so their gap varies twice as much as strategies,
        # which take outputs for independent, would think. A value's scale is its likeliest.
        misfit = np.vdot(outputs, pulls - curvature[:, None] * (features @ step))
        self._scale = 2.0 if classes is not None else (misfit + 1) / (len(targets) + 1)

    @cached_property
    def readout(self) -> "Readout":
        whitening = None
        if self.classes is None:
            whitening = solve_triangular(self._root, np.eye(len(self._root)), lower=True).T
        return Readout(self._weights, self._offset, self._factor, float(self._scale), whitening)

    def posterior(
        self, candidates: SpectralRows, references: SpectralRows, pending: SpectralRows
    ) -> Posterior:
        """A label at a candidate is looked ahead to by one Newton step, which has rank one."""
        root = self._root
        if len(pending):
            added = _information(pending.features, self._likeliest(pending)[1])
            root = np.linalg.cholesky(self._precision + added)
        own, others = _whiten(root, candidates), _whiten(root, references)
        pulls, curvature = self._likeliest(candidates)
        residual = self._factor * np.linalg.norm(pulls, axis=1) / curvature
        return Posterior(
            mean=self._offset + self._factor * (candidates.features @ self._weights),
            variance=np.square(own).sum(axis=1),
            noise=1 / curvature,
            scale=self._scale * self._factor**2,
            reference_mean=self._offset + self._factor * (references.features @ self._weights),
            reference_variance=np.square(others).sum(axis=1),
            covariance=others @ own.T,
            covariance_of=lambda some: own[some] @ own.T,
            residual=residual if self.classes else None,
        )

    def _signs(self, targets: Floats | Ints) -> Floats:
        assert self.classes is not None
        is_own = targets[:, None] == np.arange(self.classes)
        return np.asarray(2.0 * is_own - (1 if self._is_probit else 2 / max(self.classes, 2)))

    def _likeliest(self, spectral: SpectralRows) -> tuple[Floats, Floats]:
        """The slopes that the likeliest label would bring."""
        means = spectral.features @ self._weights
        outputs = self._signs(means.argmax(axis=1)) if self.classes else means
        return self._slopes(means, outputs, spectral.noise)

    def _slopes(self, means: Floats, outputs: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood's gradient by the means, and its curvature for each label."""
        if not (self._is_probit and self.classes):
            return (outputs - means) / noise[:, None], 1 / noise
        deviation = np.sqrt(noise)[:, None]
        z = np.minimum(outputs * means / deviation, 6)  # further out, the curvature underflows
        hazard = np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
        return outputs * hazard / deviation, (hazard * (z + hazard)).max(axis=1) / noise


def _information(features: Floats, curvature: Floats) -> Floats:
    weighted = features * np.sqrt(curvature)[:, None]
    return weighted.T @ weighted


def _whiten(root: Floats, spectral: SpectralRows) -> Floats:
    """Vectors whose dot products are the posterior covariance."""
    return np.asarray(solve_triangular(root, spectral.features.T, lower=True, check_finite=False).T)
