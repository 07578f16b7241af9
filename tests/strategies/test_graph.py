"""The models on a graph, against dense linear algebra and real retraining."""

import graphlearning
import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import eigh
from scipy.optimize import minimize
from scipy.special import log_ndtr

from streamal import ActiveLearner
from streamal.errors import SettingsError
from streamal.learning.evaluation.simulation import Simulation
from streamal.learning.models.acquisition import AcquisitionInput
from streamal.learning.models.graph.field import (
    PRIORS,
    GaussianField,
    GraphPrior,
    Spectrum,
    spectral_nodes,
)
from streamal.learning.strategies.variance import model_change
from tests.learning.streams import accuracy, blobs, split

SIZE = 80
LABELLED = np.arange(0, SIZE, 8)
NOTHING = slice(0)


@pytest.fixture(scope="module")
def whole():
    """A small graph with all of its spectrum, and each node's class."""
    rng = np.random.default_rng(0)
    points = rng.random((SIZE, 2))
    spectrum = Spectrum(points, 8, SIZE, rng)
    classes = np.empty(SIZE, int)
    classes[spectrum.node_of] = points.sum(axis=1) > 1
    return spectrum, classes


def laplacian(spectrum):
    return np.diag(spectrum.degrees) - spectrum.weights.toarray()


def fit(prior, spectral, rows, classes):
    """The posterior at every node."""
    field = GaussianField(prior, spectral.take(rows), classes, 2)
    return AcquisitionInput(
        SIZE,
        field.readout(spectral),
        field.posterior(spectral, spectral, spectral.take(NOTHING)),
    )


def test_the_truncated_spectrum_is_the_dense_ones_low_end_even_with_islands():
    rng = np.random.default_rng(1)
    points = rng.random((600, 2)) + 5 * rng.integers(4, size=(600, 1))
    spectrum = Spectrum(points, 10, 40, rng)
    exact = eigh(laplacian(spectrum), np.diag(spectrum.degrees), eigvals_only=True)
    assert (spectrum.values < 1e-8).sum() == 4
    assert spectrum.values == pytest.approx(exact[:40], abs=1e-3)
    assert spectrum.tail_value == pytest.approx(exact[40:].mean(), abs=1e-3)


def test_harmonic_is_graphlearnings_laplace_learning(whole):
    spectrum, classes = whole
    prior = GraphPrior(tau=1e-3, gamma=0)
    spectral = spectral_nodes(spectrum, prior)
    ours = fit(prior, spectral, LABELLED, classes[LABELLED]).posterior.mean[:, 1]
    model = graphlearning.ssl.laplace(sparse.csr_matrix(spectrum.weights), tol=1e-10)
    theirs = 2 * model.fit(LABELLED, classes[LABELLED])[:, 1] - 1
    assert ours / np.abs(ours[LABELLED]).mean() == pytest.approx(theirs, abs=0.03)


def test_gaussian_regression_is_the_dense_solution(whole):
    spectrum, classes = whole
    prior = GraphPrior(tau=0.3, gamma=0.2)
    shift = prior.tau**2 * spectrum.values[-1]
    kernel = np.linalg.inv(laplacian(spectrum) + shift * np.diag(spectrum.degrees))
    kernel /= kernel.diagonal().mean()
    seen = np.eye(SIZE)[LABELLED] / prior.gamma
    covariance = np.linalg.inv(np.linalg.inv(kernel) + seen.T @ seen)
    mean = covariance @ seen.T @ (2 * classes[LABELLED] - 1) / prior.gamma
    ours = fit(prior, spectral_nodes(spectrum, prior), LABELLED, classes[LABELLED]).posterior
    assert ours.covariance == pytest.approx(covariance, abs=1e-4)
    assert ours.mean[:, 1] / np.sqrt(ours.scale / 2) == pytest.approx(mean, abs=1e-4)


def test_probit_is_laplaces_approximation(whole):
    spectrum, classes = whole
    prior = GraphPrior(tau=0.3, gamma=0.5, is_probit=True)
    spectral, signs = spectral_nodes(spectrum, prior), 2 * classes[LABELLED] - 1
    precision = np.linalg.inv(spectral.features @ spectral.features.T)

    def misfit(values):
        return -log_ndtr(signs * values / prior.gamma)

    def energy(u):
        return u @ precision @ u / 2 + misfit(u[LABELLED]).sum()

    mode = minimize(energy, np.zeros(SIZE)).x
    at, hessian = mode[LABELLED], precision.copy()
    hessian[LABELLED, LABELLED] += (misfit(at + 1e-3) - 2 * misfit(at) + misfit(at - 1e-3)) / 1e-6
    ours = fit(prior, spectral, LABELLED, classes[LABELLED]).posterior
    assert ours.mean[:, 1] / np.sqrt(ours.scale / 2) == pytest.approx(mode, abs=1e-3)
    assert ours.covariance == pytest.approx(np.linalg.inv(hessian), abs=1e-3)


@pytest.mark.parametrize(
    ("prior", "tolerance"),
    [
        (PRIORS["harmonic"], 1e-4),
        (PRIORS["gaussian_regression"], 1e-4),
        (GraphPrior(tau=0.3, gamma=1, is_probit=True), 0.15),  # one Newton step
    ],
)
def test_model_change_is_the_least_move_that_retraining_brings(whole, prior, tolerance):
    spectrum, classes = whole
    spectral = spectral_nodes(spectrum, prior)
    before = fit(prior, spectral, LABELLED, classes[LABELLED])

    def move(row, label):
        after = fit(prior, spectral, np.r_[LABELLED, row], np.r_[classes[LABELLED], label])
        return np.linalg.norm(after.posterior.mean - before.posterior.mean) / np.sqrt(SIZE)

    rows = LABELLED + 3
    moves = [min(move(row, 0), move(row, 1)) for row in rows]
    assert model_change(before)[rows] == pytest.approx(moves, rel=tolerance)


@pytest.mark.parametrize("model", PRIORS)
def test_two_labels_spread_round_two_rings(model):
    rng = np.random.default_rng(0)
    angles, radii = rng.uniform(0, 2 * np.pi, 900), rng.choice([1, 2], 900)
    rows = [
        {"x": r * np.cos(angle), "y": r * np.sin(angle), "label": str(r)}
        for angle, r in zip(angles, radii.tolist(), strict=True)
    ]
    learner = ActiveLearner(model=model, budget=0)
    learner.observe(split(rows[:800])[0])
    learner.teach([{"x": 1.0, "y": 0.0}, {"x": 2.0, "y": 0.0}], ["1", "2"])
    assert accuracy(learner, rows[800:]) == 1


@pytest.mark.parametrize("model", PRIORS)
def test_a_stream_longer_than_the_graph_is_learned(model):
    small = {"nodes": 200, "eigenvectors": 32}
    summary = Simulation(model=model, model_params=small, budget=0.04).run(blobs(1500)).summary()
    assert summary["accuracy"] > 0.85


def test_values_are_regressed_on_the_graph():
    rows = [{"x": x, "label": 100 + 10 * x} for x in np.random.default_rng(0).random(600).tolist()]
    simulation = Simulation(model="gaussian_regression", task="regression", budget=0.05)
    simulation.run(rows)
    assert simulation.learner.predict([{"x": 0.3}]).values == pytest.approx([103], abs=0.5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "probit", "task": "regression"}, "probit is for classes"),
        ({"model": "harmonic", "model_params": "neighbors=5"}, "did you mean neighbours"),
        ({"model": "harmonic", "model_params": "nodes=0"}, "nodes"),
        ({"model": "harmonics"}, "gp, harmonic, gaussian_regression, probit, committee"),
    ],
)
def test_a_wrong_model_is_refused(settings, message):
    with pytest.raises(SettingsError, match=message):
        ActiveLearner(**settings)
