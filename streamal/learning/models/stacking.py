"""The weights under which the members' forecasts best predict the labels. None is below 0.

The first member learns each label at once. The batch learners follow, and the priors come last.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax, stdtrit

from streamal.learning.arrays import Floats, Ints
from streamal.learning.tasks.estimates import effective_count

PROCESS_DEVIATION, OTHERS_DEVIATION, PRIORS_DEVIATION = 0.4, 0.35, 0.6
"""Of the normal prior on the weights: as a share of the process's own, and for other members."""
LEAST_SHARE = 0.03
"""Beside priors, the members that learn keep this much, so that they break ties."""
LEAST_PROCESS_SHARE = 0.1
"""The process keeps this much of its weight, so that a new label always counts at once."""
PRIOR_LABELS = 2.0
"""For values, the belief that one member alone is right is worth this many labels."""
OTHERS_SHARE, TUNED_SHARE = 0.2, 0.7
"""The prior moves this much of the process's weight to the others, as averaging seldom hurts.

The second holds for one class a row, if a fine-tuned encoder is among them.
"""
FORGONE, FEWEST_SURE, LEAST_SURE_LEAD = 0.001, 20, 0.4
"""The process predicts its surest rows alone, if that adds only `FORGONE` to the Brier score.

It takes `FEWEST_SURE` labels to show that, and such rows must lead by `LEAST_SURE_LEAD`.
"""
USUAL_BRIER = 0.1
"""Under this score less may be forgone, in proportion. A rare class has all at stake there."""
LEADING_SHARE = 0.4
"""A process that has kept less of its weight never predicts alone."""
COVERAGE = 0.95
_NEWTON_STEPS = 20


class Trial(NamedTuple):
    """Labels, with what the members had forecast of them."""

    forecasts: Floats
    """(members, labels, outputs)"""
    truths: Floats
    """(labels, outputs)"""
    counts: Floats
    start: Sequence[float]
    share: float
    """See `softmax_stack`."""


class Weights(NamedTuple):
    weights: Floats
    loss: float
    """The mean log loss, with the prior's share, up to a constant."""
    narrowing: float = 1.0
    """For values: the pool's large errors, against those of the process alone."""
    sure_lead: float | None = None
    """For classes: the process's lead above which the others have added next to nothing."""
    sure_weight: float = 0.0
    """Its weight above that lead, which makes it as sure there as the pool would be."""
    shares: Floats | None = None
    """For classes: the pool's forecasts."""
    offset: float = 0.0
    """For values: what a prior that has gone stale lacks."""
    spread: float | None = None
    """For values: half the width of the pool's 95% interval."""


def softmax_stack(
    forecasts: Floats,
    classes: Ints,
    counts: Floats,
    own: float,
    start: Sequence[float] = (1,),
    share: float = OTHERS_SHARE,
) -> Weights:
    """`forecasts` are (members, labels, classes). `own` is the first one's weight when alone.

    `start` holds the weight before any label of the members that learn, and then of each prior.
    """
    priors = len(start) - 1
    parts = len(forecasts)
    # Measured from the true class, and with the classes first, as sums over them are then quick.
    gaps = forecasts - forecasts[:, np.arange(len(classes)), classes, None]
    gaps = np.ascontiguousarray(gaps.transpose(0, 2, 1), np.float32)
    flat = gaps.reshape(parts, -1)
    others = parts - 1 - priors
    learners = np.r_[own * (1 - share * (others > 0)), [share / (others or 1)] * others]
    centre = np.r_[start[0] * learners, start[1:]]
    deviations = [own * (PRIORS_DEVIATION if priors else PROCESS_DEVIATION)]
    precision = np.r_[deviations, [OTHERS_DEVIATION] * others, [PRIORS_DEVIATION] * priors] ** -2.0
    least = np.r_[(LEAST_SHARE if priors else LEAST_PROCESS_SHARE) * learners, np.zeros(priors)]

    def evaluate(weights: Floats) -> tuple[float, Floats]:
        logits = (weights.astype(np.float32) @ flat).reshape(gaps.shape[1:])
        top = logits.max(axis=0)
        odds = np.exp(np.maximum(logits - top, -40))
        totals = odds.sum(axis=0)
        loss = counts @ (top + np.log(totals)) + precision @ (weights - centre) ** 2 / 2
        return float(loss), odds / totals

    weights = np.r_[own, np.ones(parts - 1)] / parts
    loss, shares = evaluate(weights)
    for _ in range(_NEWTON_STEPS):
        weighted = gaps * shares
        means = weighted.sum(axis=1)
        gradient = means @ counts + precision * (weights - centre)
        weighted *= counts.astype(np.float32)
        hessian = weighted.reshape(parts, -1) @ flat.T - (means * counts) @ means.T
        hessian += np.diag(precision)
        step = least + _solve_above_0(hessian, hessian @ (weights - least) - gradient) - weights
        while (trial := evaluate(weights + step))[0] > loss and np.abs(step).max() > 1e-3:
            step /= 2
        weights, saved, (loss, shares) = weights + step, loss - trial[0], trial
        if saved < 0.05:
            break
    alone = softmax(own * forecasts[0], axis=1)[np.arange(len(classes)), classes]
    errors = (1 - shares[classes, np.arange(len(classes))]) ** 2
    gains = counts * ((1 - alone) ** 2 - errors) / min(errors.mean() / USUAL_BRIER + 1e-9, 1)
    found, by_process = Weights(weights, loss / counts.sum(), shares=shares.T), leads(forecasts[0])
    if priors or not others or weights[0] <= LEADING_SHARE * own:
        return found
    if (lead := _sure_lead(by_process, gains)) is None or not (is_sure := by_process > lead).any():
        return found
    pooled = leads(np.tensordot(weights, forecasts[:, is_sure], 1))
    return found._replace(sure_lead=lead, sure_weight=pooled.sum() / by_process[is_sure].sum())


def leads(scores: Floats) -> Floats:
    """By how much each row's best score beats the next."""
    if scores.shape[1] < 2:
        return np.zeros(len(scores))
    ordered = np.sort(scores, axis=1)
    return np.asarray(ordered[:, -1] - ordered[:, -2])


def _sure_lead(margins: Floats, gains: Floats) -> float | None:
    order = np.argsort(-margins)
    is_costly = np.cumsum(gains[order]) > FORGONE * len(gains) / 2
    if not is_costly.any() or (first := int(is_costly.argmax())) < FEWEST_SURE:
        return None
    return max(float(margins[order[first - 1]]), LEAST_SURE_LEAD)


def least_squares_stack(errors: Floats, counts: Floats, priors: int = 0) -> Weights:
    """`errors` are (members, labels). The weights sum to 1. There is at most one prior."""
    offset = _shrunk_mean(errors[-1], counts) if priors else 0.0
    errors = errors - offset * (np.arange(len(errors)) == len(errors) - 1)[:, None]
    sizes = np.sqrt(np.square(errors).mean(axis=0))
    typical = float(np.median(sizes)) or float(sizes.max()) or 1.0
    errors = errors / typical
    # Huber's weights, so that a wild target decides nothing.
    tamed = errors / np.maximum(sizes / typical, 1) ** 0.5 / np.maximum(sizes / typical / 10, 1)
    moments = (tamed * counts) @ tamed.T / counts.sum()
    shrinkage = (np.diag(moments).min() + 1e-9) * PRIOR_LABELS / counts.sum()
    moments += shrinkage * np.diag(np.roll(np.r_[1e-3, np.ones(len(errors) - 1)], -priors))
    weights = _solve_above_0(moments, np.ones(len(errors)))
    weights /= weights.sum()
    learners = weights[: len(weights) - priors]
    if learners[0] < (least := LEAST_PROCESS_SHARE * learners.sum()):
        learners *= (learners.sum() - least) / learners[1:].sum()
        learners[0] = least
    left = typical * np.abs(weights @ errors)
    pooled, alone = np.quantile([left, typical * np.abs(errors[0])], COVERAGE, axis=1)
    loss = float(np.log(weights @ moments @ weights)) / 2
    narrowing = float(pooled / alone) if alone and not priors else 1.0
    spread = _spread(left, counts)
    return Weights(weights, loss, narrowing, offset=-offset * weights[-1], spread=spread)


def _shrunk_mean(errors: Floats, counts: Floats) -> float:
    """Wild errors are clipped. It is 0 unless the mean is two standard errors away from that."""
    middle = np.median(errors)
    reach = 3 * np.median(np.abs(errors - middle))
    errors, shares = np.clip(errors, middle - reach, middle + reach), counts / counts.sum()
    mean = shares @ errors
    variance = shares**2 @ (errors - mean) ** 2
    return float(mean * max(1 - 4 * variance / mean**2, 0)) if mean**2 else 0.0


def _spread(sizes: Floats, counts: Floats) -> float:
    count = effective_count(counts)
    if (level := COVERAGE * (count + 1) / count) >= 1:
        deviation = np.sqrt(np.average(sizes**2, weights=counts))
        return float(stdtrit(count, (1 + COVERAGE) / 2) * deviation)
    order = np.argsort(sizes)
    return float(np.interp(level * counts.sum(), np.cumsum(counts[order]), sizes[order]))


def _solve_above_0(matrix: Floats, vector: Floats) -> Floats:
    """Minimise x·matrix·x / 2 - vector·x over x ≥ 0."""
    values, axes = np.linalg.eigh(matrix)
    roots = np.sqrt(np.maximum(values, 1e-9 * values[-1]))
    return np.asarray(nnls(roots[:, None] * axes.T, (vector @ axes) / roots)[0])
