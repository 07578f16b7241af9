"""A batch of labels, in the one shape that every model takes, and a bounded sample of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from typing import Any

import numpy as np

from streamal.learning.arrays import Bools, Floats, Ints
from streamal.learning.features.matrix import FeatureMatrix

NEWEST_SHARE = 1 / 3
CLASS_FLOOR_SHARE = 0.05
"""This much of the room is split evenly among the classes, so that a rare one stays."""
_LOOSE_PARTS = 64


class Choice(IntEnum):
    """How an example came to be labelled. `sampling` turns that into its time and its weight."""

    SURPLUS = -1
    """Taught, and of a class that is taught beyond its share of the stream."""
    TAUGHT = 0
    """Nobody asked, so it may be there because of its label."""
    OUTCOME = 1
    """Asked about, but answered by an outcome, which perhaps only one class has."""
    PICKED = 2
    """Picked by a strategy, and answered whatever its class."""
    DRAWN = 3
    """Drawn at random, and answered whatever its class."""


@dataclass(frozen=True, slots=True)
class Labels:
    """Each array has one entry a label. None is ever changed, so threads may share them."""

    features: FeatureMatrix = field(default_factory=FeatureMatrix)
    targets: Floats = field(default_factory=lambda: np.empty((0, 1)))
    """Two-dimensional. A row holds a value, or the indexes of its classes and then -1."""
    weights: Floats = field(default_factory=lambda: np.empty(0))
    """Above 0 and at most 1: how far each label is trusted, against a person's."""
    times: Floats = field(default_factory=lambda: np.empty(0))
    """When each example happened, on the `Clock`."""
    delays: Floats = field(default_factory=lambda: np.empty(0))
    """How many other labels came while each was awaited. Its forecast goes without them."""
    choices: Ints = field(default_factory=lambda: np.empty(0, int))
    is_machine: Bools = field(default_factory=lambda: np.empty(0, bool))
    strata: Ints = field(default_factory=lambda: np.empty(0, int))
    """The class, or 0 throughout for a task that has not one a row. The model sets it."""
    lots: Floats = field(default_factory=lambda: np.empty(0))
    """The model's random number below 1 for each, so that every subsample picks the same ones."""

    @classmethod
    def of(cls, features: FeatureMatrix, targets: Floats, **columns: Any) -> "Labels":
        """A column may be given as one value. By default, people taught them at time 0."""
        empty, given = cls(), {"weights": 1} | columns
        arrays = (
            np.full(len(targets), given.get(name, 0), getattr(empty, name).dtype)
            for name in _COLUMNS[1:]
        )
        return cls(features, targets, *arrays)

    @classmethod
    def join(cls, parts: Sequence["Labels"]) -> "Labels":
        if len(parts) < 2:
            return parts[0] if parts else cls()
        features = join_with_examples([part.features for part in parts])
        columns = (np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS[1:])
        return cls(features, join_widening([part.targets for part in parts], -1), *columns)

    @property
    def from_stream(self) -> Bools:
        """Only such labels tell of drift, or of how well the stream is predicted."""
        return self.choices > Choice.TAUGHT

    @property
    def is_surplus(self) -> Bools:
        return np.asarray(self.choices == Choice.SURPLUS)

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: Ints | slice) -> "Labels":
        return Labels(self.features.take(rows), *(getattr(self, name)[rows] for name in _COLUMNS))

    def where(self, holds: Bools) -> "Labels":
        return self if holds.all() else self[np.flatnonzero(holds)]

    def since(self, change_point: float) -> "Labels":
        """Also those of a class that has not come again to contradict them."""
        holds = self.times >= change_point
        return self.where(holds | ~np.isin(self.strata, self.strata[holds]))

    def choose(self, count: int, newest_share: float = NEWEST_SHARE) -> Ints:
        """The places of `count` labels, in order: the newest, some of each class, and any."""
        sizes = np.unique(self.strata, return_counts=True)[1]
        place_in_class = np.arange(len(self)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        is_spared = np.zeros(len(self), bool)
        floor = np.ceil(CLASS_FLOOR_SHARE * count / len(sizes))
        is_spared[np.lexsort((self.lots, self.strata))] = place_in_class < floor
        by_time = np.lexsort((-self.lots, self.from_stream, self.times))
        is_spared[by_time[len(self) - int(newest_share * count) :]] = True
        return np.sort(np.lexsort((self.lots / self.weights, ~is_spared))[:count])


_COLUMNS = [each.name for each in fields(Labels)][1:]


def join_with_examples(parts: Sequence[FeatureMatrix]) -> FeatureMatrix:
    """The examples stay, if every part has them."""
    joined, examples = FeatureMatrix.join(parts), [each for part in parts for each in part.examples]
    return replace(joined, examples=examples) if len(examples) == len(joined) else joined


def join_widening(parts: Sequence[Floats], missing: float = 0) -> Floats:
    """Stack arrays, of which the narrower lack their last columns."""
    joined = np.full((sum(map(len, parts)), max(part.shape[1] for part in parts)), 1.0 * missing)
    start = 0
    for part in parts:
        joined[start : start + len(part), : part.shape[1]] = part
        start += len(part)
    return joined


class LabelSample:
    """Keeps every label up to about `size` of them, or `megabytes`, and a choice after that."""

    def __init__(self, size: int, megabytes: float = np.inf) -> None:
        self._size, self._room = size, megabytes * 2**20
        self._blocks: list[Labels] = []
        self._loose: list[Labels] = []
        self._held = self._tokens = self._row_bytes = 0
        self.total = 0
        """How many labels have ever been added."""

    @property
    def parts(self) -> list[Labels]:
        """For a caller that would rather join them on another thread."""
        return self._blocks + self._loose

    @property
    def labels(self) -> Labels:
        self._blocks, self._loose = [Labels.join(self.parts)], []
        return self._blocks[0]

    def add(self, labels: Labels, weigh: Callable[[Labels], Labels] = lambda each: each) -> None:
        """If some must go, those that `weigh` finds light are the likeliest to."""
        self._loose.append(labels)
        if len(self._loose) > _LOOSE_PARTS:
            self._blocks.append(Labels.join(self._loose))
            self._loose = []
        self.total += len(labels)
        self._held += len(labels)
        self._tokens += _tokens_in(labels)
        # When the parts are joined, every row becomes as wide as the widest.
        numbers, categories, _, embeddings = labels.features.widths
        vectors = 4 * embeddings + 2 * labels.features.layer_width
        self._row_bytes = max(self._row_bytes, 8 * (numbers + categories) + vectors)
        size = self._held * self._row_bytes + 8 * self._tokens
        if (fullness := max(self._held / self._size, size / self._room)) > 1.1:
            self._keep(int(self._held / fullness), weigh)

    def _keep(self, count: int, weigh: Callable[[Labels], Labels]) -> None:
        """Choose among the labels before joining their features, as all may not fit in memory."""
        parts = self.parts
        plain = Labels.join([replace(part, features=FeatureMatrix()) for part in parts])
        is_kept = np.isin(np.arange(len(plain)), weigh(plain).choose(count))
        marks = np.split(is_kept, np.cumsum(list(map(len, parts)))[:-1])
        kept = Labels.join([part.where(each) for part, each in zip(parts, marks, strict=True)])
        self._blocks, self._loose = [kept], []
        self._held, self._tokens = len(kept), _tokens_in(kept)


def _tokens_in(labels: Labels) -> int:
    return 0 if labels.features.tokens is None else int(labels.features.tokens.nnz)
