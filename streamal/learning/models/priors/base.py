"""What the stack asks of a prior, and how its forecasts join those of the members that learn."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import softmax

from streamal.learning.arrays import Bools, Floats
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.encoder import Encoder
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.acquisition import Posterior
from streamal.learning.models.base import Refit
from streamal.learning.models.labels import Labels

FLOOR = 1e-3
"""The least probability that a forecast leaves to all other classes together."""
REFERENCES = 96
"""The candidates that stand for the stream when a strategy weighs a label's effect."""


class Forecast(NamedTuple):
    outputs: Floats
    """(rows, classes) probabilities, or (rows, 1) values. NaN for a class unknown to it."""
    is_given: Bools
    """False for a row of which the prior knows nothing."""

    def completed(self, shares: Floats) -> "Forecast":
        """The classes that it cannot know of take their `shares` from other members."""
        outputs = np.full(shares.shape, np.nan)
        outputs[:, : self.outputs.shape[1]] = self.outputs
        if (is_unknown := np.isnan(outputs)).any():
            rest = 1 - np.where(is_unknown, shares, 0).sum(axis=1, keepdims=True)
            outputs = np.where(is_unknown, shares, rest * outputs)
        return Forecast(outputs, self.is_given)


class Forecaster(ABC):
    """A prior as it was at one moment. Threads may share one."""

    states_shares: ClassVar[bool] = False
    """Whether its mean forecast is meant to say how common each class is."""

    @abstractmethod
    def forecast(self, features: FeatureMatrix) -> Forecast: ...


class Prior(ABC):
    start: tuple[float, float]
    """The weights of all other members and of this one, until labels say otherwise."""
    least_weight = 0.03
    """With less, it is not consulted."""
    field: str | None = None
    """The field that it reads from the examples, which must then be kept with the labels."""

    @abstractmethod
    def forecaster(self) -> Forecaster | None:
        """None while it has nothing to say of any row."""

    @abstractmethod
    def observe(self, features: FeatureMatrix) -> None:
        """See unlabeled rows."""

    def learn(self, labels: Labels) -> None:  # noqa: B027
        """If it learns, it must also offer `held_out`."""

    def held_out(self) -> Forecaster | None:
        """A forecaster whose forecast of a labelled row does not rest on that row's label."""
        return self.forecaster()

    def follow(self, encoder: Encoder) -> None:  # noqa: B027
        """Take note of the encoder that rows come from."""

    def due_refit(self, *, urgent: bool = False) -> Refit | None:
        return None


def floored_logs(shares: Floats, floor: float = FLOOR) -> Floats:
    return np.asarray(np.log(np.maximum(shares, floor / max(shares.shape[1] - 1, 1))))


@dataclass(frozen=True)
class ClassPool:
    """The logits are a weighted sum of both sides' log-probabilities."""

    kind: ClassVar[str] = "classes"
    model_weight: float
    prior_weight: float
    floor: float = FLOOR

    def __call__(self, own: PredictiveDistribution, prior: Forecast) -> PredictiveDistribution:
        shares = own.outputs
        if prior.is_given.any():
            # Where the model failed, only the prior counts.
            logits = self.model_weight * np.nan_to_num(floored_logs(shares, self.floor))
            pooled = softmax(logits + self._evidence(prior), axis=1)
            shares = np.where(prior.is_given[:, None], pooled, shares)
        return PredictiveDistribution(shares, novelty=own.novelty, has_prior=prior.is_given)

    def posterior(
        self, own: Posterior, prior: Forecast, pooled: PredictiveDistribution
    ) -> Posterior:
        """A model does not show its reference rows, so candidates take their place."""
        if not prior.is_given.any():
            return own
        logits = self.model_weight * own.mean + self._evidence(prior)
        mean = np.where(prior.is_given[:, None], logits, own.mean)
        count = min(len(mean), REFERENCES)
        return replace(
            own,
            mean=mean,
            reference_mean=mean[:count],
            reference_variance=own.variance[:count],
            covariance=own.covariance_of(np.arange(count)),
        )

    def _evidence(self, prior: Forecast) -> Floats:
        return self.prior_weight * floored_logs(prior.outputs, self.floor)


@dataclass(frozen=True)
class ValuePool:
    """A weighted mean of both sides' values, and an offset for a prior that has gone stale."""

    kind: ClassVar[str] = "values"
    model_weight: float
    prior_weight: float
    offset: float = 0.0
    spread: float | None = None
    """Half the width of the 95% interval, once there are errors to tell it by."""

    def __call__(self, own: PredictiveDistribution, prior: Forecast) -> PredictiveDistribution:
        ours, theirs = own.outputs[:, 0], prior.outputs[:, 0]
        pooled = self.model_weight * np.where(np.isfinite(ours), ours, theirs)
        pooled += self.prior_weight * theirs + self.offset
        spread = own.spread
        if self.spread is not None:
            others = self.spread if spread is None else spread
            spread = np.where(prior.is_given, self.spread, others)
        values = np.where(prior.is_given, pooled, ours)
        return PredictiveDistribution(
            values=values, spread=spread, novelty=own.novelty, has_prior=prior.is_given
        )

    def posterior(
        self, own: Posterior, prior: Forecast, pooled: PredictiveDistribution
    ) -> Posterior:
        return replace(own, mean=pooled.outputs)


@dataclass(frozen=True)
class WeightedPrior:
    """A snapshot of a prior and its weight."""

    prior: Forecaster
    pool: ClassPool | ValuePool
    has_labels: bool
    usual: Floats | None = None
    """The prior's mean forecast. Before any label, a row that it knows nothing of gets that."""

    def forecast(self, features: FeatureMatrix, own: PredictiveDistribution) -> Forecast:
        return self.prior.forecast(features).completed(own.outputs)

    def pooled(self, own: PredictiveDistribution, forecast: Forecast) -> PredictiveDistribution:
        known = own.has_prior
        if self.usual is not None and not self.has_labels:
            blank = ~forecast.is_given if known is None else ~(forecast.is_given | known)
            outputs = np.where(blank[:, None], self.usual, forecast.outputs)
            forecast = Forecast(outputs, forecast.is_given | blank)
        pooled = self.pool(own if self.has_labels else replace(own, spread=None), forecast)
        return pooled if known is None else replace(pooled, has_prior=known | forecast.is_given)
