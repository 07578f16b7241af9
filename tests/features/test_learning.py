"""Awkward fields, all the way through the learner."""

import random

import pytest

from streamal import ActiveLearner

MODELS = ["gp", "river.naive_bayes.GaussianNB"]
CARRIERS = {
    "a number in a string": lambda high, rng: {"amount": f"{rng.random() + 2 * high:.2f}"},
    "a nested category": lambda high, _: {"card": {"country": "NA" if high else "NL"}},
    "a tag": lambda high, _: {"tags": ["new", "vip"] if high else ["new"]},
    "a list of objects": lambda high, rng: {"items": [{"qty": rng.random() + 2 * high}] * 2},
    "text": lambda high, rng: {"text": f"{'refund' if high else 'thanks'} {rng.randrange(99)}"},
}


def accuracy(learner, rows):
    """On the second half of a stream whose queries are answered at once."""
    hits = []
    for start in range(0, len(rows), 10):
        batch = rows[start : start + 10]
        predictions, queries = learner.observe([example for example, _ in batch])
        hits += [
            value == label for value, (_, label) in zip(predictions.values, batch, strict=True)
        ]
        for query in queries:
            learner.label(query.id, rows[query.example["id"]][1])
    assert learner.stats.model_failures == 0
    return sum(hits[len(hits) // 2 :]) / (len(hits) - len(hits) // 2)


def labelled(carrier, count=400):
    rng = random.Random(0)
    highs = [rng.random() < 0.5 for _ in range(count)]
    return [
        ({"id": row, "noise": rng.random()} | carrier(high, rng), "high" if high else "low")
        for row, high in enumerate(highs)
    ]


@pytest.mark.parametrize("carrier", CARRIERS)
def test_the_class_is_learned_from(carrier):
    assert accuracy(ActiveLearner(budget=0.2), labelled(CARRIERS[carrier])) > 0.95


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("bad", [float("nan"), 1e200, None, "oops", {"a": [1]}])
def test_one_bad_value_leaves_the_clean_rows_unaffected(model, bad):
    rows = labelled(CARRIERS["a number in a string"], 200)
    rows[0][0]["amount"] = bad
    assert accuracy(ActiveLearner(budget=1, model=model), rows) > 0.95


def test_a_key_that_appears_is_learned_and_one_that_vanishes_is_no_fault():
    rows = labelled(CARRIERS["a number in a string"], 1200)
    for example, _ in rows[:300]:
        example["old"] = float(example.pop("amount"))
    assert accuracy(ActiveLearner(budget=0.1), rows) > 0.95
