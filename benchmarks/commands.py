"""How long `send`, `teach` and `export` take on a large file, and what they cost the service.

python -m benchmarks.commands [--rows 100000]
"""

import argparse
import csv
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.speed.stage import cpu_seconds
from tests.support import Cluster, Service
from tests.support.service import STREAMAL, environment

COLUMNS = 16


def write_table(path: Path, rows: int) -> None:
    numbers = np.random.default_rng(0).normal(size=(rows, COLUMNS)).round(4)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", *(f"x{column}" for column in range(COLUMNS)), "label"])
        for row, values in enumerate(numbers.tolist()):
            writer.writerow([f"r{row}", *values, f"c{np.argmax(values[:4])}"])


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(service: Service, arguments: list[object], **until: int) -> None:
    """The clock stops when the service's status has reached `until`."""
    began, own, theirs = time.monotonic(), children_cpu(), cpu_seconds(service)
    command = [*STREAMAL, *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment())
    service.wait_for_status(timeout=600, **until)
    print(
        f"{arguments[0]:7}{arguments[-2]:10}{time.monotonic() - began:5.1f} s; CPU of the command "
        f"{children_cpu() - own:4.1f} s, of the service {cpu_seconds(service) - theirs:4.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name, Cluster() as kafka:
        folder, table = Path(name), Path(name) / "table.csv"
        write_table(table, rows)
        for log, brokers in (("embedded", ""), ("kafka", kafka.brokers)):
            with Service(folder / log, brokers=brokers, budget=0.001) as service:
                way = ["--brokers", brokers] if brokers else ["--url", service.url]
                service.start()
                measure(service, ["send", table, *way], examples=rows)
                measure(service, ["teach", table, *way], labels=rows)
                measure(service, ["export", "--state-dir", service.state_dir, "--format", "jsonl"])
                measure(service, ["forget", "r0", *way])


if __name__ == "__main__":
    main()
