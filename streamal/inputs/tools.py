"""The exports of labeling tools, read as what a file says of each example."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from streamal.config.fields import InputSettings
from streamal.errors import InputError
from streamal.inputs.documents import Warn, listing, serialise
from streamal.learning.features.paths import find_key
from streamal.learning.features.values import fingerprint
from streamal.learning.tasks.class_names import class_key
from streamal.messages import Example, id_text, to_seconds

Answer = dict[str, Any]
"""A `label`, and whichever other fields of a `Label` the file has, such as `labeler`."""


class Entry(NamedTuple):
    id: Any
    example: Example | None
    """None if the file only answers a query."""
    answers: list[Answer]
    """The oldest first. A label is as the file has it: one value, a list of them, or None."""


def answer(label: Any, labeler: Any = None, at: Any = None) -> Answer:
    return {"label": label, "labeler": id_text(labeler), "labeled_at": at}


def oldest_first(answers: Iterable[Answer]) -> list[Answer]:
    try:
        return sorted(answers, key=lambda each: to_seconds(each["labeled_at"] or 0))
    except ValueError as error:
        raise InputError(f"an answer's time is wrong: {error}") from None


def choose_question(questions: Collection[str], settings: InputSettings) -> str | None:
    """A project may ask several things of each example: take the named one, or the only one."""
    if named := find_key(dict.fromkeys(questions), settings.label_field):
        return named
    is_named = settings.label_field != InputSettings.model_fields["label_field"].default
    if len(questions) > 1 or (questions and is_named):
        raise InputError(
            f"nothing in it is named {settings.label_field!r}: name the labels with "
            f"--label-column, as one of {listing(questions)}"
        )
    return next(iter(questions), None)


# Label Studio: JSON has a row for each task; CSV, TSV and JSON-MIN one for each annotation

_CONTROLS = frozenset(("choices", "taxonomy", "rating", "number"))
_STUDIO_COLUMNS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_STUDIO_COLUMNS |= {"agreement", "history"}
_USUAL_DATA = {"text", "image", "audio", "video", "html", "url"}
_USUAL_CONTROLS = {"sentiment", "choice", "choices", "topic", "intent", "taxonomy", "rating"}


def is_label_studio(row: Example) -> bool:
    return _is_task(row) or {"annotation_id", "annotator", "lead_time"} <= row.keys()


def _read_label_studio(rows: list[Example], settings: InputSettings, warn: Warn) -> Iterator[Entry]:
    return _tasks(rows, settings) if _is_task(rows[0]) else _annotations(rows, settings, warn)


def chosen(value: Any) -> Any:
    """The classes or the number in a control's value, such as `{"choices": ["a"]}`."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        value = value[0]
    if not isinstance(value, dict) or len(value) != 1 or _CONTROLS.isdisjoint(value):
        return value
    ((control, inner),) = value.items()
    if control == "taxonomy" and isinstance(inner, list):
        return [" / ".join(map(str, path)) if isinstance(path, list) else path for path in inner]
    return inner


def _is_task(row: Example) -> bool:
    return isinstance(row.get("data"), dict) and isinstance(row.get("annotations"), list)


def _tasks(tasks: list[Example], settings: InputSettings) -> Iterator[Entry]:
    annotations = [
        [each for each in task["annotations"] if not each.get("was_cancelled")] for task in tasks
    ]
    results = [result for some in annotations for each in some for result in each["result"] or ()]
    names = {result["from_name"]: None for result in results if _classifies(result)}
    if results and not names:
        raise InputError("its annotations are regions or texts, and not classes")
    control = choose_question(names, settings)
    for task, some in zip(tasks, annotations, strict=True):
        answers = [
            _answer(chosen(result["value"]), each.get("completed_by"), each)
            for each in some
            for result in each["result"] or ()
            if result.get("from_name") == control and _classifies(result)
        ]
        yield _entry(task.get("id"), task["data"], answers, settings)


def _classifies(result: Example) -> bool:
    """A choice about a region has the region's place beside it."""
    return result.get("type") in _CONTROLS and len(result["value"]) == 1


def _annotations(rows: list[Example], settings: InputSettings, warn: Warn) -> Iterator[Entry]:
    tasks: dict[Any, list[Example]] = {}
    for number, row in enumerate(rows):
        tasks.setdefault(row.get("id", number), []).append(row)
    control = choose_question(_likely_controls(tasks, settings), settings)
    if control and not find_key({control: None}, settings.label_field):
        warn(f"the labels are taken from the column {control}; --label-column names another")
    for some in tasks.values():
        data = {
            key: v for key, v in some[0].items() if key not in _STUDIO_COLUMNS and key != control
        }
        answers = [_answer(row.get(control or ""), row.get("annotator"), row) for row in some]
        yield _entry(some[0].get("id"), data, answers, settings)


def _likely_controls(tasks: dict[Any, list[Example]], settings: InputSettings) -> list[str]:
    """These forms do not say which columns are the task's data, and which are answers."""
    columns = {key: None for some in tasks.values() for row in some for key in row}
    names = [name for name in columns if name not in _STUDIO_COLUMNS]
    if find_key(columns, settings.label_field):
        return names
    names = [name for name in names if name not in _USUAL_DATA]
    repeating = [
        name
        for name in names
        if len({serialise(some[0].get(name)) for some in tasks.values()}) <= len(tasks) / 2
    ]
    return [name for name in names if name in _USUAL_CONTROLS] or repeating or names


def _answer(label: Any, user: Any, annotation: Example) -> Answer:
    labeler = user.get("email") or user.get("id") if isinstance(user, dict) else user
    return answer(label, labeler, annotation.get("updated_at") or annotation.get("created_at"))


def _entry(task_id: Any, data: Example, answers: list[Answer], settings: InputSettings) -> Entry:
    if "streamal_id" in data:  # a task that streamal put there
        return Entry(data["streamal_id"], data.get("example"), oldest_first(answers))
    return Entry(data.get(settings.id_field, task_id), data, oldest_first(answers))


# Prodigy's `db-out`: a row for each question, answered by `accept`, `reject` or `ignore`

_PRODIGY_FIELDS = {"answer", "label", "accept", "options", "meta", "score", "priority", "flagged"}
_PRODIGY_FIELDS |= {"spans", "tokens", "config", "versions", "sessions", "default", "view_id"}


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
    return {key: v for key, v in row.items() if key not in _PRODIGY_FIELDS and key[:1] != "_"}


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
_ARGILLA_COLUMNS = frozenset(("id", "status", "_server_id", "inserted_at", "updated_at"))
_ARGILLA_PARTS = frozenset(("responses", "suggestion"))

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
        elif rest and (first in ("metadata", "vector") or not _ARGILLA_PARTS.isdisjoint(rest)):
            continue
        elif key not in _ARGILLA_COLUMNS:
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
    Tool("Label Studio", is_label_studio, _read_label_studio),
    Tool("Prodigy", _is_prodigy, _read_prodigy),
    Tool("Argilla", is_argilla, _read_argilla),
    Tool("doccano", _is_doccano, _read_doccano),
)


def tool_of(row: Example) -> Tool | None:
    return next((tool for tool in _TOOLS if tool.wrote(row)), None)
