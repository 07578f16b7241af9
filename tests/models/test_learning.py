"""What users rely on from the default model and strategy, on streams made up here."""

import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import load_digits, make_moons

from streamal import ActiveLearner
from streamal.learning.evaluation.simulation import Simulation
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.acquisition import Capability
from streamal.learning.models.labels import Choice, Labels
from streamal.learning.models.likelihoods import Likelihood
from streamal.learning.models.stack import Stack
from streamal.learning.strategies.error_reduction import error_reduction


def rows(numbers):
    return FeatureMatrix.of(numbers, np.empty((len(numbers), 0), np.int64))


def examples(numbers):
    return [{f"x{column}": x for column, x in enumerate(row)} for row in numbers.tolist()]


def stream(numbers, labels):
    return [row | {"label": y} for row, y in zip(examples(numbers), labels.tolist(), strict=True)]


def blank(regression=False, seed=0, **params):
    return Stack(Likelihood("identity" if regression else "softmax"), seed, params)


def labels_of(features, targets, times, from_stream=True, **columns):
    choice = Choice.PICKED if from_stream else Choice.TAUGHT
    return Labels.of(features, 1.0 * targets[:, None], times=times, choices=choice, **columns)


def learn(model, *labels, **columns):
    model.learn(labels_of(*labels, **columns))
    model.refit()


def taught(numbers, targets, step, regression=False, from_stream=True, **params):
    model = blank(regression, **params)
    for at in range(0, len(numbers), step):
        part = np.arange(at, min(at + step, len(numbers)))
        learn(model, rows(numbers[part]), targets[part], part, from_stream)
    return model


def right(model, numbers, labels, tick):
    shares = model.predict(rows(numbers), tick).probabilities
    return np.mean(shares.argmax(axis=1) == labels)


def noisy_sides(count, seed=0):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(count, 4))
    return numbers, 3 * (numbers[:, 0] - numbers[:, 1] ** 2 / 2) > rng.logistic(size=count)


def test_chosen_labels_beat_random_ones_on_digits():
    digits = stream(*load_digits(return_X_y=True))

    def accuracy(strategy):
        return Simulation(budget=0.04, strategy=strategy).run(digits).summary()["accuracy"]

    assert accuracy("error_reduction") > max(accuracy("random") + 0.03, 0.75)


def test_unlabeled_rows_carry_a_few_labels_along_their_clusters():
    numbers, labels = make_moons(1000, noise=0.05, random_state=0)
    few = np.r_[np.flatnonzero(labels == 0)[:4], np.flatnonzero(labels == 1)[:4]]
    alone, helped = (taught(numbers[few], labels[few], 8) for _ in range(2))
    helped.observe(rows(numbers))
    helped.refit()
    assert right(helped, numbers, labels, 8) > right(alone, numbers, labels, 8)


def test_irrelevant_fields_are_tuned_out():
    numbers = np.random.default_rng(0).normal(size=(1200, 12))
    labels = numbers[:, 0] * numbers[:, 1] > 0
    assert right(taught(numbers[:200], labels[:200], 200), numbers[200:], labels[200:], 200) > 0.88


def test_probabilities_are_calibrated():
    numbers, labels = noisy_sides(6000)
    model = taught(numbers[:500], labels[:500], 500)
    shares = model.predict(rows(numbers[500:]), 500).probabilities[:, 1]
    gaps = np.bincount((10 * shares).astype(int), shares - labels[500:])
    assert np.abs(gaps).sum() / len(shares) < 0.05


def test_many_labels_take_bounded_memory_and_keep_a_rare_class_and_the_accuracy():
    numbers, labels = noisy_sides(22_000)
    labels = labels.astype(int)
    numbers[:8, 2:], labels[:8] = numbers[:8, 2:] / 4 + 5, 2
    accuracies, sizes = [], []
    for count in (300, 4000, 20_000):
        model = taught(numbers[:count], labels[:count], 4000, max_labels=3000)
        accuracies.append(right(model, numbers[-2000:], labels[-2000:], count))
        sizes.append(len(pickle.dumps(model)))
    assert accuracies[2] > max(accuracies) - 0.01
    assert sizes[2] < 1.3 * sizes[1]
    assert right(model, numbers[:8], 2, 20_000) > 0.7


@pytest.mark.parametrize(("before", "step"), [(300, 2), (1000, 500)])
def test_it_recovers_within_forty_labels_when_the_classes_swap(before, step):
    numbers = np.random.default_rng(0).normal(size=(before + 700, 3))
    labels = (numbers[:, 0] > 0) ^ (np.arange(len(numbers)) >= before)
    model, end = taught(numbers[:before], labels[:before], step), before + 40
    for part in np.split(np.arange(before, end), 20):
        learn(model, rows(numbers[part]), labels[part], part)
    assert right(model, numbers[end:], labels[end:], end) > 0.88


def test_history_sorted_by_class_is_no_reason_to_forget():
    numbers, labels = load_digits(return_X_y=True)
    order = np.argsort(labels[:400], kind="stable")
    learner = ActiveLearner()
    learner.teach(examples(numbers[order]), labels[order])
    assert (
        np.mean(learner.predict(examples(numbers[400:])).values == labels[400:].astype(str)) > 0.8
    )


@pytest.mark.parametrize("direction", [1, -1])
def test_history_sorted_by_its_value_is_no_trend(direction):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(500, 3))
    values = numbers @ [5, 3, -2] + rng.normal(size=500)
    order = np.argsort(direction * values[:400])
    learner = ActiveLearner(task="regression")
    learner.teach(examples(numbers[order]), values[order])
    assert np.abs(learner.predict(examples(numbers[400:])).values - values[400:]).mean() < 1.2


@pytest.mark.parametrize("regression", [False, True])
def test_copies_constant_fields_and_contradictions_give_the_average(regression):
    numbers, labels = np.tile([[0.0, 7.0], [1.0, 7.0]], (400, 1)), np.tile([0, 1, 0, 0], 200)
    distribution = taught(numbers, labels, 20, regression).predict(rows(numbers[:2]), 800)
    found = distribution.values if regression else distribution.probabilities[:, 1]
    assert found == pytest.approx([0, 0.5], abs=0.15)


def test_a_new_field_and_a_new_class_are_learned():
    learner, rng = ActiveLearner(), np.random.default_rng(0)
    old = examples(rng.normal(size=(100, 1)))
    learner.teach(old, ["up" if row["x0"] > 0 else "down" for row in old])
    for x, extra in rng.normal(size=(60, 2)).tolist():
        label = "new" if extra > 0.3 else "up" if x > 0 else "down"
        learner.teach([{"x0": x, "extra": extra}], [label])
    asked = [{"x0": 1.0, "extra": 1.5}, {"x0": 1.0, "extra": -1.0}, {"x0": -1.0}]
    assert learner.predict(asked).values == ["new", "up", "down"]


@pytest.mark.parametrize("settings", [{}, {"classes": "ok,fraud", "class_of_interest": "fraud"}])
def test_a_rare_class_with_no_label_yet_is_found(settings):
    rng = np.random.default_rng(0)
    numbers, is_fraud = rng.normal(size=(15_000, 6)), rng.random(15_000) < 0.002
    numbers[is_fraud, :3] += 3
    simulation = Simulation(budget=0.01, **settings)
    simulation.run(stream(numbers, np.where(is_fraud, "fraud", "ok")))
    fresh = rng.normal(size=(200, 6))
    fresh[:100, :3] += 3
    said = np.array(simulation.learner.predict(examples(fresh)).values) == "fraud"
    assert said[:100].mean() > 0.7
    assert said[100:].mean() < 0.05


def test_intervals_cover_and_one_wild_target_does_no_lasting_harm():
    rng = np.random.default_rng(0)
    numbers = rng.uniform(-2, 2, (3000, 3))
    values = 100 * np.sin(2 * numbers[:, 0]) + 50 * numbers[:, 1] + rng.normal(0, 10, 3000)
    values[0] = 1e25
    model = taught(numbers[:400], values[:400], 10, regression=True)
    distribution = model.predict(rows(numbers[400:]), 400)
    errors = np.abs(distribution.values - values[400:])
    assert errors.mean() < 15
    assert 0.92 < np.mean(errors < distribution.spread) < 0.985


def test_noiseless_values_are_interpolated():
    numbers = np.random.default_rng(0).uniform(size=(25, 2))
    values, model = np.sin(5 * numbers[:, 0]) + numbers[:, 1] ** 2, blank(True)
    learn(model, rows(numbers), values, np.zeros(25))
    assert model.predict(rows(numbers), 0).values == pytest.approx(values, abs=0.02)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("seed", [0, 3])
def test_awkward_batches_in_any_order_give_finite_answers(regression, seed):
    rng, model = np.random.default_rng(seed), blank(regression, seed)
    awkward = [0, 0, 1, 1e-300, 1e30, -1e12, np.nan, 0.5]

    def batch(step):
        count, width = rng.choice([0, 1, 3, 40, 250], p=[0.1, 0.3, 0.3, 0.25, 0.05]), step // 5
        tokens = csr_array(rng.poisson(0.05, (count, 64)).astype("f4")) if step > 15 else None
        categories = rng.integers(0, 3, (count, width // 2))
        return FeatureMatrix.of(rng.choice(awkward, (count, width)), categories, tokens)

    for step in range(24):
        model.observe(batch(step))
        labelled = batch(step)
        kinds = [0, 1, -1e30, 5e-324] if regression else range(1 + step // 6)
        targets = rng.choice(kinds, len(labelled)).astype(float)
        learn(model, labelled, targets, rng.uniform(0, 10.0**seed, len(labelled)))
        batch_seen = model.examine(batch(step), batch(step), 10.0**seed, frozenset(Capability))
        distribution = batch_seen.distribution
        answers = (
            (distribution.values, distribution.spread)
            if regression
            else (distribution.probabilities,)
        )
        assert all(np.isfinite(each).all() for each in (*answers, error_reduction(batch_seen)))


def test_a_class_of_interest_is_asked_about_and_predicted_more():
    numbers = np.random.default_rng(0).normal(size=(5000, 2))
    is_rare = 2 * numbers[:, 0] - 5 > np.random.default_rng(1).logistic(size=5000)

    def counts(**settings):
        simulation = Simulation(budget=0.03, classes="rare,usual", **settings)
        classes = simulation.run(stream(numbers, np.where(is_rare, "rare", "usual"))).summary()[
            "classes"
        ]
        learner = simulation.learner
        asked = classes["rare"]["labels"]
        return asked, np.array(learner.predict(examples(numbers)).values) == "rare"

    def f1(is_flagged):
        return 2 * (is_flagged & is_rare).sum() / (is_flagged.sum() + is_rare.sum())

    asked, predicted = counts(class_of_interest="rare")
    at_random, without_costs = counts(strategy="random")
    assert asked > 3 * max(at_random, 0.03 * is_rare.sum())
    best = max(f1(numbers[:, 0] > cut) for cut in np.linspace(1, 3, 21))
    assert f1(predicted) > max(0.8 * best, f1(without_costs))
    assert predicted.sum() > without_costs.sum()


def test_a_label_that_follows_a_tag_is_learned_also_when_the_tag_is_new():
    rng = np.random.default_rng(0)

    def tagged(count, telling):
        rows = [{"tags": [f"tag{n}" for n in rng.choice(20, 3)]} for _ in range(count)]
        for row in rows[::2]:
            row["tags"].append(telling)
        return rows, ["yes", "no"] * (count // 2)

    learner = ActiveLearner(budget=0)
    learner.observe(tagged(1000, "vip")[0])
    for telling in ("vip", "stolen"):
        learner.teach(*tagged(100, telling))
        rows, labels = tagged(200, telling)
        assert np.mean(np.array(learner.predict(rows).values) == labels) > 0.9
