"""The one reader of data files. It streams, and tells formats apart by their content."""

import gzip
import io
import logging
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any, TextIO, cast

from streamal.config.inputs import InputSettings
from streamal.errors import InputError
from streamal.inputs.cells import Warn
from streamal.inputs.documents import listing
from streamal.inputs.export import is_export
from streamal.inputs.json_files import read_json
from streamal.inputs.parquet import read_parquet
from streamal.inputs.records import Decoder
from streamal.inputs.tables import read_table
from streamal.learning.features.paths import find_key, locate
from streamal.messages import Example, Label

Progress = Callable[[int, int | None], None]
"""Is told the bytes read so far, and the file's size if it has one."""

LABEL_SEARCH_ROWS = 1000
"""JSON rows may leave their label out, so this many are searched for one."""
PROGRESS_ROWS = 200
_JSON_START = re.compile(r'(\s|(```|//|#).*\n)*+(\{\s*["}\'\n]|\[\s*([{\[\]]|$))')
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook: unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook: save it as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd: unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz: unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2: unpack it, or use gzip",
    b"Obj\x01": "an Avro file: convert it to JSON Lines or Parquet",
}

logger = logging.getLogger(__name__)


def read_rows(
    path: Path | str,
    settings: InputSettings,
    *,
    require_label: bool = False,
    allow_empty: bool = False,
    on_progress: Progress | None = None,
) -> Iterator[Example]:
    """The rows of a file, or of standard input for `-`. Raises InputError, naming the line.

    The id and the label, if any, are under `id_field` and `label_field`; an empty label is None.
    """
    for row in _read(path, settings, require_label, on_progress, allow_empty):
        if not _is_label_message(row):
            yield row
        elif row["example"] is not None:
            yield row["example"] | {
                settings.id_field: row["id"],
                settings.label_field: row["label"],
            }


def read_labels(
    path: Path | str, settings: InputSettings, *, on_progress: Progress | None = None
) -> Iterator[dict[str, Any]]:
    """The labelled rows of a file, each as the fields of a `Label`, though maybe with no id."""
    for row in _read(path, settings, True, on_progress):
        if _is_label_message(row):
            fields = {name: row.get(name) for name in Label.model_fields}
        else:
            fields = {
                "label": row.pop(settings.label_field, None),
                "id": row.get(settings.id_field),
            }
            # A file of ids and labels answers queries, and has no examples to teach.
            fields["example"] = row if row.keys() - {settings.id_field} else None
        if fields["label"] is not None:
            yield {name: value for name, value in fields.items() if value is not None}


def _is_label_message(row: Example) -> bool:
    if "example" not in row or not isinstance(row["example"], dict | None):
        return False
    return is_export(row) or {"id", "label"} <= row.keys() <= Label.model_fields.keys()


def _read(
    path: Path | str,
    settings: InputSettings,
    require_label: bool,
    on_progress: Progress | None,
    allow_empty: bool = False,
) -> Iterator[Example]:
    name = "standard input" if str(path) == "-" else str(path)
    try:
        with _open(path) as file:
            size = os.fstat(file.fileno()).st_size if str(path) != "-" and file.seekable() else None
            rows = _rows(file, settings, lambda message: logger.warning("%s: %s", name, message))
            rows = _standardised(rows, settings)
            count = 0
            for count, row in enumerate(_labelled(rows, settings) if require_label else rows, 1):
                if on_progress and count % PROGRESS_ROWS == 1:
                    on_progress(file.tell() if size else 0, size)
                yield row
            if not count and not allow_empty:
                raise InputError("it has no rows")
            if on_progress and size:
                on_progress(size, size)
    except InputError as error:
        raise InputError(f"{name}: {error}", error.cause) from None
    except UnicodeError as error:
        raise InputError(f"{name}: {_encoding_problem(error, settings)}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name}: its gzip is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None


def _open(path: Path | str) -> AbstractContextManager[io.BufferedReader]:
    if str(path) == "-":
        return nullcontext(io.BufferedReader(cast(io.RawIOBase, sys.stdin.buffer)))
    return open(Path(path).expanduser(), "rb")


def _rows(file: io.BufferedReader, settings: InputSettings, warn: Warn) -> Iterator[Example]:
    is_packed = file.peek(2).startswith(b"\x1f\x8b")
    stream = io.BufferedReader(gzip.GzipFile(fileobj=file)) if is_packed else file
    start = stream.peek(io.DEFAULT_BUFFER_SIZE)
    for magic, advice in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise InputError(f"it is {advice}")
    if start.startswith(b"PAR1\x15"):
        yield from _decoded(read_parquet(stream, file.seekable() and not is_packed), settings)
        return
    text = io.TextIOWrapper(stream, settings.file_encoding)
    try:
        if _JSON_START.match(start.decode(settings.file_encoding, "ignore")):
            values = read_json(text, settings.max_record_bytes)
            yield from _not_one_lump(_decoded(values, settings))
        else:
            yield from read_table(_lines(text, settings), settings, warn)
    finally:
        if not text.closed:
            text.detach()


def _lines(text: TextIO, settings: InputSettings) -> Iterator[str]:
    """A line past the limit is cut, to be refused without being held whole."""
    number = 1
    try:
        while line := text.readline(settings.max_record_bytes + 1):
            yield line
            number += 1
    except UnicodeDecodeError as error:
        number += error.object.count(b"\n", 0, error.start)
        raise InputError(f"line {number}: {_encoding_problem(error, settings)}") from None


def _decoded(values: Iterator[tuple[str, Any]], settings: InputSettings) -> Iterator[Example]:
    decoder = Decoder(settings)
    for place, value in values:
        try:
            decoded = decoder.decode_row(value)
        except InputError as error:
            raise InputError(f"{place}: {error}", error.cause) from None
        for example, id in zip(decoded.examples, decoded.ids, strict=True):
            if id is not None and find_key(example, settings.id_field) is None:
                example[settings.id_field] = id
            yield example


def _not_one_lump(rows: Iterator[Example]) -> Iterator[Example]:
    """Refuse `{"data": [...]}` and pandas' `{"x": {"0": ...}}`, which would pass for one row."""
    first = list(islice(rows, 2))
    if len(first) == 1 and (parts := list(first[0].values())):
        is_wrapper = len(parts) == 1 and isinstance(parts[0], list) and dict in map(type, parts[0])
        if is_wrapper or all(isinstance(part, dict) and "0" in part for part in parts):
            raise InputError(
                f"it is one object ({listing(first[0], 5)}) and not a list of rows: "
                "save it as JSON Lines, or set payload_path to where its rows are"
            )
    yield from first
    yield from rows


def _standardised(rows: Iterator[Example], settings: InputSettings) -> Iterator[Example]:
    """Put the id and the label under the names that the settings give them."""
    id_field, label_field = settings.id_field, settings.label_field
    keys: Any = None
    renames: dict[str, str] = {}
    for row in rows:
        if row.keys() != keys:
            keys = set(row)
            found = {find_key(row, name): name for name in (id_field, label_field)}
            renames = {old: new for old, new in found.items() if old not in (None, new) and old}
        if renames and not _is_label_message(row):
            row = {renames.get(key, key): value for key, value in row.items()}
        if "." in label_field and (place := locate(row, label_field)):
            row[label_field] = place[0].pop(place[1])
        if isinstance(label := row.get(label_field), str) and not label.strip():
            row[label_field] = None
        yield row


def _labelled(rows: Iterator[Example], settings: InputSettings) -> Iterator[Example]:
    """The same rows, once it is known that they have a label column."""
    held = []
    for row in rows:
        held.append(row)
        if settings.label_field in row or _is_label_message(row):
            yield from held
            yield from rows
            return
        if len(held) >= LABEL_SEARCH_ROWS:
            break
    if held:
        raise InputError(
            f"no column is named {settings.label_field!r}: name the labels with --label-column. "
            f"The columns are {_some(held[0])}"
        )


def _some(row: Example) -> str:
    """Labels tend to come last, so the last columns are always shown."""
    names = list(row)
    return listing(names if len(names) <= 30 else [*names[:24], "…", *names[-5:]], 30)


def _encoding_problem(error: UnicodeError, settings: InputSettings) -> str:
    near = ""
    if isinstance(error, UnicodeDecodeError):
        near = f" near {error.object[max(0, error.start - 20) : error.end + 10]!r}"
    return (
        f"it is not {settings.file_encoding.removesuffix('-sig')} text{near}: save it as UTF-8, "
        "or set file_encoding (STREAMAL_FILE_ENCODING) to its encoding, such as cp1252 or utf-16"
    )
