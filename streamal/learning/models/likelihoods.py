"""All that the models must know of a task, as one object for each."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from streamal.learning.arrays import Floats, Ints
from streamal.learning.models.acquisition import Capability
from streamal.learning.models.links import (
    ACTIVATIONS,
    LinearPool,
    Link,
    LogisticPool,
    LogLinearPool,
    flattened,
    log_odds,
    log_shares,
)
from streamal.learning.models.outputs import ClassOutputs, IndicatorOutputs, Outputs, ValueOutputs
from streamal.learning.models.stacking import (
    Weights,
    least_squares_stack,
    logistic_stack,
    softmax_stack,
)
from streamal.learning.tasks import Task


class Likelihood(ABC):
    activation: str
    """Turns a batch learner's scores into its outputs: one of `links.ACTIVATIONS`."""
    capabilities = frozenset[Capability]()
    """What any model offers for this task."""
    has_classes = True

    def width(self, classes: int, targets: Floats) -> int:
        """The number of outputs, given that of the known classes."""
        return max(classes, int(targets.max(initial=-1)) + 1) if self.has_classes else 1

    def columns(self, targets: Floats, classes: int) -> Floats:
        """A column for each class, with 1 where a row has it, or else one of values."""
        return ClassOutputs().encode(targets, classes) if self.has_classes else targets

    def strata(self, targets: Floats) -> Ints:
        """The groups of which a sample of labels should keep some each."""
        return np.zeros(len(targets), np.intp)

    def slopes(self, scores: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood's gradient by each score, and its curvature."""
        shares = ACTIVATIONS[self.activation](scores)
        return outputs - shares, shares * (1 - shares)

    @abstractmethod
    def outputs(self, targets: Floats) -> Outputs:
        """An encoding of the targets that suits those given."""

    @abstractmethod
    def comparable(self, output: Floats, forecasts: Floats, floor: float) -> Floats:
        """A batch learner's output as the pool adds it up, given the process's `forecasts`."""

    @abstractmethod
    def weigh(
        self,
        parts: list[Floats],
        targets: Floats,
        counts: Floats,
        own: Link,
        start: Sequence[float],
        share: float,
    ) -> Weights:
        """Weigh comparable forecasts. The first are the process's, with its `own` link."""

    @abstractmethod
    def pooled(self, own: Link, weights: Weights) -> Link: ...


class Categorical(Likelihood):
    activation = "softmax"
    capabilities = frozenset({Capability.PROBABILITIES})

    def strata(self, targets: Floats) -> Ints:
        return targets[:, 0].astype(np.intp)

    def outputs(self, targets: Floats) -> Outputs:
        return ClassOutputs()

    def comparable(self, output: Floats, forecasts: Floats, floor: float) -> Floats:
        return log_shares(output, forecasts, floor) - math.log(floor)  # 0 for an unknown class

    def weigh(
        self,
        parts: list[Floats],
        targets: Floats,
        counts: Floats,
        own: Link,
        start: Sequence[float],
        share: float,
    ) -> Weights:
        assert isinstance(own, LogLinearPool)
        classes, (means, *others) = self.strata(targets), parts
        logits = np.array([flattened(means, own.knee), *others])
        return softmax_stack(logits, classes, counts, own.weights[0], start, share)

    def pooled(self, own: Link, weights: Weights) -> Link:
        assert isinstance(own, LogLinearPool)
        return LogLinearPool(
            weights.weights, own.floor, own.knee, weights.sure_lead, float(weights.sure_weight)
        )


class Gaussian(Likelihood):
    activation = "identity"
    has_classes = False

    def outputs(self, targets: Floats) -> Outputs:
        return ValueOutputs(targets)

    def slopes(self, scores: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        return outputs - scores, np.full_like(scores, 2)  # half steps, as for two classes' logits

    def comparable(self, output: Floats, forecasts: Floats, floor: float) -> Floats:
        return output

    def weigh(
        self,
        parts: list[Floats],
        targets: Floats,
        counts: Floats,
        own: Link,
        start: Sequence[float],
        share: float,
    ) -> Weights:
        return least_squares_stack((np.array(parts) - targets)[:, :, 0], counts, len(start) - 1)

    def pooled(self, own: Link, weights: Weights) -> Link:
        assert isinstance(own, LinearPool)
        squares = np.array([own.least_square, own.square_per_novelty]) * weights.narrowing**2
        return LinearPool(weights.weights, own.offset, own.factor, *squares.tolist())


class Bernoulli(Likelihood):
    """Several classes an example."""

    activation = "sigmoid"

    def outputs(self, targets: Floats) -> Outputs:
        return IndicatorOutputs()

    def comparable(self, output: Floats, forecasts: Floats, floor: float) -> Floats:
        return log_odds(output, forecasts, floor) + math.log1p(1 / floor)  # 0 for an unknown class

    def weigh(
        self,
        parts: list[Floats],
        targets: Floats,
        counts: Floats,
        own: Link,
        start: Sequence[float],
        share: float,
    ) -> Weights:
        assert isinstance(own, LogisticPool)
        logits = np.array(parts)
        logits[0] -= 0.5
        logits[1:] -= math.log1p(1 / own.floor)
        truths = self.columns(targets, logits.shape[2])
        return logistic_stack(logits, truths, counts, own.weights[0])

    def pooled(self, own: Link, weights: Weights) -> Link:
        assert isinstance(own, LogisticPool)
        return LogisticPool(weights.weights[:-1], own.floor, float(weights.weights[-1]))


def likelihood_of(task: Task) -> Likelihood:
    return {each.activation: each for each in (Categorical(), Gaussian(), Bernoulli())}[task.link]
