"""Records as the pipelines send them."""

import io
import json
from typing import NamedTuple

import fastavro

from streamal.config.fields import InputSettings
from streamal.inputs.records import Decoder

ROW = {"id": 7, "amount": 12.5, "country": "NL"}
DECIMAL = {
    "type": "bytes",
    "name": "org.apache.kafka.connect.data.Decimal",
    "parameters": {"scale": "2"},
}
ROW_SCHEMA = {"type": "struct", "fields": [DECIMAL | {"field": "amount"}]}
CHANGE_SCHEMA = {"type": "struct", "fields": [ROW_SCHEMA | {"field": "after"}]}
AVRO_SCHEMA = {
    "type": "record",
    "name": "Payment",
    "fields": [
        {"name": "id", "type": "long"},
        {
            "name": "amount",
            "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        },
        {"name": "country", "type": ["null", "string"]},
    ],
}


class Record(NamedTuple):
    value: bytes | None
    key: bytes | None = None
    headers: tuple = ()


def record(value, key=None, **headers):
    data = value if isinstance(value, bytes | None) else json.dumps(value).encode()
    return Record(data, key, tuple(headers.items()))


def decode(*records, **settings):
    return Decoder(InputSettings(**settings)).decode(records)


def change(after, op="c"):
    before = ROW if op == "d" else None
    return {"before": before, "after": after, "source": {"connector": "mysql"}, "op": op}


def event(**data):
    return {"specversion": "1.0", "id": "e1", "source": "/pay", "type": "txn"} | data


def framed(body, schema_id=1):
    return b"\0" + schema_id.to_bytes(4) + body


def avro(value, schema=AVRO_SCHEMA):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, value)
    return body.getvalue()


SHAPES = {
    "plain": ROW,
    "with a byte-order mark": b"\xef\xbb\xbf" + json.dumps(ROW).encode(),
    "encoded twice": json.dumps(ROW),
    "a list of one": [ROW],
    "connect": {"schema": ROW_SCHEMA, "payload": ROW | {"amount": "BOI="}},
    "connect with no schema": {"schema": None, "payload": ROW},
    "connect around text": {"schema": {"type": "string"}, "payload": json.dumps(ROW)},
    "debezium": change(ROW),
    "debezium with its schema stripped": {"payload": change(ROW)},
    "debezium snapshot": change(ROW, "r"),
    "debezium wrapped": {"schema": CHANGE_SCHEMA, "payload": change(ROW | {"amount": "BOI="}, "u")},
    "debezium for MongoDB": change(json.dumps(ROW)),
    "debezium flattened": ROW | {"__op": "c", "__deleted": "false", "__table": "payments"},
    "decimal with its scale": ROW | {"amount": {"scale": 2, "value": "BOI="}},
    "cloudevent": event(data=ROW),
    "cloudevent in base64": event(
        data_base64="eyJpZCI6NywiYW1vdW50IjoxMi41LCJjb3VudHJ5IjoiTkwifQ=="
    ),
    "debezium in a cloudevent": event(data={"schema": CHANGE_SCHEMA, "payload": change(ROW)}),
    "registry framing": framed(json.dumps(ROW).encode()),
}
"""Each of these holds ROW."""
