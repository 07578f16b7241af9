"""The service's threads, and what they show of its health."""

import time
from collections.abc import Callable
from functools import partial

from streamal.config.rules import Rules
from streamal.learning.fine_tuning.job import train_in_process
from streamal.learning.threads import one_thread
from streamal.service.decider import Decider
from streamal.service.evaluator import Evaluator
from streamal.service.example_consumer import ExampleConsumer
from streamal.service.label_consumer import LabelConsumer
from streamal.service.maintenance import Maintenance
from streamal.service.metrics import Metrics
from streamal.service.replica import Replica, Stopped
from streamal.service.status import Health, Status
from streamal.storage.log.base import JOINED, Topic

READ_BACK_SECONDS = 0.5
LOOK_SECONDS = 0.25
"""A rebuild becomes due by time alone, once corrections have paused."""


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
        jobs = {
            "examples": self._examples.run,
            "maintenance": self.maintenance.run,
            "fitting": self._fit,
        }
        if replica.settings.fine_tune:
            jobs["fine-tuning"] = self._fine_tune
        if self._machine:
            jobs["llm"] = self._machine.run
        replica.run_job("labels", self._labels.run, is_awaited=True)
        for name, job in jobs.items():
            replica.run_job(name, partial(self._once_started, job), is_awaited=True)

    def liveness(self) -> Health:
        """False only where a restart would help, which it does not while the brokers are down."""
        reasons = [str(self._replica.failure)] if self._replica.failure else []
        if self._replica.started.is_set():
            reasons += self._stalls(self._replica.settings.poll_interval)
        return Health(ok=not reasons, reasons=reasons)

    def readiness(self) -> Health:
        replica, consumer = self._replica, self._examples
        reasons = [heartbeat.problem for heartbeat in self._heartbeats if heartbeat.problem]
        patience = min(replica.settings.broker_timeout, replica.settings.poll_interval)
        if replica.stopping.is_set():
            reasons.append(str(self._replica.failure or "stopping"))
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

    def finish_erasing(self, timeout: float) -> bool:
        """A query that was picked before the order is published after it, and must go too."""
        is_published = self._examples.wait_for_turn(timeout)
        return self.maintenance.tidy(timeout) and is_published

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

    def _fit(self) -> None:
        """Do the model's slow fitting, and its rebuilding after a correction."""
        engine = self._replica.engine
        while not self._replica.stopping.is_set():
            engine.work_may_be_due.clear()
            with one_thread:
                if work := engine.due_work():
                    work.run()
                    engine.finish_work(work)
            if work is None:
                engine.work_may_be_due.wait(LOOK_SECONDS)

    def _fine_tune(self) -> None:
        """A round takes minutes, for most of which this thread waits for another process."""
        engine, stopping = self._replica.engine, self._replica.stopping

        def look() -> None:
            engine.store_tuned()
            if stopping.is_set():
                raise Stopped

        while not stopping.wait(LOOK_SECONDS):
            if work := engine.due_round(partial(train_in_process, look)):
                work.run()
                engine.finish_work(work)
                engine.work_may_be_due.set()
            look()
