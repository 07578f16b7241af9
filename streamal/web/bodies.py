"""Request and response bodies.

Routes read the raw bytes themselves: so any Content-Type will do, examples go through the decoder
that reads Kafka, and one bad message does not fail its whole list.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Annotated, Any, TypeVar

import orjson
from fastapi import Depends, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field, ValidationError

from streamal.errors import InputError
from streamal.inputs import documents
from streamal.messages import Label
from streamal.service.intake import Receipt, Refusal
from streamal.service.label_intake import Delivery
from streamal.service.service import Service
from streamal.storage.log.wire import checked_label
from streamal.web.access import Caller

Model = TypeVar("Model", bound=BaseModel)
RouteOptions = dict[str, Any]


async def _read_body(request: Request) -> bytes:
    return await request.body()


RawBody = Annotated[bytes, Depends(_read_body)]


def read_as(model: type[Model], body: bytes) -> Model:
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        raise InputError(describe_problem(error.errors())) from None


def describe_problem(errors: Sequence[Any]) -> str:
    """Word the first of pydantic's errors. It leaves out the input, which may be huge."""
    place = [str(part) for part in errors[0]["loc"] if part != "query"]
    reason = str(errors[0]["msg"]).removeprefix("Value error, ")
    return f"{place[0]}: {reason}" if place else reason


def json_reply(value: object, status: int = 200) -> Response:
    return Response(orjson.dumps(value), status, media_type="application/json")


def list_reply(parts: Iterator[list[Any]]) -> Response:
    """One JSON list. If it has several parts, only two of them are in memory at a time."""
    first, second = next(parts), next(parts, None)
    if second is None:
        return json_reply(first)
    opening, rest = orjson.dumps(first)[:-1], chain([second], parts)
    pieces = chain([opening], (b"," + orjson.dumps(part)[1:-1] for part in rest), [b"]"])
    return StreamingResponse(pieces, media_type="application/json")


def receipt_reply(receipt: Receipt) -> Response:
    if not receipt.refused:
        return json_reply(receipt.as_reply())
    first, count = receipt.refused[0], len(receipt.refused)
    detail = f"message {first.index}: {first.message} ({count} refused, {receipt.accepted} stored)"
    return json_reply({"detail": detail, **receipt.as_reply()}, 422)


# What OpenAPI is told about them.


class Rejection(Receipt):
    """Some messages were refused. The accepted ones are stored."""

    detail: str = Field(description="The first refusal, in one line")


def takes(model: type[BaseModel]) -> RouteOptions:
    return _body(model.model_json_schema())


def _one_or_many(schema: dict[str, Any]) -> RouteOptions:
    return _body({"anyOf": [schema, {"type": "array", "items": schema}]})


def _body(schema: dict[str, Any]) -> RouteOptions:
    body = {"required": True, "content": {"application/json": {"schema": schema}}}
    return {"openapi_extra": {"requestBody": body}}


TAKES_EXAMPLES = _one_or_many({"type": "object"})
TAKES_LABELS = _one_or_many(Label.model_json_schema())
GIVES_RECEIPT: RouteOptions = {"response_model": Receipt, "responses": {422: {"model": Rejection}}}


# Labels, which are taken in the name and within the rights of the caller

MAX_LABELS = 200_000


def take_labels(
    service: Service, body: bytes, caller: Caller, *, exact_ids: bool = False
) -> Receipt:
    """Store the good labels of a body, and name the others by their places in it."""
    is_admin = caller.role == "admin"
    delivery = Delivery(caller.arrived_at, exact_ids, only_known=not is_admin)
    parsed = documents.parse(body)
    messages = parsed if isinstance(parsed, list) else [parsed]
    if len(messages) > MAX_LABELS:
        raise InputError(f"a list of more than the limit of {MAX_LABELS:,} labels", "too_large")
    labels: dict[int, Label] = {}
    refused = []
    for index, message in enumerate(messages):
        try:
            label = _read_label(message, service.settings.max_record_bytes)
            labels[index] = (_as_admin if is_admin else _as_labeler)(label, caller.name)
        except InputError as error:
            refused.append(Refusal.of(index, error))
    receipt = service.submit_labels(labels, delivery)
    receipt.refused = sorted(receipt.refused + refused, key=lambda refusal: refusal.index)
    return receipt


def _read_label(message: object, max_bytes: int) -> Label:
    if not isinstance(message, dict):
        found = documents.describe(message)
        raise InputError(f"a label must be a JSON object, not {found}", "not_an_object")
    label = checked_label(message)
    if label.example is not None:
        documents.check_shape(label.example)
        documents.check_size(len(documents.serialise(label.example)), max_bytes)
    return label


def _as_admin(label: Label, name: str | None) -> Label:
    """An admin may name any labeler. Only an unnamed answer to a query gets the admin's name."""
    is_own = label.labeler is None and label.example is None and label.label is not None
    return label.model_copy(update={"labeler": name}) if name and is_own else label


def _as_labeler(label: Label, name: str | None) -> Label:
    if label.forget or label.example is not None or label.source == "outcome":
        raise InputError("only an admin may teach, forget or give an outcome", "forbidden")
    return label.model_copy(update={"labeler": name})
