"""Keeps a pipeline in step with a stream and its labels.

It alone decides when to fit. A new label is learned at once, and a model that knows next to nothing
is fitted at once. All other fitting is handed out in steps. A pipeline cannot unlearn, so after a
correction, or when a field turns out to be of another type, a new one is built beside it.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from streamal.config.learner import LearnerSettings
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.schema_inference import SchemaInference
from streamal.learning.features.window import RecentWindow, Row
from streamal.learning.fine_tuning.job import train_in_line
from streamal.learning.fine_tuning.tuner import Tuner
from streamal.learning.labels.items import Change, Item
from streamal.learning.labels.store import LabelStore
from streamal.learning.models.base import Refit
from streamal.learning.pipeline import Pipeline
from streamal.learning.tasks import Task
from streamal.learning.training.machine_weights import MachineWeights, differ
from streamal.learning.training.rebuild import Rebuild, encode_rows, rows_of, study
from streamal.messages import Example

QUIET_SECONDS, LONGEST_WAIT = 0.5, 10.0
"""Corrections come in runs, so a rebuild waits for a pause in them, but not for ever."""
MOST_OVERRIDDEN = 0.1
"""A person's label is learned on top of a machine's. Past this share of them, a rebuild starts."""
FITTING_SHARE = 0.1
"""The share of the time that fitting gets while the stream is behind."""
BACKLOG_LABELS = 500
"""So many labels at once, as from a file, show that more are waiting."""
USUAL_STEP_SECONDS = 0.5
PAUSE_SECONDS = 2.0
"""A backlog from which no batch has come for so long has ended."""


class Trainer:
    def __init__(
        self,
        settings: LearnerSettings,
        schema: SchemaInference,
        store: LabelStore,
        waiting: Callable[[], Iterable[float]],
        estimator: Any = None,
    ) -> None:
        """`waiting` gives the times of the open queries' examples, which a new clock must count."""
        self._settings, self._estimator = settings, estimator
        self._schema, self._store, self._waiting = schema, store, waiting
        self.pipeline = Pipeline(settings, schema.encoder, estimator)
        self._next_task = self.pipeline.task
        self.tuner = Tuner(self.pipeline)
        self.tunes_in_line = True
        """If not, whoever drives the trainer asks the `tuner` for its rounds."""
        self.recent = RecentWindow()
        self._stream_rows = self._overridden = 0
        self._machines = MachineWeights()
        self._behind_until, self._longest_step = 0.0, USUAL_STEP_SECONDS
        self._paid_until = 0.0
        """By this time, the backlog will have paid for the fitting that has been done in it."""
        self._working_since: float | None = None
        self._corrections: tuple[float, float] | None = None
        """The times of the first and the last correction that no pipeline reflects yet."""
        self._rebuild: Rebuild | None = None

    @property
    def task(self) -> Task:
        """It knows the present classes, even while a pipeline with earlier ones is in use."""
        return self.pipeline.task if self.pipeline.settings is self._settings else self._next_task

    @property
    def is_relearning(self) -> bool:
        return self._corrections is not None or self._rebuild is not None or self._is_outdated

    def observe(
        self, examples: Sequence[Example], ids: Sequence[str | None], now: float, is_backlog: bool
    ) -> FeatureMatrix:
        """Learn what the stream looks like, and encode its next rows for `pipeline`."""
        features = self._schema.observe(examples)
        self._stream_rows += len(examples)
        self._note_backlog(now, is_backlog)
        self.recent.add(examples, ids, is_backlog)
        if self._follow_schema(now):
            return features
        if self._is_outdated:
            features = self.pipeline.encoder.encode(examples)
        self.pipeline.fit((), FeatureMatrix(), features)
        self.pipeline.model.refit(urgent=True)
        return features

    def record(self, changes: Sequence[Change], now: float) -> None:
        """Follow changes that the store already holds."""
        is_reweighed = self._follow_machines(changes)
        if is_reweighed or any(map(self._is_correction, changes)):
            self._note_correction(now)
        new = [change.after for change in changes if change.brings_label and change.after]
        if len(new) >= BACKLOG_LABELS:
            self._note_backlog(now, is_backlog=True)
        if self._rebuild is not None:
            self._rebuild.unlearned.extend(item.id for item in new)
        stand_ins = self._study(new)
        if self._follow_schema(now):
            return
        pipeline, items, counted = self.pipeline, [], set()
        for change in changes:
            if (item := change.after) is None:
                continue
            if change.brings_label or change.overrides_machine:
                items.append(item)
                counted |= set() if change.brings_example else {item.id}
            elif change.brings_example:
                pipeline.clock.advance(item.seen_at, now)
        if items:
            stored = self._store.embeddings([item.id for item in items])
            features, computed = encode_rows(pipeline.encoder, rows_of(items), stored)
            unlabeled, _ = encode_rows(pipeline.encoder, stand_ins, {**stored, **computed})
            pipeline.fit(items, features, unlabeled, now, counted)
            self._store.put_embeddings(computed)
            pipeline.model.refit(urgent=True)

    def forget(self, examples: Sequence[Example], now: float) -> None:
        """A model also holds unlabeled rows, so it is rebuilt even if none of these had a label."""
        identities = set(map(self._schema.encoder.identity, examples))
        self.recent.keep(lambda each: self._schema.encoder.identity(each) not in identities)
        self._schema.forget(examples)
        self._note_correction(now)

    def restore(self, recent: Sequence[Row]) -> None:
        """Start a rebuild from the store, given some `recent` unlabeled examples."""
        spread, rows = study(self._schema, self._store.items, self._store.labelled_ids(), recent)
        self._remember(rows)
        self._stream_rows = len(recent)
        self._watch_for_leaks(spread)
        self.relearn(self._settings, self.task)

    def relearn(self, settings: LearnerSettings, task: Task) -> None:
        """Start a rebuild under these settings, whose classes `task` knows."""
        self._settings, self._next_task, self._machines = settings, task, MachineWeights()
        for item in self._store.items(self._store.machine_answered_ids()):
            self._machines.record(Change(None, item), task)
        self._start()

    def due_work(self, now: float, *, waits: bool = True) -> Refit | None:
        """The next slow step, if any. Call it again as soon as that is done.

        If it `waits`, corrections are gathered, and a backlog gets most of the time.
        """
        if self._working_since is not None:
            self._longest_step = max(self._longest_step, step := now - self._working_since)
            self._paid_until, self._working_since = self._paid_until + step / FITTING_SHARE, None
        is_behind = waits and now < self._behind_until
        # A long step waits until its time has been saved up, so that it starves no quick one.
        needed = self._longest_step / FITTING_SHARE
        self._paid_until = max(self._paid_until, now - 2 * needed)
        if is_behind and now < self._paid_until:
            return None
        if self._rebuild is None and self._is_rebuild_due(now, waits):
            self._start()
        if self._rebuild is None:
            work = self.pipeline.model.due_refit(
                quick=is_behind and now < self._paid_until + needed
            )
            if work is None and self.tunes_in_line:
                work = self.tuner.due_round(train_in_line)
        elif not (work := self._rebuild.next_step(now)):
            self._swap(self._rebuild, now)
            return self.due_work(now, waits=waits)
        self._working_since = now if work and waits else None
        return work

    @property
    def _is_outdated(self) -> bool:
        return self.pipeline.encoder.revision != self._schema.encoder.revision

    def _note_backlog(self, now: float, is_backlog: bool) -> None:
        self._paid_until = self._paid_until if now < self._behind_until else now
        self._behind_until = now + PAUSE_SECONDS * is_backlog

    def _note_correction(self, now: float) -> None:
        self._corrections = (self._corrections[0] if self._corrections else now, now)

    def _is_rebuild_due(self, now: float, waits: bool) -> bool:
        if self._corrections is None or self._is_outdated:
            return self._is_outdated
        first, last = self._corrections
        return not (waits and 0 <= now - last < QUIET_SECONDS and now - first < LONGEST_WAIT)

    def _follow_machines(self, changes: Sequence[Change]) -> bool:
        """Say whether the labels of machine labelers must be learned again."""
        pipeline = self.pipeline
        for change in changes:
            self._machines.record(change, self.task)
            if change.before and change.overrides_machine:
                self._overridden += 1
                pipeline.discount(change.before)
        new = [change.after for change in changes if change.brings_label and change.after]
        if pipeline.labels and (new := [item for item in new if item.is_machine_labelled]):
            features, _ = encode_rows(pipeline.encoder, rows_of(new), {})
            for item, prediction in zip(new, pipeline.predict(features).values, strict=True):
                answer = pipeline.task.meaning(item.label)
                if item.answer and answer is not None and prediction is not None:
                    self._machines.note_forecast(item.answer.labeler, answer, prediction)
        weights = self._machines.current(pipeline.task)
        newest = pipeline if self._rebuild is None else self._rebuild.pipeline
        for each in (pipeline, newest):
            each.machine_weights = {**weights, **each.machine_weights}
        is_stale = self._overridden > MOST_OVERRIDDEN * pipeline.labels
        return is_stale or differ(newest.machine_weights, weights)

    def _is_correction(self, change: Change) -> bool:
        if change.before is None or change.before.label is None:
            return False
        if change.overrides_machine and self._rebuild is None:
            return False
        return self._as_learned(change.before) != self._as_learned(change.after)

    def _as_learned(self, item: Item | None) -> object:
        if item is None or item.answer is None:
            return None
        answer = item.answer
        trust = (answer.labeler, answer.confidence) if item.is_machine_labelled else None
        return self.task.meaning(item.label), answer.source, trust, item.is_sampled

    def _study(self, labelled: Sequence[Item]) -> list[Row]:
        """Infer field types from labelled items. Gives the rows to show the model as unlabeled.

        Queried examples were seen in the stream already, unless this replica reads little of it.
        """
        reads_stream = self._stream_rows > self.pipeline.labels
        unseen = rows_of([item for item in labelled if not (item.query and reads_stream)])
        examples = [example for _, example in rows_of(labelled)]
        if examples and self._schema.encoder.read(examples).unfamiliar:
            self._schema.study(examples)
        elif unseen:
            self._schema.study([example for _, example in unseen])
        self._watch_for_leaks(labelled)
        if not unseen or self.recent.is_full:
            return []
        # A late outcome's row may be here already, and twice it would skew the picture.
        held = {id for id, _ in self.recent}
        stand_ins = [row for row in unseen if row[0] not in held]
        self._remember(stand_ins)
        return stand_ins

    def _remember(self, rows: Sequence[Row]) -> None:
        self.recent.add([example for _, example in rows], [id for id, _ in rows])

    def _watch_for_leaks(self, items: Sequence[Item]) -> None:
        pairs = [
            (item.example, target)
            for item in items
            if item.example is not None
            and (target := self.pipeline.task.meaning(item.label)) is not None
        ]
        if pairs:
            self._schema.note_labels(*zip(*pairs, strict=True))

    def _follow_schema(self, now: float) -> bool:
        """Say whether the pipeline was rebuilt, and so knows the whole store and window already.

        Types change most in a stream's first rows, when a rebuild takes only a moment.
        """
        if not self._is_outdated:
            self.pipeline.encoder = self._schema.encoder
        elif self._rebuild is None and (rebuild := self._start()).is_small:
            self._swap(rebuild, now)
            return True
        return False

    def _start(self) -> Rebuild:
        pipeline = Pipeline(self._settings, self._schema.encoder, self._estimator)
        pipeline.machine_weights = self._machines.current(pipeline.task)
        self.tuner.lend(pipeline)
        self._overridden, self._corrections, store = 0, None, self._store
        reading = store.items, store.embeddings, store.put_embeddings
        self._rebuild = Rebuild(pipeline, store.labelled_ids(), list(self.recent), *reading)
        return self._rebuild

    def _swap(self, rebuild: Rebuild, now: float) -> None:
        (step := rebuild.learning_step(now)).run()
        step.apply()
        self.pipeline, self._rebuild = rebuild.pipeline, None
        self.tuner.follow(self.pipeline)
        self.pipeline.model.refit(urgent=True)
        for seen_at in self._waiting():
            self.pipeline.clock.advance(seen_at, now)
        if not self._is_outdated:
            self.pipeline.encoder = self._schema.encoder
