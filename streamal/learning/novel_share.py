"""The share of the stream that is of no known kind, and an alert for when new kinds appear.

That share alone makes a poor alert: it moves with every label, and the first labels of a new kind
hide the rest. So the alert counts the latest examples whose nearest neighbours are all among the
latest too, which chance hardly ever brings about (as in Schilling's two-sample test, 1986).
"""

import math
from collections import deque
from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np
from pydantic import BaseModel, Field

from streamal.learning.arrays import Bools
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.labels.ids import base_id
from streamal.learning.likeness import Metric, Points, nearest
from streamal.learning.novelty import Novelty
from streamal.learning.predictions import Predictions
from streamal.learning.threads import one_thread

NOVEL = 0.7
"""Above this novelty an example counts as novel."""
WINDOW, GAP, PAST, STEP = 500, 500, 2000, 100
"""The latest rows, those before them, those that they are compared with, and rows a test."""
KEPT = WINDOW + GAP + PAST
BY_CHANCE, EMERGING = 0.004, 0.015
"""The share of a steady stream that may look emerging, and the share that raises the alert."""

Ids = Sequence[str | None]


class NoveltyReport(BaseModel):
    """Of this replica's latest 500 examples."""

    share: float = Field(description="Those that are novel, or likely to fit no class")
    emerging: float = Field(description="Those that are like each other and like no earlier ones")
    is_rising: bool = Field(description="Whether that shows a new kind of example")
    alerts: int = Field(description="How often that has begun, since the start")


def are_new(predictions: Predictions) -> Bools:
    novelty = predictions.novelty
    return predictions.fits_no_class | (False if novelty is None else novelty > NOVEL)


class NovelShare:
    """The stream only leaves its rows here. Whoever wants the figures has them worked out."""

    def __init__(self) -> None:
        self.report: NoveltyReport | None = None
        self._parts: deque[tuple[Ids, FeatureMatrix]] = deque()
        self._unfit: deque[bool] = deque(maxlen=WINDOW)
        self._count, self._untested, self._revision = 0, 0, -1
        self._earlier: deque[float] = deque([0.0], maxlen=50)

    def observe(self, predictions: Predictions, rows: FeatureMatrix, revision: int) -> None:
        """`revision` is the encoder's. Rows of different ones cannot be compared."""
        if revision != self._revision:
            self._parts, self._count, self._untested, self._revision = deque(), 0, 0, revision
        self._unfit.extend(predictions.fits_no_class[-WINDOW:].tolist())
        rows = rows.bare().take(slice(-KEPT, None)) if len(rows) > KEPT else rows.bare()
        self._parts.append((predictions.ids[-KEPT:], rows))
        self._count, self._untested = self._count + len(rows), self._untested + len(rows)
        while self._count - len(self._parts[0][1]) >= KEPT:
            self._count -= len(self._parts.popleft()[1])

    def forget(self, ids: Collection[str], revision: int) -> None:
        """Rows with no id go too, and all of an earlier revision, whose columns may name it."""
        gone, is_current = {None, *ids, *map(base_id, ids)}, revision == self._revision
        self._keep(lambda id: is_current and id not in gone)

    def due_test(self, novelty: Novelty, revision: int) -> Callable[[], None] | None:
        """Slow work that updates `report`. One at a time may run while the stream goes on."""
        if self._untested < STEP or novelty.base is None or revision != self._revision:
            return None
        self._untested = 0
        return partial(self._test, self._keep(lambda _: True), np.array(self._unfit), novelty)

    def _keep(self, is_wanted: Callable[[str | None], bool]) -> FeatureMatrix:
        """Join the latest of the wanted rows into one part, and give that."""
        ids = [id for some, _ in self._parts for id in some]
        places = np.flatnonzero(list(map(is_wanted, ids)))[-KEPT:]
        rows = FeatureMatrix()
        if len(places):
            rows = FeatureMatrix.join([each for _, each in self._parts]).take(places)
        self._parts = deque([([ids[at] for at in places], rows)])
        self._count, self._untested = len(rows), min(self._untested, len(rows))
        return rows

    @one_thread
    def _test(self, rows: FeatureMatrix, unfit: Bools, novelty: Novelty) -> None:
        latest = rows.take(slice(-WINDOW, None))
        share = np.mean((novelty(latest) > NOVEL) | unfit[-len(latest) :])
        emerging = _emerging(rows, novelty.neighbours.metric) if len(rows) >= 2 * WINDOW else 0.0
        was_rising, alerts = (self.report.is_rising, self.report.alerts) if self.report else (0, 0)
        # In a stream that always drifts, the latest rows are always alike.
        bar = max(EMERGING / (2 if was_rising else 1), 3 * float(np.median(self._earlier)))
        self._earlier.append(emerging)
        alerts += emerging > bar and not was_rising
        self.report = NoveltyReport(
            share=share, emerging=emerging, is_rising=emerging > bar, alerts=alerts
        )


def _emerging(rows: FeatureMatrix, metric: Metric) -> float:
    """A new kind's first rows would hide its later ones, so a gap lies before the window."""
    past = rows.take(slice(min(max(len(rows) - WINDOW - GAP, WINDOW), PAST)))
    count = math.ceil(math.log(BY_CHANCE, WINDOW / (WINDOW + len(past))))
    latest = metric(rows.take(slice(-WINDOW, None)))
    places, _ = nearest(latest, [Points.of(metric(past)), Points.of(latest)], count + 1)
    return float(np.mean((places >= len(past)).all(axis=1)))  # a row is among its own nearest
