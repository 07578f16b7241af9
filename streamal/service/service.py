"""The service as the web layer and the command line see it."""

import hashlib
import itertools
import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any, Self

import orjson

from streamal.config.rules import ClassChange
from streamal.config.settings import Settings
from streamal.errors import InputError, StreamalError
from streamal.inputs.records import Decoded, Decoder
from streamal.learning.features.roles import Roles
from streamal.learning.labels.items import Item
from streamal.learning.predictions import PROBABILITIES_AT_ONCE
from streamal.learning.saved_model import SavedModel
from streamal.learning.tasks import Task
from streamal.messages import Label, Query, Retraction
from streamal.service.blinding import Blinding
from streamal.service.deployment import Deployment
from streamal.service.engine import Engine
from streamal.service.insights import Insights
from streamal.service.intake import Receipt, Refusal, example_records
from streamal.service.label_intake import Delivery
from streamal.service.metrics import Metrics
from streamal.service.outcomes import Outcomes, open_kept
from streamal.service.replica import Replica
from streamal.service.search import Search
from streamal.service.status import Health, Status
from streamal.service.workers import Workers
from streamal.storage import state
from streamal.storage.ledger.reports import Reports
from streamal.storage.ledger.store import Ledger
from streamal.storage.log import wire
from streamal.storage.log.backends import open_log
from streamal.storage.log.base import FOLLOWED_AT_ONCE, JOINED, Clock, Topic, UnavailableError
from streamal.storage.log.embedded import EmbeddedLog
from streamal.storage.log.reading import can_replay

INSTANT = 1e-4
"""Seconds. It is more than times are rounded by, and less than a page leaves between answers."""

FIRST_PREDICTED, MOST_PREDICTED = 1000, 10_000

logger = logging.getLogger(__name__)


class Service:
    """A context manager. Once it is entered, any thread may call any method.

    Methods raise UnavailableError while the log is down, or the start takes long.
    """

    def __init__(self, settings: Settings, clock: Clock = time.time) -> None:
        self._given, self.clock = settings, clock
        self._started_engine: Engine | None = None
        self.metrics = Metrics(self.status)
        self.reports = Reports(settings.state_dir)
        self._lanes = itertools.count()

    @property
    def settings(self) -> Settings:
        """Once it has been entered, with the deployment's rules and present classes."""
        return self._started_engine.settings if self._started_engine else self._given

    def __enter__(self) -> Self:
        """Open the state directory and the log, or refuse. Catching up goes on in threads."""
        with ExitStack() as resources:
            resources.enter_context(state.hold(self.settings.state_dir))
            ledger = resources.enter_context(closing(Ledger(self.settings.state_dir)))
            log = resources.enter_context(closing(open_log(self.settings, self.clock)))
            deployment = Deployment(self.settings, ledger, log)
            settings = deployment.settings
            Blinding(settings)  # refuses what cannot be hidden
            self._decoder, self._roles = Decoder(settings), Roles(settings)
            engine = Engine(settings, ledger, self._roles, lambda: can_replay(log), self.clock)
            resources.callback(engine.close)
            self._started_engine = engine
            if (kept := open_kept(settings, self._roles)) is not None:
                resources.callback(kept.close)
            deployment.publish_rules()
            self._replica = Replica(log, engine, ledger.offsets, kept)
            self._workers = Workers(self._replica, self.metrics)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._replica.stop()
        if self._replica.join():
            self._resources.close()
        else:
            logger.warning("stopped before all was done; the rest is read again at the next start")

    # Running

    def wait(self, timeout: float | None = None) -> bool:
        """Wait until told to stop, and say whether that has happened. Raises what has failed."""
        is_stopping = self._replica.stopping.wait(timeout)
        if self._replica.failure is not None:
            raise self._replica.failure
        return is_stopping

    def run_job(self, name: str, job: Callable[[], None]) -> None:
        """Run it in the background. It should end once `wait` says so, and is not waited for."""
        self._replica.run_job(name, job)

    def wait_ready(self, timeout: float = 60) -> bool:
        deadline = time.monotonic() + timeout
        while not self.readiness().ok:
            if self.wait(0.02) or time.monotonic() > deadline:
                return False
        return True

    def liveness(self) -> Health:
        return self._workers.liveness()

    def readiness(self) -> Health:
        return self._workers.readiness()

    def status(self) -> Status:
        return self._workers.status()

    def deployment_id(self) -> str:
        """The same on all replicas and after a restart, and another for every other deployment."""
        identity = self._engine().fact("identity")
        return hashlib.blake2b(repr(identity).encode(), digest_size=8).hexdigest()

    # The model

    def task(self) -> Task:
        """A copy of the task, with the classes known now."""
        return self._engine().task()

    def class_changes(self) -> list[ClassChange]:
        """All that are on the labels topic by now, oldest first."""
        return list(self._caught_up().engine.class_changes())

    def send_class_change(self, change: ClassChange) -> None:
        self._running().send_and_wait(Topic.LABELS, [wire.class_change_record(change)])

    def saved_model(self) -> SavedModel:
        """Raises InputError for a model that a file cannot hold."""
        try:
            return self._engine().saved_model()
        except UnavailableError:
            raise
        except StreamalError as error:
            raise InputError(str(error)) from None

    # Examples

    def submit_examples(self, body: bytes) -> Receipt:
        """Put one example or a list, as JSON, on the examples topic."""
        replica, decoded = self._running(), self._decoder.decode_body(body)
        limits = self.settings.max_record_bytes, replica.log.max_bytes(Topic.EXAMPLES)
        records, receipt = example_records(decoded, self._roles.redact, *limits)
        if records:
            replica.send(Topic.EXAMPLES, records, next(self._lanes))
        return receipt

    def decode(self, body: bytes) -> Decoded:
        """Raises InputError if any example is bad."""
        decoded = self._decoder.decode_body(body)
        if decoded.refused:
            index, error = decoded.refused[0]
            raise InputError(f"example {index}: {error}", error.cause)
        return decoded

    def predict(self, body: bytes) -> list[dict[str, Any]]:
        """The fields of a `Prediction` for each example. Raises InputError if any is bad."""
        return [row for part in self.predict_in_parts(body) for row in part]

    def predict_in_parts(self, body: bytes) -> Iterator[list[dict[str, Any]]]:
        """The same, in one part or more, each of which is worked out when it is asked for."""
        decoded = self.decode(body)
        start, size = 0, FIRST_PREDICTED
        while start < max(len(decoded.examples), 1):
            rows = slice(start, start := start + size)
            predictions = self._engine().predict(decoded.examples[rows], decoded.ids[rows])
            size = min(PROBABILITIES_AT_ONCE // max(len(predictions.classes), 1), MOST_PREDICTED)
            yield predictions.as_dicts()

    def decisions(self, start: int, limit: int, wait: float) -> list[dict[str, Any]]:
        """Those from an offset on, each with its own. It waits so many seconds for the first."""
        log = self._running().log
        if self.settings.decisions_topic is None:
            raise InputError("no decisions are made; set decisions_topic")
        if not isinstance(log, EmbeddedLog):
            raise InputError(f"with Kafka, read the topic {self.settings.decisions_topic}")
        if start > (end := log.ends(Topic.DECISIONS)[Topic.DECISIONS]):
            raise InputError(f"the decisions end at offset {end}, before {start}")
        records = log.read({Topic.DECISIONS: start}, wait, limit).get(Topic.DECISIONS, [])
        return [orjson.loads(each.value or b"") | {"offset": each.offset} for each in records]

    def ask(self, body: bytes) -> Receipt:
        """Put examples on the queue, outside the budget. Known ones are passed over."""
        decoded, replica = self._decoder.decode_body(body), self._running()
        records = replica.query_records(replica.engine.ask(decoded.examples, decoded.ids))
        replica.send_and_wait(Topic.QUERIES, records)
        refused = [Refusal.of(index, error) for index, error in decoded.refused]
        return Receipt(accepted=len(records), refused=refused)

    def queue(self, limit: int = 100, without: Collection[str] = ()) -> list[Query]:
        """The open queries, best first. Each has been read back from the log."""
        self._workers.wait_for_own_queries()
        return self._engine().queue(limit, without)

    def open_queries(self) -> int:
        return self._engine().stats().open_queries

    def items(self, ids: Sequence[str]) -> list[Item]:
        """The items of those ids that are known."""
        return self._engine().items(ids)

    @property
    def search(self) -> Search:
        return Search(self._running(), self.reports)

    @property
    def insights(self) -> Insights:
        return Insights(self._running(), self.reports)

    # Labels

    def submit_labels(
        self, labels: Sequence[Label] | Mapping[int, Label], delivery: Delivery | None = None
    ) -> Receipt:
        """Return once the good ones are on the log, in the ledger and given to the model.

        In a mapping, each label has the place by which a refusal names it.
        """
        delivery, replica = delivery or Delivery(), self._running()
        placed = list(labels.items() if isinstance(labels, Mapping) else enumerate(labels))
        if replica.kept is not None and not (delivery.only_known or delivery.exact_ids):
            placed = Outcomes(replica, replica.kept).with_examples(placed)
        return replica.submit_labels(placed, delivery)

    def unmatched(self, limit: int = 100) -> list[Label]:
        """The latest labels for ids that were never asked about."""
        return self._engine().read(lambda join: join.ledger.unmatched(limit))

    def retract(
        self, labeler: str | None, since: float | None = None, until: float | None = None
    ) -> int:
        """Take back answers, and give their number. Those that they had replaced stand again."""
        replica = self._caught_up()
        retraction = Retraction(labeler=labeler, since=since, until=until)
        count, records = replica.engine.retraction(retraction)
        replica.send_and_wait(Topic.LABELS, records)
        return count

    def undo(self, labeler: str | None, times: Sequence[float]) -> None:
        """Retract what a labeler gave at these very times, even a null or what is yet to arrive."""
        spans = [
            Retraction(labeler=labeler, since=at - INSTANT, until=at + INSTANT) for at in times
        ]
        records = [wire.retraction_record(each, self.clock()) for each in spans]
        self._running().send_and_wait(Topic.LABELS, records)

    def forget(self, ids: Sequence[str]) -> int:
        """Erase items everywhere that the service can reach. Gives the number that were known."""
        replica, known = self._caught_up(), 0
        for start in range(0, len(ids), FOLLOWED_AT_ONCE):
            count, records = replica.engine.erasures(ids[start : start + FOLLOWED_AT_ONCE])
            replica.send_and_wait(Topic.LABELS, records)
            known += count
        if not self._workers.finish_erasing(self.settings.broker_timeout):
            logger.warning("erasure from the files waits until nothing else is reading them")
        return known

    def out_of_reach(self, ids: Sequence[str]) -> list[str]:
        """The copies that `forget` leaves, each with the way to clear it."""
        return self._engine().out_of_reach(ids)

    def forgotten(self, ids: Sequence[str]) -> Collection[str]:
        """Those of the ids that `forget` was ever given."""
        return self._engine().forgotten_until(ids)

    def settle(self) -> None:
        """Return once this replica has read the whole log, and done what its clock makes due."""
        log, ends = self._running().log, None
        while ends != (ends := log.ends(Topic.EXAMPLES, *JOINED)):
            began = time.monotonic()
            while not (self._workers.has_read_all(began) and self._workers.maintenance.tidy(1)):
                if self.wait(0.002):
                    raise UnavailableError("the service is stopping")
        self._engine().wait_until_relearned()
        self._workers.maintenance.test_novelty_now()

    def _caught_up(self) -> Replica:
        replica = self._running()
        if not replica.wait_until_read(replica.log.ends(*JOINED), self.settings.broker_timeout):
            raise UnavailableError("the service is catching up on queries and labels; try again")
        return replica

    def _engine(self) -> Engine:
        return self._running().engine

    def _running(self) -> Replica:
        replica = self._replica
        if replica.stopping.is_set():
            raise UnavailableError("the service is stopping")
        if not replica.started.wait(self.settings.broker_timeout):
            raise UnavailableError("the service is starting; try again")
        return replica
