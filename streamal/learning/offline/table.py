"""A pipeline fitted to a table all at once, for the scenarios that have no stream."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.errors import InputError
from streamal.learning.arrays import Ints
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.paths import label_at
from streamal.learning.features.schema_inference import SchemaInference
from streamal.learning.features.text_weights import MOST_LABELS
from streamal.learning.features.values import is_blank, to_number
from streamal.learning.fine_tuning.tuner import Tuner
from streamal.learning.labels.answers import Answer
from streamal.learning.labels.items import Item
from streamal.learning.models.acquisition import AcquisitionInput, Capability
from streamal.learning.pipeline import Pipeline
from streamal.learning.predictions import Predictions
from streamal.learning.tasks import Task, build_task
from streamal.messages import Example

CLASS_SETTINGS = {"task", "classes", "class_aliases", "class_of_interest", "costs"}


def configure(
    settings: LearnerSettings | None, overrides: Mapping[str, Any], rows: Sequence[Example]
) -> tuple[LearnerSettings, Any]:
    """Give the settings and any estimator. If no task is set, the labels decide it."""
    merged, estimator = LearnerSettings.merged(settings, overrides)
    is_open = CLASS_SETTINGS.isdisjoint(merged.model_fields_set)
    if is_open and _are_quantities(labels_of(rows, merged.label_field)):
        merged = merged.model_copy(update={"task": "regression"})
    return merged, estimator


def labels_of(rows: Sequence[Example], field: str) -> dict[int, Any]:
    """The labels that are there, by row. An empty list is one."""
    labels = enumerate(label_at(row, field) for row in rows)
    return {
        row: each for row, each in labels if isinstance(each, list | tuple) or not is_blank(each)
    }


def _are_quantities(labels: dict[int, Any]) -> bool:
    """Fractions are. So are whole numbers that seldom repeat and, unlike codes, leave wide gaps."""
    numbers = np.unique([to_number(label) for label in labels.values()])
    if not len(numbers) or not np.isfinite(numbers).all():
        return False
    seldom_repeat = len(numbers) > min(max(len(labels) / 2, 2), 20)
    return bool((numbers % 1).any() or (seldom_repeat and np.ptp(numbers) > 2 * len(numbers)))


def encode_labels(labels: dict[int, Any], task: Task) -> dict[int, Sequence[float]]:
    """The model's targets by row. Raises InputError, naming the row."""
    targets = {}
    for row, label in labels.items():
        try:
            targets[row] = task.encode(label)
        except InputError as error:
            raise InputError(f"row {row} (counting from 0): {error}", error.cause) from None
    return targets


class FittedTable(NamedTuple):
    pipeline: Pipeline
    features: FeatureMatrix
    labelled: Ints
    """The rows that it has learned."""
    rng: np.random.Generator

    def predict(self, rows: Ints) -> Predictions:
        return self.pipeline.predict(self.features.take(rows))

    def examine(
        self, candidates: FeatureMatrix, needs: frozenset[Capability], pending: Sequence[int] = ()
    ) -> AcquisitionInput:
        """`pending` rows count as answered."""
        others = self.features.take(np.array(pending, np.intp))
        return self.pipeline.examine(candidates, others, needs)


def fit_table(
    rows: Sequence[Example], settings: LearnerSettings, estimator: Any = None
) -> FittedTable:
    """Show a pipeline every row, and teach it those that have a label. A table has no time."""
    rng, schema = np.random.default_rng(settings.seed), SchemaInference(settings)
    labels, task = labels_of(rows, settings.label_field), build_task(settings)
    schema.study(rows)
    spread = list(labels)[:: 1 + len(labels) // MOST_LABELS]
    schema.note_labels([rows[at] for at in spread], [task.meaning(labels[at]) for at in spread])
    features, pipeline = schema.encoder.encode(rows), Pipeline(settings, schema.encoder, estimator)
    encode_labels(labels, pipeline.task)
    # Files are often sorted, and models that learn online favour what came last.
    unlabeled = features.take(rng.permutation(len(rows)))
    labelled = rng.permutation(np.array(list(labels), np.intp))
    items = [Item("", rows[at], answers=(Answer(labels[at], None, 0),)) for at in labelled.tolist()]
    pipeline.fit(items, features.take(labelled), unlabeled, counted={""})
    pipeline.refit()
    Tuner(pipeline).run()
    return FittedTable(pipeline, features, labelled, rng)
