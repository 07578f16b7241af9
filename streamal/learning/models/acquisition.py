"""What a model tells the strategies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from streamal.learning.arrays import Floats, Ints
from streamal.learning.distribution import PredictiveDistribution
from streamal.messages import Example


class Capability(StrEnum):
    """What a strategy may need of a model."""

    PROBABILITIES = "probabilities"
    POSTERIOR = "posterior"
    COMMITTEE = "committee"
    GEOMETRY = "geometry"


@dataclass(slots=True)
class Posterior:
    """A joint Gaussian belief about the latent function at candidates and at reference rows.

    Reference rows stand for the stream or the pool. All outputs (one a class, or the single one of
    regression) share one covariance.
    """

    mean: Floats
    """(candidates, outputs)"""
    variance: Floats
    """(candidates,)"""
    noise: Floats
    """(candidates,). The variance that observing a label adds."""
    scale: float
    """Multiplies every variance and covariance here to give it in the units of `mean`."""
    reference_mean: Floats
    """(references, outputs)"""
    reference_variance: Floats
    """(references,)"""
    covariance: Floats
    """(references, candidates)"""
    covariance_of: Callable[[Ints], Floats]
    """(some candidates, all candidates), before any `assume_answered`."""
    residual: Floats | None = None
    """(candidates,). For classes: how far the likeliest label lies from `mean`, in its units."""
    copies: Ints | None = None
    """(candidates,). How many of the reference rows are all but the same as each."""
    _steps: Floats | None = None
    """(answered, candidates). Their products are the covariance that the answers took away."""

    def assume_answered(self, picks: Ints) -> None:
        """Condition on labels at these candidates. The covariance is the same for any answers."""
        steps, earlier = self.covariance_of(picks), self._steps
        steps = steps.copy() if earlier is None else steps - earlier[:, picks].T @ earlier
        reference_steps = self.covariance[:, picks].T
        for row, pick in enumerate(picks.tolist()):
            shared = steps[:row, pick]
            deviation = np.sqrt(max(self.variance[pick] - shared @ shared, 0) + self.noise[pick])
            for each in (steps, reference_steps):
                each[row] = (each[row] - shared @ each[:row]) / deviation
        self._steps = steps if earlier is None else np.concatenate([earlier, steps])
        self.variance = np.maximum(self.variance - np.square(steps).sum(axis=0), 0)
        taken = np.square(reference_steps).sum(axis=0)
        self.reference_variance = np.maximum(self.reference_variance - taken, 0)
        self.covariance = self.covariance - reference_steps.T @ steps


@dataclass(slots=True)
class AcquisitionInput:
    """All that a strategy sees of the candidates. A model fills in the parts that were needed."""

    size: int
    distribution: PredictiveDistribution
    posterior: Posterior | None = None
    votes: Floats | None = None
    """(members, candidates, outputs). Each committee member's probabilities, or its value."""
    points: Floats | None = None
    """(candidates, dimensions). Coordinates in which distance means dissimilarity."""
    reference_points: Floats | None = None
    """(references, dimensions)"""
    costs: Floats | None = None
    """(classes,). The cost of missing each class, where they differ. The caller sets it."""
    seeks_class: bool = False
    """Whether there are labels enough, all of one class, and no prior. The caller sets it."""
    examples: Sequence[Example] = ()
    """The candidates as they came. The caller sets it."""
