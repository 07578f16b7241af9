"""Kafka Connect's decimals and times, whose meaning is in the schema."""

import base64
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import Any

from streamal.inputs.documents import parse, serialise
from streamal.learning.features.roles import MAX_DEPTH
from streamal.learning.features.values import unscaled

_EPOCH = datetime.fromtimestamp(0, UTC)
_NANOSECONDS = {
    "Date": 86_400 * 10**9,
    "Timestamp": 10**6,
    "MicroTimestamp": 1000,
    "NanoTimestamp": 1,
}
_NAMESPACES = ("org.apache.kafka.connect.data.", "io.debezium.")
_LARGEST_SCALE = 100

Converter = Callable[[Any], Any]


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


def typed(value: Any, schema: Any) -> Any:
    """Turn a payload's decimals into numbers, and its times into ISO 8601."""
    convert = _converter_of(serialise(schema))
    return convert(value) if convert else value


@lru_cache(maxsize=16)
def _converter_of(schema: bytes) -> Converter | None:
    """Every record carries its schema, and nearly always the same one."""
    return _converter(parse(schema), 0)


def _converter(schema: Any, depth: int) -> Converter | None:
    """What converts the values of a schema, or None if they need nothing."""
    if type(schema) is not dict or depth > MAX_DEPTH:
        return None
    name, fields, parameters = schema.get("name"), schema.get("fields"), schema.get("parameters")
    kind = name.rpartition(".")[2] if type(name) is str and name.startswith(_NAMESPACES) else None
    if kind == "Decimal" and type(parameters) is dict:
        return partial(decimal, scale=parameters.get("scale"))
    if kind == "VariableScaleDecimal":
        return with_own_scale
    if kind in _NANOSECONDS:
        return partial(_time, kind)
    if type(fields) is list:
        converters = {
            field["field"]: convert
            for field in fields
            if (convert := _converter(field, depth + 1)) and type(field.get("field")) is str
        }
        return partial(_struct, converters) if converters else None
    convert = _converter(schema.get("items"), depth + 1)
    return partial(_array, convert) if convert else None


def _struct(converters: dict[str, Converter], value: Any) -> Any:
    if type(value) is not dict:
        return value
    return {key: converters[key](v) if key in converters else v for key, v in value.items()}


def _array(convert: Converter, value: Any) -> Any:
    return list(map(convert, value)) if type(value) is list else value


def _time(kind: str, value: Any) -> Any:
    with suppress(OverflowError):  # databases have dates such as "infinity"
        if type(value) is int:
            moment = _EPOCH + timedelta(microseconds=value * _NANOSECONDS[kind] // 1000)
            return (moment.date() if kind == "Date" else moment).isoformat().replace("+00:00", "Z")
    return value
