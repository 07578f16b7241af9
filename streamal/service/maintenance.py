"""Watches the log, and does the slow chores: repairs, purging and erasure."""

import logging
import threading
import time
from collections.abc import Callable, Mapping

from streamal.service.outcomes import Outcomes
from streamal.service.replica import Heartbeat, Replica
from streamal.storage.ledger.cascade import is_case
from streamal.storage.ledger.join import Join
from streamal.storage.ledger.store import Ledger
from streamal.storage.log import wire
from streamal.storage.log.base import FOLLOWED_AT_ONCE, JOINED, Outgoing, Record, Topic

PROBE_SECONDS = 1.0
CHECK_SECONDS = 5.0
NOVELTY_SHARE = 0.02
PURGE_SECONDS = 600.0
PURGE_GRACE = 3600.0
"""How long a purged query's example stays in the ledger, in case a label is already on its way."""

logger = logging.getLogger(__name__)


class Maintenance:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self.heartbeat = Heartbeat("watching the log")
        self._outcomes = replica.kept and Outcomes(replica, replica.kept)
        self._tidying = threading.Lock()
        self._tidied_at: Mapping[Topic, int] = {}
        self._next_check = self._next_test = self._purged_at = 0.0

    def run(self) -> None:
        replica = self._replica
        while not replica.stopping.is_set():
            replica.retry(self.heartbeat, self._turn)
            replica.stopping.wait(PROBE_SECONDS)

    def _turn(self) -> None:
        if self.heartbeat.problem or time.monotonic() >= self._next_check:
            self._replica.log.check()
            self._next_check = time.monotonic() + CHECK_SECONDS
        self.tidy(PROBE_SECONDS)

    def tidy(self, patience: float) -> bool:
        """Do the chores, and say whether they are all done.

        They wait for the ledger to catch up, as an item's answer or query may still be unread.
        """
        replica = self._replica
        read = replica.offsets
        ends = replica.log.ends(*replica.ends)
        replica.note_ends(ends)
        if not replica.wait_until_read({topic: ends[topic] for topic in JOINED}, patience):
            return False
        with self._tidying:
            self._test_novelty()
            if self._outcomes:
                self._outcomes.join_waiting()
                self._outcomes.expire()
            if replica.offsets != self._tidied_at:
                self._repair(Topic.QUERIES, lambda join: join.retention.repairs())
                self._drop_unmatched(read[Topic.LABELS])
                if not replica.engine.scrub(self._erase_from_log):
                    return False
                self._repair(Topic.LABELS, _unpublished_contents)
                self._tidied_at = read
            interval = min(PURGE_SECONDS, replica.settings.purge_after)
            if not 0 <= replica.clock() - self._purged_at < interval:
                self._purge()
        return True

    def test_novelty_now(self) -> None:
        """For a caller that waits for the figures, and so does not want the test to rest."""
        with self._tidying:
            self._replica.engine.test_novelty()

    def _test_novelty(self) -> None:
        """It rests for so long that it takes little of the time, however fast examples come."""
        if time.monotonic() >= self._next_test:
            began = time.thread_time()
            self._replica.engine.test_novelty()
            self._next_test = time.monotonic() + (time.thread_time() - began) / NOVELTY_SHARE

    def _repair(self, topic: Topic, missing: Callable[[Join], list[Outgoing]]) -> None:
        """Send what a topic lacks, for a new replica to reach this ledger's items and erasures."""
        replica = self._replica
        while not replica.stopping.is_set():
            if not (repairs := replica.engine.read(missing)):
                return
            replica.send_and_wait(topic, repairs)
            self.heartbeat.beat()

    def _purge(self) -> None:
        replica, now = self._replica, self._replica.clock()
        age = replica.settings.purge_after
        purged_before = now - min(PURGE_GRACE, age)
        if replica.engine.write(lambda join: join.retention.delete_purged(purged_before)):
            replica.log.compact(replica.offsets)
        if tombstones := replica.engine.read(lambda join: join.retention.purges(now - age)):
            replica.send_and_wait(Topic.QUERIES, tombstones)
            logger.info("purging %d queries that expired unanswered", len(tombstones))
        else:
            self._purged_at = now

    def _drop_unmatched(self, before_offset: int) -> None:
        replica, limit = self._replica, self._replica.settings.max_unmatched_labels
        keeps = replica.kept is not None
        if dropped := replica.engine.write(
            lambda join: join.retention.drop_unmatched(limit, before_offset, sets_aside=keeps)
        ):
            logger.warning(
                "more than max_unmatched_labels (%d) labels name ids that were never asked about; "
                "the oldest %d were dropped from the ledger",
                limit,
                dropped,
            )

    def _erase_from_log(self, ledger: Ledger) -> bool:
        def is_erased(record: Record) -> bool:
            is_label = record.topic == self._replica.settings.labels_topic
            taught = is_label and ledger.copies.inline_item(record.offset)  # may be an `id~hash`
            if (order := ledger.forgotten.get(taught or wire.key_text(record))) is None:
                return False
            if is_label:
                # An earlier order stays, since only it holds the hashes of what it erased.
                is_order = record.value is None or wire.header(record, wire.ERASURE)
                return (is_case(record) or not is_order) and record.offset < order.offset
            return wire.time_of(record) <= order.at

        log, kept = self._replica.log, self._replica.kept
        return log.erase(ledger.offsets, is_erased) and (not kept or kept.erase(ledger.forgotten))


def _unpublished_contents(join: Join) -> list[Outgoing]:
    contents = join.ledger.forgotten.unpublished(FOLLOWED_AT_ONCE)
    return [wire.contents_record(*each) for each in contents]
