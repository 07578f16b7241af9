"""JSON documents: parsing them, holding them to the limits, and spelling their ids."""

import base64
import json
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any

import orjson

from streamal.errors import InputError
from streamal.learning.features.roles import MAX_DEPTH
from streamal.learning.features.schema import MAX_FIELDS
from streamal.messages import MAX_ID_LENGTH, id_text

UNAVAILABLE = "__debezium_unavailable_value"
"""What Debezium sends for a large column that a change did not touch."""

Warn = Callable[[str], None]
"""Is told what the user should know of a file, in a sentence."""

_UNAVAILABLE = UNAVAILABLE.encode()
_BRACE, _BRACKET, _Z = b"{[z"
_CONTAINERS = frozenset((dict, list))
_ALL_OF_JSON = orjson.OPT_NON_STR_KEYS | orjson.OPT_UTC_Z


def parse(data: bytes | str) -> Any:
    """Parse JSON. `NaN` and `Infinity`, which Python writes by default, become null."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError as error:
        problem = f"{error.msg} at character {error.pos + 1}"
    try:
        return to_plain(json.loads(data if isinstance(data, str) else data.decode("utf-8-sig")))
    except RecursionError:
        raise too_deep() from None
    except UnicodeDecodeError as error:
        raise InputError(f"not JSON: byte {error.start + 1} is not UTF-8", "not_json") from None
    except ValueError:
        raise InputError(f"not JSON: {problem}", "not_json") from None


def serialise(value: Any) -> bytes:
    try:
        return orjson.dumps(value, default=_as_json, option=_ALL_OF_JSON)
    except TypeError as error:
        if "Recursion" in str(error):
            raise too_deep() from None
        raise InputError(f"a value has no form in JSON: {error}", "not_json") from None


def to_plain(value: Any) -> Any:
    """What a value would be after a trip through JSON, as if it had come from a topic."""
    return orjson.loads(serialise(value))


def _as_json(value: object) -> object:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral() and abs(value) < 2**63 else float(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.total_seconds() if isinstance(value, timedelta) else str(value)


def too_deep() -> InputError:
    return InputError(f"nested more than the limit of {MAX_DEPTH} levels deep", "too_deep")


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"larger than max_record_bytes ({limit:,} bytes)", "too_large")


def is_simple(data: bytes) -> bool:
    """Whether the JSON surely nests within the limit, and holds no value that needs reading."""
    if _Z in data and data.find(_UNAVAILABLE) >= 0:  # one rare letter is far quicker to find
        return False
    if data.rfind(_BRACE) == 0 and _BRACKET not in data:
        return True
    return data.count(_BRACE) + data.count(_BRACKET) <= MAX_DEPTH and data.find(b'"scale"') < 0


def is_flat(value: Any) -> bool:
    """Whether it is an object within the limits that holds no list and no other object."""
    is_small = type(value) is dict and len(value) <= MAX_FIELDS
    return is_small and _CONTAINERS.isdisjoint(map(type, value.values()))


def check_shape(example: Any) -> None:
    """Refuse a value that nests too deep or has too many fields."""
    level, names = [example], 0
    for _ in range(MAX_DEPTH):
        inner: list[Any] = []
        for container in level:
            if type(container) is dict:
                names += len(container)
                inner += container.values()
            elif type(container) is list:
                inner += container
        if names > MAX_FIELDS:
            raise InputError(f"more than the limit of {MAX_FIELDS:,} fields", "too_many_fields")
        if _CONTAINERS.isdisjoint(map(type, inner)):
            return
        level = [value for value in inner if type(value) in _CONTAINERS]
    raise too_deep()


def describe(value: Any) -> str:
    kinds = {dict: "an object", list: "a list", str: "a string", bool: "a boolean"}
    return "null" if value is None else kinds.get(type(value), "a number")


def listing(names: Any, most: int = 20) -> str:
    """Names for a message of one line, however many and however odd they are."""
    shown = [name if name.isprintable() else repr(name) for name in list(names)[: most + 1]]
    return ", ".join(name[:40] for name in shown[:most]) + (", …" if len(shown) > most else "")


def bytes_as_id(data: bytes | None) -> str | None:
    """Text as it is, and anything else, such as a binary integer, in hexadecimal."""
    if not data:
        return None
    with suppress(UnicodeDecodeError):
        if (text := data.decode()).isprintable():
            return text
    return data.hex()


def checked_id(id: Any) -> str | None:
    if type(id) is dict or type(id) is list:
        check_shape(id)
    while type(id) is dict and len(id) == 1:  # a primary key of one column, or MongoDB's $oid
        (id,) = id.values()
    if id is None:
        return None
    if type(id) is float and abs(id) >= 2**53:
        raise InputError("its id is a number too long to be exact: send it as a string", "bad_id")
    text = id_text(id)
    if not isinstance(text, str):
        text = json.dumps(id, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    if len(text) > MAX_ID_LENGTH:
        raise InputError(f"its id is over the limit of {MAX_ID_LENGTH} characters", "bad_id")
    return text or None
