"""JSON Lines, a JSON list, and objects that are spread over lines."""

import json
import re
from collections.abc import Callable, Generator, Iterator
from typing import Any, TextIO

from streamal.errors import InputError
from streamal.inputs.documents import check_size, listing, parse, too_deep
from streamal.learning.features.paths import locate
from streamal.learning.features.roles import MAX_DEPTH

BLOCK = 1 << 16
MANY_ROWS = 10
"""So many alike parts of a file's only object are its rows, though they have no labels."""
_BETWEEN = re.compile(r"(?:[\s,\ufeff]+|(?:```|//|#).*\n?)*+")
"""Commas, comments, and the fence of a code block that was copied whole."""
_FIND_END: Callable[[str, int], tuple[Any, int]] = json.JSONDecoder().raw_decode


def read_json(text: TextIO, limit: int) -> Iterator[tuple[str, Any]]:
    """Each value of a file or of its outermost list, with its place. The file is streamed."""
    scanner = _Scanner(text, limit)
    in_list = False
    while character := scanner.next_character():
        if character == "[]"[in_list]:
            in_list = not in_list
            scanner.advance(scanner.at + 1)
        elif not (yield from scanner.whole_lines()):
            yield f"line {scanner.line}", scanner.take_value()
    if in_list:
        raise InputError(f"line {scanner.line}: the file ends before its list does", "not_json")


def wrapper_advice(value: Any, label_field: str, is_alone: bool) -> str | None:
    """What to do, if a file's first value is no row, but holds the rows or their columns."""
    if type(value) is not dict:
        return None
    start = f"it {'is one object' if is_alone else 'has objects'} ({listing(value, 5)}) and not"
    has_label = locate(value, label_field) is not None
    for path, part in sorted(_parts(value, "", 0), key=lambda each: -len(each[1])):
        items = list(part.values()) if type(part) is dict else part
        kinds, where = set(map(type, items)), f" in {path:.100}" if path else ""
        is_many = is_alone and not has_label and len(items) >= MANY_ROWS
        if kinds == {dict} and any(locate(item, label_field) for item in items):
            are_rows = not has_label or (is_alone and len(items) >= MANY_ROWS)
        elif type(part) is list:
            is_all = is_alone and len(value) == 1 and kinds == {dict}
            is_split = is_alone and path == "data" and "columns" in value and kinds == {list}
            are_rows = is_all or is_split or (is_many and kinds in ({dict}, {list}))
        else:
            are_rows = is_alone and _are_columns(part, label_field)
            are_rows |= is_many and kinds == {dict} and len(set(map(tuple, items))) == 1
        if are_rows and type(part) is list and kinds == {dict}:
            return f"{start} a list of rows: set payload_path (STREAMAL_PAYLOAD_PATH={path:.100})"
        if are_rows:
            return (
                f"{start} a list of rows, and payload_path cannot read the table{where}: "
                "save it as JSON Lines, or from pandas with orient='records'"
            )
    return None


def _parts(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    """The lists and objects that a path can lead to."""
    if type(value) in (dict, list) and value and depth < MAX_DEPTH:
        yield path, value
        for key, inner in value.items() if type(value) is dict else ():
            yield from _parts(inner, f"{path}.{key}" if path else key, depth + 1)


def _are_columns(members: dict[str, Any], label_field: str) -> bool:
    """As in `{"x": {"0": 1.5}}`, or in `{"x": [1.5, 2], "label": ["a", "b"]}`."""
    columns = members.values()
    if all(type(each) is dict and "0" in each for each in columns):
        return True
    sizes = {len(each) if type(each) in (dict, list) else 0 for each in columns}
    fewest = 2 if locate(members, label_field) else MANY_ROWS
    return len(members) > 1 and len(sizes) == 1 and min(sizes) >= fewest


class _Scanner:
    def __init__(self, text: TextIO, limit: int) -> None:
        self._text = text
        self._limit = limit
        self._buffer = ""
        self.at = 0
        self.line = 1

    def advance(self, to: int) -> None:
        self.line += self._buffer.count("\n", self.at, to)
        self.at = to

    def next_character(self) -> str:
        """Pass what stands between values, and show what follows; nothing at the file's end."""
        while True:
            between = _BETWEEN.match(self._buffer, self.at)
            self.advance(between.end() if between else self.at)
            if self.at < len(self._buffer) or not self._read_more(self._text.readline, BLOCK):
                return self._buffer[self.at : self.at + 1]

    def whole_lines(self) -> Generator[tuple[str, Any], None, bool]:
        """Most files have one value a line, which the faster parser can take whole.

        Says whether there was such a line.
        """
        first = self.line
        while self.at == 0 and self._buffer.endswith("}\n") and len(self._buffer) < self._limit:
            try:
                value = parse(self._buffer)
            except InputError:
                break
            yield f"line {self.line}", value
            self.line += self._buffer.count("\n")
            self._buffer = self._text.readline(BLOCK)
        return self.line > first

    def take_value(self) -> Any:
        try:
            return self._take()
        except InputError as error:
            is_first = error.cause == "too_large" and self.line == 1
            hint = "; if one object wraps the rows, save those as JSON Lines" if is_first else ""
            raise InputError(f"line {self.line}: {error}{hint}", error.cause) from None

    def _take(self) -> Any:
        while True:
            try:
                end = _FIND_END(self._buffer, self.at)[1]
                break
            except RecursionError:
                raise too_deep() from None
            except json.JSONDecodeError as error:
                # The value may only be cut short by the buffer, unless a line follows the fault.
                is_final = "\n" in self._buffer[error.pos :].rstrip()
                held = len(self._buffer) - self.at
                check_size(0 if is_final else held, self._limit)
                if is_final or not self._read_more(self._text.read, max(held, BLOCK)):
                    lines = self._buffer.count("\n", self.at, error.pos)
                    where = f" on line {self.line + lines}" if lines else ""
                    raise InputError(f"not JSON: {error.msg}{where}", "not_json") from None
            except ValueError:
                raise InputError("not JSON: a number has too many digits", "not_json") from None
        check_size(end - self.at, self._limit)
        value = parse(self._buffer[self.at : end])
        self.advance(end)
        return value

    def _read_more(self, read: Callable[[int], str], size: int) -> bool:
        more = read(size)
        self._buffer, self.at = self._buffer[self.at :] + more, 0
        return bool(more)
