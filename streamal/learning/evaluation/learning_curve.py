"""How quality has grown with the labels, and what twice as many are expected to add."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from streamal.learning.evaluation.grading import GradingSet, Guess, guesses_of
from streamal.learning.evaluation.holdout import Holdout, shuffled
from streamal.learning.labels.audits import AuditSample
from streamal.learning.tasks.estimates import Estimate

HALVINGS = 3
FORECAST_HALVINGS = 2
"""The curve flattens, so its start says little of what comes next."""
FEWEST_LABELS, FEWEST_TO_FORECAST = 5, 30
RESAMPLES = 1000
CURVE_DOUBT, LUCK = 1.5, 0.08
"""No curve follows its law. A gain may be off by this factor, and by this share of the spread of
one item's error."""


class CurvePoint(Estimate):
    labels: int = Field(description="The model learned a random sample of this many labels")


class Curve(NamedTuple):
    curve: list[CurvePoint]
    doubling_gain: Estimate | None
    gain_reason: str | None


def learning_curve(
    holdout: Holdout, ids: list[str], graded: GradingSet, with_all: AuditSample
) -> Curve:
    """`with_all` grades the model that has learned all the `ids`.

    The smaller models learn a random sample, not the earliest labels, or on a stream that drifts
    their age would pass for a lack of labels.
    """
    wanted, samples = dict.fromkeys(item.id for item in graded.items), {len(ids): with_all}
    order = sorted(shuffled(ids), key=wanted.__contains__)
    for count in (len(ids) >> halvings for halvings in range(1, HALVINGS + 1)):
        if count >= FEWEST_LABELS:
            # The graded items that the first sample needs are predicted by a second one.
            first, second, guesses = set(order[:count]), set(order[-count:]), dict[str, Guess]()
            for some, fold in ((first, wanted.keys() - first), (second, wanted.keys() & first)):
                learned, folds = [id for id in ids if id in some], [sorted(fold)] if fold else []
                for _, predictions in holdout.cross_val_predict(learned, folds):
                    guesses |= guesses_of(predictions, graded.task, None)
            samples[count] = graded.sample(guesses)
    curve = [
        CurvePoint(labels=count, **dict(estimate))
        for count in sorted(samples)
        if (estimate := samples[count].estimate(graded.widening(len(ids))))
    ]
    if len(with_all.answered) < FEWEST_TO_FORECAST:
        return Curve(curve, None, f"a forecast takes {FEWEST_TO_FORECAST} answered audit items")
    return Curve(curve, _doubling_gain(samples[len(ids) >> FORECAST_HALVINGS], with_all), None)


def _doubling_gain(with_fewer: AuditSample, with_all: AuditSample) -> Estimate:
    """Errors are taken to fall by a power law: each doubling removes the same share of them.

    The interval is a Bayesian bootstrap's over the graded items.
    """
    errors = np.array([with_fewer.scores, with_all.scores])
    weights, shapes = with_all.weights / with_all.weights.mean(), np.ones(errors.shape[1])
    if with_all.task.measure.is_share:
        # Half an item for each way that two models can be right or wrong keeps errors above 0.
        errors = np.c_[1 - errors, [[0, 0, 1, 1], [0, 1, 0, 1]]]
        weights, shapes = np.r_[weights, np.ones(4)], np.r_[shapes, np.full(4, 0.5)]
    draws = np.random.default_rng(0).gamma(shapes, size=(RESAMPLES, len(shapes))) * weights
    before, now = errors @ draws.T / draws.sum(axis=1)
    kept = np.divide(now, before, out=np.ones_like(now), where=before > 0)
    gains = now * (1 - kept ** (1 / FORECAST_HALVINGS))
    low, value, high = np.maximum(np.quantile(gains, [0.025, 0.5, 0.975]), 0).tolist()
    luck = LUCK * float(errors[1].std())
    low, high = low / CURVE_DOUBT - luck, high * CURVE_DOUBT + luck
    return Estimate(value=value, low=low, high=high, count=len(with_all.answered))
