"""Fitting pipelines on a part of the labels, so that the rest can be predicted unseen."""

import hashlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from streamal.config.learner import LearnerSettings
from streamal.learning.arrays import Floats
from streamal.learning.cutoffs import KEPT_AUDITS
from streamal.learning.features.schema_inference import SchemaInference
from streamal.learning.features.window import RECENT, Row
from streamal.learning.fine_tuning.job import Train, train_in_line
from streamal.learning.fine_tuning.tuner import Tuner
from streamal.learning.labels.items import Change, Item
from streamal.learning.labels.store import Embeddings, LabelStore
from streamal.learning.pipeline import Pipeline
from streamal.learning.predictions import Predictions
from streamal.learning.tasks import build_task
from streamal.learning.threads import one_thread
from streamal.learning.training.machine_weights import MachineWeights
from streamal.learning.training.rebuild import Rebuild, encode_rows, rows_of, study

READ_AT_ONCE = 1000


def shuffled(ids: Sequence[str]) -> list[str]:
    """A random order that is the same on every replica and at every call."""
    return sorted(ids, key=lambda id: hashlib.blake2b(id.encode(), digest_size=8).digest())


def changed(settings: LearnerSettings, changes: Mapping[str, Any]) -> tuple[LearnerSettings, Any]:
    """Like `LearnerSettings.merged`, but another model does not inherit this one's parameters."""
    is_other_model = changes.get("model", settings.model) != settings.model
    return LearnerSettings.merged(
        settings, {"model_params": {}} | dict(changes) if is_other_model else changes
    )


@dataclass(frozen=True)
class Holdout:
    """Learns as a replica does at its start, and only reads the store, which may be changing."""

    settings: LearnerSettings
    store: LabelStore
    recent: Sequence[Row]
    """Unlabeled examples, which show the model what the stream looks like."""
    now: float
    estimator: Any = None
    pause: Callable[[], None] = lambda: None
    """Is called between steps. It may sleep, or raise to abandon the work."""
    view: Callable[[Item], Item] = lambda item: item
    """Each item is read through this."""
    train: Train = train_in_line
    """With `fine_tune`, each pipeline has an encoder tuned on its own labels alone."""
    _computed: dict[str, tuple[bytes, Floats]] = field(default_factory=dict, init=False)

    @one_thread
    def fit(self, ids: Sequence[str]) -> Pipeline:
        """`ids` are in the order of the store's `labelled_ids`."""
        schema, machines, chosen = SchemaInference(self.settings), MachineWeights(), set(ids)
        spread, rows = study(schema, self._items, ids, self.recent)
        meaning = build_task(self.settings).meaning
        schema.note_labels([i.example or {} for i in spread], [meaning(i.label) for i in spread])
        pipeline = Pipeline(self.settings, schema.encoder, self.estimator)
        for item in self._items(id for id in self.store.machine_answered_ids() if id in chosen):
            machines.record(Change(None, item), pipeline.task)
        pipeline.machine_weights = machines.current(pipeline.task)
        rebuild = Rebuild(pipeline, ids, rows, self._items, self._embeddings, self._computed.update)
        while step := (
            rebuild.learning_step(self.now) if rebuild.unlearned else rebuild.next_step(self.now)
        ):
            self.pause()
            step.run()
            step.apply()
        Tuner(pipeline).run(self.train)
        if self.settings.class_of_interest is not None and (recent := self.recent_items()):
            # Its cut-off follows from the stream and the audit items, as the live model's does.
            for item in self.store.audited(KEPT_AUDITS) if self.settings.min_precision else ():
                pipeline.cutoffs.record(item.id, item, pipeline.task)
            pipeline.cutoffs.observe(self.predict(pipeline, recent), replaces=True)
        return pipeline

    def recent_items(self) -> list[Item]:
        """The latest rows of the stream, less the taught examples that stand in for more."""
        rows = {id or f"(row {place})": row for place, (id, row) in enumerate(self.recent)}
        for item in self.store.items(list(rows)):
            if item.query or item.is_sampled or (answer := item.answer) is None:
                continue
            # An outcome that found its example in the stream has that example's time.
            is_from_a_file = item.seen_at == answer.at and len(self.recent) < RECENT
            if answer.source == "person" or is_from_a_file:
                del rows[item.id]
        return [Item(id, example) for id, example in rows.items()]

    @one_thread
    def predict(self, pipeline: Pipeline, items: Sequence[Item]) -> Predictions:
        self.pause()
        ids = [item.id for item in items]
        features, new = encode_rows(pipeline.encoder, rows_of(items), self._embeddings(ids))
        self._computed.update(new)
        return pipeline.predict(features, ids)

    def cross_val_predict(
        self, ids: Sequence[str], folds: Iterable[Sequence[str]], left_out: Container[str] = ()
    ) -> Iterator[tuple[Pipeline, Predictions]]:
        """Predict each fold, in batches, by a pipeline that has learned the other `ids`.

        None learns those `left_out`. Predictions carry the ids of the items that are still there.
        """
        for fold in folds:
            unseen = set(fold)
            pipeline = self.fit([id for id in ids if id not in unseen and id not in left_out])
            for items in self.batches(fold):
                yield pipeline, self.predict(pipeline, items)

    def batches(self, ids: Sequence[str]) -> Iterator[list[Item]]:
        """Those of the items that still have an example, few enough at a time to fit in memory."""
        for start in range(0, len(ids), READ_AT_ONCE):
            self.pause()
            items = self._items(ids[start : start + READ_AT_ONCE])
            if found := [item for item in items if item.example is not None]:
                yield found

    def _items(self, ids: Iterable[str]) -> list[Item]:
        return list(map(self.view, self.store.items(ids)))

    def _embeddings(self, ids: Sequence[str]) -> Embeddings:
        computed = {id: self._computed[id] for id in ids if id in self._computed}
        return {**self.store.embeddings(ids), **computed}
