"""`streamal simulate` beside two loops that a user would write, over the same CSV.

    python -m benchmarks.speed.simulate DATA_FOLDER trees
    python -m benchmarks.speed.simulate DATA_FOLDER river

`trees` is refitted extra trees, on the tables and by the protocol of the label-efficiency
benchmark. Both sides run in this process, so reading the file counts and start-up does not.
`river` is a bare River loop on long streams. Each side is a whole process, and its time is that of
the rows after the first tenth, so that start-up does not count.
The last table divides the loop's CPU time by streamal's.
"""

import argparse
import io
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import label_efficiency
from benchmarks.accuracy import refitted
from benchmarks.accuracy.report import TABULAR
from benchmarks.label_efficiency import BUDGETS, DELAY, ROWS
from benchmarks.speed import river_loop
from benchmarks.speed.ratios import ratio_table
from benchmarks.speed.streams import STREAMS, stretch
from benchmarks.speed.timing import scratch, timed
from streamal.cli import build_app
from tests.support.service import STREAMAL

Run = tuple[float, str, str, float, dict]
"""The budget, the side, the stream, the CPU seconds, and the labels and accuracy."""


def simulated(path: Path, budget: float, rows: int = ROWS) -> dict:
    flags = [f"--budget={budget}", f"--delay={DELAY}", f"--limit={rows}", "--json"]
    with redirect_stdout(io.StringIO()) as output:
        build_app()(["simulate", str(path), *flags], standalone_mode=False)
    return json.loads(output.getvalue())


def extra_trees(path: Path, budget: float) -> dict:
    return label_efficiency.theirs(path, budget, "extra-trees", refitted.POLICY)


def beside_trees(given: argparse.Namespace) -> Iterator[Run]:
    paths = {name: given.data / f"{name}.csv.gz" for name in given.streams or TABULAR}
    simulated(next(iter(paths.values())), 0.2, 2000)  # some imports wait for the first labels
    sides: dict[str, Callable] = {"streamal": simulated, "loop": extra_trees}
    for budget, name, side in product(given.budgets or BUDGETS, paths, sides):
        with threadpool_limits(1):
            began = time.process_time()
            outcome = sides[side](paths[name], budget)
            seconds = time.process_time() - began
        yield budget, side, name, seconds, outcome


def beside_river(given: argparse.Namespace) -> Iterator[Run]:
    sides = {
        "streamal": [*STREAMAL, "simulate", "--json"],
        "loop": [sys.executable, river_loop.__file__],
    }
    for name in given.streams or STREAMS:
        stream = stretch(given.data, name, given.records)
        table = pd.DataFrame(stream.examples).drop(columns="id").assign(label=stream.truths)
        with scratch() as folder:
            table.to_csv(path := folder / "rows.csv", index=False)
            table[: len(table) // 10].to_csv(start := folder / "start.csv", index=False)
            for budget, side in product(given.budgets or [0.001], sides):
                seconds, output = timed(sides[side], path, "--budget", budget)
                seconds -= timed(sides[side], start, "--budget", budget)[0]
                yield budget, side, name, seconds, json.loads(output)


def main() -> None:
    loops = {"trees": beside_trees, "river": beside_river}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("loop", choices=loops)
    parser.add_argument("--streams", nargs="+")
    parser.add_argument("--budgets", nargs="+", type=float)
    parser.add_argument("--records", type=int, default=500_000, help="of each stream, for river")
    given = parser.parse_args()
    results = []
    for *key, seconds, outcome in loops[given.loop](given):
        results.append((*key, round(seconds, 2), outcome["labels"], 100 * outcome["accuracy"]))
        print(*results[-1], file=sys.stderr)
    columns = ["budget", "side", "stream", "CPU s", "labels", "accuracy %"]
    table = pd.DataFrame(results, columns=columns).set_index(columns[:3])
    print("Means over the streams", table.groupby(columns[:2]).mean().round(2), "", sep="\n")
    cpu = table["CPU s"].unstack("side")
    ratios = (cpu["loop"] / cpu["streamal"]).unstack("budget")
    print(ratio_table({f"loop ÷ streamal, at {at:.1%}": ratios[at] for at in ratios}))


if __name__ == "__main__":
    main()
