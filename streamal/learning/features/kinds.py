"""The types of field, and how the compound ones open into simpler fields."""

import re
from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import TypeAdapter, ValidationError

from streamal.learning.features.texts import said_key
from streamal.learning.features.values import (
    LISTS,
    in_range,
    is_blank,
    to_number,
    ungrouped,
    unscaled,
)


class Kind(StrEnum):
    NUMBER = "number"
    BOOLEAN = "boolean"
    CATEGORY = "category"
    TEXT = "text"
    TAGS = "tags"

    OBJECT = "object"
    VECTOR = "vector"
    LIST = "list"
    CHAT = "chat"
    TIME = "time"
    DECIMAL = "decimal"
    GROUPED = "grouped"

    EMPTY = "empty"
    IDENTIFIER = "identifier"
    COUNTER = "counter"
    TIMESTAMP = "timestamp"


NUMERIC = frozenset((Kind.NUMBER, Kind.BOOLEAN))
BOOKKEEPING = frozenset((Kind.IDENTIFIER, Kind.COUNTER, Kind.TIMESTAMP))
"""These tell which record this is, and not what it is about."""

Members = dict[Any, Any]
_SPEAKERS = {"role", "from", "speaker", "sender", "author", "user", "type", "who", "name", "actor"}
_OF_A_TURN = re.compile(
    r"(?i)(time|stamp|date|created|id|index|idx|turn|seq|order|start|end|(^|_)(at|ts|ms|n|i))$"
)
"""The keys of numbers that only say which message it is, or when it came."""
_MOMENT = TypeAdapter(datetime)


def as_list(value: Any) -> list[Any]:
    if type(value) is list:
        return value
    if is_blank(value):
        return []
    return list(value) if isinstance(value, LISTS) else [value]


def _open_object(value: Any) -> Members:
    return value if isinstance(value, dict) else {}


def _open_vector(value: Any) -> Members:
    return dict(enumerate(as_list(value)))


def _open_list(value: Any) -> Members:
    """Summarise a list's numbers, and gather each field of its objects into a list of its own."""
    if value is None:
        return {}
    items = as_list(value)
    members: Members = {}
    numbers: list[float] = []
    for item in items:
        if isinstance(item, dict):
            for key, inner in item.items():
                members.setdefault(key, []).extend(as_list(inner))
        else:
            numbers += filter(in_range, map(to_number, as_list(item)))
    members["(count)"] = len(items)
    if numbers:
        total = sum(numbers)
        members |= {"(sum)": total, "(mean)": total / len(numbers)}
        members |= {"(min)": min(numbers), "(max)": max(numbers)}
    return members


def speaker_of(message: Members) -> str | None:
    return next(
        (str(v).lower() for key, v in message.items() if str(key).lower() in _SPEAKERS), None
    )


def _open_chat(value: Any) -> Members:
    """What was said, in order, and numbers such as ratings. A model's instructions are apart."""
    members: Members = {}
    for message in as_list(value):
        if isinstance(message, dict) and (said := said_key(message)) is not None:
            is_instruction = speaker_of(message) in ("system", "developer")
            members.setdefault(f"{said}.(system)" if is_instruction else said, []).append(
                message[said]
            )
            for key, inner in message.items():
                if (
                    key != said
                    and isinstance(inner, int | float)
                    and not _OF_A_TURN.search(str(key))
                ):
                    members.setdefault(key, []).append(inner)
    return members


def _open_time(value: Any) -> Members:
    """The hour and the weekday, on the clock that the time was written by."""
    while isinstance(value, int) and value > 1e13 and in_range(value):  # micro- or nanoseconds
        value //= 1000
    try:
        moment = _MOMENT.validate_python(value)
    except ValidationError:
        return {}
    return {"(hour)": moment.hour + moment.minute / 60, "(weekday)": moment.weekday()}


def _open_decimal(value: Any) -> Members:
    return {"(unscaled)": unscaled(value)}


def _open_grouped(value: Any) -> Members:
    return {"(value)": to_number(ungrouped(value))}


OPENERS: dict[Kind, Callable[[Any], Members]] = {
    Kind.OBJECT: _open_object,
    Kind.VECTOR: _open_vector,
    Kind.LIST: _open_list,
    Kind.CHAT: _open_chat,
    Kind.TIME: _open_time,
    Kind.DECIMAL: _open_decimal,
    Kind.GROUPED: _open_grouped,
}
