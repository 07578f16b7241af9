"""Finds a field by its name, whatever the letter case and the spaces around it."""

from collections.abc import Iterator
from typing import Any

from streamal.learning.features.values import Memo
from streamal.learning.frames import plain
from streamal.messages import Example

Keys = tuple[str, ...]


def folded(name: object) -> str:
    return str(name).strip().casefold()


_FOLDED = Memo(folded, size=20_000)


def find_key(members: Example, name: str) -> str | None:
    """The key that spells `name`, whatever its case and the spaces around it."""
    if name in members:
        return name
    names = list(map(_FOLDED.__getitem__, members))
    wanted = _FOLDED[name]
    return list(members)[names.index(wanted)] if wanted in names else None


def locate(value: Any, path: str) -> tuple[Example, str] | None:
    """The object and the key that a dotted path leads to. A key may have dots of its own."""
    while type(value) is dict:
        if (key := find_key(value, path)) is not None:
            return value, key
        first, dot, path = path.partition(".")
        if not dot or (key := find_key(value, first)) is None:
            break
        value = value[key]
    return None


def value_at(value: Any, path: str) -> Any:
    place = locate(value, path)
    return place[0][place[1]] if place else None


def leaves(fields: Example, parents: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Each value that is no object, with the keys that lead to it."""
    for key, value in fields.items():
        path = (*parents, key)
        yield from leaves(value, path) if isinstance(value, dict) else [(path, value)]


def label_at(row: Example, label_field: str) -> Any:
    """A row's label as a plain Python value, or None if it has no such field."""
    return plain(row[label_field] if label_field in row else value_at(dict(row), label_field))
