"""The default learner's other figures: calibration, rare classes, taught labels and more.

python -m benchmarks.accuracy.cases DATA_FOLDER [CASE ...]
"""

import argparse
import copy
import gzip
import json
import resource
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import refitted
from benchmarks.accuracy.report import TABULAR, TEXT
from benchmarks.label_efficiency import DELAY, ENCODER, rows_of, sharing_an_encoder
from streamal import ActiveLearner
from streamal.learning.evaluation.simulation import Simulation

OTHERS = ["trec", "llm_banking77", "sst2", "llm_isear", "clinc150", "mammography", "airlines2007"]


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
    """At 4%: the second half's calibration error, and adult's surest early predictions."""
    figures = {}
    for name in (*TABULAR, *TEXT, *OTHERS):
        rows = [
            {key: row[key] for key in row if key != "llm"}
            for row in rows_of(data / f"{name}.csv.gz")
        ]
        simulation = Simulation(delay=DELAY, budget=0.04, seed=seed)
        steps = list(simulation.steps(rows))
        confidence = np.concatenate([each.probabilities.max(axis=1, initial=0) for each in steps])
        said = np.array([value for each in steps for value in each.values])
        right = said == [simulation.scorecard.target(row["label"]) for row in rows]
        half = len(rows) // 2
        figures[name] = calibration_error(confidence[half:], right[half:])
        if name == "adult":
            sure = np.flatnonzero(confidence[:5000] > 0.95)
            early = {"predicted": 1 - confidence[sure].mean(), "true": 1 - right[sure].mean()}
    figures["mean"] = np.mean(list(figures.values()))
    return figures | {f"adult, early, {kind} error": error for kind, error in early.items()}


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    gaps = np.bincount(np.minimum(10 * confidence, 9).astype(int), confidence - right)
    return np.abs(gaps).sum() / len(right)


def early_confidence(data: Path, seed: int) -> dict:
    """On banking77 with the encoder, judged on its last 2,000 rows."""
    rows, figures, at = rows_of(data / "banking77.csv.gz"), {}, 0
    with sharing_an_encoder():
        simulation = Simulation(delay=DELAY, budget=0.05, seed=seed, text_encoder=ENCODER)
        for labels in (150, 300, 500):
            stop = 20 * labels + DELAY
            simulation.run(rows[at:stop])
            said, at = simulation.learner.predict(rows[-2000:]), stop
            confidence = said.probabilities.max(axis=1)
            right = np.array(said.values) == [row["label"] for row in rows[-2000:]]
            name = f"{labels} labels"
            figures[f"{name}, right above 0.9"] = right[confidence > 0.9].mean()
            figures[f"{name}, calibration error"] = calibration_error(confidence, right)
    return figures


def fraud(seed: int) -> list[dict]:
    """A made-up stream in which 2% of the rows are shifted along three of eight fields."""
    rng = np.random.default_rng(seed)
    numbers, is_fraud = rng.normal(size=(20_000, 8)), rng.random(20_000) < 0.02
    numbers[is_fraud, :3] += 1.8
    return [
        {f"x{at}": x for at, x in enumerate(row)} | {"label": "fraud" if label else "ok"}
        for row, label in zip(numbers.tolist(), is_fraud, strict=True)
    ]


def taught_positives(data: Path, seed: int) -> dict:
    """Accuracy and the share flagged, in percent, after 300 queried labels and 25 positives."""
    figures = {}
    for name, rows in [("adult", rows_of(data / "adult.csv.gz")), ("fraud", fraud(seed))]:
        truths = np.array([str(row["label"]) for row in rows])
        names, counts = np.unique(truths, return_counts=True)
        rare = str(names[counts.argmin()])
        positives = [rows[5000 + at] for at in np.flatnonzero(truths[5000:] == rare)[:25]]
        for sought in (None, rare):
            simulation = Simulation(budget=0.06, seed=seed, class_of_interest=sought)
            simulation.run(rows[:5000])
            learners = {
                way: copy.deepcopy(simulation.learner) for way in ("before", "at once", "singly")
            }
            learners["at once"].teach(positives, [rare] * 25)
            for row in positives:
                learners["singly"].teach([row], [rare])
            for way, learner in learners.items():
                said = np.array(learner.predict(rows[-4000:]).values)
                case = f"{name}{', class of interest' if sought else ''}, {way}"
                figures[f"{case}, accuracy"] = 100 * np.mean(said == truths[-4000:])
                figures[f"{case}, flagged"] = 100 * np.mean(said == rare)
    return figures


def rare(data: Path, seed: int) -> dict:
    path, figures = data / "mammography.csv.gz", {}
    names, counts = np.unique([str(row["label"]) for row in rows_of(path)], return_counts=True)
    wanted = str(names[counts.argmin()])
    for strategy in ("error_reduction", "random"):
        settings = {"budget": 0.02, "seed": seed, "strategy": strategy, "class_of_interest": wanted}
        found = replay(path, **settings)[0].scorecard.summary()["classes"][wanted]["labels"]
        figures[f"mammography, positives found by {strategy}"] = found
    return figures


def categories(data: Path, seed: int) -> dict:
    path = data / "airlines2007.csv.gz"
    counts = np.unique([row["label"] for row in rows_of(path)], return_counts=True)[1]
    summary = replay(path, budget=0.02, seed=seed)[0].scorecard.summary()
    return {"airlines2007": summary["accuracy"], "its majority class": counts.max() / counts.sum()}


def multilabel(data: Path, seed: int) -> dict:
    """Micro F1, beside that of refitted SVMs on twice the labels."""
    with gzip.open(data / "reuters20.jsonl.gz") as lines:
        rows, figures = list(map(json.loads, lines)), {}
    texts = [f"{row.get('title', '')} {row.get('text', '')}" for row in rows]
    for budget in (0.005, 0.01, 0.02):
        simulation = Simulation(delay=DELAY, task="multilabel", budget=budget, seed=seed)
        figures[f"reuters20 at {budget:.1%}"] = simulation.run(rows).summary()["micro_f1"]
        theirs = refitted.replay_lists(texts, [row["label"] for row in rows], 2 * budget, DELAY)
        figures[f"the SVMs at {2 * budget:.0%}"] = theirs
    return figures


def history(data: Path, seed: int) -> dict:
    """Made-up labels of 50 numbers, of which eight decide the class."""
    rng, figures = np.random.default_rng(seed), {}

    def draw(count: int) -> tuple[list[dict], np.ndarray]:
        numbers, names = rng.normal(size=(count, 50)), [f"x{at}" for at in range(50)]
        x = numbers.T
        scores = (
            np.sin(2 * x[0]) * x[1] + x[2] * x[3] + np.abs(x[4]) * np.sign(x[5]) + x[6] * (x[7] > 0)
        )
        examples = [dict(zip(names, row, strict=True)) for row in numbers.tolist()]
        return examples, np.where(scores > 0, "yes", "no")

    tests, truths = draw(5000)
    for count in (1000, 10_000, 30_000, 100_000):
        examples, labels = draw(count)
        learner, began = ActiveLearner(seed=seed), time.process_time()
        learner.teach(examples, labels)
        figures[f"{count} labels, accuracy"] = np.mean(learner.predict(tests).values == truths)
        figures[f"{count} labels, seconds to load"] = time.process_time() - began
    figures["peak MB, with the examples"] = (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    )
    costs = []
    for example, label in zip(*draw(300), strict=True):
        began = time.process_time()
        learner.teach([example], [label])
        costs.append(1000 * (time.process_time() - began))
    return figures | {"ms a label after that": np.mean(costs), "at worst": max(costs)}


def run(description: str, *every) -> None:
    cases = {each.__name__: each for each in every}
    parser = argparse.ArgumentParser(description=description)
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
    usual = history, regression, calibration, early_confidence, rare, taught_positives
    run(__doc__, *usual, categories, multilabel)
