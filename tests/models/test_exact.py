"""Stacking, change points, and the time and weight of labels, against answers that are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from streamal.config.model import DefaultParams
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.labels.answers import Answer
from streamal.learning.labels.items import Item
from streamal.learning.models import stacking
from streamal.learning.models.calibration import Calibration
from streamal.learning.models.gp.change_points import latest_change
from streamal.learning.models.gp.kernel import CLASS_PRIOR, Kernel
from streamal.learning.models.gp.space import Space
from streamal.learning.models.labels import Choice, Labels
from streamal.learning.models.sampling import Clock, Weighing, choice_of
from streamal.messages import Audit, Query


def test_the_weights_for_classes_are_the_likeliest():
    rng = np.random.default_rng(0)
    logits, counts = rng.normal(size=(3, 400, 4)), rng.uniform(0.5, 1, 400)
    classes = (3 * logits[0] + 0.5 * logits[1] + rng.gumbel(size=(400, 4))).argmax(axis=1)
    centre = np.array([4 * 0.8, 0.1, 0.1])
    deviations = np.array([4 * stacking.PROCESS_DEVIATION, *[stacking.OTHERS_DEVIATION] * 2])

    def loss(weights):
        logs = log_softmax(np.tensordot(weights, logits, 1), axis=1)[range(400), classes]
        return -counts @ logs + np.square((weights - centre) / deviations).sum() / 2

    best = minimize(loss, centre, bounds=[(0.1 * each, None) for each in centre])
    found = stacking.softmax_stack(logits, classes, counts, own=4)
    assert found.weights == pytest.approx(best.x, abs=0.02)
    assert found.loss * counts.sum() == pytest.approx(best.fun, abs=0.05)


def test_values_with_like_and_independent_errors_are_averaged():
    errors = np.random.default_rng(0).normal(size=(4, 20_000))
    found = stacking.least_squares_stack(errors, np.ones(20_000))
    assert found.weights == pytest.approx([0.25] * 4, abs=0.01)
    assert found.narrowing == pytest.approx(0.5, abs=0.02)


def test_a_stale_prior_of_values_gets_its_offset():
    errors = np.random.default_rng(0).normal([[0], [-3]], [[5], [0.1]], (2, 500))
    found = stacking.least_squares_stack(errors, np.ones(500), priors=1)
    assert (found.weights[1], found.offset) == pytest.approx((1, 3), abs=0.03)


def test_modesty_about_close_calls_among_many_classes_makes_clear_cases_surer_too():
    def forecast(top):
        return np.r_[top, np.full(49, (1 - top) / 49)]

    shares, classes = np.array([forecast(0.1)] * 200), np.arange(200) % 5  # one in five is right
    calibration = Calibration.of_one_class(shares, classes, np.ones(200), 200)
    found = calibration(PredictiveDistribution(np.array([forecast(0.1), forecast(0.9)])))
    assert (found.probabilities[:, 0] > [0.14, 0.94]).all()


@pytest.mark.parametrize(("later", "expected"), [("swapped", 120), ("same", None), ("new", None)])
def test_a_change_point_is_where_the_labels_begin_to_contradict(later, expected):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(200, 2))
    numbers[:, 0] += np.sign(numbers[:, 0])
    classes, rows = 1 * (numbers[:, 0] > 0), FeatureMatrix.of(numbers)
    classes[120:] = {"swapped": 1 - classes, "same": classes, "new": 2 + classes}[later][120:]
    kernel = Kernel(Space.fit(rows, rng), CLASS_PRIOR)

    def locate(places):
        return kernel.space.locate(rows.take(places), 1.0 * places), np.eye(4)[classes[places]]

    assert latest_change(kernel, np.arange(200), locate, DefaultParams()) == (expected or -np.inf)


def item(reason=None, sources=("person",), at=0, sampled=False):
    audit = Audit(prediction=None, probability=0.1) if reason == "audit" else None
    facts = {"prediction": None, "probabilities": {}, "score": 0, "asked_at": 0, "expires_at": 1}
    query = reason and Query(id="a", example={}, reason=reason, audit=audit, **facts)
    answers = tuple(Answer("a", None, at, each, is_sampled=sampled) for each in sources)
    return Item("a", {}, at, query, answers)


@pytest.mark.parametrize(
    ("given", "choice"),
    [
        (item(), Choice.TAUGHT),
        (item("chosen"), Choice.TAUGHT),
        (item("disputed"), Choice.TAUGHT),
        (item("margin"), Choice.PICKED),
        (item("audit"), Choice.DRAWN),
        (item("audit", ["outcome"]), Choice.OUTCOME),
        (item("audit", ["person", "outcome"]), Choice.DRAWN),
        (item(None, ["outcome"], sampled=True), Choice.DRAWN),
    ],
)
def test_how_a_label_was_chosen(given, choice):
    assert choice_of(given) == choice


def labels(classes, **columns):
    classes = np.array(classes)
    rows = FeatureMatrix.of(np.empty((len(classes), 0)))
    return Labels.of(rows, 1.0 * classes[:, None], strata=classes, **columns)


@pytest.mark.parametrize(
    ("reasons", "classes", "times"),
    [
        ([None] * 4, [0, 1, 0, 1], [1, 2, 3, 4]),
        ([None] * 7, [0, 1, 1, 1, 1, 1, 0], [1, 1, 1, 1, 1, 1, 2]),
        (["margin", None, None, "margin"], [0, 1, 0, 1], [1, 1, 1, 2]),
    ],
)
def test_taught_labels_take_time_only_with_no_stream_and_in_no_order(reasons, classes, times):
    items = [item(reason, at=at) for at, reason in enumerate(reasons)]
    timed = Clock(1000).timed(labels(classes), items, [True] * len(items), np.inf)
    assert timed.times.tolist() == times


@pytest.mark.parametrize(("in_backlog", "delays"), [(False, [0, 1, 2, 3, 3, 3]), (True, [0] * 6)])
def test_a_delay_counts_the_labels_that_came_meanwhile_outside_a_backlog(in_backlog, delays):
    def answered(at):
        asked = item("margin", at=at)
        query = asked.query.model_copy(update={"asked_at": at, "in_backlog": in_backlog})
        return replace(asked, query=query, answers=(asked.answers[0]._replace(at=at + 35),))

    timed = Clock(1000).timed(labels([0] * 6), [*map(answered, range(0, 60, 10))], [True] * 6, 99)
    assert timed.delays.tolist() == delays


def test_a_delay_follows_from_the_order_of_events_and_not_from_their_pace():
    def delays(pace):
        def answered(at):
            asked = item("margin", at=pace(at))
            query = asked.query.model_copy(update={"asked_at": pace(at + 42)})
            answer = asked.answers[0]._replace(at=pace(at + 55))
            return replace(asked, query=query, answers=(answer,))

        items = [*map(answered, range(0, 100, 10))]
        return Clock(1000).timed(labels([0] * 10), items, [True] * 10, pace(200)).delays.tolist()

    assert delays(float) == delays(lambda at: 1.1**at)


@pytest.mark.parametrize("choice", [Choice.TAUGHT, Choice.OUTCOME])
def test_labels_of_one_class_count_as_a_dozen_in_all(choice):
    people, frauds = labels([0, 0, 1], choices=Choice.PICKED), labels([1] * 600, choices=choice)
    weighing = Weighing(12, np.zeros((4, 2))).after(people).after(frauds)
    assert weighing(frauds).weights.sum() == pytest.approx(12)
    assert weighing(frauds).is_surplus.all()
    assert weighing(people).weights.tolist() == [1, 1, 1]


def test_outcomes_of_both_classes_are_labels_like_any_other():
    outcomes = labels([0, 1] * 50, choices=Choice.OUTCOME)
    weighed = Weighing(12, np.zeros((4, 2))).after(outcomes)(outcomes)
    assert weighed.from_stream.all()
    assert weighed.weights.sum() == 100
