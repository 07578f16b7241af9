"""The queries that are decided on at one moment. Nothing here records them."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

from streamal.learning.labels.ids import content_hash, is_same_content, variant_id
from streamal.learning.labels.items import Item
from streamal.learning.labels.store import LabelStore
from streamal.learning.pipeline import Pipeline
from streamal.learning.predictions import Predictions
from streamal.learning.selection.queue import Priority, QueryQueue
from streamal.learning.selection.shortlist import Candidate
from streamal.messages import AUDIT, DISPUTED, Audit, Example, Query, Traffic


class Round:
    """Sees the queue as it will be once this round's queries are in it."""

    def __init__(
        self, pipeline: Pipeline, store: LabelStore, queue: QueryQueue, now: float
    ) -> None:
        self.pipeline, self.store, self.now, self._queue = pipeline, store, now, queue
        self.priority = Priority.LIVE
        """The priority of the current examples. Open queries of a lower one make room for them."""
        self.is_backlog = False
        """Whether more batches are waiting."""
        self.queries: dict[int, Query] = {}
        """By their examples' positions in the stream."""
        self.batch: tuple[int, Predictions] | None = None
        """The position of the batch that has just been predicted, and its predictions."""
        self._examples: dict[str, Example] = {}
        self._identities: set[Hashable] = set()

    @property
    def open_queries(self) -> int:
        return self._queue.count_from(self.priority) + len(self.queries)

    def holds_copy_of(self, identity: Hashable) -> bool:
        return identity in self._identities or self._queue.holds_copy_of(identity)

    def newest_examples(self, count: int) -> list[Example]:
        own = list(self._examples.values())[::-1][:count]
        return own + self._queue.newest_examples(count - len(own))

    def predicted(self, candidates: Sequence[Candidate]) -> list[dict[str, Any]]:
        """Each one's fields of a query. Only those from earlier batches are predicted again."""
        first, predictions = self.batch or (math.inf, None)
        earlier = [each.example for each in candidates if each.position < first]
        rows = [each.position - int(first) for each in candidates if each.position >= first]
        again = self.pipeline.predict(self.pipeline.encoder.encode(earlier)) if earlier else None
        old = iter(again.query_fields(range(len(earlier))) if again else ())
        new = iter(predictions.query_fields(rows) if predictions else ())
        return [next(old if each.position < first else new) for each in candidates]

    def ask(
        self,
        candidate: Candidate,
        score: float,
        reason: str,
        predicted: dict[str, Any] | None = None,
        *,
        audit: Audit | None = None,
        traffic: Traffic | None = None,
    ) -> bool:
        """Add a query, unless the queue is full or the item is open, labelled or forgotten.

        `predicted` holds the query's fields that say what the model predicts, if they are at hand.
        """
        if self.open_queries >= self._queue.capacity or candidate.position in self.queries:
            return False
        pipeline = self.pipeline
        example = pipeline.encoder.redact(candidate.example)
        if (id := self._free_id(candidate, example, reason)) is None:
            return False
        if audit:
            predicted = {"prediction": None, "probabilities": {}}
        elif predicted is None:
            (predicted,) = self.predicted([candidate])
        self.queries[candidate.position] = Query.unchecked(
            id=id,
            example=example,
            score=score if math.isfinite(score) else 0.0,
            reason=reason,
            seen_at=candidate.seen_at,
            asked_at=self.now,
            expires_at=self.now + pipeline.settings.query_ttl,
            in_backlog=self.is_backlog,
            audit=audit,
            traffic=traffic,
            **predicted,
        )
        self._examples[id] = example
        self._identities.add(candidate.identity)
        return True

    def _free_id(self, candidate: Candidate, example: Example, reason: str) -> str | None:
        id = candidate.id or f"{candidate.position}-{content_hash(example)}"
        if id in self._examples and not is_same_content(id, self._examples[id], example):
            id = variant_id(id, example)
        id, item = self.store.find(id, example)
        is_taken = id in self._examples or (item is not None and self._is_settled(item, reason))
        return None if is_taken or self.store.is_forgotten(id, candidate.seen_at) else id

    def _is_settled(self, item: Item, reason: str) -> bool:
        """An answer that came before its example needs the query, unless it is an outcome."""
        if item.query is not None and self.now < item.query.expires_at:
            return True
        if item.is_machine_labelled and reason in (AUDIT, DISPUTED):
            return False
        return item.label is not None or (
            item.answer is not None and item.answer.source == "outcome"
        )
