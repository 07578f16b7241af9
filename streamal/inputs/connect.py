"""Kafka Connect's decimals and times, whose meaning is in the schema."""

import base64
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from streamal.learning.features.roles import MAX_DEPTH
from streamal.learning.features.values import unscaled

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECONDS = {"Timestamp": (1000, 1), "MicroTimestamp": (1, 1), "NanoTimestamp": (1, 1000)}
_NAMESPACES = ("org.apache.kafka.connect.data.", "io.debezium.")
_LARGEST_SCALE = 100


def decimal(value: Any, scale: Any) -> Any:
    """Read the bytes, or their base64, of a big-endian integer. Other values stay as they are."""
    digits = unscaled(base64.b64encode(value).decode() if isinstance(value, bytes) else value)
    with suppress(TypeError, ValueError):
        if digits is not None and abs(scale := int(scale)) <= _LARGEST_SCALE:
            return digits if scale == 0 and abs(digits) < 2**63 else digits / 10**scale
    return value


def with_own_scale(value: Any) -> Any:
    """Read `{"scale": 2, "value": "BOI="}`. Other values stay as they are."""
    if type(value) is dict and value.keys() == {"scale", "value"}:
        number = decimal(value["value"], value["scale"])
        return value if number is value["value"] else number
    return value


def typed(value: Any, schema: Any, depth: int = 0) -> Any:
    """Turn a payload's decimals into numbers and its times into ISO 8601, in place."""
    if type(schema) is not dict or depth > MAX_DEPTH:
        return value
    if type(value) is list:
        return [typed(item, schema.get("items"), depth + 1) for item in value]
    if type(value) is dict:
        fields = schema.get("fields")
        for field in fields if type(fields) is list else ():
            if type(field) is dict and type(key := field.get("field")) is str and key in value:
                value[key] = typed(value[key], field, depth + 1)
        return with_own_scale(value)
    name = schema.get("name")
    if type(name) is not str or not name.startswith(_NAMESPACES):
        return value
    kind, parameters = name.rpartition(".")[2], schema.get("parameters")
    if kind == "Decimal" and type(parameters) is dict:
        return decimal(value, parameters.get("scale"))
    with suppress(OverflowError):  # databases have dates such as "infinity"
        if kind == "Date" and type(value) is int:
            return (_EPOCH + timedelta(days=value)).date().isoformat()
        if kind in _MICROSECONDS and type(value) is int:
            times, parts = _MICROSECONDS[kind]
            moment = _EPOCH + timedelta(microseconds=value * times // parts)
            return moment.isoformat().replace("+00:00", "Z")
    return value
