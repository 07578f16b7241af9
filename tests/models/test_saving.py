"""Exporting a model as data, and opening that again."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

import streamal
from streamal.config.learner import LearnerSettings
from streamal.errors import StreamalError
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.factory import build_model, load_predictor
from streamal.learning.models.labels import Choice, Labels
from streamal.learning.models.state import to_state
from streamal.learning.tasks import build_task

SMALL_GRAPH = {"nodes": 100, "eigenvectors": 8}
MODELS = [
    {},
    {"task": "regression"},
    {"task": "multilabel"},
    {"model": "probit", "model_params": SMALL_GRAPH},
    {"model": "harmonic", "model_params": SMALL_GRAPH, "task": "regression"},
    {
        "model": "committee",
        "model_params": {"members": ["gp", {"model": "harmonic", "params": SMALL_GRAPH}]},
    },
]


def table(count, seed=0):
    rng = np.random.default_rng(seed)
    numbers, categories = rng.normal(size=(count, 3)), rng.integers(1, 4, (count, 1))
    tokens = csr_array(rng.poisson(0.1, (count, 32)).astype("f4"))
    classes = (np.sin(5 * numbers[:, 0]) > 0) + (categories[:, 0] == 1) * 1.0
    return FeatureMatrix.of(numbers, categories, tokens), classes


def fitted(count, **given):
    settings = LearnerSettings(**given)
    task = build_task(settings)
    model, (features, targets) = build_model(settings, task, dict), table(count)
    targets = np.array([task.encode(each) for each in targets.tolist()])
    model.observe(features)
    if count:
        model.learn(
            Labels.of(features, 1.0 * targets, times=np.arange(count), choices=Choice.PICKED)
        )
    model.refit()
    return model, task


def leaves(state):
    """Yield each container and key that holds a plain value or an array."""
    for key, value in state.items() if isinstance(state, dict) else enumerate(state):
        if isinstance(value, dict | list):
            yield from leaves(value)
        else:
            yield state, key


def assert_same(first, second):
    for name in ("probabilities", "values", "spread"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


@pytest.mark.parametrize("count", [0, 600])
@pytest.mark.parametrize("settings", MODELS)
def test_a_loaded_copied_or_pickled_model_predicts_as_the_live_one(settings, count):
    (model, task), rows = fitted(count, **settings), table(50, seed=1)[0]
    state, live = to_state(model.predictor(count + 5)), model.predict(rows, count + 5)
    for holder, key in leaves(state):
        value = holder[key]
        is_plain = value is None or type(value) in (str, int, float, bool)
        assert is_plain or value.dtype.kind in "fiu"
    assert_same(load_predictor(state, task).predict(rows), live)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_same(twin.predict(rows, count + 5), live)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("settings", MODELS[:5])
def test_damage_anywhere_raises_an_ordinary_error_at_worst(settings):
    (model, task), rows = fitted(600, **settings), table(5, seed=1)[0]
    state, refused = to_state(model.predictor(600)), 0
    for holder, key in leaves(state):
        sound = holder[key]
        damages = [None, "text", -1, 10**12, np.nan]
        if isinstance(sound, np.ndarray):
            damages += [sound[1:], sound.ravel(), 0 * sound, -sound, sound + 10**6, sound[::-1]]
        for holder[key] in damages:
            try:
                load_predictor(state, task).predict(rows)
            except (ValueError, IndexError):
                refused += 1
        holder[key] = sound
    assert refused > 3 * len(list(leaves(state)))


def test_a_model_of_another_task_is_refused():
    with pytest.raises(ValueError, match="not for this task"):
        load_predictor(to_state(fitted(20)[0].predictor(20)), fitted(0, task="regression")[1])


def test_a_river_model_says_what_is_possible():
    with pytest.raises(StreamalError, match=r"data only.*pickle the ActiveLearner"):
        to_state(fitted(0, model="naive_bayes.GaussianNB")[0].predictor(0))


def test_models_of_format_1_give_the_predictions_that_they_gave():
    """Release 0.2.0 wrote these files and their predictions. They must never be written again."""
    folder = Path(__file__).parent / "format_1"
    models = {path.stem: streamal.load(path) for path in folder.glob("*.streamal")}
    for then in map(json.loads, (folder / "predictions.jsonl").read_text().splitlines()):
        (now,) = models[then["model"]].predict(then["example"]).as_dicts()
        for name in ("prediction", "probabilities", "interval"):
            assert now.get(name) == pytest.approx(then[name], abs=1e-4), then
    assert len(models) == 7
