"""The labels that the model keeps, from which its posterior can be built again."""

import numpy as np

from streamal.learning.arrays import Floats, Ints
from streamal.learning.sample import Rows


class Archive:
    """At most about `size` labels: the newest, some of every class, and an even sample."""

    def __init__(self, size: int, regression: bool, rng: np.random.Generator) -> None:
        self._size, self._regression, self._rng = size, regression, rng
        self._parts: list[Rows] = []
        self.targets: Floats = np.empty(0)
        self.ticks: Floats = np.empty(0)
        self._lots: Floats = np.empty(0)
        self.total = 0

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def rows(self) -> Rows:
        self._parts = [Rows.join(self._parts)]
        return self._parts[0]

    def add(self, rows: Rows, targets: Floats, ticks: Floats) -> None:
        self._parts.append(rows.take(np.arange(len(rows))))
        self.targets = np.concatenate([self.targets, targets])
        self.ticks = np.concatenate([self.ticks, ticks])
        self._lots = np.concatenate([self._lots, self._rng.random(len(rows))])
        self.total += len(rows)
        if len(self) > 1.05 * self._size:
            kept = self.choose(self._size, self._lots)
            self._parts = [self.rows.take(kept)]
            self.targets, self.ticks = self.targets[kept], self.ticks[kept]
            self._lots = self._lots[kept]

    def choose(self, count: int, worth: Floats) -> Ints:
        """The places of `count` labels, in order: the newest, some of each class, then by worth."""
        rank = np.ones(len(self))
        if not self._regression:
            _, classes, sizes = np.unique(self.targets, return_inverse=True, return_counts=True)
            order = np.lexsort((-worth, classes))
            place_in_class = np.arange(len(self)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
            rank[order[place_in_class < max(count // 20 // len(sizes), 2)]] = 0
        rank[np.argsort(self.ticks, kind="stable")[-(count // 3) :]] = 0
        return np.sort(np.lexsort((-worth, rank))[:count])
