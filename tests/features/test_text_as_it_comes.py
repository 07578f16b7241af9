"""Chats, mail and several text fields give what the same text gives when it is cleaned by hand."""

import json
import pickle
import random

import numpy as np
import pytest
from typer.testing import CliRunner

from streamal import ActiveLearner, load
from streamal.cli import build_app
from streamal.config.fields import FieldSettings
from streamal.learning.features.encoder import Encoder
from streamal.learning.features.schema_inference import SchemaInference
from streamal.learning.features.texts import read_text
from streamal.learning.features.values import stable_hash

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ASKED, ANSWERED = "my card was charged twice", "we will look into that"
BOTH = f"{ASKED}\n{ANSWERED}"
STYLE = "<html><head><title>Mail</title><style>" + ".a{margin:0}" * 2000 + "</style></head>"
TOPICS = {"fee": "refund charged invoice", "login": "password locked reset"}


def observed(rows, **settings):
    return SchemaInference(FieldSettings(**settings)).observe(rows)


def turns(speaker, said, *more):
    pairs = [*more, ("user", ASKED), ("agent", ANSWERED)]
    return [{speaker: who, said: text, "at": len(text)} for who, text in pairs]


FORMS = {
    "sentences": [ASKED, ANSWERED],
    "pairs": [[ASKED, ANSWERED]],
    "messages": turns("role", "content", ("system", "you are the helper of a bank")),
    "other keys": turns("from", "value"),
    "parts": [{"role": "user", "content": [{"type": "text", "text": BOTH}, {"type": "image"}]}],
    "HTML": f"{STYLE}<p>my c<b>ard</b>&nbsp;was charged twice<br>{ANSWERED}<script>a()</script>",
    "hidden": f'<div style="display: none">preview</div><td>{ASKED}</td><td>{ANSWERED}</td>',
    "Gmail": f'<div>{BOTH}</div><div class="gmail_quote">Bo<blockquote><p>a</p></blockquote></div>',
    "quoted": f"{BOTH}\r\n\r\nOn Mon, 4 Jan, Bo <bo@example.org>\r\nwrote:\r\n> a\r\n>> b",
    "answers between": f"Am 4.1. schrieb Bo:\n> a\n{ASKED}\n> b\n{ANSWERED}",
    "unmarked": f"{BOTH} On Monday, Bo wrote: a b",
    "Outlook": f"{BOTH}\n________\nFrom: Bo\nSent: Monday\nTo: Al\nSubject: a\n\nb",
    "original": f"{BOTH}\n-----Original Message-----\na",
    "signature": f"{BOTH}\n-- \nBo, head of sales",
    "only quoted": f"> {ASKED}\n> {ANSWERED}",
    "MIME": f"Subject: {ASKED}\nMIME-Version: 1.0\nContent-Transfer-Encoding: quoted-printable\n\n"
    "we will lo=\nok into that",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_features_of_its_text(form):
    clean, raw = (observed([{"body": value}]) for value in (BOTH, FORMS[form]))
    assert raw.widths == clean.widths
    assert (raw.tokens != clean.tokens).nnz == 0


def test_an_encoder_gets_the_same_text():
    rows = [{"body": FORMS[form], "author": "Bo Lee Junior"} for form in ("HTML", "quoted")]
    vectors = observed([{"body": BOTH}, *rows], text_encoder=MODEL).embeddings
    assert vectors[1:] == pytest.approx(vectors[[0, 0]])


@pytest.mark.parametrize(
    "text",
    [
        "if a <b and c> d, write to <bo@example.org> about R&D; >.<",
        "On balance he wrote: no",
        "My error is:\nnone",
        ">:( so late",
    ],
)
def test_plain_text_stays_whole(text):
    assert read_text(text) == (text, "", "")


def test_what_is_forwarded_is_read():
    mail = f"see below\n------ Forwarded message ------\nFrom: Bo\nDate: Monday\n\n{ASKED}"
    assert ASKED in read_text(mail).new


def test_a_mails_own_headers_start_no_thread():
    mail = f"Subject: fee\nFrom: Bo\nDate: Monday\n\n{ASKED}"
    assert read_text(f"{mail}\n\nFrom: Al\nSent: Sunday\n\na").new == mail


def test_the_ratings_of_messages_are_kept():
    rows = [{"reviews": [{"user": "bo", "text": ASKED, "stars": 4}] * n} for n in range(1, 40)]
    features = observed(rows)
    assert features.tokens.nnz
    assert set(features.numbers[:, features.number_names.index("reviews.stars.(mean)")]) == {4}


def test_tags_and_lists_of_things_stay_what_they_are():
    row = {"tags": ["new york", "vip"], "items": [{"name": "hat", "text": "red", "price": 2}]}
    inference = SchemaInference(FieldSettings())
    assert "items.(count)" in inference.observe([row]).number_names
    assert inference.fields()[0].type == "tags"


def test_what_is_excluded_from_a_chat_is_not_read():
    assert observed([{"chat": FORMS["messages"]}], exclude_fields="content").tokens is None


@pytest.mark.parametrize("first", [0x1780, 0x0E81, 0x1000, 0x0F49, 0xA98F, 0x1A20, 0xA000, 0xFF71])
def test_scripts_without_spaces_are_text(first):
    rng, inference = random.Random(0), SchemaInference(FieldSettings())
    letters = [chr(first + at) for at in range(30)]
    inference.observe([{"x": "".join(rng.choices(letters, k=15)), "y": 0.5} for _ in range(40)])
    assert inference.fields()[0].type == "text"


@pytest.mark.parametrize("encoder", [None, MODEL])
def test_a_long_text_keeps_its_start_and_its_end(encoder):
    filler = "and so on " * 1000
    texts = [f"{a} {filler} {b} {filler} {c}" for a, b, c in ("aaa", "baa", "aab", "aba")]
    features = observed([{"text": text} for text in texts], text_encoder=encoder)
    vectors = features.embeddings if encoder else features.tokens.toarray()
    assert [np.array_equal(vectors[0], each) for each in vectors[1:]] == [False, False, True]


@pytest.mark.parametrize(
    ("words", "encoder", "note"),
    [(3000, None, "10,000 characters"), (300, None, None), (600, MODEL, "tokens")],
)
def test_inspect_says_when_most_texts_are_cut(tmp_path, words, encoder, note):
    (path := tmp_path / "rows").write_text(json.dumps([{"x": f"{STYLE}{'word ' * words}"}] * 3))
    arguments, env = ["inspect", str(path), "--json"], {"STREAMAL_TEXT_ENCODER": encoder}
    notes = json.loads(
        CliRunner().invoke(build_app(), arguments, env=env, catch_exceptions=False).stdout
    )["notes"]
    assert [note in each for each in notes] == [True] * bool(note)


def tickets(count, form):
    rng = random.Random(count)
    noise = [f"{rng.getrandbits(24):x}" for _ in range(10)] + ["the", "a", "my", "is", "we", "you"]
    labels = rng.choices(list(TOPICS), k=count)
    told = [f"{rng.choice(noise)} {rng.choice(TOPICS[label].split())}" for label in labels]
    return [form(text, " ".join(rng.choices(noise, k=40))) for text in told], labels


@pytest.mark.parametrize(
    "form",
    [
        lambda told, noise: {"a": noise, "b": told},
        lambda told, noise: {"text": noise, "bio": told},
        lambda told, noise: {"text": f"{noise}\n> {told}"},
    ],
    ids=["unnamed", "misnamed", "quoted"],
)
def test_the_labels_show_which_text_matters(form, tmp_path):
    learner = ActiveLearner()
    learner.teach(*tickets(30, form))
    learner.save(tmp_path / "model")
    assert {field.type for field in learner.fields()} == {"text"}
    examples, labels = tickets(100, form)
    for model in (learner, pickle.loads(pickle.dumps(learner)), load(tmp_path / "model")):
        assert model.predict(examples).values == labels


def test_a_model_of_format_1_reads_text_as_it_did():
    layout = {"fields": [{"key": "t", "name": "t", "use": "text"}], "numbers": [], "categories": []}
    encoder = Encoder.restore(FieldSettings(), {"revision": 0, "layout": layout, "bookkeeping": []})
    again = Encoder.restore(FieldSettings(), encoder.export())
    tokens = again.encode([{"t": "a\n> a" + " " * 10_000 + "b"}]).tokens
    counts = {"a ": 2, "<a>": 2, "> ": 1, "<>>": 1}
    expected = {(stable_hash(token) ^ stable_hash("t")) % 2**18: n for token, n in counts.items()}
    assert dict(zip(tokens.indices, tokens.data, strict=True)) == expected


@pytest.mark.parametrize("are_forgotten", [False, True])
def test_what_the_labels_showed_outlasts_a_new_field_unless_they_are_forgotten(are_forgotten):
    inference = SchemaInference(FieldSettings())
    examples, labels = tickets(30, lambda told, noise: {"text": noise, "bio": told})
    inference.study(examples)
    inference.note_labels(examples, labels)
    inference.forget(examples if are_forgotten else ())
    inference.study([example | {"comment": "thank you"} for example in examples])
    weights = inference.encoder.text_weights
    assert "comment" in weights
    assert (weights["bio"] > weights["text"]) != are_forgotten


def test_a_table_beside_a_text_counts_once_the_labels_show_its_use():
    rng = np.random.default_rng(0)
    words = rng.choice([f"{rng.integers(2**24):x}" for _ in range(60)], (700, 8))
    told, labels = tickets(700, lambda told, noise: told)
    texts = [{"text": " ".join([text, *more])} for text, more in zip(told, words, strict=True)]
    table = [
        row | {"likes": rng.random(), "zone": rng.choice(list("abcd")), "vip": rng.random() < 0.5}
        for row in texts
    ]

    def accuracy(rows, labels, count):
        learner = ActiveLearner(budget=0)
        learner.observe(rows)
        learner.teach(rows[:count], labels[:count])
        return np.mean(np.array(learner.predict(rows[100:]).values) == labels[100:])

    assert accuracy(table, labels, 20) > accuracy(texts, labels, 20) - 0.02
    assert accuracy(table, [row["zone"] for row in table], 20) > 0.98


def test_an_encoder_finds_the_text_by_its_meaning():
    """No word comes twice in a field."""
    animals = "dog cat horse cow sheep goat pig rabbit wolf fox bear deer"
    places = "paris rome berlin madrid vienna oslo lisbon dublin prague athens london warsaw"
    told, labels = f"{animals} {places}".split(), ["animal"] * 12 + ["place"] * 12
    mixed = told[::2] + told[1::2]
    rows = [{"a": a, "b": b} for a, b in zip(mixed, told, strict=True)]
    learner = ActiveLearner(text_encoder=MODEL, field_types=dict.fromkeys("ab", "text"))
    learner.teach(rows, labels)
    assert learner.pipeline.encoder.text_weights == {"a": 0, "b": 1}
