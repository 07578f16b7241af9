"""Fitting a new pipeline to stored labels, in steps between which the old one keeps scoring."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from streamal.learning.features.encoder import Encoder
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.schema_inference import SchemaInference
from streamal.learning.features.window import RECENT, Row
from streamal.learning.labels.items import Item
from streamal.learning.labels.store import Embeddings
from streamal.learning.models.base import Refit
from streamal.learning.pipeline import Pipeline

LABELS_A_STEP = 2000
FEW_LABELS = 64
"""So few are learned in a moment, and need no step of their own."""


class Rebuild:
    """Only a step's `run` is slow. It touches nothing that is shared, not even the store."""

    def __init__(
        self,
        pipeline: Pipeline,
        ids: Iterable[str],
        recent: Sequence[Row],
        read: Callable[[Sequence[str]], list[Item]],
        embeddings: Callable[[Sequence[str]], Embeddings],
        keep: Callable[[Embeddings], None],
    ) -> None:
        """`embeddings` gives those that are stored, and `keep` takes the new ones."""
        self.pipeline, self.unlearned, self._recent = pipeline, deque(ids), recent
        self._read, self._embeddings, self._keep = read, embeddings, keep

    @property
    def is_small(self) -> bool:
        return len(self.unlearned) <= FEW_LABELS

    def next_step(self, now: float) -> Refit | None:
        """None means that only one small `learning_step` is left."""
        if self._recent or not self.is_small:
            return self.learning_step(now)
        return self.pipeline.model.due_refit()

    def learning_step(self, now: float) -> Refit:
        pipeline, recent, self._recent = self.pipeline, self._recent, ()
        ids = [self.unlearned.popleft() for _ in range(min(LABELS_A_STEP, len(self.unlearned)))]
        items = [item for item in self._read(ids) if item.label is not None]
        stored = self._embeddings([*ids, *(id for id, _ in recent if id)])

        def run() -> Embeddings:
            features, new = encode_rows(pipeline.encoder, rows_of(items), stored)
            pipeline.fit(items, features, encode_rows(pipeline.encoder, recent, stored)[0], now)
            return new

        return Refit(run, self._keep)


def study(
    schema: SchemaInference,
    read: Callable[[Sequence[str]], list[Item]],
    ids: Sequence[str],
    recent: Sequence[Row],
) -> tuple[list[Item], list[Row]]:
    """Infer field types anew. Gives the items studied, and rows that stand for the stream."""
    known, spread = {id for id, _ in recent}, read(ids[:: max(len(ids) // RECENT, 1)])
    for rows in (rows_of(spread), recent):
        schema.study([example for _, example in rows])
    latest = read([id for id in ids[-RECENT:] if id not in known])
    return spread, [*rows_of(latest), *recent][-RECENT:]


def rows_of(items: Sequence[Item]) -> list[Row]:
    return [(item.id, item.example) for item in items if item.example is not None]


def encode_rows(
    encoder: Encoder, rows: Sequence[Row], stored: Embeddings
) -> tuple[FeatureMatrix, Embeddings]:
    """Encode examples, and give the embeddings that had to be computed."""
    if not (examples := [example for _, example in rows]):
        return FeatureMatrix(), {}
    keys = encoder.text_keys(examples)
    if keys is None:
        return encoder.encode(examples), {}
    vectors = dict(stored.values())
    missing = [row for row, key in enumerate(keys) if key not in vectors]
    computed = encoder.embed([examples[row] for row in missing])
    assert computed is not None
    vectors |= {keys[row]: vector for row, vector in zip(missing, computed, strict=True)}
    new = {id: (keys[row], vectors[keys[row]]) for row in missing if (id := rows[row][0])}
    return encoder.encode(examples, np.array([vectors[key] for key in keys])), new
