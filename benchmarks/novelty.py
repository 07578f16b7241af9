"""Kinds of example that were never labelled: their probabilities, their novelty and the alert.

python -m benchmarks.novelty DATA_FOLDER [intents] [tables] [alert] [--seeds N]
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.label_efficiency import ENCODER, rows_of, sharing_an_encoder
from streamal import Simulation

INTENTS = ("banking77", "clinc150")
TABLES = {"pendigits": 5, "mnist5k": 5, "outdoor": 20}


def by_class(path: Path, count: int, seed: int) -> tuple[list[str], list[dict]]:
    """The classes and the rows, both shuffled."""
    rng, rows = np.random.default_rng(seed), rows_of(path)
    classes = rng.permutation(sorted({row["label"] for row in rows})).tolist()
    return classes[:count], [rows[at] for at in rng.permutation(len(rows))]


def unknown_classes(path: Path, count: int, way: str, seed: int, **settings) -> dict:
    known, rows = by_class(path, count, seed)
    usual = [row for row in rows if row["label"] in known][:3000]
    unknown = [row for row in rows if row["label"] not in known][:400]
    stream, held_out = np.split(np.array(usual), [int(0.7 * len(usual))])
    simulation = Simulation(budget=0.2, seed=seed, **settings)
    if way == "queried":
        simulation.run(list(stream))
    else:
        taught = list(stream[: 30 * count])
        simulation.learner.teach(taught, [row["label"] for row in taught])
    old, new = map(simulation.learner.predict, (list(held_out), unknown))
    is_new = np.repeat([False, True], [len(old), len(new)])
    return {
        "known over 0.9": np.mean(old.confidence > 0.9),
        "unknown over 0.9": np.mean(new.confidence > 0.9),
        "untempered known": np.mean(old.untempered.probabilities.max(axis=1) > 0.9),
        "untempered unknown": np.mean(new.untempered.probabilities.max(axis=1) > 0.9),
        "AUROC": roc_auc_score(is_new, np.r_[old.novelty, new.novelty]),
    }


def intents(data: Path, seeds: int) -> pd.DataFrame:
    runs = product((ENCODER, None), ("queried", "taught"), INTENTS, (5, 20), range(seeds))
    return pd.DataFrame(
        {"case": f"{way}, {'with the' if encoder else 'no'} encoder"}
        | unknown_classes(data / f"{name}.csv.gz", count, way, seed, text_encoder=encoder)
        for encoder, way, name, count, seed in runs
    )


def tables(data: Path, seeds: int) -> pd.DataFrame:
    return pd.DataFrame(
        {"case": f"{name}, {way}"} | unknown_classes(data / f"{name}.csv.gz", count, way, seed)
        for (name, count), way, seed in product(TABLES.items(), ("queried", "taught"), range(seeds))
    )


def main() -> None:
    cases = {each.__name__: each for each in (intents, tables)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=list(cases))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with sharing_an_encoder():
        for name in arguments.cases:
            runs = cases[name](arguments.data, arguments.seeds)
            print(runs.groupby("case").mean().round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
