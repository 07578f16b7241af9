"""The label store: the join of queries and labels, as items."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from streamal.learning.arrays import Floats
from streamal.learning.labels.answers import Answer, latest_answers, with_answer
from streamal.learning.labels.ids import is_same_content, variant_id
from streamal.learning.labels.items import Change, Item
from streamal.messages import Example, Label, Query

Embeddings = Mapping[str, tuple[bytes, Floats]]
"""By item id: the key of the text that was embedded, and its vector."""


class LabelStore(ABC):
    """The rules by which queries and labels become items, whatever holds them."""

    @abstractmethod
    def get(self, id: str) -> Item | None: ...

    @abstractmethod
    def put(self, item: Item) -> None: ...

    @abstractmethod
    def answer_history(self, id: str) -> list[Answer]:
        """Every answer to an item that counts, in the order that they arrived."""

    @abstractmethod
    def labelled_ids(self) -> list[str]:
        """The items that have a label, by `seen_at` and then in the order that they came."""

    @abstractmethod
    def machine_answered_ids(self) -> list[str]:
        """The items that a machine has answered, whether or not that answer stands."""

    @abstractmethod
    def outcome_ids(self) -> list[str]:
        """The items that have an outcome or a sampled answer, in any order."""

    @abstractmethod
    def asked_since(self, time: float) -> Iterable[Item]:
        """The items whose query was asked at `time` or later, in the order of asking."""

    @abstractmethod
    def asked_ids(self, limit: int) -> list[str]:
        """The latest items that have a query, oldest first."""

    @abstractmethod
    def audited(self, limit: int) -> Iterable[Item]:
        """The latest audit items, answered or not, oldest first."""

    @abstractmethod
    def embeddings(self, ids: Sequence[str]) -> Embeddings: ...

    @abstractmethod
    def put_embeddings(self, embeddings: Embeddings) -> None:
        """Keep labelled texts' embeddings, so that relearning need not compute them again."""

    def items(self, ids: Iterable[str]) -> list[Item]:
        return [item for id in ids if (item := self.get(id)) is not None]

    def is_forgotten(self, id: str, seen_at: float) -> bool:
        """Whether an example of that time was erased, and must not be asked about again."""
        return False

    def find(self, id: str, example: Example | None) -> tuple[str, Item | None]:
        """The example's id, which is `id~hash` if `id` names other content, and the item there."""
        item = self.get(id)
        known = item.example if item else None
        if known is None or example is None or is_same_content(id, known, example):
            return id, item
        id = self.variant_for(id, example)
        return id, self.get(id)

    def variant_for(self, id: str, example: Example) -> str:
        return variant_id(id, example)

    def record_query(self, query: Query) -> Change:
        """A repeat changes nothing, but an item whose query has expired can be asked again."""
        id, before = self.find(query.id, query.example)
        item = before or Item(id)
        if item.query is not None and query.asked_at < item.query.expires_at:
            return Change(before, before)
        if id != query.id:
            query = query.model_copy(update={"id": id})
        self.put(after := item.with_query(query))
        return Change(before, after)

    def is_repeat(self, item: Item | None, label: Label, answer: Answer) -> bool:
        """Whether a label was sent before. A taught one that has no date is never given anew."""
        is_dated = label.labeled_at is not None
        if item is None or not item.answers or not (is_dated or answer.is_taught):
            return False
        if label.sampled or (item.example is None and label.example is not None):
            return False
        return any(
            (each.label, each.labeler, each.source) == (answer.label, answer.labeler, answer.source)
            and (each.at == answer.at if is_dated else each.is_taught)
            for each in self.answer_history(item.id)
        )

    def record_answer(self, id: str, before: Item | None, label: Label, answer: Answer) -> Change:
        """Update the item at `id` with an answer that has just entered its history."""
        item = with_example(before or Item(id), label, answer)
        is_latest = not item.answers or item.answers[-1].at <= answer.at
        answers = (
            with_answer(item.answers, answer)
            if is_latest
            else latest_answers(self.answer_history(id))
        )
        self.put(after := item.with_answers(answers))
        return Change(before, after)


def with_example(item: Item, label: Label, answer: Answer) -> Item:
    """The item, with the label's example if it has none yet."""
    if item.example is not None or label.example is None:
        return item
    seen_at = answer.at if label.seen_at is None else label.seen_at
    return replace(item, example=label.example, seen_at=seen_at)
