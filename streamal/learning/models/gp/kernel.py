"""The covariance function, its hyperparameters, and triangular factors of covariances."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from streamal.learning.arrays import Floats, Ints
from streamal.learning.models.gp.space import KINDS, Located, Space


class Terms(NamedTuple):
    """One number for each hyperparameter that all fields share."""

    local: float
    """The variance of the Matérn term, and likewise for the next five."""
    linear: float
    graph: float
    local_drift: float
    level_drift: float
    noise: float
    sharpness: float
    """The inverse square of the Matérn's length scale."""
    short_timescale: float
    """The ticks over which the two drift terms come and go."""
    long_timescale: float
    """The ticks over which everything else does."""


class Hyperprior(NamedTuple):
    """Each hyperparameter is log-normal."""

    medians: Terms
    deviations: Terms
    least_noise: float
    """As a share of the signal. It keeps the covariance of repeated rows invertible."""
    narrowness: float = 0.0
    """Few columns allow finer shapes, so `sharpness` grows by this over their number squared."""
    precise: bool = False
    """Whether to compute in double precision even where single would do."""
    passing: bool = True
    """Whether there are changes that come and go. Only labels from the stream can show any."""


SINGLE_PRECISION_NOISE = 2e-3
"""From this share up, noise hides the rounding of single precision, which is twice as fast."""
CLASS_PRIOR = Hyperprior(
    Terms(1.0, 0.5, 0.3, 0.1, 0.03, 0.4, 2.0, 15.0, 4000.0),
    Terms(1.0, 1.5, 1.5, 1.5, 2.0, 1.3, 1.0, 1.0, 1.3),
    least_noise=SINGLE_PRECISION_NOISE,  # a run of near copies must not make classes look exact
    narrowness=16,
)
VALUE_PRIOR = Hyperprior(
    Terms(1.0, 0.5, 0.003, 0.003, 0.003, 0.01, 2.5, 15.0, 30000.0),
    Terms(1.5, 1.5, 2.5, 2.5, 2.5, 3.5, 1.2, 1.0, 1.7),
    least_noise=1e-7,
)
KIND_DEVIATION, FIELD_DEVIATION = 0.7, 1.15
"""A column's relevance is the product of one factor for its kind and one for its field."""
CONSTANT = 0.5
FIRST_KIND = len(Terms._fields)
FIRST_FIELD = FIRST_KIND + len(KINDS)
_BAND = 128


@dataclass(frozen=True)
class Points:
    """Rows as one kernel sees them."""

    table: Floats
    """The weighted inputs x, then |x|², then 1, then the weighted graph coordinates."""
    width: int
    ticks: Floats
    weights: Floats
    """A label's noise is divided by this."""

    @classmethod
    def of(cls, located: Located, factors: Floats, graph_factor: float) -> "Points":
        count, width = located.inputs.shape
        table = np.empty((count, width + 2 + located.graph.shape[1]), factors.dtype)
        inputs = np.multiply(located.inputs, factors, out=table[:, :width])
        table[:, width] = np.einsum("ij,ij->i", inputs, inputs)
        table[:, width + 1] = 1
        np.multiply(located.graph, graph_factor, out=table[:, width + 2 :], dtype=factors.dtype)
        return cls(table, width, located.ticks, np.ones(count))

    def __len__(self) -> int:
        return len(self.ticks)

    def __getitem__(self, rows: Ints | slice) -> "Points":
        return Points(self.table[rows], self.width, self.ticks[rows], self.weights[rows])

    def __add__(self, other: "Points") -> "Points":
        return Points(
            np.concatenate([self.table, other.table]),
            self.width,
            np.concatenate([self.ticks, other.ticks]),
            np.concatenate([self.weights, other.weights]),
        )

    def at(self, tick: float) -> "Points":
        return replace(self, ticks=np.full(len(self), tick, np.float64))

    @property
    def inputs(self) -> Floats:
        return self.table[:, : self.width]

    @property
    def squares(self) -> Floats:
        return self.table[:, self.width]

    @property
    def graph(self) -> Floats:
        return self.table[:, self.width + 2 :]


def matern(squares: Floats) -> tuple[Floats, Floats]:
    """The Matérn-3/2 of squared distances, which it overwrites, and exp(-distance)."""
    distance = np.sqrt(np.abs(squares, out=squares), out=squares)
    decay = np.negative(distance)
    np.exp(decay, out=decay)
    distance += 1
    distance *= decay
    return distance, decay


class Kernel:
    """(constant + linear + graph + Matérn + (Matérn + constant) × fade(short)) × fade(long),

    where fade(τ) = exp(-|Δtick| / τ).
    """

    def __init__(self, space: Space, prior: Hyperprior, state: Floats | None = None) -> None:
        """`state` holds the hyperparameters, in prior deviations from their prior medians."""
        self.space, self.prior = space, prior
        self.state = np.zeros(FIRST_FIELD + space.fields.max(initial=0) + 1)
        if state is not None:
            self.state[: len(state)] = state[: len(self.state)]
        factors = np.exp(self.state[:FIRST_KIND] * prior.deviations)
        factors[Terms._fields.index("sharpness")] *= (
            1 + prior.narrowness / max(len(space.kinds), 2) ** 2
        )
        terms = Terms(*(factors * prior.medians).tolist())
        self.terms = terms = (
            terms if prior.passing else terms._replace(local_drift=0, level_drift=0)
        )
        relevance = np.exp(
            KIND_DEVIATION * self.state[FIRST_KIND + space.kinds]
            + FIELD_DEVIATION * self.state[FIRST_FIELD + space.fields]
        )
        self.slope = terms.linear / terms.sharpness
        """The linear term's factor on products of weighted inputs."""
        mean_relevance = float(relevance.sum()) / max(len(relevance), 1)
        self.constant = max(CONSTANT, terms.linear * mean_relevance)
        """It keeps up with the linear term. Otherwise a column that is the same in all labels, such
        as a rare category's, would stand in for it, with a huge slope."""
        self._varying = terms.local + terms.local_drift + terms.level_drift
        signal = CONSTANT + self._varying + terms.graph + terms.linear
        self.noise = terms.noise + prior.least_noise * signal
        is_noisy = self.noise > SINGLE_PRECISION_NOISE * signal
        self.dtype: type[np.floating] = np.float32 if is_noisy and not prior.precise else np.float64
        self.factors: Floats = np.sqrt(relevance * terms.sharpness).astype(self.dtype)

    def points(self, located: Located) -> Points:
        return Points.of(located, self.factors, self.terms.graph**0.5)

    def __call__(self, first: Points, second: Points) -> Floats:
        return self.combine(first, second, *self.compare(first, second)[:2])

    def combine(self, first: Points, second: Points, products: Floats, near: Floats) -> Floats:
        """The covariances, from the first two results of `compare`, which it overwrites."""
        rows = slice(1 if (first.ticks == first.ticks[:1]).all() else None)
        local, level, lasting = self.fading(first.ticks[rows, None] - second.ticks)
        near *= local
        near += level
        products *= self.slope
        near += products
        near += first.graph @ second.graph.T
        near *= lasting
        return near

    def compare(self, first: Points, second: Points) -> tuple[Floats, Floats, Floats]:
        """Each pair's dot product, and the two results of `matern`."""
        products = first.inputs @ second.inputs.T
        squares = products * -2
        squares += np.ascontiguousarray(second.squares)
        squares += first.squares[:, None]
        return products, *matern(squares)

    def fading(self, ages: Floats, constant: float | None = None) -> tuple[Floats, Floats, Floats]:
        """Across `ages` ticks: the Matérn's variance, the constant's, and the factor on all."""
        terms, ages = self.terms, np.abs(ages).astype(self.dtype)
        passing = fade(ages, terms.short_timescale)
        local = terms.local + terms.local_drift * passing
        level = (constant or self.constant) + terms.level_drift * passing
        return local, level, fade(ages, terms.long_timescale)

    def variance(self, points: Points) -> Floats:
        graph = np.einsum("ij,ij->i", points.graph, points.graph)
        return np.asarray(self.constant + self._varying + self.slope * points.squares + graph)

    @property
    def fading_rate(self) -> float:
        """The part of the signal that fades in one tick."""
        terms = self.terms
        passing = terms.local_drift + terms.level_drift
        share = passing / (passing + terms.local + terms.linear + terms.graph)
        return share / terms.short_timescale + 1 / terms.long_timescale


def fade(ages: Floats, lifetime: float) -> Floats:
    # The floor keeps later products clear of subnormal numbers, which are slow.
    return np.asarray(np.exp(np.maximum(ages * (-1 / lifetime), -20)))


def cholesky(covariance: Floats, noise: Floats | float) -> Floats:
    """The lower Cholesky factor of `covariance` + `noise`·I, in double precision."""
    while np.isfinite(noise).all():
        matrix = covariance.T.astype(np.float64, order="F")
        np.einsum("ii->i", matrix)[:] += noise
        factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
        if not failed:
            return np.asarray(factor)
        noise = 10 * noise  # rounding has outweighed the noise
    raise np.linalg.LinAlgError("the covariance is not finite")


def inverted(factor: Floats) -> Floats:
    """The inverse of a lower triangular matrix, which it overwrites."""
    return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])


def inverse_root(covariance: Floats, noise: Floats | float) -> Floats:
    return inverted(cholesky(covariance, noise))


def whiten(factor: Floats, outputs: Floats) -> Floats:
    return np.asarray(solve_triangular(factor, outputs, lower=True, check_finite=False))


def each_times(lower: Floats, rows: Floats) -> Floats:
    """`rows @ lower.T` for a lower triangular matrix, which need not be contiguous."""
    products = np.empty_like(rows)
    for start in range(0, rows.shape[1], _BAND):
        stop = min(start + _BAND, rows.shape[1])
        np.matmul(rows[:, :stop], lower[start:stop, :stop].T, out=products[:, start:stop])
    return products
