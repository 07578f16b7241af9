"""Small streams, and another Kafka client than the service's own."""

import json
import sqlite3
import threading
from contextlib import closing, contextmanager
from unittest import mock

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from river.naive_bayes import GaussianNB
from typer.testing import CliRunner

from streamal.cli import build_app
from streamal.messages import Label
from streamal.storage.ledger import export, unlabeled
from streamal.storage.ledger.store import Ledger
from tests.support import wait_until


class Clock:
    """Moves when it is told to, and by a millisecond at each reading, so that events differ."""

    def __init__(self, now=1_800_000_000.0):
        self.now, self._lock = now, threading.Lock()

    def __call__(self):
        return self.advance(0.001)

    def advance(self, seconds):
        with self._lock:
            self.now = round(self.now + seconds, 3)
            return self.now


def examples(count, start=0):
    points = np.random.default_rng(start).normal(size=(count, 2)).round(4).tolist()
    return [{"id": f"e{start + row}", "x": x, "y": y} for row, (x, y) in enumerate(points)]


def truth(example):
    return "high" if example["x"] > 0 else "low"


def history(count, start=0, label=truth, **fields):
    rows = examples(count, start)
    return [Label(id=row["id"], label=label(row), example=row, **fields) for row in rows]


def body(value):
    return json.dumps(value).encode()


def streamal(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False).stdout


def json_lines(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def reaches(service, **counts):
    def is_reached():
        status = service.status()
        return all(getattr(status, name) == count for name, count in counts.items())

    wait_until(is_reached, f"the status showed {counts}")


def feed(service, rows):
    """Submit examples to a service in this process, and wait until their queries are queued."""
    expected = service.status().examples + len(rows)
    assert service.submit_examples(body(rows)).accepted == len(rows)
    wait_until_scored(service, expected)


def wait_until_scored(service, count):
    """An example counts once its query is sent, which is before that has been read back."""

    def is_scored():
        status = service.status()
        return status.examples >= count and not status.lag["queries"]

    wait_until(is_scored, f"{count} examples were scored")


def wait_until_fitted(service):
    """Wait until the fitting thread finds no work, so that the model then stays as it is."""
    engine, is_idle = service._replica.engine, threading.Event()
    engine.wait_until_relearned()
    find_work = engine.due_work

    def due_work():
        if (work := find_work()) is None and not engine.stats().relearning:
            is_idle.set()
        return work

    with mock.patch.object(engine, "due_work", due_work):
        engine.work_may_be_due.set()
        assert is_idle.wait(120), "the model was still being fitted"


def predicted(service, *xs):
    wait_until_fitted(service)
    return [each["prediction"] for each in service.predict(body([{"x": x, "y": 0} for x in xs]))]


def exported(state_dir):
    with closing(Ledger(state_dir, read_only=True)) as ledger:
        return {row["id"]: row["label"] for row in export.Export(ledger).rows()}


def recent_examples(state_dir):
    with closing(Ledger(state_dir, read_only=True)) as ledger:
        return [example for _, example in unlabeled.read(ledger).recent]


class Stalling(GaussianNB):
    """A model that can be made to hang, as `model=STALLING`."""

    is_free, is_held = threading.Event(), threading.Event()

    def predict_proba_one(self, x):
        if x.get("stall"):
            self.is_held.set()
            self.is_free.wait(120)
        return super().predict_proba_one(x)


STALLING = f"{__name__}:Stalling"


@contextmanager
def stalled(service):
    """Keep the service's scoring busy with one more example."""
    Stalling.is_free.clear()
    Stalling.is_held.clear()
    service.submit_examples(body({"id": "stall", "stall": 1}))
    try:
        assert Stalling.is_held.wait(60)
        yield
    finally:
        Stalling.is_free.set()


def stored_records(state_dir, topic):
    with closing(sqlite3.connect(state_dir / "log.sqlite")) as log:
        return log.execute("SELECT count(*) FROM records WHERE topic = ?", (topic,)).fetchone()[0]


def files_holding(state_dir, text):
    return [path.name for path in state_dir.iterdir() if text.encode() in path.read_bytes()]


class Topics:
    """One test's topics, through confluent-kafka."""

    def __init__(self, brokers, unique):
        self.name = unique
        names = ("examples", "queries", "labels", "dead_letters")
        self.settings = {f"{name}_topic": unique(name) for name in names}
        self.settings |= {"brokers": brokers, "group": unique("group"), "partitions": 2}
        self.config = {"bootstrap.servers": brokers, "log_level": 0}
        self.admin = AdminClient(self.config)
        self._producer = Producer(self.config | {"message.max.bytes": 10**7})

    def create(self, name, partitions=1, **config):
        config = {key.replace("_", "."): value for key, value in config.items()}
        topic = NewTopic(self.name(name), partitions, 1, config=config)

        def is_created():  # a topic that was just deleted may linger
            return self.admin.create_topics([topic])[topic.topic].exception() is None

        wait_until(is_created, f"{name} was created")

    def delete(self, name):
        self.admin.delete_topics([self.name(name)])[self.name(name)].result()
        self._producer = Producer(self.config)

    def send(self, name, values, key=lambda value: None, **options):
        failures = []
        for value in values:
            self._producer.produce(
                self.name(name),
                value if isinstance(value, bytes | None) else body(value),
                key(value),
                on_delivery=lambda error, _: error and failures.append(error),
                **options,
            )
        assert not self._producer.flush(60)
        assert not failures

    def read(self, name):
        """All that the topic holds now."""
        topic, records = self.name(name), []
        config = {"group.id": "reader", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        with closing(Consumer(self.config | config)) as consumer:
            unread = set(consumer.list_topics(topic, 30).topics[topic].partitions)
            consumer.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in unread])
            while unread:
                record = consumer.poll(60)
                if record.error():
                    unread.discard(record.partition())
                else:
                    records.append(record)
        return records

    def messages(self, name):
        return [json.loads(each.value()) for each in self.read(name) if each.value()]

    def uncommitted(self):
        """The number of examples past the group's commits."""
        topic = self.name("examples")
        with closing(Consumer(self.config | {"group.id": self.name("group")})) as consumer:
            numbers = consumer.list_topics(topic, 30).topics[topic].partitions
            commits = consumer.committed([TopicPartition(topic, each) for each in numbers], 30)
            ends = [consumer.get_watermark_offsets(each, 30)[1] for each in commits]
        return sum(end - max(each.offset, 0) for each, end in zip(commits, ends, strict=True))
