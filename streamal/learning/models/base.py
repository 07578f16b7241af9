"""What a pipeline asks of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.encoder import Encoder
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.acquisition import AcquisitionInput, Capability
from streamal.learning.models.labels import Labels
from streamal.learning.threads import one_thread


class Refit:
    """Slow fitting, split so that a service can go on scoring and learning meanwhile."""

    def __init__(self, fit: Callable[[], Any], adopt: Callable[[Any], None]) -> None:
        """`fit` works on a snapshot, and `adopt` gives its result to the model."""
        self._fit, self._adopt = fit, adopt

    @one_thread
    def run(self) -> None:
        """Do the work. Any thread may call this while another uses the model."""
        self._result = self._fit()

    def apply(self) -> None:
        """It is quick, and needs sole use of the model."""
        self._adopt(self._result)


class Predictor(ABC):
    """A model as it was at one moment. One that is a frozen dataclass can be saved."""

    @abstractmethod
    def predict(self, features: FeatureMatrix) -> PredictiveDistribution:
        """Probabilities have one column for each class that was known."""


class Model(ABC):
    """Learns from batches. After a correction a new one is built, so none has to unlearn.

    It never starts slow work itself: it says what is due, and its caller decides when to do that.
    """

    offers: frozenset[Capability]
    """What `examine` can supply."""

    @property
    def batch_labels(self) -> int:
        """How many labels may wait to be handled together, at next to no cost in accuracy."""
        return 1

    def follow(self, encoder: Encoder) -> None:  # noqa: B027
        """Take note of the encoder that rows come from."""

    @abstractmethod
    def observe(self, features: FeatureMatrix) -> None:
        """See unlabeled rows. Every example passes through here, so it must be cheap."""

    @abstractmethod
    def learn(self, labels: Labels) -> int:
        """Learn one label or thousands. Returns how many rows failed."""

    def due_refit(self, *, urgent: bool = False, quick: bool = False) -> Refit | None:
        """Slow fitting that is due. If `urgent`, only that without which it knows next to nothing.

        If `quick`, a model may put off its longest steps. The caller applies each before it asks
        for the next, unless that is an urgent one.
        """
        return None

    @abstractmethod
    def predictor(self, time: float) -> Predictor:
        """The model as it stands at a `time` of the clock of its labels. Nothing is fitted."""

    @abstractmethod
    def examine(
        self,
        candidates: FeatureMatrix,
        pending: FeatureMatrix,
        time: float,
        needs: frozenset[Capability],
    ) -> AcquisitionInput:
        """Describe a few candidates in depth, counting the `pending` queries as answered."""

    def predict(self, features: FeatureMatrix, time: float) -> PredictiveDistribution:
        return self.predictor(time).predict(features)

    def refit(self, *, urgent: bool = False) -> None:
        """Do the slow fitting that is due, on the caller's thread."""
        while refit := self.due_refit(urgent=urgent):
            refit.run()
            refit.apply()
