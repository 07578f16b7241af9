"""A batch's predictions, kept as arrays until somebody needs them one by one."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from streamal.learning.arrays import Bools, Floats, Ints
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.priors.base import PooledDistribution
from streamal.learning.tasks import Task
from streamal.messages import Prediction, Target


class Predictions:
    """Iterate for `Prediction` messages, or read `values` and `probabilities` whole."""

    def __init__(
        self,
        distribution: PredictiveDistribution,
        task: Task,
        ids: Sequence[str | None] | None = None,
        model_version: int = 0,
        *,
        has_labels: bool,
    ) -> None:
        self.distribution, self._task, self.model_version = distribution, task, model_version
        self.classes = tuple(task.classes)
        self.has_labels = has_labels
        self.is_sound = sound_rows(distribution)
        """False where the model failed."""
        self.made = self.is_sound if has_labels else self.is_sound & _is_known(distribution, task)
        """False where there is no prediction: nothing is known yet, or the model failed."""
        self.ids = [None] * len(self.made) if ids is None else ids
        self.queried: dict[int, str] = {}
        """The rows that were asked about, with their queries' ids."""

    def __len__(self) -> int:
        return len(self.made)

    def __iter__(self) -> Iterator[Prediction]:
        return (Prediction(**row) for row in self.as_dicts())

    def __getitem__(self, row: int) -> Prediction:
        return Prediction(**self.as_dicts(np.array([range(len(self))[row]]))[0])

    def __repr__(self) -> str:
        return f"Predictions({self.values_at(slice(10))}{' …' if len(self) > 10 else ''})"

    @property
    def probabilities(self) -> Floats | None:
        """One column for each of `classes`."""
        return self.distribution.probabilities

    @cached_property
    def confidence(self) -> Floats:
        """The probability of the likeliest label. It is 0 for numbers, and for no prediction."""
        if (shares := self.probabilities) is None:
            return np.zeros(len(self))
        if self.distribution.is_multilabel:
            shares = np.maximum(shares, 1 - shares).prod(axis=1, keepdims=True)
        return np.where(self.made, shares.max(axis=1, initial=0), 0).astype(float).clip(0, 1)

    @property
    def values(self) -> list[Target | None]:
        """The predicted classes or numbers."""
        return self.values_at(slice(None))

    def values_at(self, rows: Ints | slice) -> list[Target | None]:
        values = self._task.decide(self.distribution, rows)
        values[~self.made[rows]] = None
        return list(values.tolist())

    def class_counts(self) -> dict[str, int]:
        return self._task.class_counts(self.distribution, self.made)

    def as_dicts(self, rows: Ints | None = None) -> list[dict[str, Any]]:
        """The fields of `Prediction` as plain values, which is far quicker to turn into JSON."""
        rows = np.arange(len(self)) if rows is None else rows
        ids, queried, version = self.ids, self.queried, self.model_version
        messages: list[dict[str, Any]] = [
            {
                "id": queried.get(row) or ids[row],
                "prediction": value,
                "probabilities": {} if value is None else dict(zip(self.classes, shares)),  # noqa: B905
                "queried": row in queried,
                "model_version": version,
            }
            for row, value, shares in zip(
                rows.tolist(), self.values_at(rows), self._shares(rows), strict=True
            )
        ]
        if (spreads := self.distribution.spread) is not None:
            for message, spread in zip(messages, spreads[rows].tolist(), strict=True):
                if (value := message["prediction"]) is not None:
                    message["interval"] = (value - spread, value + spread)
        return messages

    def query_fields(self, rows: Sequence[int]) -> list[dict[str, Any]]:
        """The fields of a `Query` that say what the model predicts."""
        names = ("prediction", "probabilities", "interval")
        found = self.as_dicts(np.array(rows, np.intp))
        return [{name: row.get(name) for name in names} for row in found]

    def _shares(self, rows: Ints) -> list[list[float]]:
        if self.probabilities is None:
            return [[]] * len(rows)
        shares: list[list[float]] = self.probabilities[rows].astype(float).round(9).tolist()
        return shares


def _is_known(distribution: PredictiveDistribution, task: Task) -> Bools | bool:
    """Whether a model that was given no label has something to go on."""
    has_prior = distribution.has_prior if isinstance(distribution, PooledDistribution) else None
    has_opinion = task.has_opinion(distribution)
    return has_opinion if has_prior is None else has_prior | has_opinion


def sound_rows(distribution: PredictiveDistribution) -> Bools:
    """False for each row that the model failed on."""
    if (shares := distribution.probabilities) is not None:
        # A product is far quicker than a sum over a short last axis.
        return np.asarray(np.isfinite(shares @ np.ones(shares.shape[1], shares.dtype)))
    assert distribution.values is not None
    return np.isfinite(distribution.values)
