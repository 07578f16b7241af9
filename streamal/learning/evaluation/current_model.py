"""How good today's model is, on labels that it has not learned from.

The live model has learned every label, so models that lack only a few stand in for it. On a stream
that moves, old items say nothing of today, and the latest served predictions stand in for it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import chdtrc, entr

from streamal.errors import InputError
from streamal.learning.evaluation.comparison import Verdict, mean_difference, verdict_on
from streamal.learning.evaluation.grading import (
    FEWEST_GRADED,
    KEPT,
    GradedOn,
    GradingSet,
    Guess,
    Guesses,
    can_grade,
    late_labels,
    latest_period,
    served,
)
from streamal.learning.evaluation.holdout import Holdout
from streamal.learning.evaluation.learning_curve import CurvePoint, learning_curve
from streamal.learning.evaluation.rare_class import ClassOfInterest, known_cases, report_on_class
from streamal.learning.labels.audits import AuditRecord, AuditSample
from streamal.learning.labels.items import Item
from streamal.learning.predictions import Predictions
from streamal.learning.tasks import Task, build_task
from streamal.learning.tasks.estimates import Estimate
from streamal.learning.version import ModelVersion
from streamal.messages import Time

TOO_FEW = f"it takes {FEWEST_GRADED} answered audit items to grade a model"
MOVING = "the stream is changing, so older labels cannot show what more would add"
FALSE_CHANGES = 0.05
"""A shift must beat a likelihood ratio of the number of items over this."""
PARTS, FALSE_MOVES = 10, 1e-3
WORSE_BY = 1.5
"""In standard errors. A false alarm only widens the interval."""
NEXT_ROWS_WIDENING = 1.3
"""The next examples of a stream that moves are not quite like the last ones."""
LATEST_SERVED = 30, 100
"""On a stream that moves, a third of the answered audit items count, within these bounds."""


class Comparison(BaseModel):
    estimate: Estimate = Field(description="Of the other settings' model")
    difference: Estimate = Field(description="Its figure less that of today's model")
    verdict: Verdict = Field(description="Of the other settings")


class Evaluation(BaseModel):
    measure: str = Field(description="Such as `accuracy` or `mean_absolute_error`")
    caption: str = Field(description="The measure's name for people")
    is_share: bool = Field(description="A share is better when higher, an error when lower")
    estimate: Estimate
    graded_on: GradedOn = Field(description="`labels` need not be like the stream")
    method: Literal["cross_validation", "served"] = Field(
        description="On a stream that moves, the latest served predictions are graded"
    )
    labels: int = Field(description="The labels that there were")
    at: Time
    curve: list[CurvePoint] = Field([], description="The learning curve, fewest labels first")
    doubling_gain: Estimate | None = Field(
        None, description="What twice the labels should add to a share, or take off an error"
    )
    gain_reason: str | None = Field(None, description="Why there is no `doubling_gain`")
    against: Comparison | None = None
    class_of_interest: ClassOfInterest | None = Field(None, description="Not in the status")


class Grades(NamedTuple):
    """The fields of the status that take a cross-validation."""

    evaluation: Evaluation | None = None
    evaluation_reason: str | None = TOO_FEW
    class_of_interest: ClassOfInterest | None = None


def evaluate(holdout: Holdout, against: Holdout | None = None) -> Evaluation:
    """On a sample of the stream or, for want of one, on any labels. Raises InputError if not."""
    if against and against.settings.task != holdout.settings.task:
        raise InputError(f"the labels are for {holdout.settings.task}, not {against.settings.task}")
    *_, (evaluation, reason, of_class) = grade(holdout, against)
    if evaluation is None and (against or reason == TOO_FEW):
        graded = GradingSet.of_any_labels(holdout, build_task(holdout.settings))
        *_, (evaluation, reason, _) = grade(holdout, against, graded)
    if evaluation is None:
        too_few = f"it takes {FEWEST_GRADED} labels from people or outcomes to grade a model"
        raise InputError(too_few if reason == TOO_FEW else f"there is no figure: {reason}")
    return evaluation.model_copy(update={"class_of_interest": of_class})


def grade(
    holdout: Holdout, against: Holdout | None = None, graded: GradingSet | None = None
) -> Iterator[Grades]:
    """Yield the figures as soon as they are known, and then with the learning curve."""
    task, ids = build_task(holdout.settings), holdout.store.labelled_ids()
    audits, late = list(holdout.store.audited(KEPT)), late_labels(holdout, task)
    graded = graded or GradingSet.of_stream(audits, late, task)
    cases = known_cases(holdout, graded, late)
    is_enough = sum(can_grade(item, task) for item in graded.items) >= FEWEST_GRADED
    if not (is_enough or cases):
        yield Grades()
        return
    recent = holdout.recent_items()
    guesses, streams = graded.cross_predict(holdout, ids, cases, recent)
    if graded.graded_on != "labels":
        graded = replace(graded, items=graded.items[_last_change(graded.sample(guesses)) :])
    sample, widening = graded.sample(guesses), graded.widening(len(ids))
    grades = Grades(
        None, None, report_on_class(holdout, graded, guesses, cases, recent, streams, widening)
    )
    own, is_uneven = _served_by(holdout, audits), any(map(_is_uneven, streams[-1:]))
    is_moving = graded.graded_on != "labels" and (is_uneven or _was_better(own, guesses, task))
    estimate, reason, is_served = sample.estimate(widening), sample.reason, False
    if is_moving and estimate:
        estimate, reason, is_served = _of_latest(
            own, None if is_uneven else guesses, task, estimate
        )
    if estimate is None or not is_enough:
        yield grades._replace(evaluation_reason=reason if is_enough else TOO_FEW)
        return
    evaluation = Evaluation(
        measure=task.measure.name,
        caption=task.measure.caption,
        is_share=task.measure.is_share,
        estimate=estimate,
        graded_on="audits" if is_moving else graded.graded_on,
        method="served" if is_served else "cross_validation",
        labels=len(ids),
        at=holdout.now,
        gain_reason=MOVING if is_moving else None,
    )
    if against is not None:
        others = graded.sample(graded.cross_predict(against, ids)[0])
        if (other := others.estimate(widening)) is None:
            raise InputError(f"the other settings' model has no figure: {others.reason}")
        difference = mean_difference(sample, others)
        verdict = verdict_on(difference, is_share=task.measure.is_share)
        evaluation.against = Comparison(estimate=other, difference=difference, verdict=verdict)
    yield (grades := grades._replace(evaluation=evaluation, evaluation_reason=None))
    if not is_moving:
        curve = learning_curve(holdout, ids, graded, sample)
        yield grades._replace(evaluation=evaluation.model_copy(update=curve._asdict()))


def _served_by(holdout: Holdout, audits: Sequence[Item]) -> dict[str, AuditRecord]:
    """What the learning model predicted of audit items, while it had the settings of today."""
    task, records = build_task(holdout.settings), {}
    own = int(ModelVersion(holdout.settings.for_model(), None))
    for item in audits:
        if (query := item.query) and (audit := query.audit) and audit.model == own:
            query = query.model_copy(update={"audit": audit.unpinned or audit})
            if record := served(replace(item, query=query), task):
                records[item.id] = record
    return records


def _is_uneven(stream: Predictions) -> bool:
    """Whether the predictions differ between parts of the latest rows by more than chance."""
    if len(stream) < PARTS**2:
        return False
    outputs = stream.distribution.values if stream.probabilities is None else stream.probabilities
    outputs = np.nan_to_num(np.array(outputs, float).reshape(len(stream), -1))
    outputs -= outputs.mean(axis=0)
    between = sum(
        (part.sum(axis=0) ** 2).sum() / len(part) for part in np.array_split(outputs, PARTS)
    )
    # Outputs that vary in many directions give this more degrees of freedom, each of less weight.
    covariance = outputs.T @ outputs / len(outputs)
    if (total := np.trace(covariance)) < 1e-12:
        return False
    directions = total**2 / (covariance**2).sum()
    return bool(chdtrc((PARTS - 1) * directions, between / total * directions) < FALSE_MOVES)


def _was_better(own: dict[str, AuditRecord], guesses: Guesses, task: Task) -> bool:
    """Whether earlier models, with fewer labels, did better on their items than today's does."""
    gains = [
        task.score(each.prediction, each.truth) - task.score(guesses[id].value, each.truth)
        for id, each in own.items()
        if each.truth is not None and id in guesses
    ]
    older = np.array(gains[: 2 * len(gains) // 3]) * (1 if task.measure.is_share else -1)
    return bool(older.sum() > WORSE_BY * math.sqrt(older @ older))


def _of_latest(
    own: dict[str, AuditRecord], guesses: Guesses | None, task: Task, validated: Estimate
) -> tuple[Estimate | None, str | None, bool]:
    """A figure from the latest audit items or a reason, and whether it grades what was served.

    If today's `guesses` of them are better than what was served, the model has caught up with a
    drift. Where like examples come together they would flatter, as it has learned the neighbours.
    """
    ids, period = list(own), latest_period(list(own.values()))
    whole = AuditSample([own[id] for id in ids[period]], task)
    if len(whole.answered) < FEWEST_GRADED:
        return None, f"the stream is changing, and {TOO_FEW} by what it served", True
    count = int(np.clip(len(whole.answered) // 3, *LATEST_SERVED))
    start = max(np.flatnonzero(~whole.is_open)[-count:][0], _last_change(whole))
    sample = AuditSample(whole.records[start:], task)
    if (found := sample.estimate(NEXT_ROWS_WIDENING)) is None:
        return None, f"the stream is changing, and of the latest, {sample.reason}", True
    sign = 1 if task.measure.is_share else -1
    if guesses is not None:
        today = sample.regraded([guesses.get(id, Guess()).value for id in ids[period][start:]])
        if (other := today.estimate(NEXT_ROWS_WIDENING)) and sign * (other.value - found.value) > 0:
            return other, None, False
    # The model may have improved since, as far as its cross-validation allows. And an uneven
    # stream may have turned for the worse within the last few items.
    newest = np.flatnonzero(~sample.is_open)[-FEWEST_GRADED:][0] if guesses is None else 0
    last = AuditSample(sample.records[newest:], task).estimate(NEXT_ROWS_WIDENING) or found
    lower, upper = (last, validated) if sign > 0 else (validated, last)
    ends = {"low": min(found.low, lower.low), "high": max(found.high, upper.high)}
    return found.model_copy(update=ends), None, True


def _last_change(sample: AuditSample) -> int:
    """The record at which the scores last shifted clearly, or 0.

    A shift is the split with the highest likelihood ratio, with each loss taken for a coin toss.
    """
    start, typical = 0, float(np.mean(sample.scores)) if len(sample.scores) else 0
    losses = np.array([sample.task.loss(score, typical) for score in sample.scores.tolist()])
    while len(sizes := np.arange(1, (count := len(losses) - start) - FEWEST_GRADED + 1)):
        sums = np.cumsum(losses[start:])
        totals = np.r_[sums[-1], sums[sizes - 1], sums[-1] - sums[sizes - 1]]
        means = np.clip(totals / (items := np.r_[count, sizes, count - sizes]), 0, 1)
        entropies = items * (entr(means) + entr(1 - means))
        ratios = entropies[0] - entropies[1:].reshape(2, -1).sum(axis=0)
        if ratios.max() <= math.log(count / FALSE_CHANGES):
            break
        start += int(sizes[ratios.argmax()])
    return int(np.flatnonzero(~sample.is_open)[start]) if start else 0
