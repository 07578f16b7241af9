"""A user's function from a batch of one field's values to vectors."""

import logging
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamal.errors import SettingsError
from streamal.learning.arrays import Floats
from streamal.learning.features.embeddings import RecentVectors
from streamal.learning.features.model_folder import first_line
from streamal.learning.features.values import fingerprint, is_blank
from streamal.learning.imports import load_named

BATCH = 32
MAX_WIDTH = 8192
MAX_ELEMENT = 1e12
"""Sums of the squares of larger ones would overflow."""
_FAILED = np.empty(0, np.float32)

logger = logging.getLogger(__name__)


class FieldEncoder:
    """Threads may share one. The function is called by one at a time."""

    def __init__(self, field: str, path: str) -> None:
        self.field, self.path = field, path
        self._function = load_named(path, f"the encoder of {field},")
        if not callable(self._function):
            raise SettingsError(f"{path}, the encoder of {field}, is not a function")
        self._recent = RecentVectors()
        self._calling = threading.Lock()
        self.width: int | None = None
        """The length of the first vector that the function gave. Later ones must match it."""
        self.failures = 0
        self.last_failure = ""

    def __reduce__(self) -> tuple[Any, ...]:
        return FieldEncoder, (self.field, self.path), {"width": self.width}

    def embed(self, values: Sequence[Any]) -> Floats:
        """Zeros for a blank value, and for one on which the function fails."""
        rows = [row for row, value in enumerate(values) if not is_blank(value)]
        present = [values[row] for row in rows]
        found = self._recent.get(list(map(fingerprint, present)), present, self._compute)
        vectors = np.zeros((len(values), self.width or 0), np.float32)
        for row, vector in zip(rows, found, strict=True):
            vectors[row, : len(vector)] = vector
        return vectors

    def _compute(self, values: list[Any]) -> list[Floats]:
        vectors = []
        for start in range(0, len(values), BATCH):
            with self._calling:
                vectors += self._isolating_failures(values[start : start + BATCH])
        return vectors

    def _isolating_failures(self, values: list[Any]) -> list[Floats]:
        """A batch that fails is halved, until the value at fault is alone."""
        try:
            return self._call(values)
        except Exception as error:  # the user's code may raise anything
            if len(values) == 1:
                self._note_failure(error)
                return [_FAILED]
        half = len(values) // 2
        return self._isolating_failures(values[:half]) + self._isolating_failures(values[half:])

    def _call(self, values: list[Any]) -> list[Floats]:
        vectors = np.asarray(self._function(list(values)), np.float64)
        if vectors.ndim != 2 or len(vectors) != len(values):
            raise ValueError(f"it gave the shape {vectors.shape}, and not one vector a value")
        width = vectors.shape[1]
        if width != (self.width or width) or not 0 < width <= MAX_WIDTH:
            raise ValueError(f"it gave {width} numbers, not {self.width or f'1 to {MAX_WIDTH}'}")
        if not (np.abs(vectors) <= MAX_ELEMENT).all():
            raise ValueError(f"it gave NaN, or a number beyond ±{MAX_ELEMENT:g}")
        self.width = width
        return [vector.astype(np.float32) for vector in vectors]

    def _note_failure(self, error: Exception) -> None:
        self.failures += 1
        self.last_failure = f"{type(error).__name__}: {first_line(error):.200}"
        if self.failures & (self.failures - 1) == 0:  # ever more seldom
            message = "the encoder of %s has failed on %d values, lately with %s"
            logger.warning(message, self.field, self.failures, self.last_failure)
