"""Whether a new model is better than an old one, on labels that neither has learned."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, dropwhile, islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import stdtrit

from streamal.config.learner import LearnerSettings
from streamal.errors import InputError
from streamal.learning.arrays import Bools, Floats
from streamal.learning.evaluation.grading import (
    FEWEST_GRADED,
    KEPT,
    MOST_OUTCOMES,
    GradedOn,
    GradingSet,
    Guesses,
    can_grade,
    guesses_of,
    has_outcome,
    prior_guesses,
    without_one_sided,
)
from streamal.learning.evaluation.rare_class import is_of, precisions_at_ranks
from streamal.learning.labels.audits import FEWEST, AuditSample
from streamal.learning.labels.items import Item
from streamal.learning.labels.store import LabelStore
from streamal.learning.saved_model import load
from streamal.learning.tasks import Task, build_task
from streamal.learning.tasks.estimates import Estimate, effective_count
from streamal.learning.version import is_learned
from streamal.messages import CHOSEN, Audit

ENOUGH_UNPICKED, ENOUGH_RANDOM = 30, 200
RESAMPLES = 400
FIRST_MODEL_FILE = 1.7e9
"""A file that is dated before streamal existed has lost its date."""

Verdict = Literal["better", "worse", "unclear"]


class Evidence(BaseModel):
    """A deployment's audit items and its latest labels, but for a machine's."""

    settings: dict[str, Any] = Field(description="Those of the learner")
    items: list[Item]
    audits: dict[str, Audit] = Field(description="By item id")

    @classmethod
    def of(cls, store: LabelStore, settings: LearnerSettings) -> "Evidence":
        labelled = (item for id in store.labelled_ids()[::-1] for item in store.items([id]))
        latest = islice((each for each in labelled if not each.is_machine_labelled), MOST_OUTCOMES)
        items = {
            each.id: each for each in (*store.audited(KEPT), *latest) if each.example is not None
        }
        return cls.model_construct(
            settings=settings.model_dump(mode="json", include=set(LearnerSettings.model_fields)),
            items=sorted(items.values(), key=lambda item: item.seen_at),
            audits={
                id: each.query.audit
                for id, each in items.items()
                if each.query and each.query.audit
            },
        )

    def whole(self) -> Iterator[Item]:
        """As JSON, a query leaves out its audit."""
        for item in self.items:
            query = item.query and item.query.model_copy(update={"audit": self.audits.get(item.id)})
            yield replace(item, query=query)


class _Contender(NamedTuple):
    has_learned: Callable[[Item], bool]
    guess: Callable[[Sequence[Item]], Guesses]


class Promotion(BaseModel):
    verdict: Verdict = Field(description="Of the new model")
    measure: str
    difference: float = Field(description="The new model's figure less the old one's")
    low: float
    high: float
    count: int = Field(exclude=True)
    graded_on: GradedOn = Field(description="`labels` need not be like the stream")


def compare(old: str, new: str, evidence: Evidence, encoders: Mapping[str, str]) -> Promotion:
    """Each names a saved model, or `prior_field`. Raises InputError if no labels can grade both."""
    settings = LearnerSettings.checked(**evidence.settings)
    task, interest = build_task(settings), settings.class_of_interest
    models = [_contender(name, settings, task, encoders) for name in (old, new)]
    unseen = [
        item for item in evidence.whole() if not any(each.has_learned(item) for each in models)
    ]
    graded = _fairest(unseen, task, interest)
    guesses = [each.guess(graded.items) for each in models]
    is_made = np.array(
        [[each[item.id].value is not None for item in graded.items] for each in guesses]
    )
    if is_made.all(axis=0).sum() < FEWEST_GRADED:
        name = (old, new)[is_made.sum(axis=1).argmin()]
        raise InputError(f"{name} has no predictions for these examples")
    if not task.measure.is_share:  # a row with no number predicted has no error to measure
        graded = replace(graded, items=list(compress(graded.items, np.logical_and(*is_made))))
    before, after = map(graded.sample, guesses)
    if interest is None:
        difference = mean_difference(before, after)
    else:
        items = [item for item in graded.items if can_grade(item, task)]
        scores = np.array([[each[item.id].interest for item in items] for each in guesses])
        difference = _gain_in_average_precision(
            scores, is_of(items, interest, task), before.weights
        )
    return Promotion(
        verdict=verdict_on(difference, is_share=task.measure.is_share),
        measure=task.measure.name if interest is None else "average_precision",
        difference=difference.value,
        graded_on=graded.graded_on,
        **difference.model_dump(exclude={"value"}),
    )


def verdict_on(difference: Estimate, *, is_share: bool) -> Verdict:
    if difference.low <= 0 <= difference.high:
        return "unclear"
    return "better" if (difference.value > 0) == is_share else "worse"


def mean_difference(old: AuditSample, new: AuditSample) -> Estimate:
    """Student's interval for the mean of the difference between scores on the same items."""
    differences, weights = new.scores - old.scores, old.weights
    count = max(effective_count(weights), 2)
    mean = float(np.average(differences, weights=weights))
    variance = float(np.average((differences - mean) ** 2, weights=weights))
    # One more item of difference, since agreeing on a few does not prove two models equal.
    variance += old.task.measure.is_share / count
    half = float(stdtrit(count - 1, 0.975)) * math.sqrt(variance / (count - 1))
    return Estimate(value=mean, low=mean - half, high=mean + half, count=len(differences))


def _contender(
    name: str, settings: LearnerSettings, task: Task, encoders: Mapping[str, str]
) -> _Contender:
    if name in ("prior_field", settings.prior_field) and not Path(name).is_file():
        if settings.prior_field is None:
            raise InputError("prior_field is not set, so there is no such model to compare")
        return _Contender(lambda _: False, partial(prior_guesses, settings, task))
    if (model := load(path := Path(name), encoders)).task.name != task.name:
        raise InputError(f"{name} is for {model.task.name}, and the labels are for {task.name}")

    def guess(items: Sequence[Item]) -> Guesses:
        predictions = model.predict([item.example or {} for item in items], [i.id for i in items])
        return guesses_of(predictions, task, settings.class_of_interest)

    if model.learned is not None:
        return _Contender(partial(is_learned, model.learned), guess)
    if (written := path.stat().st_mtime) < FIRST_MODEL_FILE:
        raise InputError(f"{name} does not say which labels it has learned; save it again")
    return _Contender(partial(_may_precede, written), guess)


def _may_precede(time: float, item: Item) -> bool:
    """A file of format 1 can have learned anything, but what the stream brought after it."""
    is_streamed = item.query is not None or item.is_sampled
    return (
        not is_streamed or min(item.seen_at, *(each.at for each in item.answers), math.inf) <= time
    )


def _gain_in_average_precision(scores: Floats, is_true: Bools, weights: Floats) -> Estimate:
    """A Bayesian bootstrap gives the standard error, and the cases give its degrees of freedom."""
    draws = np.random.default_rng(0).exponential(size=(RESAMPLES, len(weights)))
    draws = np.vstack([weights, draws * weights])
    old, new = (precisions_at_ranks(each, is_true, draws)[:, is_true] for each in scores)
    gain, *gains = np.average(new - old, axis=1, weights=draws[:, is_true]).tolist()
    cases = max(effective_count(weights[is_true]), 2)
    half = float(stdtrit(cases - 1, 0.975)) * math.sqrt(np.var(gains) + (0.5 / cases) ** 2)
    return Estimate(value=gain, low=gain - half, high=gain + half, count=len(weights))


def _fairest(unseen: Sequence[Item], task: Task, interest: str | None) -> GradingSet:
    """A sample of the stream, else labels that no model picked, else any."""

    def is_enough(items: Sequence[Item], least: float) -> bool:
        truths = [task.meaning(item.label) for item in items if can_grade(item, task)]
        has_cases = interest is None or is_of(items, interest, task).sum() >= FEWEST
        return bool(len(truths) >= max(least, FEWEST_GRADED) and len(set(truths)) > 1 and has_cases)

    labelled = [item for item in unseen if can_grade(item, task)]
    # Older audit items are unseen only for being unanswered.
    audits = list(dropwhile(lambda item: not can_grade(item, task), filter(_is_audit, unseen)))
    of_stream = GradingSet.of_stream(audits, labelled, task)
    labelled = without_one_sided(labelled, task)
    unpicked = [
        item
        for item in labelled
        if item.query is None or item.query.reason == CHOSEN or item.is_sampled or has_outcome(item)
    ]
    least = min(max(len(unpicked) / 2, ENOUGH_UNPICKED), ENOUGH_RANDOM)
    if is_enough(of_stream.items, least) and not of_stream.sample({}).reason:
        return of_stream
    for items, least in ((unpicked, ENOUGH_UNPICKED), (labelled, 0)):
        if is_enough(items, least):
            return GradingSet(task, items, "labels")
    wanted = f"{FEWEST_GRADED} of more than one class" + (
        f", {FEWEST} of them {interest}" if interest else ""
    )
    raise InputError(
        f"there are {len(labelled):,} labels that neither model has learned, not counting a "
        f"machine's or outcomes of one class; it takes {wanted}. Label more, and try again"
    )


def _is_audit(item: Item) -> bool:
    return item.query is not None and item.query.audit is not None
