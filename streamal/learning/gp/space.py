"""What unlabeled rows say about the shape of the inputs."""

from typing import NamedTuple

import numpy as np

from streamal.learning.arrays import Floats
from streamal.learning.gp.graph import Graph
from streamal.learning.sample import Rows
from streamal.learning.scaling import Scale

TOKEN_WIDTH = 2048
KINDS = NUMBERS, CATEGORIES, TOKENS, EMBEDDINGS = range(4)


class Located(NamedTuple):
    inputs: Floats
    """Centred, and of length about 1."""
    extras: Floats
    """Derived features, on which the kernel is linear."""


class Space:
    """A fixed map from rows to the kernel's inputs, measured on a sample."""

    def __init__(self, sample: Rows, rng: np.random.Generator) -> None:
        self.widths = sample.widths
        self._scale = scale = Scale(sample, TOKEN_WIDTH)
        numbers, values = scale.numbers.width, scale.indicators.values
        widths = [numbers, scale.indicators.width, scale.tokens.width, scale.embedding_width]
        self.kinds = np.repeat(KINDS, widths)
        """For each input column, what kind of field it came from."""
        self.fields = np.concatenate(
            [
                2 + 2 * np.arange(numbers),
                np.repeat(3 + 2 * np.arange(len(values)), [len(each) for each in values]),
                np.repeat([0, 1], widths[2:]),
            ]
        ).astype(np.intp)
        """For each input column, a number for its field that stays when more fields come."""
        inputs = scale(sample)
        self._centre = inputs.sum(axis=0) / np.float32(max(len(inputs), 1))
        inputs -= self._centre
        self._factors = self._balance(np.square(inputs).sum(axis=0) / max(len(inputs), 1))
        inputs *= self._factors
        self._graph = Graph(inputs, rng)
        self.extra_terms = np.zeros(self._graph.width, np.intp)

    def __call__(self, rows: Rows) -> Located:
        inputs = self._scale(rows)
        inputs -= self._centre
        inputs *= self._factors
        return Located(inputs, self._graph(inputs))

    def _balance(self, variances: Floats) -> Floats:
        """Give the table's fields one share of the total variance, and the text another."""
        is_table = self.kinds <= CATEGORIES
        has_embeddings = EMBEDDINGS in self.kinds
        parts = [
            (is_table, 1.0),
            (self.kinds == TOKENS, 0.3 if has_embeddings else 1.0),
            (self.kinds == EMBEDDINGS, 1.0),
        ]
        total = sum(share for columns, share in parts if columns.any())
        factors = np.ones(len(variances), np.float32)
        for columns, share in parts:
            if columns.any():
                factors[columns] = np.sqrt(share / total / max(variances[columns].sum(), 0.1))
        return factors
