"""Gives a table's cells the types that they would have in JSON, a column at a time."""

import re
from collections import Counter
from collections.abc import Collection, Sequence, Set
from contextlib import suppress
from typing import Any

import orjson

from streamal.config.fields import InputSettings
from streamal.errors import InputError
from streamal.inputs.documents import Warn, check_shape, parse
from streamal.inputs.labels import MANY_CLASSES, NO_LABEL, PRINTED_BITS, declared_classes, task_of
from streamal.learning.features.values import MISSING_MARKS, TRUTHS
from streamal.learning.numerals import MOST_DIGITS, Numeral, read_numeral
from streamal.learning.tasks.class_names import class_key

NUMERIC_SHARE = 0.6
"""A column is numeric if this share of its values are numbers."""
_NO_NUMBER = MISSING_MARKS | {"inf", "-inf", "+inf", "infinity", "-infinity", "∞", "-∞"}
_LONGEST_NUMBER = 30
_PADDED = re.compile(r"0\d+")
_PARTS = (
    dict.fromkeys(b"0123456789", "0")
    | dict.fromkeys(b",-", ",")
    | dict.fromkeys(b".eE+ \t\r\n", ".")
)
_SHAPES = "".join(_PARTS.get(byte, "?") for byte in range(256)).encode()
"""Turns a digit into 0, what may come before a number into a comma, and a stray byte into ?."""
_TOO_LONG = b"," + b"0" * (MOST_DIGITS + 1)


class Column:
    """Text. An empty cell is null, and `NA` is a word like any other."""

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> list[Any]:
        return [cell.strip() or None for cell in cells]


class BooleanColumn(Column):
    def read(self, cells: Sequence[str], lines: Sequence[int]) -> list[Any]:
        words = dict.fromkeys(MISSING_MARKS) | {word: bool(one) for word, one in TRUTHS.items()}
        return [words.get(cell.lower(), cell) for cell in map(str.strip, cells)]


class JsonColumn(Column):
    def read(self, cells: Sequence[str], lines: Sequence[int]) -> list[Any]:
        return [structure(cell) for cell in super().read(cells, lines)]


class NumberColumn(Column):
    def __init__(self, name: str, sample: Sequence[str], missing: Set[str], warn: Warn) -> None:
        self._name = name
        self._warn: Warn | None = warn if sample else None
        self._missing = missing
        self.mark: str | None = None
        """The decimal mark, once it is known."""
        self.usual_mark: str | None = None
        """The mark to take for `1,234` or `1.234` while nothing else tells."""
        numerals = [numeral for numeral in map(read_numeral, _cells_with_marks(sample)) if numeral]
        self.votes = Counter(mark for n in numerals if len(n.readings) == 1 for mark in n.readings)
        self.has_plain_integers = any(cell.isdigit() for cell in sample)
        self.has_commas = any("," in cell for cell in sample)
        self.unit = next(filter(None, map(_unit, numerals)), "")

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> list[Any]:
        if self.mark == "." and (numbers := _plain_numbers(cells)):
            return numbers
        if all(map(str.isdigit, cells)) and (numbers := _plain_numbers(cells)):
            return numbers
        known: dict[str, Any] = {}
        for cell, line in zip(cells, lines, strict=True):
            if cell not in known:
                known[cell] = self._read_cell(cell.strip(), line)
        return [known[cell] for cell in cells]

    def _read_cell(self, cell: str, line: int) -> Any:
        if cell.lower() in self._missing:
            return None
        numeral = read_numeral(cell)
        if numeral and _unit(numeral) in ("", self.unit):
            return self._value(numeral, f"line {line}: {cell!r} in column {self._name}")
        if self._warn and not cell.isdigit():
            self._warn(
                f"line {line}: {cell!r:.60} in column {self._name} is no number: kept as text"
            )
            self._warn = None
        return cell

    def _value(self, numeral: Numeral, place: str) -> int | float:
        readings = numeral.readings
        if self.mark is None and len(readings) == 1:
            (self.mark,) = readings
        mark = self.mark or (self.usual_mark if numeral.is_ambiguous else ".")
        if mark is None:
            raise InputError(
                f"{place} may be {readings['.']} or {readings[',']}: "
                "set decimal_mark (STREAMAL_DECIMAL_MARK) to '.' or ','"
            )
        if mark not in readings:
            raise InputError(f"{place} does not fit the decimal mark of the others, {mark!r}")
        return readings[mark]


def choose_column(name: str, cells: Sequence[str], warn: Warn) -> Column:
    """Choose how to read a column from its first cells."""
    sample = [cell for cell in map(str.strip, cells) if cell.lower() not in _NO_NUMBER]
    if not sample:  # numbers may yet come, but `NA` alone may be a code, such as Namibia's
        return Column() if any(cells) else NumberColumn(name, (), _NO_NUMBER, warn)
    distinct = set(sample)
    if all(cell.lower() in TRUTHS for cell in distinct):
        return BooleanColumn()
    if all(structure(cell) is not cell for cell in distinct):
        return JsonColumn()
    if not _plain_numbers(sample):
        numerals = {cell: read_numeral(cell) for cell in distinct}
        share = sum(numerals[cell] is not None for cell in sample) / len(sample)
        units = {_unit(numeral) for numeral in numerals.values() if numeral} - {""}
        if share < NUMERIC_SHARE or len(units) > 1 or any(map(_PADDED.fullmatch, distinct)):
            return Column()
    return NumberColumn(name, sample, _NO_NUMBER, warn)


def settle_marks(columns: Sequence[Column], declared: str | None, delimiter: str) -> None:
    """Give each numeric column its decimal mark: by its own values, or else by the file's."""
    numeric = [column for column in columns if isinstance(column, NumberColumn)]
    in_file = {mark for column in numeric for mark in column.votes}
    for column in numeric:
        column.mark = declared or max(column.votes, key=column.votes.__getitem__, default=None)
        if len(in_file) == 1:
            (column.usual_mark,) = in_file
        elif delimiter == "," or not (column.has_plain_integers or column.has_commas):
            column.usual_mark = "."


def _unit(numeral: Numeral) -> str:
    return numeral.symbol + numeral.unit


def _cells_with_marks(sample: Sequence[str]) -> list[str]:
    """The cells that may show a mark or a unit. If all are plain numbers, a few will do."""
    cells = [cell for cell in dict.fromkeys(sample) if not cell.isdigit()]
    if _plain_numbers(cells):
        return sorted(cells, key=lambda cell: cell[-4:-3] == "." and cell[0] != "0")[:5]
    return cells


def _plain_numbers(cells: Sequence[str]) -> list[Any] | None:
    """Read a whole column in one call, if every cell is a number as JSON writes it."""
    text = ",".join(cells)
    if len(text) > _LONGEST_NUMBER * len(cells):
        return None
    shape = f",{text}".encode(errors="replace").translate(_SHAPES)
    if b"?" in shape or _TOO_LONG in shape:
        return None
    with suppress(orjson.JSONDecodeError):
        numbers: list[Any] = orjson.loads(f"[{text}]")
        return numbers if len(numbers) == len(cells) else None
    return None


def structure(cell: str | None) -> Any:
    """The list or object that a cell spells in JSON, or else the cell."""
    if cell and cell[0] in "[{":
        with suppress(InputError):
            check_shape([value := parse(cell)])
            return value
    return cell


# The column of labels, in which the name of a class is never taken for a spelled number

_NO_LABEL = NO_LABEL | {"na"}
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?")
_QUOTED = re.compile(r"""'([^'\\]*)'|"([^"\\]*)\"""")
_PYTHON_LIST = re.compile(rf"\[(?:(?:{_QUOTED.pattern})[,\s]*)+\]")


class VerbatimColumn(Column):
    """Text, or the list or object that a cell spells in JSON or as pandas writes a list."""

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> list[Any]:
        return [_unpacked(cell) for cell in super().read(cells, lines)]


class ClassColumn(Column):
    """Also splits `a#b` and `a|b` into a list, where the other cells show them to be classes."""

    def __init__(
        self, sample: Sequence[str], declared: Collection[str], always_splits: bool = False
    ) -> None:
        self._always_splits = always_splits
        self._declared = declared
        self._known = {*declared, *map(class_key, sample)}
        self._has_numbers = bool(sample) and all(map(read_numeral, set(sample)))

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> list[Any]:
        labels = {cell: self._label(cell.strip()) for cell in set(cells)}
        return list(map(labels.__getitem__, cells))

    def _label(self, cell: str) -> Any:
        is_printed_list = cell.startswith(("[", "(")) and PRINTED_BITS.fullmatch(cell)
        if is_printed_list or class_key(cell) in self._declared:
            return cell
        if not cell or (self._has_numbers and cell.lower() == "na"):
            return None
        if self._has_numbers and (plain := _PLAIN_NUMBER.fullmatch(cell)):
            number = float(cell) if plain[1] else int(cell)
            return number if repr(number) == cell else cell
        if (unpacked := _unpacked(cell)) is not cell:
            return unpacked
        for separator in "#|;,":
            parts = [part.strip() for part in cell.split(separator)]
            known = [class_key(part) in self._known for part in parts]
            # doccano joins with `#`, and a rare class may never stand alone.
            are_classes = (any if separator == "#" else all)(known)
            is_decimal = separator == "," and self._has_numbers
            is_list = self._always_splits or (are_classes and not is_decimal)
            if len(parts) > 1 and all(parts) and is_list:
                return parts
        return cell


def label_column(name: str, cells: Sequence[str], settings: InputSettings, warn: Warn) -> Column:
    """Choose how to read the labels from their first cells."""
    sample = [cell for cell in map(str.strip, cells) if cell.lower() not in _NO_LABEL]
    declared, task = declared_classes(settings), task_of(settings)
    if task == "multilabel":
        return ClassColumn(sample, declared, always_splits=True)
    if task == "regression" or (not declared and _are_quantities(sample)):
        return NumberColumn(name, sample, _NO_LABEL, warn)
    return ClassColumn(sample, declared)


def _are_quantities(sample: Sequence[str]) -> bool:
    """A command that sends labels may not know the task. Quantities seldom repeat."""
    numerals = [read_numeral(cell) for cell in set(sample)]
    if len(numerals) <= len(sample) / 2 or not all(numerals):
        return False
    values = [value for numeral in numerals if numeral for value in numeral.readings.values()]
    return len(numerals) > MANY_CLASSES or any(value % 1 for value in values)


def _unpacked(cell: str | None) -> Any:
    if cell and _PYTHON_LIST.fullmatch(cell):
        return [single or double for single, double in _QUOTED.findall(cell)]
    return structure(cell)
