"""The whole `streamal run` process beside the hand-written loop, on a real broker.

    python -m benchmarks.speed.throughput DATA_FOLDER

Each side learns 500 labels and is then paused while the topic is filled, so both meet the same
backlog. The sides take turns, and each figure is the median of the rounds. The last table divides
the other side's CPU time by streamal's, for each pair that was run.
"""

import argparse
import math
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import httpx
import pandas as pd

from benchmarks.speed import hand_loop
from benchmarks.speed.ratios import ratio_table
from benchmarks.speed.stage import Stage, cpu_seconds, metric, peak_megabytes
from benchmarks.speed.streams import STREAMS, WARM_LABELS, Stream, stretch
from scripts.processes import Process, free_port, wait_until
from tests.support import Cluster

SIDES = {
    "streamal": ("streamal", 1, None),
    "kafka-python loop": ("kafka-python", 1, None),
    "confluent-kafka loop": ("confluent-kafka", 1, None),
    "streamal, two replicas": ("streamal", 2, None),
    "streamal, slow labelers": ("streamal", 1, None),
    "kafka-python loop, slow labelers": ("kafka-python", 1, None),
    "streamal, predictions": ("streamal", 1, "predictions"),
    "streamal, decisions": ("streamal", 1, "decisions"),
    "kafka-python loop, predictions": ("kafka-python", 1, "predictions"),
}
PAIRS = [
    (0.05, "kafka-python loop", "streamal"),
    (0.05, "kafka-python loop, slow labelers", "streamal, slow labelers"),
    (0.05, "kafka-python loop, predictions", "streamal, predictions"),
    (0.001, "kafka-python loop", "streamal"),
    (0.001, "kafka-python loop, predictions", "streamal, predictions"),
    (0.001, "kafka-python loop, predictions", "streamal, decisions"),
    (0.001, "confluent-kafka loop", "streamal"),
    (0.001, "streamal, two replicas", "streamal"),
]
"""The budget, the side whose CPU time is divided, and the side that it is divided by."""
MOST_RECORDS, MOST_LABELS = 300_000, 5000
SLOW_ANSWERS = 20
"""Those of slow labelers in a second."""
CPU = "CPU µs/example"


def launch(stage: Stage, folder: Path, kind: str, output: str | None, budget: float):
    """Give the process, once it has learned the warm labels, and a client for its metrics."""
    if kind == "streamal":
        process = stage.service(folder, output, budget=budget).start()
        return process, process.http
    folder.mkdir()
    port = free_port()
    arguments = [kind, stage.brokers, stage.prefix, port, budget, *["--predictions"] * bool(output)]
    process = Process([sys.executable, hand_loop.__file__, *map(str, arguments)], folder / "log")
    process.launch()
    http = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False)
    process.wait_for(lambda: metric(http, "labels_total") >= WARM_LABELS, "it had learned", 90)
    return process, http


def measure(brokers: str, stream: Stream, side: str, budget: float) -> dict:
    (kind, replicas, output), count = SIDES[side], len(stream.examples)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        rate = SLOW_ANSWERS if side.endswith("slow labelers") else math.inf
        stage = stack.enter_context(Stage(brokers, stream, rate))
        processes, clients = [], []
        for replica in range(replicas):
            process, http = launch(stage, folder / str(replica), kind, output, budget)
            stack.callback(process.kill)
            processes.append(process)
            clients.append(http)
        if replicas > 1:
            wait_until(
                lambda: all(metric(http, "streamal_assigned_partitions") for http in clients)
            )
        for process in processes:
            process.freeze()
        stage.send_examples()
        stage.start_labeler()
        start_up, began = sum(map(cpu_seconds, processes)), time.monotonic()
        for process in processes:
            process.resume()
        names = ("streamal_examples_total", "examples_total")
        while (done := sum(metric(http, *names) for http in clients)) < count:
            if (elapsed := time.monotonic() - began) > 600:
                raise TimeoutError(f"only {done} of {count} examples were scored")
            # Looking costs the process CPU time, so look seldom until the end is near.
            time.sleep(min(max(elapsed * (count - done) / max(done, 1) / 2, 0.05), 2))
        seconds, cpu = time.monotonic() - began, sum(map(cpu_seconds, processes))
        return {
            CPU: (cpu - start_up) / count * 1e6,
            "with start-up": cpu / count * 1e6,
            "examples/s": count / seconds,
            "peak MB": max(map(peak_megabytes, processes)),
            "labels": len(stage.asked),
            "accuracy %": 100 * stage.accuracy() if output == "predictions" else None,
        }


def sides_at(budget: float) -> list[str]:
    paired = {side for at, *sides in PAIRS if at == budget for side in sides}
    return [side for side in SIDES if side in paired or not paired]


def ratios(cpu: pd.Series) -> dict[str, pd.Series]:
    """`cpu` is indexed by budget, side and stream."""
    run = set(cpu.index.droplevel("stream"))
    return {
        f"{other} ÷ {ours}, at {budget:.1%}": cpu[budget][other] / cpu[budget][ours]
        for budget, other, ours in PAIRS
        if {(budget, other), (budget, ours)} <= run
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--streams", nargs="+", default=STREAMS)
    parser.add_argument("--budgets", nargs="+", type=float, default=[0.05, 0.001])
    parser.add_argument("--sides", nargs="+", choices=SIDES, help="default: those that are paired")
    parser.add_argument("--records", type=int, help="default: 300,000, or enough for 5,000 labels")
    parser.add_argument("--rounds", type=int, default=1)
    given = parser.parse_args()
    results = []
    with Cluster(1) as cluster:
        for budget, name in product(given.budgets, given.streams):
            count = given.records or min(MOST_RECORDS, round(MOST_LABELS / budget))
            stream = stretch(given.data, name, count)
            for side in (given.sides or sides_at(budget)) * given.rounds:
                figures = measure(cluster.brokers, stream, side, budget)
                results.append({"budget": budget, "side": side, "stream": name, **figures})
                print(results[-1], file=sys.stderr)
    table = pd.DataFrame(results).astype({"accuracy %": float})
    medians = table.groupby(["budget", "side", "stream"]).median()
    print(medians.round(1).to_string())
    if pairs := ratios(medians[CPU]):
        print("", ratio_table(pairs), sep="\n")


if __name__ == "__main__":
    main()
