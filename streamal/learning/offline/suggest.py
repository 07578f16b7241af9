"""Query synthesis: making up the example to ask about, to learn or to optimise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.errors import SettingsError
from streamal.learning.arrays import Floats
from streamal.learning.frames import Examples, as_examples
from streamal.learning.offline.search_space import Bounds, SearchSpace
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
