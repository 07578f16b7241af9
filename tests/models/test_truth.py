"""The probabilities are true of the stream, however the labels came to be."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score

from streamal import ActiveLearner, Simulation
from streamal.messages import Label
from tests.learning.streams import Clock
from tests.models.test_learning import examples

CLASSES = {"classes": "ok,fraud"}


def payments(count, rate, seed=0):
    """Rows, their classes, and each one's true chance of being a fraud."""
    rng = np.random.default_rng(seed)
    numbers, is_fraud = rng.normal(size=(count, 5)), rng.random(count) < rate
    numbers[is_fraud, :3] += 1.4
    chances = expit(1.4 * numbers[:, :3].sum(axis=1) - 1.5 * 1.4**2 + np.log(rate / (1 - rate)))
    return examples(numbers), np.where(is_fraud, "fraud", "ok"), chances


def replay(rows, classes, **settings):
    labelled = [row | {"label": str(name)} for row, name in zip(rows, classes, strict=True)]
    steps = Simulation(delay=20, **CLASSES | settings).steps(labelled)
    return np.concatenate([np.where(each.made, each.probabilities[:, 1], np.nan) for each in steps])


def chances_of_fraud(learner, rows):
    return learner.predict(rows).probabilities[:, 1]


@pytest.mark.parametrize(
    ("rate", "strategy", "prior"),
    [(0.03, "likeliest", True), (0.03, "likeliest", False), (0.2, "error_reduction", False)],
)
def test_the_mean_probability_of_the_class_of_interest_is_its_share(rate, strategy, prior):
    rows, classes, chances = payments(3000, rate)
    settings = {"class_of_interest": "fraud", "strategy": strategy, "budget": 0.03}
    if prior:
        rows = [row | {"score": score} for row, score in zip(rows, chances.tolist(), strict=True)]
        settings["prior_field"] = "score"
    assert rate / 1.5 < replay(rows, classes, **settings)[1000:].mean() < rate * 1.5


def behind(rows, classes, answers):
    """A learner whose labelers have stopped after so many answers."""
    learner = ActiveLearner(budget="2%", clock=Clock(len(rows)), **CLASSES)
    for at in range(0, len(rows), 250):
        places = range(at, at + 250)
        for query in learner.observe(rows[at : at + 250], places, places).queries:
            if (answers := answers - 1) >= 0:
                learner.label(query.id, classes[int(query.id)])
    return learner


def outcomes(rows, classes, places, **facts):
    return [
        Label(id=at, example=rows[at], label=classes[at], seen_at=at, source="outcome", **facts)
        for at in map(int, places)
    ]


def test_chargebacks_cost_nothing_though_they_answer_the_open_queries():
    (rows, classes, _), (fresh, truths, _) = payments(6000, 0.1), payments(3000, 0.1, seed=1)
    learner = behind(rows, classes, answers=25)
    before = np.mean(learner.predict(fresh).values == truths)
    learner.learn(outcomes(rows, classes, np.flatnonzero(classes == "fraud")))
    assert np.mean(learner.predict(fresh).values == truths) > before - 0.01


def test_assumed_outcomes_in_a_burst_teach_as_much_as_in_stream_order():
    (rows, classes, _), (fresh, truths, _) = payments(1000, 0.1), payments(3000, 0.1, seed=1)
    at_once = behind(rows, classes, answers=20)
    in_order, precisions = ActiveLearner(budget=0, clock=Clock(1000), **CLASSES), []
    at_once.learn(outcomes(rows, classes, np.flatnonzero(classes == "fraud")))
    at_once.learn(outcomes(rows, classes, np.argsort(classes, kind="stable"), sampled=True))
    for part in np.split(np.arange(1000), 10):
        in_order.observe(rows[part[0] : part[-1] + 1], part.tolist(), part.tolist())
        in_order.learn(outcomes(rows, classes, part, sampled=True))
    for learner in (at_once, in_order):
        chances = chances_of_fraud(learner, fresh)
        precisions.append(average_precision_score(truths == "fraud", chances))
        assert chances.mean() == pytest.approx(0.1, abs=0.04)
    assert precisions[0] > precisions[1] - 0.02


def errors_of(count, seed, **settings):
    """The chance of a mistake that each prediction states, and whether it is one."""
    rows, classes, _ = payments(count, 0.25, seed)
    chances = replay(rows, classes, budget=0.04, seed=seed, **settings)
    return np.minimum(chances, 1 - chances), (chances > 0.5) != (classes == "fraud")


def test_early_predictions_are_wrong_at_most_twice_as_often_as_they_say():
    stated, is_wrong = np.concatenate([errors_of(800, seed) for seed in range(3)], axis=1)
    assert is_wrong[stated < 0.15].sum() < 2 * stated[stated < 0.15].sum()


@pytest.mark.parametrize("strategy", ["random", "error_reduction"])
def test_the_second_half_of_a_stream_is_calibrated(strategy):
    stated, is_wrong = (each[2000:] for each in errors_of(4000, 2, strategy=strategy))
    gaps = np.bincount((10 * stated).astype(int), stated - is_wrong)
    assert np.abs(gaps).sum() / 2000 < 0.06


def test_the_only_class_so_far_is_not_certain():
    learner = ActiveLearner()
    learner.teach([{"x": 1.0}, {"x": 2.0}], ["ok", "ok"])
    assert learner.predict({"x": 1.5})[0].probabilities == {"ok": 0.75}


@pytest.mark.parametrize("share", [0, 0.4])
def test_predictions_have_no_class_about_as_often_as_labels_do(share):
    rng = np.random.default_rng(0)
    kinds, is_empty = rng.integers(12, size=900), rng.random(900) < share
    numbers = np.c_[rng.normal(size=(12, 4))[kinds], 4 * is_empty] + rng.normal(0, 0.8, (900, 5))
    labels = [[] if none else [f"c{kind}"] for kind, none in zip(kinds, is_empty, strict=True)]
    learner = ActiveLearner(task="multilabel")
    learner.teach(examples(numbers[:150]), labels[:150])
    found = np.mean([not each for each in learner.predict(examples(numbers[150:])).values])
    assert found == pytest.approx(share, abs=0.08)


@pytest.mark.parametrize("machine", ["right", "random"])
def test_a_machine_earns_its_weight(machine):
    rng = np.random.default_rng(0)
    kinds = rng.integers(20, size=1400)
    rows = examples(rng.normal(size=(20, 8))[kinds] + rng.normal(0, 0.6, (1400, 8)))
    names, said = kinds.astype(str), kinds if machine == "right" else rng.permutation(kinds)

    def accuracy(source):
        learner = ActiveLearner()
        learner.teach(rows[:80], names[:80])
        if source:
            learner.teach(rows[80:600], said[80:600].astype(str), source=source)
        return np.mean(learner.predict(rows[600:]).values == names[600:])

    assert accuracy("machine") > accuracy("person" if machine == "right" else None) - 0.01


def test_many_random_labels_of_a_rare_class_are_not_taken_for_drift():
    rows, classes, _ = payments(2500, 0.02)
    learner = ActiveLearner(clock=Clock(2500), model_params={"boosting_rounds": 0}, **CLASSES)
    learner.learn(outcomes(rows, classes, range(2500), sampled=True))
    fresh, truths, best = payments(8000, 0.02, seed=1)
    found, most = (
        average_precision_score(truths == "fraud", each)
        for each in (chances_of_fraud(learner, fresh), best)
    )
    assert found > most - 0.06


def test_a_category_that_no_label_has_changes_no_clear_prediction():
    rows, classes, _ = payments(1200, 0.1)
    kinds = np.where(classes == "ok", "shop", "wire").tolist()
    rows = [row | {"kind": kind, "country": "NL"} for row, kind in zip(rows, kinds, strict=True)]
    abroad = [row | {"country": "BE"} for row in rows[700:]]
    learner = ActiveLearner(budget=0, **CLASSES)
    learner.observe(rows[700:] + abroad[:5])
    learner.teach(rows[:700], classes[:700].tolist())
    assert learner.predict(abroad).values == classes[700:].tolist()
