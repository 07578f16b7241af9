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
LEAST_KAPPA = 0.1
"""Below this a labeler is no better than chance, and its answers are not learned."""
LEAST_FORECASTS, PROVEN_KAPPA = 20, 0.4
"""After so many forecasts, a labeler must agree with them beyond chance, or so well with people.

This finds random answers sooner than people's few labels would. With none, nothing is at stake.
"""
TOLERANCE = 1.5
"""Labels are learned again once their weight is off by this factor."""

Pair = tuple[Target, Target]
Weights = dict[str | None, float]


class MachineWeights:
    """Trust is full at first, and falls as Cohen's kappa with people falls below `PRIOR_KAPPA`."""

    def __init__(self) -> None:
        self._pairs: defaultdict[str | None, dict[str, Pair]] = defaultdict(dict)
        self._forecasts: dict[str | None, list[Pair]] = {}
        self._trusts: Weights = {}
        self._has_people = False

    def record(self, change: Change, task: Task) -> None:
        self._has_people |= bool(
            (after := change.after) and after.answer and not after.is_machine_labelled
        )
        for item, step in zip(change, (-1, 1), strict=True):
            machines = [each for each in item.answers if each.source == "machine"] if item else ()
            for answer in machines:
                assert item is not None
                self._compare(item, answer, task, is_current=step > 0)

    def note_forecast(self, labeler: str | None, answer: Target, prediction: Target) -> None:
        """Take the model's prediction for an item from before it learned the machine's answer."""
        forecasts = self._forecasts.setdefault(labeler, [])
        forecasts.append((answer, prediction))
        if len(forecasts) % LEAST_FORECASTS == 0:
            self._forecasts[labeler] = forecasts[-COMPARED:]
            self._trusts.pop(labeler, None)

    def current(self, task: Task) -> Weights:
        for labeler in self._pairs.keys() - self._trusts.keys():
            forecasts = self._forecasts.get(labeler, []) if self._has_people else []
            self._trusts[labeler] = _trust(list(self._pairs[labeler].values()), forecasts, task)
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


def _trust(with_people: Sequence[Pair], with_model: Sequence[Pair], task: Task) -> float:
    kappa, error = _kappa(with_people, task)
    count = len(with_people) if error < np.inf else 0
    mean = (count * kappa + PRIOR_ITEMS * PRIOR_KAPPA) / (count + PRIOR_ITEMS)
    at_least = mean - 0.5 / (count + PRIOR_ITEMS) ** 0.5
    if len(with_model) >= LEAST_FORECASTS and at_least < PROVEN_KAPPA:
        kappa, error = _kappa(with_model, task)
        if kappa < 2 * error < np.inf:
            return 0.0
    return min(mean / PRIOR_KAPPA, 1) ** 2 if at_least >= LEAST_KAPPA else 0.0


def _kappa(pairs: Sequence[Pair], task: Task) -> tuple[float, float]:
    """Cohen's kappa with its standard error, which is infinite if the pairs are all alike."""

    def errors(shift: int) -> list[float]:
        """With a shift, each answer is set against that for another item."""
        scores = (task.score(pairs[at - shift][0], other) for at, (_, other) in enumerate(pairs))
        return [1 - score if task.measure.is_share else score for score in scores]

    by_chance = [error for shift in range(1, min(len(pairs), 6)) for error in errors(shift)]
    if not any(by_chance):
        return 0.0, np.inf
    usual = float(np.mean(by_chance))
    return 1 - float(np.mean(errors(0))) / usual, float(np.std(by_chance)) / usual / len(
        pairs
    ) ** 0.5
