"""`ActiveLearner.evaluate` and `review`."""

import numpy as np
import pytest
from river import base

from streamal import ActiveLearner
from streamal.errors import InputError
from streamal.messages import Label
from tests.learning.streams import Clock, batches, blobs, feed, split

KINDS = 60


class Memory(base.Classifier):
    """Knows the kinds that it has been taught and no others, so it improves fast."""

    def __init__(self):
        self.labels = {}

    def learn_one(self, x, y):
        self.labels[x["kind"]] = y

    def predict_proba_one(self, x):
        return {self.labels.get(x["kind"], "unknown"): 1.0}


def kinds(count, seed, among=KINDS):
    drawn = np.random.default_rng(seed).uniform(0, among, count).tolist()
    return [{"id": f"{seed}-{row}", "kind": int(x), "x": x} for row, x in enumerate(drawn)]


def parity(query):
    return "ab"[query.example["kind"] % 2]


def memorising(**settings):
    defaults = {"classes": "unknown,a,b", "budget": "50%", "audit_share": 0.5, "strategy": "random"}
    return ActiveLearner(model=Memory(), clock=Clock(), **defaults | settings)


def true_accuracy(learner):
    said = learner.predict([{"kind": kind} for kind in range(KINDS)]).values
    return np.mean([each != "unknown" for each in said])


def test_the_interval_covers_a_model_that_improves_fast_and_a_large_gain_is_forecast():
    covered, served, forecasts, gains = [], [], [], []
    for seed in range(20):
        feed(learner := memorising(seed=seed), kinds(160, seed), 20, parity)
        evaluation, truth = learner.evaluate(), true_accuracy(learner)
        covered.append(evaluation.estimate.low <= truth <= evaluation.estimate.high)
        served.append(truth <= learner.monitor.quality.report().accuracy.high)
        feed(learner, kinds(160, 100 + seed), 20, parity)
        if evaluation.doubling_gain:
            forecasts.append(evaluation.doubling_gain.value)
            gains.append(true_accuracy(learner) - truth)
    assert len(forecasts) >= 17
    assert np.mean(covered) >= 0.9
    assert np.mean(served) < 0.5
    # These errors fall exponentially, faster than the forecast assumes, so it comes out low.
    assert 1 / 3 < np.mean(forecasts) / np.mean(gains) < 1.5


def test_little_is_expected_of_more_labels_once_the_curve_is_flat():
    feed(learner := memorising(), kinds(400, 0, among=4), 20, parity)
    evaluation = learner.evaluate()
    assert [point.labels for point in evaluation.curve] == [
        evaluation.labels // part for part in (8, 4, 2, 1)
    ]
    assert evaluation.doubling_gain.value < 0.005


def test_audit_items_from_before_a_drift_do_not_grade_todays_model():
    feed(learner := memorising(), kinds(300, 0, among=4), 20, parity)
    feed(learner, kinds(200, 1, among=4), 20, lambda query: "ba"[query.example["kind"] % 2])
    assert learner.evaluate().estimate.value > 0.95


def test_a_machine_grades_nothing():
    learner = memorising()
    for batch in batches(kinds(200, 0), 20):
        queries = learner.observe(batch).queries
        learner.learn(Label(id=each.id, label=parity(each), source="machine") for each in queries)
    with pytest.raises(InputError, match="from people or outcomes"):
        learner.evaluate()


def test_an_audit_item_is_reviewed_only_if_its_labelers_disagree():
    learner = memorising()
    asked = feed(learner, kinds(200, 0, among=4), 20, parity)
    audit, disputed = [each for each in asked if each.audit][:2]
    other = next(each for each in asked if not each.audit)
    for query, labeler in [(audit, None), (other, None), (disputed, "ann")]:
        learner.label(query.id, "unknown", labeler)
    listed = {each.id for each in learner.review(100)}
    assert listed & {audit.id, other.id, disputed.id} == {other.id, disputed.id}


def test_labels_from_before_a_drift_are_not_taken_for_wrong():
    learner = ActiveLearner(budget="60%", strategy="random", audit_share=0)
    examples, _ = split(blobs(400, classes=("a", "b")))
    for part, names in [(examples[:200], "ab"), (examples[200:], "ba")]:
        feed(learner, part, answer=lambda query, names=names: names[query.example["x"] > 0])
    assert len(learner.review(1000)) < 25


@pytest.mark.parametrize(
    ("task", "label", "wrong"),
    [
        ("regression", lambda row: row["x"], 50),
        ("multilabel", lambda row: [name for name in "xy" if row[name] > 0], ["y"]),
    ],
)
def test_taught_labels_of_other_tasks_are_graded_and_reviewed(task, label, wrong):
    examples, _ = split(blobs(90))
    learner, odd = ActiveLearner(task=task), {"id": "odd", "x": 3.0, "y": -1.0}
    learner.teach([*examples, odd], [*map(label, examples), wrong])
    version, evaluation = learner.pipeline.version, learner.evaluate({"exclude_fields": "x,y"})
    assert (evaluation.graded_on, evaluation.against.verdict) == ("labels", "worse")
    assert learner.review(1)[0].id == "odd"
    assert learner.pipeline.version == version
