"""Kinds of example that were never labelled: their probabilities, their novelty and the alert.

python -m benchmarks.novelty DATA_FOLDER [intents] [tables] [alert] [rare] [--seeds N]
"""

import argparse
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.label_efficiency import ENCODER, rows_of, sharing_an_encoder
from streamal import ActiveLearner, Simulation
from streamal.messages import NONE_OF_THESE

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


def replay(path: Path, answer: str | None, seed: int, **settings) -> dict:
    """Twenty intents, which five more join for the last 1,000 examples unless `answer` is None."""
    classes, rows = by_class(path, 25, seed)
    old, rng = classes[:20], np.random.default_rng(seed)
    stream = [row for row in rows if row["label"] in old][:3000]
    new, joined = (
        (row for row in rows if row["label"] in classes[20:]),
        max(len(stream) - 1000, 600),
    )
    if answer:
        stream[joined:] = [next(new) if rng.random() < 0.1 else row for row in stream[joined:]]
    learner, fired = ActiveLearner(seed=seed, **settings), []
    for at in range(0, len(stream), 100):
        batch = stream[at : at + 100]
        for query in learner.observe(batch, range(at, at + len(batch))).queries:
            label = stream[int(query.id)]["label"]
            learner.label(query.id, label if label in old or answer == "named" else answer)
        if (report := learner.novel_share()) and report.is_rising:
            fired.append(at + len(batch) - joined)
    return {"fired": bool(fired), "after": min(fired, default=np.nan), "share": report.share}


def alert(data: Path, seeds: int) -> pd.DataFrame:
    runs = product((ENCODER, None), (None, NONE_OF_THESE, "named"), INTENTS, range(seeds))
    return pd.DataFrame(
        {"case": f"{'with the' if encoder else 'no'} encoder, new intents: {answer}, {name}"}
        | replay(data / f"{name}.csv.gz", answer, seed, text_encoder=encoder)
        for encoder, answer, name, seed in runs
    )


def labels_until_found(path: Path, seed: int) -> int:
    """A class has 2% of 800 rows, of which 80 get a label. At random this is 40 on average."""
    (wanted,), rows = by_class(path, 1, seed)
    counts, rng = Counter(row["label"] for row in rows), np.random.default_rng(seed)
    wanted = min(counts, key=counts.get) if len(counts) == 2 else wanted
    sides = [
        (row for row in rows if row["label"] != wanted),
        (row for row in rows if row["label"] == wanted),
    ]
    stream = [next(sides[each]) for each in (rng.random(800) < 0.02).tolist()]
    learner, count = ActiveLearner(budget=0.1, seed=seed), 0
    for at in range(0, 800, 20):
        for query in learner.observe(stream[at : at + 20], range(at, at + 20)).queries:
            count += 1
            if stream[int(query.id)]["label"] == wanted:
                return count
            learner.label(query.id, "other")
    return count + 1


def rare(data: Path, seeds: int) -> pd.DataFrame:
    names = "banking77", "sms_spam", "mammography", "pendigits", "adult"
    return pd.DataFrame(
        {"case": name, "labels": labels_until_found(data / f"{name}.csv.gz", seed)}
        for name, seed in product(names, range(8 * seeds))
    )


def main() -> None:
    cases = {each.__name__: each for each in (intents, tables, alert, rare)}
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
