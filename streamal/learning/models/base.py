"""What a pipeline asks of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from streamal.learning.arrays import Bools, Floats, Ints, State
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.acquisition import AcquisitionInput, Capability
from streamal.learning.threads import one_thread


@dataclass(frozen=True, slots=True)
class TrainingData:
    """Labelled rows. Each array has one entry a row."""

    features: FeatureMatrix
    targets: Floats
    """Class indexes or values."""
    weights: Floats
    """Above 0 and at most 1: how far each label is trusted, against a person's."""
    ticks: Floats
    """When each example happened, on the clock that `Model` describes."""
    from_stream: Bools
    """True for a queried row. A taught one says nothing of how common its class has become."""
    is_audit: Bools
    """True for a queried row that was drawn at random, rather than picked for being hard."""
    delays: Floats | None = None
    """The ticks from each row's own until its label came, where that is known."""

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Ints) -> "TrainingData":
        numbers = self.targets[rows], self.weights[rows], self.ticks[rows]
        flags = self.from_stream[rows], self.is_audit[rows]
        delays = None if self.delays is None else self.delays[rows]
        return TrainingData(self.features.take(rows), *numbers, *flags, delays)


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


class Predictor(Protocol):
    """A model as it was when it was saved. It predicts, and learns nothing."""

    def predict(self, features: FeatureMatrix) -> PredictiveDistribution: ...


class Model(Protocol):
    """Learns from batches. After a correction a new one is built, so none has to unlearn.

    A tick is the stream's clock for forgetting. It advances by one for each item that is asked
    about or taught, so it stands still while the stream is quiet.
    """

    @property
    def offers(self) -> frozenset[Capability]:
        """What `examine` can supply."""

    @property
    def batch_labels(self) -> int:
        """How many labels may wait to be handled together, at next to no cost in accuracy."""

    def observe(self, features: FeatureMatrix) -> None:
        """See unlabeled rows. Every example passes through here, so it must be cheap."""

    def learn(self, data: TrainingData) -> int:
        """Learn one label or thousands. Returns how many rows failed."""

    def due_refit(self, spacing: float = 1) -> Refit | None:
        """Slow fitting that is due. The caller applies each before it asks for the next.

        Routine refits wait for up to `spacing` times as many labels as usual. A drift does not.
        """

    def predict(self, features: FeatureMatrix, tick: float) -> PredictiveDistribution:
        """Score rows. Probabilities have one column for each class known now."""

    def examine(
        self,
        candidates: FeatureMatrix,
        pending: FeatureMatrix,
        tick: float,
        needs: frozenset[Capability],
    ) -> AcquisitionInput:
        """Describe a few candidates in depth, counting the `pending` queries as answered."""

    def export(self, tick: float) -> State:
        """What `factory.load_predictor` needs to predict as this model does at `tick`."""


def run_due_refits(model: Model) -> None:
    """Do all the slow fitting that is due, on the caller's thread."""
    while refit := model.due_refit():
        refit.run()
        refit.apply()
