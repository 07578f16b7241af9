"""The stack's members that learn, with the log of their forecasts from which all are weighed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from streamal.config.model import DefaultParams
from streamal.learning.arrays import Bools, Floats, Ints
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.acquisition import AcquisitionInput, Capability
from streamal.learning.models.base import Model, Predictor
from streamal.learning.models.batch.ensemble import BatchLearners, Ensemble
from streamal.learning.models.batch.training_set import TrainingSet
from streamal.learning.models.batch.tuned import Tuned
from streamal.learning.models.gp.rebuild import Build
from streamal.learning.models.labels import Labels, join_widening
from streamal.learning.models.likelihoods import likelihood_of
from streamal.learning.models.links import LinearPool, Link, LogLinearPool
from streamal.learning.models.priors.base import FLOOR, floored_logs
from streamal.learning.models.sampling import Weighing
from streamal.learning.tasks import Task

ONLINE, TUNED = "online", "tuned_encoder"
"""In the log, the member that learns each label at once, and the fine-tuned encoder."""
FEWEST_FROM_STREAM = 50
"""With so many labels from the stream, taught ones do not weigh the members."""
BACKTEST_LABELS = 12_000
"""A backtest fits on at most this many labels."""


class OtherModel:
    """Any model in the place of the Gaussian process. It is its own `build`, as that never changes.

    Its forecasts are log-probabilities or values, and no batch learner joins it.
    """

    change_point, machine_weight, unlabeled = -np.inf, 1.0, FeatureMatrix()

    def __init__(self, model: Model, task: Task, make: Callable[[Task], Model]) -> None:
        """`make` gives one like it that has learned nothing, for a backtest."""
        self._model, self._task, self._make, self.build = model, task, make, self
        self.offers, self.observe, self.due_refit = model.offers, model.observe, model.due_refit
        self.link: Link = LinearPool(np.ones(1), 0, 1, 0, 0)
        if likelihood_of(task).has_classes:
            self.link = LogLinearPool(np.ones(1), FLOOR)

    @property
    def batch_labels(self) -> int:
        return self._model.batch_labels

    def widen(self, width: int) -> None:
        """It reads the classes from its task."""

    def learn(self, labels: Labels, weighing: Weighing) -> tuple[Floats | None, int]:
        forecasts = _scores(self._model.predict(labels.features, float(labels.times.max())))
        return forecasts, self._model.learn(labels)

    def backtest(self, past: Labels, later: Labels, width: int) -> Floats:
        model = self._make(self._task.copy())
        model.observe(Labels.join([past, later]).features)
        model.learn(replace(past, choices=np.maximum(past.choices, 0)))
        model.refit()
        return _scores(model.predict(later.features, float(later.times.min())))

    def predictor(self, time: float, batch: BatchLearners | None, link: Link) -> Predictor:
        return self._model.predictor(time)

    def examine(
        self,
        rows: FeatureMatrix,
        pending: FeatureMatrix,
        time: float,
        needs: frozenset[Capability],
        batch: BatchLearners | None,
        link: Link,
    ) -> AcquisitionInput:
        return self._model.examine(rows, pending, time, needs)


def _scores(distribution: PredictiveDistribution) -> Floats:
    """A class that it did not know gets 0, as from the process."""
    if (shares := distribution.probabilities) is None:
        return distribution.outputs
    return floored_logs(shares) - floored_logs(np.zeros_like(shares))


@dataclass(frozen=True)
class Members:
    """The batch learners, and the latest labels with what each member said before it saw them.

    Each method gives a new object, so that this one can go on predicting meanwhile.
    """

    params: DefaultParams
    ensemble: Ensemble
    labels: Labels = field(default_factory=Labels)
    forecasts: dict[str, Floats] = field(default_factory=dict)
    """By member, a row for each of the `labels`, oldest first."""

    def scored(self, parts: Sequence[tuple[Labels, Floats]], link: Link) -> "Members":
        """Log new labels, given the online member's forecasts. No batch learner has seen them."""
        ensemble, most = self.ensemble, self.params.pool_labels
        labels = Labels.join([each for each, _ in parts])
        online = join_widening([each for _, each in parts])
        places = validation_order(labels)[-most:]
        if not len(places := places[np.isfinite(online[places]).all(axis=1)]):
            return self
        labels, online = labels[places], online[places]
        new, batch = {ONLINE: online}, ensemble.only(ensemble.members)
        outputs = batch(labels.features.bare()) if batch else []
        for name, output in zip(ensemble.members, outputs, strict=True):
            new[name] = link.comparable(output, online)
        for name, old in self.forecasts.items():
            new[name] = join_widening([old, new[name]])[-most:]
        return replace(self, labels=Labels.join([self.labels, labels])[-most:], forecasts=new)

    def backtested(
        self,
        labels: Labels,
        weighing: Weighing,
        names: list[str],
        online: Build | OtherModel,
        width: int,
        rng: np.random.Generator,
    ) -> "Members":
        """Make the log anew, by holding back the last labels. The batch learners are stale then."""
        unweighed, labels = labels, weighing(labels)
        order, streamed = validation_order(labels), int(labels.from_stream.sum())
        held = min(int(np.sum(~labels.is_surplus)) // 2, self.params.pool_labels)
        held = min(held, streamed) if streamed >= FEWEST_FROM_STREAM else held
        members = Members(self.params, self.ensemble.rescaled(labels, 0))
        rounds, step = self.params.boosting_rounds, max(-(-len(labels) // 4), 1)
        for start in range(len(labels) - held, len(labels), step):
            rows = order[start : start + step]
            past, block = labels[np.sort(order[:start])], labels[rows]
            if block.times.min() > online.change_point:
                past = past.since(online.change_point)
            if len(past) > BACKTEST_LABELS:
                past = past[past.choose(BACKTEST_LABELS)]
            ensemble = members.ensemble
            ensemble = ensemble.fitted(names, _data(ensemble, past, online, width), 0, rounds, rng)
            members = replace(members, ensemble=ensemble)
            forecasts = online.backtest(past, block, width)
            members = members.scored([(unweighed[rows], forecasts)], online.link)
            rounds = ensemble.rounds(_data(ensemble, block, online, width))
        return members

    def refitted(
        self,
        labels: Labels,
        total: int,
        names: list[str],
        online: Build | OtherModel,
        width: int,
        rng: np.random.Generator,
    ) -> "Members":
        ensemble, labels, rounds = self.ensemble, labels.since(online.change_point), 0
        if "boosted_trees" in names:
            unseen = min(total - ensemble.fitted_at["boosted_trees"], len(labels) // 4)
            rounds = ensemble.rounds(_data(ensemble, self.labels[-unseen:], online, width))
        if len(names) == len(ensemble.members):
            ensemble, names = ensemble.rescaled(labels, total), list(ensemble.members)
        data = _data(ensemble, labels, online, width)
        return replace(self, ensemble=ensemble.fitted(names, data, total, rounds, rng))

    def joined_by(self, tuned: Tuned, link: Link) -> tuple["Members", Bools]:
        """For weighing alone. Also says which labels `tuned` forecast before it learned them."""
        outputs, is_given = tuned.unseen(self.labels.features)
        ensemble, online = self.ensemble, self.forecasts[ONLINE]
        theirs = link.comparable(outputs[:, : online.shape[1]], online)
        # The ridge on inner layers finds part of what tuning does, and would only take its weight.
        others = {name: each for name, each in ensemble.members.items() if name != "inner_ridge"}
        ensemble = replace(ensemble, members=others | {TUNED: tuned.member})
        forecasts = self.forecasts | {TUNED: theirs}
        return replace(self, ensemble=ensemble, forecasts=forecasts), is_given

    def counts(self, weighing: Weighing, since: float) -> Floats:
        """How much each logged label says of the members as they are now."""
        labels = weighing(self.labels)
        counts = labels.weights * np.exp(np.arange(1 - len(labels), 1) / self.params.pool_labels)
        counts *= (labels.times >= since) & ~labels.is_surplus
        if labels.from_stream.sum() >= FEWEST_FROM_STREAM:
            counts *= labels.from_stream
        return np.asarray(counts)


def _data(
    ensemble: Ensemble, labels: Labels, online: Build | OtherModel, width: int
) -> TrainingSet:
    labels = replace(labels, features=labels.features.bare())
    share = online.tuning.table_share(labels.features) if isinstance(online, Build) else 1.0
    return TrainingSet(labels, ensemble.scale, ensemble.likelihood, width, online.unlabeled, share)


def validation_order(labels: Labels) -> Ints:
    """Those most like the stream now come last. Taught labels may be sorted, so are shuffled."""
    keys = np.where(labels.from_stream, labels.times, -labels.lots)
    return np.lexsort((keys, labels.from_stream, ~labels.is_surplus))
