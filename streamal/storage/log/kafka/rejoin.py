"""Tells a consumer that is stuck outside its group from one that only has to wait.

kafka-python drops the result of a rejoin that new metadata brought about, if it ends while no poll
is waiting. That consumer never joins again, so it has to be replaced.
"""

import logging
import math
import time
from contextlib import suppress
from enum import Enum, auto

from kafka import KafkaAdminClient, errors

from streamal.config.log import LogSettings
from streamal.storage.log.base import StorageError
from streamal.storage.log.kafka.topics import describe_cluster

LOOK_SECONDS = 1.0
PATIENCE = (2, 4, 8, 16, 32)
"""How many checks may find the group stable without this consumer before it is replaced.

Each replacement gets more checks than the last, in case joining is only slow.
"""

logger = logging.getLogger(__name__)


class GroupState(Enum):
    UNREACHABLE = auto()
    REBALANCING = auto()
    SETTLED = auto()


class Coordinator:
    """Finds the group's coordinator anew. The admin client would go on asking a former one."""

    def __init__(self, admin: KafkaAdminClient, group: str) -> None:
        self._admin, self._group = admin, group
        self._broker: int | None = None

    def group_state(self) -> GroupState:
        if state := self._ask(self._broker):
            return state
        with suppress(errors.KafkaError, OSError):
            for broker in describe_cluster(self._admin)["brokers"]:
                if not broker.get("is_fenced") and (state := self._ask(broker["broker_id"])):
                    self._broker = broker["broker_id"]
                    return state
        return GroupState.UNREACHABLE

    def _ask(self, broker: int | None) -> GroupState | None:
        try:
            group = self._admin.describe_groups([self._group], broker)[self._group]
        except (errors.KafkaError, OSError):
            return None
        if group["error"] and errors.GroupIdNotFoundError.__name__ not in group["error"]:
            return None
        is_rebalancing = group["group_state"].endswith("Rebalance")
        return GroupState.REBALANCING if is_rebalancing else GroupState.SETTLED


class RejoinWatch:
    """Counts only the time in which the group's broker answers."""

    def __init__(self, coordinator: Coordinator, settings: LogSettings) -> None:
        self._coordinator, self._settings = coordinator, settings
        self.last_error: Exception | None = None
        self._next_look = math.inf
        self._replacements = self._settled_looks = 0
        self._out_since = self._replaced_at = 0.0

    def note_joined(self) -> None:
        if self._replacements:
            logger.info("this replica is back in the consumer group %s", self._settings.group)
        self._next_look, self._replacements, self.last_error = math.inf, 0, None

    def needs_new_consumer(self) -> bool:
        """Call before each poll outside the group. Raises once new consumers have not helped."""
        if self._next_look == math.inf:
            self._start_over(LOOK_SECONDS)
        if time.monotonic() < self._next_look:
            return False
        state = self._coordinator.group_state()
        if state is GroupState.UNREACHABLE:
            self._start_over(self._settings.broker_timeout)  # each check would time out
            return False
        now, longest_rebalance = time.monotonic(), self._settings.poll_interval
        self._next_look = now + LOOK_SECONDS
        self._settled_looks = self._settled_looks + 1 if state is GroupState.SETTLED else 0
        patience = PATIENCE[min(self._replacements, len(PATIENCE) - 1)]
        is_overdue = now > self._replaced_at + longest_rebalance + patience * LOOK_SECONDS
        if self._settled_looks < patience and not is_overdue:
            return False

        problem = (
            f"this replica has been out of the consumer group {self._settings.group} for "
            f"{now - self._out_since:.0f} s, although the brokers answer"
        ) + (f" ({self.last_error})" if self.last_error else "")
        if self._replacements > 1 and now > self._out_since + longest_rebalance:
            raise StorageError(
                f"{problem}, and {self._replacements} new consumers did not help; check "
                "kafka_options and the group's other members, and start it again"
            )
        logger.warning("%s; making a new consumer", problem)
        self._replacements, self._settled_looks = self._replacements + 1, 0
        self._replaced_at = now
        return True

    def _start_over(self, pause: float) -> None:
        self._out_since = self._replaced_at = time.monotonic()
        self._next_look, self._settled_looks = self._out_since + pause, 0
