"""The classes of a task, and how labels as people spell them map to those."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Context, Decimal
from functools import lru_cache

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.errors import InputError, SettingsError
from streamal.learning.arrays import Floats
from streamal.learning.tasks.base import Task
from streamal.messages import MAX_NAME_LENGTH, NONE_OF_THESE, OneLabel

INTEREST_COST = 10.0
"""Missing the class of interest costs as much as this many false alarms, unless `costs` says."""
_TRUTHS = {"true": "1", "false": "0"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?")
_SECTION = re.compile(r"[1-9]\d*\.[1-9]\d*0")
"""Such as 1.10, which follows 1.9 in a numbered list of classes, and is not 1.1."""
_IGNORABLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
"""What Unicode's caseless matching ignores beside the format characters."""
_SHAPING = re.compile("[\u200c\u200d\ufe0e\ufe0f\U000e0020-\U000e007f]")
"""These are invisible too, but change how the emoji or the letter before them is drawn."""


def _spelling(label: OneLabel) -> str:
    text = str(label).lower() if isinstance(label, bool) else str(label)
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    whole, point, fraction = text.partition(".")
    is_whole_number = point and whole.removeprefix("-").isdigit() and not fraction.strip("0")
    return whole if is_whole_number else text


def _is_visible(character: str) -> bool:
    kind = unicodedata.category(character)
    return character.isspace() or not (kind in ("Cf", "Cc") or _IGNORABLE.match(character))


@lru_cache(maxsize=4096, typed=True)
def class_name(label: OneLabel) -> str:
    """What a new class is called, if this is its first label."""
    kept = ""
    for character in _spelling(label):
        if _is_visible(character) or (_SHAPING.match(character) and not kept[-1:].isascii()):
            kept += character
    return _spelling(kept)


@lru_cache(maxsize=4096, typed=True)
def class_key(label: OneLabel) -> str:
    """Equal for the spellings of one class, and empty for a blank label."""
    key = _spelling(_spelling("".join(filter(_is_visible, str(label)))).casefold())
    key = key.removesuffix(".").rstrip() or key
    number = key.replace("−", "-").replace("–", "-")
    if _NUMBER.fullmatch(number) and not _SECTION.fullmatch(number):
        return str(Decimal(number).normalize(Context(MAX_NAME_LENGTH)) or 0)
    return _TRUTHS.get(key, key)


def are_indicators(labels: Sequence[OneLabel]) -> bool:
    """Whether a list says yes or no for each class by position, or could do so."""
    return len(labels) > 1 and set(map(class_key, labels)) <= {"-1", "0", "1"}


def refuse_positions(labels: Sequence[OneLabel]) -> None:
    """`[0, 1]` may name two classes, but `[0, 1, 0]` and `[0.2, 0.9]` name none."""
    repeats = are_indicators(labels) and len(set(map(class_key, labels))) < len(labels)
    are_scores = all(isinstance(each, int | float) and 0 <= each <= 1 for each in labels)
    if repeats or (are_scores and len(labels) > 1 and any(float(each) % 1 for each in labels)):
        raise InputError(
            "the label is a multi-hot list, with a number for each class, and not a list of the "
            "classes that apply; give their names instead",
            "unknown_class",
        )


class TaskWithClasses(Task):
    """The classes are declared, or else discovered from the labels.

    Letter case, stray spaces, invisible characters, a final period and number spelling (`1`,
    `"+1"`, `1.0`, `true`) make no difference, except between classes that are declared apart, such
    as `A` and `a`. A discovered class keeps its first name, which consumers may have come to use.
    """

    def __init__(self, settings: LearnerSettings) -> None:
        super().__init__(settings)
        self._is_declared = bool(settings.classes)
        self._limit = settings.max_classes
        self._aliases = {class_key(old): new for old, new in settings.class_aliases.items()}
        self._indexes: dict[str, int] = {}
        self._by_key: dict[str, str] = {}
        for name in settings.classes:
            if class_key(name) not in self._aliases or _spelling(self._renamed(name)) == _spelling(
                name
            ):
                self._index(_spelling(name))
        costs = dict(settings.costs)
        if settings.class_of_interest is not None:
            costs = {settings.class_of_interest: INTEREST_COST} | costs
        try:
            for name in self._aliases.values():
                self._class_named(name)
            self._costs = {self._cost_key(name): cost for name, cost in costs.items()}
        except InputError as error:
            raise SettingsError(f"in class_aliases, class_of_interest or costs: {error}") from None

    @property
    def costs(self) -> Floats | None:
        if not self._costs:
            return None
        return np.array([self._costs.get(self._cost_key(name), 1.0) for name in self.classes])

    def withdraw(self, name: str) -> None:
        if not self._is_declared and name in self._indexes:
            self.classes.remove(name)
            del self._by_key[class_key(name)]
            self._indexes = {each: index for index, each in enumerate(self.classes)}

    def _cost_key(self, name: str) -> str:
        return self._class_named(name) if self._is_declared else class_key(self._renamed(name))

    def _class_named(self, label: OneLabel) -> str:
        """Raises InputError if there is no such class, and none may be added."""
        if not self._aliases and type(label) is str and label in self._indexes:
            return label
        name = _spelling(self._renamed(label))
        if known := (name if name in self._indexes else self._by_key.get(class_key(name))):
            return known
        if class_key(name) == NONE_OF_THESE:
            return NONE_OF_THESE
        if not class_key(name):
            raise InputError("a label cannot be blank; send null to retract one", "unknown_class")
        if self._is_declared:
            known = ", ".join(self.classes[:20]) + (", …" if len(self.classes) > 20 else "")
            raise InputError(f"{label!r} is not one of the classes ({known})", "unknown_class")
        if len(self.classes) >= self._limit:
            raise InputError(
                f"{label!r} is one class more than max_classes ({self._limit}) allows; "
                "if the labels are quantities, set the task to regression",
                "too_many_classes",
            )
        return class_name(name)

    def _exported_class(self, label: OneLabel) -> OneLabel:
        """A label such as 1 or true keeps its type, unless its class has another name now."""
        name = self._class_named(label)
        return label if not isinstance(label, str) and _spelling(label) == name else name

    def _renamed(self, label: OneLabel) -> OneLabel:
        for _ in self._aliases:  # follows a chain of renames, and cannot loop for ever
            if class_key(label) not in self._aliases:
                break
            label = self._aliases[class_key(label)]
        return label

    def _index(self, name: str) -> int:
        """A class's place in `classes`. A new one is added."""
        index = self._indexes.setdefault(name, len(self.classes))
        if index == len(self.classes):
            self._by_key.setdefault(class_key(name), name)
            self.classes.append(name)
        return index
