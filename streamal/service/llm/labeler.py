"""Makes the calls to a language model: several at once, and within its budget."""

import logging
import math
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial

from streamal.config.budget import Rate
from streamal.learning.labels.answers import CALLED
from streamal.learning.labels.items import Call
from streamal.messages import Label, LabelValue
from streamal.service.blinding import Blinding
from streamal.service.label_intake import Delivery
from streamal.service.llm.client import ChatClient, ChatFailure
from streamal.service.llm.work import RandomSample, SharedRate
from streamal.service.replica import Replica, Stopped
from streamal.service.status import LanguageModelReport
from streamal.storage.log.base import UnavailableError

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

    def _draw(self, sample: RandomSample) -> None:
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
