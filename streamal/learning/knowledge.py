"""All that is derived from the labels: the classes, the model and its clock."""

from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.errors import InputError
from streamal.learning.arrays import Bools, Floats
from streamal.learning.book import Item
from streamal.learning.classes import Classes
from streamal.learning.clock import Clock
from streamal.learning.evidence import Beliefs, Evidence
from streamal.learning.features.batch import Features
from streamal.learning.features.encoder import Encoder
from streamal.learning.models.base import Model
from streamal.learning.predictions import Predictions
from streamal.learning.strategies.base import Strategy
from streamal.messages import Example

EXAMINED_AT_ONCE = 512


class Knowledge:
    """Only ever learns. To take a label back, the core builds another."""

    def __init__(
        self,
        settings: LearnerSettings,
        encoder: Encoder,
        build: Callable[[Classes], Model],
        wall: Callable[[], float],
    ) -> None:
        self.classes = Classes(settings)
        self.model = build(self.classes)
        self.clock = Clock(settings.query_ttl, wall)
        self.encoder = encoder
        self.revision = encoder.revision
        self.labels = 0
        self.set_aside = 0
        """Labels that the model failed on, or that the classes as now set do not allow."""

    def learn(self, items: Sequence[Item], counted: Container[str] = ()) -> None:
        """Learn labelled items. The clock has already `counted` those that were open queries."""
        examples, targets, ticks = [], [], []
        for item in items:
            if item.label is None or item.example is None:
                continue
            try:
                targets.append(self.classes.encode(item.label))
            except InputError:
                self.set_aside += 1
                continue
            if item.id not in counted:
                self.clock.advance(item.seen_at)
            examples.append(item.example)
            ticks.append(self.clock.tick_of(item.seen_at))
        if examples:
            features = self.encoder.encode(examples)
            failed = self.model.learn(features, np.array(targets), np.array(ticks))
            self.labels += len(examples) - failed
            self.set_aside += failed

    def predict(
        self, features: Features, ids: Sequence[str | None], version: int
    ) -> tuple[Predictions, int]:
        """Give the predictions, and the number of rows that the model failed on."""
        return self._predictions(self.model.predict(features, self.clock.now), ids, version)

    def describe(self, examples: Sequence[Example]) -> list[dict[str, Any]]:
        """Give the fields of a query that say what the model believes."""
        beliefs = self.model.predict(self.encoder.encode(examples), self.clock.now)
        return self.spell_out(beliefs, range(len(examples)))

    def spell_out(self, beliefs: Beliefs, rows: Sequence[int]) -> list[dict[str, Any]]:
        """The same for some rows of beliefs that are already at hand."""
        predictions, _ = self._predictions(beliefs, [None] * (max(rows, default=0) + 1), 0)
        fields = ("prediction", "probabilities", "interval")
        found = predictions.as_dicts(np.array(rows, np.intp))
        return [{name: row.get(name) for name in fields} for row in found]

    def screen(self, strategy: Strategy, beliefs: Beliefs) -> Floats:
        """Give each row's cheap score. A row that the model failed on comes last."""
        sums = _row_sums(beliefs)
        evidence = Evidence(len(sums), beliefs, costs=self.classes.costs)
        with np.errstate(invalid="ignore"):
            scores = (strategy.screen or strategy.score)(evidence)
        return np.where(np.isfinite(sums + scores), scores, -np.inf)

    def examine(
        self, strategy: Strategy, candidates: Sequence[Example], pending: Sequence[Example]
    ) -> Evidence:
        encode = self.encoder.encode
        evidence = self.model.examine(
            encode(candidates), encode(pending), self.clock.now, strategy.needs
        )
        evidence.costs = self.classes.costs
        return evidence

    def score(
        self, strategy: Strategy, examples: Sequence[Example], pending: Sequence[Example] = ()
    ) -> Floats:
        """Give each example's full score, as if it were the only one to be asked."""
        scores = [
            strategy.score(self.examine(strategy, examples[at : at + EXAMINED_AT_ONCE], pending))
            for at in range(0, len(examples), EXAMINED_AT_ONCE)
        ]
        return np.asarray(np.nan_to_num(np.concatenate(scores), nan=0, posinf=0, neginf=0))

    def _predictions(
        self, beliefs: Beliefs, ids: Sequence[str | None], version: int
    ) -> tuple[Predictions, int]:
        sound = np.isfinite(_row_sums(beliefs))
        made = sound if self.labels else sound & _has_an_opinion(beliefs)
        names = tuple(self.classes.names)
        predictions = Predictions(ids, beliefs, names, self.classes.costs, made, version)
        return predictions, len(sound) - int(np.count_nonzero(sound))


def _row_sums(beliefs: Beliefs) -> Floats:
    if beliefs.probabilities is not None:
        shares = beliefs.probabilities
        return shares @ np.ones(shares.shape[1], shares.dtype)  # far quicker than a sum on axis 1
    assert beliefs.values is not None
    return beliefs.values


def _has_an_opinion(beliefs: Beliefs) -> Bools | bool:
    """Before any label, only a model that came trained has one."""
    shares = beliefs.probabilities
    if shares is None or not shares.size:
        return False
    differs: Bools = np.ptp(shares, axis=1) > 1e-6
    return differs
