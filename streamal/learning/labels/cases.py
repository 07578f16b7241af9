"""A case: an example that was passed on for a decision, or that may need its decision corrected."""

from streamal.learning.labels.ids import variant_id
from streamal.learning.labels.items import Item
from streamal.learning.labels.store import LabelStore
from streamal.learning.tasks import Task
from streamal.messages import Decision, Message, Name


class Case(Message):
    """It holds no example, and is enough for any replica to decide from the ledger."""

    guess: Decision
    """The model's own answer. It has the example's id."""
    variant: str
    """The example's `id~hash`, which tells it from others with its id."""
    exclusions: str
    """A hash of the settings that chose the fields of that hash."""
    since: float
    due: float
    replica: Name
    """The one that publishes its decisions, unless it fails to."""
    decision: Decision | None = None
    """The latest that was published."""

    @property
    def is_placeholder(self) -> bool:
        """Whether it was made long after its decision, which it does not know."""
        return self.decision == self.guess and not self.due

    @property
    def id(self) -> str:
        return self.guess.id

    def item(self, store: LabelStore, exclusions: str) -> Item | None:
        item = store.get(self.variant) or store.get(self.id)
        if item is None or item.example is None or exclusions != self.exclusions:
            return item
        return item if variant_id(self.id, item.example) == self.variant else None

    def next_decision(
        self, item: Item | None, task: Task, now: float, *, is_call_over: bool = False
    ) -> Decision | None:
        """The first decision once it can be made, or a correction. None if nothing is new."""
        best, answer = self.guess, item.answer if item else None
        is_machine = answer is not None and answer.source == "machine"
        is_outranked = is_machine and best.decided_by == "model"
        if answer and not (answer.is_assumed or is_outranked):
            label = task.meaning(answer.label)
            given = {"label": label, "decided_by": answer.source, "confidence": answer.confidence}
            best = best.model_copy(update=given)
        if self.decision is not None:
            is_same = task.meaning(best.label) == task.meaning(self.decision.label)
            # An answer that was taken back no longer vouches for the label, even the same one.
            is_same &= best is not self.guess or self.decision.decided_by in ("model", "fallback")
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
