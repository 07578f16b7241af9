"""An encoder is a value: it outlives the schema that made it, and can be saved."""

import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from streamal import ActiveLearner
from streamal.config.fields import FieldSettings
from streamal.learning import model_file
from streamal.learning.features import embeddings
from streamal.learning.features.encoder import Encoder
from streamal.learning.features.schema_inference import SchemaInference
from streamal.learning.models.batch.ensemble import BatchLearners
from streamal.learning.models.state import from_state, to_state

SETTINGS = FieldSettings(exclude_fields="secret", field_types="at=time")
EMBEDDING = FieldSettings(text_encoder="sentence-transformers/all-MiniLM-L6-v2")


def orders(count=300):
    rng = random.Random(0)
    return [
        {
            "id": row,
            "seq": row,
            "amount": rng.random(),
            "secret": rng.random(),
            "at": f"2026-09-01T{row % 24:02}:00:00Z",
            "card": {"country": rng.choice(["NL", "BE"]), "position": [rng.random(), 1.5]},
            "items": [{"qty": rng.random(), "sku": "a"}] * rng.randrange(1, 4),
            "text": f"where is parcel {row}",
            ("frame", 1): rng.random(),
        }
        for row in range(count)
    ]


def assert_alike(one, other):
    assert (one.number_names, one.category_names) == (other.number_names, other.category_names)
    np.testing.assert_array_equal(one.numbers, other.numbers)
    np.testing.assert_array_equal(one.categories, other.categories)
    assert (one.tokens != other.tokens).nnz == 0


def through_json(encoder):
    return Encoder.restore(SETTINGS, json.loads(json.dumps(encoder.export())))


@pytest.mark.parametrize("copy", [through_json, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_encodes_alike(copy):
    inference, rows = SchemaInference(SETTINGS), orders()
    features = inference.observe(rows)
    twin = copy(inference.encoder)
    assert_alike(twin.encode(rows), features)
    assert twin.revision == inference.encoder.revision
    assert twin.identity(rows[0] | {"seq": 9}) == inference.encoder.identity(rows[0])


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state.pop("revision"),
        lambda state: state["layout"]["numbers"].pop(),
        lambda state: state["layout"]["categories"].clear(),
        lambda state: state["layout"]["fields"][0].update(use="picture"),
        lambda state: state["layout"]["fields"][0].update(key={}),
    ],
)
def test_a_damaged_state_is_refused(damage):
    inference = SchemaInference(SETTINGS)
    inference.observe(orders())
    state = inference.encoder.export()
    damage(state)
    with pytest.raises(ValueError, match=r"validation error|do not fit"):
        Encoder.restore(SETTINGS, state)


def test_an_old_encoder_keeps_its_columns_and_a_pickled_inference_goes_on():
    inference, rows = SchemaInference(SETTINGS), orders()
    features, old = inference.observe(rows), inference.encoder
    twin = pickle.loads(pickle.dumps(inference))
    later = [row | {"amount": "ab"[row["id"] % 2], "new": 1.5} for row in orders(4000)]
    assert_alike(inference.observe(later), twin.observe(later))
    assert inference.encoder.revision > old.revision
    assert_alike(old.encode(rows), features)


def test_studying_gives_the_encoder_that_observing_gives():
    inference = SchemaInference(SETTINGS)
    inference.study(orders())
    assert_alike(inference.encoder.encode(orders()), SchemaInference(SETTINGS).observe(orders()))


def test_embeddings_can_be_stored_and_handed_back():
    inference = SchemaInference(EMBEDDING)
    rows = [{"text": "lost card", "x": 0.5}, {"text": "lost card", "x": 1.5}, {"text": "refund"}]
    assert inference.encoder.text_keys(rows) is inference.encoder.embed(rows) is None
    features = inference.observe(rows)
    encoder = pickle.loads(pickle.dumps(inference.encoder))
    keys = encoder.text_keys(rows)
    assert keys[0] == keys[1] != keys[2]
    stored = encoder.embed(rows)
    again = encoder.encode(rows, stored)
    assert again.embeddings == pytest.approx(features.embeddings, abs=1e-5)
    assert again.layers.shape == (3, 3 * 384)
    assert again.layers == pytest.approx(features.layers, abs=1e-2)
    assert not encoder.encode(rows, 0 * stored).embeddings.any()
    prefixed = EMBEDDING.model_copy(update={"text_prefix": "query: "})
    assert set(keys).isdisjoint(Encoder.restore(prefixed, encoder.export()).text_keys(rows))


def test_threads_share_an_encoder(monkeypatch):
    monkeypatch.setattr(embeddings, "REMEMBERED", 4)
    inference = SchemaInference(EMBEDDING)
    rows = [{"text": f"parcel {row}"} for row in range(12)]
    inference.observe(rows)
    expected = inference.encoder.embed(rows)
    starts = [0, 2, 4, 6] * 10
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda at: inference.encoder.embed(rows[at : at + 6]), starts)
    for at, vectors in zip(starts, found, strict=True):
        assert vectors == pytest.approx(expected[at : at + 6], abs=1e-4)


def test_inner_layers_tell_the_tense_of_unseen_verbs_and_are_saved():
    verbs = (
        "see saw, take took, buy bought, find found, lose lost, keep kept, sell sold, get got, "
        "bring brought, make made, hold held, give gave, write wrote, break broke, steal stole, "
        "choose chose, hide hid, throw threw, catch caught, leave left, know knew, draw drew, "
        "build built, send sent, wear wore, forget forgot, shake shook, teach taught, win won"
    )
    rng, things = np.random.default_rng(0), ["card", "dog", "tax form", "red car", "piano", "rain"]
    rows = [
        {"text": f"they {verb} the {rng.choice(things)} for the {rng.choice(things)}"}
        for pair in verbs.split(", ")
        for verb in pair.split()
    ]
    labels, learner = ["present", "past"] * 29, ActiveLearner(text_encoder=EMBEDDING.text_encoder)
    learner.teach(rows[:44], labels[:44])
    ridge = learner.pipeline.model._members.ensemble.only(["inner_ridge"])
    restored = from_state(BatchLearners, model_file.unpack(model_file.pack(to_state(ridge))))
    (shares,) = restored(learner.pipeline.encoder.encode(rows[44:]))
    assert np.mean(np.array(learner.task.classes)[shares.argmax(axis=1)] == labels[44:]) > 0.75
