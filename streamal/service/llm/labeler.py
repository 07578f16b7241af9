"""Makes the calls to a language model: several at once, and within its budget."""

import logging
import math
import random
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial

from streamal.config.budget import Rate
from streamal.learning.features.roles import Roles
from streamal.learning.labels.answers import CALLED
from streamal.learning.labels.items import Call
from streamal.messages import Example, Label, LabelValue
from streamal.service.blinding import Blinding
from streamal.service.label_intake import Delivery
from streamal.service.llm.client import ChatClient, ChatFailure
from streamal.service.replica import Replica, Stopped
from streamal.service.status import LanguageModelReport
from streamal.storage.ledger.cascade import Claim
from streamal.storage.ledger.reports import Reports
from streamal.storage.log.base import JOINED, Topic, UnavailableError

IDLE_SECONDS = 0.25
FIRST_PAUSE, LONGEST_PAUSE, LONGEST_RETRY_AFTER = 0.5, 30.0, 300.0
MOST_REFUSALS = 3
"""An example that is refused so often is given up, so that it does not hold up the others."""

logger = logging.getLogger(__name__)


class MachineLabeler:
    """A call that fails costs no budget, and goes to the back of the line.

    Until a call has worked, and after two failures in a row, calls start one by one.
    """

    def __init__(self, replica: Replica) -> None:
        self._replica, self._settings = replica, (settings := replica.settings)
        self._client, self._shown = ChatClient(settings), Blinding(settings).example
        self._name, budget = f"{CALLED}{settings.llm_model}", settings.llm_budget
        self._rate = SharedRate(replica, budget) if isinstance(budget, Rate) else None
        self._sample = None if settings.decisions_topic else RandomSample(replica, self._name)
        self._unanswered: list[str] = []
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._waiting: deque[tuple[Call, int]] = deque()
        """Each with the number of times that it was refused."""
        self._report = LanguageModelReport()
        self._running = self._paid = self._failures_in_a_row = 0
        self._failed_at = self._paused_until = self._retry_after = -math.inf
        self.quiet_at = self.ended_at = -math.inf
        """When it last found no call under way and none to start, and when one last ended."""

    @property
    def is_calling(self) -> bool:
        return self._running > 0 or self.quiet_at < self.ended_at

    def room(self) -> int:
        """How many more calls it can take. While it fails, only enough to notice its return."""
        is_failing = self._failures_in_a_row > 1
        most = self._settings.llm_concurrency if is_failing else self._settings.max_open_queries
        with suppress(sqlite3.OperationalError):
            most = min(most, self._rate.unspent()) if self._rate else most
        return max(most - len(self._waiting), 0)

    def take_unanswered(self) -> list[str]:
        """The ids of the calls that are over, and gave no label."""
        with self._lock:
            ids, self._unanswered = self._unanswered, []
            return ids

    def report(self) -> LanguageModelReport:
        with self._lock:
            return self._report.model_copy(update={"waiting": self._running + len(self._waiting)})

    def offer(self, calls: Sequence[Call]) -> None:
        with self._lock:
            self._waiting.extend((call, 0) for call in calls)
        if calls:
            self._wake.set()

    def run(self) -> None:
        """A call that hangs is not waited for at a stop."""
        with closing(self._client):
            while not self._replica.stopping.is_set():
                self._wake.clear()
                began, was_running = time.monotonic(), self._running
                with suppress(UnavailableError, sqlite3.OperationalError):  # the ledger is busy
                    if self._sample:
                        self._draw(self._sample)
                    if not (self._start_calls() or was_running):
                        self.quiet_at = began
                self._wake.wait(IDLE_SECONDS)

    def _draw(self, sample: "RandomSample") -> None:
        budget = self._settings.llm_budget
        with self._lock:
            waiting, spent = len(self._waiting), self._paid + self._running
        if isinstance(budget, Rate):
            credit = self._rate.unspent() if self._rate else 0
        else:
            credit = int(budget.share * self._replica.engine.stats().examples + 1e-9) - spent
        if (count := min(credit, self._settings.llm_concurrency) - waiting) > 0:
            self.offer(sample.draw(count))

    def _start_calls(self) -> int:
        with self._lock:
            while self._waiting and self._waiting[0][0].due <= self._replica.clock():
                self._waiting.popleft()
            is_trial = self._failures_in_a_row > 1 or not self._report.calls
            count = min(self._settings.llm_concurrency - self._running, len(self._waiting))
            if time.monotonic() < max(self._paused_until, self._retry_after) or not count:
                return 0
        count = 1 if is_trial else count
        count = self._rate.take(count) if self._rate else count
        with self._lock:
            if is_trial and count:
                self._paused_until = time.monotonic() + 2 * FIRST_PAUSE
            self._running += count
            for _ in range(count):
                self._replica.run_job("llm", partial(self._call, *self._waiting.popleft()))
        return count

    def _call(self, call: Call, refusals: int) -> None:
        began, is_paid, is_over, is_answered = time.monotonic(), False, True, False
        try:
            if self._replica.engine.forgotten_until([call.id]).get(call.id, -1) < call.seen_at:
                self._client.follow(self._replica.settings)
                label, *tokens = self._client.ask(self._shown(call.example))
                is_paid = True
                self._note_reply(label, *tokens)
                is_answered = label is not None and self._answer(call, label)
        except ChatFailure as failure:
            self._note_failure(failure, began)
            refusals += failure.may_be_the_example
            is_paid, is_over = failure.may_cost, failure.may_cost or refusals >= MOST_REFUSALS
        except Exception as error:
            if not (isinstance(error, Stopped) or self._replica.stopping.is_set()):
                logger.exception("a call to the language model is lost")
        with self._lock:
            self._running, self._paid = self._running - 1, self._paid + is_paid
            if self._rate and not is_paid:
                self._rate.give_back()
            if not is_over:
                self._waiting.append((call, refusals))
            elif not (is_answered or self._sample):
                self._unanswered.append(call.id)
            self.ended_at = time.monotonic()
        self._wake.set()

    def _answer(self, call: Call, label: LabelValue) -> bool:
        """By its `seen_at`, the ledger drops an answer whose example was forgotten meanwhile."""
        replica = self._replica
        while not replica.stopping.is_set():
            with suppress(UnavailableError):
                (item,) = replica.engine.items_of([(call.id, call.example)])
                answer = Label(id=call.id, label=label, labeler=self._name, source="machine")
                if item is not None and item.example is not None:
                    known = answer.model_copy(update={"id": item.id})
                else:
                    known = answer.model_copy(
                        update={"example": call.example, "seen_at": call.seen_at}
                    )
                delivery = Delivery(exact_ids=True, only_known=True)
                receipt = replica.submit_labels([(0, known)], delivery)
                return not (receipt.refused or receipt.forgotten)
            replica.stopping.wait(FIRST_PAUSE)
        return False

    def _note_reply(self, label: LabelValue | None, input_tokens: int, output_tokens: int) -> None:
        with self._lock:
            report = self._report
            if report.problem:
                logger.info("the language model works again")
            report.problem, self._failures_in_a_row, self._paused_until = None, 0, -math.inf
            report.calls += 1
            report.unread += label is None
            report.input_tokens += input_tokens
            report.output_tokens += output_tokens

    def _note_failure(self, failure: ChatFailure, began: float) -> None:
        with self._lock:
            report, now = self._report, time.monotonic()
            if str(failure) != report.problem:
                logger.warning("a call to the language model failed: %s", failure)
            report.problem, report.failures = str(failure), report.failures + 1
            asked_for = now + min(failure.retry_after, LONGEST_RETRY_AFTER)
            self._retry_after = max(self._retry_after, asked_for)
            if began > self._failed_at:  # calls that were under way together fail as one
                doublings = 2 ** min(self._failures_in_a_row, 10) - 1
                self._paused_until = now + min(FIRST_PAUSE * doublings, LONGEST_PAUSE)
                self._failed_at, self._failures_in_a_row = now, self._failures_in_a_row + 1


# How many calls a rate allows, and which examples get them where no decision waits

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
