"""The two ways of reading: all of queries and labels, and a group's share of the examples."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter

from kafka import (
    ConsumerRebalanceListener,
    KafkaConsumer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.structs import MemberState

from streamal.config.log import LogSettings
from streamal.storage.log.base import (
    FOLLOWED_AT_ONCE,
    LostRecordsError,
    Member,
    Reader,
    Record,
    Topic,
    UnavailableError,
    may_be_same,
)
from streamal.storage.log.kafka.clients import Clients
from streamal.storage.log.kafka.rejoin import RejoinWatch
from streamal.storage.log.kafka.topics import Layout

JOINING_POLL_MS = 1000
"""Short polls can keep the client from ever finishing a rebalance."""
CLOSING_MS = 2000
_STAMP = "streamal:"

logger = logging.getLogger(__name__)


def _close(consumer: KafkaConsumer) -> None:
    with suppress(errors.KafkaError):
        consumer.close(autocommit=False, timeout_ms=CLOSING_MS)


class KafkaReader(Reader):
    def __init__(
        self, clients: Clients, places: Mapping[Topic, TopicPartition], starts: Mapping[Topic, int]
    ) -> None:
        self._clients, self._places, self._positions = clients, places, dict(starts)
        self._consumer = clients.consumer(auto_offset_reset="none")
        self._consumer.assign(list(places.values()))
        for topic, place in places.items():
            self._consumer.seek(place, starts[topic])

    def poll(self, timeout: float) -> Mapping[Topic, Sequence[Record]]:
        with self._clients.doing("read queries and labels"):
            try:
                found = self._consumer.poll(int(1000 * timeout), FOLLOWED_AT_ONCE)
            except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
                raise LostRecordsError(f"a topic was cut short or recreated ({error})") from None
            for topic, place in self._places.items():
                if place in found:
                    self._positions[topic] = found[place][-1].offset + 1
                elif self._positions[topic] < (self._consumer.highwater(place) or 0):
                    # Transaction markers and aborted records take offsets, but are never given.
                    with suppress(errors.KafkaTimeoutError):
                        position = self._consumer.position(place, 0) or 0
                        self._positions[topic] = max(self._positions[topic], position)
        return {topic: found[place] for topic, place in self._places.items() if place in found}

    def position(self, topic: Topic) -> int:
        return self._positions[topic]

    def close(self) -> None:
        _close(self._consumer)


class _Listener(ConsumerRebalanceListener):
    """Is called on the client's own thread, so it only counts."""

    assignments = 0

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        pass

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self.assignments += 1


class KafkaMember(Member):
    """Stamps each commit with the topic's id, so that it is never applied to a recreated topic."""

    def __init__(
        self,
        clients: Clients,
        settings: LogSettings,
        layout: Callable[[], Layout],
        watch: RejoinWatch,
        ends: Mapping[TopicPartition, int],
    ) -> None:
        """The log keeps `ends` current. The consumer hears of them only when it fetches, which a
        slow one seldom does.
        """
        self._ends = ends
        self._clients, self._settings, self._layout = clients, settings, layout
        self._labels = TopicPartition(settings.labels_topic, 0)
        self._watch = watch
        self._topic_id = layout().id
        self._first_partitions = layout().partitions
        """Those that `start_from` applies to. Any that came later are read from their start."""
        self._listener = _Listener()
        self._positions: dict[TopicPartition, int] = {}
        self._committed: dict[TopicPartition, int] = {}
        self._subscribe()

    @property
    def is_joined(self) -> bool:
        group = self._consumer.group_metadata()  # type: ignore[no-untyped-call]
        return group.state == MemberState.STABLE and self.assignments > 0

    @property
    def lag(self) -> int | None:
        with suppress(errors.KafkaError, KeyError):  # the partitions may be changing hands
            ends = {place: self._consumer.highwater(place) for place in list(self._positions)}
            if None not in ends.values():
                return sum(
                    max(max(end or 0, self._ends.get(at, 0)) - self._positions[at], 0)
                    for at, end in ends.items()
                )
        return None

    def poll(self, timeout: float, limit: int) -> Sequence[Record]:
        with self._clients.doing(f"read {self._settings.examples_topic}"):
            self._follow_topic()
            found = self._fetch(timeout, limit)
            if self.is_joined:
                self._watch.note_joined()
            if self.assignments != self._listener.assignments:
                self._resume()
                return []
            if not found:
                self._pass_markers()
        for place, records in found.items():
            self._positions[place] = records[-1].offset + 1
        batches = list(found.values())
        if len(batches) == 1:
            return batches[0]
        return sorted(chain.from_iterable(batches), key=attrgetter("timestamp"))

    def put_back(self, records: Sequence[Record]) -> None:
        for record in records:
            place = TopicPartition(record.topic, record.partition)
            self._positions[place] = min(self._positions[place], record.offset)

    def commit(self, labels_mark: int | None = None) -> None:
        stamp, moved = _STAMP + self._topic_id, self._positions.items() - self._committed.items()
        offsets = {place: OffsetAndMetadata(offset, stamp, -1) for place, offset in moved}
        if labels_mark is not None:
            offsets[self._labels] = OffsetAndMetadata(labels_mark, "", -1)
        if self.assignments != self._listener.assignments:
            raise UnavailableError("the partitions have changed hands")
        if offsets:
            with self._clients.doing("commit offsets"):
                self._consumer.commit(offsets, self._clients.timeout_ms)
            self._committed.update(moved)

    def labels_mark(self) -> int:
        with self._clients.doing("read the group's offsets"):
            return self._consumer.committed(self._labels, timeout_ms=self._clients.timeout_ms) or 0

    def close(self) -> None:
        _close(self._consumer)

    def _follow_topic(self) -> None:
        topic_id = self._layout().id
        if not may_be_same(topic_id, self._topic_id):
            logger.warning("the examples topic was recreated, and is read from its start")
            self._replace_consumer()
            self._first_partitions = 0
        self._topic_id = topic_id

    def _fetch(self, timeout: float, limit: int) -> Mapping[TopicPartition, Sequence[Record]]:
        if self.is_joined:
            return self._consumer.poll(int(1000 * timeout), limit)
        if self._watch.needs_new_consumer():
            self._replace_consumer()
        try:
            return self._consumer.poll(JOINING_POLL_MS, limit)
        except errors.KafkaError as error:
            self._watch.last_error = error
            raise

    def _replace_consumer(self) -> None:
        former = self._consumer
        self._subscribe()
        _close(former)

    def _subscribe(self) -> None:
        with self._clients.doing("join the group"):
            self._consumer = self._clients.consumer(
                group_id=self._settings.group,
                auto_offset_reset="earliest",
                session_timeout_ms=10_000,  # how long the partitions of a killed replica wait
                heartbeat_interval_ms=1000,
                metadata_max_age_ms=30_000,
                max_partition_fetch_bytes=4 * 2**20,
            )
        self._positions = {}
        self._consumer.subscribe([self._settings.examples_topic], listener=self._listener)

    def _resume(self) -> None:
        """Put each partition at its last commit. Until that has worked, polls are thrown away."""
        assignments, consumer = self._listener.assignments, self._consumer
        places = sorted(consumer.assignment())
        self._positions, self._committed = {}, {}
        try:
            positions = {place: self._start_of(place) for place in places}
            for place, offset in positions.items():
                consumer.seek(place, offset)
        except ValueError:  # the partitions have changed hands again
            return
        self._positions = positions
        self.partitions = tuple(place.partition for place in places)
        self.assignments = assignments

    def _start_of(self, place: TopicPartition) -> int:
        consumer, timeout_ms = self._consumer, self._clients.timeout_ms
        commit = consumer.committed(place, metadata=True, timeout_ms=timeout_ms)
        if commit is not None:
            stamp = commit.metadata or ""
            if not stamp.startswith(_STAMP) or may_be_same(stamp[len(_STAMP) :], self._topic_id):
                return commit.offset or 0
        is_original = place.partition < self._first_partitions
        skips = commit is None and is_original and self._settings.start_from == "latest"
        offsets = consumer.end_offsets if skips else consumer.beginning_offsets
        return offsets([place], timeout_ms)[place] or 0

    def _pass_markers(self) -> None:
        """Skip transaction markers and expired records, which no poll returns."""
        with suppress(errors.KafkaError, KeyError):
            for place, offset in self._positions.items():
                if offset < (self._consumer.highwater(place) or 0):
                    self._positions[place] = self._consumer.position(place, 0) or offset
