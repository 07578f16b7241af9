"""Accuracy for a budget of labels: the defaults beside the best peer for each stream.

    python -m benchmarks.label_efficiency DATA_FOLDER RESULTS.csv [--plot FILE.png]

Each row of a stream is predicted before anything is learned from it, and a label arrives 100 rows
after it was asked for. Runs that RESULTS.csv already holds are not repeated. `--sides random` adds
the same model on random labels, and `--sides peer` runs the best peers again.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice, product
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import peers, refitted, report
from streamal.config.fields import InputSettings
from streamal.inputs.files import read_rows
from streamal.learning.evaluation.simulation import Simulation
from streamal.learning.features.embeddings import TextEncoder

ROWS, DELAY = 20_000, 100
BUDGETS = (0.01, 0.02, 0.04, 0.08, 0.16)
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
BEST_PEERS = Path(__file__).parent / "accuracy" / "best_peers.csv"
"""For each stream and budget, the peer that won one run of them all, and its accuracy then."""
COLUMNS = ["stream", "side", "budget", "seed", "labels", "accuracy", "seconds"]

shared_encoder = cache(TextEncoder)


@cache
def rows_of(path: Path) -> list[dict]:
    return list(islice(read_rows(path, InputSettings()), ROWS))


@contextmanager
def sharing_an_encoder() -> Iterator[None]:
    """The runs share one encoder that forgets nothing, so each text is embedded once."""
    with (
        patch("streamal.learning.features.encoder.TextEncoder", shared_encoder),
        patch("streamal.learning.features.embeddings.REMEMBERED", 2 * ROWS),
    ):
        yield


def ours(path: Path, **settings) -> dict:
    with sharing_an_encoder():
        return Simulation(delay=DELAY, **settings).run(rows_of(path)).summary()


@cache
def peer_rows_of(path: Path) -> tuple[list[dict], list[str], float]:
    table = pd.read_csv(path, nrows=ROWS, dtype={"label": str})
    rate = peers.TEXT_RATE if "text" in table else peers.TABLE_RATE
    return list(peers.prepare(table.drop(columns="label"))), table["label"].tolist(), rate


def theirs(path: Path, budget: float, model: str, policy: str) -> dict:
    if policy == refitted.POLICY:
        table = pd.read_csv(path, nrows=ROWS, dtype={"label": str})
        answers = table.pop("label").to_numpy()
        return refitted.replay(refitted.prepare(table), answers, model, budget, DELAY)
    rows, labels, rate = peer_rows_of(path)
    return peers.replay(
        rows, labels, peers.MODELS[model](rate), peers.policy(policy, budget), DELAY
    )


def runs(
    data: Path, streams: list[str], sides: list[str], budgets: list[float], seeds: int
) -> Iterator[tuple]:
    """Yield each run's stream, side, budget and seed, and a function that makes it."""
    for seed, stream, side, budget in product(range(seeds), streams, sides, budgets):
        name, _, encoder = stream.partition("+")
        settings = {"budget": budget, "seed": seed, "text_encoder": ENCODER if encoder else None}
        if side != "peer":
            settings |= {"strategy": "random"} if side == "random" else {}
            yield (stream, side, budget, seed), partial(ours, data / f"{name}.csv.gz", **settings)
    for stream, budget, *set_up, _ in pd.read_csv(BEST_PEERS).itertuples(index=False):
        is_here = set_up[0] in peers.MODELS | refitted.MODELS
        if "peer" in sides and stream in streams and budget in budgets and is_here:
            run = partial(theirs, data / f"{stream}.csv.gz", budget, *set_up)
            yield (stream, "peer", budget, 0), run


def main() -> None:
    sides = ["streamal", "random", "peer"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--streams", nargs="*", default=report.STREAMS)
    parser.add_argument("--sides", nargs="+", choices=sides, default=sides[:1])
    parser.add_argument("--budgets", nargs="+", type=float, default=BUDGETS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    if not given.results.exists():
        pd.DataFrame(columns=COLUMNS).to_csv(given.results, index=False)
    done = set(pd.read_csv(given.results)[COLUMNS[:4]].itertuples(index=False, name=None))
    for key, run in runs(given.data, given.streams, given.sides, given.budgets, given.seeds):
        if key not in done:
            began = time.process_time()
            with threadpool_limits(1):
                outcome = run()
            seconds = round(time.process_time() - began, 1)
            line = pd.DataFrame([(*key, outcome["labels"], round(outcome["accuracy"], 4), seconds)])
            line.to_csv(given.results, mode="a", header=False, index=False)
    results = pd.concat([pd.read_csv(given.results), pd.read_csv(BEST_PEERS).assign(side="best")])
    print(report.table(results))
    if given.plot:
        report.plot(results, given.plot)


if __name__ == "__main__":
    main()
