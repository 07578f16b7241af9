"""Turns fitted values into plain data and back.

A fitted value is a frozen dataclass. The names and types of its fields are the format of a saved
model, so a field may be added with a default, but not renamed or given another meaning.
"""

from dataclasses import MISSING, fields, is_dataclass
from inspect import isabstract
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import numpy as np

from streamal.errors import StreamalError
from streamal.learning.arrays import Floats, Ints, State
from streamal.learning.tasks import Task

Fitted = TypeVar("Fitted")

_DTYPE_KINDS = {Floats: "f", Ints: "iu"}


def to_state(fitted: Any) -> State:
    """A class that shares a field with others names itself by the class variable `kind`."""
    if not is_dataclass(fitted):
        raise StreamalError(
            f"a model file holds data only, so it cannot hold {fitted}, which is code; "
            "in Python, pickle the ActiveLearner instead"
        )
    parts = {each.name: getattr(fitted, each.name) for each in fields(fitted)}
    state = {name: _plain(part) for name, part in parts.items() if not isinstance(part, Task)}
    return {"kind": fitted.kind} | state if hasattr(fitted, "kind") else state


def from_state(kind: type[Fitted], state: State, task: Task | None = None) -> Fitted:
    """Raises ValueError unless every field has its declared type. The `task` is not stored."""
    return cast(Fitted, _read(kind, state, "model", task))


def require(holds: object, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, str | bytes | int | float | None) else to_state(value)


def _read(hint: Any, value: Any, path: str, task: Task | None) -> Any:
    if hint in _DTYPE_KINDS:
        is_array = isinstance(value, np.ndarray) and value.dtype.kind in _DTYPE_KINDS[hint]
        require(is_array and value.ndim and np.isfinite(value).all(), f"{path} is no sound array")
        return value
    if get_origin(hint) in (Union, UnionType) or isabstract(hint):
        if value is None and NoneType in get_args(hint):
            return None
        named = value.get("kind") if isinstance(value, dict) else None
        options = [
            each
            for each in get_args(hint) or filter(is_dataclass, hint.__subclasses__())
            if getattr(each, "kind", None) == named
        ]
        require(options, f"{path} is of an unknown kind")
        return _read(options[0], value, path, task)
    if get_origin(hint) is tuple:
        require(isinstance(value, list), f"{path} is not a list")
        return tuple(_read(get_args(hint)[0], each, path, task) for each in value)
    if isinstance(hint, type) and is_dataclass(hint):
        require(isinstance(value, dict), f"{path} is not a table")
        hints, given = get_type_hints(hint), dict[str, Any]()
        for each in fields(hint):
            if hints[name := each.name] is Task:
                given[name] = task
            elif name in value:
                given[name] = _read(hints[name], value[name], f"{path}.{name}", task)
            else:
                require(each.default is not MISSING, f"{path} lacks {name}")
        return hint(**given)
    is_sound = type(value) in ((int, float) if hint is float else (hint,))
    require(
        is_sound and (hint in (str, bytes) or np.isfinite(float(value))),
        f"{path} is no sound {hint.__name__}",
    )
    return value
