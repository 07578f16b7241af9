import doctest
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import base

from streamal import ActiveLearner, GPClassifier
from streamal.errors import InputError
from streamal.learning import learner as core
from streamal.messages import Label, Query
from tests.learning.streams import Clock, Replica, accuracy, blobs, doubts, feed, scripted, split


class Tally(base.Classifier):
    """Predicts the share of each class among all that it was taught for the row's `slot`."""

    def __init__(self):
        self.taught = []

    def learn_one(self, x, y):
        self.taught.append((x["slot"], y))

    def predict_proba_one(self, x):
        labels = [y for slot, y in self.taught if slot == x["slot"]]
        return {y: labels.count(y) / len(labels) for y in labels}


def query(id, example, at=0.0):
    fields = {"prediction": None, "probabilities": {}, "score": 0, "reason": "margin"}
    return Query(id=id, example=example, asked_at=at, expires_at=at + 100, **fields)


def test_the_example_in_the_docstring_runs():
    assert doctest.testmod(core) == (0, 3)


SLOTS = "pqr"
EVENTS = st.tuples(st.sampled_from(SLOTS), st.sampled_from(["ask", "a", "b", None, "idle"]))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(EVENTS, max_size=25))
def test_the_model_knows_each_last_answer_once_in_any_order(events):
    replica = Replica(clock := Clock(1.0), model=Tally())
    asked, answers = set(), {}
    for slot, event in events:
        clock.now += 1
        if event == "ask":
            asked.add(slot)
            replica.record([query(slot, {"slot": slot + "!"})])
        elif event == "idle":
            if work := replica.loop.trainer.due_work(clock.now):
                work.run()
                work.apply()
        else:
            answers[slot] = event
            replica.record(labels=[Label(id=slot, label=event)])
    replica.loop.fit(clock.now)
    standing = {slot: answers[slot] for slot in asked if answers.get(slot)}
    assert replica.stats.labels_learned == len(standing)
    for slot, label in standing.items():
        assert replica.predict({"slot": slot + "!"}).probabilities[label] == 1
    assert {each.id for each in replica.loop.queue(9, (), clock.now)} == asked - standing.keys()


def test_the_old_model_keeps_scoring_until_corrections_pause():
    replica = Replica(clock := Clock(), model=Tally())
    for label in ("a", "b"):
        replica.record(labels=[Label(id="p", label=label, example={"slot": 1})])
        replica.work()
        assert replica.predict({"slot": 1}).prediction == "a"
    clock.now += 1
    replica.work()
    assert replica.predict({"slot": 1}).probabilities["b"] == 1


def test_labels_that_come_during_a_rebuild_are_learned_once():
    replica, slots = Replica(clock := Clock(), model=Tally()), itertools.count()

    def teach(count, label="a"):
        rows = ({"slot": next(slots)} for _ in range(count))
        replica.record(labels=[Label(id=row["slot"], label=label, example=row) for row in rows])

    teach(300)
    replica.record(labels=[Label(id=0, label="b")])
    clock.now += 1
    step = replica.loop.trainer.due_work(clock.now)
    teach(100, "b")
    assert replica.predict({"slot": 0}).prediction == "a"
    step.run()
    teach(5, "b")
    step.apply()
    replica.work()

    assert (replica.stats.labels_learned, replica.stats.relearning) == (405, False)
    assert replica.stats.model_version == replica.restarted(Tally()).stats.model_version
    assert replica.predict({"slot": 0}).prediction == "b"


def test_a_repeat_changes_nothing():
    learner = ActiveLearner()
    examples, labels = split(blobs(30))
    learner.teach(examples * 2, labels * 2)
    before = learner.stats
    learner.teach(examples * 2, labels * 2)
    assert learner.stats == before
    assert before.labels_learned == 60


def test_teaching_again_does_not_undo_a_correction():
    learner = ActiveLearner(model=Tally())
    learner.teach([{"id": "p", "slot": 1}], ["a"])
    learner.label("p", "b", labeler="reviewer")
    learner.teach([{"id": "p", "slot": 1}], ["a"])
    assert learner.predict([{"slot": 1}]).values == ["b"]


def test_a_labelers_retraction_restores_the_answer_before_it():
    learner = ActiveLearner(model=Tally())
    learner.teach([{"id": "p", "slot": 1}], ["a"])
    for label in ("b", None, None):
        learner.label("p", label, labeler="careless")
    assert learner.predict([{"slot": 1}]).values == ["a"]
    learner.label("p", None)
    assert learner.stats.labels_learned == 0


@pytest.mark.parametrize(
    ("answers", "standing"),
    [
        ([("a", {"labeled_at": 50}), ("b", {"labeled_at": 40})], "a"),
        ([("a", {"labeled_at": 4e9}), ("b", {"labeled_at": 150})], "b"),
        ([("a", {"source": "outcome"}), ("b", {})], "a"),
        ([("a", {}), ("b", {"source": "machine"})], "a"),
    ],
)
def test_the_answer_of_the_highest_rank_that_was_given_last_stands(answers, standing):
    now = [0.0]
    learner = ActiveLearner(model=Tally(), clock=lambda: now[0])
    [asked] = learner.ask([{"id": "1", "slot": "p"}])
    for (label, fields), labeler in zip(answers, ("ann", "bo"), strict=True):
        now[0] += 100
        learner.learn([Label(id=asked.id, label=label, labeler=labeler, **fields)])
    assert learner.predict({"slot": "p"}).values == [standing]


def test_a_reused_id_is_another_item_and_a_redelivery_is_not():
    learner = scripted(budget=1)
    first, second = {"id": 7, "doubt": 0.1}, {"id": "7", "doubt": 0.2}
    assert [each.id for each in feed(learner, [first, first])] == ["7"]
    learner.label(7, "a")
    (other,) = feed(learner, [first, second, second])
    assert other.id.startswith("7~")
    assert [each.id for each in learner.queue()] == [other.id]


def test_one_class_in_any_spelling_and_then_a_third():
    learner = ActiveLearner()
    learner.teach([{"x": x} for x in (0.1, 0.2, 0.3, 5.0)], [1, "1", 1.0, np.int64(0)])
    assert learner.task.classes == ["1", "0"]
    learner.teach([{"x": -9.0 - x / 10} for x in range(4)], [2] * 4)
    assert learner.predict([{"x": -9.2}]).values == ["2"]


def test_declared_classes_forgive_spelling_and_refuse_a_stranger_by_name():
    learner = ActiveLearner(classes="fraud,ok")
    learner.teach([{"x": 1.0}], ["Fraud "])
    assert learner.predict([{"x": 1.0}]).values == ["fraud"]
    with pytest.raises(InputError, match=r"'spam' is not one of the classes \(fraud, ok\)"):
        learner.teach([{"x": 2.0}, {"x": 3.0}], ["ok", "spam"])
    assert learner.stats.labels_learned == 1


def test_renamed_and_merged_classes_keep_their_labels():
    before = Replica(Clock(), model=GPClassifier(), classes="")
    rows = enumerate(zip(*split(blobs(60)), strict=True))
    before.record(labels=[Label(id=id, label=label, example=row) for id, (row, label) in rows])
    after = before.restarted(GPClassifier(), classes="left,a", class_aliases="b=left,c=left")
    assert after.stats.labels_learned == 60
    assert [after.predict({"x": -2, "y": y}).prediction for y in (2, -2)] == ["left", "left"]


@pytest.mark.parametrize("label", ["high", True, "nan", 1e200])
def test_regression_refuses_what_is_not_a_number(label):
    with pytest.raises(InputError, match="is not a number"):
        ActiveLearner(task="regression").teach([{"x": 1}], [label])


def test_the_label_field_is_neither_learned_from_nor_shown():
    rows = blobs(300)
    learner = ActiveLearner(budget="20%")
    asked = feed(learner, rows)
    assert not any("label" in each.example for each in asked)
    learner.teach(rows, [row["label"] for row in rows])
    mislabelled = [row | {"label": "a"} for row in rows]
    assert learner.predict(mislabelled).values == learner.predict(rows).values
    assert accuracy(learner, blobs(200, seed=1)) > 0.95


def test_the_queue_is_best_first_and_mixes_in_audits_with_the_prediction_hidden():
    learner = scripted(budget="20%", audit_share=0.25)
    asked = feed(learner, doubts(np.random.default_rng(0).random(2000)))
    queue = learner.queue(1000)
    assert sorted(each.id for each in queue) == sorted(each.id for each in asked)
    assert [each.score for each in queue] == sorted((each.score for each in queue), reverse=True)
    audits = [each for each in queue[:100] if each.reason == "audit"]
    assert 15 <= len(audits) <= 35
    assert {(each.prediction, len(each.probabilities)) for each in audits} == {(None, 0)}
    assert "probability" not in audits[0].model_dump_json()


def test_old_history_does_not_override_the_present():
    clock = Clock()
    learner = ActiveLearner(clock=clock)
    swap = {"a": "b", "b": "a"}
    present, past = (split(blobs(150, seed, ("a", "b"))) for seed in (0, 1))
    learner.teach(*present)
    now = learner.pipeline.clock.now
    learner.learn(
        Label(id=f"old{row}", label=swap[label], example=example, seen_at=clock.now - 1e7)
        for row, (example, label) in enumerate(zip(*past, strict=True))
    )
    assert learner.pipeline.clock.now == now
    assert accuracy(learner, blobs(200, 2, ("a", "b"))) > 0.9


def test_a_quiet_holiday_changes_no_prediction():
    clock = Clock()
    learner = ActiveLearner(clock=clock)
    learner.teach(*split(blobs(60)))
    probe, _ = split(blobs(20, seed=1))
    before = learner.predict(probe).probabilities
    clock.now += 30 * 86400
    learner.idle()
    assert np.array_equal(learner.predict(probe).probabilities, before)


def test_chosen_examples_are_asked_once_and_outside_the_budget():
    learner = scripted(budget="10%")
    chosen = [{"doubt": 0.25}, {"id": "mine", "doubt": 0.5}]
    assert [each.reason for each in learner.ask(chosen)] == ["chosen", "chosen"]
    assert learner.ask(chosen) == []
    assert [each.example for each in learner.queue(without=["mine"])] == chosen[:1]
    assert len(feed(learner, doubts(np.linspace(0, 1, 100)))) == 10


def test_spellings_of_a_class_are_one_unless_declared_apart():
    learner = ActiveLearner()
    learner.teach([{"x": x} for x in range(4)], ["caf\u00e9", "cafe\u0301", "CAF\u00c9.", "ok"])
    assert learner.task.classes == ["caf\u00e9", "ok"]
    letters = ActiveLearner(classes="A,a,B").task
    assert [letters.resolve(label) for label in "Aab"] == ["A", "a", "B"]


def test_an_example_dated_in_the_future_does_not_stop_the_clock():
    clock = Clock()
    learner = ActiveLearner(clock=clock)
    learner.learn([Label(id="odd", label="a", example={"x": 0.5}, seen_at=clock.now + 1e8)])
    learner.teach([{"x": x} for x in range(10)], ["b", "a"] * 5)
    assert learner.pipeline.clock.now == 11


@pytest.mark.parametrize("moment", ["0001-01-01T00:00+01:00", "9999-12-31T23:59:59Z", "noon"])
def test_a_time_that_could_not_be_written_back_is_refused(moment):
    with pytest.raises(ValueError, match="labeled_at"):
        Label(id="a", label="b", labeled_at=moment)
