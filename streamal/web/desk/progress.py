"""Whether labeling helps: the figures of the page's second view."""

from collections import Counter, defaultdict
from itertools import permutations
from statistics import fmean

import numpy as np
from pydantic import BaseModel, Field

from streamal.config.base import unit_seconds
from streamal.config.budget import Share
from streamal.config.settings import Settings
from streamal.learning.cutoffs import ConfidenceReport
from streamal.learning.evaluation.current_model import Evaluation
from streamal.learning.evaluation.quality import QualityReport
from streamal.learning.evaluation.rare_class import ClassOfInterest
from streamal.learning.novel_share import NoveltyReport
from streamal.learning.tasks import Task
from streamal.messages import NONE_OF_THESE, Target, Time
from streamal.service.service import Service
from streamal.service.status import Status
from streamal.storage.ledger.reports import Reports
from streamal.web.desk.answers import is_for_two

TIMELINE_SECONDS = 30 * 86400
TIMELINE_STEPS = 60
MAX_LABELERS = 100


class LabelerReport(BaseModel):
    name: str | None
    answers: int
    compared: int = Field(description="Pairs of independent answers to a random item")
    agreement: float | None = Field(
        description="The share of those that match; for regression, their mean distance"
    )


class Tally(BaseModel):
    name: str = Field(description="A class or, for regression, a range of values")
    labels: int


class Spend(BaseModel):
    budget: str = Field(description="Today's. Part of `allowed` may be from an earlier one")
    asked: int
    allowed: float
    examples: int | None = Field(
        description="A share is of these, which this replica has read. "
        "A rate's figures are all replicas', over its last span"
    )


class Moment(BaseModel):
    at: Time
    asked: int = Field(description="Queries since the timeline's start")
    answered: int = Field(description="Those of them that had an answer by then")


class Progress(BaseModel):
    labels: int
    quality: QualityReport = Field(description="Of the predictions as they were served")
    evaluation: Evaluation | None = Field(description="Of today's model, with its learning curve")
    evaluation_reason: str | None = Field(description="Why there is no evaluation")
    evaluating: bool = Field(description="Whether a newer evaluation is being worked out")
    class_of_interest: ClassOfInterest | None
    pinned: bool = Field(description="Whether a pinned model serves, and not the evaluated one")
    confidence: ConfidenceReport | None
    decisions: dict[str, int] = Field(description="This replica's since it started, by who decided")
    novelty: NoveltyReport | None
    none_of_these: int = Field(description="The labels that say that no class fits")
    tallies: list[Tally]
    spend: Spend
    timeline: list[Moment]
    labelers: list[LabelerReport]


def report_progress(service: Service) -> Progress:
    reports, task = service.reports, service.task()
    status, now = service.status(), service.clock()
    counted = tallies(reports, task)
    return Progress(
        labels=status.labels,
        quality=status.quality,
        evaluation=status.evaluation,
        evaluation_reason=status.evaluation_reason,
        evaluating=status.evaluating,
        class_of_interest=status.class_of_interest,
        pinned=status.pinned_version is not None,
        confidence=status.confidence,
        decisions=status.decisions.by if status.decisions else {},
        novelty=status.novelty,
        none_of_these=sum(each.labels for each in counted if each.name == NONE_OF_THESE),
        tallies=counted,
        spend=_spend(service, status, now),
        timeline=_timeline(reports, now),
        labelers=report_labelers(reports, task, service.settings)[:MAX_LABELERS],
    )


def report_labelers(reports: Reports, task: Task, settings: Settings) -> list[LabelerReport]:
    """Busiest first. Answers are compared by meaning, so `Fraud ` agrees with `fraud`.

    Only items that were drawn at random count. Others get a second answer because the first is in
    doubt, and would make careful labelers look careless.
    """
    pairs: defaultdict[str | None, list[float]] = defaultdict(list)
    for id, is_audit, answers in reports.opinions():
        if not (is_audit or is_for_two(id, settings)):
            continue
        meant = [(name, task.meaning(label)) for name, label in answers.items()]
        for (name, own), (_, other) in permutations(meant, 2):
            if own is not None and other is not None:
                pairs[name].append(task.score(own, other))
    return [
        LabelerReport(
            name=name,
            answers=count,
            compared=len(pairs[name]),
            agreement=fmean(pairs[name]) if pairs[name] else None,
        )
        for name, count in sorted(reports.answer_counts().items(), key=lambda each: -each[1])
    ]


def tallies(reports: Reports, task: Task) -> list[Tally]:
    counts: Counter[Target] = Counter()
    for label, count in reports.label_counts():
        if (meaning := task.meaning(label)) is not None:
            counts[meaning] += count
    return [Tally(name=name, labels=count) for name, count in task.histogram(counts)]


def _spend(service: Service, status: Status, now: float) -> Spend:
    budget = service.settings.budget
    if isinstance(budget, Share):
        asked, allowed = status.asked, status.budget_earned
        return Spend(budget=str(budget), asked=asked, allowed=allowed, examples=status.examples)
    asked = service.reports.budgeted_since(now - unit_seconds(budget.unit))
    return Spend(budget=str(budget), asked=asked, allowed=budget.count, examples=None)


def _timeline(reports: Reports, now: float) -> list[Moment]:
    start = reports.first_asked_at(now - TIMELINE_SECONDS)
    if start is None:
        return []
    step = max(now - start, 1) / TIMELINE_STEPS
    added = np.zeros((TIMELINE_STEPS + 1, 2), int)
    for *periods, count in reports.queries_by_period(start, step):
        for line, period in enumerate(periods):
            if period is not None:
                added[min(period + 1, TIMELINE_STEPS), line] += count
    return [
        Moment(at=start + number * step, asked=asked, answered=answered)
        for number, (asked, answered) in enumerate(added.cumsum(axis=0).tolist())
    ]
