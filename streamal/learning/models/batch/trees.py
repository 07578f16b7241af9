"""A sum of decision trees, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from streamal.learning.arrays import Floats, Ints
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.links import ACTIVATIONS
from streamal.learning.models.state import require


def tree_table(inputs: Floats, numbers: int, ranks: Floats) -> Floats:
    if not ranks.shape[1]:
        return inputs[:, :numbers]
    return np.hstack([inputs[:, :numbers], inputs[:, numbers : numbers + len(ranks)] @ ranks])


@dataclass(frozen=True)
class Trees:
    """The splits of all trees are numbered first, and then their leaves."""

    kind: ClassVar[str] = "trees"
    numbers: int
    ranks: Floats
    """The trees split on so many first inputs, and on the next ones times this matrix."""
    roots: Ints
    columns: Ints
    """(splits,)"""
    thresholds: Floats
    """(splits,). A row goes to the second child if its value is above this."""
    children: Ints
    """(splits, 2)"""
    values: Floats
    """(leaves, outputs)"""
    offsets: Floats
    """(outputs,). A row's score is this plus `factor` times the sum of its leaves."""
    factor: float
    activation: str
    """Names the function from scores to outputs, in `ACTIVATIONS`."""

    def __post_init__(self) -> None:
        """The compiled walk checks no index, so a file's arrays must be checked here."""
        require(self.activation in ACTIVATIONS, "the trees' activation is unknown")
        splits = len(self.columns)
        shapes = self.columns.shape, self.thresholds.shape, self.children.shape
        require(shapes == ((splits,), (splits,), (splits, 2)), "the splits' arrays differ in size")
        require(self.values.ndim == self.ranks.ndim == 2, "the leaves' arrays differ in size")
        require(self.roots.ndim == 1 and len(self.roots), "there is no tree")
        for nodes in (self.roots, self.children):
            require(((nodes >= 0) & (nodes < splits + len(self.values))).all(), "a node is missing")
        require((self.children > np.arange(splits)[:, None]).all(), "a tree has a loop")
        width = self.numbers + self.ranks.shape[1]
        require(((self.columns >= 0) & (self.columns < width)).all(), "a split has no column")

    @classmethod
    def of(
        cls,
        trees: Sequence[tuple["Splits", Floats]],
        numbers: int,
        ranks: Floats,
        offsets: Floats,
        factor: float,
        activation: str,
    ) -> "Trees":
        """Join trees, each with the values of its leaves."""
        split, leaf = 0, sum(len(tree.columns) for tree, _ in trees)
        roots, children = [], []
        for tree, values in trees:
            own = len(tree.columns)
            children.append(tree.children + np.where(tree.children < own, split, leaf - own))
            roots.append(split if own else leaf)
            split, leaf = split + own, leaf + len(values)
        return cls(
            numbers,
            ranks,
            np.array(roots, np.int32),
            np.concatenate([tree.columns for tree, _ in trees], dtype=np.int32),
            np.concatenate([tree.thresholds for tree, _ in trees]),
            np.concatenate(children, dtype=np.int32),
            np.concatenate([values for _, values in trees], dtype=np.float32),
            offsets,
            factor,
            activation,
        )

    def __call__(self, inputs: Floats, features: FeatureMatrix) -> Floats:
        from streamal.learning.models.batch.tree_walk import leaf_sums  # Numba is slow to import

        sums = leaf_sums(self.table(inputs), *self._splits, self._values)
        return ACTIVATIONS[self.activation](self.offsets + self.factor * sums)

    def table(self, inputs: Floats) -> Floats:
        require(0 <= self.numbers <= inputs.shape[1], "a split has no column")
        return np.ascontiguousarray(tree_table(inputs, self.numbers, self.ranks), np.float32)

    def leaves(self, inputs: Floats) -> Ints:
        """(trees, rows)"""
        from streamal.learning.models.batch.tree_walk import leaves

        return leaves(self.table(inputs), *self._splits)

    @cached_property
    def _splits(self) -> tuple[Any, Any, Floats, Any]:
        """With the types that the walk was compiled for."""
        roots, columns, children = (
            np.array(each, np.uint32) for each in (self.roots, self.columns, self.children.ravel())
        )
        return roots, columns, np.array(self.thresholds, np.float32), children

    @cached_property
    def _values(self) -> Floats:
        return np.require(self.values, np.float32, ["C", "W"])


@dataclass(frozen=True)
class Splits:
    """One scikit-learn tree's splits, numbered as in `Trees`."""

    columns: Ints
    thresholds: Floats
    children: Ints
    leaves: Ints
    """scikit-learn's number for each leaf."""

    @classmethod
    def of(cls, tree: Any) -> "Splits":
        is_leaf = tree.children_left < 0
        splits, leaves = np.flatnonzero(~is_leaf), np.flatnonzero(is_leaf)
        numbers = np.empty(len(is_leaf), np.intp)
        numbers[np.r_[splits, leaves]] = np.arange(len(is_leaf))
        children = np.c_[tree.children_left[splits], tree.children_right[splits]]
        return cls(
            tree.feature[splits],
            tree.threshold[splits].astype(np.float32),
            numbers[children],
            leaves,
        )
