"""River models under scikit-activeml's budget managers, as a user of those would set them up."""

import random
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from river import (
    feature_extraction,
    forest,
    linear_model,
    naive_bayes,
    neighbors,
    optim,
    preprocessing,
    tree,
)
from skactiveml.stream import budgetmanager

MODELS = {
    "softmax": lambda rate: linear_model.SoftmaxRegression(optim.SGD(rate)),
    "bayes": lambda rate: naive_bayes.MultinomialNB(),
    "hoeffding": lambda rate: tree.HoeffdingTreeClassifier(grace_period=50),
    "arf": lambda rate: forest.ARFClassifier(seed=0),
    "amf": lambda rate: forest.AMFClassifier(seed=0),
    "knn": lambda rate: neighbors.KNNClassifier(engine=neighbors.LazySearch(window_size=200)),
}
TABLE_RATE, TEXT_RATE = 0.05, 0.5


def prepare(table: pd.DataFrame) -> Iterator[dict]:
    """TF-IDF for text; otherwise running standardisation and one-hot categories."""
    numbers = table.select_dtypes("number")
    if "text" in table:
        transformer, raw = feature_extraction.TFIDF(), table["text"].astype(str)
        fixed = pd.DataFrame(index=table.index)
    else:
        transformer = preprocessing.StandardScaler()
        raw = numbers.fillna(numbers.median()).to_dict("records")
        fixed = pd.get_dummies(table, dtype=float).drop(columns=numbers.columns)
    for row, rest in zip(raw, fixed.assign(intercept=1.0).to_dict("records"), strict=True):
        transformer.learn_one(row)
        yield transformer.transform_one(row) | rest


def policy(name: str, budget: float) -> Callable[[float, float], bool]:
    """Decides from the two highest probabilities whether to ask."""
    rng = random.Random(0)
    variable = budgetmanager.VariableUncertaintyBudgetManager(budget=budget)
    quantile = budgetmanager.BalancedIncrementalQuantileFilter(budget=budget)

    def asks(first: float, second: float) -> bool:
        if name == "random":
            return rng.random() < budget
        manager = variable if name == "variable" else quantile
        utilities = np.array([1 - first + (second if manager is quantile else 0)])
        picked = manager.query_by_utility(utilities)
        manager.update(utilities, picked, *([utilities] if manager is quantile else []))
        return len(picked) > 0

    return asks


def replay(rows: list[dict], labels: list, model, asks: Callable, delay: int) -> dict:
    on_the_way: deque[int] = deque()
    asked = right = 0
    for now, (row, label) in enumerate(zip(rows, labels, strict=True)):
        if on_the_way and on_the_way[0] == now - delay:
            answered = on_the_way.popleft()
            model.learn_one(rows[answered], labels[answered])
        shares = model.predict_proba_one(row)
        ranked = sorted(shares, key=shares.get, reverse=True)
        right += ranked[:1] == [label]
        if asks(*[*(shares[each] for each in ranked), 0.0, 0.0][:2]):
            on_the_way.append(now)
            asked += 1
    return {"labels": asked, "accuracy": right / len(rows)}
