"""What a batch from `rank` is worth, beside as many rows drawn at random.

    python -m benchmarks.strategies.batches DATA_FOLDER [--seeds 3] [--strategy NAME]...

Each file is shuffled into a pool of 3,000 rows and 1,000 held out. The default model learns the
labels, and its accuracy is measured on the rows held out.
"""

import argparse
from pathlib import Path

import numpy as np

from streamal import ActiveLearner, rank
from streamal.config.settings import Settings
from streamal.inputs.files import read_rows

FILES = ["pendigits", "outdoor", "gas_drift", "insects_gradual", "adult"]
STRATEGIES = ["random", "error_reduction", "margin"]
POOL, HELD_OUT = 3000, 1000
SET_UPS = [(0, 30), (50, 50)]
"""The labels to start from, and the size of the batch."""


def accuracy_after(rows: list[dict], known: int, count: int, strategy: str, seed: int) -> float:
    order = np.random.default_rng(seed).permutation(len(rows))[: POOL + HELD_OUT]
    labels = [str(rows[row]["label"]) for row in order]
    blank = [rows[row] | {"label": None} for row in order]
    pool = [rows[row] for row in order[:known]] + blank[known:POOL]
    picks = rank(pool, count, strategy=strategy, task="classification", seed=seed)
    taught = [*range(known), *(pick.row for pick in picks)]
    learner = ActiveLearner(budget=0, seed=seed)
    learner.observe(blank[:POOL])
    # In a random order, so that the model's sense of drift does not favour the last picks.
    taught = np.random.default_rng(seed).permutation(taught)
    learner.teach([blank[row] for row in taught], [labels[row] for row in taught])
    return np.mean(np.array(learner.predict(blank[POOL:]).values) == labels[POOL:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--strategy", action="append")
    args = parser.parse_args()
    files = [list(read_rows(args.data / f"{name}.csv.gz", Settings())) for name in FILES]
    print(f"| Labels + picks | Strategy | {' | '.join(FILES)} | Mean |")
    print("|---" * (len(FILES) + 3) + "|")
    for known, count in SET_UPS:
        for strategy in (args.strategy or STRATEGIES) if known else ["random", "v_optimality"]:
            shares = [
                np.mean(
                    [accuracy_after(rows, known, count, strategy, s) for s in range(args.seeds)]
                )
                for rows in files
            ]
            cells = " | ".join(f"{100 * share:.1f}" for share in [*shares, np.mean(shares)])
            print(f"| {known} + {count} | `{strategy}` | {cells} |", flush=True)


if __name__ == "__main__":
    main()
