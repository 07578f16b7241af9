"""Whether `max_error` holds over a whole run, and how much it lets the model decide.

    python -m benchmarks.error_limit DATA_FOLDER [--seeds 3] [--streams NAME ...]

The budget is 5%, and a label arrives 100 rows after its query. Beside it runs Learn then Test on
the same predictions: an exact binomial test of 20 cut-offs, on as many audits, drawn evenly.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binom

from benchmarks.label_efficiency import BEST_PEERS, DELAY, rows_of
from streamal import Simulation

BUDGET, LIMITS, TOLERANCE = 0.05, (0.02, 0.05, 0.1), 1.2
TEXTS = ("trec", "sst2", "llm_isear")


def learn_then_test(confidence, is_wrong, limit: float, seed: int):
    """Every 100 rows, from the last 400 audits and 1,000 confidences, at a level of 10%."""
    audited = np.flatnonzero(np.random.default_rng(seed).random(len(is_wrong)) < BUDGET / 2)
    is_confident = np.zeros(len(is_wrong), bool)
    for start in range(200, len(is_wrong), 100):
        rows = audited[audited < start - DELAY][-400:]
        cutoffs = np.quantile(confidence[max(start - 1000, 0) : start], np.arange(20) / 20)
        above = confidence[rows] >= cutoffs[:, None]
        passes = binom.cdf((above & is_wrong[rows]).sum(axis=1), above.sum(axis=1), limit) <= 0.1
        if passes.any():
            is_confident[start : start + 100] = confidence[start:][:100] >= cutoffs[passes].min()
    return is_confident


def run(path: Path, limit: float, seed: int) -> list[dict]:
    rows = [{key: value for key, value in row.items() if key != "llm"} for row in rows_of(path)]
    simulation = Simulation(delay=DELAY, budget=BUDGET, max_error=limit, seed=seed)
    steps = [(each.values, each.confidence, each.confident) for each in simulation.steps(rows)]
    values, confidence, confident = map(np.concatenate, zip(*steps, strict=True))
    is_wrong = values != np.array([simulation.scorecard.target(row["label"]) for row in rows])
    sides = {"streamal": confident, "binomial": learn_then_test(confidence, is_wrong, limit, seed)}
    return [
        {
            "stream": path.name.partition(".")[0],
            "side": side,
            "limit": limit,
            "share": passed.mean(),
            "kept": is_wrong[passed].sum() <= TOLERANCE * limit * passed.sum(),
            "error": is_wrong[passed].sum() / max(passed.sum(), 1),
        }
        for side, passed in sides.items()
    ]


def main() -> None:
    usual = [name for name in pd.read_csv(BEST_PEERS)["stream"].unique() if "+" not in name]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--streams", nargs="+", default=[*usual, *TEXTS])
    options = parser.parse_args()
    cases = product(options.streams, LIMITS, range(options.seeds))
    runs = pd.DataFrame(
        each for name, *case in cases for each in run(options.data / f"{name}.csv.gz", *case)
    )
    ours = runs[runs["side"] == "streamal"].groupby(["stream", "limit"])
    print(ours.agg({"share": "mean", "error": "max"}).unstack().round(3).to_string())
    print(runs.groupby(["limit", "side"])[["share", "kept"]].mean().round(3).to_string())


if __name__ == "__main__":
    main()
