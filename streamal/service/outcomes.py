"""Late outcomes: labels that name only an id, days after its example was read.

A replica keeps the examples that it reads. When a label waits for one of them, that replica sends
the label again with the example, and so every replica learns it.
"""

from collections.abc import Iterable, Mapping, Sequence

from streamal.config.rules import FIELD_RULES
from streamal.config.settings import Settings
from streamal.errors import InputError, SettingsError
from streamal.learning.features.roles import Roles
from streamal.learning.labels.answers import ASSUMED_BY
from streamal.learning.labels.items import Item
from streamal.learning.selection.audit_draw import AuditDraw
from streamal.learning.tasks import build_task
from streamal.messages import Example, Label
from streamal.service.blinding import Blinding
from streamal.service.label_intake import Delivery
from streamal.service.replica import Replica
from streamal.storage.ledger.kept import KeptExample, KeptExamples, delete_kept
from streamal.storage.ledger.words import Shown
from streamal.storage.log.base import FOLLOWED_AT_ONCE, Topic
from streamal.storage.state import KEPT_FILE

MOST_SAMPLED = 20_000
"""Of the examples that a replica keeps at one time, at most about so many get the default."""


def open_kept(settings: Settings, roles: Roles) -> KeptExamples | None:
    """What an earlier run kept cannot be read again, so only an explicit 0 deletes it."""
    if settings.keep_examples is None and (settings.state_dir / KEPT_FILE).exists():
        raise SettingsError(
            f"{settings.state_dir} holds examples that were kept for late outcomes; set "
            "keep_examples to go on keeping them, or to 0 to delete them"
        )
    if not settings.keep_examples:
        delete_kept(settings.state_dir)
        return None
    try:
        if settings.outcome_default is not None:
            build_task(settings).resolve(settings.outcome_default)
    except InputError as error:
        raise SettingsError(f"setting outcome_default: {error}") from None
    exclusions = settings.model_dump(include=set(FIELD_RULES))
    shown = Shown(Blinding(settings).example, settings.hide_fields)
    return KeptExamples(settings.state_dir, roles.redact, exclusions, shown)


def set_apart(times: Sequence[float]) -> list[float]:
    """Set the examples of one moment a microsecond apart, whether they are kept or asked about.

    In the order of their queries and outcomes they would be sorted by class, like a drift.
    """
    return [round(at - 1e-6 * (len(times) - row), 6) for row, at in enumerate(times)]


class Outcomes:
    def __init__(self, replica: Replica, kept: KeptExamples) -> None:
        self._replica, self._kept = replica, kept
        self._draw = AuditDraw(replica.settings.seed + 1)
        self._most_kept = 0

    def keep(
        self, ids: Sequence[str | None], examples: Sequence[Example], times: Sequence[float]
    ) -> None:
        named = [id or "" for id in ids]
        rows = map(KeptExample, named, times, examples)
        replica = self._replica
        self._kept.add(rows, replica.clock(), lambda: replica.engine.forgotten_until(named))

    def with_examples(self, labels: Sequence[tuple[int, Label]]) -> list[tuple[int, Label]]:
        """Give each label its kept example, if it has none and no query was asked about it."""
        ids = [label.id for _, label in labels if label.example is None and label.label is not None]
        found = {each.id: each for each in self._kept.find(ids)}
        for item in self._replica.engine.items(list(found)):
            if item.example is not None and item.seen_at >= found[item.id].seen_at:
                del found[item.id]
        self._expect_corrections(found.values())

        def joined(label: Label) -> Label:
            if label.example is not None or label.label is None or label.id not in found:
                return label
            # With a date, it is an answer given now, and no file that is taught again.
            return _with_example(
                label, found[label.id], None if label.taught else self._replica.clock()
            )

        return [(index, joined(label)) for index, label in labels]

    def join_waiting(self) -> None:
        """Find the examples of the labels that came over the topic, or through another replica."""
        waiting = self._replica.engine.read(lambda join: join.ledger.unmatched_ids())
        found = {each.id: each for each in self._kept.find(waiting)} if waiting else {}
        self._expect_corrections(found.values())
        self._submit(
            _with_example(item.answer.as_label(item.id), found[item.id])
            for item in self._replica.engine.items(list(found))
            if item.answer and item.example is None
        )

    def expire(self) -> None:
        """Let go of the examples that are too old, after giving a sample of them their outcome.

        The sample is drawn by id, whatever the outcome, so it shows how common each class is.
        """
        settings = self._replica.settings
        oldest = self._replica.clock() - (settings.keep_examples or 0)
        if (old := self._kept.read_before(oldest, FOLLOWED_AT_ONCE)) and settings.outcome_default:
            self._most_kept = max(self._most_kept, self._kept.count())
        for _ in range(MOST_SAMPLED // 200):  # then the other chores get a turn
            if not old:
                return
            self._join_set_aside({each.id: each for each in old})
            if settings.outcome_default is not None:
                draws = self._draw([each.id for each in old]) * self._most_kept
                self._send_final_labels(
                    [each for each, at in zip(old, draws, strict=True) if at < MOST_SAMPLED]
                )
            self._kept.delete(old)
            old = self._kept.read_before(oldest, FOLLOWED_AT_ONCE)

    def _join_set_aside(self, kept: Mapping[str, KeptExample]) -> None:
        """Labels that came before their examples may have been dropped at the cap meanwhile."""
        engine = self._replica.engine
        if labels := engine.read(lambda join: join.retention.set_aside(list(kept))):
            self._submit(_with_example(label, kept[label.id]) for label in labels)
            engine.write(lambda join: join.retention.drop_set_aside(kept))

    def _send_final_labels(self, examples: list[KeptExample]) -> None:
        items = self._replica.engine.items_of([(each.id, each.example) for each in examples])
        self._submit(
            _with_example(self._final(kept.id, item), kept).model_copy(update={"sampled": True})
            for kept, item in zip(examples, items, strict=True)
            if not (item and item.is_sampled and item.answer and not item.is_machine_labelled)
        )

    def _final(self, id: str, item: Item | None) -> Label:
        """A person's label stays: a payment that they blocked can have no chargeback."""
        if item and item.answer and not item.is_machine_labelled:
            return item.answer.as_label(id)
        label = self._replica.settings.outcome_default
        return Label(id=id, label=label, labeler=ASSUMED_BY, source="outcome")

    def _expect_corrections(self, kept: Iterable[KeptExample]) -> None:
        """These examples have had their decisions, and are about to get an answer."""
        replica, examples = self._replica, [(each.id, each.example) for each in kept]
        if examples and replica.settings.decisions_topic:
            replica.send(Topic.LABELS, replica.engine.placeholders(examples))

    def _submit(self, labels: Iterable[Label]) -> None:
        self._replica.submit_labels(list(enumerate(labels)), Delivery(exact_ids=True))


def _with_example(label: Label, kept: KeptExample, at: float | None = None) -> Label:
    found = {"example": kept.example, "seen_at": kept.seen_at, "labeled_at": label.labeled_at or at}
    return label.model_copy(update=found)
