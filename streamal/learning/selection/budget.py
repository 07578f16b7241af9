"""How many labels may be asked for now. Examples that are delivered again earn none."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

from streamal.config.base import unit_seconds
from streamal.config.budget import Rate, Share
from streamal.learning.labels.ids import base_id
from streamal.learning.labels.store import LabelStore
from streamal.messages import CHOSEN, Example, Query, Traffic

BANK = 2.0
"""Credit beyond this many labels lapses, so that a lull is never followed by a burst."""
REMEMBERED = 50_000
MOST_REPEATS = 8
"""An example that comes more often than this is no redelivery, and must not use up the budget."""


class BudgetManager(ABC):
    """Earns credit as examples and time pass. Each query that is picked costs one."""

    def __init__(self) -> None:
        self.credit = 0.0
        self.earned = 0.0
        """All the credit ever earned. It measures how recent an example is."""
        self.allowed = 0.0
        """The part of `earned` that was this replica's to spend."""
        self.labels_per_example = 0.0
        self.memory = 0.0
        """For how many seconds a past query bears on the credit."""

    @property
    def traffic(self) -> Traffic | None:
        """What this replica's queries should tell the others."""
        return None

    @property
    def share(self) -> float:
        """The labels for each example, if labelers kept up."""
        return self.labels_per_example

    @abstractmethod
    def rows_worth(self, labels: float) -> float:
        """How many examples earn this many labels."""

    @abstractmethod
    def earn(self, examples: int, now: float, pace: float) -> None:
        """`pace`, from 0 to 1, slows earning while the labelers are behind."""

    def spend(self) -> None:
        self.credit -= 1

    def record(self, query: Query, now: float) -> None:  # noqa: B027
        """Take note of a query that was published, by any replica."""

    def advance(self) -> None:
        """Lend one label, so that the first query need not wait until it has been earned."""
        self.credit += 1 - 1e-6

    def lapse(self, keep: float) -> None:
        self.credit = min(self.credit, keep)


class ShareBudgetManager(BudgetManager):
    """Each replica spends the share of its own examples, which adds up to that of the whole."""

    def __init__(self, budget: Share) -> None:
        super().__init__()
        self._share = budget.share

    @property
    def share(self) -> float:
        return self._share

    def rows_worth(self, labels: float) -> float:
        return labels / self._share if self._share else math.inf

    def earn(self, examples: int, now: float, pace: float) -> None:
        self.labels_per_example = self._share * pace
        gain = examples * self.labels_per_example
        self.earned += gain
        self.allowed += gain
        self.credit = round(self.credit + gain, 9)  # ten times 0.1 must make a whole label

    def take_back(self, labels: int) -> None:
        """Cancel credit that examples earned a second time."""
        self.credit -= labels
        self.allowed -= labels


class RateBudgetManager(BudgetManager):
    """Keeps the time at which the next label is due, moved on by every replica's queries.

    That time follows from the queries topic alone, so replicas and restarts agree on it. Each
    replica spends in proportion to its traffic, and also what the others leave unspent.
    """

    BANK_SECONDS = 2.0
    """At many labels a second, one slow turn of the loop must not cost budget."""
    LEFT_OVER = 0.5
    """Once this part of the bank has filled, the credit is any replica's."""
    MOST_DEBT = 4.0
    """In labels. Replicas that ask at one moment overspend by less; more is a clock's fault."""
    SLOWEST_PACE = 0.02
    MEMORY = 20.0
    """The number of labels over which the example rate is averaged."""

    def __init__(self, budget: Rate, replica: str) -> None:
        super().__init__()
        self._period = 1 / budget.per_second
        self._bank = max((BANK - 1) * self._period, self.BANK_SECONDS)
        self.memory = 10 * (self._period + self._bank)
        self._due = -math.inf
        self._last: float | None = None
        self._pace = 1.0
        self._recent_gain = self._recent_examples = 0.0
        self._replica, self._traffic = replica, {replica: 0.0}
        self._traffic_seconds = max(self.MEMORY * self._period, unit_seconds(budget.unit))
        self._own_credit = 0.0

    @property
    def traffic(self) -> Traffic:
        waited = max((self._last or 0) - self._due, 0)
        return Traffic(replica=self._replica, examples=self._traffic[self._replica], waited=waited)

    def rows_worth(self, labels: float) -> float:
        return math.inf

    def earn(self, examples: int, now: float, pace: float) -> None:
        self._pace = max(pace, self.SLOWEST_PACE)
        seconds = 0.0 if self._last is None else now - self._last
        self._due += min(seconds, 0)  # the clock was set back
        gain = 1.0 if self._last is None else max(seconds, 0) / self._period * pace
        share = self._share_of_traffic(examples, max(seconds, 0))
        self._last = now
        self.earned += gain
        self.allowed += gain * share

        interval = self._period / self._pace
        self._due = now if self._due == -math.inf else max(self._due, now - self._bank)
        self._due = min(self._due, now + self.MOST_DEBT * interval)
        self._own_credit = min(self._own_credit + gain * share, 1 + self._bank / self._period)
        self.credit = 1 + (now - self._due) / interval
        if share < 1:
            left_over = self.credit - self.LEFT_OVER * self._bank / interval
            self.credit = max(min(self.credit, self._own_credit), left_over)

        decay = math.exp(-gain / self.MEMORY)
        self._recent_gain = self._recent_gain * decay + min(gain, self.MEMORY) * share
        self._recent_examples = self._recent_examples * decay + examples
        self.labels_per_example = min(self._recent_gain / max(self._recent_examples, 1), 1)

    def spend(self) -> None:
        super().spend()
        self._own_credit = max(self._own_credit - 1, -1)

    def record(self, query: Query, now: float) -> None:
        waited = self._bank if query.traffic is None else query.traffic.waited
        self._due = max(self._due, min(query.asked_at, now) - waited) + self._period / self._pace
        if query.traffic is not None and query.traffic.replica != self._replica:
            self._traffic[query.traffic.replica] = query.traffic.examples

    def _share_of_traffic(self, examples: int, seconds: float) -> float:
        fading, own = math.exp(-seconds / self._traffic_seconds), self._replica
        self._traffic = {
            name: count * fading
            for name, count in self._traffic.items()
            if name == own or count > self._traffic[own] / 1000
        }
        self._traffic[own] += examples
        total = sum(self._traffic.values())
        return self._traffic[own] / total if total else 1.0


def build_budget_manager(budget: Share | Rate, replica: str) -> BudgetManager:
    if isinstance(budget, Share):
        return ShareBudgetManager(budget)
    return RateBudgetManager(budget, replica)


class Redeliveries:
    """Finds redelivered examples by the ids that were asked about.

    A replayed stretch of the stream holds about one such id for each label that it earns again, so
    the caller takes back one label of credit for each.
    """

    def __init__(self) -> None:
        self._repeats: dict[str, int] = {}

    def add(self, query_id: str) -> None:
        self._repeats[base_id(query_id)] = 0
        if len(self._repeats) > 1.2 * REMEMBERED:
            self._repeats = dict(list(self._repeats.items())[-REMEMBERED:])

    def suspects(self, ids: Sequence[str | None]) -> list[int]:
        """The rows whose ids have been asked about."""
        if self._repeats.keys().isdisjoint(ids):
            return []
        return [
            row
            for row, id in enumerate(ids)
            if self._repeats.get(id or "", MOST_REPEATS) < MOST_REPEATS
        ]

    def confirm(self, id: str, example: Example, store: LabelStore) -> bool:
        """Whether the budget paid for a query about this very example."""
        _, item = store.find(id, example)
        is_paid = item is not None and item.query is not None and item.query.reason != CHOSEN
        is_counted = is_paid and self._repeats[id] < MOST_REPEATS
        self._repeats[id] += is_counted
        return is_counted
