"""What the core asks of a model."""

from typing import Protocol

from streamal.learning.arrays import Floats
from streamal.learning.evidence import Beliefs, Evidence, Need
from streamal.learning.features.batch import Features


class Model(Protocol):
    """Learns from batches. After a correction the core builds a new one, so none has to unlearn.

    A tick is the stream's clock for forgetting. It advances by one for each item that is asked
    about or taught, so it stands still while the stream is quiet.
    """

    @property
    def offers(self) -> frozenset[Need]:
        """What `examine` can supply."""

    def observe(self, features: Features) -> None:
        """See unlabeled rows. Every example passes through here, so it must be cheap."""

    def learn(self, features: Features, targets: Floats, ticks: Floats) -> int:
        """Learn one label or thousands: class indexes or values. Returns how many rows failed."""

    def predict(self, features: Features, tick: float) -> Beliefs:
        """Score rows. Probabilities have one column for each class known now."""

    def examine(
        self, candidates: Features, pending: Features, tick: float, needs: frozenset[Need]
    ) -> Evidence:
        """Describe a few candidates in depth, counting the `pending` queries as answered."""
