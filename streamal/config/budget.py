"""How many labels may be asked for."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, PlainValidator

from streamal.config.base import unit_seconds

MOST_IN_A_WINDOW = 5000


@dataclass(frozen=True)
class Share:
    """A share of the examples."""

    share: float

    def __str__(self) -> str:
        return f"{self.share * 100:g}%"


@dataclass(frozen=True)
class Rate:
    """A number of labels in a span of time, for all replicas together."""

    count: float
    unit: str

    @property
    def per_second(self) -> float:
        return self.count / unit_seconds(self.unit)

    @property
    def window(self) -> tuple[int, float]:
        """The same rate as a whole number in some seconds: at most about an hour's worth."""
        count = min(max(round(min(self.count, 3600 * self.per_second)), 1), MOST_IN_A_WINDOW)
        return count, count / self.per_second

    def __str__(self) -> str:
        return f"{self.count:g}/{self.unit}"


def parse_budget(value: object) -> Share | Rate:
    if isinstance(value, Share | Rate):
        return value
    amount, slash, unit = str(value).strip().partition("/")
    try:
        number = float(amount.removesuffix("%"))
    except ValueError:
        number = math.nan
    if amount.endswith("%"):
        number = math.nan if slash else number / 100
    if slash and 0 < number < math.inf:
        unit_seconds(unit)
        return Rate(number, unit.strip().lower())
    if not slash and 0 <= number <= 1:
        return Share(number)
    raise ValueError(f"{value!r} is not a share (0.05 or 5%) or a rate (200/day)")


def _fraction(value: object) -> float:
    with suppress(ValueError):
        if isinstance(share := parse_budget(value), Share) and 0 < share.share < 1:
            return share.share
    raise ValueError(f"{value!r} is not a share between 0 and 1, such as 0.05 or 5%")


Fraction = Annotated[float, BeforeValidator(_fraction)]
"""Also written as a percentage."""
Budget = Annotated[Share | Rate, PlainValidator(parse_budget), PlainSerializer(str)]
