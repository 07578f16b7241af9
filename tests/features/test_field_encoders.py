"""A user's function turns a field into a vector."""

import json
import pickle
import random
import sys

import numpy as np
import pytest

from streamal import Simulation
from streamal.config.fields import FieldSettings
from streamal.errors import SettingsError
from streamal.learning.features.encoder import Encoder
from streamal.learning.features.schema_inference import SchemaInference

MODULE = """
seen = []

def embed(values):
    seen.extend(values)
    return [[float(part) for part in value.split(":")[1:]] for value in values]
"""
ENCODERS = {"item.photo": "pictures:embed"}
SETTINGS = FieldSettings(field_encoders=ENCODERS)


@pytest.fixture(autouse=True)
def pictures(tmp_path, monkeypatch):
    (tmp_path / "pictures.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("pictures", None)


def rows(*photos):
    return [{"x": 0.5, "item": {"photo": photo}} for photo in photos]


def test_the_class_is_learned_from_the_vector():
    rng = random.Random(0)
    points = [(rng.random(), rng.random()) for _ in range(600)]
    stream = [rows(f"p:{x}:{y}")[0] | {"label": "ab"[x > y]} for x, y in points]
    assert Simulation(budget=0.1, field_encoders=ENCODERS).run(stream).summary()["accuracy"] > 0.85


def test_a_failure_costs_only_its_row():
    inference = SchemaInference(SETTINGS)
    photos = ["p:broken", "p:1:2", None, "p:nan:1", "p:1:2:3", 7, "p:3:4"]
    features = inference.observe(rows(*photos))
    assert features.embeddings.tolist() == [[0, 0], [1, 2], *[[0, 0]] * 4, [3, 4]]
    assert (features.category_names, features.tokens) == ((), None)
    report = inference.fields()[1]
    assert (report.name, report.used) == ("item.photo", True)
    assert "failed on 4 values" in report.suggestion


def test_what_was_embedded_ahead_or_stored_is_not_computed_again():
    inference, batch = SchemaInference(SETTINGS), rows("p:1:2", "p:3:4", "p:1:2")
    assert inference.encoder.embed(batch) is None
    seen = sys.modules["pictures"].seen
    assert seen == ["p:1:2", "p:3:4"]
    features = inference.observe(batch)
    encoder = pickle.loads(pickle.dumps(inference.encoder))
    keys = encoder.text_keys(batch)
    assert keys[0] == keys[2] != keys[1]
    assert encoder.encode(batch, features.embeddings).embeddings.shape == (3, 2)
    assert len(seen) == 2
    assert encoder.identity(batch[0]) != encoder.identity(batch[1])


def test_a_field_that_comes_late_follows_the_texts_columns():
    text_encoder = "sentence-transformers/all-MiniLM-L6-v2"
    choice = {"field_encoders": ENCODERS, "text_encoder": text_encoder, "include_fields": "text"}
    inference = SchemaInference(FieldSettings(**choice))
    before, revision = inference.observe([{"text": "hi"}]).embeddings, inference.encoder.revision
    late = rows("p:1:2")[0] | {"text": "hi"}
    assert inference.observe([late]).embeddings[0].tolist() == [*before[0], 1, 2]
    assert inference.encoder.revision > revision
    assert inference.encoder.redact(late) == {"item": {"photo": "p:1:2"}, "text": "hi"}


def test_a_saved_encoder_imports_only_what_its_caller_names():
    inference = SchemaInference(SETTINGS)
    expected = inference.observe(rows("p:1:2")).embeddings
    state = json.loads(json.dumps(inference.encoder.export()))
    del sys.modules["pictures"]
    with pytest.raises(SettingsError, match=r"needs your function for item\.photo"):
        Encoder.restore(SETTINGS, state)
    assert "pictures" not in sys.modules
    restored = Encoder.restore(SETTINGS, state, ENCODERS)
    np.testing.assert_array_equal(restored.encode(rows("p:1:2")).embeddings, expected)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"field_encoders": "photo=pictures:absent"}, "encoder of photo, pictures:absent"),
        ({"field_encoders": "photo=pictures:seen"}, "not a function"),
        ({"field_encoders": "label=pictures:embed"}, "is also the label"),
        ({"field_encoders": ENCODERS, "exclude_fields": "photo"}, "also in exclude_fields"),
    ],
)
def test_a_wrong_setting_is_refused_at_the_start(choice, message):
    with pytest.raises(SettingsError, match=message):
        SchemaInference(FieldSettings(**choice))
