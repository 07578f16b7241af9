"""Prodigy's `db-out`: a row for each question, answered by `accept`, `reject` or `ignore`."""

from collections.abc import Iterator
from typing import Any

from streamal.config.inputs import InputSettings
from streamal.errors import InputError
from streamal.inputs.entries import Answer, Entry, Warn
from streamal.inputs.tools.answers import answer, oldest_first
from streamal.learning.features.values import fingerprint
from streamal.learning.tasks.class_names import class_key
from streamal.messages import Example

NAME = "Prodigy"

_OWN_FIELDS = {"answer", "label", "accept", "options", "meta", "score", "priority", "flagged"}
_OWN_FIELDS |= {"spans", "tokens", "config", "versions", "sessions", "default", "view_id"}


def wrote(row: Example) -> bool:
    has_question = not {"label", "accept", "_task_hash"}.isdisjoint(row)
    return has_question and row.get("answer") in ("accept", "reject", "ignore")


def read(rows: list[Example], settings: InputSettings, warn: Warn) -> Iterator[Entry]:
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
