"""Publishes what the cascade decides. It works in the thread that reads the examples."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from zlib import crc32

import orjson

from streamal.service.replica import Replica
from streamal.service.status import DecisionsReport
from streamal.storage.ledger.cascade import case_record
from streamal.storage.log.base import JOINED, Outgoing, Topic, UnavailableError

if TYPE_CHECKING:
    from streamal.service.llm.labeler import MachineLabeler

Send = Callable[[Topic, Sequence[Outgoing], int], int]


class Decider:
    """A decision is confirmed before its case says so, and a case before its example's offset is
    committed. So a crash may repeat a decision, but loses none.
    """

    def __init__(
        self, replica: Replica, machine: "MachineLabeler | None", on_wait: Callable[[float], None]
    ) -> None:
        self._replica, self._machine, self._on_wait = replica, machine, on_wait
        self._counts: Counter[str] = Counter()
        self._ends: Mapping[Topic, int] | None = None
        """What must be read before cases are settled, lest an answer or a decision be missed."""
        self._cases_end, self._is_due = 0, False

    @property
    def is_busy(self) -> bool:
        return self._is_due or (self._machine is not None and self._machine.is_calling)

    def follow_machine(self) -> None:
        machine = self._machine
        room, unanswered = (machine.room(), machine.take_unanswered()) if machine else (0, [])
        self._is_due = self._replica.engine.follow_machine(room, unanswered)

    def may_settle(self) -> bool:
        """It does not wait for the ledger, so that the model's own decisions go on."""
        replica = self._replica
        self.follow_machine()
        if not self._is_due:
            return False
        with suppress(UnavailableError):
            self._ends = self._ends or replica.log.ends(*JOINED)
            own = {Topic.LABELS: self._cases_end}
            if replica.wait_until_read(self._ends, 0) and replica.wait_until_read(own, 0):
                self._ends = None
                return True
        return False

    def publish(self, send: Send) -> None:
        replica = self._replica
        routed = replica.engine.take_routed()
        count = replica.settings.partitions if replica.settings.brokers else 1
        lanes: dict[int, list[Outgoing]] = {}
        for decision in routed.decisions:  # an id's decisions stay in order
            key = decision["id"].encode()
            lane = lanes.setdefault(crc32(key) % count, [])
            lane.append((key, orjson.dumps(decision), []))
        for number, lane in lanes.items():
            send(Topic.DECISIONS, lane, number)
        if routed.cases:
            self._cases_end = send(Topic.LABELS, list(map(case_record, routed.cases)), 0)
        if self._machine and routed.calls:
            self._machine.offer(routed.calls)
        self._counts = self._counts + Counter(map(_kind, routed.decisions))
        for seconds in routed.waits:
            self._on_wait(seconds)

    def report(self) -> DecisionsReport:
        counts = self._counts.copy()
        figures = self._replica.engine.cascade_figures()
        return DecisionsReport(corrections=counts.pop("correction", 0), by=counts, **figures)


def _kind(decision: dict[str, Any]) -> str:
    return "correction" if decision["correction"] else str(decision["decided_by"])
