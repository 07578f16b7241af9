"""Applies the records of the queries and labels topics to the ledger.

Each topic has one order, but replicas read the two in any interleaving, and a new replica reads
queries that have been compacted. The rules here make all of them reach the same items. The rules
for a single query or answer are those of `LabelStore`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from streamal.config.rules import ClassChange, Rules, with_class_changes
from streamal.config.settings import Settings
from streamal.learning.features.roles import Roles
from streamal.learning.labels.items import Change
from streamal.storage.ledger.classes import ClassesInUse
from streamal.storage.ledger.label_records import LabelRecords, published_rules
from streamal.storage.ledger.query_records import QueryRecords
from streamal.storage.ledger.retention import Retention
from streamal.storage.ledger.settings_change import adopt_classes, adopt_fields
from streamal.storage.ledger.store import Ledger
from streamal.storage.log.base import Record, Topic


class Join:
    def __init__(
        self,
        ledger: Ledger,
        settings: Settings,
        roles: Roles | None = None,
        *,
        can_replay: Callable[[], bool] = lambda: True,
    ) -> None:
        """`can_replay` says whether the topics still hold all of their records."""
        redact = (roles or Roles(settings)).redact
        self.ledger, self.retention = ledger, Retention(ledger)
        with ledger.transaction():
            adopt_fields(ledger, settings, redact, can_replay)
            self._own, self._class_changes = settings, _class_changes(published_rules(ledger))
            self.settings = with_class_changes(settings, self._class_changes)
            """With the changes to the classes, as far as the labels topic has been read."""
            adopt_classes(ledger, self.settings)
        self.classes = ClassesInUse(self.settings, ledger.history)
        self._queries = QueryRecords(ledger, self.retention, redact)
        self._labels = LabelRecords(ledger, self.retention, self.classes, redact)

    @property
    def rules(self) -> Rules | None:
        """The deployment's rules, as far as the labels topic has been read."""
        return self._labels.rules

    @property
    def forgotten_ids(self) -> list[str]:
        """The ids that the last call of `apply` forgot, whether or not they had an item."""
        return self._labels.forgotten_ids

    def apply(
        self, records: Mapping[Topic, Sequence[Record]], offsets: Mapping[Topic, int]
    ) -> list[Change]:
        """Apply records, and store the `offsets` that follow them, in one transaction.

        A label whose example is on the queries topic must not come before that.
        """
        changes: list[Change] = []
        self._labels.forgotten_ids = []
        with self.ledger.transaction():
            for made in self._queries.apply(records.get(Topic.QUERIES, ())):
                changes += self._counted(made)
            for made in self._labels.apply(records.get(Topic.LABELS, ())):
                changes += self._counted(made)
                changes += self._follow_class_changes()
            for topic, offset in offsets.items():
                self.ledger.set_offset(topic, offset)
        return changes

    def _follow_class_changes(self) -> list[Change]:
        if (class_changes := _class_changes(self.rules)) == self._class_changes:
            return []
        self._class_changes = class_changes
        self.settings = with_class_changes(self._own, class_changes)
        changes = adopt_classes(self.ledger, self.settings)
        self.classes.count_under(self.settings)
        return changes

    def _counted(self, changes: Iterable[Change]) -> list[Change]:
        """Follow one record's changes in the classes, and admit held labels if it makes room."""
        made = list(changes)
        if any([self.classes.follow(change) for change in made]):  # noqa: C419 (follow them all)
            while admitted := list(self._labels.admit_next_class()):
                made += admitted
                for change in admitted:
                    self.classes.follow(change)
        return made


def _class_changes(rules: Rules | None) -> tuple[ClassChange, ...]:
    return rules.class_changes if rules else ()
