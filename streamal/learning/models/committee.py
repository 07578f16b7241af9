"""A committee of models, whose disagreement says what to ask."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamal.learning.arrays import Floats
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.acquisition import AcquisitionInput, Capability
from streamal.learning.models.base import Model, Predictor, Refit
from streamal.learning.models.labels import Labels

COMMITTEE = "committee"


@dataclass(frozen=True)
class CommitteePredictor(Predictor):
    kind: ClassVar[str] = COMMITTEE
    members: tuple[Predictor, ...]

    def predict(self, features: FeatureMatrix) -> PredictiveDistribution:
        return _vote([member.predict(features) for member in self.members])[0]


class Committee(Model):
    """Predicts the mean of its members. A member that fails on a row gets the others' mean."""

    def __init__(self, members: Sequence[Model], bagged: Sequence[bool], seed: int) -> None:
        """A `bagged` member learns each label a Poisson(1) number of times (Oza and Russell)."""
        self._members, self._bagged = members, bagged
        self._rng = np.random.default_rng(seed)
        self._has_learned = False
        self.offers = members[0].offers | {Capability.COMMITTEE}

    @property
    def batch_labels(self) -> int:
        return min(member.batch_labels for member in self._members)

    def observe(self, features: FeatureMatrix) -> None:
        for member in self._members:
            member.observe(features)

    def due_refit(self, *, urgent: bool = False, quick: bool = False) -> Refit | None:
        due = (each.due_refit(urgent=urgent, quick=quick) for each in self._members)
        return next(filter(None, due), None)

    def learn(self, labels: Labels) -> int:
        features = labels.features
        # Drawn a label at a time, so that batching does not change who learns what.
        draws = self._rng.poisson(size=(len(features), len(self._members)))
        counts = np.where(self._bagged, draws, 1)
        if len(features) and not self._has_learned:
            counts[0], self._has_learned = 1, True  # a regressor that knows nothing would vote 0
        failures = []
        for member, times in zip(self._members, counts.T, strict=True):
            rows = np.repeat(np.arange(len(features)), times)
            if len(rows):
                failures.append(member.learn(labels[rows]))
        return min(len(features), *failures) if failures else 0

    def predictor(self, time: float) -> Predictor:
        return CommitteePredictor(tuple(member.predictor(time) for member in self._members))

    def examine(
        self,
        candidates: FeatureMatrix,
        pending: FeatureMatrix,
        time: float,
        needs: frozenset[Capability],
    ) -> AcquisitionInput:
        first, *others = self._members
        batch = first.examine(candidates, pending, time, needs - {Capability.COMMITTEE})
        opinions = [batch.distribution, *(member.predict(candidates, time) for member in others)]
        batch.distribution, batch.votes = _vote(opinions)
        return batch


def _vote(opinions: Sequence[PredictiveDistribution]) -> tuple[PredictiveDistribution, Floats]:
    """The consensus, and the votes as (members, rows, outputs)."""
    if opinions[0].values is None:
        shares, votes = _mean_of_sound(np.array([each.probabilities for each in opinions]))
        return PredictiveDistribution(probabilities=shares), votes
    values, votes = _mean_of_sound(np.array([each.values for each in opinions])[..., None])
    spread = np.median(np.array([each.spread for each in opinions]), axis=0)
    deviation = votes.std(axis=0)[:, 0]
    novelty = deviation / (deviation + spread + 1e-30)
    return PredictiveDistribution(values=values[:, 0], spread=spread, novelty=novelty), votes


def _mean_of_sound(votes: Floats) -> tuple[Floats, Floats]:
    """The mean of the votes that are numbers, and the votes with that mean in place of the rest."""
    is_sound = np.isfinite(votes).all(axis=2, keepdims=True)
    with np.errstate(invalid="ignore"):
        mean = np.where(is_sound, votes, 0).sum(axis=0) / is_sound.sum(axis=0)
    return mean, np.where(is_sound, votes, mean)
