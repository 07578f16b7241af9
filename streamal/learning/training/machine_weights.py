"""How much each machine labeler's answers weigh, against a person's."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence

import numpy as np

from streamal.learning.labels.answers import Answer
from streamal.learning.labels.items import Change, Item
from streamal.learning.tasks import Task
from streamal.messages import DISPUTED, Target

COMPARED = 300
"""Agreement is measured on this many of the latest items that both have answered."""
PRIOR_KAPPA, PRIOR_ITEMS = 0.6, 2
"""The kappa that is assumed before any comparison, and how many items that guess is worth."""
LEAST_KAPPA = 0.2
"""Below this a labeler is no better than chance, and its answers are not learned."""
LEAST_FORECASTS, LEAST_LEARNABLE = 30, 0.1
"""After so many forecasts, a labeler needs this kappa with the model's predictions.

This finds random answers sooner than a comparison with people's few labels would.
"""
MOST_WORTH = 300
"""A machine's errors are systematic, so all its answers are worth at most so many of people's."""
TOLERANCE = 1.5
"""Labels are learned again once their weight is off by this factor."""

Pair = tuple[Target, Target]
Weights = dict[str | None, float]


class MachineWeights:
    """A labeler's weight is the square of Cohen's kappa with people, taken on the safe side."""

    def __init__(self) -> None:
        self._pairs: defaultdict[str | None, dict[str, Pair]] = defaultdict(dict)
        self._forecasts: dict[str | None, deque[Pair]] = {}
        self._counts: Counter[str | None] = Counter()
        self._news: Counter[str | None] = Counter()
        self._kappas: Weights = {}

    def record(self, change: Change, task: Task) -> None:
        for item, step in zip(change, (-1, 1), strict=True):
            machines = [each for each in item.answers if each.source == "machine"] if item else ()
            for answer in machines:
                assert item is not None
                self._counts[answer.labeler] += step * (answer is item.answer)
                self._compare(item, answer, task, is_current=step > 0)

    def note_forecast(self, labeler: str | None, answer: Target, prediction: Target) -> None:
        """Take the model's prediction for an item from before it learned the machine's answer."""
        forecasts = self._forecasts.setdefault(labeler, deque(maxlen=COMPARED))
        forecasts.append((answer, prediction))
        self._news[labeler] += 1
        if self._news[labeler] * 10 > len(forecasts):
            del self._news[labeler]
            self._kappas.pop(labeler, None)

    def current(self, task: Task) -> Weights:
        for labeler in self._counts.keys() - self._kappas.keys():
            self._kappas[labeler] = _trust(
                list(self._pairs[labeler].values()), list(self._forecasts.get(labeler, ())), task
            )
        return {
            labeler: kappa**2 * min(MOST_WORTH / max(self._counts[labeler], 1), 1)
            for labeler, kappa in self._kappas.items()
        }

    def _compare(self, item: Item, answer: Answer, task: Task, is_current: bool) -> None:
        """A disputed item was picked for being wrong, and says nothing of the labeler's others."""
        if item.is_machine_labelled or (item.query and item.query.reason == DISPUTED):
            return
        pairs, own, true = (
            self._pairs[answer.labeler],
            *map(task.meaning, (answer.label, item.label)),
        )
        pairs.pop(item.id, None)
        if is_current and own is not None and true is not None:
            pairs[item.id] = own, true
            if len(pairs) > COMPARED:
                del pairs[next(iter(pairs))]
        self._kappas.pop(answer.labeler, None)


def differ(learned: Mapping[str | None, float], current: Weights) -> bool:
    return any(
        max(weight, current[labeler]) > TOLERANCE * min(weight, current[labeler])
        for labeler, weight in learned.items()
    )


def _trust(with_people: Sequence[Pair], with_model: Sequence[Pair], task: Task) -> float:
    """The kappa with people, on the safe side. It is 0 for answers that no model can learn."""
    if len(with_model) >= LEAST_FORECASTS:
        kappa, error = _kappa(with_model, task)
        if -math.inf < kappa - error < LEAST_LEARNABLE:
            return 0.0
    kappa, error = _kappa(with_people, task)
    count = len(with_people) if error < math.inf else 0
    mean = (count * kappa + PRIOR_ITEMS * PRIOR_KAPPA) / (count + PRIOR_ITEMS)
    trust = mean - 0.5 / math.sqrt(count + PRIOR_ITEMS)
    return trust if trust >= LEAST_KAPPA else 0.0


def _kappa(pairs: Sequence[Pair], task: Task) -> tuple[float, float]:
    """Cohen's kappa with its standard error, which is infinite if the pairs are all alike."""

    def errors(shift: int) -> list[float]:
        """With a shift, each answer is set against that for another item."""
        scores = (task.score(pairs[at - shift][0], other) for at, (_, other) in enumerate(pairs))
        return [1 - score if task.measure.is_share else score for score in scores]

    by_chance = [error for shift in range(1, min(len(pairs), 6)) for error in errors(shift)]
    if not any(by_chance):
        return 0.0, math.inf
    usual = np.mean(by_chance)
    return float(1 - np.mean(errors(0)) / usual), float(
        np.std(by_chance) / usual / len(pairs) ** 0.5
    )
