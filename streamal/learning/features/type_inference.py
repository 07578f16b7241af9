"""Infers a field's type from its name and a sample of its values.

Dropping a real feature does more harm than keeping a useless one, so a field is set aside only
on firm evidence, or on fair evidence together with a telling name.
"""

import math
import re
from collections import Counter, deque
from collections.abc import Callable, Container
from datetime import date
from itertools import chain, compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from streamal.learning.features.kinds import Kind, speaker_of
from streamal.learning.features.text_weights import TEXT_NAMES, name_words
from streamal.learning.features.texts import read_text, said_key
from streamal.learning.features.values import (
    LISTS,
    MISSING_MARKS,
    TRUTHS,
    Result,
    in_range,
    is_numeral,
    spelling,
    to_number,
    ungrouped,
    unit_of,
)

SAMPLE_SIZE = 256
ENOUGH = 16
"""With fewer values than this, being all different or in order may be chance."""
PLENTY = 64
_LONGEST_SAMPLE = 100
_LONGEST_VECTOR = 4096

_ID_NAMES = {"id", "ids", "uuid", "guid", "uid", "pk", "unnamed", "hash", "checksum", "crc"}
_ENDS_IN_ID = re.compile(
    r"(?!.*(?:paid|valid|acid|lipid|liquid|fluid|solid|humid|rapid|grid|hybrid|oid)$)\w{3,}id"
)
"""Such as `customerid`, and no English word."""
_THING_NAMES = {"store", "shop", "outlet", "branch", "warehouse", "site", "station", "terminal"}
_THING_NAMES |= {"merchant", "vendor", "supplier", "carrier", "customer", "user", "account"}
_THING_NAMES |= {"region", "district", "zone", "country", "city", "location", "department", "dept"}
_THING_NAMES |= {"product", "brand", "category", "type", "channel", "campaign", "device", "team"}
"""A whole number of such a name says which one, and not how much."""
_AMOUNT_WORDS = {"per", "by", "in", "to", "from", "of", "on", "at", "with", "n", "num", "count"}
_CODE_NAMES = {"code", "zip", "zipcode", "postcode", "mcc", "sku", "phone"}
_SERIAL_NAMES = {"number", "num", "no", "nr", "key", "ref", "reference"}
_COUNTER_NAMES = {"", "index", "idx", "i", "row", "rownum", "line", "record", "offset"}
_COUNTER_NAMES |= {"seq", "sequence", "serial", "counter", "lsn"} | _SERIAL_NAMES
_CALENDAR_NAMES = {"minute", "hour", "hr", "day", "week", "month", "year", "period", "age"}
_VARIABLE_NAMES = {"a", "b", "x", "y", "z", "f", "v", "feat", "feature"}
_DATE_NAMES = {"timestamp", "ts", "date", "datetime", "at", "epoch"}
_EVENT_NAMES = {"created", "updated", "modified", "when"}
_TIME_NAMES = {"time"} | _EVENT_NAMES | _DATE_NAMES

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"""(?:[a-z]{{3,9}},?\ )?
    (?: \d{{4}}([-/.])\d\d?\1\d\d? | \d\d?([-/])\d\d?\2(?:\d\d){{1,2}} | \d\d?\.\d\d?\.\d{{4}}
      | \d\d?[-/\ ]{_MONTH}[-/\ ,]+\d{{2,4}} | {_MONTH}\ \d\d?,?\ \d{{4}} | \d{{8}}(?=t) )
    (?:[t\ ,:]+\d\d?:?\d\d[\d:.,]*(?:\ ?[ap]m)?\ ?(?:[a-z]{{1,4}})?(?:[-+][\d:]+)?)?""",
    re.VERBOSE,
)
_RANDOM_TOKEN = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{24,}")
_SHORT_BASE64 = re.compile(r"(?:[a-z\d+/]{4})?[a-z\d+/]{2}(?:==|[a-z\d+/][a-z\d+/=])")
_DECIMAL_COMMA = re.compile(r"\d,\d+(?![\d.,])")
_PADDED = re.compile(r"0\d{2,}")
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1361\u1780-\u17ff\u1950-\u1aaf\u1b00-\u1bff\u200b\u2600-\u27bf\u3040-\ua4cf"
    "\ua980-\uaadf\uf900-\ufaff\U0001f300-\U0001faff\U00020000-\U000323af]"
)
"""Scripts that have no spaces between words, and emoji."""
_PIECE = re.compile(r"[^\W\d_]{3,}")
_NO_PHRASE = re.compile(rf"[^@/\s]+@[^@/\s]+|data:\S+|[a-z\d+/]{{{_LONGEST_SAMPLE}}}")
"""An e-mail address, or a file in base64."""


class Verdict(NamedTuple):
    kind: Kind
    why: str


_RAW_TIME = Verdict(Kind.TIMESTAMP, "a raw time; set its type to `time` to use it")


class _Shape(NamedTuple):
    """What is remembered of a value that is no scalar."""

    kind: Kind
    length: int = 0


class ValueSample:
    """A field's latest values that are not blank, each with its row's number and hash."""

    def __init__(self, name: str, first_row: int) -> None:
        leaf = name.rpartition(".")[2]
        self._words = name_words(leaf)
        self._last_word = self._words[-1] if self._words else leaf.strip()
        self._values: deque[Any] = deque(maxlen=SAMPLE_SIZE)
        self._rows: deque[int] = deque(maxlen=SAMPLE_SIZE)
        self._sources: deque[bytes] = deque(maxlen=SAMPLE_SIZE)
        self._first_row = first_row
        self._proven: Kind | None = None
        """What many values showed it to be. Partitions may shuffle the later ones."""
        self._low, self._high = math.inf, -math.inf
        self._has_groups = self._has_decimal_commas = False
        is_variable = len(self._words) == 1 and self._last_word in _VARIABLE_NAMES
        self._never_counts = is_variable or not _CALENDAR_NAMES.isdisjoint(self._words)
        ends_in_id = bool(_ENDS_IN_ID.fullmatch(self._last_word))
        self.named_as_id = ends_in_id or self._last_word in _ID_NAMES
        nouns = self._words[:-1] if self._last_word in _SERIAL_NAMES else self._words
        is_amount = not _AMOUNT_WORDS.isdisjoint(nouns)
        self._names_a_thing = not (is_amount or _THING_NAMES.isdisjoint(nouns[-1:]))

    def add(self, value: Any, row: int, source: bytes) -> None:
        self._values.append(value if type(value) in (float, int, bool) else _digest(value))
        self._rows.append(row)
        self._sources.append(source)

    def forget(self, sources: Container[bytes]) -> bool:
        """Drop the values of the rows with these hashes, and say whether they were all it had."""
        stays = [each not in sources for each in self._sources]
        if all(stays):
            return False
        gone = [value for value, kept in zip(self._values, stays, strict=True) if not kept]
        if not {self._low, self._high}.isdisjoint(gone):
            self._low, self._high = math.inf, -math.inf
        self._values = deque(compress(self._values, stays), SAMPLE_SIZE)
        self._rows = deque(compress(self._rows, stays), SAMPLE_SIZE)
        self._sources = deque(compress(self._sources, stays), SAMPLE_SIZE)
        return not self._values

    def was_words(self) -> bool:
        """Whether the older half of the values has next to no numbers."""
        older = list(self._values)[: len(self._values) // 2 + 1]
        return sum(_each(is_numeral, older)) < len(older) / 20

    def recurrence(self) -> float:
        """The chance that a word of one value is in another. 1 if it has none to compare."""
        texts = [each for each in self._values if isinstance(each, str)]
        words = Counter(chain.from_iterable(set(text.split()) for text in texts))
        if len(texts) < ENOUGH // 2 or not words or _UNSPACED.search("".join(texts[:ENOUGH])):
            return 1
        return sum(count * (count - 1) for count in words.values()) / words.total() / len(texts)

    def judge(self, latest: int = SAMPLE_SIZE) -> Verdict:
        """Name the type of the `latest` values."""
        values = list(self._values)[-latest:]
        types = set(map(type, values))
        if types == {bool}:
            return Verdict(Kind.BOOLEAN, "true or false, as 1 or 0")
        if _Shape in types:
            if verdict := _judge_shapes(values, self._last_word):
                return verdict
            values = [value for value in values if not isinstance(value, _Shape)]
        if str in types and self._is_grouped(values):
            return Verdict(Kind.GROUPED, "a number, with commas taken for thousands separators")
        numbers = _numbers_among(values) if str in types else values
        if not numbers:
            return self._judge_words(values)
        if set(values) <= {*TRUTHS, *MISSING_MARKS, True, False} and str in types:
            return Verdict(Kind.BOOLEAN, "true or false, or 1 or 0")
        verdict = self._judge_numbers(numbers, len(numbers) == len(values))
        self._proven = verdict.kind if len(numbers) >= PLENTY else None
        return verdict

    def _is_grouped(self, values: list[Any]) -> bool:
        """Whether it holds numbers such as `1,234`, and has never held one such as `1,5`."""
        for text in {value for value in values if isinstance(value, str) and "," in value}:
            plain = ungrouped(text)
            if is_numeral(plain):
                self._has_groups |= plain != text
                self._has_decimal_commas |= bool(_DECIMAL_COMMA.search(plain))
        if not self._has_groups or self._has_decimal_commas or self.named_as_id:
            return False
        return bool(_numbers_among(list(map(ungrouped, values))))

    def _judge_numbers(self, numbers: list[float], complete: bool) -> Verdict:
        low, high = min(numbers), max(numbers)
        self._low, self._high = min(low, self._low), max(high, self._high)
        if self._is_timestamp(numbers, low, high):
            return _RAW_TIME
        if all(number % 1 == 0 for number in numbers):
            if self.named_as_id or self._last_word in _CODE_NAMES:
                return self._judge_words(numbers)
            if self._names_a_thing and not _near_unique(numbers):
                return Verdict(Kind.CATEGORY, "a whole number that is named like a code")
            if complete and self._is_counter(numbers):
                return Verdict(Kind.COUNTER, "it counts the rows")
            is_long = low >= (1e4 if self._last_word in _SERIAL_NAMES else 1e14)
            is_hash = low < -1e14 or (-(2**31) <= low < -1.5e9 and 1.5e9 < high < 2**31)
            if (is_long or is_hash) and _near_unique(numbers):
                return Verdict(Kind.IDENTIFIER, "a long whole number that hardly ever repeats")
        return Verdict(Kind.NUMBER, "a number")

    def _is_timestamp(self, numbers: list[float], low: float, high: float) -> bool:
        if self._last_word in _DATE_NAMES and low >= 1e4 and "to" not in self._words:
            return True
        if self._last_word in _EVENT_NAMES and 36_526 <= low <= high <= 54_789:
            return True  # a spreadsheet's day numbers, for the years 2000 to 2049
        named = not _TIME_NAMES.isdisjoint(self._words)
        many = len(numbers) >= ENOUGH
        if named and len(self._words) == 1 and many and low < high and numbers == sorted(numbers):
            return True
        for unit in (1, 1e3, 1e6, 1e9):
            if 9e8 * unit <= low and high <= 2.5e9 * unit:  # the years 1998 to 2049
                known = named or self._proven is Kind.TIMESTAMP
                return known or (many and (unit > 1 or _rising(numbers) >= 0.9))
        return False

    def _is_counter(self, numbers: list[float]) -> bool:
        named = self._last_word in _COUNTER_NAMES
        if len(numbers) < (ENOUGH // 2 if named else ENOUGH) or self._never_counts:
            return False
        rows = np.array(self._rows)[-len(numbers) :]
        # A sorted measurement has ties, and a cycle keeps to its range. A counter does neither.
        if len(set(numbers)) < 0.95 * len(numbers) or (
            self._high - self._low < (rows[-1] - self._first_row) / 3
        ):
            self._never_counts = len(numbers) >= PLENTY
            return False
        if self._proven is Kind.COUNTER:
            return True
        if named:
            return _rising(numbers) >= 0.8
        # Partitions and lost records leave small gaps. It takes plenty of rows in a run to tell
        # those from a sorted measurement, whose ties a sparser sample would miss.
        in_a_run = len(numbers) >= PLENTY and rows[-1] - rows[0] < 2 * len(numbers)
        slowest, fastest = (0.5, 8) if in_a_run else (0.9, 1.1)
        pace = np.diff(numbers) / np.maximum(np.diff(rows), 1)
        return bool(((pace >= slowest) & (pace <= fastest)).mean() >= 0.8)

    def _judge_words(self, values: list[Any]) -> Verdict:
        words = _each(spelling, values)
        known = [word for word in words if word not in MISSING_MARKS] or words
        if sum(map(bool, _each(_DATE.fullmatch, known))) >= 0.8 * len(known):
            return _RAW_TIME
        distinct = len(set(known))
        length = sum(_each(_count_words, known)) / len(known)
        varied = len(known) >= ENOUGH and distinct > len(known) / 2
        if not self.named_as_id and _are_decimals(known, varied):
            return Verdict(Kind.DECIMAL, "a decimal in base64; decimal_fields gives it its scale")
        named = self._last_word in TEXT_NAMES
        # The more the values repeat, the longer they must be to pass for text.
        fewest_words = 1.5 if varied else 4 if distinct > len(known) / 8 else 7
        if not self.named_as_id and (named or length >= fewest_words):
            return Verdict(Kind.TEXT, "free text")
        suspect = self.named_as_id or all(map(_RANDOM_TOKEN.fullmatch, known))
        if _near_unique(known) or (suspect and distinct == len(known)):
            if not suspect and _share_words(known):
                return Verdict(Kind.TEXT, "its values differ, but are made of words that repeat")
            return Verdict(Kind.IDENTIFIER, "its values hardly ever repeat")
        return Verdict(Kind.CATEGORY, "its values repeat" if distinct < len(known) else "a name")


def _each(function: Callable[[Any], Result], values: list[Any]) -> list[Result]:
    """Like `map`, with one call for each distinct value. A category has few."""
    results = {value: function(value) for value in set(values)}
    return list(map(results.__getitem__, values))


def _digest(value: Any) -> Any:
    """A small stand-in for a value: a number, a short lower-case text, or a shape."""
    if isinstance(value, dict):
        return _Shape(Kind.OBJECT)
    if isinstance(value, LISTS):
        first = next((item for item in value if item is not None), None)
        if kind := _kind_of_prose(value[:_LONGEST_SAMPLE]):
            return _Shape(kind)
        if isinstance(first, (dict, *LISTS)) or len(value) > _LONGEST_VECTOR:
            return _Shape(Kind.LIST)
        is_word = isinstance(first, str) and ("." not in first or math.isnan(to_number(first)))
        return _Shape(Kind.TAGS) if is_word else _Shape(Kind.VECTOR, len(value))
    if isinstance(value, date | np.datetime64):
        return "2000-01-01"
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int | float):
        return value
    return read_text(str(value)).new.strip()[:_LONGEST_SAMPLE].lower()


def _kind_of_prose(items: Any) -> Kind | None:
    """Whether a list holds the messages of a chat, or sentences. Tags are shorter than those."""
    keys = [(each, said_key(each)) for each in items if isinstance(each, dict)]
    if keys:
        said = [read_text(each[key]).new for each, key in keys if key is not None]
        longest = max(map(_count_words, said), default=0)
        is_chat = longest >= 3 if all(speaker_of(each) for each, _ in keys) else longest >= 6
        return Kind.CHAT if is_chat and len(said) >= len(keys) / 3 else None
    inner = chain.from_iterable(
        each[:9] if isinstance(each, list | tuple) else [each] for each in items
    )
    words = [_count_words(each[:_LONGEST_SAMPLE]) for each in inner if isinstance(each, str)]
    return Kind.TEXT if words and (max(words) >= 6 or sum(words) >= 3 * len(words)) else None


def _judge_shapes(values: list[Any], name: str) -> Verdict | None:
    shapes = [value for value in values if isinstance(value, _Shape)]
    kinds = Counter(shape.kind for shape in shapes)
    kind, _ = kinds.most_common(1)[0]
    # Many chats are only a greeting, and text that is read as tags tells nothing.
    kind = next((each for each in (Kind.CHAT, Kind.TEXT) if kinds[each] >= len(shapes) / 4), kind)
    is_named = name.removesuffix("s") in (*TEXT_NAMES, "token", "word")
    has_strings = len(shapes) < 0.95 * len(values)
    if (kind is Kind.TAGS and is_named) or (kind is Kind.CHAT and has_strings):
        kind = Kind.TEXT
    # Some producers send a lone tag or sentence without its list.
    if len(shapes) < len(values) * (0.2 if kind in (Kind.TAGS, Kind.TEXT) else 0.5):
        return None
    if kind in (Kind.TEXT, Kind.CHAT):
        return Verdict(kind, "a list of sentences or messages, read as one text")
    if kind is Kind.TAGS:
        return Verdict(kind, "a list of words, each a feature")
    if kind is Kind.OBJECT:
        return Verdict(kind, "an object, whose fields are read one by one")
    if kind is Kind.VECTOR and Counter(shapes).most_common(1)[0][1] >= 0.95 * len(shapes):
        return Verdict(kind, "a list of numbers of one length, each a feature")
    return Verdict(Kind.LIST, "a list, which is counted and summarised")


def _numbers_among(values: list[Any]) -> list[float]:
    """The numbers in a sample that has text in it, or none if the field is not numeric."""
    if sum(isinstance(v, str) and bool(_PADDED.fullmatch(v)) for v in values) >= len(values) / 20:
        return []
    if len({unit_of(value) for value in set(values) if isinstance(value, str)} - {None}) > 1:
        return []
    numbers, words = [], []
    for value, number in zip(values, _each(to_number, values), strict=True):
        if in_range(number):
            numbers.append(number)
        elif value not in MISSING_MARKS:
            words.append(value)
    are_strays = len(words) <= max(len(numbers) / 9, min(len(numbers), 2))
    return numbers if are_strays or len(set(numbers)) >= 8 * len(set(words)) else []


def _are_decimals(words: list[str], varied: bool) -> bool:
    telling = "=+/" if varied else "="
    return all(map(_SHORT_BASE64.fullmatch, words)) and any(c in "".join(words) for c in telling)


def _share_words(values: list[str]) -> bool:
    """Whether most have a word that some others have and some lack, as web addresses do."""
    pieces = [set(_PIECE.findall(value)) for value in values if not _NO_PHRASE.fullmatch(value)]
    counts = Counter(chain.from_iterable(pieces))
    fewest, most = max(2, len(values) / 50), 0.9 * len(values)
    telling = {piece for piece, count in counts.items() if fewest <= count <= most}
    return sum(not telling.isdisjoint(each) for each in pieces) > len(values) / 2


def _near_unique(values: list[Any]) -> bool:
    return len(values) >= ENOUGH and len(set(values)) > 0.95 * len(values)


def _rising(numbers: list[float]) -> float:
    return sum(a <= b for a, b in pairwise(numbers)) / (len(numbers) - 1)


def _count_words(text: str) -> float:
    return 1 + text.count(" ") + len(_UNSPACED.findall(text)) / 2
