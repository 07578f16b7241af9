"""Text through hashed n-grams, and through the real sentence encoder."""

import shutil

import numpy as np
import onnx
import pytest
from huggingface_hub import snapshot_download

from streamal.config.fields import FieldSettings
from streamal.errors import SettingsError
from streamal.learning.features.embeddings import TextEncoder
from streamal.learning.features.schema_inference import SchemaInference
from tests.features.encoder_folders import MEAN, TEXTS, VARIANTS, write_folder

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def cosines(vectors):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit @ unit.T


def texts(*values):
    return [{"text": value} for value in values]


@pytest.fixture(scope="module")
def embedding_encoder():
    return SchemaInference(FieldSettings(text_encoder=MODEL))


def test_ngrams_match_other_forms_of_a_word():
    encoder = SchemaInference(FieldSettings())
    rows = texts("Transferring café", "TRANSFERRING  cafe\u0301", "transfers", "blocked pin")
    similar = cosines(encoder.observe(rows).tokens.toarray())[0]
    assert similar[1] == pytest.approx(1)
    assert similar[2] > 0.3 > similar[3]
    assert "--text-encoder" in encoder.fields()[0].suggestion


def test_chinese_words_match_wherever_they_stand():
    rows = texts("退款失败", "我退款失败", "ok退款失败", "密码错误")
    similar = cosines(SchemaInference(FieldSettings()).observe(rows).tokens.toarray())[0]
    assert min(similar[1:3]) > 0.8
    assert similar[3] == 0


def test_a_word_is_alike_but_not_the_same_in_two_fields():
    rows = [{"body": "hello", "comment": None}, {"body": None, "comment": "hello"}]
    tokens = SchemaInference(FieldSettings()).observe(rows).tokens.toarray()
    assert 0.8 < cosines(tokens)[0, 1] < 0.95


def test_embeddings_match_the_published_similarities(embedding_encoder):
    # From the quickstart of Sentence Transformers, for this model.
    rows = texts(
        "The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."
    )
    vectors = embedding_encoder.observe(rows).embeddings
    assert vectors.shape == (3, 384)
    assert (vectors @ vectors.T)[0] == pytest.approx([1, 0.6660, 0.1046], abs=0.001)
    assert embedding_encoder.fields()[0].suggestion is None


def test_text_mixes_with_other_fields_and_may_be_missing_long_or_odd(embedding_encoder):
    rows = texts("lost card", None, "word " * 100_000, "half an emoji \ud83d", 7)
    features = embedding_encoder.observe([row | {"amount": 1.5} for row in rows])
    assert np.linalg.norm(features.embeddings, axis=1) == pytest.approx([1, 0, 1, 1, 1], abs=1e-5)
    assert features.number_names == ("amount",)
    assert embedding_encoder.encoder.encode([]).embeddings.shape == (0, 384)


def test_a_folder_gives_what_the_hub_name_gives(embedding_encoder, tmp_path):
    files = ["onnx/model.onnx", "tokenizer.json"]
    source = snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=files)
    for file in files:
        shutil.copy(f"{source}/{file}", tmp_path)
    rows = texts("where is my card", "a much longer text, which is embedded in the same batch")
    alone = SchemaInference(FieldSettings(text_encoder=str(tmp_path))).observe(rows[:1]).embeddings
    assert alone[0] == pytest.approx(embedding_encoder.observe(rows).embeddings[0], abs=1e-4)


def test_quantised_vectors_are_near_but_apart_and_owe_nothing_to_their_batch(embedding_encoder):
    rows = texts("where is my card", "where is my parcel")
    settings = FieldSettings(text_encoder="sentence-transformers/all-MiniLM-L6-v2:int8")
    quantised = SchemaInference(settings)
    together, exact = (each.observe(rows).embeddings for each in (quantised, embedding_encoder))
    assert all(0.97 < cosine < 0.9999 for cosine in (together * exact).sum(axis=1))
    assert quantised.encoder.text_keys(rows) != embedding_encoder.encoder.text_keys(rows)
    assert (SchemaInference(settings).observe(rows[:1]).embeddings == together[:1]).all()


# The first and last element of each text's vector, from sentence-transformers 6.3 on these folders.
REFERENCE = {
    "cls": [-0.02044, -0.00252, 0.0054, -0.02257],
    "max": [0.03447, 0.06385, 0.0069, 0.01141],
    "last token": [-0.06577, -0.04665, -0.05081, -0.00835],
    "several": [-0.0081, -0.00343, -0.00381, -0.04875],
    "dense": [0.43951, -0.00104, -0.00078, -0.45724],
    "prompt": [0.02713, 0.03225, -0.02147, -0.00001],
    "short": [-0.00834, -0.00367, -0.00698, -0.04808],
}


def embedded(folder, **choice):
    inference = SchemaInference(FieldSettings(text_encoder=folder, **choice))
    return inference.observe(texts(*TEXTS)).embeddings


@pytest.mark.parametrize("variant", VARIANTS)
def test_vectors_match_those_of_sentence_transformers(tmp_path, variant):
    folder = write_folder(tmp_path, **VARIANTS[variant])
    vectors = TextEncoder(folder, keeps_end=False).embed(TEXTS)  # that library cuts off the end
    assert vectors[:, [0, -1]].ravel() == pytest.approx(REFERENCE[variant], abs=1e-4)


def test_a_prefix_can_be_set(tmp_path):
    vectors = embedded(write_folder(tmp_path, MEAN, prompt="other: "), text_prefix="query: ")
    assert vectors[:, [0, -1]].ravel() == pytest.approx(REFERENCE["prompt"], abs=1e-4)


def with_outputs(folder, *names):
    """Put a model in the folder whose outputs are the ids, and then all ones."""
    matrix = "[batch, tokens]"
    outputs = ", ".join(f"float{matrix} {name}" for name in names)
    steps = zip(names, ["input_ids", "attention_mask"], strict=False)
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> tiny '
        f"(int64{matrix} input_ids, int64{matrix} attention_mask) => ({outputs}) "
        f"{{ {' '.join(f'{name} = Cast <to = 1> ({source})' for name, source in steps)} }}"
    )
    write_folder(folder, MEAN, dense="torch.nn.Tanh", tokens=3)
    (folder / "model.onnx").unlink()
    onnx.save(model, folder / "model.onnx")
    return str(folder)


def test_a_models_own_sentence_embedding_is_used(tmp_path):
    vectors = embedded(with_outputs(tmp_path, "token_embeddings", "sentence_embedding"))
    assert vectors == pytest.approx(np.full((2, 3), 3**-0.5))


def test_a_model_that_scores_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="gives scores"):
        embedded(with_outputs(tmp_path, "logits"))


@pytest.mark.parametrize(
    ("variant", "cause"),
    [
        ({"pooling": {"pooling_mode": "median"}}, "pooling mode median"),
        ({"pooling": MEAN, "more": ["LSTM"]}, "module sentence_transformers.models.LSTM"),
        ({"pooling": MEAN, "dense": "torch.nn.Softsign"}, "layer 2_Dense"),
        ({"pooling": {"include_prompt": False}, "prompt": "a: "}, "leaves the prefix out"),
    ],
)
def test_a_model_whose_vectors_would_differ_is_refused_by_name(tmp_path, variant, cause):
    with pytest.raises(SettingsError, match=f"{tmp_path}: .*{cause}"):
        embedded(write_folder(tmp_path, **variant))


def test_a_folder_without_a_usable_model_is_refused_by_name(tmp_path):
    with pytest.raises(SettingsError, match=r"has no onnx/model\.onnx"):
        SchemaInference(FieldSettings(text_encoder=str(tmp_path)))
    (tmp_path / "model.onnx").write_text("not a model")
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(SettingsError, match="cannot load the text encoder"):
        SchemaInference(FieldSettings(text_encoder=str(tmp_path)))
    with pytest.raises(SettingsError, match="is no folder"):
        SchemaInference(FieldSettings(text_encoder=str(tmp_path / "absent")))
