"""A pinned model follows the deployment's settings, or the service does not start."""

import numpy as np
import pytest

from streamal import ActiveLearner
from streamal.errors import SettingsError
from streamal.messages import Label
from tests.service.helpers import body


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    learner, rng = ActiveLearner(), np.random.default_rng(0)
    rows = [{"user": {"age": x}, "y": y} for x, y in rng.normal(size=(150, 2)).tolist()]
    ages = np.array([row["user"]["age"] for row in rows]) + 0.4 * rng.normal(size=150)
    learner.teach(rows, np.select([ages < -0.5, ages < 0.5], ["ok", "odd"], "fraud").tolist())
    learner.save(path := tmp_path_factory.mktemp("pinned") / "model")
    return path


def predict(service, *ages):
    return service.predict(body([{"user": {"age": age}, "y": 0} for age in ages]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"exclude_fields": "age"}, "user.age, which is in exclude_fields"),
        ({"include_fields": "y"}, "user.age, which is not in include_fields"),
        ({"show_fields": "y"}, "y, which is in show_fields"),
        ({"classes": "cat,dog"}, "predicts other classes"),
    ],
)
def test_a_model_that_breaks_the_settings_is_refused(start, model, settings, message):
    with pytest.raises(SettingsError, match=message):
        start(pinned_model=model, **settings)


def test_a_model_of_other_classes_than_the_labels_is_refused(start, model):
    start().submit_labels([Label(id=name, label=name, example={"y": 1}) for name in ("cat", "dog")])
    with pytest.raises(SettingsError, match="but the labels are cat, dog"):
        start(pinned_model=model)


def test_aliases_and_costs_apply(start, model):
    (plain,) = predict(start(pinned_model=model, exclude_fields="email"), 0.0)
    assert plain["prediction"] == "odd"
    shares = plain["probabilities"]

    (merged,) = predict(start(pinned_model=model, class_aliases="odd=bad,fraud=bad"), 0.0)
    assert merged["prediction"] == "bad"
    expected = {"ok": shares["ok"], "bad": shares["odd"] + shares["fraud"]}
    assert merged["probabilities"] == pytest.approx(expected, abs=1e-6)

    (costly,) = predict(start("other", pinned_model=model, costs="fraud=100"), 0.0)
    assert (costly["prediction"], costly["probabilities"]) == ("fraud", pytest.approx(shares))
