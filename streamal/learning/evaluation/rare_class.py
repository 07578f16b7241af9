"""What flagging the class of interest at several cut-offs would find, and at what cost."""

from collections.abc import Iterable, Sequence

import numpy as np
from pydantic import BaseModel, Field

from streamal.learning.arrays import Bools, Floats
from streamal.learning.evaluation.grading import (
    MOST_OTHER_LABELS,
    GradedOn,
    GradingSet,
    Guess,
    Guesses,
    can_grade,
    guesses_of,
    has_outcome,
    prior_guesses,
)
from streamal.learning.evaluation.holdout import Holdout
from streamal.learning.labels.audits import FEWEST, AuditSample
from streamal.learning.labels.items import Item
from streamal.learning.predictions import Predictions
from streamal.learning.tasks import Task
from streamal.learning.tasks.estimates import Estimate, share_estimate

CUT_OFFS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9)
ODDS_FACTORS = (1.0, 1.5, 1 / 1.5)
"""A fold's model ranks as the live one does, but its odds may be off by such a factor."""


class CutOff(BaseModel):
    cut_off: float = Field(description="An example is flagged from this probability on")
    precision: Estimate | None
    recall: Estimate | None
    flagged: Estimate | None = Field(description="The share of the latest examples")


class Ranking(BaseModel):
    average_precision: Estimate | None
    cut_offs: list[CutOff]


class ClassOfInterest(BaseModel):
    name: str
    graded_on: GradedOn
    cases: int = Field(description="The examples of this class among those graded")
    reason: str | None = Field(description="Why figures are missing, if many are")
    model: Ranking = Field(description="Today's, on examples that it has not learned from")
    prior: Ranking | None = Field(description="The model in `prior_field`, on the same examples")


def is_of(items: Sequence[Item], name: str | None, task: Task) -> Bools:
    wanted = set(task.classes_of(name))
    found = (can_grade(item, task) and wanted & {*task.classes_of(item.label)} for item in items)
    return np.array(list(map(bool, found)), bool)


def precisions_at_ranks(scores: Floats, is_true: Bools, weights: Floats) -> Floats:
    """The precision of flagging all that score as high as each row, for each row of `weights`.

    Its mean over the true rows is the average precision.
    """
    order = np.argsort(-scores)
    last_tied = np.searchsorted(-scores[order], -scores, side="right") - 1
    found, flagged = (np.cumsum(each[..., order], axis=-1) for each in (weights * is_true, weights))
    return np.asarray(found / flagged)[..., last_tied]


def known_cases(holdout: Holdout, graded: GradingSet, late: Sequence[Item]) -> list[Item]:
    """Outcomes of this class alone say nothing of precision, but they do show recall.

    A case that a person caught may have no outcome, so those of that time come too.
    """
    name, task = holdout.settings.class_of_interest, graded.task
    cases = [item for item, is_case in zip(late, is_of(late, name, task), strict=True) if is_case]
    if graded.graded_on != "audits" or len(cases := cases[-MOST_OTHER_LABELS:]) < FEWEST:
        return []
    asked = [item for item in holdout.store.asked_since(cases[0].seen_at) if not has_outcome(item)]
    return cases + [asked[row] for row in np.flatnonzero(is_of(asked, name, task))]


def report_on_class(
    holdout: Holdout,
    graded: GradingSet,
    guesses: Guesses,
    cases: Sequence[Item],
    recent: Sequence[Item],
    streams: Sequence[Predictions],
    widening: float,
) -> ClassOfInterest | None:
    """`guesses` cover the graded items and the `cases`, and `streams` the `recent` rows."""
    settings, task = holdout.settings, graded.task
    if (name := settings.class_of_interest) is None:
        return None
    sample, is_true = graded.sample(guesses), is_of(graded.items, name, task)
    reason = sample.reason
    if reason is None and is_true.sum() < FEWEST:
        reason = f"{is_true.sum()} of {len(sample.answered):,} random answers are of this class"
    if reason is None and len(cases) < 2 * is_true.sum():
        cases = []
    # People are shown the likeliest cases, so recall lies between having theirs and not.
    is_outcome = np.array(list(map(has_outcome, cases)), bool)

    def ranking(
        guesses: Guesses, latest: Sequence[Guesses], widening: float, factors: Sequence[float]
    ) -> Ranking:
        scores, of_cases = (
            np.array([guesses.get(item.id, Guess()).interest for item in items])
            for items in (graded.items, cases)
        )
        of_stream = np.array([[guess.interest for guess in each.values()] for each in latest])

        def share(hits: Bools | Floats) -> Estimate | None:
            return share_estimate(hits, np.ones(len(hits)), widening=widening)

        def cut_off(at: float) -> CutOff:
            near = [at * each / (1 - at + at * each) for each in factors]
            recalls = [
                share(some >= each) for some in (of_cases, of_cases[is_outcome]) for each in near
            ]
            flagged = [share(np.mean(of_stream >= each, axis=0)) for each in near if latest]
            return CutOff(
                cut_off=at,
                precision=_spanning(
                    sample.precision(scores >= each, is_true, widening) for each in near
                ),
                recall=_spanning(recalls)
                or _spanning(sample.recall(scores >= each, is_true, widening) for each in near),
                flagged=_spanning([*flagged, *(share(row >= at) for row in of_stream)]),
            )

        average = None if reason else _average_precision(sample, scores, is_true, widening)
        return Ranking(average_precision=average, cut_offs=list(map(cut_off, CUT_OFFS)))

    prior = None
    if settings.prior_field is not None:
        theirs = prior_guesses(settings, task, [*graded.items, *cases])
        prior = ranking(theirs, [prior_guesses(settings, task, recent)], 1, [1])
    return ClassOfInterest(
        name=task.classes_of(name)[0],
        graded_on=graded.graded_on,
        cases=len(cases) or int(is_true.sum()),
        reason=reason,
        model=ranking(
            guesses, [guesses_of(each, task, name) for each in streams], widening, ODDS_FACTORS
        ),
        prior=prior,
    )


def _spanning(estimates: Iterable[Estimate | None]) -> Estimate | None:
    """The first, with an interval that holds all of theirs."""
    if not (found := list(estimates)) or (first := found[0]) is None:
        return None
    ends = [end for each in found if each for end in (each.low, each.high)]
    return first.model_copy(update={"low": min(ends), "high": max(ends)})


def _average_precision(
    sample: AuditSample, scores: Floats, is_true: Bools, widening: float
) -> Estimate | None:
    """It has the interval of a share of the cases (Boyd, Eng and Page, 2013)."""
    rows, precisions = ~sample.is_open, np.zeros(len(scores))
    precisions[rows] = precisions_at_ranks(scores[rows], is_true[rows], sample.weights)
    return sample.recall(precisions, is_true, widening)
