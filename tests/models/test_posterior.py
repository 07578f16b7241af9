"""The arithmetic, against the textbook formulas."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import norm

from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.acquisition import AcquisitionInput, Capability, Posterior
from streamal.learning.models.gp.kernel import CLASS_PRIOR, Kernel
from streamal.learning.models.gp.posterior import Fit
from streamal.learning.models.gp.space import Located, Space
from streamal.learning.models.gp.tuning import misfit
from streamal.learning.strategies.error_reduction import EXPLORATION, error_reduction
from tests.models.test_learning import blank, learn


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    rows = FeatureMatrix.of(rng.normal(size=(200, 3)), rng.integers(1, 4, (200, 1)))
    space, prior = Space.fit(rows, rng), CLASS_PRIOR._replace(precise=True)
    kernel = Kernel(space, prior, rng.normal(0, 0.5, len(Kernel(space, prior).state)))
    return (
        kernel,
        space.locate(rows, np.arange(200.0)),
        np.sin(rows.numbers[:, :2]),
    )


def exact(kernel, known, outputs, asked):
    cross = kernel(asked, known)
    solved = np.linalg.solve(kernel(known, known) + kernel.noise * np.eye(len(known)), cross.T)
    return solved.T @ outputs, cross @ solved


@pytest.mark.parametrize("block", [1, 7, 70])
def test_steps_of_any_size_give_the_exact_posterior(problem, block):
    kernel, located, outputs = problem
    points = kernel.points(located)
    fit, asked = Fit(kernel, points[:0], 2, 70), points[100:].at(75)
    fit.watched, _ = fit.marginals(asked)
    for at in range(0, 70, block):
        fit.add(points[at : at + block], outputs[at : at + block])
    mean, taken = exact(kernel, points[:70], outputs[:70], asked)
    for known in (fit.marginals(asked)[0], fit.watched):
        assert known.means == pytest.approx(mean, abs=1e-8)
        assert known.explained @ known.explained.T == pytest.approx(taken, abs=1e-8)
    assert kernel.variance(asked) == pytest.approx(kernel(asked, asked).diagonal())


def test_labels_outside_the_basis_still_count(problem):
    kernel, located, outputs = problem
    points = kernel.points(located).at(0)
    fit, asked = Fit(kernel, points[:0], 2, 50), points[170:]
    fit.summarise(points[:170], outputs[:170], 50, 10)
    of_all, _ = exact(kernel, points[:170], outputs[:170], asked)
    of_basis, _ = exact(kernel, points[:50], outputs[:50], asked)
    assert (
        np.abs(fit.marginals(asked)[0].means - of_all).mean()
        < 0.8 * np.abs(of_basis - of_all).mean()
    )


def test_the_gradient_of_the_marginal_likelihood(problem):
    kernel, located, outputs = problem

    first = Located(located.inputs[:40], located.graph[:40], located.ticks[:40])

    def at(state):
        return misfit(Kernel(kernel.space, kernel.prior, state), first, outputs[:40])

    numeric = approx_fprime(kernel.state, lambda state: at(state)[0], 1e-6)
    assert at(kernel.state)[1] == pytest.approx(numeric, abs=1e-3)


def test_an_open_query_counts_as_answered():
    rows, process = (
        FeatureMatrix.of(np.linspace(0, 1, 60)[:, None], np.empty((60, 0), int)),
        blank(),
    )
    process.observe(rows)
    learn(process, rows.take(np.array([0, 59])), np.array([0.0, 1.0]), np.zeros(2))
    needs = frozenset({Capability.POSTERIOR})
    waiting = process.examine(rows, rows.take(np.array([30, 33, 10])), 0, needs)
    free = process.examine(rows, FeatureMatrix(), 0, needs)
    assert error_reduction(waiting)[31] < error_reduction(free)[31] / 2
    free.posterior.assume_answered(np.array([10]))
    free.posterior.assume_answered(np.array([30, 33]))
    assert waiting.posterior.covariance == pytest.approx(free.posterior.covariance, abs=1e-4)


@pytest.mark.parametrize("margin", [0.0, 0.3, 1.0])
def test_the_score_is_the_share_of_error_and_variance_removed(margin):
    mean, one = np.array([[margin, 0.0]]), np.ones(1)
    posterior = Posterior(mean, one, one, 0.5, mean, one, np.ones((1, 1)), lambda _: one)

    def gain(move):
        return move * norm.pdf(margin / move) - margin * norm.cdf(-margin / move)

    expected = (gain(0.5**0.5) / gain(1) + EXPLORATION * 0.5) / (1 + EXPLORATION)
    score = error_reduction(AcquisitionInput(1, PredictiveDistribution(), posterior))
    assert score == pytest.approx([expected], rel=0.03)
