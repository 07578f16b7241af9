"""What `streamal inspect` finds, and how it is shown."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path

from rich.table import Column, Table

from streamal.config.settings import Settings
from streamal.errors import InputError, SettingsError
from streamal.inputs.documents import listing
from streamal.inputs.files import read_rows
from streamal.inputs.records import Decoder
from streamal.learning.features.embeddings import TextEncoder
from streamal.learning.features.kinds import as_list
from streamal.learning.features.leaks import KEPT
from streamal.learning.features.paths import value_at
from streamal.learning.features.schema_inference import (
    ENCODER_SUGGESTION,
    FieldReport,
    SchemaInference,
)
from streamal.learning.features.texts import MAX_CHARACTERS, read_text, shortened
from streamal.learning.features.values import in_range, is_blank, to_number
from streamal.learning.tasks.class_names import class_key
from streamal.messages import Example, Target
from streamal.storage.log.backends import recent_examples
from streamal.terminal import plain_console

BATCH = 500
MOST_CLASSES = 50
"""Numeric labels with more values than this are taken for quantities."""


@dataclass(frozen=True)
class Refusal:
    cause: str
    records: int
    message: str


@dataclass(frozen=True)
class Report:
    source: str
    rows: int
    fields: list[FieldReport]
    skipped: int = 0
    refused: list[Refusal] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def inspect_file(path: Path, settings: Settings, limit: int, require_label: bool) -> Report:
    notes: list[str] = []
    rows = read_rows(path, settings, require_label=require_label, on_note=notes.append)
    with closing(rows):
        report = _study(str(path), islice(rows, limit), settings)
    return replace(report, notes=notes + report.notes)


def inspect_topic(settings: Settings, limit: int) -> Report:
    records = recent_examples(settings, limit)
    if not records:
        raise InputError(f"the topic {settings.examples_topic} has no records")
    decoded = Decoder(settings).decode(records)
    counts = Counter(error.cause for _, error in decoded.refused)
    messages = {error.cause: str(error) for _, error in decoded.refused}
    refused = [Refusal(cause, count, messages[cause]) for cause, count in counts.most_common()]
    report = _study(settings.examples_topic, decoded.examples, settings)
    return replace(report, skipped=decoded.skipped, refused=refused)


def _study(source: str, rows: Iterable[Example], settings: Settings) -> Report:
    inference = SchemaInference(settings.model_copy(update={"text_encoder": None}))
    present: Counter[str] = Counter()
    labelled: list[Example] = []
    first: list[Example] = []
    count, stride, stream = 0, 1, map(_shortened, rows)
    while batch := list(islice(stream, BATCH)):
        inference.study(batch)
        first = first or batch
        for row in batch:
            present.update(
                name for name, value in inference.encoder.flatten(row).items() if value != ""
            )
            count += 1
            if count % stride == 0 and not is_blank(value_at(row, settings.label_field)):
                labelled.append(row)
            if len(labelled) > KEPT:  # spread over the file, which may be sorted by its label
                labelled, stride = labelled[::2], stride * 2
    inference.note_labels(labelled, _targets(labelled, settings))
    fields = []
    for report in inference.fields():
        if report.name in present:
            report = replace(report, missing=1 - present[report.name] / count)
        if settings.text_encoder and report.suggestion == ENCODER_SUGGESTION:
            report = replace(report, suggestion=None)
        fields.append(report)
    return Report(
        source, count, fields, notes=inference.roles.unmatched() + _cut(inference, first, settings)
    )


def _cut(inference: SchemaInference, rows: list[Example], settings: Settings) -> list[str]:
    """A note for each field of which most texts are too long to be read whole."""
    encoder, notes = None, []
    columns = inference.encoder.read(rows).texts
    if columns and settings.text_encoder:
        try:
            encoder = TextEncoder(settings.text_encoder, settings.text_prefix)
        except SettingsError as error:
            notes.append(str(error))
    for name, values in columns:
        texts = [text for value in values if (text := read_text(value).new)]
        limit, cut = f"{MAX_CHARACTERS:,} characters", sum(len(t) >= MAX_CHARACTERS for t in texts)
        if encoder:
            limit = f"the text encoder's {encoder.limit} tokens"
            cut = sum(len(encoder.tokens(shortened(text))) > encoder.limit for text in texts)
        if cut > len(texts) / 2:
            notes.append(
                f"{name}: {cut / len(texts):.0%} of its texts are longer than {limit}, so they are "
                "cut, and only their start and their end are read"
            )
    return notes


def _shortened(row: Example) -> Example:
    """Many rows are held at once, and only the ends of a long text are read."""
    long = [key for key, v in row.items() if isinstance(v, str) and len(v) > MAX_CHARACTERS]
    return row | {key: shortened(read_text(row[key]).new) for key in long}


def _targets(rows: list[Example], settings: Settings) -> list[Target]:
    labels = [value_at(row, settings.label_field) for row in rows]
    numbers = list(map(to_number, labels))
    is_quantity = settings.task == "regression" or len(set(numbers)) > MOST_CLASSES
    if is_quantity and all(map(in_range, numbers)):
        return [*numbers]
    return [[class_key(str(each)) for each in as_list(label)] for label in labels]


def show(report: Report, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(report)))
        return
    console = plain_console()
    used = sum(each.used for each in report.fields)
    console.print(
        f"{report.source}: {report.rows:,} rows, {used} of {len(report.fields)} fields used",
        soft_wrap=True,
    )
    missing = Column("Missing", justify="right")
    table = Table(Column("Field", overflow="fold"), "Type", "Used", missing, "Why", box=None)
    advice: dict[str, list[str]] = {}
    for each in report.fields:
        why = each.why + (": a likely leak" if each.likely_leak else "")
        name = each.name if each.name.isprintable() else repr(each.name)
        table.add_row(name, each.type, "yes" if each.used else "no", f"{each.missing:.1%}", why)
        if each.suggestion:
            advice.setdefault(each.suggestion, []).append(each.name)
    if report.fields:
        console.print("", table, sep="\n")
    notes = [f"{listing(names)}: {suggestion}" for suggestion, names in advice.items()]
    notes += [f"{each.records:,} records refused: {each.message}" for each in report.refused]
    notes += [f"{report.skipped:,} tombstones and deletes skipped"] if report.skipped else []
    for note in notes + report.notes:
        console.print("\n" + note, soft_wrap=True)
