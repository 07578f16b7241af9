"""Takes examples out of the wrappers of Kafka Connect, Debezium and CloudEvents."""

import base64
from typing import Any, NamedTuple

from streamal.errors import InputError
from streamal.inputs.connect import typed
from streamal.inputs.documents import parse

MARKS = frozenset(("payload", "op", "specversion", "__deleted", "__op"))
"""An object with none of these keys is no envelope."""
GONE: Any = object()
"""The content of a delete, and of other records that hold no example and are no fault."""

_MOST_LAYERS = 6
_ROW_CHANGES = ("c", "u", "r")
_OTHER_CHANGES = ("d", "t", "m")


class Opened(NamedTuple):
    content: Any
    event_id: Any = None
    is_change: bool = False
    """Whether it is a database row, whose primary key is then the record's key."""


def open_envelopes(value: Any) -> Opened:
    event_id, is_change = None, False
    for _ in range(_MOST_LAYERS):
        if type(value) is str and value.lstrip().startswith(("{", "[")):
            value = parse(value)  # encoded twice, as Connect does with JSON that it takes for text
        elif type(value) is not dict or value.keys().isdisjoint(MARKS):
            break
        elif _is_connect(value):
            payload = value["payload"]
            value = GONE if payload is None else typed(payload, value.get("schema"))
        elif _is_cloud_event(value):
            event_id, value = value.get("id"), _event_data(value)
        elif _is_debezium(value):
            is_change, value = True, value["after"] if value["op"] in _ROW_CHANGES else GONE
        elif "__deleted" in value or "__op" in value:
            deleted = value.get("__deleted") in ("true", True) or value.get("__op") == "d"
            row = {key: inner for key, inner in value.items() if not key.startswith("__")}
            return Opened(GONE if deleted else row, event_id, True)
        else:
            break
    return Opened(value, event_id, is_change)


def _is_connect(value: dict[str, Any]) -> bool:
    if value.keys() == {"payload"}:  # a change whose bulky schema was stripped
        return type(value["payload"]) is dict and _is_debezium(value["payload"])
    return value.keys() == {"schema", "payload"} and isinstance(value["schema"], dict | None)


def _is_cloud_event(value: dict[str, Any]) -> bool:
    has_parts = "data" in value or ("source" in value and "type" in value)
    return has_parts and type(value.get("specversion")) is str


def _is_debezium(value: dict[str, Any]) -> bool:
    has_source = type(value.get("source")) is dict
    if value.get("op") in _OTHER_CHANGES:
        is_delete = type(value.get("before")) is dict and value.get("after") is None
        return is_delete or (has_source and "connector" in value["source"])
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
