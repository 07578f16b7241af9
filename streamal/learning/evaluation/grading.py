"""The labels on which a model is graded, and its predictions of them when it has not seen them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtrit

from streamal.learning.arrays import Floats
from streamal.learning.evaluation.holdout import Holdout, shuffled
from streamal.learning.labels.items import Item
from streamal.learning.monitoring.quality import KEPT, WINDOW
from streamal.learning.tasks import GradedSample, Task, build_task
from streamal.learning.tasks.estimates import Estimate, effective_count
from streamal.messages import Target

HELD_OUT_SHARE = 0.06
"""A fold's model lacks at most this share of the labels, so that it is nearly the live one."""
MOST_FOLDS = 10
WIDENING = 1.25
"""Cross-validated scores are not independent, as each item also trains the other folds' models
and has steered later queries. The usual interval is too narrow for them."""
MOST_OTHER_LABELS = 1000


@dataclass(frozen=True)
class GradingSet:
    """Items that a person or an outcome has labelled, oldest first."""

    task: Task
    items: Sequence[Item]
    weights: Floats
    is_audit: bool

    @classmethod
    def of_audits(cls, holdout: Holdout) -> Self:
        """Each stands for the inverse of its chance of being drawn."""
        task = build_task(holdout.settings)
        items = [item for item in holdout.store.audited(KEPT) if _can_grade(item, task)][-WINDOW:]
        chances = [
            item.query.audit.probability for item in items if item.query and item.query.audit
        ]
        return cls(task, items, 1 / np.array(chances), is_audit=True)

    @classmethod
    def of_any_labels(cls, holdout: Holdout) -> Self:
        """A random sample of the labels, which need not be like the stream."""
        task, items = build_task(holdout.settings), list[Item]()
        for batch in holdout.batches(shuffled(holdout.store.labelled_ids())):
            items += [item for item in batch if _can_grade(item, task)]
            if len(items) >= MOST_OTHER_LABELS:
                break
        items = sorted(items[:MOST_OTHER_LABELS], key=lambda item: item.seen_at)
        return cls(task, items, np.ones(len(items)), is_audit=False)

    def __len__(self) -> int:
        return len(self.items)

    def since(self, start: int) -> Self:
        return replace(self, items=self.items[start:], weights=self.weights[start:])

    def cross_predict(self, holdout: Holdout, ids: Sequence[str]) -> list[Target | None]:
        """Predict each item by a model that has learned `ids`, less the item's own fold."""
        learned = set(ids)
        seen = sum(item.id in learned for item in self.items)
        folds = min(max(math.ceil(seen / (HELD_OUT_SHARE * len(ids))), 1), MOST_FOLDS, len(self))
        own = [item.id for item in self.items]
        found: dict[str | None, Target | None] = {}
        for _, each in holdout.cross_val_predict(ids, [own[fold::folds] for fold in range(folds)]):
            found.update(zip(each.ids, each.values, strict=True))
        # Other settings may spell the classes otherwise.
        return [self.task.meaning(found.get(id)) for id in own]

    def scores(self, predictions: Sequence[Target | None]) -> Floats:
        return np.array(list(map(self.task.score, predictions, self._truths)))

    def estimate(self, predictions: Sequence[Target | None]) -> Estimate | None:
        found = self.task.estimate(GradedSample(predictions, self._truths, self.weights))
        if found is None:
            return None
        low, high = (
            found.value + WIDENING * (end - found.value) for end in (found.low, found.high)
        )
        top = 1 if self.task.measure.is_share else math.inf
        return found.model_copy(update={"low": max(low, 0.0), "high": float(min(high, top))})

    def mean_difference(self, differences: Floats) -> Estimate:
        """Student's interval for the mean of a difference between scores on the same items."""
        weights = self.weights
        count = max(effective_count(weights), 2)
        mean = float(np.average(differences, weights=weights))
        variance = float(np.average((differences - mean) ** 2, weights=weights))
        # One more item of difference, since agreeing on a few does not prove two models equal.
        variance += self.task.measure.is_share / count
        half = float(stdtrit(count - 1, 0.975)) * math.sqrt(variance / (count - 1))
        return Estimate(value=mean, low=mean - half, high=mean + half, count=len(self))

    @property
    def _truths(self) -> list[Target]:
        return [
            truth for item in self.items if (truth := self.task.meaning(item.label)) is not None
        ]


def _can_grade(item: Item, task: Task) -> bool:
    return not item.is_machine_labelled and task.meaning(item.label) is not None
