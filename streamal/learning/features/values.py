"""What a single value means, however it is spelled."""

import base64
import math
import re
import unicodedata
import zlib
from collections.abc import Callable, Hashable
from hashlib import blake2b
from typing import Any, TypeVar

import numpy as np
import orjson

from streamal.learning.numerals import read_number, read_numeral

MAX_NUMBER = 1e30
"""Larger values are faults or sentinels, and their squares overflow. They count as missing."""
MISSING_MARKS = frozenset(
    ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "nil", "-", "--", "?", "\\n")
) | {"–", "—", ".", "missing", "unknown", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
"""What people and programs write, in lower case, where a number is missing."""
TRUTHS = {"true": 1.0, "false": 0.0}
LISTS = (list, tuple, np.ndarray)

_NO_CATEGORY = frozenset(("", "n/a", "#n/a", "<na>", "nan", "null", "\\n"))
"""Fewer than for numbers: `NA` is a country, and `none` an answer."""
_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?![\d.,])")
_DIGIT = re.compile(r"\d")
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::[0-5]\d(?:\.\d+)?)?")
_JSON = orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY

Result = TypeVar("Result")


class Memo(dict[Any, Result]):
    """A function's recent results. A hit is one dict look-up, with no Python call."""

    LONGEST_KEY = 200

    def __init__(self, function: Callable[[Any], Result], size: int) -> None:
        self._function = function
        self._size = size

    def __missing__(self, key: Hashable) -> Result:
        result = self._function(key)
        if not isinstance(key, str) or len(key) <= self.LONGEST_KEY:
            if len(self) >= self._size:
                self.clear()
            self[key] = result
        return result


def to_number(value: Any) -> float:
    """Read a number, a boolean, the text of one, or a time of day in hours. All else is NaN."""
    if value is None:
        return math.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        if not isinstance(value, str):
            return math.nan
    text = value.strip().lower()
    if parts := _TIME_OF_DAY.fullmatch(text):
        return int(parts[1]) + int(parts[2]) / 60
    return TRUTHS[text] if text in TRUTHS else read_number(text)


def ungrouped(value: Any) -> Any:
    """Take the commas of `1,234` for thousands separators, and leave them out."""
    if isinstance(value, str) and "," in value:
        return _GROUPED.sub(lambda found: found[0].replace(",", ""), value)
    return value


def is_numeral(value: Any) -> bool:
    """Whether it is a number or the text of one. This is quick for words."""
    if isinstance(value, str):
        return bool(_DIGIT.search(value, 0, 8)) and in_range(to_number(value))
    return type(value) in (int, float)


def unit_of(text: str) -> str | None:
    """The `kg` of `12 kg`. A currency is no unit here, as amounts in several are still amounts."""
    numeral = read_numeral(text.strip().lower())
    return numeral.unit or None if numeral else None


def unscaled(value: Any) -> int | None:
    """Read a decimal as Kafka Connect sends it: the base64 of its digits as one integer."""
    if not isinstance(value, str) or not 0 < len(value) <= 64:
        return None
    try:
        return int.from_bytes(base64.b64decode(value, validate=True), signed=True)
    except ValueError:
        return None


def in_range(number: Any) -> Any:
    """Whether a number counts as present, or each one of an array. NaN does not."""
    return abs(number) <= MAX_NUMBER


def is_blank(value: Any) -> bool:
    if type(value) in (float, int):
        return not in_range(value)
    if isinstance(value, str):
        return not value or value.isspace()
    if isinstance(value, (float, np.floating)):
        return not in_range(float(value))
    if isinstance(value, np.ndarray):
        return not (value.ndim and value.size)
    return value is None or (isinstance(value, (dict, list, tuple)) and not value)


def spelling(value: Any) -> str:
    """One spelling for a category's value: `NL` and ` nl`, or `7`, `7.0` and `"7"`, are alike."""
    if is_blank(value) or isinstance(value, (dict, *LISTS)):
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = " ".join(unicodedata.normalize("NFKC", str(value)).split()).casefold()
    text = text.removesuffix(".") or text
    return str(int(TRUTHS[text])) if text in TRUTHS else text.removesuffix(".0")


def stable_hash(text: str) -> int:
    """The same in every process, unlike `hash`."""
    return zlib.crc32(text.encode(errors="replace"))


def category_code(value: Any) -> int:
    """A positive 63-bit code for a value, or 0 if it is missing. It must never become a float.

    Its high bits are the value's first letters, so codes sort as names do. The rest is a hash.
    """
    text = spelling(value)
    if text in _NO_CATEGORY:
        return 0
    start = int.from_bytes(text.encode(errors="replace")[:4].ljust(4, b"\0"))
    return start << 31 | (stable_hash(text) >> 1 or 1)


def as_json(value: object) -> bytes:
    """The same for equal values, whatever the order of their keys."""
    try:
        return orjson.dumps(value, default=repr, option=_JSON)
    except TypeError:  # Python objects that JSON has no form for, such as a tuple as a key
        return ascii(value).encode()


def fingerprint(value: object) -> bytes:
    return blake2b(as_json(value), digest_size=16).digest()
