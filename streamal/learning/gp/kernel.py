"""The covariance function, and the fit of its hyperparameters by marginal likelihood."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from streamal.learning.arrays import Floats, Ints
from streamal.learning.gp.space import KINDS, Located, Space

CONSTANT = 0.5
# Each hyperparameter is log-normal: its median, and the deviation of its logarithm.
PRIORS = {
    "local": (1.0, 1.0),
    "linear": (0.5, 1.5),
    "local_drift": (0.1, 1.5),
    "level_drift": (0.03, 2.0),
    "lifetime": (50.0, 1.5),
    "noise": (0.1, 1.5),
    "sharpness": (2.0, 1.0),
    "graph": (0.3, 1.5),
}
REGRESSION_PRIORS = PRIORS | {
    "noise": (0.02, 3.0),
    "graph": (0.01, 2.0),
    "local_drift": (0.02, 2.0),
    "level_drift": (0.01, 2.0),
}
KIND_DEVIATION, FIELD_DEVIATION = 0.7, 1.0
MAX_DEVIATIONS = 4.5
OUTPUT_POWER = 0.5
_TERMS = len(PRIORS)
_FIRST_FIELD = _TERMS + len(KINDS)


class Terms(NamedTuple):
    local: float
    linear: float
    local_drift: float
    level_drift: float
    lifetime: float
    noise: float
    sharpness: float
    graph: float


@dataclass(frozen=True, slots=True)
class Points:
    """Rows as one kernel sees them."""

    place: Floats
    """Weighted inputs x, then |x|² and 1, so that one product gives squared distances."""
    flat: Floats
    """Features whose dot product is the constant, linear and graph terms."""
    ticks: Floats

    def __len__(self) -> int:
        return len(self.ticks)

    def __getitem__(self, rows: Ints | slice) -> "Points":
        return Points(self.place[rows], self.flat[rows], self.ticks[rows])

    def __add__(self, other: "Points") -> "Points":
        return Points(
            np.concatenate([self.place, other.place]),
            np.concatenate([self.flat, other.flat]),
            np.concatenate([self.ticks, other.ticks]),
        )

    def at(self, tick: float) -> "Points":
        return Points(self.place, self.flat, np.full(len(self), tick))

    @property
    def mirror(self) -> Floats:
        """The matrix by which others' `place` is multiplied to give squared distances to these."""
        return np.concatenate([-2 * self.place[:, :-2], self.place[:, :-3:-1]], axis=1).T


def matern(squares: Floats) -> tuple[Floats, Floats]:
    """Matérn-3/2 of squared distances, which it overwrites, and exp(-distance)."""
    distance = np.sqrt(np.abs(squares, out=squares), out=squares)
    decay = np.negative(distance)
    np.exp(decay, out=decay)
    distance += 1
    distance *= decay
    return distance, decay


class Kernel:
    """constant + linear + graph + Matérn + (Matérn + constant) × exp(-|Δtick| / lifetime)"""

    def __init__(self, space: Space, regression: bool, state: Floats | None = None) -> None:
        """`state` holds the hyperparameters, in prior deviations from their prior medians."""
        self.space, self.regression = space, regression
        self.state = np.zeros(_FIRST_FIELD + space.fields.max(initial=0) + 1)
        if state is not None:
            self.state[: len(state)] = state[: len(self.state)]
        medians, deviations = np.array([*(REGRESSION_PRIORS if regression else PRIORS).values()]).T
        self._deviations = deviations
        self.terms = terms = Terms(*(medians * np.exp(deviations * self.state[:_TERMS])).tolist())
        signal = (
            CONSTANT
            + terms.local
            + terms.linear
            + terms.graph
            + terms.local_drift
            + terms.level_drift
        )
        self.noise = terms.noise + 1e-7 * signal
        self.dtype = np.float32 if self.noise > 3e-3 * signal else np.float64
        """Single precision is twice as fast, and will do where noise hides its rounding."""
        relevance = np.exp(
            KIND_DEVIATION * self.state[_TERMS + space.kinds]
            + FIELD_DEVIATION * self.state[_FIRST_FIELD + space.fields]
        )
        self._place_factors = np.sqrt(relevance * terms.sharpness).astype(self.dtype)
        self._linear_factors = np.sqrt(relevance * terms.linear).astype(self.dtype)
        self._extra_factors = np.sqrt(np.array([terms.graph], self.dtype))[space.extra_terms]

    def points(self, located: Located, ticks: Floats) -> Points:
        inputs, extras = located
        count, width = inputs.shape
        place = np.ones((count, width + 2), self.dtype)
        weighted = np.multiply(inputs, self._place_factors, out=place[:, :width])
        place[:, width] = np.einsum("ij,ij->i", weighted, weighted)
        flat = np.empty((count, width + extras.shape[1] + 1), self.dtype)
        np.multiply(inputs, self._linear_factors, out=flat[:, :width])
        np.multiply(extras, self._extra_factors, out=flat[:, width:-1])
        flat[:, -1] = np.sqrt(CONSTANT)
        return Points(place, flat, ticks)

    def __call__(self, first: Points, second: Points) -> Floats:
        ticks = first.ticks[:1] if (first.ticks == first.ticks[:1]).all() else first.ticks
        memory = self.memory(ticks[:, None] - second.ticks)
        covariance, _ = matern(first.place @ second.mirror)
        covariance *= self.terms.local + self.terms.local_drift * memory
        covariance += self.terms.level_drift * memory
        covariance += first.flat @ second.flat.T
        return covariance

    def memory(self, ages: Floats) -> Floats:
        """The share of the drifting terms that is left after `ages` ticks."""
        lifetimes = np.abs(ages, dtype=self.dtype) / self.terms.lifetime
        return np.asarray(np.exp(-np.minimum(lifetimes, 30)))

    def variance(self, points: Points) -> Floats:
        stationary = self.terms.local + self.terms.local_drift + self.terms.level_drift
        return np.asarray(stationary + np.einsum("ij,ij->i", points.flat, points.flat))

    def fitted(self, located: Located, ticks: Floats, outputs: Floats, steps: int) -> "Kernel":
        """Climb the posterior density of the hyperparameters for about `steps` evaluations."""
        outputs = outputs - outputs.mean(axis=0)
        outputs = outputs[:, outputs.any(axis=0)]
        if len(outputs) < 3 or not outputs.size:
            return self

        def objective(state: Floats) -> tuple[float, Floats]:
            kernel = Kernel(self.space, self.regression, state)
            loss, gradient = kernel.loss(located, ticks, outputs)
            return loss + float(state @ state) / 2, gradient + state

        result = minimize(
            objective,
            self.state,
            jac=True,
            method="L-BFGS-B",
            bounds=[(-MAX_DEVIATIONS, MAX_DEVIATIONS)] * len(self.state),
            options={"maxfun": steps, "maxls": 5, "ftol": 1e-4},
        )
        return Kernel(self.space, self.regression, result.x)

    def loss(self, located: Located, ticks: Floats, outputs: Floats) -> tuple[float, Floats]:
        """The negative log marginal likelihood, at its best overall scale, and its gradient."""
        terms, points = self.terms, self.points(located, ticks)
        count, width = located.inputs.shape
        ages = np.abs(ticks[:, None] - ticks).astype(self.dtype)
        memory = self.memory(ages)
        near, decay = matern(points.place @ points.mirror)
        amplitude = terms.local + terms.local_drift * memory
        covariance = near * amplitude + terms.level_drift * memory + points.flat @ points.flat.T
        root = inverse_root(covariance, self.noise)
        whitened = root @ outputs
        misfit = float(np.square(whitened).sum())
        # One-hot columns are far from independent, so each further one counts for less.
        weight = max(outputs.shape[1] - 1, 1) ** OUTPUT_POWER / 2
        loss = weight * (count * np.log(misfit) - 2 * np.log(root.diagonal()).sum())

        root = root.astype(self.dtype)
        solved = root.T @ (whitened * np.sqrt(count / misfit)).astype(self.dtype)
        slope = root.T @ root - solved @ solved.T  # of the loss, by each entry of the covariance
        by_flat = np.einsum("ij,ij->j", slope @ points.flat, points.flat)
        pull, place = slope * amplitude * decay, points.place[:, :width]
        by_place = np.einsum("ij,ij->j", pull @ place, place) - pull.sum(axis=0) @ place**2
        fading = slope * memory
        by_terms = Terms(
            local=terms.local * np.vdot(slope, near),
            linear=by_flat[:width].sum(),
            local_drift=terms.local_drift * np.vdot(fading, near),
            level_drift=terms.level_drift * fading.sum(),
            lifetime=np.vdot(fading * ages, terms.local_drift * near + terms.level_drift)
            / terms.lifetime,
            noise=terms.noise * slope.trace(),
            sharpness=by_place.sum(),
            graph=by_flat[width:-1].sum(),
        )
        by_column = by_place + by_flat[:width]
        fields = len(self.state) - _FIRST_FIELD
        gradient = np.concatenate(
            [
                self._deviations * by_terms,
                KIND_DEVIATION * np.bincount(self.space.kinds, by_column, len(KINDS)),
                FIELD_DEVIATION * np.bincount(self.space.fields, by_column, fields),
            ]
        )
        return float(loss), weight * gradient


def inverse_root(covariance: Floats, noise: float) -> Floats:
    """The inverse of the lower Cholesky factor of `covariance` + `noise`·I, in double precision."""
    for _ in range(12):
        matrix = covariance.T.astype(np.float64, order="F")
        matrix[np.diag_indices_from(matrix)] += noise
        factor, failed = lapack.dpotrf(matrix, lower=1, overwrite_a=1)
        if not failed:
            return np.asarray(lapack.dtrtri(factor, lower=1, overwrite_c=1)[0])
        noise *= 10  # rounding has outweighed the noise
    raise np.linalg.LinAlgError("the covariance is not positive definite")
