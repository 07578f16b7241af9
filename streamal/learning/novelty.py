"""How unlike the labelled examples a row is, and the doubt that follows from that.

A row's distance is the geometric mean of those to its three nearest labelled rows. Its novelty is
0 for a copy of one, 0.1 at the median distance of ordinary rows, and 0.5 where their last tenth
begins. Calibration cannot stand in for this, as no label speaks of a kind of row that has none.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from streamal.learning.arrays import Bools, Floats, Ints, State
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.paths import value_at
from streamal.learning.features.reservoir import Reservoir
from streamal.learning.features.values import is_blank
from streamal.learning.likeness import COPY, LESSER, Metric, Points, Vectors, nearest
from streamal.learning.models.state import from_state, to_state
from streamal.learning.threads import one_thread

NEIGHBOURS = 3
MOST_LABELS, NEWEST_LABELS = 2048, 512
PROBES = 256
"""So many labelled rows, and as many of the stream, show what distances are ordinary."""
GROWTH = 0.15
"""Those are measured again when the labels have grown by this share."""
SHARES_OVER, FEW_ROWS = 1000, 20
"""The class shares are those of about so many rows, and the labels' count for so many."""
MILD_DOUBT = 0.15
"""The chance that a text in the last tenth is of no kind that the model knows."""


def _distances(rows: Vectors, points: Sequence[Points], *, copies: bool = True) -> Floats:
    squares = nearest(rows, points, NEIGHBOURS, copies=copies)[1]
    squares = np.where(np.isinf(squares), squares[:, :1], squares)
    return np.asarray(np.where(squares < COPY, 0, squares).prod(axis=1) ** (1 / NEIGHBOURS))


@dataclass(frozen=True)
class Neighbours:
    """The labelled rows, and the distances from them that are ordinary."""

    metric: Metric
    points: tuple[Points, ...]
    median: float
    edge: float
    """The distance that a tenth of ordinary rows exceed."""
    far: float
    """The distance that one labelled row in fifty has from the others."""
    text_leads: bool
    """Whether the text says more about the label than the other fields do."""

    @classmethod
    def fit(cls, rows: FeatureMatrix, targets: Floats, stream: FeatureMatrix) -> "Neighbours":
        """Picked labels lie further apart than the stream does, and a stream may hold new kinds
        already. Either would make novel rows look ordinary, so the nearer of the two counts."""
        probes = np.unique(np.linspace(0, len(rows) - 1, PROBES).astype(np.intp))

        def error(text_share: float) -> float:
            metric = Metric.fit(rows, text_share)
            places, _ = nearest(metric(rows.take(probes)), [Points.of(metric(rows))], 4)
            is_other = places != probes[:, None]
            return float(np.abs(targets[places] - targets[probes, None])[is_other].mean())

        is_mixed = any(rows.widths[:2]) and any(rows.widths[2:]) and len(rows) > 1
        text_leads = error(1) <= error(0) if is_mixed else any(rows.widths[2:])
        metric = Metric.fit(rows, 1 - LESSER if text_leads else LESSER)
        points = (Points.of(metric(rows)),)
        samples = [rows.take(probes), stream][: 1 + (len(stream) >= PROBES // 4)]
        found = [_distances(metric(each), points, copies=False) for each in samples]
        levels = [np.quantile(np.nan_to_num(each, posinf=1), [0.5, 0.9, 0.98]) for each in found]
        median, edge, _ = np.min(levels, axis=0).tolist()
        return cls(metric, points, median, edge, float(levels[0][2]), text_leads)

    def novelty(self, distances: Floats) -> Floats:
        power = np.log(9) / np.log(max(self.edge / self.median, 1.1))
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(1 / (1 + (self.edge / distances) ** power))

    def doubt(self, distances: Floats) -> Floats:
        """The chance that the labels say nothing of a text. It is 1 halfway to an unrelated one."""
        far = min(self.far, 0.9)
        mild = MILD_DOUBT * np.clip(10 * (self.novelty(distances) - 0.45), 0, 1)
        return np.asarray(np.clip(2 * (distances - far) / (1 - far), mild, 1))


@dataclass(frozen=True)
class _Sample:
    """The arguments of `Neighbours.fit`, which runs only if somebody needs its result."""

    rows: FeatureMatrix
    targets: Floats
    stream: FeatureMatrix

    @cached_property
    def fitted(self) -> Neighbours:
        return Neighbours.fit(self.rows, self.targets, self.stream)


@dataclass(frozen=True)
class _Extended:
    """A sample, and the labelled rows that have come since."""

    sample: _Sample
    newer: FeatureMatrix

    @cached_property
    def fitted(self) -> Neighbours:
        base = self.sample.fitted
        newer = [Points.of(base.metric(self.newer))] if len(self.newer) else []
        return replace(base, points=(*base.points, *newer))


@dataclass(frozen=True)
class Novelty:
    """What the labels covered at one moment. It never changes, so threads may share it."""

    base: Neighbours | _Extended | None = None
    """None until there is a label."""
    shares: Floats = field(default_factory=lambda: np.empty(0))
    """(classes,). In the stream or, until that has been seen, in the labels."""
    labels: Floats = field(default_factory=lambda: np.empty(0))
    """(classes,). How many each has."""
    doubts_text: bool = False
    knows_blank: bool = False
    """Whether a row with no field at all has been labelled."""
    prior_field: str | None = None
    """The user's own model may well know the rows that no label here covers."""
    ids: Sequence[str] = ()
    """Of the labelled rows. A saved model has none."""

    @property
    def neighbours(self) -> Neighbours:
        assert self.base is not None
        return self.base.fitted if isinstance(self.base, _Extended) else self.base

    @property
    def tempers_text(self) -> bool:
        return self.doubts_text and self.neighbours.text_leads

    @one_thread
    def __call__(self, rows: FeatureMatrix) -> Floats:
        return self.neighbours.novelty(self._distances(rows)) if self.base else np.ones(len(rows))

    @one_thread
    def nearest(self, row: FeatureMatrix, count: int) -> dict[str, float]:
        """The ids of the labelled rows nearest to one row, with their likeness from 0 to 1."""
        if not (count := min(count, len(self.ids))):
            return {}
        (places,), (squares,) = nearest(self.neighbours.metric(row), self.neighbours.points, count)
        return {self.ids[at]: max(1 - each, 0) for at, each in zip(places, squares, strict=True)}

    def temper(
        self, distribution: PredictiveDistribution, rows: FeatureMatrix
    ) -> tuple[PredictiveDistribution, Callable[[], Floats]]:
        """Move the probabilities of unfamiliar texts, and of blank rows, towards the class shares.

        A table's far rows are left alone, as they are often its surest. So is a row that a prior
        puts in a class with no label. The function gives the rows' novelty.
        """
        novelty, found = partial(self, rows), distribution.probabilities
        if found is None or not (found.size and self.base):
            return distribution, novelty
        if self.tempers_text:
            distances = self._distances(rows)
            doubt = self.neighbours.doubt(distances)
            novelty = partial(self.neighbours.novelty, distances)
        elif not (doubt := _is_blank(rows) * float(not self.knows_blank)).any():
            return distribution, novelty
        if self.prior_field and rows.examples:
            for row in np.flatnonzero(doubt).tolist():
                doubt[row] *= is_blank(value_at(rows.examples[row], self.prior_field))
        shares, labels = _stacked(self.shares[None], self.labels[None], found[:0])
        doubt = doubt * ((labels[found.argmax(axis=1)] > 0) | _is_blank(rows))
        tempered = found + doubt[:, None] * (shares - found)
        return replace(distribution, probabilities=tempered), novelty

    def export(self) -> State:
        names = ("shares", "labels", "doubts_text", "knows_blank", "prior_field")
        facts = {name: getattr(self, name) for name in names}
        return {"base": self.base and to_state(self.neighbours), **facts}

    @classmethod
    def restore(cls, state: State) -> "Novelty":
        base = from_state(Neighbours, state["base"]) if state["base"] else None
        shares, labels = (np.array(state[name], float) for name in ("shares", "labels"))
        flags = bool(state["doubts_text"]), bool(state["knows_blank"])
        return cls(base, shares, labels, *flags, state["prior_field"])

    def _distances(self, rows: FeatureMatrix) -> Floats:
        distances = _distances(self.neighbours.metric(rows), self.neighbours.points)
        return distances if self.knows_blank else np.where(_is_blank(rows), np.inf, distances)


class NoveltyTrainer:
    """Keeps a bounded sample of the labelled rows: the newest, and as many of each class."""

    def __init__(self, seed: int, prior_field: str | None = None) -> None:
        self.current = Novelty(prior_field=prior_field)
        self._rng = np.random.default_rng([seed, 2])
        self._stream, self._admitted = Reservoir(PROBES, self._rng.spawn(1)[0]), 0
        self._sample = _Sample(FeatureMatrix(), np.empty((0, 0)), FeatureMatrix())
        self._newer, self._lots, self._rows, self._labels = FeatureMatrix(), np.empty(0), 0.0, 0
        self._targets: Floats = np.empty((0, 0))
        self._predicted: Floats = np.empty(0)
        self._unnoted: list[Floats] = []
        """Single rows are gathered, as an update is slow beside their prediction."""

    def observe(self, rows: FeatureMatrix) -> None:
        """See unlabeled rows."""
        self._stream.add(rows)
        if self.current.base and self._stream.admitted - self._admitted > PROBES / 2:
            self._resample()

    def note_probabilities(self, probabilities: Floats | None) -> None:
        """Picked labels overstate a rare class, so the shares follow the stream's predictions."""
        if probabilities is not None and probabilities.size and self.current.base:
            self._unnoted.append(probabilities)
        if sum(map(len, self._unnoted)) >= FEW_ROWS:
            shares, self._unnoted = _stacked(*self._unnoted), []
            if np.isfinite(totals := np.ones((1, len(shares))) @ shares).all():
                fading = np.exp(-len(shares) / SHARES_OVER)
                self._predicted = _stacked(self._predicted[None] * fading, totals).sum(axis=0)
                self._rows = self._rows * fading + len(shares)
                self._update()

    def learn(self, ids: Sequence[str], rows: FeatureMatrix, targets: Floats) -> None:
        """`targets` has a column for each class, or one of values."""
        self._newer, old = FeatureMatrix.join([self._newer, rows]), self.current
        self._targets, self._labels = _stacked(self._targets, targets), self._labels + len(rows)
        self._update(
            base=_Extended(self._sample, self._newer),
            labels=_stacked(old.labels[None], targets).sum(axis=0),
            doubts_text=not old.prior_field and (old.doubts_text or any(rows.widths[2:])),
            knows_blank=old.knows_blank or bool(_is_blank(rows).any()),
            ids=[*old.ids, *ids],
        )
        is_wider = np.greater(self._newer.widths, self._sample.rows.widths).any()
        if is_wider or len(self._newer) > GROWTH * len(self._sample.rows):
            self._resample()

    def _update(self, **changes: Any) -> None:
        labels = changes.get("labels", self.current.labels)
        totals = _stacked(self._predicted[None], labels[None] * FEW_ROWS / self._labels).sum(axis=0)
        self.current = replace(self.current, shares=totals / (self._rows + FEW_ROWS), **changes)

    def _resample(self) -> None:
        rows = FeatureMatrix.join([self._sample.rows, self._newer])
        targets = _stacked(self._sample.targets, self._targets)
        self._lots = np.r_[self._lots, self._rng.random(len(self._newer))]
        kept, self._admitted = self._kept(targets), self._stream.admitted
        self._sample = _Sample(rows.take(kept), targets[kept], self._stream.rows)
        self._newer, self._targets, self._lots = FeatureMatrix(), targets[:0], self._lots[kept]
        ids = [self.current.ids[at] for at in kept]
        self._update(base=_Extended(self._sample, self._newer), ids=ids)

    def _kept(self, targets: Floats) -> Ints:
        classes = np.c_[np.zeros(len(targets)), targets > 0].argmax(axis=1)
        order = np.lexsort((self._lots, classes))
        place_in_class = np.empty(len(order))
        place_in_class[order] = np.arange(len(order)) - classes[order].searchsorted(classes[order])
        place_in_class[-NEWEST_LABELS:] = -1
        return np.sort(np.argsort(place_in_class, kind="stable")[:MOST_LABELS])


def _stacked(*tables: Floats) -> Floats:
    """Classes are discovered over time, so earlier rows may have fewer columns."""
    stacked = np.zeros((sum(map(len, tables)), max(each.shape[1] for each in tables)))
    start = 0
    for each in tables:
        stacked[start : start + len(each), : each.shape[1]] = each
        start += len(each)
    return stacked


def _is_blank(rows: FeatureMatrix) -> Bools:
    blank = np.asarray(np.isnan(rows.numbers[:, :1]).all(axis=1))
    if rows.tokens is not None:
        blank &= np.diff(rows.tokens.indptr) == 0
    if blank.any():
        blank &= np.isnan(rows.numbers).all(axis=1) & ~rows.categories.any(axis=1)
        blank &= True if rows.embeddings is None else ~rows.embeddings.any(axis=1)
    return blank
