"""What the settings say about each field. A field's name is its path, with dots between keys."""

import fnmatch
import re
from collections.abc import Iterable
from enum import Enum
from typing import Any

from streamal.config.fields import FieldSettings, FieldType
from streamal.learning.features.paths import folded
from streamal.learning.features.values import MAX_NUMBER, Memo, is_blank
from streamal.messages import Example

MAX_DEPTH = 32
"""How deep objects and lists may nest."""
_NAMING_SETTINGS = (
    "exclude_fields",
    "include_fields",
    "show_fields",
    "field_types",
    "field_encoders",
    "hide_fields",
)
_AT_ANY_DEPTH = ("exclude_fields", "hide_fields")


class Role(Enum):
    FEATURE = ""
    ID = "the id"
    LABEL = "the label"
    SHOWN = "in show_fields: for labelers only"
    ENCODED = "in field_encoders"
    PRIOR = "the prior_field: your own model's prediction"
    EXCLUDED = "in exclude_fields"
    UNLISTED = "not in include_fields"
    """Unlike the others, this says nothing about the fields inside."""


def _matcher(patterns: Iterable[str], at_any_depth: bool = False) -> re.Pattern[str]:
    """Match the named fields and all that is inside them. `*` stands for any text."""
    globs = [folded(pattern).replace("[", "[[]") for pattern in patterns]
    globs += [f"*.{glob}" for glob in globs if at_any_depth]
    choices = [fnmatch.translate(glob + inside) for glob in globs for inside in ("", ".*")]
    return re.compile("|".join(choices) or "(?!)")


class Roles:
    """Threads may share one."""

    def __init__(self, settings: FieldSettings) -> None:
        self._settings = settings
        self._exact = {folded(settings.id_field): Role.ID, folded(settings.label_field): Role.LABEL}
        self._excluded = _matcher(settings.exclude_fields, at_any_depth=True)
        self._shown = _matcher(settings.show_fields)
        self._prior = _matcher([settings.prior_field] if settings.prior_field else [])
        self._encoded = _matcher(settings.field_encoders)
        self._included = _matcher(settings.include_fields or ["*"])
        self._named = set(map(folded, settings.include_fields))
        self._types = [(_matcher([name]), kind) for name, kind in settings.field_types.items()]
        self._unmatched = {
            (setting, pattern): _matcher([pattern], at_any_depth=setting in _AT_ANY_DEPTH)
            for setting in _NAMING_SETTINGS
            for pattern in getattr(settings, setting, ())
        }
        self._has_met_a_name = False
        is_named = any(setting != "hide_fields" for setting, _ in self._unmatched)
        self._looks_inside = is_named or "." in settings.label_field
        self.of = Memo(self._role, size=8192).__getitem__
        self._members = Memo(self._describe_members, size=64)

    def __reduce__(self) -> tuple[Any, ...]:
        met = {"_unmatched": dict(self._unmatched), "_has_met_a_name": self._has_met_a_name}
        return Roles, (self._settings,), met

    def meet(self, name: str) -> None:
        """Note that a field exists. Asking for its role does that too."""
        self._has_met_a_name = True
        if not self._unmatched:
            return
        name = folded(name)
        # Nobody looks inside an excluded field, so a pattern that points there may well be right.
        is_closed = self._excluded.match(name)
        for (setting, pattern), matcher in self._unmatched.copy().items():
            if matcher.match(name) or (is_closed and folded(pattern).startswith(f"{name}.")):
                self._unmatched.pop((setting, pattern), None)

    def unmatched(self) -> list[str]:
        """A sentence for each pattern that no field has matched, once there has been a field."""
        return [
            f"{pattern!r} in {setting} has matched no field."
            for setting, pattern in self._unmatched.copy()
            if self._has_met_a_name
        ]

    def declared_type(self, name: str) -> FieldType | None:
        return next((kind for names, kind in self._types if names.match(folded(name))), None)

    def is_named(self, name: str) -> bool:
        """Whether the user asked for this very field, and not through a pattern."""
        return folded(name) in self._named

    def redact(self, example: Example) -> Example:
        """Drop the label and what is excluded. Gives the same dict if there is nothing to drop."""
        if self._looks_inside:
            kept: Example = self._redacted(example, "", 0)
            return kept
        if Role.LABEL not in map(self.of, example):
            return example
        role_of, label = self.of, Role.LABEL
        return {key: value for key, value in example.items() if role_of(key) is not label}

    def flatten(self, example: Example) -> dict[str, Any]:
        """The values that a model may see, by name."""
        flat: dict[str, Any] = {}
        self._flatten(example, "", 0, flat)
        return flat

    def _role(self, name: object) -> Role:
        self.meet(str(name))
        return self.role_by_settings(name)

    def role_by_settings(self, name: object) -> Role:
        """Unlike `of`, this does not take the name for that of a field that exists."""
        name = folded(name)
        if self._excluded.match(name):
            return Role.EXCLUDED
        if name in self._exact:
            return self._exact[name]
        if self._prior.match(name):
            return Role.PRIOR
        if self._encoded.match(name):
            return Role.ENCODED
        if self._shown.match(name):
            return Role.SHOWN
        return Role.FEATURE if self._included.match(name) else Role.UNLISTED

    def _describe_members(self, path: tuple[Any, ...]) -> list[tuple[Any, str, Role]]:
        """Given a prefix and an object's keys: each key with its field's name and role."""
        prefix, *keys = path
        return [(key, name := f"{prefix}{key}", self.of(name)) for key in keys]

    def _redacted(self, value: Any, prefix: str, depth: int, for_model: bool = False) -> Any:
        if not isinstance(value, (dict, list, tuple)):
            return value
        if depth > MAX_DEPTH:
            return None
        if not isinstance(value, dict):
            items = [self._redacted(item, prefix, depth + 1, for_model) for item in value]
            return value if all(a is b for a, b in zip(items, value, strict=True)) else items
        kept = {}
        for key, inner in value.items():
            role = self.of(name := f"{prefix}{key}")
            if role is Role.UNLISTED:
                if objects := _objects(inner):
                    rest = self._redacted(objects, name + ".", depth + 1, for_model)
                    if any(rest or ()):
                        kept[key] = rest
            elif role is Role.FEATURE or (
                role in (Role.ID, Role.SHOWN, Role.ENCODED, Role.PRIOR) and not for_model
            ):
                kept[key] = self._redacted(inner, name + ".", depth + 1, for_model)
        same = len(kept) == len(value) and all(kept[key] is value[key] for key in kept)
        return value if same else kept

    def _flatten(self, fields: Example, prefix: str, depth: int, flat: dict[str, Any]) -> None:
        feature, members = Role.FEATURE, self._members[prefix, *fields]
        for (key, name, role), value in zip(members, fields.values(), strict=True):
            if type(value) is float or type(value) is int:
                if role is feature and abs(value) <= MAX_NUMBER:
                    flat[name] = value
            elif isinstance(value, dict):
                if role in (feature, Role.UNLISTED) and depth < MAX_DEPTH:
                    self._flatten(value, name + ".", depth + 1, flat)
            elif isinstance(value, (list, tuple)):
                if seen := self._redacted({key: value}, prefix, depth, for_model=True):
                    flat[name] = seen[key]
            elif role is feature and (isinstance(value, str) or not is_blank(value)):
                flat[name] = value


def _objects(value: Any) -> Any:
    """The part of a value that has fields of its own."""
    if isinstance(value, (list, tuple)):
        objects = [item for item in value if isinstance(item, dict)]
        return value if len(objects) == len(value) else objects
    return value if isinstance(value, dict) else None
