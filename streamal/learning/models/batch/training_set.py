"""What a batch learner is fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from streamal.learning.arrays import Floats
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.scaling import Scale
from streamal.learning.models.labels import Labels
from streamal.learning.models.likelihoods import Likelihood, Outputs

MOST_CELLS = 4_000_000
"""One-hot columns make inputs far larger than the labels, so only so many exist at a time."""


@dataclass(frozen=True)
class TrainingSet:
    labels: Labels
    scale: Scale
    likelihood: Likelihood
    width: int
    """The number of outputs."""
    unlabeled: FeatureMatrix
    table_share: float
    """Far below 1 for numbers and categories that have shown no use beside a text."""

    @cached_property
    def encoding(self) -> Outputs:
        return self.likelihood.outputs(self.labels.targets)

    @property
    def table_width(self) -> int:
        """The columns before the embeddings."""
        return sum(self.scale.widths[:2])

    @cached_property
    def outputs(self) -> Floats:
        return self.encoding.encode(self.labels.targets, self.width)

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """The scaled numbers, the one-hot categories and any embeddings, some rows at a time."""
        for start in range(0, len(self.labels), self._block_rows):
            rows = slice(start, start + self._block_rows)
            yield rows, self.scale(self.labels.features.take(rows))

    def sampled(self) -> "TrainingSet":
        """With as many of the labels as one block holds."""
        if len(self.labels) <= self._block_rows:
            return self
        return replace(self, labels=self.labels[self.labels.choose(self._block_rows)])

    @property
    def _block_rows(self) -> int:
        return max(MOST_CELLS // max(sum(self.scale.widths), 1), 1)
