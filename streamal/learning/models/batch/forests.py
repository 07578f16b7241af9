"""Growing extra trees and boosted trees. Each single tree is scikit-learn's."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from streamal.config.model import BatchParams
from streamal.learning.arrays import Floats
from streamal.learning.models.batch.training_set import TrainingSet
from streamal.learning.models.batch.trees import Splits, Trees, tree_table

MOST_VALUES = 8_000_000
"""The leaves of all trees hold at most this many numbers, which bounds memory with many classes."""
MOST_LEAVES, MAX_DEPTH = 16_000, 48
TRIED_COLUMNS = 16
"""A split tries at most this many columns, or the root of their number if that is more."""
TRIED_SHARE = {"softmax": 0.5, "sigmoid": 0.5, "identity": 1.0}
"""The share of the columns that a split of an extra tree tries."""
FOREST_SKETCH, BOOSTED_SKETCH = 10, 6
"""With more classes, a tree is grown on so many random mixtures of them."""
BOOSTED_DEPTH, BOOSTED_ROWS_SHARE = 12, 0.6
"""A boosted tree is small, so fewer rows find its splits. All rows still set its leaves."""
SHRINKAGE = 10
"""A category's effect is shrunk toward 0 as if it had this many more labels of no effect."""


def extra_trees(data: TrainingSet, params: BatchParams, rng: np.random.Generator) -> Trees:
    (inputs, ranks), outputs, count = _inputs(data), data.outputs, params.forest_trees
    most = max(min(MOST_VALUES // (count * data.width), MOST_LEAVES), 2)
    weights = data.labels.weights / data.labels.weights.max()
    chances = weights * min(params.tree_rows / weights.sum(), 1)
    share, trees = TRIED_SHARE[data.likelihood.activation], []
    for _ in range(count):
        # A tree that is grown in full would ignore a label's weight, so it is a chance instead.
        is_used = rng.random(len(chances)) < chances
        limit = most if is_used.sum() > most else None
        wanted = _sketch(outputs, FOREST_SKETCH, rng)
        tree = _grow(
            inputs,
            wanted,
            None if is_used.all() else 1.0 * is_used,
            share,
            rng,
            max_depth=MAX_DEPTH,
            max_leaf_nodes=limit,
        )
        splits = Splits.of(tree)
        members = _members(tree, inputs, 1.0 * is_used)
        sums, sizes = members.T @ outputs, members.T @ np.ones(len(inputs))
        trees.append((splits, (sums[splits.leaves] / sizes[splits.leaves, None]).astype("f4")))
    offset, factor = data.encoding.unit
    return Trees.of(
        trees,
        data.scale.widths[0],
        ranks,
        np.full(data.width, offset),
        factor / count,
        "identity",
    )


def boosted_trees(
    data: TrainingSet, params: BatchParams, rng: np.random.Generator, rounds: int
) -> Trees:
    """Newton boosting in which one tree serves all classes, so that many cost little more."""
    (inputs, ranks), outputs, weights = _inputs(data), data.outputs, data.labels.weights[:, None]
    count, is_value = len(inputs), data.likelihood.activation == "identity"
    start = np.zeros(1) if is_value else np.log(outputs.mean(axis=0) + 0.1 / count)
    scores, trees = np.tile(start, (count, 1)), []
    leaves = int(np.clip(np.sqrt(count * max(data.width / 4, 1)) / 2, 8, 256))
    for _ in range(rounds):
        gradient, curvature = (weights * each for each in data.likelihood.slopes(scores, outputs))
        wanted = _sketch(gradient, BOOSTED_SKETCH, rng)
        row_weights = curvature.sum(axis=1) + 1e-3
        is_used = rng.random(count) < BOOSTED_ROWS_SHARE * params.tree_rows / count
        limits = {"max_depth": BOOSTED_DEPTH, "max_leaf_nodes": leaves, "min_samples_leaf": 3}
        tree = _grow(inputs, wanted / row_weights[:, None], row_weights * is_used, 1, rng, **limits)
        members = _members(tree, inputs, np.ones(count))
        steps = (members.T @ gradient) / (members.T @ curvature + 1)
        steps = params.boosting_rate * np.clip(steps, -4, 4)
        scores += steps[members.indices]
        splits = Splits.of(tree)
        trees.append((splits, steps[splits.leaves]))
    offset, factor = data.encoding.unit
    return Trees.of(
        trees,
        data.scale.widths[0],
        ranks,
        offset + factor * start,
        factor,
        data.likelihood.activation,
    )


def best_rounds(earlier: Trees, unseen: TrainingSet) -> int:
    """The rounds after which boosted trees did best on labels that came after them."""
    offset, factor = unseen.encoding.unit
    width = earlier.values.shape[1]
    outputs = unseen.outputs[:, :width]
    scores, losses = np.tile((earlier.offsets - offset) / factor, (len(outputs), 1)), []
    for leaves in earlier.leaves(unseen.scale(unseen.labels.features)):
        scores += earlier.factor / factor * earlier.values[leaves]
        losses.append(np.square(unseen.likelihood.slopes(scores, outputs)[0]).sum())
    return int(np.argmin(losses)) + 1


def _inputs(data: TrainingSet) -> tuple[Floats, Floats]:
    ranks = _category_ranks(data)
    table = np.vstack([tree_table(each, data.scale.widths[0], ranks) for _, each in data.blocks()])
    return np.asfortranarray(table, np.float32), ranks


def _category_ranks(data: TrainingSet) -> Floats:
    """Maps one-hot categories to two numbers a field, on which one split can part many values.

    One is the order of the values' names, as suits grades or sizes. The other is their order along
    the direction in which their labels differ most.
    """
    start, width = data.scale.widths[:2]
    centred = (data.outputs - data.outputs.mean(axis=0)).astype("f4")
    counts, sums = np.zeros((width, 1), "f4"), np.zeros((width, data.width), "f4")
    for rows, inputs in data.blocks() if width else ():
        one_hot = inputs[:, start : start + width]
        counts += one_hot.sum(axis=0)[:, None]
        sums += one_hot.T @ centred[rows]
    effects = sums / (counts + SHRINKAGE)
    columns, first = [np.zeros((width, 0))], 0
    for size in map(len, data.scale.indicators.values):
        own, first = slice(first, first + size), first + size
        ranks = np.zeros((width, min(max(size - 1, 1), 2)))
        ranks[own, 0] = np.arange(1, size + 1)
        if size > 2:
            axes = np.linalg.svd(effects[own] * np.sqrt(counts[own]), full_matrices=False)[2]
            ranks[own, 1] = effects[own] @ axes[0]
        columns.append(ranks)
    return np.concatenate(columns, axis=1, dtype=np.float32)


def _sketch(outputs: Floats, width: int, rng: np.random.Generator) -> Floats:
    """Few columns that a tree can be grown on. Whole factors keep a pure node exactly pure."""
    if outputs.shape[1] <= width:
        return outputs
    return np.asarray(outputs @ rng.integers(-3, 4, (outputs.shape[1], width)).astype(float))


def _members(tree: Any, inputs: Floats, weights: Floats) -> csr_array:
    """(rows, nodes). Each row's weight, at its leaf."""
    parts = weights, tree.apply(inputs), np.arange(len(inputs) + 1)
    return csr_array(parts, shape=(len(inputs), tree.node_count))


def _grow(
    inputs: Floats,
    targets: Floats,
    weights: Floats | None,
    share: float,
    rng: np.random.Generator,
    **limits: Any,
) -> Any:
    # Imported late: it takes a second, and a model that is loaded from a file never needs it.
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    width = inputs.shape[1]
    tried = int(np.ceil(max(min(share * width, TRIED_COLUMNS), np.sqrt(width))))
    # Sharing the generator saves seeding one, which takes as long as growing a small tree.
    state = np.random.RandomState(rng.bit_generator)
    tree = ExtraTreeRegressor(max_features=tried, random_state=state, **limits)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        return tree.fit(inputs, targets, weights, check_input=False).tree_
