"""Each closed form against brute force, and against other libraries that define the same score."""

from dataclasses import replace

import numpy as np
import pytest
from graphlearning import active_learning as graphlearning
from scipy.optimize import approx_fprime
from scipy.special import entr, log_softmax, ndtr, softmax
from skactiveml import pool as skactiveml

from streamal.config.learner import LearnerSettings
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.models.acquisition import AcquisitionInput, Posterior
from streamal.learning.strategies import all_strategies
from streamal.learning.strategies.base import best_first

STRATEGIES = all_strategies(LearnerSettings(kappa=3), best=0.5)
SIZE, NOISE, SCALE = 12, 0.2, 1.5
ROWS = np.arange(SIZE)


def score(name, batch):
    return STRATEGIES[name].score(batch)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def covariance(rng):
    factors = rng.normal(size=(SIZE, 5)) / 2
    return factors @ factors.T + 0.1 * np.eye(SIZE)


def retrained(covariance, rows):
    """The covariance after labels at `rows`, by inverting the precision afresh."""
    seen = np.eye(SIZE)[rows]
    return np.linalg.inv(np.linalg.inv(covariance) + seen.T @ seen / NOISE)


def believing(mean, covariance, **more):
    """The batch of a Gaussian belief whose candidates are its reference rows."""
    variance = covariance.diagonal()
    posterior = Posterior(
        mean=mean,
        variance=variance,
        noise=np.full(SIZE, NOISE),
        scale=SCALE,
        reference_mean=mean,
        reference_variance=variance,
        covariance=covariance,
        covariance_of=lambda rows: covariance[rows],
        **more,
    )
    if mean.shape[1] == 1:
        return AcquisitionInput(SIZE, PredictiveDistribution(values=mean[:, 0]), posterior)
    return AcquisitionInput(SIZE, PredictiveDistribution(softmax(mean, axis=1)), posterior)


def voting(votes):
    votes = np.array(votes, float)
    return AcquisitionInput(votes.shape[1], PredictiveDistribution(votes.mean(axis=0)), votes=votes)


def draws(mean, covariance, rng, count=40_000):
    deviations = np.sqrt(SCALE * covariance.diagonal())[:, None]
    return mean + deviations * rng.normal(size=(count, *mean.shape))


@pytest.mark.parametrize(
    ("name", "method", "unit"),
    [
        ("least_confident", "least_confident", 1),
        ("margin", "margin_sampling", 1),
        ("entropy", "entropy", np.log(4)),
    ],
)
def test_uncertainty_is_scikit_activemls(name, method, unit, rng):
    shares = rng.dirichlet(np.ones(4), SIZE)
    expected = skactiveml.uncertainty_scores(shares, method=method)
    assert unit * score(
        name, AcquisitionInput(SIZE, PredictiveDistribution(shares))
    ) == pytest.approx(expected)


def test_committee_scores_are_scikit_activemls(rng):
    votes = rng.dirichlet(np.ones(3), (5, SIZE))
    hard = skactiveml.vote_entropy(votes.argmax(axis=2).T, classes=[0, 1, 2])
    soft = skactiveml.uncertainty_scores(votes.mean(axis=0), method="entropy")
    divergence = skactiveml.average_kl_divergence(votes)
    assert np.log(3) * score("vote_entropy", voting(votes)) == pytest.approx(hard)
    assert np.log(3) * score("soft_vote_entropy", voting(votes)) == pytest.approx(soft)
    assert score("kl_divergence", voting(votes)) == pytest.approx(divergence, abs=1e-5)


def test_a_member_with_no_opinion_splits_its_vote():
    votes = [[[0.9, 0.1]], [[0.1, 0.9]], [[0.5, 0.5]]]
    assert score("vote_entropy", voting(votes)) == pytest.approx([1])


def test_committee_variance_is_that_of_the_members_or_of_the_posterior(rng, covariance):
    votes = np.array([[[1.0], [5.0]], [[3.0], [5.0]]])
    committee = AcquisitionInput(
        2, PredictiveDistribution(values=np.array([2.0, 5.0])), votes=votes
    )
    assert score("committee_variance", committee) == pytest.approx([1, 0])
    drawn = score("committee_variance", believing(rng.normal(size=(SIZE, 1)), covariance))
    assert drawn == pytest.approx(SCALE * covariance.diagonal(), rel=1e-5)


def test_variance_reduction_is_what_retraining_brings(covariance):
    batch = believing(np.zeros((SIZE, 1)), covariance)
    falls = [covariance - retrained(covariance, [row]) for row in ROWS]
    assert score("v_optimality", batch) == pytest.approx([f.trace() / SIZE for f in falls])
    assert score("sigma_optimality", batch) == pytest.approx([f.mean() for f in falls])


def test_graph_scores_are_graphlearnings(rng, covariance):
    mean = rng.normal(size=(SIZE, 2)) / 3
    residual = graphlearning.unc_sampling().compute(mean, ROWS)
    batch = believing(mean, covariance, residual=residual)
    # They add up over the rows where these scores take the mean.
    for name, theirs, rows in [
        ("v_optimality", graphlearning.var_opt, SIZE),
        ("sigma_optimality", graphlearning.sigma_opt, SIZE**2),
        ("model_change", graphlearning.model_change, SIZE**0.5),
    ]:
        expected = theirs(covariance, gamma2=NOISE).compute(mean, ROWS)
        assert rows * score(name, batch) == pytest.approx(expected)


def test_each_pick_is_the_best_after_retraining_on_the_earlier_ones(rng, covariance):
    batch, picked = believing(np.zeros((SIZE, 1)), covariance), []
    for pick, _ in best_first(STRATEGIES["v_optimality"], batch, rng):
        left = np.delete(ROWS, picked)
        assert pick == min(left, key=lambda row: retrained(covariance, [*picked, row]).trace())
        picked.append(pick)
    assert len(picked) == SIZE


def test_gaussian_information_is_the_fall_in_the_log_determinant(covariance):
    batch = believing(np.zeros((SIZE, 1)), covariance)
    after = np.array([np.linalg.slogdet(retrained(covariance, [row]))[1] for row in ROWS])
    falls = np.linalg.slogdet(covariance)[1] - after
    assert score("d_optimality", batch) == pytest.approx(falls)
    assert score("bald", batch) == pytest.approx(falls / 2)


def test_d_optimality_for_classes_is_the_rise_in_the_fisher_information(rng, covariance):
    mean = rng.normal(size=(SIZE, 3))
    precision = np.kron(np.linalg.inv(SCALE * covariance), np.eye(3))
    rises = []
    for row, shares in enumerate(softmax(mean, axis=1)):
        fisher = np.kron(np.diag(row == ROWS), np.diag(shares) - np.outer(shares, shares))
        rises.append(np.linalg.slogdet(precision + fisher)[1] - np.linalg.slogdet(precision)[1])
    assert score("d_optimality", believing(mean, covariance)) == pytest.approx(rises)


@pytest.mark.parametrize("classes", [2, 5])
def test_bald_for_classes_is_scikit_activemls_on_many_draws(classes, rng, covariance):
    mean = rng.normal(size=(SIZE, classes))
    shares = softmax(draws(mean, covariance, rng, 10_000), axis=2)
    expected = skactiveml.batch_bald(shares, batch_size=1, random_state=0)[0]
    assert score("bald", believing(mean, covariance)) == pytest.approx(expected, rel=0.15)


def test_log_loss_reduction_for_values_is_what_retraining_brings(covariance):
    def entropy(covariance):
        return np.log(covariance.diagonal() + NOISE).mean() / 2

    falls = [entropy(covariance) - entropy(retrained(covariance, [row])) for row in ROWS]
    batch = believing(np.zeros((SIZE, 1)), covariance)
    assert score("log_loss_reduction", batch) == pytest.approx(falls)


def test_log_loss_reduction_for_classes_is_the_mean_over_retrainings(rng, covariance):
    def entropy(mean, covariance):
        deviation = np.sqrt(2 * SCALE * (covariance.diagonal() + NOISE))
        share = ndtr((mean[..., 0] - mean[..., 1]) / deviation)
        return (entr(share) + entr(1 - share)).mean()

    mean, falls = rng.normal(size=(SIZE, 2)), []
    for row in ROWS:
        surprises = rng.normal(size=(5000, 1, 2)) * np.sqrt(SCALE * (covariance[row, row] + NOISE))
        after = retrained(covariance, [row])
        means = mean + np.vstack([surprises, -surprises]) * after[:, [row]] / NOISE
        falls.append(entropy(mean, covariance) - entropy(means, after))
    assert score("log_loss_reduction", believing(mean, covariance)) == pytest.approx(
        falls, rel=0.05
    )


def test_expected_gradient_length_is_that_of_a_softmax_layer(rng):
    points, weights = rng.normal(size=(SIZE, 4)), rng.normal(size=(5, 3))
    inputs = np.c_[points, np.ones(SIZE)]

    def loss(flat, x, label):
        return -log_softmax(x @ flat.reshape(weights.shape))[label]

    def length(x, label):
        return np.linalg.norm(approx_fprime(weights.ravel(), loss, 1e-7, x, label))

    shares = softmax(inputs @ weights, axis=1)
    expected = (shares * [[length(x, label) for label in range(3)] for x in inputs]).sum(axis=1)
    batch = AcquisitionInput(SIZE, PredictiveDistribution(shares), points=points)
    assert score("expected_gradient_length", batch) == pytest.approx(expected, abs=1e-4)


def test_model_change_for_values_is_the_mean_move_over_retrainings(rng, covariance):
    moves = []
    for row in ROWS:
        surprises = rng.normal(size=20_000) * np.sqrt(SCALE * (covariance[row, row] + NOISE))
        shifts = np.outer(surprises, retrained(covariance, [row])[row] / NOISE)
        moves.append(np.sqrt(np.square(shifts).mean(axis=1)).mean())
    batch = believing(np.zeros((SIZE, 1)), covariance)
    assert score("model_change", batch) == pytest.approx(moves, rel=0.02)


def test_acquisitions_are_those_of_many_draws(rng, covariance):
    mean = rng.normal(size=(SIZE, 1))
    gains, batch = draws(mean, covariance, rng)[..., 0] - 0.5, believing(mean, covariance)
    for name, expected in {
        "expected_improvement": np.maximum(gains, 0).mean(axis=0),
        "probability_of_improvement": (gains > 0.05 * mean.std()).mean(axis=0),
        "upper_confidence_bound": gains.mean(axis=0) + 3 * gains.std(axis=0),
    }.items():
        assert score(name, batch) == pytest.approx(expected, rel=0.02, abs=0.01)


def test_among_classes_an_acquisition_seeks_the_costliest_or_else_the_rarest():
    mean = np.tile([3.0, 0, 0], (SIZE, 1))
    mean[0], mean[1], mean[2] = [0, 3, 0], [0, 3, 0], [0, 0, 3]
    batch = believing(mean, np.eye(SIZE))
    assert score("expected_improvement", batch).argmax() == 2
    batch.costs = np.array([1, 5, 1])
    assert score("expected_improvement", batch).argmax() == 0


@pytest.mark.parametrize(
    "name",
    [
        "least_confident",
        "margin",
        "entropy",
        "vote_entropy",
        "soft_vote_entropy",
        "kl_divergence",
        "committee_variance",
        "bald",
        "d_optimality",
        "log_loss_reduction",
        "expected_gradient_length",
    ],
)
def test_costs_move_the_questions_to_where_the_decision_changes(name):
    odds = np.arange(SIZE) - 6.0
    batch = believing(np.c_[odds, np.zeros(SIZE)], 0.3 * np.eye(SIZE))
    batch.points = np.ones((SIZE, 1))
    assert odds[score(name, batch).argmax()] == 0
    batch.costs = np.array([1, np.exp(3)])
    assert odds[score(name, batch).argmax()] == 3


@pytest.mark.parametrize("worth", [2.0, -2.0])
def test_density_weighting_prefers_the_typical_of_two_equals(worth, rng):
    points = np.array([[9.0, 9.0], [0.0, 0.0]])
    batch = AcquisitionInput(
        2, PredictiveDistribution(), points=points, reference_points=rng.normal(size=(200, 2))
    )
    flat = replace(STRATEGIES["random"], score=lambda _: np.full(2, worth))
    outlier, typical = flat.by_density().score(batch)
    assert outlier < typical < worth
