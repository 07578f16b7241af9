"""What commands can do on the topics themselves, with no service running."""

import itertools
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from streamal.config.rules import Rules, check_queries_topic, for_command
from streamal.config.settings import Settings
from streamal.errors import InputError
from streamal.inputs.documents import parse
from streamal.inputs.records import Decoder
from streamal.learning.features.roles import Roles
from streamal.messages import Retraction
from streamal.service.intake import Receipt, Refusal, example_records
from streamal.service.label_intake import Delivery, LabelIntake
from streamal.storage.ledger.join import Join
from streamal.storage.ledger.store import Ledger
from streamal.storage.log import wire
from streamal.storage.log.backends import open_log
from streamal.storage.log.base import JOINED, SENT_AT_ONCE, Log, Outgoing, StorageError, Topic
from streamal.storage.log.embedded import EmbeddedLog
from streamal.storage.log.reading import read_joined, read_rules
from streamal.storage.state import LEDGER_FILE, LOG_FILE


class BrokerClient:
    """Has the methods of the HTTP client, for settings that name brokers."""

    def __init__(self, settings: Settings, log: Log | None = None) -> None:
        self._given, self._log = settings, log or open_log(settings)
        self._lanes = itertools.count()

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            log = resources.enter_context(closing(self._log))
            self.rules: Rules | None = None
            """None until a replica has run on these topics."""
            if log.identity().labels is not None:
                log.prepare(Topic.LABELS)
                self.rules, _ = read_rules(log, self._given.broker_timeout)
            self.settings = for_command(self._given, self.rules)
            log.names[Topic.EXAMPLES] = self.settings.examples_topic
            log.names[Topic.QUERIES] = self.settings.queries_topic
            self._has_topics = None not in log.identity()
            self._redact = Roles(self.settings).redact
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def send_examples(self, body: bytes) -> Receipt:
        decoded = self._decoder.decode_body(body)
        limits = self.settings.max_record_bytes, self._log.max_bytes(Topic.EXAMPLES)
        records, receipt = example_records(decoded, self._redact, *limits)
        self._send(Topic.EXAMPLES, records)
        return receipt

    def send_labels(self, body: bytes) -> Receipt:
        labels, refused, intake = [], [], self._intake
        for index, message in enumerate(parse(body)):
            try:
                labels.append((index, wire.checked_label(message)))
            except InputError as error:
                refused.append(Refusal.of(index, error))
        limits = {topic: self._log.max_bytes(topic) for topic in JOINED}
        prepared = intake.prepare(labels, Delivery(), limits)
        self._send(Topic.QUERIES, prepared.examples)
        self._send(Topic.LABELS, prepared.records)
        self._catch_up(self._join)
        return intake.receipt(prepared) + Receipt(accepted=0, refused=refused)

    def retract(self, retraction: Retraction) -> int:
        self._require_topics()
        count, records = self._intake.retraction(retraction)
        self._send(Topic.LABELS, records)
        return count

    def forget(self, ids: Sequence[str]) -> tuple[int, list[str]]:
        """The number of items, and the copies out of reach. Replicas erase their own files."""
        self._require_topics()
        count, records = self._intake.erasures(ids)
        self._send(Topic.LABELS, records)
        self._catch_up(join := self._join)
        while tombstones := [each for each in join.retention.repairs() if each[1] is None]:
            self._send(Topic.QUERIES, tombstones)
            self._catch_up(join)
        return count, self._intake.out_of_reach(ids)

    def labelers(self) -> list[str]:
        return self.ledger().history.labelers()

    def ledger(self) -> Ledger:
        """A temporary ledger of all that the topics hold now."""
        self._require_topics()
        return self._join.ledger

    @cached_property
    def _decoder(self) -> Decoder:
        self._log.prepare(Topic.EXAMPLES)
        return Decoder(self.settings)

    @cached_property
    def _intake(self) -> LabelIntake:
        if self.rules:
            check_queries_topic(self.settings, self.rules)
            self._require_topics()
        return LabelIntake(self._join, self.settings, self._redact)

    @cached_property
    def _join(self) -> Join:
        self._log.prepare(*JOINED)
        settings, folder = self.settings, self._resources.enter_context(TemporaryDirectory())
        if self.rules is None and "max_classes" not in settings.model_fields_set:
            # The task is not known, and a default must not cost any label.
            settings = settings.model_copy(update={"max_classes": sys.maxsize})
        join = Join(self._resources.enter_context(closing(Ledger(Path(folder)))), settings)
        self._catch_up(join)
        return join

    def _catch_up(self, join: Join) -> None:
        for poll in read_joined(self._log, join.ledger.offsets, self.settings.broker_timeout):
            join.apply(*poll)

    def _require_topics(self) -> None:
        """A mistyped name must not pass for a log without labels."""
        if not self._has_topics:
            names = " and ".join(self._log.names[topic] for topic in JOINED)
            raise StorageError(f"the brokers do not have both {names}")

    def _send(self, topic: Topic, records: Sequence[Outgoing]) -> None:
        for start in range(0, len(records), SENT_AT_ONCE):
            self._log.send(topic, records[start : start + SENT_AT_ONCE], next(self._lanes))


@contextmanager
def whole_ledger(settings: Settings) -> Iterator[Ledger]:
    """The state directory's ledger as it is now or, if its embedded log holds more, a new one."""
    folder = settings.state_dir
    with ExitStack() as stack:
        if (folder / LOG_FILE).exists():
            log = stack.enter_context(closing(EmbeddedLog(settings, read_only=True)))
            if _holds_more(log, folder):
                yield stack.enter_context(BrokerClient(settings, log)).ledger()
                return
        ledger = stack.enter_context(closing(Ledger(folder, read_only=True)))
        ledger.sql.execute("BEGIN")
        yield ledger


def _holds_more(log: Log, folder: Path) -> bool:
    if not (folder / LEDGER_FILE).exists():
        return True
    with closing(Ledger(folder, read_only=True, may_be_partial=True)) as ledger:
        is_behind = ledger.offsets[Topic.LABELS] < log.ends(Topic.LABELS)[Topic.LABELS]
        is_own = ledger.fact("identity") in (None, list(log.identity()))
        return is_own and (is_behind or ledger.is_partial)
