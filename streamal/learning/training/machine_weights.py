"""How far each machine labeler is trusted. The model then weighs them all against people."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from streamal.learning.labels.answers import Answer
from streamal.learning.labels.items import Change, Item
from streamal.learning.tasks import Task
from streamal.messages import DISPUTED, Target

COMPARED = 300
"""Agreement is measured on this many of the latest items that both have answered."""
PRIOR_KAPPA, PRIOR_ITEMS = 0.6, 4
"""The kappa that is assumed before any comparison, and how many items that guess is worth."""
LEAST_KAPPA = 0.2
"""Below this a labeler is no better than chance, and its answers are not learned."""
TOLERANCE = 1.5
"""Labels are learned again once their weight is off by this factor."""

Pair = tuple[Target, Target]
Weights = dict[str | None, float]


class MachineWeights:
    """Trust is full at first, and falls as Cohen's kappa with people falls below `PRIOR_KAPPA`."""

    def __init__(self) -> None:
        self._pairs: defaultdict[str | None, dict[str, Pair]] = defaultdict(dict)
        self._trusts: Weights = {}

    def record(self, change: Change, task: Task) -> None:
        for item, step in zip(change, (-1, 1), strict=True):
            machines = [each for each in item.answers if each.source == "machine"] if item else ()
            for answer in machines:
                assert item is not None
                self._compare(item, answer, task, is_current=step > 0)

    def current(self, task: Task) -> Weights:
        for labeler in self._pairs.keys() - self._trusts.keys():
            self._trusts[labeler] = _trust(list(self._pairs[labeler].values()), task)
        return dict(self._trusts)

    def _compare(self, item: Item, answer: Answer, task: Task, is_current: bool) -> None:
        """A disputed item was picked for being wrong, and says nothing of the labeler's others."""
        pairs = self._pairs[answer.labeler]
        if item.is_machine_labelled or (item.query and item.query.reason == DISPUTED):
            return
        own, true = map(task.meaning, (answer.label, item.label))
        pairs.pop(item.id, None)
        if is_current and own is not None and true is not None:
            pairs[item.id] = own, true
            if len(pairs) > COMPARED:
                del pairs[next(iter(pairs))]
        self._trusts.pop(answer.labeler, None)


def differ(learned: Mapping[str | None, float], current: Weights) -> bool:
    return any(
        max(weight, current[labeler]) > TOLERANCE * min(weight, current[labeler])
        for labeler, weight in learned.items()
    )


def _trust(pairs: Sequence[Pair], task: Task) -> float:
    def errors(shift: int) -> list[float]:
        """With a shift, each answer is set against that for another item."""
        scores = (task.score(pairs[at - shift][0], other) for at, (_, other) in enumerate(pairs))
        return [1 - score if task.measure.is_share else score for score in scores]

    by_chance = [error for shift in range(1, min(len(pairs), 6)) for error in errors(shift)]
    if not any(by_chance):
        return 1.0
    kappa = float(1 - np.mean(errors(0)) / np.mean(by_chance))
    mean = (len(pairs) * kappa + PRIOR_ITEMS * PRIOR_KAPPA) / (len(pairs) + PRIOR_ITEMS)
    at_least = mean - 0.5 / (len(pairs) + PRIOR_ITEMS) ** 0.5
    return min(mean / PRIOR_KAPPA, 1) ** 2 if at_least >= LEAST_KAPPA else 0.0
