"""The main loop: examples in; queries, predictions, decisions and dead letters out."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress

import orjson

from streamal.inputs.guard import SHORTEST_RUN, DeadLetterGuard
from streamal.inputs.records import Decoded, Decoder
from streamal.inputs.registry import RegistryUnavailable
from streamal.learning.features.packed import Packed
from streamal.learning.predictions import PROBABILITIES_AT_ONCE, Predictions
from streamal.messages import Query
from streamal.service.dead_letters import DeadLetters
from streamal.service.decider import Decider
from streamal.service.engine import Engine
from streamal.service.intake import example_ids, example_times
from streamal.service.outcomes import Outcomes, set_apart
from streamal.service.replica import FIRST_EMBEDDED, Heartbeat, Replica, Stopped
from streamal.storage.log.base import JOINED, Member, Outgoing, Record, Topic, UnavailableError

IDLE_SECONDS = 0.25
DECIDING_SECONDS = 0.03
"""Polls are this short while answers are about to come, which decisions wait for."""
GATHER_SECONDS = 0.01
"""After a small poll, records gather for this long: a poll costs far more than an example."""
TURN_SECONDS = 0.05
"""Polls are sized to hold the engine's lock about this long, so that labels need not wait."""
SMALLEST_POLL, LARGEST_POLL = 256, 8192
ENCODING_SECONDS = 1.0
QUERIES_A_POLL = 100
"""A poll is scored before its queries are answered, so under drift it must not ask many."""
BACKLOG = 1000
"""With this many records unread, another batch is sure to follow at once."""
COMMIT_SECONDS = 0.1
MARK_SECONDS = 3600
"""`Member.labels_mark` is committed at least this often, or the brokers would let it expire."""
PAUSE_SECONDS = 2.0
"""While nearly all records are refused, the newest ones are looked at this often."""

logger = logging.getLogger(__name__)


SAVE_SECONDS = 30
LARGE_BATCH = 100
"""When the stream goes quiet after this many examples, they are saved at once."""


class Progress:
    """Keeps in the ledger how far the stream has been read, for a restart to go on from.

    The counts are cheap to save. The unlabeled examples are not, and are saved less often.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.examples: int = engine.fact("examples", 0)
        self._first = self._counted = self._saved = self.examples
        self._saved_at = time.monotonic()

    def save(self, *, is_idle: bool = False, is_final: bool = False) -> None:
        examples, now = self.examples, time.monotonic()
        new = examples - self._saved
        # The first examples are saved early, each time that their number has doubled.
        has_doubled = new > self._saved - self._first and self._saved - self._first < LARGE_BATCH
        is_due = (
            has_doubled or (is_idle and new >= LARGE_BATCH) or now > self._saved_at + SAVE_SECONDS
        )
        with_examples = new > 0 and (is_due or is_final)
        if not (examples != self._counted or is_due or is_final):
            return
        # Only the final save waits for the ledger, as no later one would make up for it.
        if self._engine.note_progress(examples, with_examples=with_examples, waits=is_final):
            self._counted = examples
            if is_due:
                self._saved, self._saved_at = examples, now


class ExampleConsumer:
    """Offsets are committed only after all that their records gave rise to has been confirmed."""

    def __init__(
        self, replica: Replica, on_batch: Callable[[float], None], decider: Decider | None
    ) -> None:
        """`on_batch` is told how long each batch took."""
        self._replica, self._on_batch, self._decider = replica, on_batch, decider
        self._decoder = Decoder(replica.settings)
        self._outcomes = replica.kept and Outcomes(replica, replica.kept)
        self.progress = Progress(replica.engine)
        self._guard = DeadLetterGuard(replica.settings, self.progress.examples)
        self.pause: str | None = None
        """Why no examples are being read."""
        self.heartbeat = Heartbeat("reading examples")
        self.dead_letters = DeadLetters(replica)
        self.member: Member | None = None
        self.is_behind = False
        self.joined_at = -math.inf
        """When this replica was last seen to be in the group, and caught up."""
        self.quiet_at = -math.inf
        """When a turn last began that found nothing to read."""
        self._turn_is_over: threading.Event | None = None
        self.predictions: Counter[str] = Counter()
        self._limit, self._assignments, self._queries_end = SMALLEST_POLL, 0, 0
        self._unfinished: Sequence[Record] = ()
        """A stop may come between a poll and its predictions. All before it is still committed."""
        has_encoder = replica.settings.text_encoder or replica.settings.field_encoders
        self._most = FIRST_EMBEDDED if has_encoder else SMALLEST_POLL
        self._mark: int | None = None
        """See `Member.labels_mark`. Only the replica that reads partition 0 moves it."""
        self._committed_mark: int | None = None
        self._committed_at = self._marked_at = -math.inf

    def run(self) -> None:
        replica = self._replica
        while not replica.stopping.is_set():
            self._consume()
            self.progress.save(is_final=True)
            while self.pause and not replica.stopping.wait(PAUSE_SECONDS):
                with self._as_a_turn():
                    self._ask_when_idle()
                if self._is_newest_good():
                    logger.info("the newest records are good, so reading goes on")
                    self.pause = None

    def wait_for_turn(self, timeout: float) -> bool:
        """Wait until what has been polled or picked so far is published."""
        return self._turn_is_over is None or self._turn_is_over.wait(timeout)

    @contextmanager
    def _as_a_turn(self) -> Iterator[None]:
        self._turn_is_over = is_over = threading.Event()
        try:
            yield
        finally:
            is_over.set()

    def _consume(self) -> None:
        """Read as a member of the group, until a stop or a pause."""
        replica, self._assignments = self._replica, 0
        with closing(replica.retry(self.heartbeat, replica.log.join_group)) as member:
            try:
                self.member = member
                with suppress(Stopped):
                    while not (replica.stopping.is_set() or self.pause):
                        with self._as_a_turn():
                            self._turn(member)
                if not (self.pause or self.heartbeat.problem):
                    member.put_back(self._unfinished)
                    self._commit(member, is_idle=True)
            finally:
                self.member, self.is_behind = None, False

    def _turn(self, member: Member) -> None:
        replica = self._replica
        polled_at, decider = time.monotonic(), self._decider
        wait = min(IDLE_SECONDS, DECIDING_SECONDS) if decider and decider.is_busy else IDLE_SECONDS
        limit = min(self._limit, self._most)
        records = replica.retry(self.heartbeat, lambda: member.poll(wait, limit))
        self._unfinished, began = records, time.monotonic()
        if member.assignments != self._assignments:
            self._on_assignment(member)
        if member.is_joined:
            self.joined_at = began
        lag = member.lag or 0
        self.is_behind = lag >= BACKLOG
        is_trickle = 0 < len(records) < limit and not lag
        if records:
            self._process(records, self.is_behind)
            self._unfinished = ()
            if self.pause:
                logger.error("%s", self.pause)
                return
            self._on_batch(time.monotonic() - began)
        if decider or not records:
            self._ask_when_idle()
        if not records or began > self._committed_at + COMMIT_SECONDS:
            self._commit(member, is_idle=not records)
        if not (records or lag or (decider and decider.is_busy)) and member.is_joined:
            self.quiet_at = polled_at
        if is_trickle:
            replica.stopping.wait(began + GATHER_SECONDS - time.monotonic())

    def _on_assignment(self, member: Member) -> None:
        """Learn what the partitions' last reader asked, so as not to ask it again."""
        replica, self._assignments = self._replica, member.assignments
        self._await(ends := replica.retry(self.heartbeat, lambda: replica.log.ends(*JOINED)))
        self._mark = None
        if 0 in member.partitions:
            mark = replica.retry(self.heartbeat, member.labels_mark)
            self._mark = mark if mark <= ends[Topic.LABELS] else 0  # from a topic that is gone
        self._committed_mark = self._mark
        logger.info("reading partitions %s", list(member.partitions))

    def _await(self, ends: Mapping[Topic, int]) -> None:
        while not self._replica.wait_until_read(ends, IDLE_SECONDS):
            if self._replica.stopping.is_set():
                raise Stopped
            self.heartbeat.beat()

    def _process(self, records: Sequence[Record], is_backlog: bool) -> None:
        replica = self._replica
        # Packing pays only in a backlog, where few examples are needed as dicts again.
        decoded, packed = replica.retry(self.heartbeat, lambda: self._decode(records, is_backlog))
        if (alarm := self._guard.note(decoded)) and not self._is_newest_good():
            self.pause = alarm
            return
        if examples := packed or decoded.examples:
            ids = example_ids(decoded, records)
            times = example_times(decoded, records, replica.clock())
            self._await({Topic.QUERIES: self._queries_end})
            if self._decider:
                self._decider.follow_machine()
            waited_from = time.monotonic()
            replica.embed(self.heartbeat, examples)
            encoding = time.monotonic() - waited_from
            times = set_apart(times) if self._outcomes else times
            began = time.thread_time()  # on a busy machine, smaller polls would only cost more
            predictions, queries = replica.engine.observe(examples, ids, times, is_backlog)
            self._resize(len(records), time.thread_time() - began, len(queries))
            self._bound(len(records), encoding, len(predictions.classes))
            self._publish_routed(queries)
            if self._outcomes:
                self._outcomes.keep(ids, examples, times)
            if Topic.PREDICTIONS in replica.log.names:
                self._publish(predictions, decoded, records)
            self.predictions = self.predictions + Counter(predictions.class_counts())
        if refused := [(records[position], error) for position, error in decoded.refused]:
            replica.retry(self.heartbeat, lambda: self.dead_letters.send(refused))
        self.progress.examples += len(examples)

    def _decode(self, records: Sequence[Record], packs: bool) -> tuple[Decoded, Packed | None]:
        packed = self._replica.engine.encoder.packed() if packs else None
        try:
            return self._decoder.decode(records, packed), packed
        except RegistryUnavailable as error:
            raise UnavailableError(str(error)) from None

    def _is_newest_good(self) -> bool:
        """If the topic's newest records can be read, a run of bad ones has an end."""

        def newest() -> Decoded:
            return self._decode(self._replica.log.latest_examples(SHORTEST_RUN), False)[0]

        return self._guard.accepts(self._replica.retry(self.heartbeat, newest))

    def _bound(self, count: int, seconds: float, classes: int) -> None:
        """Keep a poll's time in the encoders short, and its probabilities few."""
        by_time = count * ENCODING_SECONDS / max(seconds, 1e-9)
        by_size = PROBABILITIES_AT_ONCE / max(classes, 1)
        self._most = max(int(min(by_time, by_size)), 1)

    def _resize(self, count: int, seconds: float, asked: int) -> None:
        if seconds > 2 * TURN_SECONDS or asked > 2 * QUERIES_A_POLL:
            self._limit = max(self._limit * 3 // 4, SMALLEST_POLL)
        elif seconds < TURN_SECONDS / 2 and count == self._limit and asked < QUERIES_A_POLL:
            self._limit = min(self._limit * 2, LARGEST_POLL)

    def _ask_when_idle(self) -> None:
        if self._decider is None or self._decider.may_settle():
            self._await({Topic.QUERIES: self._queries_end})
            self._publish_routed(self._replica.engine.idle())

    def _publish_routed(self, queries: Sequence[Query]) -> None:
        """Queries are recorded as they are read back, so the next choice must wait for that."""
        if self._decider:  # first, so that no crash leaves a query without its case
            self._decider.publish(self._send)
        if records := self._replica.query_records(queries):
            self._queries_end = self._send(Topic.QUERIES, records)

    def _publish(
        self, predictions: Predictions, decoded: Decoded, records: Sequence[Record]
    ) -> None:
        """Each prediction goes to the partition that its example came from."""
        lanes: dict[int, list[Outgoing]] = {}
        for position, message in zip(decoded.positions, predictions.as_dicts(), strict=True):
            record: Outgoing = (message["id"].encode(), orjson.dumps(message), [])
            lanes.setdefault(records[position].partition, []).append(record)
        for lane, messages in lanes.items():
            self._send(Topic.PREDICTIONS, messages, lane)

    def _send(self, topic: Topic, messages: Sequence[Outgoing], lane: int = 0) -> int:
        replica = self._replica
        return replica.retry(self.heartbeat, lambda: replica.send(topic, messages, lane))

    def _commit(self, member: Member, *, is_idle: bool) -> None:
        """A commit that fails is made up for by the next, or by reading the records again."""
        replica, now = self._replica, time.monotonic()
        self.progress.save(is_idle=is_idle)
        with suppress(UnavailableError):
            if self._mark is not None and self._mark < replica.offsets[Topic.LABELS]:
                self._mark = self.dead_letters.send_labels(self._mark)
        with suppress(UnavailableError):
            if self._mark != self._committed_mark or now > self._marked_at + MARK_SECONDS:
                member.commit(self._mark)
                self._committed_mark, self._marked_at = self._mark, now
            else:
                member.commit()
        self._committed_at = now
