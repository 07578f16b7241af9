"""The messages on the topics and the HTTP API."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    PlainSerializer,
    StrictBool,
    StrictInt,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

MAX_ID_LENGTH = 512
MAX_NAME_LENGTH = 256
MAX_NOTE_LENGTH = 1000
MAX_LABELS_AN_EXAMPLE = 1000

_MOMENT = TypeAdapter(datetime)
_YEARS = range(1400, 2600)
"""Beyond these, Unix seconds would be read back as milliseconds."""


def to_seconds(moment: object) -> float:
    """Read an ISO 8601 time or a Unix time. A time with no zone is UTC."""
    return _text_to_seconds(moment) if type(moment) is str else _to_seconds(moment)


def _to_seconds(moment: object) -> float:
    try:
        parsed = _MOMENT.validate_python(moment)
    except ValidationError:
        raise ValueError(f"{moment!r} is not a time such as 2027-01-31T09:00:00Z") from None
    if parsed.year not in _YEARS:
        raise ValueError(f"{moment!r} is not between the years {_YEARS[0]} and {_YEARS[-1]}")
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()


# The queries of one batch share their times.
_text_to_seconds = lru_cache(16)(_to_seconds)


@lru_cache(16)
def to_iso(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z")


def id_text(value: object) -> object:
    """Spell a numeric id as text, so that 7, 7.0 and "7" name one item."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if type(value) in (int, float) else value


Example = dict[str, Any]
Id = Annotated[
    str, StringConstraints(min_length=1, max_length=MAX_ID_LENGTH), BeforeValidator(id_text)
]
Name = Annotated[str, StringConstraints(max_length=MAX_NAME_LENGTH)]
OneLabel = StrictBool | StrictInt | Name | FiniteFloat
LabelValue = OneLabel | Annotated[list[OneLabel], Field(max_length=MAX_LABELS_AN_EXAMPLE)]
Target = str | float | Sequence[str]
"""A label as the model knows it: a class's name, a number, or the names of several classes."""
Time = Annotated[
    float,
    BeforeValidator(to_seconds),
    PlainSerializer(to_iso, when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
"""Unix seconds in Python, ISO 8601 on the wire."""
Source = Literal["machine", "person", "outcome"]
"""Where an answer comes from. Each outranks those before it."""
NONE_OF_THESE = "(none of these)"
"""The answer that no class fits. It is learned like a class, but is never the prediction."""
Decider = Literal["model", "machine", "person", "outcome", "fallback"]
AUDIT = "audit"
CHOSEN = "chosen"
"""The reason of a query that the user chose. The budget does not pay for it."""
DISPUTED = "disputed"
"""The reason of a query about an item on which a machine labeler and the model disagree."""


class Message(BaseModel):
    model_config = ConfigDict(frozen=True)


class Audit(Message):
    """What grades an audit item's answer. It travels in a header, out of the labeler's sight."""

    prediction: Target | None
    probability: float = Field(gt=0, le=1, description="The chance that the item had to be drawn")
    is_focused: bool = Field(False, description="Drawn only for lying where a limit is tested")
    had_labels: bool = Field(False, description="If so, a missing prediction is a wrong one")
    confidence: float | None = Field(None, ge=0, le=1, description="How sure the model was")
    model: int | None = Field(None, description="A hash of the learning model's settings")
    mean_confidence: float | None = Field(None, ge=0, le=1, description="Over the item's batch")
    confident: bool = Field(False, description="Whether the prediction was marked so")
    interest: dict[str, float] = Field({}, description="The class of interest's probability")
    pinned_version: int | None = Field(None, description="That of the pinned model, if it served")
    unpinned: "Audit | None" = Field(None, description="Then, the same for the model that learns")


class Traffic(Message):
    """What replicas exchange to share a rate budget by how much of the stream each reads."""

    replica: Name
    examples: FiniteFloat = Field(ge=0, description="Those of the recent past")
    waited: FiniteFloat = Field(ge=0, description="For how many seconds the label had been due")


class Query(Message):
    """A request for a label."""

    id: Id
    example: Example
    prediction: Target | None = Field(description="Null on audit items and before any label")
    probabilities: dict[str, float]
    interval: tuple[float, float] | None = Field(None, description="95% interval, for regression")
    score: float = Field(description="What the strategy expects the label to be worth")
    reason: str = Field(description="The strategy's name, `audit`, `disputed` or `chosen`")
    seen_at: Time | None = Field(None, description="When the example happened")
    asked_at: Time
    expires_at: Time
    in_backlog: bool = Field(False, description="Whether the replica was behind when it asked")
    audit: Audit | None = Field(None, exclude=True)
    traffic: Traffic | None = Field(None, exclude=True)

    @classmethod
    def unchecked(cls, **fields: Any) -> Self:
        """Does what `model_construct` does, in a fifth of the time."""
        query = cls.__new__(cls)
        query.__setstate__(
            {"__dict__": _BLANK_QUERY | fields, "__pydantic_fields_set__": {*fields}}
        )
        return query

    @property
    def happened_at(self) -> float:
        return self.asked_at if self.seen_at is None else self.seen_at


_BLANK_QUERY = dict.fromkeys(Query.model_fields) | {"in_backlog": False}


class Label(Message):
    """An answer. The one given last stands, and a null label takes back its labeler's own."""

    id: Id
    label: LabelValue | None
    labeler: Name | None = None
    note: str | None = Field(None, max_length=MAX_NOTE_LENGTH, description="The labeler's remark")
    example: Example | None = Field(None, description="Teaches an item that was never asked about")
    seen_at: Time | None = Field(None, description="When a taught example happened")
    labeled_at: Time | None = Field(None, description="By default, the record's timestamp")
    forget: bool = Field(False, description="Erase the item, with its example and every answer")
    source: Source = Field("person", description="An outcome outranks a person, and that a machine")
    confidence: float | None = Field(None, ge=0, le=1, description="How sure the labeler is")
    taught: bool = Field(
        False, description="It is from a file, so a repeat is no new answer. An example implies it"
    )
    sampled: bool = Field(False, description="Its example was drawn from the stream at random")


class Retraction(Message):
    """Takes back the answers of a labeler, of a span of time, or of both, as if never given."""

    model_config = ConfigDict(extra="forbid")  # a misspelt `since` must not retract everything

    labeler: Name | None = Field(None, description="If null, everyone")
    since: Time | None = None
    until: Time | None = Field(None, description="Answers from this time on stay")

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if self.labeler is None and self.since is None and self.until is None:
            raise ValueError("name a labeler, or a span of time with since or until")
        if self.since is not None and self.until is not None and self.until <= self.since:
            raise ValueError("until must come after since")
        return self


class Prediction(Message):
    """What the model believes of one example."""

    id: Id | None
    prediction: Target | None = Field(description="Null before any label")
    probabilities: dict[str, float]
    interval: tuple[float, float] | None = Field(None, description="95% interval, for regression")
    confident: bool | None = Field(
        None, description="With `max_error`: whether the model may decide this one alone"
    )
    novelty: float | None = Field(
        None, description="From 0 to 1: how unlike the labelled examples this one is"
    )
    queried: bool = Field(description="Whether a label was asked for as the example was scored")
    model_version: int = Field(description="Names the labels and settings that the model reflects")


class Decision(Message):
    """The final answer for one example."""

    id: Id
    label: Target | None = Field(description="Null only in a fallback, if nothing is known yet")
    decided_by: Decider
    confidence: float | None = Field(description="The model's probability, or the labeler's own")
    model_version: int = Field(description="That of the model which scored the example")
    correction: bool = Field(False, description="Whether it replaces this id's earlier decision")
