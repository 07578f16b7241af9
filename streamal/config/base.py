"""What every group of settings shares."""

import difflib
import json
import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from streamal.errors import SettingsError

SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("m", "min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86400.0),
    **dict.fromkeys(("w", "week"), 604800.0),
}


def unit_seconds(unit: str) -> float:
    """A unit may be in the plural, but `ms` is not the plural of `m`."""
    name = unit.strip().lower()
    seconds = SECONDS.get(name if name == "ms" else name.removesuffix("s") or name)
    if seconds is None:
        raise ValueError(f"{unit!r} is not second, minute, hour, day or week")
    return seconds


def _duration(value: object) -> object:
    if isinstance(value, str) and (parts := re.fullmatch(r"\s*([\d.]+)\s*([a-zA-Z]+)\s*", value)):
        return float(parts[1]) * unit_seconds(parts[2])
    return value


def _names(value: object) -> object:
    if isinstance(value, str):
        value = json.loads(value) if value.lstrip().startswith("[") else value.split(",")
    if isinstance(value, list | tuple):
        return tuple(name for item in value if (name := str(item).strip()))
    return value


def _table(value: object) -> object:
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("{"):
        return json.loads(value)
    pairs = [pair.rpartition("=") for pair in value.split(",") if pair.strip()]
    if not all(name for name, _, _ in pairs):
        raise ValueError("expected name=value pairs with commas between them, or a JSON object")
    return {name.strip(): entry.strip() for name, _, entry in pairs}


AsSeconds = BeforeValidator(_duration)
Duration = Annotated[float, AsSeconds, Field(gt=0, allow_inf_nan=False)]
"""Seconds, also written as `90s`, `15m`, `12h` or `7d`."""
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
"""A list, also written as `a,b`."""
AsTable = BeforeValidator(_table)
"""Lets a dict setting be written as `a=1,b=2` or as JSON, for variables and flags."""


class Section(BaseModel):
    """A group of settings. Groups are mixed into one flat namespace."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", protected_namespaces=(), hide_input_in_errors=True
    )

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build the settings, or raise a SettingsError of one line."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise SettingsError("; ".join(map(cls._explain, error.errors()))) from None

    @classmethod
    def _explain(cls, problem: Any) -> str:
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            return unknown_setting(name, list(cls.model_fields))
        reason = problem["msg"].removeprefix("Value error, ")
        return f"setting {name}: {reason}" if name else str(reason)


def unknown_setting(name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f"unknown setting {name}" + (f" (did you mean {close[0]}?)" if close else "")
