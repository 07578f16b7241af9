"""A label store in memory, for a learner that runs on its own."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence

from streamal.learning.arrays import Floats
from streamal.learning.labels.answers import Answer, time_after
from streamal.learning.labels.items import Change, Item
from streamal.learning.labels.store import Embeddings, LabelStore
from streamal.messages import Label


class MemoryLabelStore(LabelStore):
    """Keeps every label, and the latest `max_waiting` items that lack an answer or an example."""

    def __init__(self, max_waiting: int) -> None:
        self._items: dict[str, Item] = {}
        self._histories: dict[str, list[Answer]] = {}
        self._embeddings: dict[str, tuple[bytes, Floats]] = {}
        self._waiting: OrderedDict[str, None] = OrderedDict()
        self._max_waiting = max_waiting

    def record_label(self, label: Label, now: float) -> Change:
        id, before = self.find(label.id, label.example)
        if label.forget:
            self._delete(id)
            return Change(before, None)
        answer = Answer.of(label, time_after(before.answers, now) if before else now)
        if self.is_repeat(before, label, answer):
            return Change(before, before)
        self._histories.setdefault(id, []).append(answer)
        return self.record_answer(id, before, label, answer)

    def get(self, id: str) -> Item | None:
        return self._items.get(id)

    def put(self, item: Item) -> None:
        self._items[item.id] = item
        self._waiting.pop(item.id, None)
        if item.label is None:
            self._waiting[item.id] = None
        if len(self._waiting) > self._max_waiting:
            self._delete(next(iter(self._waiting)))

    def answer_history(self, id: str) -> list[Answer]:
        return self._histories.get(id, [])

    def labelled_ids(self) -> list[str]:
        labelled = (item for item in self._items.values() if item.label is not None)
        return [item.id for item in sorted(labelled, key=lambda item: item.seen_at)]

    def machine_answered_ids(self) -> list[str]:
        items = self._items.values()
        return [item.id for item in items if any(each.source == "machine" for each in item.answers)]

    def outcome_ids(self) -> list[str]:
        answers = ((id, each) for id, item in self._items.items() for each in item.answers)
        return [*{id for id, each in answers if each.source == "outcome" or each.is_sampled}]

    def asked_since(self, time: float) -> Iterable[Item]:
        return [item for item in self._items.values() if item.query and item.query.asked_at >= time]

    def asked_ids(self, limit: int) -> list[str]:
        return [item.id for item in self._items.values() if item.query][-limit:]

    def audited(self, limit: int) -> Iterable[Item]:
        return [item for item in self._items.values() if item.query and item.query.audit][-limit:]

    def embeddings(self, ids: Sequence[str]) -> Embeddings:
        return {id: self._embeddings[id] for id in ids if id in self._embeddings}

    def put_embeddings(self, embeddings: Embeddings) -> None:
        self._embeddings.update(embeddings)

    def _delete(self, id: str) -> None:
        for table in (self._items, self._histories, self._embeddings, self._waiting):
            table.pop(id, None)
