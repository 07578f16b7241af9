"""Argilla's records: flat, from `to_datasets` and `to_hub`, or nested, from `to_json`."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from streamal.config.inputs import InputSettings
from streamal.inputs.entries import Entry, Warn
from streamal.inputs.tools.answers import answer, choose_question
from streamal.messages import Example

NAME = "Argilla"

_RESPONSES = ".responses"
_OWN_COLUMNS = frozenset(("id", "status", "_server_id", "inserted_at", "updated_at"))
_OWN_PARTS = frozenset(("responses", "suggestion"))

Responses = dict[str, list[Example]]
"""Each question's responses, with their `value`, `user_id` and `status`."""


def wrote(row: Example) -> bool:
    is_flat = "_server_id" in row or any(key.endswith(f"{_RESPONSES}.users") for key in row)
    return is_flat or _is_nested(row)


def read(rows: list[Example], settings: InputSettings, warn: Warn) -> Iterator[Entry]:
    parts = [(row["fields"], row["responses"]) if _is_nested(row) else _split(row) for row in rows]
    questions = {name: None for _, responses in parts for name in responses}
    named = {"label_field": settings.label_field.removesuffix(_RESPONSES)}
    question = choose_question(questions, settings.model_copy(update=named))
    unsure = 0
    for row, (fields, responses) in zip(rows, parts, strict=True):
        given = responses.get(question or "") or ()
        # `to_json` leaves out each response's status, so only the record's tells of drafts.
        answers = [
            answer(each["value"], each.get("user_id"), row.get("updated_at"))
            for each in given
            if (each.get("status") or row.get("status")) not in ("draft", "discarded", "pending")
        ]
        unsure += not answers and any(not each.get("status") for each in given)
        yield Entry(row.get("id"), fields, answers)
    if unsure:
        warn(
            f"{unsure:,} records are not completed, so their responses may be drafts and are no "
            "labels; an export from to_datasets says which were submitted"
        )


def _is_nested(row: Example) -> bool:
    return "suggestions" in row and all(type(row.get(k)) is dict for k in ("fields", "responses"))


def _split(row: Example) -> tuple[Example, Responses]:
    fields: Example = {}
    responses: Responses = {}
    for key, value in row.items():
        first, *rest = key.split(".")
        if key.endswith(_RESPONSES):
            columns = (_listed(row.get(key + part)) for part in ("", ".users", ".status"))
            responses[key.removesuffix(_RESPONSES)] = [
                {"value": label, "user_id": user, "status": status}
                for label, user, status in zip_longest(*columns)
            ]
        elif rest and (first in ("metadata", "vector") or not _OWN_PARTS.isdisjoint(rest)):
            continue
        elif key not in _OWN_COLUMNS:
            fields[key] = value
    return fields, responses


def _listed(cell: Any) -> list[Any]:
    return cell if isinstance(cell, list) else [] if cell is None else [cell]
