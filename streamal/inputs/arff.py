"""ARFF, the format of Weka and MOA. SciPy's and River's readers cannot read its strings."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from streamal.config.fields import InputSettings
from streamal.errors import InputError
from streamal.inputs.documents import Warn, check_shape, check_size
from streamal.learning.features.paths import find_key
from streamal.messages import Example

START = re.compile(r"(\s|%.*\n)*+@relation\b|(\s*%.*\n){10,}+\s*(%.*)?\Z", re.IGNORECASE)
"""A long description may fill all of the opening that is looked at."""
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*+")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_WORD = re.compile(rf"(?:{_QUOTED}|[^,\s])++")
_PHRASE = re.compile(rf"(?:{_QUOTED}|[^,\t])++")
_WEIGHT = re.compile(r"(?<=.)\{\s*+[-+.\deE]++\s*+\}\Z")
_ESCAPE = re.compile(r"\\([0-3]?[0-7]{1,2}|u001E|.)")
_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True)) | {"u001E": "\x1e"}
_NUMERIC = ("numeric", "real", "integer")


class _Attribute(NamedTuple):
    name: str
    is_number: bool
    default: Any
    """What a sparse row means by leaving it out."""


def read_arff(lines: Iterator[str], settings: InputSettings, warn: Warn) -> Iterator[Example]:
    """The last attribute is the label, as in Weka, unless one has the label's name."""
    attributes: list[_Attribute] = []
    in_data = has_weights = False
    for number, line in enumerate(lines, 1):
        try:
            check_size(len(line), settings.max_record_bytes)
            if "%" in line:
                line = _BEFORE_COMMENT.findall(line)[0]
            if not (line := line.strip()):
                continue
            if in_data:
                if line.endswith("}") and (weight := _WEIGHT.search(line)):
                    if not has_weights:
                        warn(f"line {number}: the weights of rows are not used")
                    line, has_weights = line[: weight.start()], True
                yield _row(line, attributes)
            elif line.lower().startswith("@data") and attributes:
                in_data, names = True, dict.fromkeys(each.name for each in attributes)
                check_shape(names)
                if settings.label_field == "label" and not find_key(names, "label"):
                    attributes[-1] = attributes[-1]._replace(name="label")
            elif not line.lower().startswith("@relation"):
                attributes.append(_attribute(line))
        except InputError as error:
            raise InputError(f"line {number}: {error}", error.cause) from None


def _attribute(line: str) -> _Attribute:
    parts = _ATTRIBUTE.fullmatch(line)
    if not parts or parts[2].lower().startswith("relational"):
        raise InputError("expected an @attribute that is a number, a name, a string or a date")
    name, kind = _unquoted(parts[1]), parts[2]
    if kind.lower().startswith(_NUMERIC):
        return _Attribute(name, True, 0)
    choices = (
        _cells(kind.strip("{}"), _PHRASE if "," in kind else _WORD) if kind.startswith("{") else []
    )
    return _Attribute(name, False, _unquoted(choices[0]) if choices else None)


def _row(line: str, attributes: list[_Attribute]) -> Example:
    if line.startswith("{"):
        row = {each.name: each.default for each in attributes}
        inside = line[1:].rpartition("}")[0]
        words = _WORD.findall(inside)
        pairs = list(zip(words[::2], words[1::2], strict=False))
        if len(words) % 2 or not all(index.isdecimal() for index, _ in pairs):
            pairs = [cell.partition(" ")[::2] for cell in _cells(inside, _PHRASE)]
        for index, text in pairs:
            if not (index.isdecimal() and len(index) < 9 and int(index) < len(attributes)):
                raise InputError(f"{index!r:.60} is no attribute's number")
            row[attributes[int(index)].name] = _value(text.strip(), attributes[int(index)])
        return row
    # Weka splits at spaces too, but other programs leave a value with spaces unquoted.
    cells = _cells(line, _PHRASE)
    if len(cells) < len(attributes):
        cells = _cells(line, _WORD)
    if len(cells) != len(attributes):
        raise InputError(f"{len(cells)} values, but there are {len(attributes)} attributes")
    return {each.name: _value(cell, each) for cell, each in zip(cells, attributes, strict=True)}


def _cells(text: str, cell: re.Pattern[str]) -> list[str]:
    return list(filter(None, map(str.strip, cell.findall(text))))


def _value(cell: str, attribute: _Attribute) -> Any:
    if cell == "?":
        return None
    if not attribute.is_number:
        return _unquoted(cell)
    try:
        number = float(_unquoted(cell))
    except ValueError:
        raise InputError(f"{cell!r:.60} in {attribute.name} is no number") from None
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _unquoted(text: str) -> str:
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    return _ESCAPE.sub(_unescaped, text[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code, 8)) if code[0] in "01234567" else _ESCAPES.get(code, code)
