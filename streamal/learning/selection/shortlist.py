"""Examples as the selector sees them, and the best of the recent ones."""

from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from streamal.learning.arrays import Floats
from streamal.learning.features.encoder import Encoder
from streamal.messages import Example


@dataclass(slots=True)
class Candidate:
    id: str | None
    example: Example
    identity: Hashable
    seen_at: float
    screen: float
    """The strategy's cheap score."""
    position: int
    """The number of examples before this one."""
    earned: float
    """The credit that had been earned when it came."""
    lot: float = 0.0
    """A random number that breaks ties, whenever each of the tied examples came."""


@dataclass(slots=True)
class ScreenedBatch:
    """Examples that follow each other in the stream, with their cheap scores."""

    ids: Sequence[str | None]
    examples: Sequence[Example]
    times: Sequence[float]
    screens: Floats
    position: int
    """The number of examples before the first of these."""
    earned: float = 0.0
    """The credit that had been earned before the first of these."""
    gain: float = 0.0
    """The credit that each of these added."""

    def __len__(self) -> int:
        return len(self.screens)

    def part(self, start: int, size: int) -> "ScreenedBatch":
        cut = slice(start, start + size)
        columns = self.ids[cut], self.examples[cut], self.times[cut], self.screens[cut]
        return ScreenedBatch(*columns, self.position + start)

    def candidate(self, row: int, encoder: Encoder) -> Candidate:
        example = self.examples[row]
        return Candidate(
            self.ids[row],
            example,
            encoder.identity(example),
            self.times[row],
            float(self.screens[row]),
            self.position + row,
            self.earned + self.gain * (row + 1),
        )


class Shortlist:
    """Holds no two copies of an example. Ties break at random."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._ranked: list[Candidate] = []

    def __len__(self) -> int:
        return len(self._ranked)

    def best(self, count: int) -> list[Candidate]:
        return self._ranked[:count]

    def rescreen(self, screens: Floats) -> None:
        """Take a new cheap score for each candidate, in the order of `best`."""
        for candidate, screen in zip(self._ranked, screens.tolist(), strict=True):
            candidate.screen = screen
        self._ranked.sort(key=_rank)

    def keep(self, wanted: Callable[[Candidate], bool]) -> None:
        self._ranked = list(filter(wanted, self._ranked))

    def expire(self, position: int, earned: float) -> None:
        """Drop those that came both before this position and before so much was earned."""
        self._ranked = [c for c in self._ranked if c.position >= position or c.earned > earned]

    def offer(
        self, screens: Floats, capacity: int, candidate: Callable[[int], Candidate | None]
    ) -> None:
        """Admit the rows that rank within `capacity`. `candidate` builds one, or turns it down."""
        ranked = self._ranked
        least = ranked[capacity - 1].screen if len(ranked) >= capacity else -np.inf
        if not len(rows := (screens >= least).nonzero()[0]):
            return
        if len(rows) > 1:
            rows = self._rng.permutation(rows)
            rows = rows[np.argsort(-screens[rows])]
        held = {each.identity for each in ranked}
        admitted: list[Candidate] = []
        for row in rows.tolist():
            # Building one is slow, so stop where the list's own better entries would fill it.
            better = bisect_left(ranked, (-screens.item(row), -np.inf), key=_rank)
            if len(admitted) + better >= capacity:
                break
            if (new := candidate(row)) is not None and new.identity not in held:
                held.add(new.identity)
                admitted.append(new)
        for new in admitted:
            new.lot = self._rng.random()
            insort(ranked, new, key=_rank)
        del ranked[capacity:]


def _rank(candidate: Candidate) -> tuple[float, float]:
    return -candidate.screen, candidate.lot
