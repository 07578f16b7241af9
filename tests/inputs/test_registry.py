"""Avro and JSON by a Schema Registry, here a small stand-in on loopback."""

import json
import threading
import uuid
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from streamal.config.inputs import InputSettings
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
ENTRIES = {
    "/schemas/ids/1": entry(AVRO_SCHEMA),
    f"/schemas/guids/{GUID}": entry(AVRO_SCHEMA),
    "/subjects/pay%2Fment/versions/1": entry(AVRO_SCHEMA),
    "/schemas/ids/2": entry({}, schemaType="JSON"),
    "/schemas/ids/3": entry("", schemaType="PROTOBUF"),
    "/schemas/ids/4": entry(change_schema("Payment"), references=[REFERENCE]),
    "/schemas/ids/5": entry(TIMES),
    "/schemas/ids/6": entry(schema_of(next=["null", "Row"])),
    "/schemas/ids/7": entry(schema_of(gaps={"type": "array", "items": "null"})),
    "/schemas/ids/8": {"schema": "{"},
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        self.send_response(self.server.failure or (200 if self.path in ENTRIES else 404))
        self.end_headers()
        self.wfile.write(json.dumps(ENTRIES.get(self.path, {})).encode())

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
    ]
    assert decoder.decode(records).examples == [ROW] * 4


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
        (framed(b"\0\x08\x07", 3), "protobuf"),
        (framed(b"\x02" * 900_000 + b"\0", 6), "too_deep"),
        (framed(b"\xfe" * 8 + b"\x01\0", 7), "avro"),
        (framed(BODY, 8), "avro"),
        (framed(BODY, 99), "unknown_schema"),
    ],
    ids=["short", "long", "protobuf", "deep", "endless", "bad schema", "no schema"],
)
def test_refusals(decoder, value, cause):
    decoded = decoder.decode([record(value), record(framed(BODY))])
    assert decoded.examples == [ROW]
    assert [error.cause for _, error in decoded.refused] == [cause]


def test_a_schema_is_asked_for_once(decoder, registry):
    decoder.decode([record(framed(BODY)), record(framed(BODY, 99))] * 3)
    login = "Basic cmVhZGVyOmh1bnRlcjI="
    assert registry.requests == [("/schemas/ids/1", login), ("/schemas/ids/99", login)]


@pytest.mark.parametrize("status", [401, 503])
def test_an_outage_refuses_no_record(decoder, registry, status):
    registry.failure = status
    with pytest.raises(RegistryUnavailable, match=str(status)) as raised:
        decoder.decode([record(framed(BODY))])
    assert "hunter2" not in str(raised.value)
    registry.failure = None
    assert decoder.decode([record(framed(BODY))]).examples == [ROW]
