"""The default model."""

from streamal.learning.arrays import Floats
from streamal.learning.classes import Classes
from streamal.learning.evidence import Beliefs, Evidence, Need
from streamal.learning.features.batch import Features
from streamal.learning.gp.process import Process
from streamal.learning.sample import Rows


class GaussianProcessModel:
    """A Gaussian process that fits its own kernel, uses unlabeled rows and follows drift."""

    def __init__(self, classes: Classes, seed: int) -> None:
        self._classes = classes
        self._process = Process(classes.regression, seed)

    @property
    def offers(self) -> frozenset[Need]:
        always = frozenset({Need.POSTERIOR, Need.GEOMETRY})
        return always if self._classes.regression else always | {Need.PROBABILITIES}

    def observe(self, features: Features) -> None:
        self._process.observe(Rows.of(features))

    def learn(self, features: Features, targets: Floats, ticks: Floats) -> int:
        self._process.learn(Rows.of(features), targets, ticks)
        return 0

    def predict(self, features: Features, tick: float) -> Beliefs:
        return self._process.predict(Rows.of(features), tick, len(self._classes))

    def examine(
        self, candidates: Features, pending: Features, tick: float, needs: frozenset[Need]
    ) -> Evidence:
        rows, waiting = Rows.of(candidates), Rows.of(pending)
        return self._process.examine(rows, waiting, tick, len(self._classes), needs)
