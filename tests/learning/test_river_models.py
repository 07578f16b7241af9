import math

import numpy as np
import pytest
from river import linear_model, multiclass, naive_bayes, preprocessing

from streamal import ActiveLearner
from streamal.errors import SettingsError
from streamal.messages import Label
from tests.learning.streams import (
    Clock,
    Replica,
    Scripted,
    accuracy,
    blobs,
    doubts,
    feed,
    scripted,
    split,
)

SEEN = []


class Spy(Scripted):
    def learn_one(self, x, y):
        SEEN.append((x, y))


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("river.forest.AMFClassifier", {"n_estimators": 3}),
        ("tree.HoeffdingTreeClassifier", "grace_period=20"),
        ("river.linear_model.SoftmaxRegression", {}),
        ("river.naive_bayes:GaussianNB", {}),
    ],
)
def test_a_river_classifier_plugs_in_by_name(model, params):
    learner = ActiveLearner(model=model, model_params=params)
    learner.teach(*split(blobs(200)))
    assert accuracy(learner, blobs(200, seed=1)) > 0.9


def test_a_classifier_with_no_probabilities_is_served_by_its_class():
    learner = ActiveLearner(model=multiclass.OneVsOneClassifier(linear_model.LogisticRegression()))
    learner.teach(*split(blobs(200)))
    assert accuracy(learner, blobs(200, seed=1)) > 0.9


def test_a_river_regressor_gives_an_interval():
    rng = np.random.default_rng(0)
    examples = [{"x": x} for x in rng.normal(size=900).tolist()]
    truths = np.array([3 * row["x"] for row in examples]) + rng.normal(size=900)
    learner = ActiveLearner(task="regression", model="linear_model.LinearRegression")
    learner.teach(examples[:600], truths[:600])
    low, high = np.array([each.interval for each in learner.predict(examples[600:])]).T
    assert 0.88 < np.mean((low < truths[600:]) & (truths[600:] < high)) < 0.995


def test_a_factory_gets_the_flattened_fields_as_they_are():
    SEEN.clear()
    learner = ActiveLearner(model=f"{__name__}:Spy")
    learner.teach([{"id": "a1", "amount": 12.5, "card": {"country": "NL"}, "note": None}], ["ok"])
    assert SEEN == [({"amount": 12.5, "card.country": "NL"}, "ok")]


def test_a_two_class_estimator_scores_batches_as_it_scores_rows():
    learner = ActiveLearner(
        model=preprocessing.StandardScaler() | linear_model.LogisticRegression()
    )
    learner.teach(*split(blobs(200, classes=("no", "yes"))))
    rows = blobs(50, seed=1, classes=("no", "yes"))
    one_by_one = np.vstack([learner.predict([row]).probabilities for row in rows])
    assert np.allclose(learner.predict(rows).probabilities, one_by_one)
    assert accuracy(learner, rows) > 0.9


def test_an_estimator_that_comes_trained_predicts_at_once_and_is_left_unchanged():
    estimator = naive_bayes.GaussianNB()
    for example, label in zip(*split(blobs(100)), strict=True):
        estimator.learn_one(example, label)
    learner = ActiveLearner(model=estimator)
    assert accuracy(learner, blobs(100, seed=1)) > 0.9
    learner.teach(*split(blobs(10, seed=2)))
    assert sum(estimator.class_counts.values()) == 100


@pytest.mark.parametrize("fault", ["nan", "zeros", "raise"])
def test_rows_that_the_model_fails_on_are_counted_and_set_aside(fault):
    learner = scripted(budget="10%", audit_share=0)
    learner.teach([{"doubt": 0.5}], ["a"])
    rows = doubts(np.random.default_rng(0).random(1000))
    for row in rows[::100]:
        row["fault"] = fault
    asked = feed(learner, rows)
    assert learner.stats.model_failures == 10
    assert len(asked) == 100
    assert min(query.example["doubt"] for query in asked) > 0.6
    assert learner.predict(rows[:2]).values == [None, "a"]


def test_a_label_that_the_model_fails_on_is_set_aside_on_replay_too():
    learner = Replica(Clock())
    examples = [{"doubt": 0.5, "fault": "learn"}, {"doubt": 0.1}]
    learner.record(
        labels=[Label(id=c, label=c, example=x) for c, x in zip("ab", examples, strict=True)]
    )
    restarted = learner.restarted()
    for each in (learner, restarted):
        assert (each.stats.labels_learned, each.stats.labels_set_aside) == (1, 1)


@pytest.mark.parametrize("model", ["gp", "linear_model.SoftmaxRegression"])
@pytest.mark.parametrize("poison", [math.nan, math.inf, 1e200, None])
def test_one_wild_value_leaves_the_clean_rows_unaffected(model, poison):
    learner = ActiveLearner(model=model)
    learner.teach([{"x": poison, "y": 1.0}], ["a"])
    learner.teach(*split(blobs(200)))
    assert accuracy(learner, blobs(200, seed=1)) > 0.95


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "forest.Nothing"}, "cannot load model forest.Nothing"),
        ({"model": "nowhere:build"}, "No module named 'nowhere'"),
        ({"model": "forest.AMFClassifier", "model_params": "trees=3"}, "trees"),
        ({"model": "linear_model.LinearRegression"}, "not a River classifier"),
        ({"model": "naive_bayes.GaussianNB", "task": "regression"}, "not a River regressor"),
        ({"model": "linear_model.LogisticRegression", "classes": "a,b,c"}, "two classes"),
        ({"budget": "lots"}, "setting budget: 'lots' is not a share"),
        ({"budget": 5}, "not a share"),
        ({"budget": "5/fortnight"}, "'fortnight' is not"),
        ({"bugdet": 0.1}, r"unknown setting bugdet \(did you mean budget\?\)"),
        ({"classes": "a,b", "class_of_interest": "c"}, "'c' is not one of the classes"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(SettingsError, match=message):
        ActiveLearner(**settings)


TRAINED = naive_bayes.GaussianNB()
TRAINED.learn_one({"x": 1.0}, "a")


def test_a_name_may_be_that_of_an_object_which_is_left_unchanged():
    learner = ActiveLearner(model=f"{__name__}:TRAINED")
    learner.teach(*split(blobs(200)))
    assert accuracy(learner, blobs(200, seed=1)) > 0.9
    assert sum(TRAINED.class_counts.values()) == 1
