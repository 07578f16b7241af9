"""Which model's predictions are served, and the cut-offs that they are served with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.learning.arrays import Floats
from streamal.learning.cutoffs import (
    EVEN_AUDITS,
    EVEN_AUDITS_IF_RARE,
    KEPT_AUDITS,
    RECENT_DOUBTS,
    Cutoffs,
)
from streamal.learning.features.window import RecentWindow
from streamal.learning.labels.items import Change
from streamal.learning.labels.store import LabelStore
from streamal.learning.pinned_model import PinnedModel
from streamal.learning.pipeline import Pipeline
from streamal.learning.predictions import Predictions
from streamal.learning.tasks import Task
from streamal.learning.version import ModelVersion
from streamal.messages import Audit, Example


class Served(NamedTuple):
    predictions: Predictions
    audit_weights: Floats
    """Each row's chance of being audited, as a multiple of the mean chance."""
    model: int
    """A hash of the settings of the model that learns."""
    unpinned: Predictions | None = None
    """Those of the model that learns, if a pinned one serves."""
    even_weight: float = 1.0
    """The part of `audit_weights` that every row has, whatever was predicted."""

    def audit(self, row: int, chance: float, draw: float) -> Audit:
        """It grades both models, so that the one that learns is saved with evidence of its own."""
        is_focused = bool(draw * self.audit_weights[row] >= chance * self.even_weight)
        facts = {"model": self.model, "is_focused": is_focused}
        audit = self.predictions.audit(row, chance).model_copy(update=facts)
        if self.unpinned is None:
            return audit
        version, unpinned = self.predictions.model_version, self.unpinned.audit(row, chance)
        return audit.model_copy(update={"pinned_version": version, "unpinned": unpinned})


class Serving:
    def __init__(self, settings: LearnerSettings, earlier: "Serving | None" = None) -> None:
        """A model that was pinned `earlier` is not read from its file again."""
        saved = earlier.pinned.saved if earlier and earlier.pinned else None
        self.pinned: PinnedModel | None = (
            PinnedModel(settings, saved) if settings.pinned_model else None
        )
        self._live = Cutoffs(settings)
        self.cutoffs = self.pinned.cutoffs if self.pinned else self._live
        """Those of the model that serves."""
        if earlier:
            self.cutoffs.marks = earlier.cutoffs.marks
        self._model = int(ModelVersion(settings.for_model(), None))
        self._rescored_with = 0

    def adopt(self, pipeline: Pipeline) -> Pipeline:
        """A pipeline that was rebuilt goes on with the cut-offs of the one before."""
        pipeline.cutoffs = self._live
        return pipeline

    def observe(
        self, live: Predictions, examples: Sequence[Example], ids: Sequence[str | None]
    ) -> Served:
        """Give a batch of the stream as it is served. `live` is from the model that learns."""
        served = self.pinned.predict(examples, ids) if self.pinned else live
        if self._live.is_needed:
            self._live.observe(live)
        unpinned = live if self.pinned else None
        if not self.cutoffs.is_needed:
            return Served(served, np.ones(len(served)), self._model, unpinned)
        if self.pinned:
            self.cutoffs.observe(served)
        weights, rule = self.cutoffs.audit_weights(served), self.cutoffs.rule
        even = EVEN_AUDITS_IF_RARE if rule.min_precision else EVEN_AUDITS if rule.max_error else 1
        return Served(served, weights, self._model, unpinned, even)

    def record(self, changes: Sequence[Change], task: Task) -> None:
        for before, after in changes:
            if (item := after or before) and item.query and item.query.audit:
                self._live.record(item.id, after, task)
                if self.pinned:
                    self.cutoffs.record(item.id, after, task)

    def restore(self, store: LabelStore, task: Task, recent: RecentWindow) -> None:
        self.record([Change(None, item) for item in store.audited(KEPT_AUDITS)], task)
        if self.pinned:
            self.pinned.check_classes(task.classes)
            if self.cutoffs.is_needed and (examples := recent.examples[-RECENT_DOUBTS:]):
                self.cutoffs.observe(self.pinned.predict(examples, [None] * len(examples)))

    def rescore(self, pipeline: Pipeline, recent: RecentWindow) -> None:
        """Once the labels have doubled, the earlier predictions no longer describe the model."""
        if self._live.is_needed and pipeline.labels > 2 * self._rescored_with and len(recent):
            features = pipeline.encoder.encode(recent.examples[-RECENT_DOUBTS:])
            self._live.observe(pipeline.predict(features), replaces=True)
            self._rescored_with = pipeline.labels
