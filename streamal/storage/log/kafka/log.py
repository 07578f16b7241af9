"""The log's topics on a Kafka cluster."""

import math
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from operator import attrgetter

from kafka import IsolationLevel, KafkaProducer, OffsetSpec, TopicPartition, errors

from streamal.config.log import LogSettings
from streamal.storage.log.base import (
    JOINED,
    UNKNOWN_ID,
    Identity,
    Log,
    LostRecordsError,
    Member,
    Outgoing,
    Reader,
    Record,
    StorageError,
    Topic,
    UnavailableError,
    may_be_same,
)
from streamal.storage.log.kafka import topics
from streamal.storage.log.kafka.clients import Clients, first_contact
from streamal.storage.log.kafka.consumers import KafkaMember, KafkaReader
from streamal.storage.log.kafka.creation import create_topics
from streamal.storage.log.kafka.rejoin import Coordinator, RejoinWatch

BATCH_BYTES = 512 * 1024


class KafkaLog(Log):
    def __init__(self, settings: LogSettings) -> None:
        super().__init__(settings)
        self._settings = settings
        self._clients = Clients(settings)
        with first_contact(), self._clients.doing("reach Kafka"):
            self._admin = self._clients.admin()
        self._layouts: dict[Topic, topics.Layout] = {}
        self._limits: dict[Topic, int] = {}
        self._known_ends: dict[TopicPartition, int] = {}
        self._producer: KafkaProducer | None = None
        self._producer_lock = threading.Lock()

    def identity(self) -> Identity:
        with self._clients.doing("describe the topics"):
            cluster = topics.describe_cluster(self._admin)["cluster_id"]
            found = topics.describe(self._admin, self.names)
        return Identity(cluster, *(found[topic].id if topic in found else None for topic in JOINED))

    def prepare(self, *only: Topic) -> None:
        names = {topic: self.names[topic] for topic in only or self.names}
        with self._clients.doing("create the topics"):
            found = topics.describe(self._admin, names)
            if missing := {topic: name for topic, name in names.items() if topic not in found}:
                create_topics(self._admin, missing, self._settings)
        deadline = time.monotonic() + self._clients.timeout
        while True:
            try:
                return self._survey(names)
            except UnavailableError:  # not every broker has heard of a new topic yet
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def check(self) -> None:
        self._survey({topic: self.names[topic] for topic in self._layouts})

    def max_bytes(self, topic: Topic) -> int:
        return self._limits[topic]

    def send(self, topic: Topic, messages: Sequence[Outgoing], lane: int = 0) -> int:
        name, partition = self.names[topic], lane % self._layouts[topic].partitions
        with self._clients.doing(f"write to {name}"):
            producer = self._current_producer()
            try:
                send = producer.send
                futures = [
                    send(name, value, key, headers, partition) for key, value, headers in messages
                ]
                producer.flush(self._clients.timeout)
                for future in futures:  # a flush also returns after sends have failed
                    if not future.succeeded():
                        raise future.exception or errors.KafkaTimeoutError("not confirmed")
            except errors.KafkaError:
                self._retire(producer)
                raise
        return int(futures[-1].value.offset) + 1

    def ends(self, *topics: Topic) -> dict[Topic, int]:
        wanted = {each: topic for topic in topics for each in self._partitions(topic)}
        with self._clients.doing("reach Kafka"):
            found = self._offsets(list(wanted), OffsetSpec.LATEST)
        self._known_ends.update(found)
        return {topic: sum(found[each] for each in self._partitions(topic)) for topic in topics}

    def follow(self, offsets: Mapping[Topic, int]) -> Reader:
        places = {topic: TopicPartition(self.names[topic], 0) for topic in offsets}
        with self._clients.doing("read queries and labels"):
            firsts = self._offsets(list(places.values()), OffsetSpec.EARLIEST)
            ends, starts = self.ends(*offsets), {}
            for topic, offset in offsets.items():
                first, name = firsts[places[topic]], self.names[topic]
                if offset > ends[topic]:
                    raise LostRecordsError(
                        f"the topic {name} ends at offset {ends[topic]}, but was read to {offset}"
                    )
                if offset < first and topic is Topic.LABELS:
                    raise StorageError(
                        f"the topic {name} has lost offsets {offset} to {first - 1}, which this "
                        "replica has not read. Copy the state directory of a replica that has; or "
                        "`streamal export` the fullest one, set new names for queries_topic and "
                        "labels_topic, and `streamal teach` the export"
                    )
                starts[topic] = max(offset, first)  # compaction may have moved the start
            return KafkaReader(self._clients, places, starts)

    def join_group(self) -> Member:
        settings = self._settings
        watch = RejoinWatch(Coordinator(self._admin, settings.group), settings)
        return KafkaMember(
            self._clients, settings, lambda: self._layouts[Topic.EXAMPLES], watch, self._known_ends
        )

    def latest_examples(self, count: int) -> list[Record]:
        name = self.names[Topic.EXAMPLES]
        records: list[Record] = []
        with self._clients.doing(f"read {name}"):
            layout = topics.describe(self._admin, {Topic.EXAMPLES: name}).get(Topic.EXAMPLES)
            if layout is None:
                raise StorageError(f"there is no topic {name}; name another with examples_topic")
            places = [TopicPartition(name, number) for number in range(layout.partitions)]
            firsts = self._offsets(places, OffsetSpec.EARLIEST)
            ends = self._offsets(places, OffsetSpec.LATEST)
            if not (unread := [place for place in places if firsts[place] < ends[place]]):
                return []
            each_count = math.ceil(count / len(unread))
            with closing(self._clients.consumer(auto_offset_reset="earliest")) as consumer:
                consumer.assign(unread)
                for place in unread:
                    consumer.seek(place, max(ends[place] - each_count, firsts[place]))
                deadline = time.monotonic() + self._clients.timeout
                while unread and time.monotonic() < deadline:
                    for batch in consumer.poll(100).values():
                        records += batch
                    unread = [
                        each for each in unread if (consumer.position(each, 0) or 0) < ends[each]
                    ]
        return sorted(records, key=attrgetter("timestamp"))[-count:]

    def close(self) -> None:
        if self._producer is not None:
            self._retire(self._producer)
        self._admin.close()

    def _survey(self, names: Mapping[Topic, str]) -> None:
        with self._clients.doing("describe the topics"):
            layouts = topics.describe(self._admin, names)
            if missing := [name for topic, name in names.items() if topic not in layouts]:
                raise UnavailableError(f"the topic {missing[0]} is gone; create it, or restart")
            found = topics.read_settings(self._admin, names)
        for topic, layout in layouts.items():
            known_id = self._layouts.get(topic, layout).id
            if topic in JOINED and not may_be_same(known_id, layout.id):
                raise LostRecordsError(f"the topic {names[topic]} was deleted and recreated")
            if layout.id == UNKNOWN_ID:  # during an upgrade, only some brokers give ids
                layout = layout._replace(id=known_id)
            topics.check(topic, names[topic], layout, found[topic])
            self._layouts[topic], self._limits[topic] = layout, topics.max_bytes(found[topic])

    def _partitions(self, topic: Topic) -> list[TopicPartition]:
        numbers = range(self._layouts[topic].partitions)
        return [TopicPartition(self.names[topic], number) for number in numbers]

    def _offsets(
        self, places: list[TopicPartition], which: OffsetSpec
    ) -> dict[TopicPartition, int]:
        found = self._admin.list_partition_offsets(
            dict.fromkeys(places, which), IsolationLevel.READ_COMMITTED
        )
        return {place: found[place].offset for place in places}

    def _current_producer(self) -> KafkaProducer:
        with self._producer_lock:
            if self._producer is None:
                self._producer = self._clients.producer(min(BATCH_BYTES, *self._limits.values()))
            return self._producer

    def _retire(self, producer: KafkaProducer) -> None:
        """One rejected record can leave a producer failing on every topic."""
        with self._producer_lock:
            if self._producer is not producer:
                return
            self._producer = None
        with suppress(errors.KafkaError):
            producer.close(timeout=0)
