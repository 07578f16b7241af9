"""The user's own model, whose prediction each record holds in the field `prior_field`."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import orjson

from streamal.config.learner import LearnerSettings
from streamal.learning.arrays import Floats
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.paths import value_at
from streamal.learning.features.values import LISTS, MISSING_MARKS, in_range, to_number
from streamal.learning.models.priors.base import Forecast, Forecaster, Prior
from streamal.learning.tasks import Task
from streamal.messages import NONE_OF_THESE, Example

POSITIVE_NAMES = ("1", "true", "yes", "positive")
NEGATIONS = ("no", "non", "not")
NAMING_ROWS = 100
"""The rows of each batch in which undeclared classes are looked for."""
NAMED_SHARE = 0.25
"""With fewer names than this among its values, a field is one of scores."""
STRAY_SHARE, RECURRING = 0.005, 3
"""A name is a stray until it has this share of the values, or has come this often."""
UNNAMED_CLASS = (
    "The prior_field {} holds one probability, and is not used until class_of_interest says which "
    "class that is of."
)
_NAMES, _OF_NUMPY = (str, int, float), (np.generic, np.ndarray)
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class FieldReader(Forecaster):
    """Reads a class, a probability, an object or a list of probabilities, or a value."""

    kind: ClassVar[str] = "field"
    states_shares: ClassVar[bool] = True
    field: str
    task: Task
    positive: str | None
    """The class that a lone probability is of."""
    is_ordered: bool
    """Whether the classes were declared, so that a list can follow their order."""

    @classmethod
    def of(cls, settings: LearnerSettings, task: Task) -> "FieldReader":
        assert settings.prior_field is not None
        return cls(settings.prior_field, task, _positive(settings, task), bool(settings.classes))

    def forecast(self, features: FeatureMatrix) -> Forecast:
        forecast = self.read(features.examples)
        if NONE_OF_THESE in self.task.classes:
            forecast.outputs[:, self.task.classes.index(NONE_OF_THESE)] = np.nan
        return forecast

    def read(self, examples: Sequence[Example]) -> Forecast:
        values = [value_at(example, self.field) for example in examples]
        if self.task.name == "regression":
            numbers = np.array([np.nan if type(v) is bool else to_number(v) for v in values])
            return Forecast(np.where(is_given := in_range(numbers), numbers, 0)[:, None], is_given)
        shares = self._shares(values)
        totals = shares.sum(axis=1)
        is_given = (totals > 0) & (shares >= 0).all(axis=1) & (shares.shape[1] > 1)
        shares[~is_given] = 0
        return Forecast(shares / np.where(is_given, totals, 1)[:, None], is_given)

    def _shares(self, values: list[Any]) -> Floats:
        """What cannot be read leaves its row at 0 or NaN."""
        classes = [name for name in self.task.classes if name != NONE_OF_THESE]
        columns: dict[Any, int] = {name: column for column, name in enumerate(classes)}
        positive = columns.get(self.positive)
        shares, lone = np.zeros((len(values), len(classes))), np.full(len(values), np.nan)

        @lru_cache(maxsize=None, typed=True)
        def column_of(name: Any) -> int | None:
            return columns.get(self.task.meaning(name)) if isinstance(name, _NAMES) else None

        for row, value in enumerate(map(_opened, values)):
            if type(value) is float and 0 < value < 1 and positive is not None:
                lone[row] = value
            elif isinstance(value, dict):
                shares[row] = _filled(len(classes), map(column_of, value), value.values())
            elif isinstance(value, LISTS):
                if self.is_ordered and len(value) == len(classes):
                    shares[row] = _filled(len(classes), range(len(classes)), value)
            elif isinstance(value, _NAMES) and (column := column_of(value)) is not None:
                shares[row, column] = 1
            else:
                lone[row] = _probability(value)
        if positive is not None and len(classes) > 1:
            rows = np.flatnonzero(~np.isnan(lone))
            shares[rows] = (1 - lone[rows, None]) / (len(classes) - 1)
            shares[rows, positive] = lone[rows]
        elif len(classes) > 1 and not np.isnan(lone).all():
            warnings.warn(UNNAMED_CLASS.format(self.field), stacklevel=1)
        if len(classes) < len(self.task.classes):
            return np.insert(shares, self.task.classes.index(NONE_OF_THESE), 0, axis=1)
        return shares


def _filled(width: int, columns: Iterable[int | None], values: Iterable[Any]) -> list[float]:
    """The classes that are not named share what is left."""
    named: dict[int, float] = {}
    for column, value in zip(columns, values, strict=True):
        if column is not None:
            named[column] = named.get(column, 0) + _probability(value)
    rest = max(1 - sum(named.values()), 0) / (width - len(named)) if 0 < len(named) < width else 0
    return [named.get(column, rest) for column in range(width)]


class FieldPrior(Prior):
    start = 0.0, 1.0

    def __init__(self, settings: LearnerSettings, task: Task) -> None:
        self._settings, self._task, self.field = settings, task, settings.prior_field
        self._names, self._values, self._named = Counter[Any](), 0, 0
        if settings.class_of_interest is not None:
            task.encode(settings.class_of_interest)

    def forecaster(self) -> FieldReader:
        return FieldReader.of(self._settings, self._task.copy())

    def observe(self, features: FeatureMatrix) -> None:
        """A name founds a class only in a field of names, and if it is no rare stray."""
        if self._settings.classes:
            return
        for example in islice(features.examples, NAMING_ROWS):
            if (value := value_at(example, self.field or "")) is not None:
                names = _names_in(value)
                self._values, self._named = self._values + 1, self._named + bool(names)
                has_room = len(self._names) < self._settings.max_classes
                self._names.update(name for name in names if has_room or name in self._names)
        least = min(STRAY_SHARE * self._values, RECURRING)
        names = [name for name, count in self._names.items() if count >= least]
        if self._named > NAMED_SHARE * self._values and len(names) > 1:
            _add_classes(self._settings, self._task, names)


def discover_classes(settings: LearnerSettings, task: Task, examples: Iterable[Example]) -> None:
    """Add every class that the field names in these examples."""
    for example in examples:
        _add_classes(settings, task, _names_in(value_at(example, settings.prior_field or "")))


def prior_notes(settings: LearnerSettings, task: Task, examples: Iterable[Example]) -> list[str]:
    """A sentence, if the field holds probabilities of a class that nothing names."""
    if settings.prior_field is None or len(task.classes) < 2 or _positive(settings, task):
        return []
    values = (value_at(example, settings.prior_field) for example in examples)
    is_lone = any(0 < _probability(value) < 1 and not task.meaning(value) for value in values)
    return [UNNAMED_CLASS.format(settings.prior_field)] if is_lone else []


def _add_classes(settings: LearnerSettings, task: Task, names: Iterable[Any]) -> None:
    """Half of `max_classes` is left for labels."""
    for name in names if task.name == "classification" and not settings.classes else ():
        has_room = 2 * len(task.classes) < max(settings.max_classes, 4)
        if has_room and task.meaning(name) is not None:
            task.encode(name)


def _names_in(value: Any) -> list[Any]:
    if isinstance(value := _opened(value), dict):
        return [name for name, share in value.items() if _probability(share) >= 0]
    return [value] if isinstance(value, str) and _is_word(value) else []


def _opened(value: Any) -> Any:
    """A cell of a table holds an object or a list as JSON, and a data frame has its own numbers."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return orjson.loads(value)
        except orjson.JSONDecodeError:
            return None
    return value.tolist() if isinstance(value, _OF_NUMPY) else value


def _is_word(text: str) -> bool:
    """A number could be a score as well as a class."""
    return text.strip().lower() not in MISSING_MARKS and not in_range(to_number(text))


def _probability(value: Any) -> float:
    number = to_number(value)
    return number if 0 <= number <= 1 else np.nan


def _positive(settings: LearnerSettings, task: Task) -> str | None:
    """The class of interest. Else, of two classes, one that its name singles out."""
    if settings.class_of_interest is not None:
        return str(task.meaning(settings.class_of_interest))
    if len(classes := [name for name in task.classes if name != NONE_OF_THESE]) != 2:
        return None
    words = set(_WORD.findall((settings.prior_field or "").casefold()))
    in_name = [name for name in classes if set(_WORD.findall(name.casefold())) <= words]
    spelled = {name: "".join(_WORD.findall(name.casefold())) for name in classes}
    affirming = [
        name
        for name, word in spelled.items()
        if word in POSITIVE_NAMES or any(each + word in spelled.values() for each in NEGATIONS)
    ]
    return next((each[0] for each in (in_name, affirming) if len(each) == 1), None)
