"""The quality of the predictions as they were served, from audit items alone.

Other queries are picked for being hard, so accuracy on them says little about the stream.
"""

import math
from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from pydantic import BaseModel, Field

from streamal.config.learner import LearnerSettings
from streamal.learning.evaluation.drift import Drift
from streamal.learning.evaluation.grading import KEPT, latest_period, prior_guesses, served
from streamal.learning.labels.audits import MOST_SKIPPED, AuditRecord, AuditSample
from streamal.learning.labels.items import Change, Item
from streamal.learning.labels.store import LabelStore
from streamal.learning.tasks import Task
from streamal.learning.tasks.estimates import Estimate
from streamal.messages import Target, Time

HISTORY_POINTS = 20
LEAST_A_POINT = 10


class ClassQuality(BaseModel):
    precision: Estimate | None
    recall: Estimate | None


class QualityPoint(Estimate):
    since: Time = Field(description="When its first item was asked about")
    at: Time = Field(description="When its last item was asked about")


class QualityReport(BaseModel):
    since: Time | None = Field(description="When the oldest item in the estimate was asked about")
    until: Time | None = Field(description="When the newest was")
    asked: int = Field(description="Audit items asked about in that time")
    answered: int
    response_rate: float | None
    reason: str | None = Field(description="Why there is no figure, if there is none")
    accuracy: Estimate | None = None
    classes: dict[str, ClassQuality] = {}
    mean_absolute_error: Estimate | None = None
    prior: Estimate | None = Field(
        None, description="The accuracy or error of the model in `prior_field`, on the same items"
    )
    history: list[QualityPoint] = Field([], description="Accuracy or error over time, oldest first")


class Quality:
    def __init__(self, task: Task) -> None:
        self.task = task
        self._audits: OrderedDict[str, tuple[AuditRecord, Target | None]] = OrderedDict()
        """Each with what the user's own model predicted."""
        self._report: QualityReport | None = None

    def note(self, id: str, record: AuditRecord | None, prior: Target | None) -> None:
        """Record an audit item as it now stands, or remove it."""
        self._report = None
        if record is None:
            self._audits.pop(id, None)
            return
        self._audits[id] = record, prior
        if len(self._audits) > KEPT:
            self._audits.popitem(last=False)

    def report(self) -> QualityReport:
        if self._report is None:
            self._report = self._summarise()
        return self._report

    def _summarise(self) -> QualityReport:
        audits = sorted(self._audits.values(), key=lambda each: each[0].at)
        period = latest_period(records := [record for record, _ in audits])
        sample = AuditSample(latest := records[period], self.task)
        report = QualityReport(
            since=latest[0].at if latest else None,
            until=latest[-1].at if latest else None,
            asked=len(latest),
            answered=len(sample.answered),
            response_rate=len(sample.answered) / len(latest) if latest else None,
            reason=sample.reason,
            classes=_by_class(sample),
            history=_history(records[: period.stop], sample),
        )
        setattr(report, self.task.measure.name, sample.estimate())
        # Where that model gave no class it was wrong, as streamal is where it gives none.
        if any(prior is not None for _, prior in audits[period]):
            report.prior = sample.regraded([prior for _, prior in audits[period]]).estimate()
        return report


def _by_class(sample: AuditSample) -> dict[str, ClassQuality]:
    if sample.reason:
        return {}
    names = sample.task.classes_of
    said, true = zip(*((names(r.prediction), names(r.truth)) for r in sample.records), strict=True)
    qualities = {}
    for name in sorted({name for each in said + true for name in each}):
        flagged, has = (np.array([name in each for each in column]) for column in (said, true))
        precision, recall = sample.precision(flagged, has), sample.recall(flagged, has)
        qualities[name] = ClassQuality(precision=precision, recall=recall)
    return qualities


def _history(records: Sequence[AuditRecord], latest: AuditSample) -> list[QualityPoint]:
    starts = [row for row, each in enumerate(records) if each.truth is not None]
    size, points = max(LEAST_A_POINT, math.ceil(len(starts) / HISTORY_POINTS)), []
    # The items that labelers are yet to reach would leave the newest block without a figure.
    for start, end in pairwise([*starts[len(starts) % size :: size], max(starts, default=0) + 1]):
        block = AuditSample(records[start:end], latest.task)
        # A block is too small to show by itself that labelers err, or choose what to answer.
        block.mistaken = latest.mistaken or block.mistaken
        is_doubtful = latest.selection and block.unknown >= MOST_SKIPPED
        if not is_doubtful and (estimate := block.estimate()):
            times = {"since": block.records[0].at, "at": block.records[-1].at}
            points.append(QualityPoint(**times, **dict(estimate)))
    return points


class Monitor:
    """Grades each audit item against the prediction made when it was drawn."""

    def __init__(self, task: Task, settings: LearnerSettings) -> None:
        self._settings = settings
        self.quality, self.drift = Quality(task), Drift(task)

    def record(self, change: Change, task: Task, now: float) -> None:
        """`task` knows the classes by their present names."""
        old, new = (served(item, task) if item else None for item in change)
        if (item := change.after or change.before) is None or old == new:
            return
        self._note(item, new, task)
        is_first_answer = old is None or old.truth is None
        if is_first_answer and new and new.truth is not None and new.prediction is not None:
            self.drift.note_score(task.score(new.prediction, new.truth), now)

    def restore(self, store: LabelStore, task: Task) -> None:
        for item in store.audited(KEPT):
            self._note(item, served(item, task), task)

    def _note(self, item: Item, record: AuditRecord | None, task: Task) -> None:
        prior, self.quality.task = None, task
        if record and self._settings.prior_field and item.example is not None:
            prior = prior_guesses(self._settings, task, [item])[item.id].value
        self.quality.note(item.id, record, prior)
