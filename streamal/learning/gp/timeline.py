"""Two corrections to the labels' ticks, for orders in which fading would do harm."""

import numpy as np

from streamal.learning.arrays import Floats

SHORTEST_RUN, SHORTEST_STRETCH = 3, 20
FAINT = 4.0
"""A class whose labels have faded to the worth of fewer than this is about to be forgotten."""
RENEWED, RENEWED_AGE = 8, 0.2
"""So many of its labels then count as no older than this share of an era."""


def without_sorting(ticks: Floats, classes: Floats) -> Floats:
    """Give one tick to each stretch that is sorted by class, as taught files often are.

    Otherwise time would explain those labels, and the last class would be predicted for all.
    """
    order = np.argsort(ticks, kind="stable")
    classes, ticks = classes[order], ticks.copy()
    starts = np.flatnonzero(np.diff(classes, prepend=-1)).tolist()
    first, seen = 0, set[float]()
    for start, stop in zip(starts, [*starts[1:], len(order)][: len(starts)], strict=True):
        if stop - start < SHORTEST_RUN:
            first, seen = stop, set()
            continue
        if classes[start] in seen:
            first, seen = start, set()
        seen.add(classes[start])
        if len(seen) > 1 and stop - first >= SHORTEST_STRETCH:
            ticks[order[first:stop]] = ticks[order[stop - 1]]
    return ticks


def with_rare_classes_renewed(ticks: Floats, classes: Floats, era: float) -> Floats:
    """Bring forward the last labels of classes that have not come for long. Ticks are in order."""
    now, ticks = ticks.max(initial=0), ticks.copy()
    worth = np.bincount(classes.astype(np.intp), np.exp((ticks - now) / era))
    for faint in np.flatnonzero(worth < FAINT):
        last = np.flatnonzero(classes == faint)[-RENEWED:]
        ticks[last] = np.maximum(ticks[last], now - RENEWED_AGE * era)
    return ticks
