"""Producers and simulated labelers. They use librdkafka, so share no code with the service."""

import itertools
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import httpx
import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from tests.faults.record import Record
from tests.support import Service, wait_until

EXAMPLES, QUERIES, LABELS = "streamal.examples", "streamal.queries", "streamal.labels"
DEAD_LETTERS, PREDICTIONS = "streamal.dead-letters", "streamal.predictions"
DECISIONS = "streamal.decisions"
CLASSES = ("low", "middle", "high")
BROKEN_EVERY = 997
MOST_IN_FLIGHT = 50_000
ANSWER_TIMEOUT = 60
"""A replica that is not frozen must answer a call within this many seconds."""


def client_settings(brokers: str) -> dict[str, object]:
    return {
        "bootstrap.servers": brokers,
        "log_level": 0,
        "reconnect.backoff.max.ms": 1000,
        "topic.metadata.refresh.interval.ms": 2000,
    }


def producer(brokers: str) -> Producer:
    safe = {"enable.idempotence": True, "message.timeout.ms": 20_000}
    return Producer(client_settings(brokers) | safe | {"sticky.partitioning.linger.ms": 0})


def consumer(brokers: str, group: str = "fault-test") -> Consumer:
    return Consumer(client_settings(brokers) | {"group.id": group, "enable.auto.commit": False})


def truth(example: dict) -> str:
    total = example["x"] + example["y"]
    return CLASSES[(total > -0.5) + (total > 0.5)]


class Feeder:
    """Sends `rate` examples a second, and now and then a broken record."""

    def __init__(self, record: Record, rate: int, seed: int) -> None:
        self._record, self._rate = record, rate
        self._random = random.Random(seed)
        self._numbers = itertools.count(1)
        self._extra = 0

    def burst(self, count: int) -> None:
        """Send this many more at once, and wait until they have left."""
        self._extra = count
        wait_until(lambda: not self._extra, "a burst to be sent", timeout=300)

    def run(self, brokers: str, stop: threading.Event) -> None:
        sender = producer(brokers)
        while not stop.wait(0.05):
            extra = self._extra
            for _ in range(self._rate // 20 + extra):
                while len(sender) > MOST_IN_FLIGHT:
                    sender.poll(0.1)
                self._send(sender, next(self._numbers))
            self._extra -= extra
            sender.poll(0)
        sender.flush()

    def _send(self, sender: Producer, number: int) -> None:
        if number % BROKEN_EVERY:
            kept, name = self._record.examples, f"e{number}"
            value = orjson.dumps({"id": name} | {key: self._random.gauss() for key in "xyz"})
        else:
            kept = self._record.broken
            name = value = b'{"cut short": %d' % number
        sender.produce(EXAMPLES, value, on_delivery=lambda error, _: error or kept.add(name))


class Labeler:
    """Answers most of its half of the queries, then repeats, corrects or retracts some."""

    def __init__(self, record: Record, half: int, seed: int) -> None:
        self._record, self._half = record, half
        self._random = random.Random(f"{seed}-{half}")
        self._offset = OFFSET_BEGINNING
        self._seen: set[str] = set()
        self._due: list[dict] = []

    def run(self, brokers: str, stop: threading.Event, send: Callable[[list], list]) -> None:
        """`send` returns the labels that were confirmed. The others are sent again."""
        queries = consumer(brokers)
        queries.assign([TopicPartition(QUERIES, 0, self._offset)])
        while not stop.is_set():
            for message in queries.consume(1000, 0.2):
                if not message.error():
                    self._offset = message.offset() + 1
                    self._consider(orjson.loads(message.value()))
            if self._due:
                self._answer(send)
        queries.close()

    def _consider(self, query: dict) -> None:
        is_new = query["id"] not in self._seen and query["reason"] != "taught"
        if is_new and int(query["id"][1:]) % 2 == self._half:
            self._seen.add(query["id"])
            if self._random.random() < 0.95:
                self._due.append({"id": query["id"], "label": truth(query["example"])})

    def _answer(self, send: Callable[[list], list]) -> None:
        for label in self._due:
            self._record.sending(label)
        confirmed = {label["id"]: label for label in send(self._due)}
        self._due = [label for label in self._due if label["id"] not in confirmed]
        for label in confirmed.values():
            self._record.confirm(label)
            if self._random.random() < 0.1:
                again = self._random.choice([label["label"], None, *CLASSES])
                self._due.append(label | {"label": again})


def produce_labels(sender: Producer, labels: list[dict]) -> list[dict]:
    confirmed = []
    for label in labels:
        sender.produce(
            LABELS,
            orjson.dumps(label),
            key=label["id"],
            on_delivery=lambda error, _, label=label: error or confirmed.append(label),
        )
    sender.flush()
    return confirmed


class Traffic:
    """A feeder, a labeler on the topic and one on HTTP, each in a thread."""

    def __init__(self, brokers: str, replicas: list[Service], rate: int, seed: int) -> None:
        self.record = Record()
        self.feeder = Feeder(self.record, rate, seed)
        self._brokers, self._replicas = brokers, replicas
        self._labelers = [Labeler(self.record, half, seed) for half in (0, 1)]
        self._random = random.Random(seed)
        self._stop = threading.Event()
        self._jobs = []

    def start(self) -> None:
        self._stop.clear()
        sender, shared = producer(self._brokers), (self._brokers, self._stop)
        pool = ThreadPoolExecutor(3)
        self._jobs = [
            pool.submit(self.feeder.run, *shared),
            pool.submit(self._labelers[0].run, *shared, lambda due: produce_labels(sender, due)),
            pool.submit(self._labelers[1].run, *shared, self._post),
        ]
        pool.shutdown(wait=False)

    def stop(self) -> None:
        """Return once every send is confirmed or has failed."""
        self._stop.set()
        for job in self._jobs:
            job.result()

    def _post(self, labels: list[dict]) -> list[dict]:
        replica = self._random.choice(list(self._replicas))
        try:
            response = replica.http.post("/v1/labels", json=labels, timeout=ANSWER_TIMEOUT)
        except httpx.TransportError:
            return []
        return [] if response.status_code == 503 else response.raise_for_status() and labels


def read_all(brokers: str, topic: str) -> Iterator[bytes]:
    reader = Consumer(client_settings(brokers) | {"group.id": "-", "enable.partition.eof": True})
    unread = set(reader.list_topics(topic, timeout=60).topics[topic].partitions)
    reader.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in unread])
    deadline = time.monotonic() + 300
    while unread:
        if time.monotonic() > deadline:
            raise TimeoutError(f"could not read {topic} to its end")
        for message in reader.consume(10_000, 0.1):
            if message.error() is None:
                yield message.value()
            elif message.error().name() == "_PARTITION_EOF":
                unread.discard(message.partition())
    reader.close()
