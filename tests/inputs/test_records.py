"""A topic's records become examples, or are refused by name."""

import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamal.config.fields import InputSettings
from streamal.errors import InputError, SettingsError
from streamal.inputs.guard import DeadLetterGuard
from streamal.inputs.records import CAUSES, PLAIN, Decoder
from streamal.learning.features.schema_inference import SchemaInference
from tests.inputs.records import ROW, SHAPES, Record, change, decode, event, framed, record


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_example(shape):
    decoded = decode(record(SHAPES[shape]))
    assert (decoded.examples, decoded.ids, decoded.refused) == ([ROW], ["7"], [])


@pytest.mark.parametrize(
    "row",
    [
        {"op": "c", "before": 3, "after": 5},
        {"op": "d", "source": "web"},
        {"schema": "public", "payload": {"a": 1}},
        {"specversion": 2, "data": {"a": 1}},
        {"size": {"scale": 2, "value": 3.5}},
        {},
    ],
)
def test_a_row_that_only_resembles_an_envelope_stays_whole(row):
    assert decode(record(row)).examples == [row]


@pytest.mark.parametrize(
    "value",
    [
        None,
        change(None, "d"),
        {"op": "t", "source": {"connector": "postgresql"}},
        {"schema": None, "payload": None},
        ROW | {"__deleted": "true"},
        ROW | {"__op": "d"},
    ],
)
def test_tombstones_and_deletes_are_skipped(value):
    decoded = decode(record(value))
    assert (decoded.examples, decoded.refused, decoded.skipped) == ([], [], 1)


def test_times_in_a_connect_schema_become_iso():
    names = {"day": "Date", "at": "MicroTimestamp", "end": "Timestamp"}
    fields = [{"field": key, "name": f"io.debezium.time.{name}"} for key, name in names.items()]
    payload = {"day": 20_000, "at": 1_790_000_000_000_001, "end": 2**63 - 1}
    decoded = decode(record({"schema": {"type": "struct", "fields": fields}, "payload": payload}))
    assert decoded.examples == [
        {"day": "2024-10-04", "at": "2026-09-21T14:13:20.000001Z", "end": None}
    ]


def test_a_setting_gives_the_scale_that_a_bare_record_lacks():
    rows = [change({"amount": value}) for value in ("BOI=", "+x4=", None, "12.50")]
    decoded = decode(*map(record, rows), decimal_fields="amount=2")
    assert [row["amount"] for row in decoded.examples] == [12.5, -12.5, None, "12.50"]


def test_nan_and_infinity_are_null():
    decoded = decode(record(b'{"a": NaN, "b": -Infinity, "c": 1e999, "d": 1}'))
    assert decoded.examples == [{"a": None, "b": None, "c": None, "d": 1}]


@pytest.mark.parametrize(
    ("sent", "choice", "id"),
    [
        (record({"x": 1}, b"partition key"), {}, None),
        (record({"id": ""}), {}, None),
        (record({"id": "007"}), {}, "007"),
        (record({"id": 7.0}), {}, "7"),
        (record({"ID": 7}), {}, "7"),
        (record({"_id": {"$oid": "ab"}}), {"id_field": "_id"}, "ab"),
        (record({"order": {"no": 7}}), {"id_field": "order.no"}, "7"),
        (record({"no": 7, "body": {"x": 1}}), {"id_field": "no", "payload_path": "body"}, "7"),
        (record(ROW, b"k1"), {"id_from": "key"}, "k1"),
        (record(ROW), {"id_from": "key"}, "7"),
        (record(ROW, b"\0\0\0\x09"), {"id_from": "key"}, "00000009"),
        (record(ROW, b'{"schema":null,"payload":{"n":9}}'), {"id_from": "key"}, "9"),
        (record(ROW, b'{"b":2,"a":1}'), {"id_from": "key"}, '{"a":1,"b":2}'),
        (record(ROW, trace=b"t1"), {"id_from": "header:trace"}, "t1"),
        (record(change({"x": 1}), b'{"order_no":9}'), {}, "9"),
        (record(event(data={"x": 1})), {}, "e1"),
        (record({"x": 1}, ce_id=b"e2"), {}, "e2"),
        (record(ROW, ce_id=b"e2"), {}, "7"),
    ],
)
def test_where_the_id_comes_from(sent, choice, id):
    assert decode(sent, **choice).ids == [id]


def test_a_wrong_place_for_the_id_is_refused():
    with pytest.raises(SettingsError, match="field, key or header:NAME"):
        InputSettings.checked(id_from="header")


def test_a_list_gives_its_good_items_and_names_the_bad_one():
    items = [{"x": 1}, 5, change(ROW), change(None, "d")]
    decoded = decode(record(ROW), record(items, b"one key"), id_from="key")
    assert (decoded.positions, decoded.ids, decoded.skipped) == ([0, 1, 1], ["7", None, "7"], 1)
    [(position, error)] = decoded.refused
    assert (position, str(error)) == (1, "item 2: an example must be a JSON object, not a number")


def test_the_payload_path():
    sent = [record({"a": {"rows": [ROW, ROW]}}), record({"b": 1})]
    decoded = decode(*sent, payload_path="a.rows")
    assert decoded.examples == [ROW, ROW]
    assert "no a.rows (payload_path); its fields are b" in str(decoded.refused[0][1])


def test_a_record_that_is_already_decoded_is_taken_as_it_is():
    sent = Record(json.dumps(change(ROW)).encode(), b"k", (PLAIN,))
    decoded = decode(sent, payload_path="absent", id_from="header:h")
    assert (decoded.examples, decoded.ids) == ([change(ROW)], ["k"])


REFUSED = {
    "broken": (record(b'{"a": '), "not_json", "not JSON"),
    "empty": (record(b""), "not_json", "not JSON"),
    "latin-1": (record(b'{"a": "\xe9"}'), "not_json", "byte 8 is not UTF-8"),
    "half an emoji": (record(b'{"a": "\\ud83d"}'), "not_json", "surrogate"),
    "a number": (record(42), "not_an_object", "not a number"),
    "null": (record(b"null"), "not_an_object", "not null"),
    "large": (record({"a": "x" * 1_000_000}), "too_large", "max_record_bytes"),
    "deep": (record(nested(33)), "too_deep", "32 levels"),
    "very deep": (record(b"[" * 400_000 + b"]" * 400_000), "too_deep", "32 levels"),
    "wide": (record(dict.fromkeys(range(10_001), 0)), "too_many_fields", "10,000 fields"),
    "a long list": (record([{}] * 10_001), "too_many_examples", "10,000 examples"),
    "a long id": (record({"id": "x" * 513}), "bad_id", "512 characters"),
    "an inexact id": (record({"id": 10**25 + 1}), "bad_id", "as a string"),
    "protobuf": (record(b"\x08\x07\x12\x02NL"), "not_json", "Protobuf"),
    "framed protobuf": (record(framed(b"\0\x08\x07\x12\x02NL")), "protobuf", "Protobuf"),
    "avro": (record(framed(b"\x0e\x04\x04\xe2")), "unknown_schema", "schema_registry_url"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_bad_record_is_refused_by_name_and_its_neighbours_go_on(fault):
    sent, cause, words = REFUSED[fault]
    decoded = decode(record(ROW), sent, record(ROW))
    assert (decoded.examples, decoded.positions) == ([ROW, ROW], [0, 2])
    [(position, error)] = decoded.refused
    assert (position, error.cause) == (1, cause)
    assert words in str(error)


def test_records_at_the_limits_are_taken():
    values = [nested(32), dict.fromkeys(range(10_000), 0), {"a": "x" * 999_000}, {"id": "x" * 512}]
    assert len(decode(*map(record, values)).examples) == 4


def test_a_request_is_refused_item_by_item():
    decoder = Decoder(InputSettings(max_record_bytes=200))
    decoded = decoder.decode_body(json.dumps([ROW, {"a": "x" * 200}, 1, change(ROW)]).encode())
    assert (decoded.examples, decoded.positions) == ([ROW, ROW], [0, 3])
    causes = [(position, error.cause) for position, error in decoded.refused]
    assert causes == [(1, "too_large"), (2, "not_an_object")]
    with pytest.raises(InputError, match="not JSON"):
        decoder.decode_body(b"{")


KEYS = st.sampled_from(
    [
        "id",
        "schema",
        "payload",
        "type",
        "fields",
        "field",
        "name",
        "parameters",
        "scale",
        "value",
        "items",
        "op",
        "before",
        "after",
        "source",
        "specversion",
        "data",
        "data_base64",
        "__op",
        "__deleted",
    ]
)
WORDS = st.sampled_from(["c", "d", "struct", "BOI=", "{", "[1]", "io.debezium.time.Date"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5),
    max_leaves=10,
)
WHOLE = st.sampled_from([record(shape).value for shape in SHAPES.values()])
SPLICED = st.builds(
    lambda data, at, cut, new: data[:at] + new + data[at + cut :],
    WHOLE,
    st.integers(0, 200),
    st.integers(0, 5),
    st.binary(max_size=3),
)
ANY_BYTES = st.binary(max_size=30) | SPLICED | VALUES.map(lambda value: json.dumps(value).encode())


@settings(derandomize=True, deadline=None, max_examples=500)
@given(
    st.none() | ANY_BYTES,
    st.none() | ANY_BYTES,
    st.dictionaries(st.sampled_from(["ce_id", "__value_schema_id", "streamal-plain"]), ANY_BYTES),
    st.sampled_from([{}, {"id_from": "key"}, {"decimal_fields": "value=2"}]),
)
def test_no_bytes_change_what_happens_to_the_neighbours(value, key, headers, choice):
    decoded = decode(record(ROW), record(value, key, **headers), record(ROW), **choice)
    assert (decoded.examples[0], decoded.examples[-1]) == (ROW, ROW)
    assert (decoded.positions[0], decoded.positions[-1]) == (0, 2)
    assert all(position == 1 and error.cause in CAUSES for position, error in decoded.refused)
    json.dumps([decoded.examples, decoded.ids], allow_nan=False, ensure_ascii=False).encode()
    features = SchemaInference(InputSettings()).observe(decoded.examples)
    assert features.numbers[[0, -1], features.number_names.index("amount")].tolist() == [12.5] * 2


ODDITIES = [
    *map(record, SHAPES.values()),
    record(None),
    record(b"oops"),
    record([ROW, 1, ROW]),
    record(b'{"amount": NaN}', b"k", **dict([PLAIN])),
    record(ROW | {"new": 1.5}),
]


@pytest.mark.parametrize("seed", range(8))
def test_a_packed_poll_gives_the_same_examples_and_features(seed):
    rng, decoder = random.Random(seed), Decoder(InputSettings())
    whole, packing = SchemaInference(InputSettings()), SchemaInference(InputSettings())

    def usual():
        words = " ".join(rng.choices(["late", "parcel", "refund", "card", "lost", "twice"], k=8))
        tags = rng.sample("abcde", 2)
        return record(ROW | {"amount": rng.random(), "note": words, "tags": tags})

    for odd_share in (0, 0, 0.002, 0.3, 0):
        poll = [rng.choice(ODDITIES) if rng.random() < odd_share else usual() for _ in range(700)]
        plain, packed = decoder.decode(poll), packing.encoder.packed()
        decoded = decoder.decode(poll, packed)
        assert (decoded.ids, decoded.positions) == (plain.ids, plain.positions)
        assert list(packed) == plain.examples
        assert packed[300:][5] == plain.examples[305]
        expected, found = whole.observe(plain.examples), packing.observe(packed)
        np.testing.assert_array_equal(found.numbers, expected.numbers)
        np.testing.assert_array_equal(found.categories, expected.categories)
        assert expected.tokens.nnz
        assert not (found.tokens != expected.tokens).nnz


def guard_after(pattern, poll=100, **choice):
    guard = DeadLetterGuard(InputSettings(**choice))
    records = [{".": record(ROW), "x": record(b"oops"), " ": record(None)}[c] for c in pattern]
    polls = (decode(*records[start : start + poll]) for start in range(0, len(records), poll))
    return next(filter(None, map(guard.note, polls)), None)


@pytest.mark.parametrize(
    "pattern",
    ["x" * 200, ("x" * 99 + ".") * 3, "x " * 200, "." * 5000 + "x" * 2000],
    ids=["from the start", "nearly all", "among tombstones", "after a change"],
)
def test_the_guard_trips_when_nearly_every_record_is_refused(pattern):
    assert "not JSON" in guard_after(pattern)
    assert guard_after(pattern, max_refused_share=1) is None


@pytest.mark.parametrize("poll", [1, 500])
@pytest.mark.parametrize(
    "pattern",
    ["x" * 150 + "." * 500, "." * 3000 + "x" * 1500 + "." * 100, "xxxx." * 500, " " * 1000],
    ids=["a bad start", "a bad run", "many bad", "tombstones"],
)
def test_the_guard_lets_a_good_stream_pass(pattern, poll):
    assert guard_after(pattern, poll) is None
