"""Finds the separator and the header in the first lines of a table."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from streamal.errors import InputError
from streamal.inputs.documents import listing
from streamal.inputs.numerals import read_numeral
from streamal.learning.features.paths import folded
from streamal.learning.features.schema import MAX_FIELDS

SEPARATORS = "\t;|,"
"""On a tie the earlier wins, for a comma is the likeliest to be part of a value."""
MOST_TITLE_ROWS = 30
DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]


def filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in map(str.strip, cells) if cell]


def find_separator(lines: Sequence[str]) -> str:
    """The separator that gives the largest share of rows one and the same number of cells."""
    if lines and (declared := DECLARED_SEPARATOR.fullmatch(lines[0])) and declared[1] in SEPARATORS:
        return declared[1]

    def agreement(separator: str) -> float:
        widths = Counter(map(len, _rows_so_far(lines, separator)))
        width, count = max(widths.items(), key=lambda entry: entry[::-1], default=(0, 0))
        return count / widths.total() if width > 1 else 0

    best = max(SEPARATORS, key=agreement)
    return best if agreement(best) else ","


def _rows_so_far(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    with suppress(csv.Error):
        yield from filter(filled, csv.reader(lines, delimiter=separator, skipinitialspace=True))


def find_header(rows: Sequence[Row], known: Collection[str]) -> int:
    """The index of the header, below any title. `known` are folded names that it may have."""
    top = [row.cells for row in rows[: MOST_TITLE_ROWS + 1]]
    widths = [_width(row.cells) for row in rows[: 4 * MOST_TITLE_ROWS]]
    usual = max(widths, key=lambda width: (widths.count(width), width))
    wide = [index for index in range(len(top)) if widths[index] > usual / 2]
    for index in wide:
        names = list(map(folded, filled(top[index])))
        is_names = len(set(names)) == len(names) and not any(map(read_numeral, names))
        is_names = is_names and widths[index] >= usual
        if any(name in known for name in names) and (is_names or index == wide[0]):
            return index
    # Export details, such as `Created,2027-01-31`, are narrower than a header.
    index = next((index for index in wide if widths[index] >= min(usual, 3)), 0)
    names = filled(top[index])
    counts_columns = names[:-1] == list(map(str, range(len(names) - 1))) and len(names) > 2
    if sum(map(bool, map(read_numeral, names))) >= len(names) / 3 and not counts_columns:
        raise InputError(
            f"line {rows[index].line} should name the columns, but has values ({listing(names, 4)})"
        )
    return index


def _width(cells: Sequence[str]) -> int:
    """The first cell always counts, because pandas leaves the name of its index empty."""
    return 1 + len(filled(cells[1:]))


def column_names(header: Row) -> list[str]:
    names = [" ".join(cell.split()) for cell in header.cells]
    while not names[-1]:
        names.pop()
    if len(names) > MAX_FIELDS:
        raise InputError(f"line {header.line}: more than the limit of {MAX_FIELDS:,} columns")
    names = [name or f"unnamed {number}" for number, name in enumerate(names, 1)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"line {header.line}: {count} columns are named {name!r}")
    return names
