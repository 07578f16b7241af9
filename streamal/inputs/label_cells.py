"""Reads a table's column of labels. The name of a class is never taken for a spelled number."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from streamal.config.inputs import InputSettings
from streamal.inputs.cells import Column, NumberColumn, structure
from streamal.inputs.entries import Warn
from streamal.inputs.labels import MANY_CLASSES, NO_LABEL, PRINTED_BITS, declared_classes, task_of
from streamal.learning.numerals import read_numeral
from streamal.learning.tasks.class_names import class_key

_NO_NUMBER = NO_LABEL | {"na"}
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
    sample = [cell for cell in map(str.strip, cells) if cell.lower() not in _NO_NUMBER]
    declared, task = declared_classes(settings), task_of(settings)
    if task == "multilabel":
        return ClassColumn(sample, declared, always_splits=True)
    if task == "regression" or (not declared and _are_quantities(sample)):
        return NumberColumn(name, sample, _NO_NUMBER, warn)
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
