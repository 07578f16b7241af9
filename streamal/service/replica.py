"""What the service's threads share, and the one way in which they are run."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from streamal.config.settings import Settings
from streamal.messages import Example, Label, Query
from streamal.service.engine import Engine
from streamal.service.intake import Receipt
from streamal.service.label_intake import Delivery
from streamal.storage.ledger.kept import KeptExamples
from streamal.storage.log import wire
from streamal.storage.log.base import (
    FOLLOWED_AT_ONCE,
    JOINED,
    Log,
    LostRecordsError,
    Outgoing,
    Topic,
    UnavailableError,
)
from streamal.storage.state import refusal

RETRY_SECONDS = 0.5
STOP_SECONDS = 8.0
"""Work that is not done by then is left for the next start. Nothing confirmed depends on it."""
FIRST_EMBEDDED = 16
T = TypeVar("T")

logger = logging.getLogger(__name__)


class Stopped(Exception):
    """Ends a thread that was waiting for the log when the service was told to stop."""


class Heartbeat:
    """A thread that keeps trying a log that is down is alive, but has a problem."""

    def __init__(self, task: str) -> None:
        self.task = task
        self.problem: str | None = None
        self._last = time.monotonic()

    @property
    def silence(self) -> float:
        return time.monotonic() - self._last

    def beat(self) -> None:
        self._last = time.monotonic()
        if self.problem is not None:
            logger.info("%s works again", self.task)
            self.problem = None

    def fail(self, error: Exception) -> None:
        self._last = time.monotonic()
        if self.problem is None:
            logger.warning("%s is held up: %s", self.task, error)
        self.problem = str(error)


class Replica:
    """The log, how far it has been read, and the engine. Any thread may use it."""

    def __init__(
        self,
        log: Log,
        engine: Engine,
        offsets: Mapping[Topic, int],
        kept: KeptExamples | None,
    ) -> None:
        self.log, self.engine, self.clock = log, engine, engine.clock
        self.kept = kept
        """None unless `keep_examples` is set."""
        self.started = threading.Event()
        """Set once the ledger has caught up and the model is learned."""
        self.stopping = threading.Event()
        self.failure: BaseException | None = None
        self._awaited: list[threading.Thread] = []
        self.offsets = dict(offsets)
        """How far the ledger and the model have read."""
        self.ends = dict.fromkeys((*self.offsets, Topic.DEAD_LETTERS, Topic.EXAMPLES), 0)
        """How far the topics are known to reach."""
        self._progress = threading.Condition()

    @property
    def settings(self) -> Settings:
        return self.engine.settings

    def embed(self, heartbeat: Heartbeat, examples: Sequence[Example]) -> None:
        """Fill the encoders' caches without the engine's lock. A slow one is still at work."""
        if self.settings.text_encoder or self.settings.field_encoders:
            start, size = 0, FIRST_EMBEDDED
            while start < len(examples):
                began = time.monotonic()
                self.engine.encoder.embed(examples[start : start + size])
                heartbeat.beat()
                start += size
                size *= 2 if time.monotonic() - began < RETRY_SECONDS else 1

    def retry(self, heartbeat: Heartbeat, action: Callable[[], T]) -> T:
        """Try until the log is back, or the service stops."""
        while True:
            try:
                result = action()
            except UnavailableError as error:
                heartbeat.fail(error)
                if self.stopping.wait(RETRY_SECONDS):
                    raise Stopped from None
            else:
                heartbeat.beat()
                return result

    def send(self, topic: Topic, messages: Sequence[Outgoing], lane: int = 0) -> int:
        read = self.offsets.get(topic, 0)
        end = self.log.send(topic, messages, lane)
        if end - len(messages) < read:
            raise UnavailableError(f"the topic {self.log.names[topic]} was cut short or recreated")
        if topic in self.ends:
            self.note_ends({topic: end})
        return end

    def note_ends(self, ends: Mapping[Topic, int]) -> None:
        with self._progress:
            self.ends.update({topic: max(self.ends[topic], end) for topic, end in ends.items()})

    def note_read(self, offsets: Mapping[Topic, int]) -> None:
        with self._progress:
            self.offsets = self.offsets | dict(offsets)
            self._progress.notify_all()

    def wait_until_read(self, ends: Mapping[Topic, int], timeout: float) -> bool:
        """Wait for the ledger and the model to reach these offsets, unless the service stops."""

        def is_read() -> bool:
            return all(self.offsets[topic] >= end for topic, end in ends.items())

        with self._progress:
            self._progress.wait_for(lambda: is_read() or self.stopping.is_set(), timeout)
            return is_read()

    def stop(self) -> None:
        """Tell all threads to end, and wake those that wait."""
        with self._progress:
            self.stopping.set()
            self._progress.notify_all()
        self.engine.work_may_be_due.set()

    def join(self) -> bool:
        """After `stop`, say whether the jobs that are awaited have ended in time."""
        deadline = time.monotonic() + STOP_SECONDS
        for thread in self._awaited:
            thread.join(max(deadline - time.monotonic(), 0))
        return not any(thread.is_alive() for thread in self._awaited)

    def run_job(self, name: str, job: Callable[[], None], *, is_awaited: bool = False) -> None:
        """Run it in a thread. Its failure stops the service, which is safer than going without."""

        def guarded() -> None:
            try:
                job()
            except Stopped:
                pass
            except BaseException as error:
                if isinstance(error, LostRecordsError):
                    error = refusal(self.settings.state_dir, str(error))
                if is_awaited or not self.stopping.is_set():  # or its files may have been closed
                    self.failure = self.failure or error
                self.stop()

        (thread := threading.Thread(target=guarded, name=name, daemon=True)).start()
        if is_awaited:
            self._awaited.append(thread)

    def send_and_wait(self, topic: Topic, messages: Sequence[Outgoing]) -> int:
        """Send queries or labels, and give the offset after them once they are in the ledger."""
        if not messages:
            return 0
        end = self.send(topic, messages)
        if not self.wait_until_read({topic: end}, self.settings.broker_timeout):
            raise UnavailableError("it is on the log, but not yet read back; sending again is safe")
        return end

    def submit_labels(self, labels: Sequence[tuple[int, Label]], delivery: Delivery) -> Receipt:
        """Return once the good ones are on the log, in the ledger and given to the model."""
        receipt, limits = Receipt(accepted=0), {each: self.log.max_bytes(each) for each in JOINED}
        for start in range(0, len(labels), FOLLOWED_AT_ONCE):
            part = labels[start : start + FOLLOWED_AT_ONCE]
            prepared = self.engine.prepare_labels(part, delivery, limits)
            if prepared.examples:
                self.send(Topic.QUERIES, prepared.examples)
            self.send_and_wait(Topic.LABELS, prepared.records)
            receipt += self.engine.receipt(prepared)
        return receipt

    def query_records(self, queries: Sequence[Query]) -> list[Outgoing]:
        """The records to publish for new queries."""
        records = []
        for query in queries:
            if wire.size(record := wire.query_record(query)) <= self.log.max_bytes(Topic.QUERIES):
                records.append(record)
            else:
                logger.warning("%r is too large for the queries topic, and is not asked", query.id)
        return records
