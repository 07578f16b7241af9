"""What a replica does at its start: it ties its ledger to the log, and agrees on the rules."""

import logging

from streamal.config.rules import Rules, check_replica, for_replica
from streamal.config.settings import Settings
from streamal.storage import state
from streamal.storage.ledger.label_records import published_rules
from streamal.storage.ledger.settings_change import start_again
from streamal.storage.ledger.store import Ledger
from streamal.storage.log import wire
from streamal.storage.log.base import Identity, Log, LostRecordsError, Topic
from streamal.storage.log.reading import read_rules

logger = logging.getLogger(__name__)


class Deployment:
    """Raises if the ledger or the topics are another deployment's."""

    def __init__(self, settings: Settings, ledger: Ledger, log: Log) -> None:
        self._log, self._timeout = log, settings.broker_timeout
        _bind(ledger, log, settings)
        start = ledger.offsets[Topic.LABELS]
        try:
            self._rules, self._read = read_rules(log, self._timeout, start, published_rules(ledger))
        except LostRecordsError as error:
            raise state.refusal(settings.state_dir, str(error)) from None
        self.settings = for_replica(settings, self._rules)
        """The replica's own, with the rules that no default may change."""
        for name in Rules.model_fields.keys() - {"former_examples_topic", "class_changes"}:
            if (value := getattr(self.settings, name)) != getattr(settings, name):
                logger.warning("%s is not set, so the deployment's stays: %s", name, value)
        if self.settings.decisions_topic and not settings.decisions_topic:
            log.names[Topic.DECISIONS] = self.settings.decisions_topic
            log.prepare(Topic.DECISIONS)

    def publish_rules(self) -> None:
        """Make the settings the rules. Of two deployments that start at once, the first wins."""
        own = Rules.of(self.settings)
        if self._rules is None or own.after(self._rules) != self._rules:
            self._log.send(Topic.LABELS, [wire.rules_record(own)])
            rules, _ = read_rules(self._log, self._timeout, self._read, self._rules)
            check_replica(self.settings, rules or own)


def _bind(ledger: Ledger, log: Log, settings: Settings) -> None:
    """Check before any topic is created. An empty ledger fits any log."""
    known = ledger.fact("identity")
    if known and not ledger.is_empty:
        state.check_identity(settings.state_dir, Identity(*known), log.identity())
    log.prepare()
    with ledger.transaction():
        if known != list(found := log.identity()) and ledger.is_empty:
            start_again(ledger)
        ledger.set_fact("identity", found)
