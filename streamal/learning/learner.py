"""Active learning as a library: examples in, predictions and queries out, labels in."""

import inspect
import os
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from streamal.config.learner import LearnerSettings
from streamal.errors import InputError
from streamal.learning.evaluation.current_model import Evaluation, evaluate
from streamal.learning.evaluation.holdout import Holdout, changed
from streamal.learning.evaluation.review import LabelReview, SuspectLabel
from streamal.learning.features.schema_inference import FieldReport
from streamal.learning.frames import Examples, as_column, as_examples, as_ids, plain
from streamal.learning.labels.ids import ContentIds
from streamal.learning.labels.memory import MemoryLabelStore
from streamal.learning.loop import Ids, LearningLoop, Outcome, Stats
from streamal.learning.novel_share import NoveltyReport
from streamal.learning.pipeline import Pipeline
from streamal.learning.predictions import Predictions
from streamal.learning.tasks import Task
from streamal.learning.threads import one_thread
from streamal.messages import Label, LabelValue, Query, Source

WAITING_PER_OPEN = 10
"""A learner takes late labels for this many times `max_open_queries` past queries."""


class ActiveLearner:
    """Scores examples, asks for the labels worth having, and learns from the answers.

    >>> learner = ActiveLearner(budget="50%", classes="low,high")
    >>> for step in range(100):
    ...     for query in learner.observe({"x": step % 10}).queries:
    ...         learner.label(query.id, "high" if query.example["x"] > 4 else "low")
    >>> learner.predict([{"x": 1}, {"x": 8}]).values
    ['low', 'high']

    Examples are dicts, one dict or a data frame. A learner can be pickled, and is not thread-safe.
    `model` may also be a River estimator. The settings are keyword arguments:
    """

    def __init__(
        self,
        settings: LearnerSettings | None = None,
        *,
        clock: Callable[[], float] = time.time,
        **overrides: Any,
    ) -> None:
        self.settings, estimator = LearnerSettings.merged(settings, overrides)
        self._clock, self._estimator = clock, estimator
        self._store = MemoryLabelStore(WAITING_PER_OPEN * self.settings.max_open_queries)
        self._loop = LearningLoop(self.settings, self._store, estimator)
        self.strategy, self.monitor = self._loop.strategy, self._loop.monitor

    # Examples

    @one_thread
    def observe(
        self,
        examples: Examples,
        ids: Iterable[Any] | None = None,
        times: Iterable[float] | None = None,
        *,
        is_backlog: bool = False,
    ) -> Outcome:
        """Predict a batch and choose what to ask. `times` say when each example happened.

        `is_backlog` says that more batches are waiting, so most picks go by the cheap score alone.
        """
        (rows, ids), now = self._rows(examples, ids), self._clock()
        times = [now] * len(rows) if times is None else as_column(times, len(rows), "times")
        outcome = self._loop.observe(rows, ids, times, now, is_backlog)
        self._record(outcome.queries, now)
        return outcome

    def predict(self, examples: Examples, ids: Iterable[Any] | None = None) -> Predictions:
        """Predict a batch. Nothing is asked for or learned."""
        return self._loop.predict(*self._rows(examples, ids))

    def ask(self, examples: Examples, ids: Iterable[Any] | None = None) -> list[Query]:
        """Open queries for examples of the caller's choice, outside the budget.

        Those that are already open or labelled are passed over, as are any past the queue's cap.
        """
        now = self._clock()
        return self._record(self._loop.ask(*self._rows(examples, ids), now), now)

    def idle(self) -> list[Query]:
        """Give the queries that a budget such as `200/day` has earned while no examples came."""
        now = self._clock()
        return self._record(self._loop.idle(now), now)

    def queue(self, limit: int = 100, without: Collection[str] = ()) -> list[Query]:
        """The open queries but those `without`, best first by what the model predicts now."""
        return self._loop.queue(limit, without, self._clock())

    # Labels

    def label(self, id: str | int, label: LabelValue | None, labeler: str | None = None) -> None:
        """Answer a query. A later answer corrects it, and None takes it back."""
        self.learn([_label(id=id, label=label, labeler=labeler)])

    def teach(self, examples: Examples, labels: Any, source: Source = "person") -> None:
        """Learn from examples that were never asked about. Teaching them again changes nothing."""
        rows, ids = self._rows(examples, None)
        is_single = isinstance(examples, Mapping) and self._is_one_label(labels)
        values = as_column([labels] if is_single else labels, len(rows), "labels")
        name, rows = ContentIds(), list(map(self._loop.schema.roles.redact, rows))
        self.learn(
            _label(id=id or name(example), label=label, example=example, source=source)
            for id, example, label in zip(ids, rows, values, strict=True)
        )

    def learn(self, labels: Iterable[Label]) -> None:
        """Take label messages: all of them or, if one has no valid class or number, none."""
        labels, now = list(labels), self._clock()
        self.task.check([each.label for each in labels if each.label is not None])
        self._loop.record([self._store.record_label(each, now) for each in labels], now)
        if erased := {each.id for each in labels if each.forget}:
            self._loop.forget(erased, [each for _, each in self._loop.unlabeled(erased)], now)
        self._loop.fit(now)

    def review(self, count: int = 20) -> list[SuspectLabel]:
        """The labels that are likeliest to be wrong, by cross-validation. Nothing is changed."""
        return LabelReview().suspects(self.holdout())[:count]

    # The model

    def evaluate(self, against: Mapping[str, Any] | None = None) -> Evaluation:
        """Grade today's model on labels that it has not learned from. Nothing is changed.

        `against` holds the settings that differ in another model, which learns the same labels.
        """
        other = None
        if against is not None:
            settings, estimator = changed(self.settings, against)
            estimator = estimator if "model" in against else self._estimator
            other = replace(self.holdout(), settings=settings, estimator=estimator)
        return evaluate(self.holdout(), other)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `streamal.load` opens."""
        self.pipeline.saved().save(path)

    @property
    def pipeline(self) -> Pipeline:
        """The fitted encoder, task and model. After a correction it is another object."""
        return self._loop.pipeline

    @property
    def task(self) -> Task:
        return self.pipeline.task

    @property
    def stats(self) -> Stats:
        return self._loop.stats(self._clock())

    def novel_share(self) -> NoveltyReport | None:
        """How much of the stream is of no known kind, and whether a new kind is appearing."""
        if test := self._loop.due_novelty_test():
            test()
        return self.stats.novelty

    def fields(self) -> list[FieldReport]:
        """Each field seen so far, with how it is read and why."""
        return self._loop.schema.fields()

    def notes(self) -> list[str]:
        """A sentence for each setting that has no effect, such as a name that matches no field."""
        return self._loop.notes()

    def _is_one_label(self, labels: Any) -> bool:
        """A list holds a label for each example, but in multilabel a flat list is one label."""
        if not isinstance(labels, list | tuple):
            return True
        is_flat = all(isinstance(plain(each), str | int | float) for each in labels)
        return is_flat and self.task.name == "multilabel"

    def holdout(self) -> Holdout:
        """What `evaluate` and `review` fit their models with."""
        recent = list(self._loop.trainer.recent)
        return Holdout(self.settings, self._store, recent, self._clock(), self._estimator)

    def _rows(
        self, examples: Examples, ids: Iterable[Any] | None
    ) -> tuple[Sequence[dict[str, Any]], Ids]:
        rows = as_examples(examples)
        return rows, self.pipeline.encoder.ids(rows) if ids is None else as_ids(ids, len(rows))

    def _record(self, queries: list[Query], now: float) -> list[Query]:
        if queries:
            self._loop.record([self._store.record_query(query) for query in queries], now)
        self._loop.fit(now)
        return queries


def _label(**fields: Any) -> Label:
    try:
        return Label(**{name: plain(value) for name, value in fields.items()})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{problem['loc'][0]}: {problem['msg']}") from None


def _show_settings() -> None:
    """Put the settings in the signature and in `help`, where editors and notebooks look."""
    *own, _ = inspect.signature(ActiveLearner.__init__).parameters.values()
    fields, keyword = LearnerSettings.model_fields, inspect.Parameter.KEYWORD_ONLY
    own += [inspect.Parameter(name, keyword, default=each.default) for name, each in fields.items()]
    vars(ActiveLearner.__init__)["__signature__"] = inspect.Signature(own)
    lines = (f"    {name}\n        {each.description}\n" for name, each in fields.items())
    ActiveLearner.__doc__ = f"{(ActiveLearner.__doc__ or '').rstrip()}\n\n{''.join(lines)}"


_show_settings()
