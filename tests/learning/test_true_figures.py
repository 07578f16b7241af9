"""Every interval covers the truth in nine runs of ten, or a reason stands in its place."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from river import base

from benchmarks.deployments import SCENARIOS, Deployment, replay
from streamal.config.learner import LearnerSettings
from streamal.learning.labels.audits import AuditRecord, AuditSample
from streamal.learning.tasks import build_task

TASK = build_task(LearnerSettings(classes="a,b"))


def audited(seed, *, unanswered=lambda doubt, is_wrong: 0, mistakes=0, chance=lambda doubt: 0.1):
    """About 300 audit items of a model that knows how often it is wrong, and its accuracy."""
    rng = np.random.default_rng(seed)
    doubts = 0.6 * rng.random(3000) ** 3
    is_wrong, records = rng.random(3000) < doubts, []
    mean = 1 - doubts.mean()
    for row in np.flatnonzero(rng.random(3000) < chance(doubts)):
        doubt, truth = doubts[row], "ab"[(row + is_wrong[row] + (rng.random() < mistakes)) % 2]
        truth = None if rng.random() < unanswered(doubt, is_wrong[row]) else truth
        records.append(AuditRecord(row, chance(doubt), "ab"[row % 2], truth, 1 - doubt, mean))
    return records, 1 - is_wrong.mean()


@pytest.mark.parametrize(
    ("habits", "least_shown", "widest"),
    [
        ({}, 1, 0.1),
        ({"chance": lambda doubt: 0.2 - 0.3 * doubt}, 1, 0.15),
        ({"unanswered": lambda doubt, is_wrong: 0.6}, 0.9, 0.45),
        ({"unanswered": lambda doubt, is_wrong: is_wrong}, 1, 0.2),
        ({"unanswered": lambda doubt, is_wrong: doubt > 0.2}, 1, 0.45),
        ({"mistakes": 0.1}, 1, 0.22),
    ],
    ids=["all", "unequal chances", "behind", "skips errors", "skips doubts", "mistakes"],
)
def test_the_interval_allows_for_what_labelers_do(habits, least_shown, widest):
    runs = [audited(seed, **habits) for seed in range(80)]
    shown = [
        (found, truth) for each, truth in runs if (found := AuditSample(each, TASK).estimate())
    ]
    assert len(shown) >= least_shown * len(runs)
    assert np.mean([found.low <= truth <= found.high for found, truth in shown]) >= 0.9
    assert np.mean([found.high - found.low for found, _ in shown]) < widest


def test_the_models_confidence_narrows_the_interval():
    def width(records):
        found = AuditSample(records, TASK).estimate()
        return found.high - found.low

    runs = [audited(seed)[0] for seed in range(20)]
    plain = [[each._replace(mean_confidence=each.confidence) for each in run] for run in runs]
    assert sum(map(width, runs)) < 0.92 * sum(map(width, plain))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda each: each.confidence > 0.95, "the model's confidence"),
        (lambda each: each.prediction == "a" and each.at % 4, "class"),
        (lambda each: each.at < 1500, "the later ones have none"),
        (lambda each: each.at < 10, "too few"),
    ],
)
def test_answers_that_do_not_stand_for_the_stream_give_a_reason(change, cause):
    records = [each if change(each) else each._replace(truth=None) for each in audited(0)[0]]
    assert (sample := AuditSample(records, TASK)).estimate() is None
    assert cause in sample.reason


class Centres(base.Classifier):
    """The nearest class mean, which follows a drift. It is much quicker than the default model."""

    def __init__(self):
        self.means, self.counts = {}, {}

    @property
    def _multiclass(self):
        return True

    def learn_one(self, x, y):
        self.counts[y] = count = min(self.counts.get(y, 0) + 1, 20)
        pairs = zip(self.means.get(y, (0, 0, 0)), _point(x), strict=True)
        self.means[y] = [mean + (value - mean) / count for mean, value in pairs]

    def predict_proba_one(self, x):
        odds = {y: math.exp(-(math.dist(mean, _point(x)) ** 2)) for y, mean in self.means.items()}
        return {y: each / sum(odds.values()) for y, each in odds.items()}


def _point(x):
    return x["w"], x["x"], x["y"]


def short(name):
    """A drift keeps its length, as no figure can show one that began a few audit items ago."""
    scenario = SCENARIOS[name]
    return scenario if scenario.drifts else replace(scenario, rows=2000, test_rows=5000)


def test_whole_deployments_show_true_figures():
    tables = {
        name: replay(short(name), [seed], model=Centres(), audit_share=0.4)
        for seed, name in enumerate(SCENARIOS)
        if name != "Regression"
    }
    table = pd.concat(tables, names=["scenario"])
    figures = table.groupby("figure")[["shown", "covered"]].mean()
    assert figures.covered.min() >= 0.9, figures
    assert figures.shown[["as served", "today"]].min() >= 0.75, figures
    assert figures.shown[["precision", "recall", "av. precision"]].min() >= 0.3, figures


def test_chargebacks_alone_give_recall_but_no_accuracy():
    run = Deployment(short("The same, and labelers stop"), 0, model=Centres(), audit_share=0.1)
    shown = {name for name, estimate, _ in run.figures() if estimate}
    assert shown == {"recall", "flagged"}
    evaluation = run.learner.evaluate()
    assert (evaluation.graded_on, evaluation.estimate.count <= 25) == ("labels", True)


def test_late_outcomes_do_not_push_the_stream_out_of_the_latest_rows():
    deployment = Deployment(SCENARIOS["Outcomes of both classes"], seed=0)
    deployment.run_until(1000)
    assert [id for id, _ in deployment.learner.holdout().recent] == list(map(str, range(1000)))
