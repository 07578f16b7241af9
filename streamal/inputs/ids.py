"""An example's id, as text."""

import json
from contextlib import suppress
from typing import Any

from streamal.errors import InputError
from streamal.inputs.documents import check_shape
from streamal.messages import MAX_ID_LENGTH, id_text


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
