"""What every task offers."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from streamal.config.learner import LearnerSettings, TaskName
from streamal.errors import InputError
from streamal.learning.arrays import Bools, Floats, Ints
from streamal.learning.distribution import PredictiveDistribution
from streamal.messages import LabelValue, OneLabel, Target

Targets = NDArray[np.object_]


class Measure(NamedTuple):
    """The one figure that says how good a task's predictions are."""

    name: str
    caption: str
    is_share: bool
    """A share runs from 0 to 1, and higher is better. Anything else is an error."""


class Metrics(Protocol):
    """Running figures over a whole stream."""

    def update(
        self, pairs: Sequence[tuple[Target | None, Target]], asked: Sequence[Target]
    ) -> None:
        """Take predictions with their true labels, and the labels that were asked for."""

    def summary(self) -> dict[str, Any]:
        """Shares run from 0 to 1. A figure that no row bears on is None."""


class Task(ABC):
    """What a label is: how it is checked, encoded for a model, predicted and scored."""

    name: ClassVar[TaskName]
    measure: ClassVar[Measure]
    link: ClassVar[str]
    """Turns a model's scores into its predictions, and so names its likelihood."""

    def __init__(self, settings: LearnerSettings) -> None:
        self.classes: list[str] = []
        """Declared or discovered, in a stable order. A task that predicts numbers has none."""

    # Labels

    @abstractmethod
    def resolve(self, label: LabelValue) -> Target:
        """Give the target that a label means, or raise InputError. Changes nothing."""

    @abstractmethod
    def encode(self, label: LabelValue) -> Sequence[float]:
        """A label's row of targets: its value, or the indexes of its classes, which may be new."""

    def meaning(self, label: Any) -> Target | None:
        """Like `resolve`, for a label or a prediction. Gives None for what cannot be learned."""
        try:
            return None if label is None else self.resolve(label)
        except InputError:
            return None

    def check(self, labels: Iterable[LabelValue]) -> None:
        """Raise InputError unless all of these could be learned together. Changes nothing."""
        trial = self.copy()
        for label in labels:
            trial.encode(label)

    @abstractmethod
    def exported(self, label: LabelValue) -> LabelValue:
        """A label as an export spells it."""

    def copy(self) -> Self:
        """A copy that can discover classes without adding them here."""
        twin = copy.copy(self)
        vars(twin).update({name: copy.copy(value) for name, value in vars(self).items()})
        return twin

    # Classes

    @property
    def costs(self) -> Floats | None:
        """The cost of missing each class, or None if they are all alike."""
        return None

    def classes_of(self, label: Any) -> list[str]:
        """The classes that a label names."""
        return []

    def withdraw(self, name: str) -> None:  # noqa: B027
        """Drop a discovered class. Later classes move up, so no model may be using this task."""

    # Predictions

    @abstractmethod
    def decide(self, distribution: PredictiveDistribution, rows: Ints | slice) -> Targets:
        """The target to predict for each of these rows."""

    def confidence(self, distribution: PredictiveDistribution, scores: Floats) -> Floats:
        """The chance of being right, for what `decide` gives if `scores` are the probabilities."""
        return np.zeros(distribution.shape[0])

    def has_opinion(self, distribution: PredictiveDistribution) -> Bools | bool:
        """Whether a model that was given no label here knows something all the same."""
        return False

    def class_counts(self, distribution: PredictiveDistribution, rows: Bools) -> dict[str, int]:
        """How many of these rows are predicted to have each class."""
        return {}

    # Scoring

    @abstractmethod
    def score(self, prediction: Target | None, truth: Target) -> float:
        """One row's part in the `measure`."""

    @abstractmethod
    def loss(self, score: float, typical: float) -> float:
        """A row's score as a loss from 0 to 1, given the `typical` score."""

    @abstractmethod
    def metrics(self) -> Metrics: ...

    @abstractmethod
    def histogram(self, counts: Mapping[Target, int]) -> list[tuple[str, int]]:
        """Counts of labels, grouped and named for people."""


def single(label: LabelValue) -> OneLabel:
    """For the tasks that take one label an example."""
    if isinstance(label, list | tuple):
        raise InputError(
            "the label is a list; send one value, or set the task to multilabel", "several_labels"
        )
    return label
