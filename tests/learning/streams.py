"""Made-up streams, and River-style models that do as a test says."""

import math

import numpy as np
from river import base

from streamal import ActiveLearner


class Clock:
    def __init__(self, now=1_800_000_000.0):
        self.now = now

    def __call__(self):
        return self.now


class Scripted(base.Classifier):
    """Is as unsure of a row as its `doubt` field says, from 0 to 1."""

    def learn_one(self, x, y):
        if x.get("fault") == "learn":
            raise RuntimeError("cannot learn this row")

    def predict_proba_one(self, x):
        match x.get("fault"):
            case "raise":
                raise RuntimeError("cannot score this row")
            case "nan":
                return {0: math.nan}
            case "zeros":
                return {"a": 0.0, "b": 0.0}
        return {"a": 1 - x["doubt"] / 2, "b": x["doubt"] / 2}


def scripted(**settings):
    return ActiveLearner(model=Scripted(), classes="a,b", **settings)


def doubts(values, start=0):
    return [
        {"id": f"r{row}", "doubt": float(value), "noise": math.sin(row)}
        for row, value in enumerate(values, start)
    ]


def blobs(count, seed=0, classes=("a", "b", "c"), spread=1.0):
    """Rows with a label: one cloud a class, on a circle."""
    rng = np.random.default_rng(seed)
    kinds = rng.integers(len(classes), size=count)
    angles = 2 * np.pi * kinds / len(classes)
    points = 3 * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, spread, (count, 2))
    return [
        {"x": x, "y": y, "label": classes[kind]}
        for (x, y), kind in zip(points.tolist(), kinds, strict=True)
    ]


def split(rows):
    examples = [{name: value for name, value in row.items() if name != "label"} for row in rows]
    return examples, [row["label"] for row in rows]


def batches(rows, size):
    return (rows[start : start + size] for start in range(0, len(rows), size))


def feed(learner, rows, size=50, answer=None):
    """Give the queries. `answer` labels each at once."""
    asked = []
    for batch in batches(rows, size):
        queries = learner.observe(batch).queries
        asked += queries
        for query in queries if answer else ():
            learner.label(query.id, answer(query))
    return asked


def accuracy(learner, rows):
    examples, labels = split(rows)
    return np.mean(np.array(learner.predict(examples).values) == np.array(labels))
