"""Query synthesis: making up the example to ask about, to learn or to optimise."""

import difflib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.errors import InputError, SettingsError
from streamal.learning.arrays import Floats
from streamal.learning.features.kinds import Kind
from streamal.learning.features.paths import leaves
from streamal.learning.features.schema_inference import SchemaInference
from streamal.learning.features.values import fingerprint, in_range, is_blank, to_number
from streamal.learning.frames import Examples, as_examples
from streamal.learning.offline.table import (
    FittedTable,
    configure,
    encode_labels,
    fit_table,
    labels_of,
)
from streamal.learning.strategies import choose_strategy
from streamal.learning.strategies.base import sound_scores
from streamal.learning.tasks import build_task
from streamal.learning.threads import one_thread
from streamal.messages import Example

Goal = Literal["learn", "maximize", "minimize"]
Bounds = Mapping[str, tuple[float, float]]

SURVEY = {"learn": 256, "maximize": 32, "minimize": 32}
"""Random examples show the model the domain, if it has bounds or the rows are fewer than this."""
FIRST_DRAWS, STARTING_ROWS, FRESH_STARTS = 2000, 500, 64
PARENTS, CHILDREN = 16, 24
STEPS = 0.2 / 2.0 ** np.arange(8)
"""How far children stray from their parents in each generation, as a share of each range."""
LEAST_GAIN = 0.01
"""A smaller gain in merit does not count, or a local optimum would be polished for ever."""


@dataclass(frozen=True)
class Suggestion:
    example: Example
    score: float
    reason: str
    """The strategy's name."""


@one_thread
def suggest(
    rows: Examples,
    goal: Goal = "learn",
    bounds: Bounds | None = None,
    settings: LearnerSettings | None = None,
    **overrides: Any,
) -> Suggestion:
    """Make up the example to label next, within `bounds` or else the ranges that `rows` cover.

    >>> rows = [{"x": x, "label": (x - 7) ** 2} for x in (0, 3, 5, 9, 12, 15)]
    >>> suggest(rows, "minimize").example
    {'x': 7}

    Keyword arguments are those of `LearnerSettings`.
    """
    if goal not in get_args(Goal):
        raise SettingsError(f"goal {goal} is not learn, maximize or minimize")
    rows, bounds, optimises = as_examples(rows), bounds or {}, goal != "learn"
    settings, estimator = configure(
        settings, {"task": "regression"} | overrides if optimises else overrides, rows
    )
    if optimises and settings.task != "regression":
        raise SettingsError(f"goal {goal} needs labels that are numbers: the task is regression")
    domain = SearchSpace(rows, bounds, settings)
    types = dict.fromkeys(bounds, "number") | settings.field_types
    name = settings.strategy or ("expected_improvement" if optimises else None)
    settings = settings.model_copy(update={"field_types": types, "strategy": name})
    labels = labels_of(rows, settings.label_field)
    if optimises:
        targets = encode_labels(labels, build_task(settings))
        labels = _merits({row: value for row, (value,) in targets.items()}, goal)
    rng = np.random.default_rng([settings.seed, len(rows)])
    trials = [row | {settings.label_field: labels.get(at)} for at, row in enumerate(domain.rows)]
    if bounds or len(rows) < SURVEY[goal]:
        trials += domain.examples(rng.random((SURVEY[goal], len(domain.axes))))
    table = fit_table(trials, settings, estimator)
    strategy = choose_strategy(
        settings, table.pipeline.model.offers, _best(table) if optimises else None
    )
    known = {table.pipeline.encoder.identity(trials[row]) for row in labels}

    def score(points: Floats) -> Floats:
        examples = domain.examples(points)
        examined = table.examine(table.pipeline.encoder.encode(examples), strategy.needs)
        is_known = [table.pipeline.encoder.identity(each) in known for each in examples]
        return np.where(is_known, -np.inf, sound_scores(strategy.score, examined))

    starts = [trials[row] for row in rng.permutation(len(trials))[:STARTING_ROWS]]
    point, worth = _climb(score, domain.points(starts), rng)
    example = domain.nested(domain.examples(point[None])[0])
    return Suggestion(example, worth if np.isfinite(worth) else 0.0, strategy.name)


def _merits(values: dict[int, float], goal: Goal) -> dict[int, float]:
    """Values for which higher is better, with the poor ones drawn in.

    A few very poor values would otherwise set the scale, and hide the differences among the best.
    """
    if not values:
        return {}
    signed = np.array(list(values.values())) * (1 if goal == "maximize" else -1)
    shortfalls = signed.max() - signed
    typical = np.median(shortfalls[shortfalls > 0]) if shortfalls.any() else 1
    return dict(zip(values, (-np.log1p(shortfalls / typical)).tolist(), strict=True))


def _best(table: FittedTable) -> float | None:
    """The merit to beat. It comes from the means at the trials, so as not to chase noise."""
    values = table.predict(table.labelled).distribution.values
    return None if values is None or not len(values) else float(values.max()) + LEAST_GAIN


def _climb(
    score: Callable[[Floats], Floats], starts: Floats, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Search the unit cube by evolution, which needs no gradient and so suits any strategy."""
    width = starts.shape[1]
    points = np.vstack([starts, rng.random((FIRST_DRAWS, width))])
    for step in STEPS:
        parents = points[np.argsort(-score(points), kind="stable")[:PARENTS]]
        children = np.repeat(parents, CHILDREN, axis=0)
        moves = step * rng.standard_normal(children.shape)
        # Small steps would never leave a category, so now and then a field is drawn afresh.
        is_redrawn = rng.random(children.shape) < 0.3 / width
        children = np.where(is_redrawn, rng.random(children.shape), np.clip(children + moves, 0, 1))
        # Typical rows go first, since a model may take its first candidates for reference rows.
        points = np.vstack([rng.permutation(starts)[:FRESH_STARTS], parents, children])
    scores = score(points)
    return points[scores.argmax()], float(scores.max())


# The examples that may be made up, as points of a unit cube


WHOLE_BY_HABIT = 8
"""Numbers written like 3.0 are taken for integers once this many have all been whole."""


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    is_whole: bool

    def values(self, shares: Floats) -> list[Any]:
        # A whole range is one wider, so that its top value gets an equal part of it.
        numbers = self.low + shares * (self.high - self.low + self.is_whole)
        numbers = np.clip(np.floor(numbers) if self.is_whole else numbers, self.low, self.high)
        return list(map(int if self.is_whole else float, numbers))

    def shares(self, values: Sequence[Any]) -> Floats:
        offsets = np.array([to_number(value) for value in values]) - self.low + self.is_whole / 2
        shares = offsets / (self.high - self.low + self.is_whole or 1)
        return np.asarray(np.clip(np.nan_to_num(shares, nan=0.5), 0, 1))


class Choice:
    """One of the values that were seen. This goes for text and lists too."""

    def __init__(self, seen: Sequence[Any]) -> None:
        distinct = {fingerprint(value): value for value in seen}
        self._options = list(distinct.values())
        self._places = {key: place for place, key in enumerate(distinct)}

    def values(self, shares: Floats) -> list[Any]:
        count = len(self._options)
        return [self._options[min(int(share * count), count - 1)] for share in shares]

    def shares(self, values: Sequence[Any]) -> Floats:
        places = np.array([self._places.get(fingerprint(value), 0) for value in values])
        return np.asarray((places + 0.5) / len(self._options))


class SearchSpace:
    """One axis for each field that a model would use, or that has bounds."""

    def __init__(self, rows: Sequence[Example], bounds: Bounds, settings: LearnerSettings) -> None:
        schema = SchemaInference(settings.model_copy(update={"text_encoder": None}))
        schema.study(rows)
        encoder, reports = schema.encoder, {each.name: each for each in schema.fields()}
        self.rows = [encoder.flatten(row) for row in rows]
        """The given rows' fields, by dotted name."""
        paths = {path for row in rows for path, _ in leaves(encoder.redact(row))}
        self._paths = {".".join(map(str, path)): path for path in sorted(paths, key=len)}
        columns: dict[str, list[Any]] = {}
        for row in self.rows:
            for name, value in row.items():
                if not is_blank(value):
                    columns.setdefault(name, []).append(value)
        named = {*columns, *self._paths} - {settings.id_field}
        if rows and (unknown := next((name for name in bounds if name not in named), None)):
            close = ", ".join(difflib.get_close_matches(unknown, named, n=10, cutoff=0))
            raise SettingsError(f"bounds name {unknown}, but the fields are {close}")
        self.axes: dict[str, Range | Choice] = {}
        for name in dict.fromkeys([*columns, *bounds]):
            seen, report = columns.get(name, []), reports.get(name)
            if name in bounds:
                self.axes[name] = _range(name, seen, bounds[name])
            elif report is None or report.used:
                is_number = report is not None and report.type == Kind.NUMBER
                self.axes[name] = _range(name, seen) if is_number else Choice(seen)
        if not self.axes:
            raise InputError("there is no field to vary: give rows that have fields, or bounds")

    def examples(self, points: Floats) -> list[Example]:
        """The examples at these points, with dotted names."""
        columns = [axis.values(points[:, at]) for at, axis in enumerate(self.axes.values())]
        return [dict(zip(self.axes, row, strict=True)) for row in zip(*columns, strict=True)]

    def points(self, rows: Sequence[Example]) -> Floats:
        """The points nearest to these rows with dotted names."""
        shares = [axis.shares([row.get(name) for row in rows]) for name, axis in self.axes.items()]
        return np.column_stack(shares)

    def nested(self, example: Example) -> Example:
        """An example with dotted names, in the shape that the given rows had."""
        whole: Example = {}
        for name, value in example.items():
            *parents, leaf = self._paths.get(name, (name,))
            inner = whole
            for key in parents:
                if not isinstance(inner.get(key), dict):
                    inner[key] = {}
                inner = inner[key]
            inner[leaf] = value
        return whole


def _range(name: str, seen: list[Any], bounds: tuple[float, float] | None = None) -> Range:
    numbers = [number for number in map(to_number, seen) if in_range(number)]
    if seen and not numbers:
        raise SettingsError(f"{name} holds no numbers, so it has no range")
    low, high = bounds or (min(numbers), max(numbers))
    if not (in_range(low) and in_range(high) and low <= high):
        raise SettingsError(f"the bounds of {name} must be two numbers, the lower one first")
    has_points = any(
        isinstance(value, float) or "." in str(value) for value in seen[:WHOLE_BY_HABIT]
    )
    looks_whole = len(numbers) >= (WHOLE_BY_HABIT if has_points else 1)
    if looks_whole and all(map(float.is_integer, numbers)) and math.ceil(low) <= high:
        return Range(math.ceil(low), math.floor(high), is_whole=True)
    return Range(low, high, is_whole=False)
