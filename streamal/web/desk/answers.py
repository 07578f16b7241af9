"""How many answers an item wants, and which of a page's answers have come too late."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import orjson
from pydantic import Field, FiniteFloat, ValidationError

from streamal.config.settings import Settings
from streamal.errors import InputError
from streamal.inputs import documents
from streamal.learning.labels.answers import Answer
from streamal.learning.labels.items import Item
from streamal.messages import Label, Time
from streamal.service.blinding import draw
from streamal.service.intake import Receipt, Refusal
from streamal.service.service import Service
from streamal.web.access import Caller
from streamal.web.bodies import take_labels

MAX_CHECKED = 1000
"""Each of these answers is looked up while scoring waits."""


class DeskAnswer(Label):
    kind: Literal["first", "correction", "review"] | None = None
    as_of: FiniteFloat = Field(math.inf, description="For a review, as its card gave it")
    undoes: list[Time] = Field(
        [], max_length=20, description="When the answers were given that came after this label"
    )


def take_answers(service: Service, body: bytes, caller: Caller) -> Receipt:
    parsed, name = documents.parse(body), caller.name
    assert name is not None
    messages = parsed if isinstance(parsed, list) else [parsed]
    answers = _to_check(messages)
    outdated = _outdated(service, answers, name)
    undoing = {at: each for at, each in answers.items() if each.undoes and at not in outdated}
    restored = _undo(service, undoing, name) if undoing else set()
    places = [at for at in range(len(messages)) if at not in outdated and at not in restored]
    if len(places) < len(messages):
        body = orjson.dumps([messages[index] for index in places])
    receipt = take_labels(service, body, caller, exact_ids=True)
    refused = [each.model_copy(update={"index": places[each.index]}) for each in receipt.refused]
    refused += [Refusal.of(index, error) for index, error in outdated.items()]
    receipt.refused = sorted(refused, key=lambda each: each.index)
    receipt.accepted += len(restored)
    return receipt


def answered_since(item: Item, as_of: float, labeler: str) -> Answer | None:
    """The answer that stands, if someone else gave it after a reviewer's card was made."""
    answer = item.answer
    return answer if answer and answer.at > as_of and answer.labeler != labeler else None


def _to_check(messages: list[object]) -> dict[int, DeskAnswer]:
    answers = {}
    for index, message in enumerate(messages):
        if isinstance(message, dict) and ("kind" in message or "undoes" in message):
            with suppress(ValidationError):  # `take_labels` says what is wrong with a label
                answers[index] = DeskAnswer.model_validate(message)
        if len(answers) > MAX_CHECKED:
            raise InputError(f"more than {MAX_CHECKED:,} answers with a kind", "too_large")
    return answers


def _with_items(
    service: Service, answers: dict[int, DeskAnswer]
) -> list[tuple[int, DeskAnswer, Item]]:
    items = {item.id: item for item in service.items([each.id for each in answers.values()])}
    return [(at, each, items[each.id]) for at, each in answers.items() if each.id in items]


def _undo(service: Service, answers: dict[int, DeskAnswer], labeler: str) -> set[int]:
    """Gives the places of the labels that are thereby back. The others have to be given anew."""
    service.undo(labeler, [at for each in answers.values() for at in each.undoes])
    meaning = service.task().meaning

    def own_label(item: Item) -> object:
        return next((each.label for each in item.answers[::-1] if each.labeler == labeler), None)

    return {
        index
        for index, answer, item in _with_items(service, answers)
        if meaning(own_label(item)) == meaning(answer.label)
    }


def _outdated(
    service: Service, answers: dict[int, DeskAnswer], labeler: str
) -> dict[int, InputError]:
    return {
        index: InputError(objection, "outdated")
        for index, answer, item in _with_items(service, answers)
        if answer.label is not None and (objection := _objection(service, answer, item, labeler))
    }


def _objection(service: Service, answer: DeskAnswer, item: Item, labeler: str) -> str | None:
    if answer.kind == "review":
        later = answered_since(item, answer.as_of, labeler)
        if later is None or later.label == answer.label:
            return None
        return f"{later.labeler or 'someone else'} reviewed that item first"
    answered_by = answerers(item)
    if answer.kind is None or labeler in answered_by:
        return None
    if answer.kind == "correction":
        return "the answer that it changes has been taken back"
    if len(answered_by) >= answers_wanted(answer.id, service.settings):
        return f"{answered_by[-1] or 'someone else'} answered that item first"
    return None


# Second opinions


def is_for_two(id: str, settings: Settings) -> bool:
    return draw(id, "second opinion") < settings.second_opinion_share


def answers_wanted(id: str, settings: Settings) -> int:
    return 2 if is_for_two(id, settings) else 1


def answerers(item: Item) -> list[str | None]:
    """Those whose answers count towards that number: not a machine, nor an assumed outcome."""
    given = [each for each in item.answers if each.label is not None and not each.is_assumed]
    return [each.labeler for each in given if each.source != "machine"]


def second_opinions(service: Service, names: Sequence[str]) -> list[str]:
    """The items that wait for a second answer from a labeler who has had these names."""
    settings = service.settings
    if not settings.second_opinion_share:
        return []
    since = service.clock() - settings.query_ttl
    first, *others = (service.reports.answered_once(name, since) for name in names)
    by_someone_else = set(first).intersection(*others)
    return [id for id in first if id in by_someone_else and is_for_two(id, settings)]
