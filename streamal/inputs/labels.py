"""The one path by which a file's labels become labels, whatever its format."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from streamal.config.fields import InputSettings
from streamal.config.learner import LearnerSettings
from streamal.errors import InputError
from streamal.inputs.documents import describe, listing
from streamal.inputs.tools import chosen
from streamal.learning.features.values import MISSING_MARKS, in_range, to_number
from streamal.learning.tasks.class_names import (
    are_indicators,
    class_key,
    class_name,
    refuse_positions,
)

NO_LABEL = MISSING_MARKS - {"na", "none", "nil", "missing", "unknown", "-", "--", "–", "—", "."}
"""What programs write in an empty cell. `NA`, `none`, `unknown` and `-` may well be classes."""
MANY_CLASSES = 20
MOST_COUNTED = 2000
"""Distinct labels. Past it there is nothing more to say of them."""
ROWS_A_RUN = 30
"""A file whose classes each stand in one run, of this length on average, was sorted."""
_CONTAINERS = (list, dict)
_BIT = r"(?:[01](?:\.0*)?|true|false)"
PRINTED_BITS = re.compile(rf"[\[(]?\s*({_BIT}(?:[,;|\s]+{_BIT})+)\s*[\])]?", re.IGNORECASE)
"""A list of indicators as Python or NumPy prints it."""


def declared_classes(settings: InputSettings) -> Collection[str]:
    """The keys of those of the settings, under every name that they have."""
    if not isinstance(settings, LearnerSettings):
        return ()
    return set(map(class_key, (*settings.classes, *settings.class_aliases)))


def classes_of(settings: InputSettings) -> tuple[str, ...]:
    return settings.classes if isinstance(settings, LearnerSettings) else ()


def task_of(settings: InputSettings) -> str:
    return settings.task if isinstance(settings, LearnerSettings) else "classification"


class LabelReader:
    """Reads the labels of one file, and keeps count for the notes on them."""

    def __init__(self, settings: InputSettings) -> None:
        self._task, self._classes = task_of(settings), classes_of(settings)
        self._declared = declared_classes(settings)
        self._no_label = set(map(class_key, settings.no_label))
        self._counts: Counter[Any] = Counter()
        self._marks: Counter[str] = Counter()
        self._runs = self._empty_lists = 0
        self._previous: Any = None
        self._commonest: dict[str, Any] = {}
        self._respelled: dict[Any, Any] = {}
        self._has_indicators: bool | None = None

    def look_ahead(self, cells: Iterable[Any]) -> None:
        """Learn from the next labels how each class is usually spelled, and what lists mean."""
        labels = [self._opened(cell) for cell in cells]
        lists = [each for each in labels if isinstance(each, list) and _is_flat(each)]
        if lists and self._has_indicators is None:
            are_alike = len(lists) > 1 and len(set(map(len, lists))) == 1
            self._has_indicators = are_alike and all(map(are_indicators, lists))
        if self._classes or self._task == "regression" or len(self._commonest) > MOST_COUNTED:
            return
        counts = Counter(each for each in labels if isinstance(each, str | int | float))
        counts.update(label for each in lists for label in each)
        by_name: defaultdict[str, Counter[Any]] = defaultdict(Counter)
        for label, count in counts.items():
            by_name[class_name(label)][label] = count
        for name in sorted(by_name, key=lambda name: -by_name[name].total()):
            self._commonest.setdefault(class_key(name), by_name[name].most_common(1)[0][0])

    def read(self, cell: Any, is_deliberate: bool) -> Any:
        """Give a label, or None. One that was picked from a menu `is_deliberate`."""
        if not isinstance(opened := self._opened(cell), _CONTAINERS):
            label = self._counted(opened, is_deliberate or isinstance(cell, _CONTAINERS))
            return [label] if self._task == "multilabel" and label is not None else label
        labels = list(dict.fromkeys(self._named(_listed(opened))))
        if self._task == "multilabel":
            found = [label for each in labels if (label := self._counted(each, True)) is not None]
            self._empty_lists += not labels
            return found if found or not labels else None
        if len(labels) > 1:
            raise InputError(
                f"it has several labels ({listing(map(str, labels), 5)}), which needs the task "
                "multilabel"
            )
        return self._counted(labels[0], is_deliberate) if labels else None

    def _opened(self, cell: Any) -> Any:
        """The list that a cell stands for, or else its one value."""
        if isinstance(cell, str):
            may_be_list = self._task == "multilabel" or cell[:1] in "[("
            bits = may_be_list and PRINTED_BITS.fullmatch(cell)
            return re.split(r"[,;|\s]+", bits[1]) if bits else cell
        cell = chosen(cell)
        if isinstance(cell, dict) and _is_flat(cell.values()) and are_indicators([*cell.values()]):
            return [name for name, bit in cell.items() if class_key(bit) == "1"]
        return cell

    def _named(self, labels: list[Any]) -> list[Any]:
        """The classes that a list names, whether by name or by position."""
        keys = set(map(class_key, labels))
        may_be_names = len(keys) == len(labels) and (not self._classes or keys <= {*self._declared})
        if not are_indicators(labels) or (may_be_names and not self._has_indicators):
            refuse_positions(labels)
            return labels
        if len(labels) != len(self._classes):
            raise InputError(
                f"its label is a multi-hot list, with a 0 or 1 for each of {len(labels)} classes: "
                f"name those {len(labels)}, in that order, in the setting classes"
            )
        pairs = zip(self._classes, labels, strict=True)
        return [name for name, bit in pairs if class_key(bit) == "1"]

    def _counted(self, label: Any, is_deliberate: bool) -> Any:
        if label is None or not (key := class_key(label)) or key in self._no_label:
            return None
        is_mark = isinstance(label, str) and (key in NO_LABEL or label.strip().lower() in NO_LABEL)
        if is_mark and not is_deliberate and key not in self._declared:
            self._marks[label.strip()] += 1
            return None
        if (usual := self._commonest.get(key, label)) != label:
            if len(self._respelled) < MOST_COUNTED:
                self._respelled[label] = usual
            label = usual
        if label in self._counts or len(self._counts) < MOST_COUNTED:
            self._counts[label] += 1
        self._runs += label != self._previous
        self._previous = label
        return label

    def notes(self) -> list[str]:
        """What is doubtful about the labels so far."""
        notes = []
        if self._marks:
            notes.append(
                f"{self._marks.total():,} rows marked {listing(self._marks, 6)} have no label; "
                "if one of these is a class, list it in the setting classes"
            )
        pairs = [(class_name(old), class_name(new)) for old, new in self._respelled.items()]
        if merged := [f"{old} as {new}" for old, new in pairs if old != new]:
            notes.append(
                f"other spellings of a class were read as its commonest ({listing(merged, 6)}); "
                "to keep two apart, list both in the setting classes"
            )
        if self._empty_lists and not self._has_indicators:
            notes.append(
                f"{self._empty_lists:,} labels are empty lists, which say that no class applies; "
                "a row that nobody has labelled needs null"
            )
        return notes + self._class_notes() if self._task == "classification" else notes

    def _class_notes(self) -> list[str]:
        classes, rows = set(map(class_key, self._counts)), self._counts.total()
        numbers = sorted(map(to_number, classes))
        is_numeric = all(map(in_range, numbers))
        notes = []
        if len(classes) == 1 and rows > 1:
            only = next(iter(self._counts))
            notes.append(f"every label is {only!r}, and a model needs a second class to learn from")
        if is_numeric and numbers[:2] == [-1, 0] and "-1" not in self._declared:
            notes.append(
                "-1 is taken for a class; if it means no label, set no_label (STREAMAL_NO_LABEL=-1)"
            )
        if (
            is_numeric
            and len(classes) > MANY_CLASSES
            and not (self._declared or _are_class_numbers(numbers))
        ):
            notes.append("the labels look like quantities: did you mean --task regression?")
        if 1 < len(classes) == self._runs <= rows / ROWS_A_RUN:
            notes.append(
                "the rows are sorted by label, so a replay can score well by repeating the last "
                "label; shuffle them first"
            )
        return notes


def _listed(labels: Any) -> list[Any]:
    if not isinstance(labels, list):
        labels = [labels]
    if parts := [each for each in labels if isinstance(each, _CONTAINERS)]:
        raise InputError(
            f"its label holds {describe(parts[0])}, such as a span or a region, and not a class "
            "or a number; if the label is a part of it, name that part with --label-column"
        )
    return [each for each in labels if each is not None]


def _is_flat(values: Iterable[Any]) -> bool:
    return all(isinstance(each, str | int | float) for each in values)


def _are_class_numbers(numbers: list[float]) -> bool:
    """Whether they run from 0 or 1 with few gaps, and not far, as the numbers of classes do."""
    are_whole = all(number.is_integer() for number in numbers)
    return are_whole and numbers[0] in (-1, 0, 1) and numbers[-1] <= min(1.25 * len(numbers), 200)
