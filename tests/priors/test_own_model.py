"""`prior_field`: the user's own model as a prior."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import streamal
from streamal import ActiveLearner, Simulation
from streamal.errors import SettingsError
from streamal.messages import Label
from tests.learning.streams import Clock, Replica, accuracy, split

CLASSES = ("a", "b", "c")
RULE = np.random.default_rng(0).normal(size=(12, 3))


def stream(count, noise, seed=0):
    """Rows whose field `own` holds the true logits under `noise`, as probabilities."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(count, len(RULE)))
    logits = points @ RULE
    shares = softmax((logits + rng.normal(0, noise, logits.shape)) / max(noise / 3, 1), axis=1)
    return [
        {f"x{at}": value for at, value in enumerate(point)}
        | {"own": dict(zip(CLASSES, own, strict=True)), "label": CLASSES[kind]}
        for point, own, kind in zip(points.tolist(), shares.tolist(), logits.argmax(1), strict=True)
    ]


def own_hits(rows):
    return np.array([max(row["own"], key=row["own"].get) == row["label"] for row in rows])


def replay(rows, **settings):
    simulation = Simulation(**{"classes": CLASSES, "budget": 0.1} | settings)
    values = [value for step in simulation.steps(rows) for value in step.values]
    return simulation.learner, np.array(values) == [row["label"] for row in rows]


def first_shares(value, classes="no_fraud,fraud", field="own", **settings):
    learner = ActiveLearner(classes=classes, prior_field=field, **settings)
    return learner.predict({field: value})[0].probabilities


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("fraud", 0.999),
        (" No_Fraud", 0.001),
        (0.8, 0.8),
        ("0.8", 0.8),
        (np.float32(0.8), 0.8),
        (1, 0.999),
        (0.5, 0.5),
        ({"fraud": 0.8}, 0.8),
        ({"fraud": 0.6, "no_fraud": 0.2, "other": 0.2}, 0.75),
        ('{"no_fraud": 0.2}', 0.8),
        ([0.2, 0.8], 0.8),
    ],
)
def test_each_form_gives_the_first_prediction(value, expected):
    assert first_shares(value)["fraud"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"classes": "spam,not spam"}, "spam"),
        ({"classes": "yes,no"}, "yes"),
        ({"classes": "fraud,fine", "field": "fraud_score"}, "fraud"),
        ({"classes": "fraud,fine,odd", "class_of_interest": "Fraud"}, "fraud"),
    ],
)
def test_a_lone_probability_is_of_the_class_that_the_rule_names(settings, expected):
    assert first_shares(0.9, **settings)[expected] == pytest.approx(0.9)


@pytest.mark.parametrize("labels", [0, 30])
def test_a_row_with_a_missing_or_malformed_prior_gets_a_prediction(labels):
    examples, truths = split(stream(30, noise=1))
    learner = ActiveLearner(classes=CLASSES, prior_field="own")
    learner.observe(examples)
    learner.teach(examples[:labels], truths[:labels])
    bad = [None, "", "error", 7.5, float("nan"), [1], {"a": "high"}, {"a": -1}, "{", {"z": 1}, [[]]]
    predictions = learner.observe([{"x0": 1.0}, *({"own": each} for each in bad)]).predictions
    assert set(predictions.values) <= set(CLASSES)
    assert predictions.probabilities.sum(axis=1) == pytest.approx(1)


def test_undeclared_classes_come_from_names_but_never_from_scores():
    learner = ActiveLearner(prior_field="model.says")
    rows = [{"model": {"says": each}} for each in ("cat", "dog", 87, 0, "0.3", "n/a")]
    assert learner.observe(rows).predictions.values[:2] == ["cat", "dog"]
    assert learner.task.classes == ["cat", "dog"]


def test_it_keeps_up_with_a_good_model_from_the_start_and_then_beats_it():
    rows = stream(1500, noise=1.5)
    (_, ours), theirs = replay(rows, prior_field="own"), own_hits(rows)
    for count in (50, 300):
        assert ours[:count].mean() >= theirs[:count].mean() - 0.01
    assert ours[1000:].mean() > theirs[1000:].mean() + 0.04


def test_a_useless_model_loses_its_say_and_both_are_graded_on_the_same_audits():
    rows = stream(1500, noise=100)
    learner, hits = replay(rows, prior_field="own", audit_share=0.5)
    assert hits[1000:].mean() > 0.8
    report = learner.monitor.quality.report()
    assert report.prior.count == report.accuracy.count > 40
    assert report.prior.low < own_hits(rows).mean() < report.prior.high < report.accuracy.low


def test_known_cases_of_one_class_do_not_outvote_the_model():
    rows = stream(600, noise=0.5)
    learner = ActiveLearner(classes=CLASSES, prior_field="own")
    learner.teach(*split([row for row in rows[:300] if row["label"] == "a"]))
    assert accuracy(learner, rows[300:]) >= own_hits(rows[300:]).mean() - 0.01


@pytest.mark.parametrize(("noise", "least"), [(0.1, 0.95), (100, 0.7)])
def test_a_restart_finds_the_say_again(noise, least):
    rows, settings = stream(400, noise), {"classes": CLASSES, "prior_field": "own", "model": "gp"}
    replica = Replica(Clock(), **settings)
    pairs = enumerate(zip(*split(rows[:100]), strict=True))
    replica.record(labels=[Label(id=at, example=row, label=label) for at, (row, label) in pairs])
    examples, truths = split(rows[100:])
    values = replica.restarted(**settings).loop.predict(examples, [None] * len(examples)).values
    assert np.mean(np.array(values) == truths) > least


@pytest.mark.parametrize("labels", [0, 40])
def test_a_saved_and_a_pickled_learner_predict_alike(labels, tmp_path):
    examples, truths = split(stream(80, noise=2))
    examples[-2:] = [{"own": "old"}, {"x0": 1.0}]
    learner = ActiveLearner(classes=CLASSES, prior_field="own", class_aliases="old=b")
    learner.observe(examples)
    learner.teach(examples[:labels], truths[:labels])
    learner.save(tmp_path / "model")
    expected = learner.predict(examples)
    for other in (streamal.load(tmp_path / "model"), pickle.loads(pickle.dumps(learner))):
        assert other.predict(examples).values == expected.values
        assert other.predict(examples).probabilities == pytest.approx(expected.probabilities)


def test_a_stale_value_is_served_at_first_and_then_corrected(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=900), "own": rng.normal(0, 5, 900)})
    table["label"] = table["own"] + 3 + rng.normal(0, 0.3, 900)
    simulation = Simulation(task="regression", prior_field="own", budget=0.1, delay=10)
    predictions = [each for step in simulation.steps(table) for each in step]
    assert (predictions[0].prediction, predictions[0].interval) == (table["own"][0], None)
    late, truths = predictions[500:], table["label"][500:]
    assert np.abs([each.prediction for each in late] - truths).mean() < 0.4
    low, high = np.array([each.interval for each in late]).T
    assert 0.88 < ((low < truths) & (truths < high)).mean() < 1
    simulation.learner.save(tmp_path / "model")
    rows = [{"x": 1.0, "own": 2.0}, {"x": 1.0, "own": "broken"}]
    expected = simulation.learner.predict(rows).values
    assert streamal.load(tmp_path / "model").predict(rows).values == pytest.approx(expected)


def test_likeliest_finds_the_cases_at_the_top_of_a_score():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["x", "y"])
    signal = rng.normal(size=3000)
    table["score"] = expit(4 * signal - 7)
    table["label"] = np.where(rng.random(3000) < table["score"], "fraud", "fine")
    settings = {"classes": "fine,fraud", "class_of_interest": "fraud", "prior_field": "score"}
    run = Simulation(strategy="likeliest", budget=0.02, audit_share=0, **settings).run(table)
    at_top = (table.nlargest(60, "score")["label"] == "fraud").sum()
    assert run.summary()["classes"]["fraud"]["labels"] >= 0.8 * at_top


def test_the_version_covers_the_priors_settings():
    variants = [{}, {"prior_field": "own"}, {"class_descriptions": {"a": "An apple"}}]
    assert (
        len({ActiveLearner(classes=CLASSES, **each).stats.model_version for each in variants}) == 3
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"exclude_fields": "own"}, "own is the prior_field, but is also in exclude_fields"),
        ({"task": "multilabel"}, "prior_field does not apply to multilabel"),
    ],
)
def test_a_prior_that_cannot_be_used_is_refused(settings, message):
    with pytest.raises(SettingsError, match=message):
        ActiveLearner(prior_field="own", **settings)


def test_a_probability_of_an_unnamed_class_is_not_guessed_at():
    learner = ActiveLearner(classes="fraud,ok", prior_field="score")
    with pytest.warns(UserWarning, match="class_of_interest"):
        predictions = learner.observe([{"x": 1, "score": 0.97}]).predictions
    assert predictions.values == [None]
    assert "class_of_interest" in learner.notes()[0]


@pytest.mark.parametrize("stray", ["timeout", {"error": "timeout"}])
@pytest.mark.parametrize("usual", [lambda row: row % 10 / 10, lambda row: ["ok", "fraud"][row % 2]])
def test_a_stray_value_founds_no_class(stray, usual):
    learner = ActiveLearner(prior_field="fraud_score", budget=0)
    learner.teach([{"x": 0}, {"x": 1}], ["ok", "fraud"])
    for start in range(0, 600, 50):
        rows = range(start, start + 50)
        learner.observe([{"x": 1, "fraud_score": stray if n == 300 else usual(n)} for n in rows])
    assert learner.task.classes == ["ok", "fraud"]
