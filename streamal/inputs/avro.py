"""Avro bodies, through fastavro."""

import io
import json
from collections.abc import Sequence
from typing import Any

from streamal.errors import InputError
from streamal.inputs.connect import decimal, typed
from streamal.inputs.documents import to_plain

MAX_RECURSIVE_BYTES = 2000
"""Each byte may open one more level of a type that contains itself, and the reader has no limit."""
_DECIMAL, _CONNECT = "streamal-decimal", "streamal-connect"


class AvroReader:
    """Reads the records of one schema. `texts` are the schemas it refers to, and then itself."""

    def __init__(self, texts: Sequence[str]) -> None:
        try:
            import fastavro
        except ImportError:
            raise InputError("Avro needs: pip install 'streamal[avro]'", "avro") from None
        # The library's own decimals take quadratic time in their length.
        fastavro.read.LOGICAL_READERS.update(
            {f"{base}-{_DECIMAL}": _read_decimal for base in ("bytes", "fixed")}
            | {f"{base}-{_CONNECT}": _read_time for base in ("int", "long")}
        )
        self._read = fastavro.schemaless_reader
        named: dict[str, Any] = {}
        try:
            for text in texts:
                self._schema = fastavro.parse_schema(json.loads(text, object_hook=_adapt), named)
            self._is_recursive = _contains_itself(self._schema, named, ())
        except Exception as error:  # a faulty schema raises errors of many classes
            raise InputError(f"its Avro schema cannot be used: {error!r:.200}", "avro") from None

    def __call__(self, body: bytes) -> Any:
        if self._is_recursive and len(body) > MAX_RECURSIVE_BYTES:
            raise InputError(
                f"larger than the limit of {MAX_RECURSIVE_BYTES:,} bytes for a recursive schema",
                "too_large",
            )
        stream = io.BytesIO(body)
        try:
            value = self._read(stream, self._schema)
        except Exception as error:  # and so do faulty bytes
            raise InputError(f"not Avro of its schema: {error!r:.200}", "avro") from None
        if stream.tell() != len(body):
            raise InputError("not Avro of its schema: bytes are left over", "avro")
        return to_plain(value)


def _adapt(node: dict[str, Any]) -> dict[str, Any]:
    if node.get("type") == "array" and _takes_no_bytes(node.get("items")):
        raise ValueError("an array of empty values could be of any length in a few bytes")
    if node.get("logicalType") == "decimal":
        node["logicalType"] = _DECIMAL
    elif "connect.name" in node and "logicalType" not in node:
        node["logicalType"] = _CONNECT
    return node


def _takes_no_bytes(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return bool(schema == "null")
    if "fields" in schema:
        return all(_takes_no_bytes(field["type"]) for field in schema["fields"])
    return schema.get("size") == 0 or _takes_no_bytes(schema["type"])


def _contains_itself(schema: Any, named: dict[str, Any], outer: tuple[str, ...]) -> bool:
    if isinstance(schema, str):
        return schema in outer or _contains_itself(named.get(schema, []), named, outer)
    if isinstance(schema, dict):
        outer += (schema["name"],) if "fields" in schema else ()
        inner = [field["type"] for field in schema.get("fields", ())]
        schema = inner + [schema[key] for key in ("items", "values") if key in schema]
    return any(_contains_itself(each, named, outer) for each in schema)


def _read_decimal(data: bytes, schema: dict[str, Any], _: object) -> Any:
    return decimal(data, schema.get("scale", 0))


def _read_time(data: int, schema: dict[str, Any], _: object) -> Any:
    return typed(data, {"name": schema["connect.name"]})
