"""Pool-based sampling: picking a batch from a backlog."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.errors import SettingsError
from streamal.learning.arrays import Floats, Ints
from streamal.learning.frames import Examples, as_examples
from streamal.learning.models.acquisition import AcquisitionInput, Capability
from streamal.learning.offline.table import FittedTable, configure, fit_table
from streamal.learning.strategies import all_strategies, choose_strategy
from streamal.learning.strategies.base import Strategy, best_first
from streamal.learning.strategies.similarity import Spacing, reach
from streamal.learning.threads import one_thread
from streamal.messages import Example, Target

SCREENED_AT_ONCE = 2048
PICKS_A_ROUND = 100
"""After this many picks a new shortlist is drawn."""
SHORTLIST = 4000
SHORTEST_LIST = 500
SCORINGS = 1_000_000
"""Each pick scores the shortlist anew, so a large batch shortens the list to keep within this."""
PENDING = 500
"""The latest picks that a new round takes into account."""
CROWDED = 0.01
"""Picks keep apart by the distance within which lies this share of the pairs of rows."""
GEOMETRY = frozenset({Capability.GEOMETRY})


@dataclass(frozen=True)
class Pick:
    row: int
    """Counts from 0."""
    score: float
    """What its label is worth after the earlier picks', and never more than theirs."""
    reason: str
    """The strategy's name."""
    prediction: Target | None
    example: Example


@one_thread
def rank(
    rows: Examples,
    count: int,
    settings: LearnerSettings | None = None,
    **overrides: Any,
) -> list[Pick]:
    """Pick the `count` rows to label next, best first. Rows that have a label teach.

    >>> rows = [{"x": x, "label": {0: "low", 20: "high"}.get(x)} for x in [20, 3, 0, 10, 18]]
    >>> rank(rows, 1)[0].example
    {'x': 10}

    Keyword arguments are those of `LearnerSettings`; `model` may also be a River estimator, or a
    list of them for a committee.
    """
    if count < 0:
        raise SettingsError(f"count cannot be negative: {count}")
    rows = as_examples(rows)
    settings, estimator = configure(settings, overrides, rows)
    table = fit_table(rows, settings, estimator)
    strategy = choose_strategy(settings, table.pipeline.model.offers)
    pool, copies = _unlabeled(table)
    screens = _screen(table, strategy, pool)
    is_cold = not len(table.labelled) and bool((screens == screens[:1]).all())
    if is_cold and strategy.name not in ("random", "sigma_optimality"):
        strategy = all_strategies(settings)["v_optimality"]
        if Capability.POSTERIOR not in table.pipeline.model.offers:
            # It knows nothing, so the default will do.
            table = fit_table(rows, settings.model_copy(update={"model": "gp", "model_params": {}}))
        screens = np.zeros(len(pool))
    if strategy.name == "random":
        ranking: Iterable[tuple[int, float]] = ((row, 1) for row in table.rng.permutation(pool))
    else:
        breadth = min(max(SCORINGS // max(count, 1), SHORTEST_LIST), SHORTLIST)
        ranking = _ranking(table, strategy, pool, screens, breadth)
    ranking = chain(ranking, ((row, -math.inf) for row in copies))
    return _describe(table, dict(islice(ranking, count)), strategy.name)


def shortlist(screens: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Half by the cheap score and half at random, for the rows that it underrates. Shuffled."""
    order = rng.permutation(len(screens))
    if len(order) <= size:
        return order
    best = np.argpartition(-screens[order], size // 2)[: size // 2]
    return rng.permutation(np.r_[order[best], np.delete(order, best)[: size - size // 2]])


def _unlabeled(table: FittedTable) -> tuple[Ints, list[int]]:
    """The distinct rows that have no label, and the copies of those or of labelled rows."""
    identities = [table.pipeline.encoder.identity(each) for each in table.features.examples]
    seen = {identities[row] for row in table.labelled.tolist()}
    distinct: list[int] = []
    copies: list[int] = []
    for row in np.delete(np.arange(len(identities)), table.labelled).tolist():
        (copies if identities[row] in seen else distinct).append(row)
        seen.add(identities[row])
    return np.array(distinct, np.intp), copies


def _screen(table: FittedTable, strategy: Strategy, pool: Ints) -> Floats:
    screens = np.empty(len(pool))
    for start in range(0, len(pool), SCREENED_AT_ONCE):
        part = slice(start, start + SCREENED_AT_ONCE)
        rows = table.features.take(pool[part])
        predicted = table.pipeline.model.predict(rows, table.pipeline.clock.now)
        screens[part] = table.pipeline.screen(strategy, predicted, rows.examples)
    return screens


def _ranking(
    table: FittedTable, strategy: Strategy, pool: Ints, screens: Floats, breadth: int
) -> Iterator[tuple[int, float]]:
    picked: list[int] = []
    while len(pool):
        places, pending = shortlist(screens, breadth, table.rng), picked[-PENDING:]
        candidates = table.features.take(pool[places])
        examined = table.examine(candidates, strategy.needs | GEOMETRY, pending)
        spacing = _spacing(table, examined, pending)
        taken = []
        for pick, score in islice(
            best_first(strategy, examined, table.rng, spacing), PICKS_A_ROUND
        ):
            taken.append(places[pick])
            picked.append(int(pool[places[pick]]))
            yield picked[-1], score
        pool, screens = np.delete(pool, taken), np.delete(screens, taken)


def _spacing(table: FittedTable, examined: AcquisitionInput, pending: list[int]) -> Spacing:
    points, references = examined.points, examined.reference_points
    taken = table.examine(table.features.take(np.array(pending, np.intp)), GEOMETRY).points
    assert points is not None
    assert references is not None
    assert taken is not None
    return Spacing(points, taken, reach(references, CROWDED))


def _describe(table: FittedTable, scores: dict[int, float], reason: str) -> list[Pick]:
    rows = np.array(list(scores), np.intp)
    predictions = table.predict(rows).values
    falling = np.minimum.accumulate(np.nan_to_num(list(scores.values()), neginf=0))
    examples = (table.pipeline.encoder.redact(each) for each in table.features.take(rows).examples)
    columns = rows.tolist(), falling.tolist(), predictions, examples
    return [
        Pick(row, score, reason, prediction, example)
        for row, score, prediction, example in zip(*columns, strict=True)
    ]
