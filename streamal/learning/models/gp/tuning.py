"""Fitting the kernel's hyperparameters by marginal likelihood."""

from typing import cast

import numpy as np
from scipy.optimize import minimize

from streamal.learning.arrays import Floats
from streamal.learning.features.matrix import Array
from streamal.learning.models.gp.kernel import (
    CONSTANT,
    FIELD_DEVIATION,
    FIRST_FIELD,
    FIRST_KIND,
    KIND_DEVIATION,
    Kernel,
    Points,
    Terms,
    cholesky,
    fade,
    inverse_root,
    inverted,
    whiten,
)
from streamal.learning.models.gp.space import KINDS, SIDE_SHARE, Located, rebalanced

MAX_DEVIATIONS = 4.0
FEW = 6
MACHINE_WEIGHTS = np.geomspace(1, 0.001, 7)
MACHINE_WORTH, WORTH_DEVIATION = 20, 1.5
"""A machine's errors are systematic, so beside people's labels all of its own are at first taken to
be worth so many a class. The deviation is of the logarithm."""


def spread_over(items: Array, count: int) -> Array:
    """The last of the items, and for a third of `count` an even choice of the others.

    The older labels show whether old labels still hold.
    """
    if len(items) <= count:
        return items
    first = len(items) - (count - count // 3)
    older = np.linspace(0, first - 1, count // 3).astype(int)
    return cast(Array, np.concatenate([items[older], items[first:]]))


def contrasts(outputs: Floats) -> tuple[Floats, float]:
    """The outputs that vary, centred, and the weight of their log-likelihood."""
    centred = outputs - outputs.mean(axis=0)
    centred = centred[:, np.ptp(outputs, axis=0) > 0]
    # One-hot columns are far from independent, so each further one counts for little.
    return centred, max(centred.shape[1] - 1, 1) ** 0.25 / 2


def tune(
    kernel: Kernel, located: Located, outputs: Floats, steps: int, *, fields_only: bool = False
) -> Kernel:
    """Climb the posterior density of the hyperparameters, for about `steps` evaluations."""
    outputs, weight = contrasts(outputs)
    if len(outputs) < 3 or not outputs.size:
        return kernel
    # A rare class gets as much say as a common one, once it has a few labels.
    outputs = outputs / np.sqrt(np.maximum(np.square(outputs).sum(axis=0), FEW))

    def objective(state: Floats) -> tuple[float, Floats]:
        loss, gradient = misfit(Kernel(kernel.space, kernel.prior, state), located, outputs)
        return weight * loss + float(state @ state) / 2, weight * gradient + state

    bounds = [(-MAX_DEVIATIONS, MAX_DEVIATIONS)] * len(kernel.state)
    if fields_only:
        bounds[:FIRST_KIND] = [(each, each) for each in kernel.state[:FIRST_KIND]]
    result = minimize(
        objective,
        kernel.state,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"maxfun": steps, "maxls": 5, "ftol": 1e-4},
    )
    return Kernel(kernel.space, kernel.prior, result.x)


def table_log_odds(kernel: Kernel, located: Located, outputs: Floats) -> float:
    """For a table that counts as much as the text beside it, against one that hardly counts."""
    outputs, weight = contrasts(outputs)
    if len(outputs) < 3 or not outputs.size:
        return 0.0
    plain, kinds = Kernel(kernel.space, kernel.prior), kernel.space.kinds
    aside, equal = (
        misfit(plain, rebalanced(located, kinds, share), outputs)[0] for share in (SIDE_SHARE, 1)
    )
    return weight * (aside - equal)


def machine_weight(kernel: Kernel, points: Points, outputs: Floats, some: int, of: int) -> float:
    """The weight of machines' labels under which each of people's is best predicted from the rest.

    The first points are `some` `of` the machines' labels, and the others are people's.
    """
    covariance, is_machine, losses = kernel(points, points), np.arange(len(points)) < some, []
    for weight in MACHINE_WEIGHTS:
        weights = points.weights * np.where(is_machine, min(weight * of / some, 1), 1)
        factor = cholesky(covariance, kernel.noise / weights)
        root = inverted(factor[some:, some:].copy("F"))
        solved = root.T @ whiten(factor, outputs)[some:]
        errors = solved / np.square(root).sum(axis=0)[:, None]  # leave-one-out, in closed form
        losses.append(len(errors) / 2 * np.log(np.square(errors).sum() + 1e-9))
    expected = min(MACHINE_WORTH * max(outputs.shape[1], 2) / of, 1)
    surprises = (np.log(MACHINE_WEIGHTS / expected) / WORTH_DEVIATION) ** 2 / 2
    return float(MACHINE_WEIGHTS[np.argmin(surprises + losses)])


def misfit(kernel: Kernel, located: Located, outputs: Floats) -> tuple[float, Floats]:
    """Minus twice the log marginal likelihood at its best scale, and its gradient by the state."""
    terms, points, count = kernel.terms, kernel.points(located), len(outputs)
    ages = np.abs(points.ticks[:, None] - points.ticks).astype(kernel.dtype)
    # The outputs are centred, so they need no larger constant.
    local, level, lasting = kernel.fading(ages, CONSTANT)
    products, near, decay = kernel.compare(points, points)
    graph = points.graph @ points.graph.T
    covariance = (near * local + level + kernel.slope * products + graph) * lasting
    root = inverse_root(covariance, kernel.noise)
    whitened = root @ outputs
    squares = float(np.square(whitened).sum())
    loss = count * np.log(squares) - 2 * np.log(root.diagonal()).sum()

    root = root.astype(kernel.dtype)
    solved = root.T @ (whitened * np.sqrt(count / squares)).astype(kernel.dtype)
    by_entry = root.T @ root - solved @ solved.T
    by_sum = by_entry * lasting
    by_drift = by_sum * fade(ages, terms.short_timescale)
    pull, inputs = by_sum * local * decay, points.inputs
    by_column = np.einsum("ij,ij->j", (pull + kernel.slope * by_sum) @ inputs, inputs)
    by_column -= pull.sum(axis=0) @ np.square(inputs)
    by_linear = kernel.slope * np.vdot(by_sum, products)
    drift = terms.local_drift * near + terms.level_drift
    by_noise = by_entry.trace()
    by_signal = kernel.prior.least_noise * by_noise
    by_logarithm = Terms(
        local=terms.local * (np.vdot(by_sum, near) + by_signal),
        linear=by_linear + terms.linear * by_signal,
        graph=np.vdot(by_sum, graph) + terms.graph * by_signal,
        local_drift=terms.local_drift * (np.vdot(by_drift, near) + by_signal),
        level_drift=terms.level_drift * (by_drift.sum() + by_signal),
        noise=terms.noise * by_noise,
        sharpness=by_column.sum() - by_linear,
        short_timescale=np.vdot(by_drift * ages, drift) / terms.short_timescale,
        long_timescale=np.vdot(by_entry * ages, covariance) / terms.long_timescale,
    )
    space, fields = kernel.space, len(kernel.state) - FIRST_FIELD
    gradient = [
        np.multiply(by_logarithm, kernel.prior.deviations),
        KIND_DEVIATION * np.bincount(space.kinds, by_column, len(KINDS)),
        FIELD_DEVIATION * np.bincount(space.fields, by_column, fields),
    ]
    return float(loss), np.concatenate(gradient)
