"""Every strategy on the start of a few streams: accuracy, and CPU time for each example.

    python -m benchmarks.strategies.compare DATA_FOLDER [--rows 5000] [--budget 0.02] [--seeds 2]

Each row is predicted before it is learned from, and a label arrives 100 rows after it is asked for.
A stream whose name starts with `reg_` is regression, and its figure is the mean absolute error.
"""

import argparse
import time
from itertools import islice
from pathlib import Path

import numpy as np

from streamal.config.settings import Settings
from streamal.inputs.files import read_rows
from streamal.learning.evaluation.simulation import Simulation
from streamal.learning.strategies import describe_strategies

STREAMS = "pendigits,insects_gradual,noaa_weather,adult,elec2,reg_california"
DELAY = 100


def replay(rows: list[dict], **settings) -> tuple[float, float]:
    """The accuracy in percent or the error, and the CPU µs for each example."""
    simulation = Simulation(delay=DELAY, **settings)
    start = time.process_time()
    summary = simulation.run(rows).summary()
    cost = (time.process_time() - start) * 1e6 / len(rows)
    return summary["mae"] if "mae" in summary else 100 * summary["accuracy"], cost


def compare(task: str, streams: dict[str, list[dict]], args: argparse.Namespace) -> None:
    """Print a table. The gain is the mean over the streams, with its standard error over seeds."""
    names = [each["name"] for each in describe_strategies() if task in each["tasks"]]
    names = [name for name in names if name != "random" and name in (args.strategy or names)]
    print(f"\n| Strategy | {' | '.join(streams)} | Gain over random | µs |")
    print("|---" * (len(streams) + 3) + "|")
    for name in ["random", *names]:
        settings = {"task": task, "model": args.model, "strategy": name, "budget": args.budget}
        runs = [
            [replay(rows, seed=seed, **settings) for rows in streams.values()]
            for seed in range(args.seeds)
        ]
        figures, costs = np.transpose(runs, (2, 0, 1))
        if name == "random":
            baseline = figures.mean(axis=0)
        gains = 100 - 100 * figures / baseline if task == "regression" else figures - baseline
        error = np.sqrt(gains.var(axis=0, ddof=1).sum() / args.seeds) / len(streams)
        cells = [f"{each:,.{0 if each > 1000 else 1}f}" for each in figures.mean(axis=0)]
        cells += [f"{gains.mean():+.1f} ± {error:.1f}", f"{costs.mean():.0f}"]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--streams", default=STREAMS)
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--budget", default="0.02")
    parser.add_argument("--seeds", type=int, default=2, help="at least 2")
    parser.add_argument("--model", default="gp")
    parser.add_argument("--strategy", action="append", help="may be repeated; by default, all")
    args = parser.parse_args()
    tasks: dict[str, dict[str, list[dict]]] = {}
    for name in args.streams.split(","):
        rows = list(islice(read_rows(args.data / f"{name}.csv.gz", Settings()), args.rows))
        tasks.setdefault("regression" if name.startswith("reg_") else "classification", {})[
            name
        ] = rows
    for task, streams in tasks.items():
        compare(task, streams, args)


if __name__ == "__main__":
    main()
