"""Distances between rows of any kind, which need no model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array

from streamal.learning.arrays import Floats, Ints
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.scaling import Scale, TokenSketch, unit_rows

TOKEN_WIDTH = 2048
LESSER = 0.2
"""The weight of n-grams beside embeddings, and of the text or the table, whichever says less."""
WIDTH = 0.4
"""A group may be this much of the way from as tight as a class to as loose as two."""
COPY = 1e-5
"""Rows within this squared distance differ only by rounding."""
_BLOCK = 256


class Vectors(NamedTuple):
    """Rows as points. Unrelated rows lie at a squared distance of about 1."""

    dense: Floats
    tokens: csr_array
    squares: Floats


@dataclass(frozen=True)
class Metric:
    scale: Scale
    tokens: TokenSketch | None
    table_weight: float
    text_weight: float

    @classmethod
    def fit(cls, rows: FeatureMatrix, text_share: float = 0.5) -> "Metric":
        """Where rows have both a table's fields and text, the text counts for `text_share`."""
        scale = Scale.fit(rows, 0)
        tokens = None if rows.tokens is None else TokenSketch.fit(rows.tokens, TOKEN_WIDTH, False)
        table = replace(scale, embedding_width=0)(rows)
        has_text = bool(tokens or scale.embedding_width)
        share = text_share if has_text and table.size else float(has_text)
        variance = max(float(table.var(axis=0).sum()), 0.5) if table.size else 1
        return cls(scale, tokens, (1 - share) / variance / 2, share / 2)

    def __call__(self, rows: FeatureMatrix) -> Vectors:
        scale = self.scale
        known = scale.indicators(rows)
        present = np.count_nonzero(rows.categories_to(len(scale.indicators.values)), axis=1)
        unseen = np.sqrt(present - known.sum(axis=1))  # as far from each value as they are apart
        parts = [np.c_[scale.numbers(rows), known, unseen] * self.table_weight**0.5]
        tokens = self.tokens.sparse(rows) if self.tokens else csr_array((len(rows), 0), dtype="f4")
        if self.text_weight:
            share = (LESSER if scale.embedding_width else 1) * bool(self.tokens)
            embeddings = unit_rows(rows.embeddings_to(scale.embedding_width).copy())
            is_blank = (np.diff(tokens.indptr) == 0) & ~embeddings.any(axis=1)
            parts.append(np.c_[embeddings * (1 - share) ** 0.5, is_blank] * self.text_weight**0.5)
            tokens.data *= (share * self.text_weight) ** 0.5
        dense = np.concatenate(parts, axis=1, dtype=np.float32)
        squares = np.einsum("ij,ij->i", dense, dense)
        return Vectors(
            dense, tokens, squares + tokens.power(2).sum(axis=1) if tokens.nnz else squares
        )


@dataclass(frozen=True)
class Points:
    """Rows that others are compared with, a column each."""

    dense: Floats
    """Twice the coordinates, and then minus the squared length."""
    tokens: Floats

    @classmethod
    def of(cls, rows: Vectors) -> "Points":
        dense = np.vstack([2 * rows.dense.T, -rows.squares], dtype=np.float32)
        return cls(dense, (2 * rows.tokens.T).toarray(order="C"))

    def nearness(self, rows: Vectors, part: slice) -> Floats:
        """Each row's own squared length, less its squared distance to each point."""
        dense = rows.dense[part]
        nearness: Floats = np.c_[dense, np.ones(len(dense), np.float32)] @ self.dense
        if len(self.tokens):
            nearness += rows.tokens[part] @ self.tokens
        return nearness


def nearest(
    rows: Vectors, points: Sequence[Points], count: int, *, copies: bool = True
) -> tuple[Ints, Floats]:
    """The places of the nearest points and their squared distances, which are inf past the last."""
    shape = len(rows.squares), count
    places, squares = np.empty(shape, np.intp), np.empty(shape)
    for start in range(0, len(places), _BLOCK):
        part = slice(start, start + _BLOCK)
        blocks = [each.nearness(rows, part) for each in points]
        nearness, own = np.hstack(blocks) if blocks[1:] else blocks[0], rows.squares[part]
        if not copies:
            nearness[nearness > own[:, None] - COPY] = -np.inf
        for rank in range(count):  # a few passes take far less time than a partition
            places[part, rank] = best = nearness.argmax(axis=1)
            squares[part, rank] = own - nearness[cells := (np.arange(len(own)), best)]
            nearness[cells] = -np.inf
    return places, np.maximum(squares, 0)


def groups(metric: Metric, rows: FeatureMatrix, classes: Sequence[str]) -> list[Ints]:
    """Group all but the last rows, which have `classes` and show how wide a class is.

    The largest group comes first, and in each the most typical row.
    """
    count, pairs = len(rows) - len(classes), np.triu_indices(len(classes), 1)
    is_same = np.equal.outer(*[np.array(classes, object)] * 2)[pairs]

    def measured(metric: Metric) -> tuple[float, float, float, Floats]:
        points = metric(rows)
        squares = points.squares[:, None] - Points.of(points).nearness(points, slice(None))
        known = np.maximum(squares, 0, out=squares)[count:, count:][pairs]
        within = known[is_same].mean() if is_same.any() else 0.5
        between = known[~is_same].mean() if not is_same.all() else 1
        return (
            (between - within) / (known.std() + COPY if len(known) else 1),
            within,
            between,
            squares,
        )

    # Distances between texts vary so little that even a light field beside them would decide the
    # groups. So the table's fields count only if they tell the known classes apart better.
    has_both = metric.table_weight and metric.text_weight
    metrics = [replace(metric, table_weight=0, text_weight=0.5), metric] if has_both else [metric]
    _, within, between, squares = max(map(measured, metrics), key=lambda each: each[0])
    places: Ints = np.ones(count, np.intp)
    if count > 1:
        tree = linkage(squares[np.triu_indices(count, 1)], "average")
        places = fcluster(tree, within + WIDTH * (between - within), "distance")
    found = sorted((np.flatnonzero(places == each) for each in np.unique(places)), key=len)[::-1]
    return [each[squares[np.ix_(each, each)].sum(axis=1).argsort()] for each in found]
