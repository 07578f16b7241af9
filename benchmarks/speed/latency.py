"""How long a query and a label take, and what an idle service costs, on a real broker.

python -m benchmarks.speed.latency DATA_FOLDER
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.speed.stage import PARTITIONS, Stage, cpu_seconds
from benchmarks.speed.streams import Stream, stretch
from tests.support import Cluster, Service
from tests.support.service import STREAMAL

RATE = 1000
SECONDS = 30
BACKLOG = 1_000_000


@contextmanager
def running(brokers: str, stream: Stream, **settings):
    with (
        tempfile.TemporaryDirectory() as folder,
        Stage(brokers, stream) as stage,
        stage.service(Path(folder), **settings) as service,
    ):
        yield stage, service.start()


def report(what: str, seconds: list[float]) -> None:
    median, high = 1000 * np.quantile(seconds, [0.5, 0.99])
    print(f"{what}: median {median:.0f} ms, p99 {high:.0f} ms, of {len(seconds)}")


def example_to_query(brokers: str, stream: Stream) -> None:
    """At the default budget, with every query answered at once."""
    with running(brokers, stream) as (stage, _):
        stage.start_labeler()
        began, sent = time.monotonic(), []
        for row, example in enumerate(stream.examples[: RATE * SECONDS]):
            time.sleep(max(began + row / RATE - time.monotonic(), 0))
            sent.append(time.monotonic())
            stage.send("examples", example, row % PARTITIONS)
        time.sleep(1)
        report("Example to query", [at - sent[int(id)] for id, at in dict(stage.asked).items()])


def label_to_model(brokers: str, stream: Stream, backlog: bool) -> None:
    """Teach one label at a time, and predict until the model's version has moved."""
    with running(brokers, stream, budget=0.001) as (stage, service):
        if backlog:
            service.freeze()
            stage.send_examples()
            service.resume()
            service.wait_for_status(examples=1)

        def version() -> int:
            return service.post("/v1/predict", stream.examples[:1])[0]["model_version"]

        waits = []
        for row in np.random.default_rng(0).permutation(len(stream.examples))[:300].tolist():
            if backlog and service.status()["examples"] >= len(stream.examples):
                break
            before, began = version(), time.monotonic()
            label = {"id": f"new-{row}", "label": stream.truths[row]}
            stage.send("labels", label | {"example": stream.examples[row]})
            while version() == before:
                if time.monotonic() > began + 30:
                    raise TimeoutError("a label was not learned")
                time.sleep(0.005)
            waits.append(time.monotonic() - began)
        report(f"Label to model{', while a backlog drains' * backlog}", waits)


def idle(brokers: str, stream: Stream) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        running(brokers, stream) as (_, on_kafka),
        Service(Path(folder)) as embedded,
    ):
        services = {"Kafka": on_kafka, "the embedded log": embedded.start()}
        time.sleep(3)
        before = {name: cpu_seconds(service) for name, service in services.items()}
        time.sleep(SECONDS)
        for name, service in services.items():
            share = (cpu_seconds(service) - before[name]) / SECONDS
            print(f"Idle on {name}: {share:.1%} of a core")


def help_time() -> None:
    times = []
    for _ in range(9):
        began = time.monotonic()
        subprocess.run([*STREAMAL, "--help"], check=True, capture_output=True)
        times.append(time.monotonic() - began)
    print(f"streamal --help: {statistics.median(times):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--stream", default="pendigits")
    given = parser.parse_args()
    help_time()
    stream = stretch(given.data, given.stream, BACKLOG)
    with Cluster(1) as cluster:
        example_to_query(cluster.brokers, stream)
        label_to_model(cluster.brokers, stream, backlog=False)
        label_to_model(cluster.brokers, stream, backlog=True)
        idle(cluster.brokers, stream)


if __name__ == "__main__":
    main()
