"""A batch's predictions, kept as arrays until somebody needs them one by one."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from streamal.learning.arrays import Bools, Floats, Ints
from streamal.learning.decision_rule import DecisionRule
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.tasks import Task
from streamal.messages import NONE_OF_THESE, Audit, Prediction, Target

PROBABILITIES_AT_ONCE = 500_000
"""As messages, more than these take much memory. So batches with many classes are kept small."""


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
        rule: DecisionRule,
        novelty: Callable[[], Floats] | None = None,
        untempered: PredictiveDistribution | None = None,
    ) -> None:
        self.measure_novelty, self.untempered = novelty, untempered or distribution
        """What the model said before novelty had its say. Selection goes by it."""
        self.distribution, self._task, self.model_version = distribution, task, model_version
        self.classes = tuple(task.classes)
        self.has_labels, self._rule = has_labels, rule
        self.is_sound = sound_rows(distribution)
        """False where the model failed."""
        self.made = self.is_sound if has_labels else self.is_sound & _is_known(distribution, task)
        """False where there is no prediction: nothing is known yet, or the model failed."""
        self.made = self.made & (self.classes != (NONE_OF_THESE,))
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
        """The chance that each prediction is right. It is 0 for numbers, and for no prediction."""
        if (scores := self._scores.probabilities) is None or not scores.size:
            return np.zeros(len(self))
        chances = self._task.confidence(self.distribution, scores)
        return np.where(self.made, chances, 0).astype(float).clip(0, 1)

    @cached_property
    def confident(self) -> Bools | None:
        """With `max_error`, whether the model may decide each example alone."""
        if self._rule.max_error is None:
            return None
        return self.made & (self.confidence >= self._rule.min_confidence) & ~self.fits_no_class

    @cached_property
    def fits_no_class(self) -> Bools:
        """Whether "none of these" is likelier than the prediction."""
        if self.probabilities is None or NONE_OF_THESE not in self.classes:
            return np.zeros(len(self), bool)
        return self.probabilities[:, self.classes.index(NONE_OF_THESE)] > self.confidence

    @cached_property
    def novelty(self) -> Floats | None:
        """From 0 to 1: how unlike the labelled examples each is. None from a file of format 1."""
        return self.measure_novelty() if self.measure_novelty else None

    @property
    def interest(self) -> Floats | None:
        """The probability of the class of interest, once the model knows that class."""
        return self._rule.interest(self._task, self.distribution)

    @cached_property
    def _scores(self) -> PredictiveDistribution:
        return self._rule.scores(self._task, self.distribution)

    @property
    def values(self) -> list[Target | None]:
        """The predicted classes or numbers."""
        return self.values_at(slice(None))

    def values_at(self, rows: Ints | slice) -> list[Target | None]:
        values = self._task.decide(self._scores, rows)
        values[~self.made[rows]] = None
        return list(values.tolist())

    def class_counts(self) -> dict[str, int]:
        return self._task.class_counts(self._scores, self.made)

    def as_dicts(self, rows: Ints | None = None) -> list[dict[str, Any]]:
        """The fields of `Prediction` as plain values, which is far quicker to turn into JSON."""
        rows = np.arange(len(self)) if rows is None else rows
        messages, novelty = self._as_dicts(rows), self.novelty
        levels = [None] * len(rows) if novelty is None else novelty[rows].round(9).tolist()
        for message, level in zip(messages, levels, strict=True):
            message["novelty"] = level
        return messages

    def _as_dicts(self, rows: Ints) -> list[dict[str, Any]]:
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
        if self.confident is not None:
            for message, is_confident in zip(messages, self.confident[rows].tolist(), strict=True):
                message["confident"] = is_confident
        if (spreads := self.distribution.spread) is not None:
            for message, spread in zip(messages, spreads[rows].tolist(), strict=True):
                if (value := message["prediction"]) is not None:
                    message["interval"] = (value - spread, value + spread)
        return messages

    def audit(self, row: int, chance: float) -> Audit:
        """What will grade a row that was drawn at this chance."""
        interest = {}
        if self.made[row] and (shares := self.interest) is not None:
            interest[str(self._rule.class_of_interest)] = float(shares[row])
        return Audit(
            prediction=self.values_at(np.array([row]))[0],
            probability=chance,
            had_labels=self.has_labels,
            confidence=self.confidence[row],
            mean_confidence=self._mean_confidence,
            confident=self.confident is not None and bool(self.confident[row]),
            interest=interest,
        )

    @cached_property
    def _mean_confidence(self) -> float:
        return float(self.confidence.mean())

    def query_fields(self, rows: Sequence[int]) -> list[dict[str, Any]]:
        """The fields of a `Query` that say what the model predicts."""
        names = ("prediction", "probabilities", "interval")
        found = self._as_dicts(np.array(rows, np.intp))
        return [{name: row.get(name) for name in names} for row in found]

    def _shares(self, rows: Ints) -> list[list[float]]:
        if self.probabilities is None:
            return [[]] * len(rows)
        shares: list[list[float]] = self.probabilities[rows].astype(float).round(9).tolist()
        return shares


def _is_known(distribution: PredictiveDistribution, task: Task) -> Bools | bool:
    """Whether a model that was given no label has something to go on."""
    has_prior = distribution.has_prior
    has_opinion = task.has_opinion(distribution)
    return has_opinion if has_prior is None else has_prior | has_opinion


def sound_rows(distribution: PredictiveDistribution) -> Bools:
    """False for each row that the model failed on."""
    if (shares := distribution.probabilities) is not None:
        # A product is far quicker than a sum over a short last axis.
        return np.asarray(np.isfinite(shares @ np.ones(shares.shape[1], shares.dtype)))
    assert distribution.values is not None
    return np.isfinite(distribution.values)
