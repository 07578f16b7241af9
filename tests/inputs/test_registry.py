"""Avro, Protobuf and JSON by a Schema Registry, here a small stand-in on loopback."""

import base64
import json
import struct
import threading
import uuid
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from google.protobuf import type_pb2

from streamal.config.fields import InputSettings
from streamal.inputs.records import Decoder
from streamal.inputs.registry import RegistryUnavailable
from tests.inputs.records import AVRO_SCHEMA, ROW, avro, change, framed, record

PAYMENT = ROW | {"amount": Decimal("12.50")}
BODY = avro(PAYMENT)
GUID = uuid.UUID(int=5)


def schema_of(**types):
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    return {"type": "record", "name": "Row", "fields": fields}


def entry(schema, **more):
    return {"schema": json.dumps(schema)} | more


def proto(text):
    return {"schema": f'syntax = "proto3"; {text}', "schemaType": "PROTOBUF"}


def part(number, body):
    return bytes([number << 3 | 2, len(body)]) + body


def change_schema(row):
    source = {"type": "map", "values": "string"}
    return schema_of(before="null", after=["null", row], source=source, op="string")


TIMES = schema_of(
    at={"type": "long", "logicalType": "timestamp-millis"},
    day={"type": "int", "connect.name": "io.debezium.time.Date"},
    blob="bytes",
    ratio="double",
)
REFERENCE = {"name": "Payment", "subject": "pay/ment", "version": 1}
REFUND = schema_of(reason="string") | {"name": "Refund"}
ENDLESS = schema_of(
    until={"type": "long", "logicalType": "timestamp-micros"},
    day={"type": "int", "logicalType": "date"},
    local={"type": "long", "logicalType": "local-timestamp-millis"},
    opens={"type": "int", "logicalType": "time-millis"},
)
CARD_PROTO = 'syntax = "proto3"; package pay; message Card { string country = 1; }'
ORDER_PROTO = """syntax = "proto3";
package shop;
import "pay/card.proto";
import "confluent/meta.proto";
import "confluent/type/decimal.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "google/type/latlng.proto";
message Payment { int64 id = 1; double amount = 2; string country = 3; }
message Shop {
  message Order {
    enum State { NEW = 0; PAID = 1; }
    int64 id = 1;
    State state = 2;
    pay.Card card = 3;
    confluent.type.Decimal total = 4
      [(confluent.field_meta) = { params: [{key: "scale", value: "2"}] }];
    google.protobuf.Timestamp at = 5;
    google.protobuf.Int32Value age = 6;
    repeated string tags = 7;
    map<string, int32> counts = 8;
    int32 retries = 9;
    optional int32 score = 10;
    google.type.LatLng place = 11;
  }
}
"""
PROTO_PAYMENT = b"\x08\x07\x11" + struct.pack("<d", 12.5) + b"\x1a\x02NL"
DESCRIPTOR = base64.b64encode(type_pb2.DESCRIPTOR.serialized_pb).decode()
ENTRIES = {
    "/schemas/ids/1": entry(AVRO_SCHEMA),
    f"/schemas/guids/{GUID}": entry(AVRO_SCHEMA),
    "/subjects/pay%2Fment/versions/1": entry(AVRO_SCHEMA),
    "/schemas/ids/2": entry({}, schemaType="JSON"),
    "/schemas/ids/3": {
        "schema": ORDER_PROTO,
        "schemaType": "PROTOBUF",
        "references": [{"name": "pay/card.proto", "subject": "card", "version": 2}],
    },
    "/subjects/card/versions/2": {"schema": CARD_PROTO, "schemaType": "PROTOBUF"},
    "/schemas/ids/4": entry(change_schema("Payment"), references=[REFERENCE]),
    "/schemas/ids/5": entry(TIMES),
    "/schemas/ids/6": entry(schema_of(next=["null", "Row"])),
    "/schemas/ids/7": entry(schema_of(gaps={"type": "array", "items": "null"})),
    "/schemas/ids/8": {"schema": "{"},
    "/subjects/refund/versions/1": entry(REFUND),
    "/schemas/ids/9": entry(
        ["Payment", "Refund"],
        references=[REFERENCE, {"name": "Refund", "subject": "refund", "version": 1}],
    ),
    "/schemas/ids/10": entry(ENDLESS),
    "/schemas/ids/11": {"schema": "message {", "schemaType": "PROTOBUF"},
    "/schemas/ids/12": {"schema": "text that is never read", "schemaType": "PROTOBUF"},
    "/schemas/ids/12?format=serialized": {"schema": DESCRIPTOR, "schemaType": "PROTOBUF"},
    "/schemas/ids/13": entry(
        {
            "type": "record",
            "name": "R",
            "fields": [{"name": "a", "type": "string", "default": None}],
        }
    ),
    "/schemas/ids/14": proto(
        "message Outer { map<string, string> tags = 1; message Inner { string name = 1; } }"
    ),
    "/schemas/ids/15": proto(
        """/* import "gone.proto"; */ message Outer { repeated TagsEntry tags = 1;
        message TagsEntry { option map_entry = true; string key = 1; string value = 2; }
        message Inner { string name = 1; } }"""
    ),
    "/schemas/ids/16": proto("import public 'old.proto';")
    | {"references": [{"name": "old.proto", "subject": "old", "version": 1}]},
    "/subjects/old/versions/1?format=serialized&deleted=true": {"schema": CARD_PROTO},
    "/schemas/ids/17": proto(
        'import "confluent/type/variant.proto"; message M { confluent.type.Variant v = 1; }'
    ),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        found = ENTRIES.get(self.path) or ENTRIES.get(self.path.partition("?")[0])
        self.send_response(self.server.failure or (200 if found else 404))
        self.end_headers()
        self.wfile.write(json.dumps(found or {}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.failure = [], None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def decoder(registry):
    url = f"http://reader:hunter2@127.0.0.1:{registry.server_port}/"
    return Decoder(InputSettings(schema_registry_url=url))


def test_each_body_gives_the_same_example(decoder):
    records = [
        record(framed(BODY)),
        record(BODY, **{"__value_schema_id": b"\x01" + GUID.bytes}),
        record(framed(json.dumps(ROW).encode(), 2)),
        record(framed(avro(change(PAYMENT), change_schema(AVRO_SCHEMA)), 4)),
        record(b"\x01" + GUID.bytes + BODY),
        record(BODY, **{"__value_schema_id": framed(b"")}),
        record(framed(b"\0" + PROTO_PAYMENT, 3)),
        record(PROTO_PAYMENT, **{"__value_schema_id": framed(b"\0", 3)}),
    ]
    assert decoder.decode(records).examples == [ROW] * 8


def test_a_union_of_referenced_schemas_holds_several_kinds_of_event(decoder):
    bodies = [b"\0" + BODY, b"\x02" + avro({"reason": "late"}, REFUND)]
    decoded = decoder.decode([record(framed(body, 9)) for body in bodies])
    assert decoded.examples == [ROW, {"reason": "late"}]


def test_an_infinite_time_is_null(decoder):
    body = avro({"until": 2**63 - 1, "day": -(2**31), "local": 1000, "opens": 60_000}, ENDLESS)
    assert decoder.decode([record(framed(body, 10))]).examples == [
        {"until": None, "day": None, "local": "1970-01-01T00:00:01", "opens": "00:01:00"}
    ]


def test_a_nested_protobuf_message_with_imports(decoder):
    body = b"\x08" + b"\x80" * 8 + b"\x01\x10\x01" + part(3, part(1, b"NL"))
    body += (
        part(4, part(1, b"\x04\xe2") + b"\x18\x02") + part(5, b"\x08\x3c") + part(6, b"\x08\x1e")
    )
    body += part(7, b"vip") + part(8, part(1, b"a") + b"\x10\x02")
    path = b"\x04\x02\x00"  # two steps: the second message, and the first inside it
    assert decoder.decode([record(framed(path + body, 3))]).examples == [
        {
            "id": 2**56,
            "state": "PAID",
            "card": {"country": "NL"},
            "total": 12.5,
            "at": "1970-01-01T00:01:00Z",
            "age": 30,
            "tags": ["vip"],
            "counts": {"a": 2},
            "retries": 0,
        }
    ]


NAMES = b"\x01\x02\x00\x01\x02ab"
LIST = b"\x03\x03\x00\x01\x03\x09" + b"\x04" + b"\x0c\xfe" + b"\x20\x02\xe2\x04\x00\x00"
VARIANT = b"\x02\x02\x00\x01\x0f\x00\x12" + LIST + b"\x09hi"
"""An object whose first field's value lies after its second's."""


@pytest.mark.parametrize(
    ("schema", "body", "example"),
    [
        (13, b"\x02x", {"a": "x"}),
        (14, b"\x04\0\0" + part(1, b"n"), {"name": "n"}),
        (15, b"\x04\0\x02" + part(1, b"n"), {"name": "n"}),
        (15, b"\x04\0\0" + part(1, b"n"), {"name": "n"}),
        (15, b"\0" + part(1, part(1, b"k") + part(2, b"v")), {"tags": {"k": "v"}}),
        (16, b"\0" + part(1, b"NL"), {"country": "NL"}),
        (
            17,
            b"\0" + part(1, part(1, NAMES) + part(2, VARIANT)),
            {"v": {"a": "hi", "b": [True, -2, 12.5]}},
        ),
    ],
)
def test_schemas_as_registries_hold_them(decoder, schema, body, example):
    decoded = decoder.decode([record(framed(body, schema))])
    assert (decoded.refused, decoded.examples) == ([], [example])


def test_a_schema_that_the_registry_has_compiled(decoder):
    body = type_pb2.Type(name="a", oneofs=["b"]).SerializeToString()
    (example,) = decoder.decode([record(framed(b"\0" + body, 12))]).examples
    assert (example["name"], example["oneofs"], example["syntax"]) == ("a", ["b"], "SYNTAX_PROTO2")


def test_values_that_json_lacks(decoder):
    body = avro({"at": 1_790_000_000_000, "day": 1, "blob": b"\xff", "ratio": float("nan")}, TIMES)
    assert decoder.decode([record(framed(body, 5))]).examples == [
        {"at": "2026-09-21T14:13:20Z", "day": "1970-01-02", "blob": "/w==", "ratio": None}
    ]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (framed(BODY[:-1]), "avro"),
        (framed(BODY + b"\0"), "avro"),
        (framed(b"\0" + PROTO_PAYMENT[:-1], 3), "protobuf"),
        (framed(b"\x02\x08", 3), "protobuf"),
        (framed(b"\0", 11), "protobuf"),
        (framed(b"\0" + b"\x12\0" * 200_000, 12), "too_many_fields"),
        (framed(b"\x02" * 900_000 + b"\0", 6), "too_deep"),
        (framed(b"\xfe" * 8 + b"\x01\0", 7), "avro"),
        (framed(BODY, 8), "avro"),
        (framed(BODY, 99), "unknown_schema"),
    ],
    ids=[
        "short",
        "long",
        "cut",
        "index",
        "bad proto",
        "defaults",
        "deep",
        "endless",
        "bad schema",
        "no schema",
    ],
)
def test_refusals(decoder, value, cause):
    decoded = decoder.decode([record(value), record(framed(BODY))])
    assert decoded.examples == [ROW]
    assert [error.cause for _, error in decoded.refused] == [cause]


def test_a_schema_is_asked_for_once(decoder, registry):
    decoder.decode([record(framed(BODY)), record(framed(BODY, 99))] * 3)
    login = "Basic cmVhZGVyOmh1bnRlcjI="
    assert registry.requests == [("/schemas/ids/1", login), ("/schemas/ids/99", login)]


def test_a_schema_that_was_unknown_is_asked_for_again(decoder, registry):
    registry.failure = 404
    assert decoder.decode([record(framed(BODY))]).refused
    registry.failure = None
    assert decoder.decode([record(framed(BODY))]).examples == [ROW]


@pytest.mark.parametrize("status", [401, 503])
def test_an_outage_refuses_no_record(decoder, registry, status):
    registry.failure = status
    with pytest.raises(RegistryUnavailable, match=str(status)) as raised:
        decoder.decode([record(framed(BODY))])
    assert "hunter2" not in str(raised.value)
    registry.failure = None
    assert decoder.decode([record(framed(BODY))]).examples == [ROW]
