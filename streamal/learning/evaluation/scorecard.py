"""How right a simulation's predictions were."""

from collections.abc import Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.learning.predictions import Predictions
from streamal.learning.tasks import build_task
from streamal.learning.tasks.classification import ratio
from streamal.messages import LabelValue, Target

MOST_POINTS = 400


class Point(NamedTuple):
    """Running totals. `sum` is of the graded rows' scores, whose mean is the task's measure."""

    rows: int
    labels: int
    graded: int
    sum: float


class Scorecard:
    """A row with no prediction is wrong; for regression, it counts as a prediction of 0."""

    def __init__(self, settings: LearnerSettings) -> None:
        self._task = build_task(settings)
        self._metrics, self.measure = self._task.metrics(), self._task.measure
        self.total = Point(0, 0, 0, 0.0)
        self.curve: list[Point] = [self.total]
        self._spacing = 1
        self._has_limit, self._confident, self._wrong = settings.max_error is not None, 0, 0

    def target(self, label: LabelValue | None) -> Target | None:
        """Give the class or number that a row's label means, or raise InputError."""
        if label is None:
            return None
        self._task.encode(label)
        return self._task.resolve(label)

    def add(
        self,
        predictions: Sequence[Target | None],
        truths: Sequence[Target | None],
        asked: Sequence[Target | None],
    ) -> None:
        """Take a batch, and the true labels of the rows that were asked about during it."""
        pairs = [
            (guess, truth)
            for guess, truth in zip(predictions, truths, strict=True)
            if truth is not None
        ]
        self._metrics.update(pairs, [each for each in asked if each is not None])
        rows, labels, graded, scores = self.total
        scores += sum(starmap(self._task.score, pairs))
        self.total = Point(rows + len(truths), labels + len(asked), graded + len(pairs), scores)
        if self.total.rows >= self.curve[-1].rows + self._spacing:
            self.curve.append(self.total)
        if len(self.curve) > MOST_POINTS:
            self.curve = self.curve[::2]
            self._spacing = self.total.rows // len(self.curve)

    def add_confident(self, predictions: Predictions, truths: Sequence[Target | None]) -> None:
        """Grade those of a batch's predictions that are marked `confident`."""
        if predictions.confident is not None:
            rows = np.flatnonzero(predictions.confident)
            for guess, row in zip(predictions.values_at(rows), rows.tolist(), strict=True):
                if (truth := truths[row]) is not None:
                    self._confident += 1
                    self._wrong += self._task.score(guess, truth) < 1

    def summary(self) -> dict[str, Any]:
        """The figures, with shares from 0 to 1. One that no row bears on is None."""
        rows, labels, graded, _ = self.total
        figures = {"rows": rows, "labels": labels, "rows_graded": graded} | self._metrics.summary()
        if self._has_limit:
            figures["confident_share"] = ratio(self._confident, graded)
            figures["confident_error"] = ratio(self._wrong, self._confident)
        return figures
