"""Whether the default model's probabilities are true of the stream.

python -m benchmarks.accuracy.truth DATA_FOLDER [CASE ...]
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.accuracy.cases import run
from streamal import ActiveLearner, Simulation
from streamal.messages import Label

ROWS, TESTED = 6000, 3000
FRAUD = {"classes": "ok,fraud", "budget": 0.02}


def payments(data: Path, name: str, seed: int) -> tuple[list[dict], np.ndarray, np.ndarray]:
    """Shuffled rows, with the rarest class as fraud, and a logistic score from the last 2,000."""
    table = pd.read_csv(data / f"{name}.csv.gz").sample(ROWS + TESTED + 2000, random_state=seed)
    is_fraud = (labels := table.pop("label")).eq(labels.value_counts().idxmin()).to_numpy()
    numbers = pd.get_dummies(table).fillna(0)
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))
    scores = model.fit(numbers[-2000:], is_fraud[-2000:]).predict_proba(numbers)[:, 1]
    return table.to_dict("records"), np.where(is_fraud, "fraud", "ok"), scores


def shares(data: Path, seed: int) -> dict:
    """The mean probability of the class of interest over a run, divided by its true share."""
    figures = {}
    for name in ("mammography", "adult"):
        rows, labels, scores = payments(data, name, seed)
        for strategy, prior in product(("likeliest", "error_reduction", "random"), ("score", None)):
            stream = [
                row | {"label": str(label)} | ({prior: float(score)} if prior else {})
                for row, label, score in zip(rows[:ROWS], labels, scores, strict=False)
            ]
            settings = {"strategy": strategy, "prior_field": prior, "class_of_interest": "fraud"}
            steps = Simulation(delay=20, seed=seed, **FRAUD | settings).steps(stream)
            said = np.concatenate([each.probabilities[each.made, 1] for each in steps])
            case = f"{name}, {strategy}, {'a' if prior else 'no'} prior"
            figures[case] = said.mean() / np.mean(labels[:ROWS] == "fraud")
    return figures


def queried(rows: list[dict], labels: np.ndarray, answers: int, seed: int) -> ActiveLearner:
    learner = ActiveLearner(seed=seed, clock=lambda: ROWS, **FRAUD)
    for at in range(0, ROWS, 250):
        places = range(at, at + 250)
        for query in learner.observe(rows[at : at + 250], places, places).queries:
            if (answers := answers - 1) >= 0:
                learner.label(query.id, labels[int(query.id)])
    return learner


def outcomes(rows: list[dict], labels: np.ndarray, places: np.ndarray, **facts) -> list[Label]:
    return [
        Label(id=at, example=rows[at], label=labels[at], seen_at=at, source="outcome", **facts)
        for at in places.tolist()
    ]


def chargebacks(data: Path, seed: int) -> dict:
    """The points of accuracy gained from all frauds' outcomes, after people answered 25 queries."""
    figures = {}
    for name in ("mammography", "adult"):
        rows, labels, _ = payments(data, name, seed)
        learner, found = queried(rows, labels, 25, seed), []
        for places in (np.empty(0, int), np.flatnonzero(labels[:ROWS] == "fraud")):
            learner.learn(outcomes(rows, labels, places))
            found.append(np.mean(learner.predict(rows[ROWS:]).values == labels[ROWS:]))
        figures[f"{name}, gain"] = 100 * (found[1] - found[0])
    return figures


def burst(data: Path, seed: int) -> dict:
    """Average precision on mammography, when every row gets its label after the chargebacks.

    The other learner is asked nothing, as an outcome for an answered query would make it relearn.
    """
    rows, labels, _ = payments(data, "mammography", seed)
    at_once = queried(rows, labels, ROWS, seed)
    in_order = ActiveLearner(seed=seed, clock=lambda: ROWS, **FRAUD | {"budget": 0})
    at_once.learn(outcomes(rows, labels, np.flatnonzero(labels[:ROWS] == "fraud")))
    at_once.learn(outcomes(rows, labels, np.arange(ROWS), sampled=True))
    for places in np.split(np.arange(ROWS), 24):
        in_order.observe(rows[places[0] : places[-1] + 1], places.tolist(), places.tolist())
        in_order.learn(outcomes(rows, labels, places, sampled=True))
    return {
        name: average_precision_score(
            labels[ROWS:] == "fraud", learner.predict(rows[ROWS:]).probabilities[:, 1]
        )
        for name, learner in {"in a burst": at_once, "in stream order": in_order}.items()
    }


if __name__ == "__main__":
    run(__doc__, shares, chargebacks, burst)
