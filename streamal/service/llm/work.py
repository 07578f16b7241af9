"""How many calls a rate allows, and which examples get them where no decision waits."""

import math
import random
import threading

from streamal.config.budget import Rate
from streamal.learning.features.roles import Roles
from streamal.learning.labels.items import Call
from streamal.messages import Example
from streamal.service.replica import Replica
from streamal.storage.ledger.cascade import Claim
from streamal.storage.ledger.reports import Reports
from streamal.storage.log.base import JOINED, Topic

RECENT = 500
"""Calls go to a random choice of so many of the newest examples, and of people's latest labels."""
FIRST_COMPARISONS, COMPARED_SHARE = 30, 0.2
"""The first calls, and this share of the later ones, go to items that people have labelled.

That measures how far the language model agrees with people.
"""


class SharedRate:
    """Calls are claimed on the labels topic before they are made, and granted in its order."""

    def __init__(self, replica: Replica, rate: Rate) -> None:
        self._replica, (self._limit, self._seconds) = replica, rate.window
        self._reports, self._lock = Reports(replica.settings.state_dir), threading.Lock()
        self._granted = 0
        """Calls that are this replica's to make."""

    def unspent(self) -> int:
        spent = self._reports.calls_around(self._replica.clock(), self._seconds)
        return max(self._limit - spent, 0) + self._granted

    def take(self, wanted: int) -> int:
        """Give the number of calls that may be made now. For one thread."""
        replica, granted = self._replica, 0
        if (count := min(wanted, self.unspent()) - self._granted) > 0:
            claim = Claim(count=count, at=replica.clock(), limit=self._limit, seconds=self._seconds)
            end = replica.send_and_wait(Topic.LABELS, [claim.record()])
            granted = self._reports.calls_granted(end - 1)
        with self._lock:
            taken = min(wanted, self._granted + granted)
            self._granted += granted - taken
        return taken

    def give_back(self) -> None:
        with self._lock:
            self._granted += 1


class RandomSample:
    def __init__(self, replica: Replica, labeler: str) -> None:
        self._replica, self._labeler = replica, labeler
        self._reports, self._rng = Reports(replica.settings.state_dir), random.Random()
        self._drawn: dict[str, None] = {}
        self._comparisons, self._redact = 0, Roles(replica.settings).redact

    def draw(self, count: int) -> list[Call]:
        replica, settings = self._replica, self._replica.settings
        # An order to forget that is not read by now is later than this, and so covers these.
        seen_at = replica.clock() - settings.broker_timeout
        if not replica.wait_until_read(replica.log.ends(*JOINED), settings.broker_timeout):
            return []
        rows = self._unlabeled()
        self._rng.shuffle(rows)
        ids = self._reports.labelled_without(self._labeler, RECENT)
        items = replica.engine.items([id for id in ids if id not in self._drawn][:count])
        calls = []
        for _ in range(count):
            compares = self._comparisons < FIRST_COMPARISONS or self._rng.random() < COMPARED_SHARE
            if compares and items and (item := items.pop()).example is not None:
                self._comparisons += 1
                calls.append(Call(item.id, item.example, item.seen_at, math.inf))
            elif rows:
                calls.append(Call(*rows.pop(), seen_at, math.inf))
        self._drawn |= dict.fromkeys(call.id for call in calls)
        while len(self._drawn) > 10 * RECENT:
            del self._drawn[next(iter(self._drawn))]
        return calls

    def _unlabeled(self) -> list[tuple[str, Example]]:
        """This replica's newest examples that nobody was asked about or taught."""
        engine, drawn = self._replica.engine, self._drawn
        rows = [
            (id, self._redact(each)) for id, each in engine.recent(RECENT) if id and id not in drawn
        ]
        erased = engine.forgotten_until([id for id, _ in rows])
        pairs = zip(rows, engine.items_of(rows), strict=True)
        return [row for row, item in pairs if item is None and row[0] not in erased]
