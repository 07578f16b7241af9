"""Predicting one class an example."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamal.learning.arrays import Bools, Floats, Ints
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.tasks.base import Measure, Targets, single
from streamal.learning.tasks.class_names import TaskWithClasses
from streamal.messages import NONE_OF_THESE, LabelValue, Target


class Classification(TaskWithClasses):
    name, link = "classification", "softmax"
    measure = Measure("accuracy", "Accuracy", is_share=True)

    def resolve(self, label: LabelValue) -> str:
        return self._class_named(single(label))

    def encode(self, label: LabelValue) -> Sequence[float]:
        return [self._index(self.resolve(label))]

    def exported(self, label: LabelValue) -> LabelValue:
        return self._exported_class(single(label))

    def classes_of(self, label: Any) -> list[str]:
        return [name] if isinstance(name := self.meaning(label), str) else []

    def decide(self, distribution: PredictiveDistribution, rows: Ints | slice) -> Targets:
        shares = _probabilities(distribution)[rows]
        if not shares.shape[1]:
            return np.full(len(shares), None)
        return np.array(self.classes, dtype=object)[self._choices(shares)]

    def confidence(self, distribution: PredictiveDistribution, scores: Floats) -> Floats:
        return _probabilities(distribution)[np.arange(len(scores)), self._choices(scores)]

    def has_opinion(self, distribution: PredictiveDistribution) -> Bools | bool:
        shares = _probabilities(distribution)
        return np.asarray(np.ptp(shares, axis=1) > 1e-6) if shares.size else False

    def class_counts(self, distribution: PredictiveDistribution, rows: Bools) -> dict[str, int]:
        shares = _probabilities(distribution)
        if not shares.shape[1]:
            return {}
        counts = np.bincount(self._choices(shares)[rows], minlength=shares.shape[1])
        return dict(zip(self.classes, counts.tolist(), strict=False))

    def score(self, prediction: Target | None, truth: Target) -> float:
        return float(prediction == truth)

    def loss(self, score: float, typical: float) -> float:
        return 1 - score

    def metrics(self) -> "ClassificationMetrics":
        return ClassificationMetrics()

    def histogram(self, counts: Mapping[Target, int]) -> list[tuple[str, int]]:
        named = {str(name): count for name, count in counts.items()}
        return Counter(dict.fromkeys(self.classes, 0) | named).most_common()

    def _choices(self, shares: Floats) -> Ints:
        """The classes with the least expected cost. `classes` may have grown since `shares`."""
        costs = self.costs
        weighted = shares if costs is None else shares * costs[: shares.shape[1]]
        if self._indexes.get(NONE_OF_THESE, np.inf) < shares.shape[1]:
            weighted = weighted.copy()
            weighted[:, self._indexes[NONE_OF_THESE]] = -np.inf
        return np.asarray(weighted.argmax(axis=1))


class ClassificationMetrics:
    """A row with no prediction is wrong."""

    def __init__(self) -> None:
        self._pairs: Counter[tuple[Target | None, Target]] = Counter()
        self._asked: Counter[Target] = Counter()

    def update(
        self, pairs: Sequence[tuple[Target | None, Target]], asked: Sequence[Target]
    ) -> None:
        self._pairs.update(pairs)
        self._asked.update(asked)

    def summary(self) -> dict[str, Any]:
        guessed: Counter[Target | None] = Counter()
        true: Counter[Target] = Counter()
        for (guess, truth), count in self._pairs.items():
            guessed[guess] += count
            true[truth] += count
        hits = {name: self._pairs[name, name] for name in true}
        return {
            "accuracy": ratio(sum(hits.values()), true.total()),
            "balanced_accuracy": ratio(sum(hits[name] / true[name] for name in true), len(true)),
            "classes": summary_by_class(hits, guessed, true, self._asked),
        }


def summary_by_class(
    hits: Mapping[Any, int], guessed: Counter[Any], true: Counter[Any], asked: Counter[Any]
) -> dict[Any, dict[str, float | None]]:
    """The commonest class first."""
    return {
        name: {
            "precision": ratio(hits[name], guessed[name]),
            "recall": hits[name] / count,
            "rows": count,
            "labels": asked[name],
        }
        for name, count in true.most_common()
    }


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _probabilities(distribution: PredictiveDistribution) -> Floats:
    assert distribution.probabilities is not None
    return distribution.probabilities
