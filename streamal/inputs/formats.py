"""Turns a file's bytes into rows. It streams, and tells formats apart by their content."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any, TextIO, cast

from streamal.config.fields import InputSettings
from streamal.errors import InputError
from streamal.inputs import arff
from streamal.inputs.documents import Warn
from streamal.inputs.envelopes import open_envelopes
from streamal.inputs.json_files import read_json, wrapper_advice
from streamal.inputs.parquet import read_parquet
from streamal.inputs.records import Decoder
from streamal.inputs.tables import read_table
from streamal.inputs.tools import tool_of
from streamal.learning.features.paths import find_key, locate
from streamal.messages import Example

Progress = Callable[[int, int | None], None]
"""Is told the bytes read so far, and the file's size if it has one."""

PROGRESS_ROWS = 200
_JSON_START = re.compile(r'(\s|(```|//|#).*\n)*+(\{\s*["}\'\n]|\[\s*([{\[\]]|$))')
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook: unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook: save it as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd: unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz: unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2: unpack it, or use gzip",
    b"SQLite format 3": "an SQLite database: export a table as CSV",
    b"ARROW1": "an Arrow or Feather file: convert it to Parquet",
    b"%PDF-": "a PDF document: save its table as CSV",
    b"Obj\x01": "an Avro file: convert it to JSON Lines or Parquet",
}
_OTHER_TEXTS = {
    re.compile(r"(#.*\n)*+[-+\d.,e]+( +(qid:\d+|\d+:[-+\d.eE]+))+ *(#|\r?\n)"): "LIBSVM",
    re.compile(r"[-+]?[\d.]+ ([\d.]+ )?('\w+ ?)?\|\w* [^|\n]*:"): "Vowpal Wabbit",
    re.compile(r'"?__label__\S'): "fastText",
    re.compile(r"\s*<(\?xml|!doctype|html)", re.IGNORECASE): "XML or HTML",
}


def rows_of(
    path: Path | str, settings: InputSettings, warn: Warn, on_progress: Progress | None
) -> Iterator[Example]:
    """The rows as they stand in a file, or in standard input for `-`. Raises InputError."""
    try:
        with _open(path) as file:
            size = os.fstat(file.fileno()).st_size if str(path) != "-" and file.seekable() else None
            for count, row in enumerate(_rows(file, settings, warn)):
                if on_progress and count % PROGRESS_ROWS == 0:
                    on_progress(file.tell() if size else 0, size)
                yield row
            if on_progress and size:
                on_progress(size, size)
    except UnicodeError as error:
        raise InputError(_encoding_problem(error, settings)) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"its gzip is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(str(error.strerror or error)) from None


def _open(path: Path | str) -> AbstractContextManager[io.BufferedReader]:
    if str(path) == "-":
        return nullcontext(io.BufferedReader(cast(io.RawIOBase, sys.stdin.buffer)))
    return open(Path(path).expanduser(), "rb")


def _rows(file: io.BufferedReader, settings: InputSettings, warn: Warn) -> Iterator[Example]:
    is_gzip = file.peek(2).startswith(b"\x1f\x8b")
    stream = io.BufferedReader(gzip.GzipFile(fileobj=file)) if is_gzip else file
    start = stream.peek(io.DEFAULT_BUFFER_SIZE)
    for magic, advice in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise InputError(f"it is {advice}")
    if start.startswith(b"PAR1\x15"):
        can_seek = file.seekable() and not is_gzip
        yield from _decoded(read_parquet(stream, can_seek, settings.max_record_bytes), settings)
        return
    opening = start.decode(settings.file_encoding, "ignore")
    for pattern, name in _OTHER_TEXTS.items():
        if pattern.match(opening):
            raise InputError(f"it is in the {name} format: convert it to CSV or JSON Lines")
    text = io.TextIOWrapper(stream, settings.file_encoding)
    try:
        if _JSON_START.match(opening):
            values = read_json(text, settings.max_record_bytes)
            yield from _decoded(_unwrapped(values, settings, warn), settings)
        elif arff.START.match(opening):
            yield from arff.read_arff(_lines(text, settings), settings, warn)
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


def _unwrapped(
    values: Iterator[tuple[str, Any]], settings: InputSettings, warn: Warn
) -> Iterator[tuple[str, Any]]:
    """Refuse one object that holds all the rows, as it would pass for one row."""
    first = list(islice(values, 2))
    if first and type(value := first[0][1]) is dict:
        content, path = open_envelopes(value).content, settings.payload_path
        is_opened = path and (locate(content, path) or locate(value, path))
        is_alone = len(first) == 1 and not tool_of(value)
        if not is_opened and (advice := wrapper_advice(content, settings.label_field, is_alone)):
            if is_alone:
                raise InputError(advice)
            if not tool_of(value):
                warn(advice)
    yield from first
    yield from values


def _encoding_problem(error: UnicodeError, settings: InputSettings) -> str:
    near = ""
    if isinstance(error, UnicodeDecodeError):
        near = f" near {error.object[max(0, error.start - 20) : error.end + 10]!r}"
    return (
        f"it is not {settings.file_encoding.removesuffix('-sig')} text{near}: save it as UTF-8, "
        "or set file_encoding (STREAMAL_FILE_ENCODING) to its encoding, such as cp1252 or utf-16"
    )
