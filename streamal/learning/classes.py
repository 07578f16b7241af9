"""The classes of a task, and how labels as people spell them map to those."""

import copy
import math
import unicodedata
from collections.abc import Iterable
from typing import Self

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.errors import InputError, SettingsError
from streamal.learning.arrays import Floats
from streamal.messages import LabelValue, Target

INTEREST_COST = 10.0
"""Missing the class of interest costs as much as this many false alarms, unless `costs` says."""
MAX_TARGET = 1e30
"""Squares of larger values overflow the model's arithmetic."""


def _spelling(label: LabelValue) -> str:
    text = str(label).lower() if isinstance(label, bool) else str(label)
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    whole, point, fraction = text.partition(".")
    is_whole_number = point and whole.removeprefix("-").isdigit() and not fraction.strip("0")
    return whole if is_whole_number else text


def _key(label: LabelValue) -> str:
    key = _spelling(label).casefold()
    return key.removesuffix(".") or key


class Classes:
    """Declared or discovered classes, in a stable order. For regression there are none.

    Letter case, stray spaces, a final period and number spelling (`1`, `"1"`, `1.0`) make no
    difference, except between classes that are declared apart, such as `A` and `a`.
    """

    def __init__(self, settings: LearnerSettings) -> None:
        self.regression = settings.task == "regression"
        self.declared = bool(settings.classes)
        self.names: list[str] = []
        self._limit = settings.max_classes
        self._aliases = {_key(old): new for old, new in settings.class_aliases.items()}
        self._indexes: dict[str, int] = {}
        self._by_key: dict[str, str] = {}
        for name in settings.classes:
            if _key(name) not in self._aliases:
                self._add(_spelling(name))
        costs = dict(settings.costs)
        if settings.class_of_interest is not None:
            costs = {settings.class_of_interest: INTEREST_COST} | costs
        try:
            for name in self._aliases.values():
                self.resolve(name)
            self._costs = {_key(self.resolve(name)): cost for name, cost in costs.items()}
        except InputError as error:
            raise SettingsError(f"in class_aliases, class_of_interest or costs: {error}") from None

    def __len__(self) -> int:
        return len(self.names)

    def resolve(self, label: LabelValue) -> Target:
        """Give the class or number that a label means, or raise InputError. Changes nothing."""
        if self.regression:
            return _number(label)
        name = _spelling(self._renamed(label))
        if known := (name if name in self._indexes else self._by_key.get(_key(name))):
            return known
        if not name:
            raise InputError("a label cannot be blank; send null to retract one", "unknown_class")
        if self.declared:
            known = ", ".join(self.names[:20]) + (", …" if len(self.names) > 20 else "")
            raise InputError(f"{label!r} is not one of the classes ({known})", "unknown_class")
        if len(self.names) >= self._limit:
            raise InputError(
                f"{label!r} is one class more than max_classes ({self._limit}) allows; "
                "if the labels are quantities, set the task to regression",
                "too_many_classes",
            )
        return name

    def copy(self) -> Self:
        """A copy that can discover classes without adding them here."""
        twin = copy.copy(self)
        twin.names, twin._indexes, twin._by_key = [*self.names], {**self._indexes}, {**self._by_key}
        return twin

    def check(self, labels: Iterable[LabelValue]) -> None:
        """Raise InputError unless all of these could be learned together. Changes nothing."""
        trial = self.copy()
        for label in labels:
            trial.encode(label)

    def meaning(self, label: LabelValue | None) -> Target | None:
        """Like `resolve`, but give None for what cannot be learned."""
        try:
            return None if label is None else self.resolve(label)
        except InputError:
            return None

    def encode(self, label: LabelValue) -> float:
        """Give the model's target for a label: a number, or a class's index, adding a new class."""
        target = self.resolve(label)
        return self._add(target) if isinstance(target, str) else target

    @property
    def costs(self) -> Floats | None:
        """The cost of missing each class, or None if they are all alike."""
        if not self._costs:
            return None
        return np.array([self._costs.get(_key(name), 1.0) for name in self.names])

    def _renamed(self, label: LabelValue) -> LabelValue:
        for _ in self._aliases:  # follows a chain of renames, and cannot loop for ever
            if _key(label) not in self._aliases:
                break
            label = self._aliases[_key(label)]
        return label

    def _add(self, name: str) -> int:
        index = self._indexes.setdefault(name, len(self.names))
        if index == len(self.names):
            self._by_key.setdefault(_key(name), name)
            self.names.append(name)
        return index


def _number(label: LabelValue) -> float:
    try:
        number = float(label)
    except (ValueError, OverflowError):
        number = math.nan
    if isinstance(label, bool) or not abs(number) <= MAX_TARGET:
        raise InputError(f"{label!r} is not a number within ±{MAX_TARGET:g}", "not_a_number")
    return number
