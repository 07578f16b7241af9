"""Replaying labelled rows, with the labels hidden until they are asked for, and keeping score."""

import math
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, starmap
from typing import Any, NamedTuple

import numpy as np

from streamal.config.budget import Share
from streamal.config.learner import LearnerSettings
from streamal.errors import InputError
from streamal.learning.features.paths import label_at
from streamal.learning.frames import Examples, as_examples
from streamal.learning.learner import ActiveLearner
from streamal.learning.predictions import Predictions
from streamal.learning.selection.cascade import Cascade
from streamal.learning.tasks import build_task
from streamal.learning.tasks.classification import ratio
from streamal.messages import Example, Label, LabelValue, Query, Target

MOST_POINTS = 400
USUAL_BATCH, LARGEST_BATCH = 100, 1000
EARLY_ROWS = 10_000
"""A batch's rows are all seen, unlabeled, before any is predicted. Early on that would flatter."""
NO_LIMIT = 10**9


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


class _Learner(ActiveLearner):
    def decide_by(self, cascade: Cascade) -> None:
        self._loop.decide_by(cascade)


class Simulation:
    """Every row is predicted before anything is learned from it. One row takes one second.

    A label arrives `delay` rows after it was asked for. A row that has none is never answered, and
    is left out of the figures. Keyword arguments go to `ActiveLearner`.

    A `machine` labeler is a function from an example to a label, or to None. As in the service, it
    labels a random `machine_budget` of the rows, and those that people have answered.
    """

    def __init__(
        self,
        settings: LearnerSettings | None = None,
        delay: int = 0,
        *,
        machine: Callable[[Example], LabelValue | None] | None = None,
        machine_budget: float = 0.1,
        **overrides: Any,
    ) -> None:
        self._delay = delay
        self._now = 0
        # The simulated labeler keeps up, so only the user's own limits on the queue apply.
        limits = {"max_open_queries", "query_ttl"} - (
            settings.model_fields_set if settings else set()
        )
        options: dict[str, Any] = dict.fromkeys(limits, NO_LIMIT) | overrides
        self.learner = _Learner(settings, clock=lambda: self._now, **options)
        self.scorecard = Scorecard(self.learner.settings)
        self._machine, self._machine_budget = machine, machine_budget
        self._rng = random.Random(self.learner.settings.seed)
        self._truths: list[Target | None] = []
        self._due: deque[tuple[int, Label]] = deque()
        budget = self.learner.settings.budget
        per_row = budget.share if isinstance(budget, Share) else budget.per_second
        self._rows_a_label = math.ceil(1 / max(per_row, 1 / LARGEST_BATCH))

    def run(self, rows: Examples) -> Scorecard:
        """Replay rows that hold their label in the settings' `label_field`."""
        for _ in self.steps(rows):
            pass
        return self.scorecard

    def steps(self, rows: Examples) -> Iterable[Predictions]:
        """Like `run`, but yield each batch's predictions."""
        stream = rows if isinstance(rows, Iterator) else iter(as_examples(rows))
        while batch := list(islice(stream, self._deliver())):
            yield self._step(batch)

    def _deliver(self) -> int:
        """Hand over the labels that are due, and give the size of the next batch.

        A batch ends where a label is earned or arrives, so it sees no further than single rows do.
        Once labels are many and drift is slow, a few of them wait to be handled together.
        """
        row, arrived = len(self._truths), []
        while self._due and self._due[0][0] <= row:
            arrived.append(self._due.popleft()[1])
        if arrived:
            self.learner.learn(arrived)
        # A machine labels many rows, and its answers would wait for the end of a large batch.
        is_sparse = row > EARLY_ROWS and self._machine is None
        step = self._rows_a_label if is_sparse else min(self._rows_a_label, USUAL_BATCH)
        size = min(self.learner.pipeline.model.batch_labels * step, USUAL_BATCH)
        if self._delay:  # a whole number of batches, or every label would be late
            size = math.ceil(self._delay / math.ceil(self._delay / size))
        if size > step:
            return -row % size + 1
        size = -row % step + 1
        return min(size, self._due[0][0] - row) if self._due else size

    def _step(self, rows: Sequence[Example]) -> Predictions:
        first, examples = len(self._truths), [dict(row) for row in rows]
        label_field = self.learner.settings.label_field
        for example in examples:
            label = label_at(example, label_field)
            example.pop(label_field, None)
            if isinstance(label, float) and math.isnan(label):  # pandas' mark for a missing value
                label = None
            try:
                self._truths.append(self.scorecard.target(label))
            except InputError as error:
                raise InputError(f"row {len(self._truths) + 1}: {error}", error.cause) from None
        positions = range(first, len(self._truths))
        self._now = positions[-1]
        predictions, queries = self.learner.observe(examples, list(map(str, positions)), positions)
        self.scorecard.add(predictions.values, self._truths[first:], self._ask_people(queries))
        self.scorecard.add_confident(predictions, self._truths[first:])
        if self._machine is not None:
            self._ask_machine(self._machine, dict(zip(positions, examples, strict=True)), queries)
        return predictions

    def _ask_people(self, queries: Sequence[Query]) -> list[Target | None]:
        answers = [self._truths[int(query.id)] for query in queries]
        for query, answer in zip(queries, answers, strict=True):
            if answer is not None:
                self._due.append((self._now + self._delay, Label(id=query.id, label=answer)))
        return answers

    def _ask_machine(
        self,
        machine: Callable[[Example], LabelValue | None],
        examples: dict[int, Example],
        queries: Sequence[Query],
    ) -> None:
        asked = {int(query.id): query.example for query in queries}
        drawn = {
            row: each for row, each in examples.items() if self._rng.random() < self._machine_budget
        }
        for row, example in (drawn | asked).items():
            if (label := machine(example)) is not None:
                answer = Label(
                    id=str(row), label=label, example=example, seen_at=row, source="machine"
                )
                self._due.append((self._now + self._delay, answer))
