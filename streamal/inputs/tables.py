"""CSV and TSV, as spreadsheets save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from streamal.config.inputs import InputSettings
from streamal.errors import InputError
from streamal.inputs import documents
from streamal.inputs.cells import Column, NumberColumn, Warn, choose_column, settle_marks
from streamal.inputs.export import is_export, restore_cell
from streamal.inputs.header import (
    DECLARED_SEPARATOR,
    Row,
    column_names,
    filled,
    find_header,
    find_separator,
)
from streamal.inputs.numerals import read_numeral
from streamal.learning.features.paths import find_key, folded
from streamal.learning.features.roles import Roles
from streamal.learning.features.values import MISSING_MARKS
from streamal.messages import Example

CHUNK_ROWS = 1000
"""Rows are typed this many at a time, and the first chunk decides each column's type."""
CHUNK_CHARACTERS = 8_000_000
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?|totaal:?", re.IGNORECASE)
_HAS_A_NUMBER = re.compile(r"\b(\d|inf)", re.IGNORECASE)
_SPACE_AFTER_QUOTE = re.compile(r'" +(?=[,;|\t\r\n]|$)')


def read_table(lines: Iterator[str], settings: InputSettings, warn: Warn) -> Iterator[Example]:
    top = list(islice(lines, 100))
    separator = find_separator(top)
    chunks = _chunks(_rows(chain(top, lines), separator, settings.max_record_bytes), warn)
    first = next(chunks, None)
    if not first:
        return
    at = find_header(first, {folded(settings.id_field), folded(settings.label_field), "label"})
    header = first[at]
    names = column_names(header)
    label = find_key(dict.fromkeys(names), settings.label_field)
    columns: list[Column] = []
    for chunk in chain([first[at + 1 :]], chunks):
        # Files that were joined repeat their header.
        rows = [_fitted(row, names, label) for row in chunk if row.cells != header.cells]
        if is_export(names):
            yield from (_exported(row, names) for row in rows)
        elif rows:
            numbers, table = zip(*rows, strict=True)
            cells = list(zip(*table, strict=True))
            if not columns:
                columns = _columns(names, cells, label, settings, warn)
                settle_marks(columns, settings.decimal_mark, separator)
                _check_first_row(rows[0], columns)
            typed = [kind.read(each, numbers) for kind, each in zip(columns, cells, strict=True)]
            yield from (dict(zip(names, row, strict=True)) for row in zip(*typed, strict=True))


def _rows(lines: Iterable[str], separator: str, limit: int) -> Iterator[Row]:
    """The rows that have something in them, each with the line that it starts on."""
    csv.field_size_limit(max(csv.field_size_limit(), limit))
    taken: list[str] = []

    def source() -> Iterator[str]:
        size = 0
        for text in lines:
            size = len(text) + (size if taken else 0)
            if size > limit:
                raise csv.Error(f"the row is larger than max_record_bytes ({limit:,} bytes)")
            taken.append(text)
            yield text

    line = 1
    try:
        for cells in csv.reader(source(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1:
                _check_quotes(taken, separator)
            is_fence = len(cells) == 1 and cells[0].startswith("```")
            is_hint = line == 1 and DECLARED_SEPARATOR.fullmatch(taken[0])
            is_rule = len(cells) > 1 and not any(cell.strip(" -") for cell in cells)
            if any(map(str.strip, cells)) and not (is_fence or is_hint or is_rule):
                yield Row(line, cells)
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        hint = "; is a quotation mark left open?" if taken else ""
        raise InputError(f"line {line}: {error}{hint}") from None


def _check_quotes(lines: list[str], separator: str) -> None:
    """A stray quotation mark is harmless within a line, but across lines it swallows rows."""
    tidy = [_SPACE_AFTER_QUOTE.sub('"', line) for line in lines]
    next(csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=True))


def _chunks(rows: Iterator[Row], warn: Warn) -> Iterator[list[Row]]:
    chunk: list[Row] = []
    size = 0
    for row in rows:
        if len(chunk) >= CHUNK_ROWS or (size > CHUNK_CHARACTERS and len(chunk) > 50):
            yield chunk
            chunk, size = [], 0
        chunk.append(row)
        size += len("".join(row.cells))
    if chunk and _is_total(chunk[-1]):
        warn(f"line {chunk.pop().line} is a row of totals: left out")
    yield chunk


def _is_total(row: Row) -> bool:
    first, *rest = filled(row.cells)
    return bool(_TOTAL.fullmatch(first)) and all(map(read_numeral, rest))


def _fitted(row: Row, names: list[str], label: str | None) -> Row:
    """The row with one cell a column. Only a last, empty label may be left out."""
    cells = row.cells
    if len(cells) == len(names):
        return row
    if names[len(cells) :] == [label]:
        return Row(row.line, [*cells, ""])
    if len(cells) < len(names) or filled(cells[len(names) :]):
        hint = "; a value with a separator in it needs quotes" if len(cells) > len(names) else ""
        raise InputError(
            f"line {row.line} has {len(cells)} cells, but the header has {len(names)}{hint}"
        )
    return Row(row.line, cells[: len(names)])


def _columns(
    names: list[str],
    cells: Sequence[Sequence[str]],
    label: str | None,
    settings: InputSettings,
    warn: Warn,
) -> list[Column]:
    roles = Roles(settings)
    id = find_key(dict.fromkeys(names), settings.id_field)
    return [
        Column()
        if name == id or roles.declared_type(name) in ("category", "text")
        else choose_column(name, sample, name == label, warn)
        for name, sample in zip(names, cells, strict=True)
    ]


def _check_first_row(row: Row, columns: Sequence[Column]) -> None:
    pairs = zip(row.cells, columns, strict=True)
    cells = filled([cell for cell, column in pairs if isinstance(column, NumberColumn)])
    cells = [cell for cell in cells if cell.lower() not in MISSING_MARKS]
    if cells and not any(map(_HAS_A_NUMBER.search, cells)):
        raise InputError(
            f"line {row.line} has words ({documents.listing(cells, 4)}) where the rows below have "
            "numbers; if it holds units or more names, remove it"
        )


def _exported(row: Row, names: list[str]) -> Example:
    cells: Example = {
        name: restore_cell(cell) or None for name, cell in zip(names, row.cells, strict=True)
    }
    try:
        cells["example"] = documents.parse(cells["example"] or "null")
        documents.check_shape(cells["example"])
    except InputError as error:
        raise InputError(f"line {row.line}, column example: {error}", error.cause) from None
    return cells
