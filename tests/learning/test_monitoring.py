from collections import deque

import numpy as np
import pytest
from river import base

from streamal import ActiveLearner
from streamal.learning.tasks import build_task
from streamal.learning.tasks.estimates import error_estimate
from streamal.messages import Audit, Label, Query
from tests.learning.streams import (
    Clock,
    Replica,
    Scripted,
    batches,
    blobs,
    doubts,
    feed,
    scripted,
    split,
)


class Echo(base.Regressor):
    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x["doubt"]


def answer_late_and_in_part(learner, examples, truths, rng, clock):
    """Three in ten are never answered, and the others up to five batches late."""
    waiting = deque([] for _ in range(6))
    for batch in batches(examples, 200):
        clock.now += 1
        for query in learner.observe(batch).queries:
            if rng.random() < 0.7:
                waiting[rng.integers(6)].append(Label(id=query.id, label=truths[int(query.id)]))
        learner.learn(waiting.popleft())
        waiting.append([])


def audited(task, seed):
    """Give the report, and the truth that it estimates. The queue is short, so weights vary."""
    rng, clock = np.random.default_rng(seed), Clock()
    doubt = rng.random(2000) ** 3
    examples = [{"id": str(row), "doubt": value} for row, value in enumerate(doubt.tolist())]
    options = {"budget": "10%", "audit_share": 0.6, "max_open_queries": 120, "seed": seed}
    if task == "regression":
        learner = ActiveLearner(model=Echo(), task=task, clock=clock, **options)
        learner.teach([{"doubt": 0.0}], [0.0])
        truths = (doubt + rng.normal(size=2000) * (0.2 + doubt)).tolist()
        truth = np.mean(np.abs(truths - doubt))
    else:
        learner = scripted(clock=clock, **options)
        truths = ["b" if wrong else "a" for wrong in rng.random(2000) < doubt / 2]
        truth = truths.count("a") / 2000
    answer_late_and_in_part(learner, examples, truths, rng, clock)
    return learner.monitor.quality.report(), truth


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_interval_covers_the_truth_with_late_and_missing_answers(task):
    covered, misses, widths = [], [], []
    for seed in range(60):
        report, truth = audited(task, seed)
        if estimate := report.accuracy or report.mean_absolute_error:
            covered.append(estimate.low <= truth <= estimate.high)
            misses.append(estimate.value / truth - 1)
            widths.append(estimate.high - estimate.low)
    assert len(covered) >= 54
    assert np.mean(covered) >= 0.95
    assert abs(np.mean(misses)) < 0.04
    # Nearly half of the answers are missing, and the interval allows for their being the hard ones.
    assert np.median(widths) < {"classification": 0.5, "regression": 0.75}[task]


def test_the_report_has_classes_counts_and_the_response_rate():
    report, _ = audited("classification", 0)
    assert report.answered == report.accuracy.count < report.asked
    assert 0.4 < report.response_rate < 0.8
    assert report.classes["a"].recall.value == 1
    assert report.classes["b"].recall is None  # the unanswered items could all be of this class
    assert report.classes["a"].precision.value == pytest.approx(report.accuracy.value, abs=0.05)
    assert report.classes["b"].precision is None
    assert report.history


def test_the_history_has_the_newest_answers_while_labelers_are_behind():
    replica = Replica(Clock(), budget="100%", audit_share=1)
    replica.record(labels=[Label(id="first", label="a", example={"doubt": 0.1})])
    replica.record(queries := replica.observe(doubts(np.full(60, 0.1))))
    answers = zip(queries, "a" * 20 + "b" * 10, strict=False)
    replica.record(labels=[Label(id=query.id, label=label) for query, label in answers])
    assert [point.value for point in replica.loop.monitor.quality.report().history] == [1, 1, 0]


def test_a_change_of_classes_keeps_the_share_that_was_served_as_confident():
    replica = Replica(Clock(), budget="50%", audit_share=1, max_error="10%")
    replica.record(labels=[Label(id="first", label="a", example={"doubt": 0.1})])
    for start in (0, 200):
        replica.record(queries := replica.observe(doubts(np.arange(200) % 7 / 700, start)))
        replica.record(labels=[Label(id=query.id, label="a") for query in queries])
    assert (share := replica.stats.confidence.share) == pytest.approx(0.5)
    settings = replica.loop.settings.model_copy(update={"classes": ("a", "b", "c")})
    replica.loop.change_classes(settings, build_task(settings))
    assert replica.stats.confidence.share == share


def test_audits_that_test_a_limit_do_not_make_a_rare_class_seem_common():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    truths = np.where(x + 0.5 * rng.normal(size=3000) > 2.2, "fraud", "ok")
    rows = [{"id": str(row), "x": each} for row, each in enumerate(x.tolist())]
    learner = ActiveLearner(
        classes="ok,fraud", class_of_interest="fraud", min_precision="60%", budget="10%"
    )
    asked = set()
    for batch in batches(rows, 200):
        for query in learner.observe(batch).queries:
            learner.label(query.id, truths[int(query.id)])
            asked.add(query.id)
    rest = [row for row in rows if row["id"] not in asked]
    learner.learn(
        [
            Label(id=row["id"], label=truths[int(row["id"])], example=row, source="outcome")
            for row in rest
        ]
    )
    assert learner.predict(rows).interest.mean() < 1.5 * np.mean(truths == "fraud")


def test_quality_survives_a_restart_and_follows_a_retraction():
    replica = Replica(Clock(), budget="50%", audit_share=1)
    replica.record(queries := replica.observe(doubts(np.arange(100) / 200)))
    audits = [query.id for query in queries if query.audit]
    replica.record(labels=[Label(id=id, label="a") for id in audits])
    replica.record(labels=[Label(id=audits[0], label=None)])
    report = replica.loop.monitor.quality.report()
    assert replica.restarted().loop.monitor.quality.report() == report
    assert report.answered == len(audits) - 1


@pytest.mark.parametrize(
    ("model", "right", "wrong", "expected"), [(Scripted(), "a", "b", 0.9), (Echo(), 0.0, 1.0, 0.1)]
)
def test_an_audit_item_counts_for_as_many_examples_as_it_stands_for(model, right, wrong, expected):
    """The model is wrong on a tenth of the stream, which is audited nine times as densely."""
    task = {"classes": "", "task": "regression"} if isinstance(model, Echo) else {}
    replica = Replica(Clock(), model=model, **task)
    for id in range(100):
        audit = Audit(prediction=right, probability=0.09 if id % 2 else 0.01)
        times = {"asked_at": 1e9 + id, "expires_at": 2e9}
        fields = {"prediction": None, "probabilities": {}, "score": 0, "reason": "audit"}
        query = Query(id=id, example={"doubt": id}, audit=audit, **fields, **times)
        replica.record([query], [Label(id=id, label=wrong if id % 2 else right)])
    report = replica.loop.monitor.quality.report()
    estimate = report.accuracy or report.mean_absolute_error
    assert estimate.value == pytest.approx(expected)
    assert estimate.high - estimate.low > 0.13  # as for 61 items of equal weight, not 100


def test_audit_items_drawn_before_there_was_a_model_grade_nothing():
    examples, labels = split(blobs(4000, spread=0.5))
    rows = [{"id": str(row), **example} for row, example in enumerate(examples)]
    learner = ActiveLearner(budget="10%", audit_share=0.3)
    asked = feed(learner, rows[:2000])
    learner.learn(Label(id=query.id, label=labels[int(query.id)]) for query in asked)
    assert sum(query.reason == "audit" for query in asked) > 30
    assert learner.monitor.quality.report().accuracy is None

    feed(learner, rows[2000:], answer=lambda query: labels[int(query.id)])
    assert learner.monitor.quality.report().accuracy.value > 0.95


def test_a_row_that_a_trained_model_fails_on_is_a_miss():
    learner = scripted(budget="50%", audit_share=1)
    learner.teach([{"doubt": 0.1}], ["a"])
    rows = [row | {"fault": "raise"} for row in doubts(np.linspace(0, 1, 100))]
    feed(learner, rows, answer=lambda query: "a")
    assert learner.monitor.quality.report().accuracy.value == 0


def drift_after(shift=0.0, error_rate=0.05):
    rng, learner = np.random.default_rng(0), scripted(budget="5%", audit_share=1)
    for step in range(200):
        is_late = step >= 100
        rows = [{"doubt": 0.2, "size": size + shift * is_late} for size in rng.normal(size=100)]
        wrong = error_rate if is_late else 0.05
        learner.learn(
            Label(id=query.id, label="b" if rng.random() < wrong else "a")
            for query in learner.observe(rows).queries
        )
    return learner.monitor.drift.report()


def test_a_steady_stream_shows_no_drift():
    assert drift_after().latest == []


def test_a_moved_input_is_named():
    (event,) = drift_after(shift=1.5).latest
    assert (event.source, event.fields) == ("inputs", ["size"])


def test_rising_errors_are_a_drift():
    report = drift_after(error_rate=0.5)
    assert report.errors >= 1
    assert report.inputs == 0


def test_an_error_has_a_finite_interval_when_one_audit_item_outweighs_the_rest():
    estimate = error_estimate(np.array([0.0, 5.0]), np.array([1e4, 1.0]))
    assert estimate.low <= estimate.value <= estimate.high < np.inf
