"""doccano's exports. They name no labeler and no time, as each annotator gets a file."""

from collections.abc import Iterator

from streamal.config.inputs import InputSettings
from streamal.inputs.entries import Entry, Warn
from streamal.inputs.tools.answers import answer
from streamal.messages import Example

NAME = "doccano"


def wrote(row: Example) -> bool:
    has_data = "text" in row or "filename" in row
    return has_data and {"id", "Comments"} <= row.keys() and ("label" in row or "cats" in row)


def read(rows: list[Example], settings: InputSettings, warn: Warn) -> Iterator[Entry]:
    # A project of intents and slots has its classes in `cats`, and its slots in `entities`.
    column = next((name for name in (settings.label_field, "label") if name in rows[0]), "cats")
    own = {"id", "Comments", "entities", "label", column}
    for row in rows:
        example = {key: value for key, value in row.items() if key not in own}
        # It exports a row that nobody has seen just as one to which no class applies.
        label = None if row.get(column) == [] else row.get(column)
        yield Entry(row.get(settings.id_field, row.get("id")), example, [answer(label)])
