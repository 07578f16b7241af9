"""Avro bodies, through fastavro."""

import io
import json
from collections.abc import Sequence
from typing import Any

from streamal.errors import InputError
from streamal.inputs.connect import TIMES, decimal, typed
from streamal.inputs.documents import to_plain, too_deep

_DECIMAL, _CONNECT, _TIME = "streamal-decimal", "streamal-connect", "streamal-time"
_TIMES = {
    "date": "Date",
    "time-millis": "Time",
    "time-micros": "MicroTime",
    "timestamp-millis": "Timestamp",
    "timestamp-micros": "MicroTimestamp",
    "timestamp-nanos": "NanoTimestamp",
}


class AvroReader:
    """Reads the records of one schema. `texts` are the schemas it refers to, and then itself."""

    def __init__(self, texts: Sequence[str]) -> None:
        try:
            import fastavro
        except ImportError:
            raise InputError("Avro needs: pip install 'streamal[avro]'", "avro") from None
        # The library's own decimals take quadratic time, and its times fail past the year 9999.
        readers: dict[str, Any] = fastavro.read.LOGICAL_READERS
        readers[f"bytes-{_DECIMAL}"] = readers[f"fixed-{_DECIMAL}"] = _read_decimal
        readers[f"int-{_CONNECT}"] = readers[f"long-{_CONNECT}"] = _read_connect
        readers[f"int-{_TIME}"] = readers[f"long-{_TIME}"] = _read_time
        self._read = fastavro.schemaless_reader
        named: dict[str, Any] = {}
        try:
            *referred, own = (json.loads(text, object_hook=_adapt) for text in texts)
            for schema in referred:
                fastavro.parse_schema(schema, named)
            # Only a record keeps the schemas that it refers to. One of one field adds no bytes.
            whole = {"type": "record", "name": "_Whole", "fields": [{"name": "all", "type": own}]}
            self._schema = fastavro.parse_schema(whole, named)
        except Exception as error:  # a faulty schema raises errors of many classes
            raise InputError(f"its Avro schema cannot be used: {error!r:.200}", "avro") from None

    def __call__(self, body: bytes) -> Any:
        stream = io.BytesIO(body)
        try:
            value: Any = self._read(stream, self._schema)
        except RecursionError:
            raise too_deep() from None
        except Exception as error:  # and so do faulty bytes
            raise InputError(f"not Avro of its schema: {error!r:.200}", "avro") from None
        if stream.tell() != len(body):
            raise InputError("not Avro of its schema: bytes are left over", "avro")
        return to_plain(value["all"])


def _adapt(node: dict[str, Any]) -> dict[str, Any]:
    # These only serve to read by another schema, and registries accept faulty ones.
    node.pop("default", None)
    node.pop("aliases", None)
    if node.get("type") == "array" and _takes_no_bytes(node.get("items")):
        raise ValueError("an array of empty values could be of any length in a few bytes")
    if node.get("logicalType") == "decimal":
        node["logicalType"] = _DECIMAL
    elif str(node.get("logicalType")).removeprefix("local-") in _TIMES:
        node[_TIME], node["logicalType"] = node["logicalType"], _TIME
    elif "connect.name" in node and "logicalType" not in node:
        node["logicalType"] = _CONNECT
    return node


def _takes_no_bytes(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return bool(schema == "null")
    if "fields" in schema:
        return all(_takes_no_bytes(field["type"]) for field in schema["fields"])
    return schema.get("size") == 0 or _takes_no_bytes(schema["type"])


def _read_decimal(data: bytes, schema: dict[str, Any], _: object) -> Any:
    return decimal(data, schema.get("scale", 0))


def _read_time(data: int, schema: dict[str, Any], _: object) -> Any:
    name = schema[_TIME].removeprefix("local-")
    text = TIMES[_TIMES[name]](data)
    return text.removesuffix("Z") if text and name != schema[_TIME] else text


def _read_connect(data: int, schema: dict[str, Any], _: object) -> Any:
    return typed(data, {"name": schema["connect.name"]})
