"""One run's topics, with a labeler who answers at once, or at a set rate."""

import math
import threading
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx
import orjson
import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from benchmarks.speed.streams import Stream
from scripts.processes import Process
from tests.support import Service

PARTITIONS = 2
TOPICS = {
    "examples": (PARTITIONS, {}),
    "queries": (1, {"cleanup.policy": "compact"}),
    "labels": (1, {"retention.ms": "-1"}),
    "predictions": (1, {}),
    "decisions": (1, {}),
}


class Stage:
    def __init__(self, brokers: str, stream: Stream, answers_a_second: float = math.inf) -> None:
        self.brokers, self.stream, self._pause = brokers, stream, 1 / answers_a_second
        self.prefix = f"speed-{uuid.uuid4().hex[:8]}"
        self.asked: dict[str, float] = {}
        """When each query became readable, by `time.monotonic`."""
        self._admin = AdminClient({"bootstrap.servers": brokers})
        self._producer = Producer({"bootstrap.servers": brokers, "linger.ms": 1})
        self._is_reading, self._done = threading.Event(), threading.Event()
        self._labeler = threading.Thread(target=self._answer)

    def __enter__(self):
        topics = [NewTopic(self.topic(n), count, 1, config=c) for n, (count, c) in TOPICS.items()]
        for future in self._admin.create_topics(topics).values():
            future.result()
        for label in self.stream.warm:
            self.send("labels", label)
        self.flush()
        return self

    def __exit__(self, *_):
        self._done.set()
        if self._labeler.is_alive():
            self._labeler.join()
        self.flush()
        for future in self._admin.delete_topics([self.topic(name) for name in TOPICS]).values():
            future.result()
        del self._admin, self._producer  # or they would outlive the broker, and complain

    def topic(self, name: str) -> str:
        return f"{self.prefix}.{name}"

    def service(self, folder: Path, output: str | None = None, **settings) -> Service:
        """`output` is "predictions" or "decisions", if either is to be published."""
        names = filter(None, ["examples", "queries", "labels", output])
        topics = {f"{name}_topic": self.topic(name) for name in names}
        return Service(folder, brokers=self.brokers, group=self.prefix, **topics | settings)

    def start_labeler(self) -> None:
        """Returns once it is reading, so that its own start is not timed as the service's."""
        self._labeler.start()
        if not self._is_reading.wait(30):
            raise TimeoutError("the labeler could not read the queries")

    def send(self, name: str, message: dict, partition: int = 0) -> None:
        while True:
            try:
                return self._producer.produce(
                    self.topic(name), orjson.dumps(message), partition=partition
                )
            except BufferError:
                self._producer.poll(0.05)

    def send_examples(self) -> None:
        for row, example in enumerate(self.stream.examples):
            self.send("examples", example, row % PARTITIONS)
        self.flush()

    def flush(self) -> None:
        if self._producer.flush(120):
            raise TimeoutError("the broker did not take every record")

    def accuracy(self) -> float:
        """Grade the published predictions."""
        right = seen = 0
        with self._reader("predictions") as reader:
            while seen < len(self.stream.truths):
                if not (records := reader.consume(min(10_000, len(self.stream.truths) - seen), 20)):
                    raise TimeoutError(f"only {seen} predictions were published")
                for prediction in (orjson.loads(record.value()) for record in records):
                    right += prediction["prediction"] == self.stream.truths[int(prediction["id"])]
                seen += len(records)
        return right / seen

    def _answer(self) -> None:
        with self._reader("queries", tells_of_end=True) as reader:
            while not self._done.is_set():
                if (record := reader.poll(0.1)) is None:
                    continue
                self._is_reading.set()
                if not record.error():
                    id = orjson.loads(record.value())["id"]
                    self.asked[id] = time.monotonic()
                    self.send("labels", {"id": id, "label": self.stream.truths[int(id)]})
                    self._done.wait(self._pause)

    @contextmanager
    def _reader(self, name: str, tells_of_end: bool = False):
        config = {"bootstrap.servers": self.brokers, "group.id": f"{self.prefix}-reader"}
        reader = Consumer(config | {"enable.partition.eof": tells_of_end})
        reader.assign([TopicPartition(self.topic(name), 0, OFFSET_BEGINNING)])
        try:
            yield reader
        finally:
            reader.close()


def cpu_seconds(process: Process) -> float:
    times = psutil.Process(process.pid).cpu_times()
    return times.user + times.system


def peak_megabytes(process: Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def metric(http: httpx.Client, *names: str) -> float:
    """Read the first of these samples that `/metrics` has, or 0 while it does not answer."""
    try:
        lines = http.get("/metrics").text.splitlines()
    except httpx.TransportError:
        return 0
    samples = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return next((float(samples[name]) for name in names if name in samples), 0)
