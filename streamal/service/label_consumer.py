"""Reads the queries and labels topics into the ledger and the model."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress

from streamal.config.rules import check_replica
from streamal.errors import InputError
from streamal.inputs.records import Decoder
from streamal.inputs.registry import RegistryUnavailable
from streamal.learning.features.window import RECENT
from streamal.learning.labels.items import Change
from streamal.service.intake import example_ids, example_times
from streamal.service.replica import Heartbeat, Replica, Stopped
from streamal.storage.ledger.copies import LOST_NOTE
from streamal.storage.ledger.unlabeled import Unlabeled
from streamal.storage.log import wire
from streamal.storage.log.base import JOINED, Reader, Record, Topic, UnavailableError
from streamal.storage.log.reading import JoinedReader

POLL_SECONDS = 0.5

logger = logging.getLogger(__name__)


class LabelConsumer:
    def __init__(self, replica: Replica, on_wait: Callable[[float], None]) -> None:
        """`on_wait` is told how long each query waited for its first answer."""
        self._replica, self._on_wait = replica, on_wait
        self.heartbeat = Heartbeat("reading queries and labels")

    def run(self) -> None:
        replica, began = self._replica, time.monotonic()
        # Queries first, so that labels find their examples.
        ends = replica.retry(self.heartbeat, lambda: replica.log.ends(*JOINED))
        replica.note_ends(ends)
        if replica.offsets[Topic.QUERIES] < ends[Topic.QUERIES]:
            offsets = {Topic.QUERIES: replica.offsets[Topic.QUERIES]}
            with self._open(lambda: replica.log.follow(offsets)) as reader:
                self._catch_up(reader, {Topic.QUERIES: ends[Topic.QUERIES]})
        with self._open(lambda: JoinedReader(replica.log, replica.offsets)) as reader:
            self._catch_up(reader, ends)
            labels = replica.engine.restore(self._latest_examples)
            if lost := replica.engine.read(lambda join: join.ledger.copies.lost()):
                logger.warning("%d taught labels %s", lost, LOST_NOTE)
            replica.started.set()
            logger.info("learned %d labels in %.1f s", labels, time.monotonic() - began)
            while not replica.stopping.is_set():
                self._turn(reader, JOINED)

    def _catch_up(self, reader: Reader, ends: Mapping[Topic, int]) -> None:
        while not self._replica.wait_until_read(ends, 0):
            if self._replica.stopping.is_set():
                raise Stopped
            self._turn(reader, tuple(ends))

    def _latest_examples(self) -> Unlabeled:
        """From the end of the examples topic. If that fails, only a head start is lost."""
        with suppress(UnavailableError, RegistryUnavailable):
            records = self._replica.log.latest_examples(RECENT)
            if (decoded := Decoder(self._replica.settings).decode(records)).examples:
                ids = example_ids(decoded, records)
                times = example_times(decoded, records, self._replica.clock())
                rows = list(zip(ids, decoded.examples, times, strict=True))
                return Unlabeled([row[:2] for row in rows], rows)
        return Unlabeled([], [])

    def _open(self, follow: Callable[[], Reader]) -> closing[Reader]:
        return closing(self._replica.retry(self.heartbeat, follow))

    def _turn(self, reader: Reader, topics: tuple[Topic, ...]) -> None:
        replica, is_live = self._replica, self._replica.started.is_set()
        records = replica.retry(self.heartbeat, lambda: reader.poll(POLL_SECONDS))
        positions = {topic: reader.position(topic) for topic in topics}
        if not (moved := dict(positions.items() - replica.offsets.items())):
            return
        if is_live and (replica.settings.text_encoder or replica.settings.field_encoders):
            self._embed_taught([*records.get(Topic.QUERIES, ()), *records.get(Topic.LABELS, ())])
        changes, rules = replica.engine.apply(records, moved)
        replica.note_read(moved)
        if is_live:
            self._time_answers(changes)
        if is_live and rules is not None:
            check_replica(replica.settings, rules)

    def _embed_taught(self, records: Sequence[Record]) -> None:
        """Fill the text encoder's cache, so that scoring does not wait for these texts."""
        examples = []
        for record in records:
            with suppress(InputError):
                if record.topic == self._replica.settings.labels_topic:
                    examples.append(wire.read_label(record).example)
                elif wire.example_key(record):
                    examples.append(wire.read_taught(record.value or b"").example)
        self._replica.embed(self.heartbeat, list(filter(None, examples)))

    def _time_answers(self, changes: list[Change]) -> None:
        for before, after in changes:
            if before and before.query and not before.answers and after and after.answer:
                self._on_wait(max(after.answer.at - before.query.asked_at, 0))
