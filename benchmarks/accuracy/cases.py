"""The default learner's other figures: regression, calibration, rare classes and long histories.

python -m benchmarks.accuracy.cases DATA_FOLDER [CASE ...]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.label_efficiency import DELAY, rows_of
from streamal import ActiveLearner
from streamal.learning.evaluation.simulation import Simulation


def replay(path: Path, **settings) -> tuple[Simulation, list[dict], list]:
    """Gives the second half's predictions and labels too."""
    simulation, rows = Simulation(delay=DELAY, **settings), rows_of(path)
    said = [each for batch in simulation.steps(rows) for each in batch.as_dicts()]
    half = len(rows) // 2
    return simulation, said[half:], [row["label"] for row in rows[half:]]


def regression(data: Path, seed: int) -> dict:
    figures = {}
    for name in ("reg_bike_hour", "reg_california"):
        path = data / f"{name}.csv.gz"
        simulation, said, labels = replay(path, task="regression", budget=0.02, seed=seed)
        (low, high), values = np.array([each["interval"] for each in said]).T, np.double(labels)
        figures[f"{name}, error"] = simulation.scorecard.summary()["mae"]
        figures[f"{name}, coverage"] = np.mean((low <= values) & (values <= high))
    return figures


def calibration(data: Path, seed: int) -> dict:
    figures = {}
    for name in ("pendigits", "adult"):
        _, said, labels = replay(data / f"{name}.csv.gz", budget=0.04, seed=seed)
        confidence = np.array([max(each["probabilities"].values()) for each in said])
        right = np.array([each["prediction"] for each in said]) == np.array(labels, str)
        gaps = np.bincount(np.minimum(10 * confidence, 9).astype(int), confidence - right)
        figures[f"{name}, calibration error"] = np.abs(gaps).sum() / len(said)
    return figures


def rare(data: Path, seed: int) -> dict:
    path, figures = data / "mammography.csv.gz", {}
    names, counts = np.unique([str(row["label"]) for row in rows_of(path)], return_counts=True)
    wanted = str(names[counts.argmin()])
    for strategy in ("error_reduction", "random"):
        settings = {"budget": 0.02, "seed": seed, "strategy": strategy, "class_of_interest": wanted}
        asked = replay(path, **settings)[0].learner.book.asked_since(0)
        found = sum(str(rows_of(path)[int(item.id)]["label"]) == wanted for item in asked)
        figures[f"mammography, positives found by {strategy}"] = found
    return figures


def categories(data: Path, seed: int) -> dict:
    path = data / "airlines2007.csv.gz"
    counts = np.unique([row["label"] for row in rows_of(path)], return_counts=True)[1]
    summary = replay(path, budget=0.02, seed=seed)[0].scorecard.summary()
    return {"airlines2007": summary["accuracy"], "its majority class": counts.max() / counts.sum()}


def restart(data: Path, seed: int) -> dict:
    """Accuracy on the 2,000 rows after a restart at row 8,000, less that without the restart."""
    figures = {}
    for name in ("pendigits", "adult", "insects_gradual"):
        rows, simulation = rows_of(data / f"{name}.csv.gz"), Simulation(budget=0.04, seed=seed)
        simulation.run(rows[:8000])
        running, labels = (
            simulation.learner,
            np.array([row["label"] for row in rows[8000:10_000]], str),
        )
        for kind, recent in [("restart", running.recent), ("empty disk", [])]:
            new = ActiveLearner(book=running.book, clock=lambda: 8000, seed=seed)
            new.restore(recent)
            after, before = (
                each.predict(rows[8000:10_000]).values == labels for each in (new, running)
            )
            figures[f"{name}, {kind}"] = after.mean() - before.mean()
    return figures


def history(data: Path, seed: int) -> dict:
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(105_000, 20))
    labels = np.where(
        np.hypot(*numbers.T[:2]) + rng.normal(0, 0.2, len(numbers)) > 1.2, "out", "in"
    )
    examples = [{f"x{at}": x for at, x in enumerate(row)} for row in numbers.tolist()]
    figures = {}
    for count in (1000, 100_000):
        learner, began = ActiveLearner(seed=seed), time.process_time()
        learner.teach(examples[:count], labels[:count])
        said = learner.predict(examples[-5000:]).values
        figures[f"{count} labels, seconds to load"] = time.process_time() - began
        figures[f"{count} labels, accuracy"] = np.mean(said == labels[-5000:])
    costs = []
    for at in range(100_000, 100_300):
        began = time.process_time()
        learner.teach([examples[at]], [labels[at]])
        costs.append(1000 * (time.process_time() - began))
    return figures | {"ms a label after that": np.mean(costs), "at worst": max(costs)}


def main() -> None:
    cases = {c.__name__: c for c in (regression, calibration, rare, categories, restart, history)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=list(cases), help=", ".join(cases))
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    for case in given.cases:
        with threadpool_limits(1):
            runs = [cases[case](given.data, seed) for seed in range(given.seeds)]
        for name in runs[0]:
            figures = [run[name] for run in runs]
            print(f"{name}: {np.mean(figures):.5g}", np.round(figures, 3), flush=True)


if __name__ == "__main__":
    main()
