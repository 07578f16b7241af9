"""The messages on the topics and the HTTP API."""

from datetime import UTC, datetime
from typing import Annotated, Any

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
)

MAX_ID_LENGTH = 512
MAX_NAME_LENGTH = 256

_MOMENT = TypeAdapter(datetime)
_YEARS = range(1400, 2600)
"""Beyond these, Unix seconds would be read back as milliseconds."""


def to_seconds(moment: object) -> float:
    """Read an ISO 8601 time or a Unix time. A time with no zone is UTC."""
    try:
        parsed = _MOMENT.validate_python(moment)
    except ValidationError:
        raise ValueError(f"{moment!r} is not a time such as 2027-01-31T09:00:00Z") from None
    if parsed.year not in _YEARS:
        raise ValueError(f"{moment!r} is not between the years {_YEARS[0]} and {_YEARS[-1]}")
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()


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
LabelValue = StrictBool | StrictInt | Name | FiniteFloat
Target = str | float
"""A label as the model knows it: a class's name, or a number for regression."""
Time = Annotated[
    float,
    BeforeValidator(to_seconds),
    PlainSerializer(to_iso, when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
"""Unix seconds in Python, ISO 8601 on the wire."""


class Message(BaseModel):
    model_config = ConfigDict(frozen=True)


class Audit(Message):
    """What grades an audit item's answer. It travels in a header, out of the labeler's sight."""

    prediction: Target | None
    probability: float = Field(gt=0, le=1, description="The chance that the item had to be drawn")


class Query(Message):
    """A request for a label."""

    id: Id
    example: Example
    prediction: Target | None = Field(description="Null on audit items and before any label")
    probabilities: dict[str, float]
    interval: tuple[float, float] | None = Field(None, description="95% interval, for regression")
    score: float = Field(description="What the strategy expects the label to be worth")
    reason: str = Field(description="The strategy's name, `audit`, or `chosen` by a user")
    seen_at: Time | None = Field(None, description="When the example happened")
    asked_at: Time
    expires_at: Time
    audit: Audit | None = Field(None, exclude=True)


class Label(Message):
    """An answer. The last one for an id wins, and a null label retracts."""

    id: Id
    label: LabelValue | None
    labeler: Name | None = None
    example: Example | None = Field(None, description="Teaches an item that was never asked about")
    seen_at: Time | None = Field(None, description="When a taught example happened")
    labeled_at: Time | None = Field(None, description="By default, the record's timestamp")
    forget: bool = Field(False, description="Erase the item, with its example and every answer")


class Prediction(Message):
    """What the model believes of one example."""

    id: Id | None
    prediction: Target | None = Field(description="Null before any label")
    probabilities: dict[str, float]
    interval: tuple[float, float] | None = Field(None, description="95% interval, for regression")
    queried: bool = Field(description="Whether a label was asked for as the example was scored")
    model_version: int = Field(description="Grows with every change to the labels learned")
