"""What every model promises, whichever it is."""

import copy
import pickle

import numpy as np
import pytest

from streamal.config.learner import LearnerSettings
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.acquisition import Capability
from streamal.learning.models.factory import build_model
from streamal.learning.models.labels import Choice, Labels
from streamal.learning.tasks import build_task

SMALL = {"model_params": {"nodes": 150, "eigenvectors": 30}}
RIVER = {"model": "naive_bayes.GaussianNB"}
MODELS = {
    "gp": {},
    "gp, values": {"task": "regression"},
    "gp, several classes": {"task": "multilabel"},
    "gp, prior": {"prior_field": "own"},
    "river": RIVER,
    "river, prior": RIVER | {"prior_field": "own"},
    "river, values": {"task": "regression", "model": "neighbors.KNNRegressor"},
    "probit": {"model": "probit"} | SMALL,
    "harmonic, values": {"model": "harmonic", "task": "regression"} | SMALL,
    "committee": {"model": "committee", "model_params": {"members": ["gp", RIVER["model"]]}},
}


def table(count, seed):
    """Two clusters. The side is each row's class, and its value too."""
    rng = np.random.default_rng(seed)
    sides = np.arange(count) % 2
    numbers = rng.normal(0, 0.5, (count, 2)) + 3 * sides[:, None]
    examples = [{"own": own} for own in rng.random(count).tolist()]
    return FeatureMatrix(examples, ("x", "y"), numbers, (), np.empty((count, 0), int)), sides


def blank(name):
    given = MODELS[name]
    classes = {} if given.get("task") == "regression" else {"classes": "0,1"}
    settings = LearnerSettings(**given | classes)
    return build_model(settings, build_task(settings), dict)


def teach(model, count, seed=0):
    rows, sides = table(count, seed)
    return model.learn(Labels.of(rows, 1.0 * sides[:, None], choices=Choice.PICKED))


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(name):
    model = blank(name)
    model.observe(table(150, seed=1)[0])
    assert teach(model, 40) == 0
    model.refit()
    return model


ROWS, SIDES = table(30, seed=2)


def test_it_learns_and_then_has_nothing_left_to_do(fitted):
    assert np.abs(fitted.predict(ROWS, 0).outputs[:, -1] - SIDES).mean() < 0.25
    assert fitted.due_refit() is None


def test_before_any_label_it_answers_for_any_number_of_rows(name):
    model = blank(name)
    for count in (0, 1, 5):
        outputs = model.predict(ROWS.take(slice(count)), 0).outputs
        assert len(outputs) == count
        assert np.isfinite(outputs).all()


def test_a_row_gets_the_same_answer_alone_as_in_a_batch(fitted):
    alone = [fitted.predict(ROWS.take(np.array([row])), 0).outputs[0] for row in range(5)]
    assert np.array(alone) == pytest.approx(fitted.predict(ROWS, 0).outputs[:5], abs=1e-3)


def test_predicting_and_examining_change_nothing(fitted):
    used, unused = copy.deepcopy(fitted), pickle.loads(pickle.dumps(fitted))
    for model in (used, unused):
        model.observe(table(400, seed=3)[0])
        teach(model, 30, seed=4)
        if model is used:
            model.predict(ROWS, 0)
            model.examine(ROWS, ROWS.take(slice(2)), 0, model.offers)
        model.refit()
    assert np.array_equal(used.predict(ROWS, 0).outputs, unused.predict(ROWS, 0).outputs)


def test_a_refit_changes_nothing_until_it_is_applied(fitted):
    model = copy.deepcopy(fitted)
    model.observe(table(400, seed=3)[0])
    teach(model, 30, seed=4)
    while refit := model.due_refit():
        before = model.predict(ROWS, 0).outputs
        refit.run()
        assert np.array_equal(model.predict(ROWS, 0).outputs, before)
        refit.apply()


def test_it_supplies_what_it_offers(fitted):
    found = fitted.examine(ROWS, FeatureMatrix(), 0, fitted.offers)
    assert found.distribution.outputs == pytest.approx(fitted.predict(ROWS, 0).outputs, abs=1e-3)
    supplied = {
        Capability.POSTERIOR: found.posterior,
        Capability.COMMITTEE: found.votes,
        Capability.GEOMETRY: found.points,
        Capability.PROBABILITIES: found.distribution.probabilities,
    }
    assert all(supplied[each] is not None for each in fitted.offers)
    if Capability.PROBABILITIES in fitted.offers:
        assert found.distribution.probabilities.sum(axis=1) == pytest.approx(1)
