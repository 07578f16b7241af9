"""Which labels may grade a model, and its predictions of them when it has not seen them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple, Self

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.evaluation.holdout import Holdout, shuffled
from streamal.learning.labels.audits import FEWEST, AuditRecord, AuditSample
from streamal.learning.labels.items import Item
from streamal.learning.models.priors.field import FieldReader, discover_classes
from streamal.learning.predictions import Predictions
from streamal.learning.tasks import Task, build_task
from streamal.messages import Target

FEWEST_GRADED = 10
KEPT = 5000
"""The audit items remembered, answered or not."""
WINDOW = 400
"""The newest answered ones that make up an estimate."""
MOST_OUTCOMES, MOST_OTHER_LABELS = 10_000, 1000
HELD_OUT_SHARE = 0.06
"""A fold's model lacks at most this share of the labels, so that it is nearly the live one."""
MOST_FOLDS = 10
WIDENING = 1.15, 0.75
"""Cross-validated scores are not independent, and a fold's model is not quite the live one. The
usual interval is widened by a factor, plus this much times the graded share of the labels."""

GradedOn = Literal["audits", "outcomes", "labels"]


class Guess(NamedTuple):
    value: Target | None = None
    confidence: float = 0.0
    interest: float = 0.0
    """The probability of the class of interest."""


Guesses = Mapping[str, Guess]
"""By item id."""


def guesses_of(predictions: Predictions, task: Task, interest: str | None) -> Guesses:
    """`task` gives the classes their present names."""
    columns = np.array(
        [task.meaning(name) == task.meaning(interest) for name in predictions.classes]
    )
    chances = np.zeros(len(predictions))
    if interest is not None and predictions.probabilities is not None and columns.any():
        chances = np.nan_to_num(predictions.probabilities[:, columns].sum(axis=1))
    found = map(Guess, map(task.meaning, predictions.values), predictions.confidence, chances)
    return dict(zip(map(str, predictions.ids), found, strict=True))


def prior_guesses(settings: LearnerSettings, task: Task, items: Sequence[Item]) -> Guesses:
    """What the user's own model predicted: its likeliest class, unless `costs` are set."""
    interest, examples = settings.class_of_interest, [item.example or {} for item in items]
    own = build_task(
        settings.model_copy(update={} if settings.costs else {"class_of_interest": None})
    )
    for label in (*task.classes, *(item.label for item in items), interest):
        if label is not None and own.meaning(label) is not None:
            own.encode(label)
    discover_classes(settings, own, examples)
    outputs, is_given = FieldReader.of(settings, own).read(examples)
    values = own.decide(PredictiveDistribution(outputs, outputs.sum(axis=1)), slice(None))
    chances = outputs[:, np.flatnonzero(np.isin(own.classes, own.classes_of(interest)))].sum(axis=1)
    return {
        item.id: Guess(task.meaning(value) if given else None, interest=chance)
        for item, value, given, chance in zip(items, values, is_given, chances, strict=True)
    }


def served(item: Item, task: Task) -> AuditRecord | None:
    """An item grades nothing that was served unless it was audited once there was a model."""
    if item.query is None or (audit := item.query.audit) is None:
        return None
    is_graded = audit.prediction is not None or (audit.had_labels and task.measure.is_share)
    return AuditRecord.of(item, task) if is_graded else None


def latest_period(records: Sequence[AuditRecord]) -> slice:
    """The records of an estimate. Where outcomes answer them, the newest are not due yet."""
    answered = {row: each for row, each in enumerate(records) if each.truth is not None}
    outcomes, stop = [each for each in answered.values() if each.is_outcome], len(records)
    if not all(each.is_volunteered for each in outcomes):
        stop = max(row for row, each in answered.items() if not each.is_volunteered) + 1
    elif 2 * len(outcomes) > len(answered):
        stop = max(answered) + 1
    rows = [row for row in answered if row < stop]
    return slice(rows[-WINDOW] if len(rows) > WINDOW else 0, stop)


def can_grade(item: Item, task: Task) -> bool:
    return not item.is_machine_labelled and task.meaning(item.label) is not None


def has_outcome(item: Item) -> bool:
    return item.answer is not None and item.answer.source == "outcome"


def without_one_sided(items: Sequence[Item], task: Task) -> list[Item]:
    """Outcomes that are all of one class came because of it."""
    found = {each.id: each.label for each in items if has_outcome(each) and not each.is_sampled}
    is_one_sided = len(set(map(task.meaning, found.values()))) == 1
    return [item for item in items if not (is_one_sided and item.id in found)]


@dataclass(frozen=True)
class GradingSet:
    """Items, oldest first. Audit items need not have an answer."""

    task: Task
    items: Sequence[Item]
    graded_on: GradedOn

    @classmethod
    def of_audits(cls, audits: Iterable[Item], task: Task) -> Self:
        """One model is as good on the items that labelers are yet to reach, if those are few."""
        items = [item for item in audits if item.example is not None]
        items = items[latest_period([AuditRecord.of(item, task) for item in items])]
        end = max((row + 1 for row, item in enumerate(items) if can_grade(item, task)), default=0)
        return cls(task, items[:end] if 2 * end > len(items) else items, "audits")

    @classmethod
    def of_stream(cls, audits: Sequence[Item], labelled: Sequence[Item], task: Task) -> Self:
        """The audit items, unless far more outcomes came whatever their class.

        Those are the ones that were drawn at random, or all of them if every example gets one.
        """
        of_audits, labelled = cls.of_audits(audits, task), [*filter(_is_late, labelled)]
        drawn = [item for item in labelled if any(each.is_sampled for each in item.answers)]
        for items in (labelled, drawn):
            if len(items) <= 2 * sum(can_grade(item, task) for item in of_audits.items):
                break
            among = [
                each for each in audits if items[0].seen_at <= each.seen_at <= items[-1].seen_at
            ]
            if items is drawn or _is_complete(items, among, task):
                by_id = {item.id: item for item in (*items, *among) if can_grade(item, task)}
                return cls(task, sorted(by_id.values(), key=lambda item: item.seen_at), "outcomes")
        return of_audits

    @classmethod
    def of_any_labels(cls, holdout: Holdout, task: Task) -> Self:
        """A random sample of the labels, which need not be like the stream."""
        found = _gradable(holdout, shuffled(holdout.store.labelled_ids()), task)
        items = sorted(islice(found, MOST_OTHER_LABELS), key=lambda item: item.seen_at)
        return cls(task, without_one_sided(items, task), "labels")

    def sample(self, guesses: Guesses) -> AuditSample:
        records = []
        for item in self.items:
            if item.label is not None and self.task.meaning(item.label) is not None:
                self.task.encode(item.label)  # the intervals depend on the number of classes
            record, guess = AuditRecord.of(item, self.task), guesses.get(item.id, Guess())
            # How much surer of it the served model was than of its batch has a mean of 0.
            mean = guess.confidence - (record.confidence - record.mean_confidence)
            if self.graded_on != "audits":
                record, mean = record._replace(chance=1), guess.confidence
            record = record._replace(prediction=guess.value, confidence=guess.confidence)
            records.append(record._replace(mean_confidence=mean))
        return AuditSample(records, self.task, of_one_model=True)

    def widening(self, labels: int) -> float:
        graded = sum(can_grade(item, self.task) for item in self.items)
        return WIDENING[0] + WIDENING[1] * min(graded / labels, 1)

    def cross_predict(
        self,
        holdout: Holdout,
        ids: Sequence[str],
        others: Sequence[Item] = (),
        recent: Sequence[Item] = (),
    ) -> tuple[Guesses, list[Predictions]]:
        """Predict each item, and `others`, by a model that has learned `ids` less its fold.

        Gives each fold's predictions of the `recent` rows too.
        """
        wanted = list(dict.fromkeys(item.id for item in (*self.items, *others)))
        seen, most = len(set(wanted).intersection(ids)), MOST_FOLDS // (1 + (len(ids) > 5 * WINDOW))
        count = min(max(math.ceil(seen / (HELD_OUT_SHARE * len(ids))), 1), most, len(wanted))
        guesses, streams, last = dict[str, Guess](), [], None
        folds = [wanted[fold::count] for fold in range(count)]
        for pipeline, predictions in holdout.cross_val_predict(ids, folds):
            guesses |= guesses_of(predictions, self.task, holdout.settings.class_of_interest)
            if recent and pipeline is not last:
                streams.append(holdout.predict(last := pipeline, recent))
        return guesses, streams


def late_labels(holdout: Holdout, task: Task) -> list[Item]:
    """The latest items with an outcome or a sampled answer, oldest first."""
    ids = filter(set(holdout.store.outcome_ids()).__contains__, holdout.store.labelled_ids()[::-1])
    found = filter(_is_late, _gradable(holdout, list(ids), task))
    return list(islice(found, MOST_OUTCOMES))[::-1]


def _gradable(holdout: Holdout, ids: Sequence[str], task: Task) -> Iterable[Item]:
    return (item for batch in holdout.batches(ids) for item in batch if can_grade(item, task))


def _is_late(item: Item) -> bool:
    return has_outcome(item) or any(each.is_sampled for each in item.answers)


def _is_complete(outcomes: Sequence[Item], audits: Sequence[Item], task: Task) -> bool:
    """Whether every audit item of their time has one, and they are as many as the examples."""
    examples = sum(1 / AuditRecord.of(item, task).chance for item in audits)
    return len(audits) >= FEWEST and all(map(_is_late, audits)) and len(outcomes) > examples / 2
