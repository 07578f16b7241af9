"""Takes examples out of the wrappers of Kafka Connect, Debezium and CloudEvents."""

import base64
import math
from contextlib import suppress
from typing import Any, NamedTuple

from streamal.errors import InputError
from streamal.inputs.connect import moment, typed
from streamal.inputs.documents import UNAVAILABLE, check_shape, parse

ENVELOPE_KEYS = frozenset(("payload", "op", "specversion", "__deleted", "__op"))
"""An object with none of these keys is no envelope."""
GONE: Any = object()
"""The content of a delete, and of other records that hold no example and are no fault."""

_MOST_LAYERS = 6
_ROW_CHANGES = ("c", "u", "r")
_OTHER_CHANGES = ("d", "t", "m")
_UNAVAILABLE_FORMS = (
    UNAVAILABLE,
    base64.b64encode(UNAVAILABLE.encode()).decode(),
    [UNAVAILABLE],
    list(UNAVAILABLE.encode()),
    {UNAVAILABLE: UNAVAILABLE},
)
"""For a column of text, of bytes, an array of either, and a map."""


class Opened(NamedTuple):
    content: Any
    event_id: Any = None
    is_change: bool = False
    """Whether it is a database row, whose primary key is then the record's key."""
    document_id: Any = None
    """MongoDB's `_id`, which the key holds too, as the text of some JSON."""


def open_envelopes(value: Any) -> Opened:
    event_id = operation = None
    for _ in range(_MOST_LAYERS):
        if type(value) is str and value.lstrip().startswith(("{", "[")):
            value = parse(value)  # encoded twice, as Connect does with JSON that it takes for text
        elif operation and type(value) is dict and "after" in value:
            return _row_of(value | {"op": operation}, event_id)
        elif type(value) is not dict or value.keys().isdisjoint(ENVELOPE_KEYS):
            break
        elif _is_connect(value):
            payload = value["payload"]
            value = GONE if payload is None else typed(payload, value.get("schema"))
        elif _is_cloud_event(value):
            event_id, operation = value.get("id"), value.get("iodebeziumop")
            value = GONE if operation in _OTHER_CHANGES else _event_data(value)
        elif _is_debezium(value):
            return _row_of(value, event_id)
        elif "__deleted" in value or "__op" in value:
            deleted = value.get("__deleted") in ("true", True) or value.get("__op") == "d"
            row = {key: inner for key, inner in value.items() if not key.startswith("__")}
            return Opened(GONE if deleted else row, event_id, True)
        else:
            break
    return Opened(value, event_id)


def without_unavailable(row: dict[str, Any], before: Any = None) -> dict[str, Any]:
    """Put the value from before the change, or else null, where Debezium had none to send."""
    known = without_unavailable(before) if type(before) is dict else {}
    return {key: known.get(key) if v in _UNAVAILABLE_FORMS else v for key, v in row.items()}


def _row_of(change: dict[str, Any], event_id: Any) -> Opened:
    """MongoDB's documents are text, and its updates may hold only what changed."""
    row, document_id = change.get("after"), None
    if change["op"] not in _ROW_CHANGES or row is None:
        return Opened(GONE, event_id, True)
    if type(row) is str and type(row := read_document(row)) is dict:
        document_id = row.get("_id")
    elif type(row) is dict and change["op"] == "u":
        row = without_unavailable(row, change.get("before"))
    return Opened(row, event_id, True, document_id)


def _is_connect(value: dict[str, Any]) -> bool:
    if value.keys() == {"payload"}:  # a change whose bulky schema was stripped
        return type(value["payload"]) is dict and _is_debezium(value["payload"])
    return value.keys() == {"schema", "payload"} and isinstance(value["schema"], dict | None)


def _is_cloud_event(value: dict[str, Any]) -> bool:
    has_parts = "data" in value or ("source" in value and "type" in value)
    return has_parts and type(value.get("specversion")) is str


def _is_debezium(value: dict[str, Any]) -> bool:
    has_source = type(value.get("source")) is dict
    if has_source and "connector" in value["source"]:
        return value.get("op") in _ROW_CHANGES + _OTHER_CHANGES
    if value.get("op") in _OTHER_CHANGES:
        return type(value.get("before")) is dict and value.get("after") is None
    after = value.get("after")
    is_row = type(after) is dict or (has_source and type(after) is str)  # MongoDB's is text
    return value.get("op") in _ROW_CHANGES and is_row and (has_source or "before" in value)


def _event_data(event: dict[str, Any]) -> Any:
    if "data_base64" not in event:
        return event.get("data")
    try:
        data = base64.b64decode(event["data_base64"], validate=True)
    except (TypeError, ValueError):
        raise InputError("the CloudEvent's data_base64 is not base64", "not_json") from None
    return parse(data)


# MongoDB's Extended JSON, in which Debezium sends documents and their ids

_TEXTS = ("$oid", "$uuid", "$symbol")
_NUMBERS = ("$numberInt", "$numberLong", "$numberDouble", "$numberDecimal")


def read_document(text: str) -> Any:
    """Plain JSON: a field is then one field, whether its number was an int or a long."""
    check_shape(value := parse(text))
    return _plain(value)


def plain_key(key: Any) -> Any:
    """Debezium's key for a document is `{"id": TEXT}`. Other keys stay as they are."""
    text = key.get("id") if type(key) is dict and len(key) == 1 else None
    return read_document(text) if type(text) is str and text.startswith('{"$') else key


def _plain(value: Any) -> Any:
    if type(value) is list:
        return list(map(_plain, value))
    if type(value) is not dict:
        return value
    members = {key: _plain(inner) for key, inner in value.items()}
    if "$binary" in members:
        data = members["$binary"]
        return data.get("base64") if type(data) is dict else data
    if len(members) != 1:
        return members
    ((key, inner),) = members.items()
    if key in _NUMBERS:
        with suppress(TypeError, ValueError, OverflowError):
            number = float(inner)
            is_whole = key in _NUMBERS[:2] and -(2**63) <= int(inner) < 2**63
            return int(inner) if is_whole else number if math.isfinite(number) else None
    if key == "$date":
        return moment(10**6, inner)
    return inner if key in _TEXTS else members
