"""Noticing that the stream has changed, with River's ADWIN."""

import math
from collections import Counter, deque
from collections.abc import Collection
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field
from river.drift import ADWIN

from streamal.learning.arrays import Floats
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.tasks import Task
from streamal.messages import Time

STRIDE, MOST_A_BATCH = 4, 16
"""One example in `STRIDE` is watched, and at most `MOST_A_BATCH` of one batch."""
MOST_COLUMNS = 64
BASELINE = 100
"""The watched rows from which each column's median is taken."""
TYPICAL_OF = 500
"""The audit items over which the typical score is averaged."""
_TEXT = "(text)"

DriftSource = Literal["errors", "inputs"]


class DriftEvent(BaseModel):
    at: Time
    source: DriftSource = Field(description="Audited errors have risen, or the inputs have moved")
    fields: list[str] = []


class DriftReport(BaseModel):
    errors: int = Field(description="Drifts in audited errors since the start")
    inputs: int = Field(description="Drifts in the inputs since the start")
    latest: list[DriftEvent] = Field(description="Oldest first")


class Drift:
    """Watches audited errors, and how often each input lies above its median."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._counts: Counter[DriftSource] = Counter()
        self._events: deque[DriftEvent] = deque(maxlen=20)
        self._errors = ADWIN(delta=0.05, clock=4)  # audits are few, so look at them often
        self._typical_score, self._audits = 0.0, 0
        self._skip = 0
        self._names: tuple[str, ...] = ()
        self._restart()

    def _restart(self) -> None:
        self._baseline: list[list[float]] = []
        self._levels: list[list[float]] = []
        self._detectors: list[ADWIN] = []
        self._medians: Floats = np.empty(0)

    def forget(self, fields: Collection[str]) -> None:
        """Let go of the rows that it holds, and of any field that is not among these."""
        if self._baseline or not set(self._names) <= {*fields, _TEXT}:
            self._names = ()
            self._restart()

    def report(self) -> DriftReport:
        counts = self._counts
        return DriftReport(errors=counts["errors"], inputs=counts["inputs"], latest=[*self._events])

    def note_score(self, score: float, now: float) -> None:
        """Take an audit item's score, as the task gives it."""
        self._audits += 1
        self._typical_score += (score - self._typical_score) / min(self._audits, TYPICAL_OF)
        before = self._errors.estimation
        self._errors.update(self._task.loss(score, self._typical_score))
        if self._errors.drift_detected and self._errors.estimation > before:
            self._record(DriftEvent(at=now, source="errors"))

    def note_inputs(self, features: FeatureMatrix, now: float) -> None:
        first, self._skip = self._skip, (self._skip - len(features)) % STRIDE
        if first >= len(features):
            return
        step = max(STRIDE, math.ceil(len(features) / MOST_A_BATCH))
        names, rows = _columns(features, slice(first, None, step))
        if names != self._names:
            self._names = names
            self._restart()
        if not self._detectors:
            self._baseline += rows.tolist()
            if len(self._baseline) >= BASELINE:
                self._medians = np.median(np.nan_to_num(self._baseline), axis=0)
                self._detectors = [ADWIN(delta=0.002 / len(names)) for _ in names]
                self._baseline = []
            return
        # A missing value gets a level of its own, so that a field which vanishes is noticed.
        levels = np.where(np.isnan(rows), -0.5, (np.sign(rows - self._medians) + 1) / 2)
        self._levels += levels.tolist()
        if len(self._levels) >= MOST_A_BATCH:
            self._test(now)

    def _test(self, now: float) -> None:
        columns, self._levels = zip(*self._levels, strict=True), []
        moved = []
        for name, detector, levels in zip(self._names, self._detectors, columns, strict=True):
            for level in levels:
                detector.update(level)
                if detector.drift_detected:
                    moved.append(name)
                    break
        if moved:
            self._record(DriftEvent(at=now, source="inputs", fields=moved))
            self._restart()

    def _record(self, event: DriftEvent) -> None:
        self._counts[event.source] += 1
        self._events.append(event)


def _columns(features: FeatureMatrix, rows: slice) -> tuple[tuple[str, ...], Floats]:
    """Numbers as they are, categories by their hashes, and text by sums over its halves."""
    names = features.number_names + features.category_names
    hashes = features.categories[rows]
    columns = [features.numbers[rows], np.where(hashes == 0, np.nan, hashes % 65521)]
    text = features.embeddings if features.embeddings is not None else features.tokens
    if text is not None:
        half = text.shape[1] // 2
        sample = text[rows]
        columns += [
            side.sum(axis=1).reshape(-1, 1) for side in (sample[:, :half], sample[:, half:])
        ]
        names += (_TEXT, _TEXT)
    step = max(math.ceil(len(names) / MOST_COLUMNS), 1)
    return names[::step], np.hstack(columns)[:, ::step]
