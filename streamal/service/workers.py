"""The service's threads, and what they show of its health."""

import logging
import threading
import time
from collections.abc import Callable

from streamal.config.rules import Rules
from streamal.service.decider import Decider
from streamal.service.evaluator import Evaluator
from streamal.service.example_consumer import ExampleConsumer
from streamal.service.fine_tuning import FineTuning
from streamal.service.fitting import fit_in_background
from streamal.service.label_consumer import LabelConsumer
from streamal.service.maintenance import Maintenance
from streamal.service.metrics import Metrics
from streamal.service.replica import Replica, Stopped
from streamal.service.status import Health, Status
from streamal.storage.log.base import JOINED, LostRecordsError, Topic
from streamal.storage.state import refusal

STOP_SECONDS = 8.0
"""Work that is not done by then is left for the next start. Nothing confirmed depends on it."""
READ_BACK_SECONDS = 0.5

logger = logging.getLogger(__name__)


class Workers:
    def __init__(self, replica: Replica, metrics: Metrics) -> None:
        self._replica, self._machine = replica, None
        if replica.settings.llm_url is not None:
            from streamal.service.llm.labeler import MachineLabeler  # httpx is slow to import

            self._machine = MachineLabeler(replica)
        self._labels = LabelConsumer(replica, metrics.label_wait_seconds.observe)
        self._decider = None
        if replica.settings.decisions_topic:
            self._decider = Decider(replica, self._machine, metrics.decision_wait_seconds.observe)
        self._examples = ExampleConsumer(replica, metrics.batch_seconds.observe, self._decider)
        self.maintenance = Maintenance(replica)
        self._evaluator = Evaluator(replica, lambda: self._examples.is_behind)
        self._heartbeats = [
            each.heartbeat for each in (self._labels, self._examples, self.maintenance)
        ]
        self.failure: BaseException | None = None
        jobs = {
            "labels": self._labels.run,
            "examples": lambda: self._once_started(self._examples.run),
            "maintenance": lambda: self._once_started(self.maintenance.run),
            "fitting": lambda: self._once_started(lambda: fit_in_background(replica)),
        }
        if replica.settings.fine_tune:
            jobs["fine-tuning"] = lambda: self._once_started(FineTuning(replica).run)
        if machine := self._machine:
            jobs["llm"] = lambda: self._once_started(machine.run)
        self._threads = [
            threading.Thread(target=self._guarded, args=(job,), name=name, daemon=True)
            for name, job in jobs.items()
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> bool:
        """Say whether all threads have ended."""
        self._replica.stop()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        return not any(thread.is_alive() for thread in self._threads)

    def liveness(self) -> Health:
        """False only where a restart would help, which it does not while the brokers are down."""
        reasons = [str(self.failure)] if self.failure else []
        if self._replica.started.is_set():
            reasons += self._stalls(self._replica.settings.poll_interval)
        return Health(ok=not reasons, reasons=reasons)

    def readiness(self) -> Health:
        replica, consumer = self._replica, self._examples
        reasons = [heartbeat.problem for heartbeat in self._heartbeats if heartbeat.problem]
        patience = min(replica.settings.broker_timeout, replica.settings.poll_interval)
        if replica.stopping.is_set():
            reasons.append(str(self.failure or "stopping"))
        elif not replica.started.is_set():
            reasons.append("catching up on queries and labels")
        elif consumer.pause:
            reasons.append(consumer.pause)
        elif stalls := self._stalls(patience):
            reasons += stalls
        elif time.monotonic() > consumer.joined_at + patience:  # a short rebalance does not count
            reasons.append("not in the consumer group yet")
        return Health(ok=not reasons, reasons=list(dict.fromkeys(reasons)))

    def wait_for_own_queries(self) -> None:
        """Give the ledger a moment to read back the queries that were just published."""
        if self._replica.started.is_set() and not self.maintenance.heartbeat.problem:
            ends = {Topic.QUERIES: self._replica.ends[Topic.QUERIES]}
            self._replica.wait_until_read(ends, READ_BACK_SECONDS)

    def has_read_all(self, since: float) -> bool:
        if (machine := self._machine) and machine.quiet_at <= (
            since := max(since, machine.ended_at)
        ):
            return False
        return self._examples.quiet_at > since or self._examples.pause is not None

    def status(self) -> Status:
        replica, consumer, member = self._replica, self._examples, self._examples.member
        settings, examples = replica.settings, consumer.progress.examples
        self.wait_for_own_queries()
        readiness = self.readiness()
        lag = {Topic.EXAMPLES.value: member.lag if member else None}
        lag |= {each.value: max(replica.ends[each] - replica.offsets[each], 0) for each in JOINED}
        figures = replica.engine.figures() | {"examples": examples}
        return Status(
            **figures,
            **self._evaluator.figures(figures["labels"]),
            dead_letters=replica.ends[Topic.DEAD_LETTERS],
            ready=readiness.ok,
            problems=readiness.reasons,
            max_open_queries=settings.max_open_queries,
            budget=str(settings.budget),
            task=settings.task,
            model=settings.model,
            predictions=consumer.predictions,
            decisions=self._decider.report() if self._decider else None,
            llm=self._machine.report() if self._machine else None,
            rules=Rules.of(settings),
            log="kafka" if settings.brokers else "embedded",
            partitions=len(member.partitions) if member else 0,
            lag=lag,
            dead_letters_by_cause=consumer.dead_letters.by_cause,
        )

    def _stalls(self, seconds: float) -> list[str]:
        late = [heartbeat for heartbeat in self._heartbeats if heartbeat.silence > seconds]
        return [f"{heartbeat.task} has stalled for {heartbeat.silence:.0f} s" for heartbeat in late]

    def _once_started(self, job: Callable[[], None]) -> None:
        while not self._replica.started.wait(0.1):
            if self._replica.stopping.is_set():
                return
            self._examples.heartbeat.beat()
            self.maintenance.heartbeat.beat()
        job()

    def _guarded(self, job: Callable[[], None]) -> None:
        """Any thread's failure stops the service, which is safer than running on without it."""
        try:
            job()
        except Stopped:
            pass
        except LostRecordsError as error:
            self.failure = self.failure or refusal(self._replica.settings.state_dir, str(error))
        except BaseException as error:
            self.failure = self.failure or error
        finally:
            self._replica.stop()
