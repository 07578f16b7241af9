"""The linear batch learners: two for text, and Gaussian naive Bayes."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from streamal.config.model import BatchParams
from streamal.learning.arrays import Floats, Ints
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.batch.training_set import TrainingSet
from streamal.learning.models.links import ACTIVATIONS, softmax
from streamal.learning.models.state import require

MOST_WEIGHTS = 8_000_000
"""The vocabulary is cut to the commonest n-grams, so that all classes have this many in all."""
MOST_PRODUCTS = 1_500_000_000
"""It learns from a sample of the labels if their values times the classes come to more."""
SHARPNESS = 4.0
"""Turns the machine's margins into logits, which the pool then calibrates."""
RIDGE, RIDGE_SHARPNESS, RIDGE_LABELS = 0.5, 6.0, 3000
"""On inner layers: the penalty for rows of length 1, the factor to logits, and the most labels."""
EM_STEPS, UNLABELED_WEIGHT = 4, 5.0
"""The unlabeled rows together count as this many times the labels."""
PRIOR_LABELS = 4
"""A class's variances start as those of all classes, which count as this many labels."""


@dataclass(frozen=True)
class Vocabulary:
    buckets: Ints
    """In rising order."""
    rarity: Floats

    def __post_init__(self) -> None:
        require(self.buckets.shape == self.rarity.shape == (len(self.buckets),), "no vocabulary")

    def __call__(self, features: FeatureMatrix) -> csr_array:
        """TF-IDF vectors of unit length."""
        count, size = len(features), len(self.buckets)
        tokens = features.tokens_to(1) if size else FeatureMatrix.of(features.numbers).tokens_to(1)
        columns = np.minimum(np.searchsorted(self.buckets, tokens.indices), size - 1)
        values = np.sqrt(tokens.data) * self.rarity[columns]
        values *= self.buckets[columns] == tokens.indices
        rows = np.repeat(np.arange(count), np.diff(tokens.indptr))
        values = values / (np.sqrt(np.bincount(rows, values**2, count)) + 1e-12)[rows]
        parts = values.astype(np.float32), columns.astype(np.int32), tokens.indptr.astype(np.int32)
        return csr_array(parts, shape=(count, size))


@dataclass(frozen=True)
class Linear:
    """It sees each n-gram in a column of its own."""

    kind: ClassVar[str] = "linear"
    vocabulary: Vocabulary
    token_weights: Floats
    input_weights: Floats
    offsets: Floats
    activation: str

    def __call__(self, inputs: Floats, features: FeatureMatrix) -> Floats:
        scores = self.vocabulary(features) @ self.token_weights + inputs @ self.input_weights
        return ACTIVATIONS[self.activation](scores + self.offsets)


def linear_model(data: TrainingSet, params: BatchParams, rng: np.random.Generator) -> Linear:
    labels, activation = data.labels, data.likelihood.activation
    buckets, counts = np.unique(labels.features.tokens_to(1).indices, return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[: MOST_WEIGHTS // data.width])
    rarity = 1 + np.log((1 + len(labels)) / (1 + counts[kept]))
    vocabulary = Vocabulary(buckets[kept], rarity.astype(np.float32))
    factors = np.ones(sum(data.scale.widths), np.float32)
    factors[: data.table_width] = np.sqrt(data.table_share / max(data.table_width, 1))
    inputs = vstack([csr_array(block * factors) for _, block in data.blocks()], "csr")
    design: Any = hstack([vocabulary(labels.features), inputs], "csr")
    design.eliminate_zeros()
    rows = labels.choose(
        min(len(labels), MOST_PRODUCTS * len(labels) // (design.nnz * data.width + 1))
    )
    slopes: Floats = np.zeros((0, data.width))
    offsets: Floats = np.zeros(data.width)
    if design.shape[1]:  # every text may be blank
        fit = _ridge if activation == "identity" else partial(_machines, rng)
        given = design[rows], data.outputs[rows], labels.weights[rows]
        slopes, offsets = fit(*given, 1 / params.linear_c)
    offset, factor = data.encoding.unit
    by_token, by_input = np.split((factor * slopes).astype(np.float32), [len(kept)])
    offsets = offset + factor * offsets
    return Linear(vocabulary, by_token, by_input * factors[:, None], offsets, activation)


def _ridge(design: Any, outputs: Floats, weights: Floats, penalty: float) -> tuple[Floats, Floats]:
    # Imported late: it takes a second, and a model that is loaded from a file never needs it.
    from sklearn.linear_model import Ridge

    ridge = Ridge(penalty).fit(design, outputs, weights)
    return np.atleast_2d(ridge.coef_).T, np.array(ridge.intercept_, float, ndmin=1)


def _machines(
    rng: np.random.Generator, design: Any, outputs: Floats, weights: Floats, penalty: float
) -> tuple[Floats, Floats]:
    """One for each class against the rest."""
    from sklearn.svm import LinearSVC

    machine = LinearSVC(C=1 / penalty, dual=True, tol=0.1, random_state=int(rng.integers(2**31)))
    slopes, offsets = np.zeros((design.shape[1], outputs.shape[1])), 4 * outputs[0] - 2
    design = design.astype(np.float64)
    for column in np.flatnonzero(np.ptp(outputs, axis=0)):
        machine.fit(design, outputs[:, column], weights)
        slopes[:, column], offsets[column] = machine.coef_[0], machine.intercept_[0]
    return SHARPNESS * slopes, SHARPNESS * offsets


@dataclass(frozen=True)
class InnerRidge:
    """An encoder's last layer keeps what a text is about. Inner ones also keep how it is put."""

    kind: ClassVar[str] = "inner_ridge"
    weights: Floats
    offsets: Floats

    def __call__(self, inputs: Floats, features: FeatureMatrix) -> Floats:
        layers = features.layers_to(len(self.weights)).astype(np.float32)
        return softmax(layers @ self.weights + self.offsets)


def inner_ridge(data: TrainingSet) -> InnerRidge:
    rows, features = data.labels.choose(RIDGE_LABELS), data.labels.features
    layers = features.layers_to(features.layer_width)[rows].astype(np.float32)
    outputs, weights = data.outputs[rows], data.labels.weights[rows]
    scale = (layers.std(axis=0) + 1e-3) * layers.shape[1] ** 0.5
    slopes, offsets = _ridge(layers / scale, outputs, weights, RIDGE)
    slopes = (RIDGE_SHARPNESS * slopes / scale[:, None]).astype(np.float32)
    return InnerRidge(slopes, RIDGE_SHARPNESS * offsets)


@dataclass(frozen=True)
class NaiveBayes:
    """The logits are linear in the columns and in their squares."""

    kind: ClassVar[str] = "naive_bayes"
    weights: Floats
    square_weights: Floats
    offsets: Floats

    def __call__(self, inputs: Floats, features: FeatureMatrix) -> Floats:
        table = inputs[:, : len(self.weights)].astype(np.float64)
        return softmax(table @ self.weights + table**2 @ self.square_weights + self.offsets)


def naive_bayes(data: TrainingSet, unlabeled: Floats) -> NaiveBayes:
    """Queried labels crowd the boundaries, so EM on unlabeled rows gives each class its shape."""
    table = data.scale(data.labels.features)[:, : data.table_width].astype(np.float64)
    members = data.outputs * data.labels.weights[:, None]
    model = _gaussians(table, members)
    both = np.concatenate([table, unlabeled[:, : data.table_width]])
    weight = min(UNLABELED_WEIGHT * len(table) / max(len(unlabeled), 1), 3)
    for _ in range(EM_STEPS if len(unlabeled) else 0):
        model = _gaussians(
            both, np.concatenate([members, weight * model(unlabeled, FeatureMatrix())])
        )
    parts = model.weights, model.square_weights, model.offsets
    return NaiveBayes(*(data.table_share * each for each in parts))


def _gaussians(table: Floats, members: Floats) -> NaiveBayes:
    counts = members.sum(axis=0) + 1e-9
    means = table.T @ members / counts
    scatter = np.maximum((table**2).T @ members - counts * means**2, 0)
    shared = (scatter.sum(axis=1) / counts.sum() + 0.1 * table.var(axis=0) + 1e-2)[:, None]
    variances = (scatter + PRIOR_LABELS * shared) / (counts + PRIOR_LABELS)
    offsets = np.log(counts) - (np.log(variances) + means**2 / variances).sum(axis=0) / 2
    # Columns are never independent, so wide rows would otherwise give only 0 and 1.
    damping = min(4 / np.sqrt(max(table.shape[1], 1)), 1)
    return NaiveBayes(damping * means / variances, -damping / 2 / variances, damping * offsets)
