"""The one reader of data files: their examples, and their labels."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from streamal.config.fields import InputSettings
from streamal.errors import InputError
from streamal.inputs.documents import Warn, listing, serialise
from streamal.inputs.formats import Progress as Progress
from streamal.inputs.formats import rows_of
from streamal.inputs.json_files import wrapper_advice
from streamal.inputs.labels import LabelReader
from streamal.inputs.tables import is_export
from streamal.inputs.tools import Entry, Tool, tool_of
from streamal.learning.features.paths import find_key, locate
from streamal.messages import Example, Label

LABEL_SEARCH_ROWS = 1000
"""JSON rows may leave their label out, so this many are searched for one."""
LOOK_AHEAD_BYTES = 1_000_000
WEIGHED_EVERY = 8
"""One row in so many stands for the size of the others."""
_LABEL_FIELDS = frozenset(Label.model_fields)
_FLAT_EXPORT = {"labeler", "labeled_at", "is_audit"}

Item = TypeVar("Item")

logger = logging.getLogger(__name__)


def read_rows(
    path: Path | str,
    settings: InputSettings,
    *,
    require_label: bool = False,
    with_labels: bool = True,
    allow_empty: bool = False,
    on_progress: Progress | None = None,
    on_note: Warn = logger.warning,
) -> Generator[Example, None, None]:
    """The rows of a file, or of standard input for `-`. Raises InputError, naming the line.

    The id and the label, if any, are under `id_field` and `label_field`; an empty label is None.
    Of several answers, the latest is the label. Without `with_labels` they are left out unread.
    """
    entries = _read(path, settings, require_label, with_labels, allow_empty, on_progress, on_note)
    for id, row, answers in entries:
        if row is not None:
            if id is not None:
                row[settings.id_field] = id
            if answers:
                row[settings.label_field] = answers[-1]["label"]
            yield row


def read_labels(
    path: Path | str,
    settings: InputSettings,
    *,
    on_progress: Progress | None = None,
    on_note: Warn = logger.warning,
) -> Iterator[dict[str, Any]]:
    """Each answer in a file as the fields of a `Label`, though maybe with no id.

    An example's answers follow one another, the oldest first.
    """
    for id, example, answers in _read(path, settings, True, True, False, on_progress, on_note):
        # A file of ids and labels answers queries, and has no examples to teach.
        has_fields = example and example.keys() - {settings.id_field}
        for answer in answers:
            if answer["label"] is not None:
                teaches = has_fields or "labeled_at" in answer  # an export's may be empty
                fields = answer | {"id": id, "example": example if teaches else None}
                yield {name: value for name, value in fields.items() if value is not None}


def _read(
    path: Path | str,
    settings: InputSettings,
    require_label: bool,
    with_labels: bool,
    allow_empty: bool,
    on_progress: Progress | None,
    on_note: Warn,
) -> Iterator[Entry]:
    name = "standard input" if str(path) == "-" else str(path)

    def warn(message: str) -> None:
        on_note(f"{name}: {message}")

    try:
        rows = rows_of(path, settings, warn, on_progress)
        if (first := next(rows, None)) is None:
            if allow_empty:
                return
            raise InputError("it has no rows")
        if with_labels and first.keys() >= _FLAT_EXPORT:
            raise InputError(
                "it is a flat export, whose bookkeeping would be learned as fields; "
                "export as JSON Lines or CSV, without --flat"
            )
        if tool := tool_of(first):
            entries = _tool_entries(tool, [first, *rows], settings, warn)
        else:
            rows = _standardised(chain([first], rows), settings)
            entries = _entries(_labelled(rows, settings) if require_label else rows, settings)
        if with_labels:
            yield from _with_labels(entries, settings, tool is not None, warn)
        else:
            yield from (Entry(id, example, []) for id, example, _ in entries)
    except InputError as error:
        raise InputError(f"{name}: {error}", error.cause) from None


def _tool_entries(
    tool: Tool, rows: list[Example], settings: InputSettings, warn: Warn
) -> Iterator[Entry]:
    try:
        yield from tool.read(rows, settings, warn)
    except (KeyError, TypeError, AttributeError) as error:  # any part may be absent or odd
        raise InputError(
            f"it starts as an export of {tool.name}, but is not one throughout ({error!r:.100})"
        ) from None


def _entries(rows: Iterator[Example], settings: InputSettings) -> Iterator[Entry]:
    id_field, label_field = settings.id_field, settings.label_field
    for row in rows:
        if _is_label_message(row):
            answer = {name: row[name] for name in _LABEL_FIELDS.intersection(row)}
            yield Entry(answer.pop("id"), answer.pop("example", None), [answer])
        else:
            answers = [{"label": row.pop(label_field)}] if label_field in row else []
            yield Entry(row.get(id_field), row, answers)


def _with_labels(
    entries: Iterator[Entry], settings: InputSettings, from_tool: bool, warn: Warn
) -> Iterator[Entry]:
    reader, number = LabelReader(settings), 0
    try:
        for chunk in batches(
            entries, LABEL_SEARCH_ROWS, LOOK_AHEAD_BYTES, lambda each: each.example
        ):
            reader.look_ahead(answer["label"] for entry in chunk for answer in entry.answers)
            for entry in chunk:
                number += 1
                for answer in entry.answers:
                    try:
                        answer["label"] = reader.read(answer["label"], from_tool or len(answer) > 1)
                    except InputError as error:
                        raise InputError(f"row {number}: {error}", error.cause) from None
                if len(entry.answers) > 1:  # a skipped task does not take back an answer
                    entry.answers.sort(key=lambda answer: answer["label"] is not None)
                yield entry
    except GeneratorExit:  # the caller has read enough, and still needs the notes
        pass
    for note in reader.notes():
        warn(note)


def batches(
    items: Iterable[Item], most: int, most_bytes: int, example_of: Callable[[Item], object]
) -> Iterator[list[Item]]:
    """`most_bytes` is rough. A fault in the file is raised only after the rows before it."""
    batch: list[Item] = []
    size = 0
    try:
        for item in items:
            if len(batch) % WEIGHED_EVERY == 0:
                size += WEIGHED_EVERY * len(serialise(example_of(item)))
            batch.append(item)
            if len(batch) >= most or size > most_bytes:
                yield batch
                batch, size = [], 0
    except InputError:
        yield batch
        raise
    yield batch


def _is_label_message(row: Example) -> bool:
    if "example" in row:
        is_message = is_export(row) or {"id", "label"} <= row.keys() <= _LABEL_FIELDS
        return is_message and isinstance(row["example"], dict | None)
    return "labeler" in row and {"id", "label"} <= row.keys() <= _LABEL_FIELDS


def _standardised(rows: Iterator[Example], settings: InputSettings) -> Iterator[Example]:
    """Put the id and the label under the names that the settings give them."""
    id_field, label_field = settings.id_field, settings.label_field
    keys: list[str] = []
    renames: dict[str, str] = {}
    for row in rows:
        if list(row) != keys:
            keys = list(row)
            found = {find_key(row, name): name for name in (id_field, label_field)}
            renames = {old: new for old, new in found.items() if old not in (None, new) and old}
        if renames and not _is_label_message(row):
            row = {renames.get(key, key): value for key, value in row.items()}
        if "." in label_field and (place := locate(row, label_field)):
            row[label_field] = place[0].pop(place[1])
        yield row


def _labelled(rows: Iterator[Example], settings: InputSettings) -> Iterator[Example]:
    """The same rows, once it is known that they have a label column."""
    held = []
    for row in rows:
        held.append(row)
        if settings.label_field in row or _is_label_message(row):
            return chain(held, rows)
        if len(held) >= LABEL_SEARCH_ROWS:
            break
    if advice := wrapper_advice(held[0], settings.label_field, is_alone=False):
        raise InputError(advice)
    names = list(held[0])
    if len(names) > 30:  # labels tend to come last, so the last columns are always shown
        names[24:-5] = ["…"]
    raise InputError(
        f"no column is named {settings.label_field!r}: name the labels with --label-column. "
        f"The columns are {listing(names, 30)}"
    )
