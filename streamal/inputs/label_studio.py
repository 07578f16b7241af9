"""Label Studio: JSON has a row for each task; CSV, TSV and JSON-MIN one for each annotation."""

from collections.abc import Iterator
from typing import Any

from streamal.config.inputs import InputSettings
from streamal.errors import InputError
from streamal.inputs.documents import serialise
from streamal.inputs.entries import Answer, Entry, Warn, answer, choose_question, oldest_first
from streamal.learning.features.paths import find_key
from streamal.messages import Example

_CONTROLS = frozenset(("choices", "taxonomy", "rating", "number"))
_OWN_COLUMNS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_OWN_COLUMNS |= {"agreement", "history"}
_USUAL_DATA = {"text", "image", "audio", "video", "html", "url"}
_USUAL_CONTROLS = {"sentiment", "choice", "choices", "topic", "intent", "taxonomy", "rating"}


def wrote(row: Example) -> bool:
    return _is_task(row) or {"annotation_id", "annotator", "lead_time"} <= row.keys()


def read(rows: list[Example], settings: InputSettings, warn: Warn) -> Iterator[Entry]:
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
        data = {key: v for key, v in some[0].items() if key not in _OWN_COLUMNS and key != control}
        answers = [_answer(row.get(control or ""), row.get("annotator"), row) for row in some]
        yield _entry(some[0].get("id"), data, answers, settings)


def _likely_controls(tasks: dict[Any, list[Example]], settings: InputSettings) -> list[str]:
    """These forms do not say which columns are the task's data, and which are answers."""
    columns = {key: None for some in tasks.values() for row in some for key in row}
    names = [name for name in columns if name not in _OWN_COLUMNS]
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
