"""CSV and TSV, as spreadsheets and `streamal export` save them."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from itertools import chain, repeat
from operator import iadd

from streamal.config.fields import InputSettings
from streamal.errors import InputError
from streamal.inputs import documents
from streamal.inputs.cells import (
    Column,
    NumberColumn,
    VerbatimColumn,
    choose_column,
    label_column,
    settle_marks,
    structure,
)
from streamal.inputs.documents import Warn
from streamal.inputs.rows import (
    Row,
    column_names,
    filled,
    find_header,
    is_unnamed,
    split_rows,
)
from streamal.inputs.tools import is_argilla, is_label_studio
from streamal.learning.features.paths import find_key, folded
from streamal.learning.features.roles import Roles
from streamal.learning.features.values import MISSING_MARKS
from streamal.learning.numerals import read_numeral
from streamal.messages import Example

CHUNK_ROWS = 1000
"""Rows are typed this many at a time, and the first chunk decides each column's type."""
CHUNK_CHARACTERS = 8_000_000
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?|totaal:?", re.IGNORECASE)
_HAS_A_NUMBER = re.compile(r"\b(\d|inf)", re.IGNORECASE)


def read_table(lines: Iterator[str], settings: InputSettings, warn: Warn) -> Iterator[Example]:
    separator, split = split_rows(lines, settings.max_record_bytes, warn)
    chunks = _chunks(split, warn)
    first = next(chunks, None)
    if not first:
        return
    at = find_header(first, {folded(settings.id_field), folded(settings.label_field), "label"})
    header = first[at]
    names = column_names(header, first[at + 1 :])
    if len(names) == 1 and len(names[0].split()) > 4:
        warn(f"line {header.line} is taken for a header; if it is a text, add a header above it")
    label = find_key(dict.fromkeys(names), settings.label_field)
    columns: list[Column] = []
    for chunk in chain([first[at + 1 :]], chunks):
        # Files that were joined repeat their header.
        rows = [_fitted(row, names, label) for row in chunk if row.cells != header.cells]
        if is_export(names):
            yield from (_exported(row, names) for row in rows)
        elif rows:
            numbers = [row.line for row in rows]
            flat: list[str] = reduce(iadd, (row.cells for row in rows), [])
            cells = [flat[at :: len(names)] for at in range(len(names))]
            if not columns:
                columns = _columns(names, cells, label, settings, warn)
                settle_marks(columns, settings.decimal_mark, separator)
                _check_first_row(rows[0].line, cells, columns)
            typed = [kind.read(each, numbers) for kind, each in zip(columns, cells, strict=True)]
            yield from map(dict, map(zip, repeat(names), zip(*typed, strict=True)))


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
    """The row with one cell a column. Only a last label and unnamed columns may be left out."""
    cells = row.cells
    if len(cells) == len(names):
        return row
    if names[len(cells) :] and all(
        name == label or is_unnamed(name) for name in names[len(cells) :]
    ):
        return Row(row.line, cells + [""] * (len(names) - len(cells)))
    if len(cells) < len(names) or filled(cells[len(names) :]):
        hint = "; a value with a separator in it needs quotes" if len(cells) > len(names) else ""
        if len(names) == 1:
            hint += '. If the file is plain text, save it as JSON Lines: {"text": "..."} a line'
        raise InputError(
            f"line {row.line} has {len(cells)} cells, but the header names {len(names)}{hint}"
        )
    return Row(row.line, cells[: len(names)])


def _columns(
    names: list[str],
    cells: Sequence[Sequence[str]],
    label: str | None,
    settings: InputSettings,
    warn: Warn,
) -> list[Column]:
    header = dict.fromkeys(names)
    if is_label_studio(header) or is_argilla(header):  # any column may hold their labels
        return [VerbatimColumn()] * len(names)
    roles, id = Roles(settings), find_key(header, settings.id_field)

    def choose(name: str, sample: Sequence[str]) -> Column:
        if name == label:
            return label_column(name, sample, settings, warn)
        if name == id or roles.declared_type(name) in ("category", "text"):
            return Column()
        return choose_column(name, sample, warn)

    return list(map(choose, names, cells))


def _check_first_row(line: int, table: Sequence[Sequence[str]], columns: Sequence[Column]) -> None:
    """Refuse a row of units under the header. A word that recurs further down is a value."""
    numeric = [
        each for each, kind in zip(table, columns, strict=True) if type(kind) is NumberColumn
    ]
    numeric = [each for each in numeric if each[0].strip().lower() not in MISSING_MARKS]
    cells = [each[0].strip() for each in numeric]
    if cells and not any(_HAS_A_NUMBER.search(each[0]) or each[0] in each[1:] for each in numeric):
        raise InputError(
            f"line {line} has words ({documents.listing(cells, 4)}) where the rows below have "
            "numbers; if it holds units or more names, remove it"
        )


def _exported(row: Row, names: list[str]) -> Example:
    cells: Example = {
        name: restore_cell(cell) or None for name, cell in zip(names, row.cells, strict=True)
    }
    if is_list(label := row.cells[names.index("label")], names):
        cells["label"] = structure(label)
    try:
        cells["example"] = documents.parse(cells["example"] or "null")
        documents.check_shape(cells["example"])
    except InputError as error:
        raise InputError(f"line {row.line}, column example: {error}", error.cause) from None
    return cells


# What `streamal export` and this reader agree on

_FORMULA_STARTS = ("=", "+", "-", "@")
_ESCAPE = "'"


def is_export(columns: Collection[str]) -> bool:
    return all(name in columns for name in ("id", "label", "labeler", "example"))


def escape_cell(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula, and a reader from seeing a list."""
    is_risky = text.startswith((*_FORMULA_STARTS, _ESCAPE, "[")) or text[:1].isspace()
    return _ESCAPE + text if is_risky else text


def is_list(label: str, columns: Collection[str]) -> bool:
    """Whether a label's cell holds several classes. An export without `source` has no lists."""
    return label.startswith("[") and "source" in columns


def restore_cell(text: str) -> str:
    """Undo `escape_cell`."""
    return text.removeprefix(_ESCAPE)
