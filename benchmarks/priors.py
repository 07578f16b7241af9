"""What class names and the user's own model are worth.

    python -m benchmarks.priors DATA_FOLDER names words own values rare [--cache FOLDER]

Each row is predicted before anything is learned from it, and a label arrives 100 rows after it was
asked for. `--cache` keeps each stream's embeddings, in the order of its rows.
"""

import argparse
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from streamal.learning.evaluation.simulation import Simulation
from streamal.learning.features.embeddings import TextEncoder

DELAY = 100
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MATCHED_BUDGETS = {"banking77": 0.04, "clinc150": 0.08}
"""The budget without names that 1% with names is compared with."""
TRAINING_ROWS, ROWS = 1000, 8000
"""The user's model is fitted on the first rows of a table, and the next ones are the stream."""
CHECKPOINTS = (100, 300, 1000, 3000)

shared_encoder = cache(TextEncoder)


def read(data: Path, name: str) -> pd.DataFrame:
    kind = float if name.startswith("reg_") else str
    return pd.read_csv(data / f"{name}.csv.gz", dtype={"label": kind}).dropna()


def replay(table: pd.DataFrame, **settings) -> tuple[np.ndarray, dict]:
    """Each row's prediction, and the run's summary."""
    simulation = Simulation(delay=DELAY, **settings)
    steps = simulation.steps(table.to_dict("records"))
    values = [value for predictions in steps for value in predictions.values]
    return np.array(values, object), simulation.scorecard.summary()


@contextmanager
def embedded(texts: list[str], file: Path | None):
    """Lets every run inside use the same embeddings of these texts."""
    encoder = shared_encoder(ENCODER, None, True)
    vectors = np.load(file) if file and file.exists() else encoder.embed_with_layers(texts)
    if file and not file.exists():
        np.save(file, vectors)
    known, embed = dict(zip(texts, vectors, strict=True)), encoder.embed_with_layers

    def look_up(texts):
        new = [text for text in texts if text not in known]
        known.update(zip(new, embed(new), strict=True))
        return np.array([known[text] for text in texts], np.float32).reshape(-1, vectors.shape[1])

    with (
        patch.object(encoder, "embed_with_layers", look_up),
        patch("streamal.learning.features.encoder.TextEncoder", shared_encoder),
    ):
        yield


def run_named(stream: str, table: pd.DataFrame, naming: str, budget: float, **settings) -> None:
    classes, rng = sorted(set(table["label"])), np.random.default_rng(0)
    names = {
        "true": classes,
        "none": [str(code) for code in range(len(classes))],
        "meaningless": ["".join(rng.choice(list("bcdfgkqxz"), 6)) for _ in classes],
        "shuffled": rng.permutation(classes).tolist(),
    }[naming]
    table = table.assign(label=table["label"].map(dict(zip(classes, names, strict=True))))
    hits = replay(table, classes=names, budget=budget, **settings)[0] == table["label"].to_numpy()
    figures = f"{hits.mean():.1%} of all rows, {hits[3000:].mean():.1%} after 3,000"
    print(f"{stream}, {naming} names, budget {budget:.0%}: {figures}", flush=True)


def names(given: argparse.Namespace) -> None:
    for stream, matched in MATCHED_BUDGETS.items():
        table = read(given.data, stream)
        file = given.cache and given.cache / f"{stream}.npy"
        runs = [("true", 0), ("true", 0.01), ("none", 0.01), ("none", matched)]
        runs += [(naming, 0.04) for naming in ("true", "none", "meaningless", "shuffled")]
        with embedded([text.strip() for text in table["text"]], file):
            for naming, budget in dict.fromkeys(runs):
                run_named(stream, table, naming, budget, text_encoder=ENCODER)


def words(given: argparse.Namespace) -> None:
    for stream in MATCHED_BUDGETS:
        table = read(given.data, stream)
        for naming, budget in [("true", 0), ("true", 0.04), ("none", 0.04), ("shuffled", 0.04)]:
            run_named(f"{stream} without the encoder", table, naming, budget)


def parts(data: Path, name: str) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame, pd.DataFrame]:
    """The training rows' inputs and labels, and the stream's inputs and rows."""
    table = read(data, name)[: TRAINING_ROWS + ROWS]
    inputs = pd.get_dummies(table.drop(columns="label"))
    past, stream = slice(TRAINING_ROWS), slice(TRAINING_ROWS, None)
    return inputs[past], table["label"][past].to_numpy(), inputs[stream], table[stream]


def compare(title: str, ours: np.ndarray, theirs: np.ndarray, alone: np.ndarray) -> None:
    """Print the mean score of the first rows, at several lengths."""
    cells = [
        "/".join(f"{each[:rows].mean():.4g}" for each in (ours, theirs, alone))
        for rows in (*CHECKPOINTS, len(ours))
    ]
    print(f"{title}: {'  '.join(cells)}", flush=True)


def own(given: argparse.Namespace) -> None:
    print(f"Accuracy of both/theirs/streamal alone, over the first {CHECKPOINTS} and all rows")
    for name in ("pendigits", "adult", "elec2"):
        inputs, labels, later, table = parts(given.data, name)
        classes, truth = sorted(set(labels)), table["label"].to_numpy()
        settings = {"classes": classes, "budget": 0.04}
        alone = 100 * (replay(table, **settings)[0] == truth)
        # A stale model learned a world in which part of the rows had the next class.
        has_moved = inputs.iloc[:, 0] > inputs.iloc[:, 0].quantile(0.7)
        earlier = np.roll(classes, 1)[np.searchsorted(classes, labels)]
        taught = {
            "good": labels,
            "stale": np.where(has_moved, earlier, labels),
            "useless": np.random.default_rng(0).choice(classes, len(labels)),
        }
        for kind, targets in taught.items():
            model = ExtraTreesClassifier(50, random_state=0).fit(inputs, targets)
            forms = {"probabilities": model.predict_proba(later).tolist()}
            forms |= {"class": model.predict(later)} if kind != "useless" else {}
            theirs = 100 * (model.predict(later) == truth)
            for form, column in forms.items():
                ours = replay(table.assign(own=column), prior_field="own", **settings)[0]
                compare(f"{name}, {kind}, {form}", 100 * (ours == truth), theirs, alone)


def values(given: argparse.Namespace) -> None:
    print(f"Error of both/theirs/streamal alone, over the first {CHECKPOINTS} and all rows")
    inputs, labels, later, table = parts(given.data, "reg_california")
    settings, truth = {"task": "regression", "budget": 0.04}, table["label"].to_numpy()
    alone = np.abs(np.nan_to_num(replay(table, **settings)[0].astype(float)) - truth)
    good = ExtraTreesRegressor(50, random_state=0).fit(inputs, labels).predict(later)
    useless = np.random.default_rng(0).permutation(good)
    for kind, column in {"good": good, "stale": 0.7 * good, "useless": useless}.items():
        ours = replay(table.assign(own=column), prior_field="own", **settings)[0].astype(float)
        errors = np.abs(ours - truth), np.abs(column - truth), alone
        compare(f"reg_california in thousands, {kind}", *(each / 1000 for each in errors))


def rare(given: argparse.Namespace) -> None:
    inputs, labels, later, table = parts(given.data, "mammography")
    usual, wanted = table["label"].value_counts().index
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(inputs, labels == wanted)
    table = table.assign(score=model.predict_proba(later)[:, 1])
    is_wanted = (table["label"] == wanted).to_numpy()
    for budget in (0.01, 0.02):
        settings = {"classes": [usual, wanted], "class_of_interest": wanted, "budget": budget}
        found = {}
        for size in (500, len(table)):
            ranks = (
                table["score"].groupby(np.arange(len(table)) // size).rank("first", ascending=False)
            )
            found[f"the top scores of each {size} rows"] = is_wanted[ranks <= budget * size].sum()
        likeliest = {"prior_field": "score", "strategy": "likeliest"}
        for title, rows, more in [
            ("streamal alone", table.drop(columns="score"), {}),
            ("likeliest", table, likeliest),
            ("likeliest with no audits", table, likeliest | {"audit_share": 0}),
        ]:
            found[title] = replay(rows, **settings, **more)[1]["classes"][wanted]["labels"]
        counts = ", ".join(f"{title} {count}" for title, count in found.items())
        print(f"mammography, budget {budget:.0%}, of {is_wanted.sum()}: {counts}", flush=True)


def main() -> None:
    trials = {each.__name__: each for each in (names, words, own, values, rare)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trials", nargs="+", choices=trials)
    parser.add_argument("--cache", type=Path)
    given = parser.parse_args()
    for name in given.trials:
        trials[name](given)


if __name__ == "__main__":
    main()
