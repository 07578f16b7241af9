"""A ledger's labels as a file that `teach` and `simulate` read."""

import csv
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TextIO

from streamal.config.learner import LearnerSettings
from streamal.config.rules import for_command
from streamal.config.settings import Settings
from streamal.errors import InputError
from streamal.inputs.tables import escape_cell
from streamal.learning.features.roles import Roles
from streamal.learning.labels.answers import Answer, latest_answers, standing
from streamal.learning.labels.items import Item
from streamal.learning.tasks import build_task
from streamal.messages import to_iso
from streamal.storage.database import dump
from streamal.storage.ledger.flat import Row, flattened
from streamal.storage.ledger.label_records import published_rules
from streamal.storage.ledger.store import Ledger

COLUMNS = (
    *("id", "label", "labeler", "seen_at", "labeled_at", "example"),
    *("source", "confidence", "note"),
)


class Export:
    """Fields are left out if the deployment or `settings` exclude them, even since the ledger's
    replica last started.
    """

    def __init__(self, ledger: Ledger, settings: Settings | None = None) -> None:
        self._ledger = ledger
        self._settings = for_command(settings or Settings(), published_rules(ledger))
        self._redact = Roles(self._settings).redact

    def rows(self, *, is_flat: bool = False) -> Iterator[Row]:
        """The answers that stand, oldest example first, under the classes' present names."""
        classes = self._ledger.fact("classes", {}) | {"max_classes": sys.maxsize}
        task = build_task(LearnerSettings(**classes))
        for item in self._ledger.labelled():
            answer = item.answer
            assert answer is not None
            assert answer.label is not None
            with suppress(InputError):  # an earlier release may have taken what this one refuses
                task.encode(answer.label)  # the first spelling of a class is its name
            row = self._row(item, answer) | {"label": task.exported(answer.label)}
            is_audit = item.query is not None and item.query.audit is not None
            yield flattened(row, is_audit, self._settings.id_field) if is_flat else row

    def held_rows(self) -> Iterator[Row]:
        """The answers that would stand if their classes were allowed."""
        history = self._ledger.history
        for item in self._ledger.items(history.held_ids()):
            if self._settings.task == "regression" and item.label is not None:
                continue  # what is held is no number, and so corrects nothing
            answer = standing(latest_answers(history.accepted(item.id, or_held=True)))
            if item.example is not None and answer and answer.label != item.label:
                yield self._row(item, answer)

    def _row(self, item: Item, answer: Answer) -> Row:
        times, example = (to_iso(item.seen_at), to_iso(answer.at)), self._redact(item.example or {})
        values = item.id, answer.label, answer.labeler, *times, example
        later = answer.source, answer.confidence, answer.note
        return dict(zip(COLUMNS, (*values, *later), strict=True))


def write_json_lines(rows: Iterable[Row], file: TextIO) -> None:
    file.writelines(f"{dump(row)}\n" for row in rows)


def write_csv(rows: Iterable[Row], columns: Iterable[str], file: TextIO) -> None:
    writer, names = csv.writer(file), list(columns)
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name)) for name in names] for row in rows)


def _cell(value: object) -> str | None:
    return escape_cell(value) if isinstance(value, str) else dump(value)
