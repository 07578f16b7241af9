"""Finds the machine labels that are most likely wrong, for people to check."""

from collections import deque
from collections.abc import Container, Hashable

import numpy as np

from streamal.learning.labels.answers import Answer
from streamal.learning.labels.items import Item
from streamal.learning.pipeline import Pipeline
from streamal.learning.selection.shortlist import Candidate

KEPT = 200


class Disputes:
    """Holds the latest items that only a machine has labelled, and nobody was asked about."""

    def __init__(self) -> None:
        self._items: deque[tuple[Candidate, Answer]] = deque(maxlen=KEPT)
        self._count = 0

    def __len__(self) -> int:
        return len(self._items)

    def add(self, item: Item, identity: Hashable) -> None:
        if item.example is not None and item.answer is not None:
            self._count += 1
            position = -self._count  # no example of the stream has it
            candidate = Candidate(item.id, item.example, identity, item.seen_at, 0, position, 0)
            self._items.append((candidate, item.answer))

    def forget(self, identities: Container[Hashable]) -> None:
        kept = (each for each in self._items if each[0].identity not in identities)
        self._items = deque(kept, maxlen=KEPT)

    def take(self, pipeline: Pipeline) -> tuple[Candidate, float] | None:
        """The item on which the model disagrees most surely, with that as a score from 0 to 1."""
        task = pipeline.task
        # An answer that is not learned does no harm, so checking it would waste a label.
        self._items = deque((each for each in self._items if pipeline.weight_of(each[1])), KEPT)
        examples = [candidate.example for candidate, _ in self._items]
        predictions = pipeline.predict(pipeline.encoder.encode(examples))
        pairs = zip(
            predictions.values, (task.meaning(each.label) for _, each in self._items), strict=True
        )
        scores = [
            np.nan if guess is None or label is None else task.score(guess, label)
            for guess, label in pairs
        ]
        if np.isnan(scores).all():
            return None
        typical = float(np.nanmean(scores))
        doubts = np.nan_to_num([task.loss(score, typical) for score in scores])
        if predictions.probabilities is not None:
            doubts *= np.nan_to_num(predictions.probabilities).max(axis=1, initial=0)
        if not doubts[worst := int(doubts.argmax())]:
            return None
        candidate, _ = self._items[worst]
        del self._items[worst]
        return candidate, float(doubts[worst])
