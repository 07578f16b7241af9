"""Splits the lines of a table into rows of cells, and finds the header among them."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise, repeat
from typing import NamedTuple

from streamal.errors import InputError
from streamal.inputs.documents import Warn, listing
from streamal.learning.features.paths import folded
from streamal.learning.features.schema import MAX_FIELDS
from streamal.learning.numerals import read_numeral

SEPARATORS = "\t;|,"
"""On a tie the earlier wins, for a comma is the likeliest to be part of a value."""
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_SPACE_AFTER_QUOTE = re.compile(r'" +(?=[,;|\t\r\n]|$)')
MOST_TITLE_ROWS = 30
_LOG_LINE = re.compile(
    r".{0,80}?(?<!\d)\d\d?:\d\d:\d\d|\W*(TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)[\s:\]]"
    r"|[\w.]+=\S+ .*\b\w+="
)
_OTHER_CELLS = (
    ("spaces", re.compile(r""""[^"]*"|\S+""")),
    ("spaces", re.compile(r"\S+(?: \S+)*")),
    ("colons", re.compile(r"[^:]+")),
    ("^, ~ or a control character", re.compile(r"[^\^~\x01\x1f]+")),
)


class Row(NamedTuple):
    line: int
    cells: list[str]


def filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in map(str.strip, cells) if cell]


def split_rows(lines: Iterator[str], limit: int, warn: Warn) -> tuple[str, Iterator[Row]]:
    """The separator, and the rows that have something in them."""
    top = list(islice(lines, 100))
    _refuse_other_text([line.rstrip() for line in top if line.strip() and line[0] != "#"])
    separator = _find_separator(top)
    counts = Counter(line.count(separator) for line in top if separator in line)
    usual = max(counts, key=counts.__getitem__, default=0)
    return separator, _rows(chain(top, lines), separator, usual, limit, warn)


def _refuse_other_text(lines: list[str]) -> None:
    """Name a log, or a table with another separator, which would pass for a column of text."""
    if len(lines) < 2:
        return
    others = [line for line in lines if not _LOG_LINE.match(line)]
    has_header = any(line[0].strip() and _is_names(line) for line in others[:MOST_TITLE_ROWS])
    if _LOG_LINE.match(lines[0]) and len(others) <= 0.75 * len(lines) - 1 and not has_header:
        raise InputError(
            "it is a log, or a table that has no header: save a log as JSON Lines, with each line "
            'as {"text": "..."}, and give a table a first line that names its columns'
        )
    if any(separator in lines[0] for separator in SEPARATORS):
        return
    for name, cell in _OTHER_CELLS:
        header, *rows = map(cell.findall, lines)
        width, count = Counter(map(len, rows)).most_common(1)[0]
        # R leaves out the name of its first column. Short phrases may also be of one length.
        fits = len(header) > 1 and width - len(header) in (0, 1) and count >= 0.9 * len(rows)
        has_numbers = any(read_numeral(each) for each in rows[0])
        is_regular = width > 2 and count >= 10
        if fits and (has_numbers or is_regular or "label" in map(str.lower, header)):
            raise InputError(
                f"its columns are separated by {name}: save it as CSV, with commas, semicolons or "
                "tabs between the columns"
            )


def _is_names(line: str) -> bool:
    cells = re.split(f"[{SEPARATORS}]", line)
    return len(cells) > 1 and all(len(cell.split()) <= 3 and ":" not in cell for cell in cells)


def _find_separator(lines: Sequence[str]) -> str:
    """The separator that gives the largest share of rows one and the same number of cells."""
    declared = _DECLARED_SEPARATOR.fullmatch(lines[0]) if lines else None
    if declared and declared[1] in SEPARATORS:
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


def _rows(
    lines: Iterable[str], separator: str, usual: int, limit: int, warn: Warn
) -> Iterator[Row]:
    """`usual` is the number of separators that most lines have."""
    csv.field_size_limit(max(csv.field_size_limit(), limit))
    taken: list[str] = []

    def is_whole(text: str) -> bool:
        return text.count(separator) == usual > 0

    def source() -> Iterator[str]:
        size, has_warned = 0, False
        for text, following in pairwise(chain(lines, [""])):
            size = len(text) + (size if taken else 0)
            if size > limit:
                raise csv.Error(f"the row is larger than max_record_bytes ({limit:,} bytes)")
            # Many programs write tab-separated files with no quoting at all.
            may_be_bare = separator == "\t" and not taken and '"' in text and is_whole(text)
            if may_be_bare and (is_whole(following) or not following) and not _quotes_pair_up(text):
                if not has_warned:
                    warn(f"line {line}: its quotation marks do not pair up, so they are text")
                text, has_warned = _quoted(text), True
            taken.append(text)
            yield text

    line = 1
    try:
        for cells in csv.reader(source(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1:  # a stray quotation mark would swallow rows
                _check_quotes(taken, separator)
                if len(taken) > 2 and all(map(is_whole, taken)):
                    last = line + len(taken) - 1
                    warn(f"lines {line} to {last} look like rows, but quotation marks join them")
            is_fence = len(cells) == 1 and cells[0].startswith("```")
            is_hint = line == 1 and _DECLARED_SEPARATOR.fullmatch(taken[0])
            is_rule = len(cells) > 1 and not any(map(str.strip, cells, repeat(" -")))
            if any(map(str.strip, cells)) and not (is_fence or is_hint or is_rule):
                yield Row(line, cells)
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        hint = "; is a quotation mark left open?" if taken else ""
        raise InputError(f"line {line}: {error}{hint}") from None


def _check_quotes(lines: list[str], separator: str) -> None:
    tidy = [_SPACE_AFTER_QUOTE.sub('"', line) for line in lines]
    next(csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=True))


def _quotes_pair_up(line: str) -> bool:
    try:
        _check_quotes([line], "\t")
    except csv.Error:
        return False
    return True


def _quoted(line: str) -> str:
    cells = line.rstrip("\r\n").replace('"', '""').split("\t")
    return "\t".join(f'"{cell}"' for cell in cells)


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
