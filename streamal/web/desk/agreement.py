"""How far each labeler agrees with the others."""

from collections import defaultdict
from itertools import permutations
from statistics import fmean

from pydantic import BaseModel, Field

from streamal.config.settings import Settings
from streamal.learning.tasks import Task
from streamal.storage.ledger.reports import Reports
from streamal.web.desk.second_opinions import is_for_two


class LabelerReport(BaseModel):
    name: str | None
    answers: int
    compared: int = Field(description="Pairs of independent answers to a random item")
    agreement: float | None = Field(
        description="The share of those that match; for regression, their mean distance"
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
