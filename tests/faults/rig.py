"""Brokers, replicas and traffic, with the checks that hold after every fault and at the end."""

import itertools
import random
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import orjson
from confluent_kafka import ConsumerGroupState, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, ConsumerGroupDescription, OffsetSpec

from tests.faults import traffic
from tests.faults.record import require, require_none
from tests.faults.traffic import DEAD_LETTERS, EXAMPLES, PREDICTIONS, QUERIES, Traffic, read_all
from tests.support import Cluster, Service, wait_until
from tests.support.service import STREAMAL, environment

GROUP = "streamal"
PARTITIONS = 6
PATIENCE = 150
"""Seconds without recovery that count as a hang."""
# Short timeouts, so that Kafka and the service notice a fault in seconds.
BROKER_SETTINGS = {"broker.session.timeout.ms": 4000, "broker.heartbeat.interval.ms": 500}
SETTINGS = {
    "broker_timeout": 3,
    "kafka_options": {
        "session_timeout_ms": 4000,
        "heartbeat_interval_ms": 500,
        "metadata_max_age_ms": 1000,
    },
    "predictions_topic": PREDICTIONS,
    "partitions": PARTITIONS,
    "classes": traffic.CLASSES,
    "budget": "1%",
}


@dataclass(frozen=True)
class Plan:
    seed: int = 0
    brokers: int = 1
    replicas: int = 2
    rate: int = 400
    """Examples a second, beside the bursts."""
    program: Sequence[str] = STREAMAL
    settings: Mapping[str, object] = field(default_factory=dict)
    small_disk: Path | None = None
    """A file system that may be filled. Without one, a limit on file size stands in for it."""


class Rig:
    def __init__(self, plan: Plan, folder: Path) -> None:
        self.plan, self.folder = plan, folder
        self.random = random.Random(plan.seed)
        self.replicas: list[Service] = []
        self.partitions = PARTITIONS
        """Those of the examples topic, which may grow."""
        self._numbers = itertools.count()

    def __enter__(self) -> Self:
        with ExitStack() as self._stack:
            self.cluster = Cluster(self.plan.brokers, settings=BROKER_SETTINGS)
            brokers = self._stack.enter_context(self.cluster).brokers
            self.admin = AdminClient(traffic.client_settings(brokers))
            self._group_reader = traffic.consumer(brokers, GROUP)
            self._stack.callback(self._group_reader.close)
            self.traffic = Traffic(brokers, self.replicas, self.plan.rate, self.plan.seed)
            self.record = self.traffic.record
            self._stack.callback(self.traffic.stop)
            self.start(*(self.add_replica() for _ in range(self.plan.replicas)))
            self.traffic.start()
            wait_until(lambda: self.record.answers, "the first answer", PATIENCE)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def service(self, **settings: object) -> Service:
        folder = self.folder / f"replica-{next(self._numbers)}"
        settings = SETTINGS | {"brokers": self.cluster.brokers, **self.plan.settings} | settings
        return self._stack.enter_context(Service(folder, program=self.plan.program, **settings))

    def add_replica(self, **settings: object) -> Service:
        self.replicas.append(self.service(**settings))
        return self.replicas[-1]

    def any_replica(self) -> Service:
        return self.random.choice(self.replicas)

    def start(self, *replicas: Service) -> None:
        """A replica that says it is ready must know every label confirmed before its start."""
        earlier = self.record.surely_labelled()
        for replica in replicas:
            replica.launch()
        for replica in replicas:
            self.require_informed_once_ready(replica, earlier)

    def require_informed_once_ready(self, replica: Service, earlier: set[str]) -> None:
        replica.wait_for(replica.ready, "it was ready", PATIENCE)
        known, due = replica.status()["labels"], len(earlier & self.record.surely_labelled())
        require(known >= due, f"{replica.log} was ready with {known} of {due} labels")

    def settle(self, without: Service | None = None) -> None:
        """No hang: the replicas become ready, and work through all the examples sent so far."""
        replicas = [each for each in self.replicas if each is not without]
        ends = wait_until(lambda: self.ends(EXAMPLES, self.partitions), "end offsets", PATIENCE)

        def is_settled() -> bool:
            for each in replicas:
                require(each.running, f"{each.log} ended by itself:\n{each.output[-2000:]}")
            return all(map(int.__ge__, self.committed(), ends)) and all(
                map(Service.ready, replicas)
            )

        wait_until(is_settled, "the replicas to recover", PATIENCE)

    def drain(self) -> None:
        """Stop the traffic, and wait until every replica has read all and agrees with the rest."""
        self.traffic.stop()
        self.settle()
        asked = set(self.asked_ids())

        def agree() -> bool:
            statuses = [each.status() for each in self.replicas]
            return all(
                (status["queries"], status["labels"]) == (len(asked), statuses[0]["labels"])
                and not any(status["lag"].values())
                for status in statuses
            )

        wait_until(agree, f"the replicas to agree on {len(asked)} queries", PATIENCE)

    def asked_ids(self) -> list[str]:
        """The queries topic also holds the examples of taught labels, which ask nobody."""
        records = map(orjson.loads, read_all(self.cluster.brokers, QUERIES))
        return [each["id"] for each in records if each["reason"] != "taught"]

    def ends(self, topic: str, partitions: int = 1) -> list[int] | None:
        asked = {TopicPartition(topic, each): OffsetSpec.latest() for each in range(partitions)}
        with suppress(KafkaException):
            answers = self.admin.list_offsets(asked, request_timeout=3)
            return [answers[each].result().offset for each in asked]
        return None

    def committed(self) -> list[int]:
        partitions = [TopicPartition(EXAMPLES, each) for each in range(self.partitions)]
        with suppress(KafkaException):
            partitions = self._group_reader.committed(partitions, timeout=3)
        return [max(each.offset, 0) for each in partitions]

    def members(self) -> int | None:
        return len(group.members) if (group := self._group()) else None

    def is_rebalancing(self) -> bool:
        group = self._group()
        return group is not None and group.state == ConsumerGroupState.PREPARING_REBALANCING

    def _group(self) -> ConsumerGroupDescription | None:
        with suppress(KafkaException):
            return self.admin.describe_consumer_groups([GROUP], request_timeout=3)[GROUP].result()
        return None

    def command(self, *arguments: object) -> str:
        done = subprocess.run(
            [*STREAMAL, *map(str, arguments)],
            env=environment(),
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        require(done.returncode == 0, f"streamal {arguments[0]} failed: {done.stderr}")
        return done.stdout

    def export(self, replica: Service) -> str:
        return self.command("export", "--state-dir", replica.state_dir)

    def check_examples(self) -> dict[str, int]:
        """Call after `drain`. Counts what came out more than once, which is allowed."""
        brokers = self.cluster.brokers
        predicted, marked, predictions = set(), set(), 0
        for prediction in map(orjson.loads, read_all(brokers, PREDICTIONS)):
            predictions += 1
            predicted.add(prediction["id"])
            if prediction["queried"]:
                marked.add(prediction["id"])
        queries = self.asked_ids()
        require_none(self.record.examples - predicted, "examples were skipped")
        require_none(marked - {*queries}, "predictions name a query that was never sent")
        dead_letters = {*read_all(brokers, DEAD_LETTERS)}
        require_none(self.record.broken - dead_letters, "broken records were not dead-lettered")
        return {
            "examples": len(self.record.examples),
            "dead_letters": len(self.record.broken),
            "queries": len({*queries}),
            "repeated_predictions": predictions - len(predicted),
            "repeated_queries": len(queries) - len({*queries}),
        }

    def check_labels(self) -> dict[str, int]:
        """Call after `drain`. Each ledger holds what was confirmed, and each model learned that."""
        exports = []
        for replica in self.replicas:
            wait_until(lambda r=replica: not r.status()["relearning"], "relearning", PATIENCE)
            status = replica.status()
            open_ids = [query["id"] for query in replica.get("/v1/queries", limit=1000)]
            rows = [orjson.loads(line) for line in self.export(replica).splitlines()]
            self.record.check_labels(rows)
            exports.append({row["id"]: row["label"] for row in rows})
            counts = (status["labels"], status["labels_learned"], len(rows))
            require(len({*counts}) == 1, f"labels counted, learned and exported differ: {counts}")
            require(len({*open_ids}) == len(open_ids), "an id is open twice")
            require_none({*open_ids} & exports[-1].keys(), "answered queries are still open")
            require(exports[-1] == exports[0], "two replicas hold different labels")
        return {"answers": self.record.answers, "labels": len(exports[0])}
