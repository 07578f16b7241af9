"""The exports of labeling tools."""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from streamal.config.inputs import InputSettings
from streamal.errors import InputError
from streamal.inputs import label_studio
from streamal.inputs.entries import Answer, Entry, Warn, answer, choose_question, oldest_first
from streamal.learning.features.values import fingerprint
from streamal.learning.tasks.class_names import class_key
from streamal.messages import Example

# Prodigy's `db-out`: a row for each question, answered by `accept`, `reject` or `ignore`

_OWN_FIELDS = {"answer", "label", "accept", "options", "meta", "score", "priority", "flagged"}
_OWN_FIELDS |= {"spans", "tokens", "config", "versions", "sessions", "default", "view_id"}


def _is_prodigy(row: Example) -> bool:
    has_question = not {"label", "accept", "_task_hash"}.isdisjoint(row)
    return has_question and row.get("answer") in ("accept", "reject", "ignore")


def _read_prodigy(rows: list[Example], settings: InputSettings, warn: Warn) -> Iterator[Entry]:
    if settings.label_field != "answer" and all({"label", "accept"}.isdisjoint(r) for r in rows):
        raise InputError(
            "its tasks have no classes; to learn accept and reject, give --label-column answer"
        )
    classes: tuple[str, ...] = getattr(settings, "classes", ())
    is_multilabel = getattr(settings, "task", None) == "multilabel"
    # An example comes once for each annotator, and for each class that was offered.
    examples: dict[Any, list[Example]] = {}
    for row in rows:
        key = row.get(settings.id_field, row.get("_input_hash"))
        examples.setdefault(fingerprint(_example(row) if key is None else key), []).append(row)
    unused = 0
    for some in examples.values():
        answers = _answers(some, settings.label_field == "answer", classes, is_multilabel)
        unused += not answers and any(row.get("answer") == "reject" for row in some)
        id = some[0].get(settings.id_field, some[0].get("_input_hash"))
        yield Entry(id, _example(some[0]), answers)
    if unused:
        hint = "; if there are just two classes, list both in the setting classes"
        warn(
            f"{unused:,} examples were only rejected, which does not say what they are, so they "
            f"have no label{'' if is_multilabel else hint}"
        )


def _example(row: Example) -> Example:
    return {key: v for key, v in row.items() if key not in _OWN_FIELDS and key[:1] != "_"}


def _answers(
    rows: list[Example], by_button: bool, classes: tuple[str, ...], is_multilabel: bool
) -> list[Answer]:
    """Each annotator's last word. Yes to two classes in turn is an answer of two labels."""
    latest: dict[Any, Answer] = {}
    verdicts: dict[Any, dict[str, Any]] = {}
    """For each annotator: by the key of each offered class, its name if it was accepted."""
    keys = list(map(class_key, classes))
    for row in rows:
        button, labeler = row.get("answer"), row.get("_annotator_id") or row.get("_session_id")
        if button not in ("accept", "reject"):
            continue
        labels: list[Any] | None
        if by_button:
            labels = [button]
        elif "accept" in row or "label" not in row:
            labels = row.get("accept") if button == "accept" else None
        else:
            said, key = verdicts.setdefault(labeler, {}), class_key(row["label"])
            said[key] = row["label"] if button == "accept" else None
            if len(keys) == 2 and key in keys and not is_multilabel:
                other = 1 - keys.index(key)
                said[keys[other]] = classes[other] if button == "reject" else None
            labels = [name for name in said.values() if name is not None]
            if not labels and not (is_multilabel and keys and said.keys() >= set(keys)):
                labels = None  # no to one class says nothing of the others
        latest[labeler] = answer(labels, labeler, row.get("_timestamp"))
    return oldest_first(each for each in latest.values() if each["label"] is not None)


# Argilla: flat, from `to_datasets` and `to_hub`, or nested, from `to_json`

_RESPONSES = ".responses"
_OWN_COLUMNS = frozenset(("id", "status", "_server_id", "inserted_at", "updated_at"))
_OWN_PARTS = frozenset(("responses", "suggestion"))

Responses = dict[str, list[Example]]
"""Each question's responses, with their `value`, `user_id` and `status`."""


def is_argilla(row: Example) -> bool:
    is_flat = "_server_id" in row or any(key.endswith(f"{_RESPONSES}.users") for key in row)
    return is_flat or _is_nested(row)


def _read_argilla(rows: list[Example], settings: InputSettings, warn: Warn) -> Iterator[Entry]:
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


# doccano, which names no labeler and no time, as each annotator gets a file


def _is_doccano(row: Example) -> bool:
    has_data = "text" in row or "filename" in row
    return has_data and {"id", "Comments"} <= row.keys() and ("label" in row or "cats" in row)


def _read_doccano(rows: list[Example], settings: InputSettings, warn: Warn) -> Iterator[Entry]:
    # A project of intents and slots has its classes in `cats`, and its slots in `entities`.
    column = next((name for name in (settings.label_field, "label") if name in rows[0]), "cats")
    own = {"id", "Comments", "entities", "label", column}
    for row in rows:
        example = {key: value for key, value in row.items() if key not in own}
        # It exports a row that nobody has seen just as one to which no class applies.
        label = None if row.get(column) == [] else row.get(column)
        yield Entry(row.get(settings.id_field, row.get("id")), example, [answer(label)])


class Tool(NamedTuple):
    name: str
    wrote: Callable[[Example], bool]
    """Whether this is the first row of one of the tool's exports."""
    read: Callable[[list[Example], InputSettings, Warn], Iterator[Entry]]
    """Each example once, without the tool's own fields."""


_TOOLS = (
    Tool("Label Studio", label_studio.wrote, label_studio.read),
    Tool("Prodigy", _is_prodigy, _read_prodigy),
    Tool("Argilla", is_argilla, _read_argilla),
    Tool("doccano", _is_doccano, _read_doccano),
)


def tool_of(row: Example) -> Tool | None:
    return next((tool for tool in _TOOLS if tool.wrote(row)), None)
