import doctest
from decimal import Decimal
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, evaluate, feature_extraction, metrics, preprocessing

from streamal.errors import InputError
from streamal.learning.models import river_estimators
from streamal.learning.models.river_estimators import GPClassifier, GPRegressor


@pytest.mark.parametrize("model", [GPClassifier(), GPRegressor()], ids=str)
def test_rivers_own_checks_on_the_first_rows_of_their_data(model):
    for check in checks.yield_checks(model):
        data = getattr(check, "keywords", {})
        check(model.clone(), **{name: list(islice(rows, 36)) for name, rows in data.items()})


def test_the_docstrings_examples():
    failed, attempted = doctest.testmod(river_estimators)
    assert attempted
    assert not failed


def test_in_a_pipeline():
    model = preprocessing.StandardScaler() | GPClassifier()
    accuracy = evaluate.progressive_val_score(
        datasets.Phishing().take(300), model, metrics.Accuracy()
    )
    assert accuracy.get() > 0.83


def test_decimals_are_numbers():
    model = GPRegressor()
    for step in range(12):
        model.learn_one({"x": Decimal(step)}, 2.0 * step)
    assert model.predict_one({"x": Decimal(2)}) == pytest.approx(4, abs=1)


def test_absent_words_count_as_zero():
    model = feature_extraction.BagOfWords() | GPClassifier()
    for text, label in [("good film", 1), ("bad film", 0), ("good book", 1), ("bad book", 0)] * 3:
        model.learn_one(text, label)
    assert [model.predict_one(text) for text in ("good", "bad")] == [1, 0]


def test_frames_with_categories_and_gaps_keep_their_index():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=400), "kind": rng.choice(["a", "b"], 400)})
    values = frame.x + 10 * (frame.kind == "a")
    frame.iloc[::50] = None
    model = GPRegressor()
    model.observe_many(frame)
    model.learn_many(frame[:300], values[:300])
    predicted = model.predict_many(frame[300:])
    assert predicted.index.equals(frame.index[300:])
    assert (predicted - values[300:]).abs().median() < 0.3
    low, high = model.predict_interval_one({"x": 0.5, "kind": "a"})
    assert low < 10.5 < high


def test_a_target_that_is_no_number_is_refused_and_changes_nothing():
    model = GPRegressor()
    model.learn_one({"x": 1}, 3)
    with pytest.raises(InputError, match="not a number"):
        model.learn_one({"x": 1}, float("nan"))
    assert model.predict_one({"x": 1}) == pytest.approx(3)
