"""Messages as records: their keys, values and headers."""

import math
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from streamal.config.fields import InputSettings
from streamal.config.rules import ClassChange, Rules
from streamal.errors import InputError
from streamal.inputs.documents import serialise
from streamal.inputs.records import PLAIN, Decoder
from streamal.messages import Audit, Example, Label, Query, Retraction, Traffic, id_text
from streamal.storage.log.base import MAX_MESSAGE_BYTES, Headers, Outgoing, Record

AUDIT, TRAFFIC = "streamal-audit", "streamal-traffic"
REPAIR = "streamal-repair"
"""Marks a query that is written again, to say which content its id names."""
FORGOTTEN = "streamal-forgotten"
"""On a tombstone, the Unix time up to which the id's examples are to be erased."""
RECEIVED = "streamal-received"
"""On a label that streamal has checked: the Unix time when it came.

Such a label's id names its item exactly, and is never redirected to an `id~hash`.
"""
ERASURE = "streamal-erasure"
"""On an order to forget, or on a record with no value that adds to one."""
EXAMPLE = "streamal-example"
"""On a label and on the record of the queries topic that holds its example: that record's key."""
TAUGHT = "taught"
"""The reason of such a record. It looks like a query that has expired, and asks nobody."""
RULES, RETRACTION, CLASS_CHANGE = "streamal-rules", "streamal-retraction", "streamal-class-change"
"""Each is the key and the header of a record with no value, which other readers pass over."""
LONGEST_ERROR = 1000
LATEST_TIME = 1e10

WithExample = TypeVar("WithExample", Query, Label)
Model = TypeVar("Model", bound=BaseModel)
Redact = Callable[[Example], Example]

parse_label = Decoder(InputSettings(max_record_bytes=MAX_MESSAGE_BYTES)).parse
"""Follows no setting, as a label that one replica has taken must be taken by every replay."""


class Erasure(BaseModel):
    """What an order to forget covers, for replicas that replay the topics and never see it."""

    contents: list[str] = []
    """The content keys of the examples."""
    answers: list[int] = []
    """The offsets of answers that named the item by another id."""


def size(message: Outgoing) -> int:
    key, value, headers = message
    return len(key or b"") + len(value or b"") + sum(len(name) + len(raw) for name, raw in headers)


def header(record: Record, name: str) -> bytes | None:
    for key, value in record.headers:
        if key == name:
            return value
    return None


def time_of(record: Record) -> float:
    """A producer may give any timestamp, or none. Clamping to now would make replicas disagree."""
    return min(max(record.timestamp / 1000, 0), LATEST_TIME)


def read_time(record: Record, name: str) -> float | None:
    if not (raw := header(record, name)):
        return None
    try:
        at = float(raw)
    except ValueError:
        return None
    return min(max(at, 0), LATEST_TIME) if math.isfinite(at) else None


def read_header(record: Record, name: str, model: type[Model]) -> Model | None:
    """None if the header is missing, or is not what streamal writes."""
    try:
        return model.model_validate_json(raw) if (raw := header(record, name)) else None
    except ValidationError:
        return None


def key_text(record: Record) -> str:
    return (record.key or b"").decode(errors="replace")


def example_record(id: str | None, example: Example) -> Outgoing:
    return None if id is None else id.encode(), serialise(example), [PLAIN]


def query_record(query: Query, *, is_repair: bool = False) -> Outgoing:
    headers: Headers = [(REPAIR, b"1")] if is_repair else []
    headers += _headers({AUDIT: query.audit, TRAFFIC: query.traffic})
    return query.id.encode(), query.model_dump_json().encode(), headers


def read_query(record: Record) -> Query:
    try:
        query = Query.model_validate_json(record.value or b"")
    except ValidationError as error:
        raise _input_error(error) from None
    if not record.headers and query.audit is None and query.traffic is None:
        return query
    audit, traffic = read_header(record, AUDIT, Audit), read_header(record, TRAFFIC, Traffic)
    return query.model_copy(update={"audit": audit, "traffic": traffic})


def tombstone(id: str, forgotten_at: float | None = None) -> Outgoing:
    headers = [] if forgotten_at is None else [(FORGOTTEN, repr(forgotten_at).encode())]
    return id.encode(), None, headers


def label_record(label: Label, received_at: float, erasure: Erasure | None = None) -> Outgoing:
    headers = [(RECEIVED, repr(received_at).encode()), *_headers({ERASURE: erasure})]
    return label.id.encode(), label.model_dump_json(exclude_defaults=True).encode(), headers


def taught_records(label: Label, received_at: float) -> tuple[Outgoing, Outgoing]:
    """A label's example for the queries topic, where it can be erased, and the label without it."""
    assert label.example is not None
    key = f"{EXAMPLE}:{secrets.token_hex(12)}".encode()
    query = Query.unchecked(
        id=label.id,
        example=label.example,
        prediction=None,
        probabilities={},
        score=0.0,
        reason=TAUGHT,
        seen_at=label.seen_at,
        asked_at=received_at,
        expires_at=received_at,
    )
    bare = label.model_copy(update={"example": None, "taught": True})
    id, value, headers = label_record(bare, received_at)
    headers.append((EXAMPLE, key))
    return (key, query.model_dump_json().encode(), headers), (id, value, headers)


def example_key(record: Record) -> str | None:
    key = header(record, EXAMPLE)
    return key.decode(errors="replace") if key else None


def read_taught(value: bytes) -> Label:
    """The id and the example of a record from `taught_records`."""
    fields = parse_label(value)
    if not isinstance(fields, dict):
        raise InputError("it is not an object")
    return checked_label({"id": fields.get("id"), "label": None, "example": fields.get("example")})


def contents_record(id: str, content_key: str) -> Outgoing:
    return id.encode(), None, _headers({ERASURE: Erasure(contents=[content_key])})


def read_label(record: Record) -> Label:
    """The key stands in for a missing id."""
    fields = parse_label(record.value or b"")
    if isinstance(fields, dict) and record.key:
        fields.setdefault("id", key_text(record))
    return checked_label(fields)


def id_beside_example(record: Record) -> str | None:
    """For a label that is refused: its id, if an example may be in it."""
    try:
        fields = parse_label(record.value or b"")
    except InputError:
        return key_text(record) if b"example" in (record.value or b"") else None
    if not isinstance(fields, dict) or "example" not in fields:
        return None
    id = id_text(fields.get("id"))
    return id if isinstance(id, str) else key_text(record)


def without_example(record: Record) -> bytes | None:
    """A refused label's value. None if an example may be in it, and cannot be taken out."""
    if b"example" not in (value := record.value or b""):
        return value
    with suppress(InputError):
        if isinstance(fields := parse_label(value), dict):
            return serialise({name: each for name, each in fields.items() if name != "example"})
    return None


def checked_label(fields: object) -> Label:
    try:
        return Label.model_validate(fields)
    except ValidationError as error:
        raise _input_error(error) from None


def rules_record(rules: Rules) -> Outgoing:
    return RULES.encode(), None, _headers({RULES: rules})


def class_change_record(change: ClassChange) -> Outgoing:
    return CLASS_CHANGE.encode(), None, _headers({CLASS_CHANGE: change})


def rules_after(record: Record, rules: Rules | None) -> Rules | None:
    """The rules in force after a record of the labels topic."""
    if rules is not None and (change := read_header(record, CLASS_CHANGE, ClassChange)):
        return rules.with_change(change)
    if (new := read_header(record, RULES, Rules)) is None or not new.may_replace(rules):
        return rules
    return new.after(rules) if rules else new


def retraction_record(retraction: Retraction, received_at: float) -> Outgoing:
    headers = [(RECEIVED, repr(received_at).encode()), *_headers({RETRACTION: retraction})]
    return RETRACTION.encode(), None, headers


def redacted(message: WithExample, redact: Redact) -> WithExample:
    if message.example is None or (example := redact(message.example)) is message.example:
        return message
    return message.model_copy(update={"example": example})


def dead_letter(record: Record, value: bytes | None, error: InputError, max_bytes: int) -> Outgoing:
    """A record with its origin and the cause. Its `value` is None if that must be withheld."""
    facts = {
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "cause": error.cause,
        "error": str(error)[:LONGEST_ERROR],
    } | ({"withheld": len(record.value or b"")} if value is None else {})
    ours = [
        (f"streamal-{name}", str(fact).encode(errors="replace")) for name, fact in facts.items()
    ]
    # The client can send neither a null header nor a record with no key and no value.
    value = value or b""
    whole = record.key, value, [(name, raw or b"") for name, raw in record.headers] + ours
    if size(whole) <= max_bytes:
        return whole
    ours.append(("streamal-truncated", str(len(value)).encode()))
    return None, value[: max_bytes - size((None, None, ours))], ours


def _headers(values: dict[str, BaseModel | None]) -> Headers:
    return [(name, value.model_dump_json().encode()) for name, value in values.items() if value]


def _input_error(error: ValidationError) -> InputError:
    problem = error.errors(include_input=False)[0]
    where = problem["loc"][0] if problem["loc"] else "the message"
    return InputError(f"{where}: {problem['msg'].removeprefix('Value error, ')}")
