"""What a file says of one example, whichever program wrote it."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from streamal.config.inputs import InputSettings
from streamal.errors import InputError
from streamal.inputs.documents import listing
from streamal.learning.features.paths import find_key
from streamal.messages import Example, id_text, to_seconds

Warn = Callable[[str], None]
"""Is told what the user should know of a file, in a sentence."""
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
