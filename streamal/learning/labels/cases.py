"""A case: an example that was passed on for a decision, or that may need its decision corrected."""

from typing import Self

from streamal.learning.labels.ids import variant_id
from streamal.learning.labels.items import Item
from streamal.learning.labels.store import LabelStore
from streamal.learning.tasks import Task
from streamal.messages import Decision, Example, Message, Name


class Case(Message):
    """It holds no example, and is enough for any replica to decide from the ledger."""

    guess: Decision
    """The model's own answer. It has the example's id."""
    variant: str
    """The example's `id~hash`, which tells it from others with its id."""
    since: float
    due: float
    replica: Name
    """The one that publishes its decisions, unless it fails to."""
    decision: Decision | None = None
    """The latest that was published."""

    @classmethod
    def placeholder(cls, id: str, example: Example, version: int, replica: str) -> Self:
        """For an example that was decided at once, when an answer comes for it after all."""
        unknown = Decision(
            id=id, label=None, decided_by="model", confidence=None, model_version=version
        )
        variant = variant_id(id, example)
        return cls(
            guess=unknown, variant=variant, since=0, due=0, replica=replica, decision=unknown
        )

    @property
    def is_placeholder(self) -> bool:
        return self.decision == self.guess and self.guess.label is None and not self.due

    @property
    def id(self) -> str:
        return self.guess.id

    def item(self, store: LabelStore) -> Item | None:
        item = store.get(self.variant) or store.get(self.id)
        is_other = item and item.example and variant_id(self.id, item.example) != self.variant
        return None if is_other else item

    def next_decision(
        self, item: Item | None, task: Task, now: float, *, is_call_over: bool = False
    ) -> Decision | None:
        """The first decision once it can be made, or a correction. None if nothing is new."""
        best, answer = self.guess, item and item.answer
        is_machine = answer is not None and answer.source == "machine"
        is_outranked = is_machine and best.decided_by == "model"
        if answer and not (answer.is_assumed or is_outranked):
            label = task.meaning(answer.label)
            given = {"label": label, "decided_by": answer.source, "confidence": answer.confidence}
            best = best.model_copy(update=given)
        if self.decision is not None:
            is_same = task.meaning(best.label) == task.meaning(self.decision.label)
            is_unknown = item is None or best.label is None
            return None if is_same or is_unknown else best.model_copy(update={"correction": True})
        is_open = item is not None and item.is_open(now)
        if best is self.guess:
            waits = is_open or not is_call_over
        else:  # an audit is drawn whatever the doubt, so a machine's answer does not wait for it
            waits = is_open and not (item and item.query and item.query.audit)
        if not waits:
            return best
        return best.model_copy(update={"decided_by": "fallback"}) if now >= self.due else None
