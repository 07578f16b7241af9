"""Finds the header in the first rows of a table."""

from collections import Counter
from collections.abc import Collection, Sequence

from streamal.errors import InputError
from streamal.inputs.documents import listing
from streamal.inputs.rows import MOST_TITLE_ROWS, Row, filled
from streamal.learning.features.paths import folded
from streamal.learning.features.schema import MAX_FIELDS
from streamal.learning.numerals import read_numeral

_UNNAMED = "unnamed "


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
            if _recurring(rows, index) > len(names) / 2:
                raise _no_header(rows[index])
            return index
    # Export details, such as `Created,2027-01-31`, are narrower than a header.
    index = next((index for index in wide if widths[index] >= min(usual, 3)), 0)
    names = filled(top[index])
    counts_columns = names[:-1] == list(map(str, range(len(names) - 1))) and len(names) > 2
    numbers = sum(map(bool, map(read_numeral, names)))
    has_values = numbers >= len(names) / 3 or numbers + _recurring(rows, index) >= len(names) / 2
    if has_values and not counts_columns:
        raise _no_header(rows[index])
    return index


def _recurring(rows: Sequence[Row], index: int) -> int:
    """How many of a row's words come again in their own columns, as values do and names do not."""
    cells = rows[index].cells
    below = [row.cells for row in rows[index + 1 :] if row.cells != cells]
    return sum(
        any(other[at : at + 1] == [cell] for other in below)
        for at, cell in enumerate(cells)
        if cell.strip() and not read_numeral(cell.strip())
    )


def _no_header(row: Row) -> InputError:
    return InputError(
        f"line {row.line} should name the columns, but has values "
        f"({listing(filled(row.cells), 4)}): the file has no header, so add one"
    )


def _width(cells: Sequence[str]) -> int:
    """The first cell always counts, because pandas leaves the name of its index empty."""
    return 1 + len(filled(cells[1:]))


def is_unnamed(name: str) -> bool:
    return name.startswith(_UNNAMED)


def column_names(header: Row, below: Sequence[Row]) -> list[str]:
    """The last columns are dropped if they have neither names nor values."""
    names = [" ".join(cell.split()) for cell in header.cells]
    if not names[-1]:
        # A longer row has a stray separator, and is refused for that.
        rows = [names, *(row.cells for row in below if len(row.cells) <= len(names))]
        del names[1 + max(at for row in rows for at, cell in enumerate(row) if cell.strip()) :]
    if len(names) > MAX_FIELDS:
        raise InputError(f"line {header.line}: more than the limit of {MAX_FIELDS:,} columns")
    names = [name or f"{_UNNAMED}{number}" for number, name in enumerate(names, 1)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"line {header.line}: {count} columns are named {name!r}")
    return names
