"""Predicting several classes an example, or none."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamal.learning.arrays import Bools, Floats, Ints
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.tasks.base import Measure, Targets
from streamal.learning.tasks.class_names import TaskWithClasses, class_key, refuse_positions
from streamal.learning.tasks.classification import ratio, summary_by_class
from streamal.messages import NONE_OF_THESE, LabelValue, OneLabel, Target


class Multilabel(TaskWithClasses):
    """Each class has a probability of its own. A row's accuracy is its Jaccard index."""

    name, link = "multilabel", "sigmoid"
    measure = Measure("accuracy", "Accuracy", is_share=True)

    def resolve(self, label: LabelValue) -> tuple[str, ...]:
        refuse_positions(_listed(label))
        names = [self._class_named(each) for each in _listed(label)]
        if not self._indexes.keys() >= set(names):  # new classes must also fit the limit together
            trial = self.copy()
            names = [trial.classes[trial._index(trial._class_named(each))] for each in names]
        return tuple(sorted(set(names)))

    def encode(self, label: LabelValue) -> Sequence[float]:
        return [self._index(name) for name in self.resolve(label)]

    def exported(self, label: LabelValue) -> LabelValue:
        return list(dict.fromkeys(map(self._exported_class, _listed(label))))

    def classes_of(self, label: Any) -> list[str]:
        return list(_names(self.meaning(label)))

    def decide(self, distribution: PredictiveDistribution, rows: Ints | slice) -> Targets:
        chosen = self._chosen(distribution)[rows]
        values = np.empty(len(chosen), object)
        for row, has in enumerate(chosen):
            values[row] = sorted(self.classes[index] for index in np.flatnonzero(has))
        return values

    def confidence(self, distribution: PredictiveDistribution, scores: Floats) -> Floats:
        shares = distribution.probabilities
        chosen = self._chosen(replace(distribution, probabilities=scores))
        assert shares is not None
        return np.asarray(np.where(chosen, shares, 1 - shares).prod(axis=1))

    def class_counts(self, distribution: PredictiveDistribution, rows: Bools) -> dict[str, int]:
        counts = self._chosen(distribution)[rows].sum(axis=0)
        return dict(zip(self.classes, counts.tolist(), strict=False))

    def score(self, prediction: Target | None, truth: Target) -> float:
        return _jaccard(prediction, truth)

    def loss(self, score: float, typical: float) -> float:
        return 1 - score

    def metrics(self) -> "MultilabelMetrics":
        return MultilabelMetrics()

    def histogram(self, counts: Mapping[Target, int]) -> list[tuple[str, int]]:
        totals = Counter(dict.fromkeys(self.classes, 0))
        for target, count in counts.items():
            totals.update(dict.fromkeys(_names(target) or ["(none)"], count))
        return totals.most_common()

    def _chosen(self, distribution: PredictiveDistribution) -> Bools:
        """A class is predicted where missing it is expected to cost more than a false alarm.

        If none is, the likeliest class still is where it is likelier than having no class.
        """
        shares, costs = distribution.probabilities, self.costs
        assert shares is not None
        chosen = (shares if costs is None else shares * costs[: shares.shape[1]]) > 1 - shares
        if distribution.empty is not None:
            rows = np.flatnonzero(~chosen.any(axis=1) & (shares.max(axis=1) > distribution.empty))
            chosen[rows, shares[rows].argmax(axis=1)] = True
        return chosen


class MultilabelMetrics:
    """A row with no prediction has missed all of its classes."""

    def __init__(self) -> None:
        self._rows, self._scores = 0, 0.0
        self._hits, self._guessed, self._true, self._asked = (Counter[str]() for _ in range(4))

    def update(
        self, pairs: Sequence[tuple[Target | None, Target]], asked: Sequence[Target]
    ) -> None:
        for prediction, truth in pairs:
            guessed, true = _names(prediction), _names(truth)
            self._hits.update(name for name in guessed if name in true)
            self._guessed.update(guessed)
            self._true.update(true)
            self._scores += _jaccard(prediction, truth)
        self._rows += len(pairs)
        self._asked.update(name for label in asked for name in _names(label))

    def summary(self) -> dict[str, Any]:
        hits, guessed, true = self._hits, self._guessed, self._true
        f1_scores = [2 * hits[name] / count for name, count in (guessed + true).items()]
        return {
            "micro_f1": ratio(2 * hits.total(), guessed.total() + true.total()),
            "macro_f1": ratio(sum(f1_scores), len(f1_scores)),
            "accuracy": ratio(self._scores, self._rows),
            "classes": summary_by_class(hits, guessed, true, self._asked),
        }


def _listed(label: LabelValue) -> Sequence[OneLabel]:
    """Here the empty list says that no class fits, so that answer needs no class of its own."""
    labels = label if isinstance(label, list | tuple) else [label]
    return [each for each in labels if class_key(each) != NONE_OF_THESE]


def _names(target: Target | None) -> Collection[str]:
    return target if isinstance(target, list | tuple) else ()


def _jaccard(prediction: Target | None, truth: Target) -> float:
    guessed, true = set(_names(prediction)), set(_names(truth))
    if prediction is None:
        return 0.0
    return len(guessed & true) / len(guessed | true) if guessed or true else 1.0
