"""One stack for all members. Each has the say that its forecasts of unseen labels have earned.

The members are one online model, which is the Gaussian process unless the user names another,
the batch learners that go with the process, and the priors.
"""

from collections.abc import Mapping, Sized
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from streamal.config.model import DefaultParams
from streamal.learning.arrays import Floats
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.encoder import Encoder
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.paths import value_at
from streamal.learning.features.scaling import Scale
from streamal.learning.models.acquisition import AcquisitionInput, Capability
from streamal.learning.models.base import Model, Predictor, Refit
from streamal.learning.models.batch.ensemble import BatchLearners, Ensemble
from streamal.learning.models.gp.process import Process
from streamal.learning.models.gp.rebuild import Build
from streamal.learning.models.labels import Labels, LabelSample, join_widening
from streamal.learning.models.likelihoods import Likelihood
from streamal.learning.models.links import Link, softmax
from streamal.learning.models.members import ONLINE, Members, OtherModel
from streamal.learning.models.priors.base import (
    ClassPool,
    Forecaster,
    Prior,
    ValuePool,
    WeightedPrior,
    floored_logs,
)
from streamal.learning.models.sampling import Weighing
from streamal.learning.models.stacking import LEAST_SHARE, Weights

BULK_SHARE, BULK_LABELS = 1 / 3, 10
"""When this share of the labels came at once, the forecasts so far say little of the new fit."""
FEWEST_LABELS = 6
LEAST_SAVING = 0.5
"""The log loss over all labels that a batch learner must save, however few they are."""
TRUST, SURE_LABELS = 2.0, 30
"""The log-odds that a prior is of use, and the labels after which a low weight is no chance."""
OTHER_LABELS = 5000
"""The labels that are kept for another model's backtest, with their examples."""
USUAL_ROWS = 4000


@dataclass(frozen=True)
class StackPredictor(Predictor):
    kind: ClassVar[str] = "stack"
    learners: Predictor
    priors: tuple[WeightedPrior, ...] = ()

    def predict(self, features: FeatureMatrix) -> PredictiveDistribution:
        distribution = self.learners.predict(features)
        for each in self.priors:
            distribution = each.pooled(distribution, each.forecast(features, distribution))
        return distribution


@dataclass(frozen=True)
class Say:
    """The members that are consulted, and their weights."""

    names: tuple[str, ...] = ()
    """Of the batch learners."""
    batch: BatchLearners | None = None
    weights: Weights | None = None
    """Of the online member and those. With none, it predicts by its own link."""
    pools: dict[Prior, ClassPool | ValuePool | None] = field(default_factory=dict)
    """None for a prior that has lost its say. One that is not here has yet to be judged."""


class Stack(Model):
    def __init__(
        self,
        likelihood: Likelihood,
        seed: int,
        params: Mapping[str, Any],
        classes: Sized = (),
        other: OtherModel | None = None,
        *,
        precise: bool = False,
    ) -> None:
        """`classes` is the task's own list, which grows. `precise` means double precision."""
        self._params = given = DefaultParams.checked(**params)
        self._likelihood, self._classes = likelihood, classes
        self._rng = np.random.default_rng(seed)
        self._online = other or Process(likelihood, given, self._rng.spawn(1)[0], precise=precise)
        self.offers = self._online.offers
        self.priors: list[Prior] = []
        strata = 2 if Capability.PROBABILITIES in likelihood.capabilities else 1
        self._weighing = self._fitted_with = Weighing(given.taught_surplus, np.zeros((4, strata)))
        size = OTHER_LABELS if other else given.max_labels
        self._labels = LabelSample(size, given.max_label_megabytes)
        self._widths: tuple[int, ...] = FeatureMatrix().widths
        self._width = 0
        self._widen(np.empty((0, 1)))
        self._members = Members(given, Ensemble(given, likelihood, Scale.fit(FeatureMatrix(), 0)))
        self._say = Say()
        self._unscored: list[tuple[Labels, Floats]] = []
        """The labels since the last refit, with the online member's forecasts of them."""
        self._weighed_at, self._weighed_with = 0, self._online.build
        self._has_news = self._needs_backtest = self._online_went_last = False
        self._seen: dict[Prior, Floats] = {}
        """Each prior's forecasts before the first label."""

    @property
    def batch_labels(self) -> int:
        return self._online.build.batch_labels

    def follow(self, encoder: Encoder) -> None:
        for prior in self.priors:
            prior.follow(encoder)

    def observe(self, features: FeatureMatrix) -> None:
        self._online.observe(features)
        for prior in self.priors:
            prior.observe(features)
            self._widen(np.empty((0, 1)))
            seen = self._seen.get(prior, np.empty((0, 0)))
            if not self._labels.total and len(seen) < USUAL_ROWS and (ready := prior.forecaster()):
                outputs, is_given = ready.forecast(features)
                self._seen[prior] = join_widening([seen, outputs[is_given][:USUAL_ROWS]])

    def learn(self, labels: Labels) -> int:
        if not len(labels):
            return 0
        strata, lots = self._likelihood.strata(labels.targets), self._rng.random(len(labels))
        labels = replace(labels, features=self._kept(labels.features), strata=strata, lots=lots)
        labels = labels[np.arange(len(labels))]  # a copy, which frees the caller's batch
        self._labels.add(labels)
        self._weighing, self._has_news = self._weighing.after(labels), True
        self._widths = tuple(map(max, self._widths, labels.features.widths))
        self._widen(labels.targets)
        forecasts, failed = self._online.learn(labels, self._weighing)
        total = self._labels.total
        if total - self._weighed_at > max(BULK_SHARE * total, BULK_LABELS):
            self._needs_backtest, self._unscored = True, []
        elif forecasts is not None and total > len(labels):
            telling = np.flatnonzero(~self._weighing(labels).is_surplus)
            self._unscored.append((labels[telling], forecasts[telling]))
            del self._unscored[: -self._params.pool_labels]
        return failed

    def due_refit(self, *, urgent: bool = False) -> Refit | None:
        """The online member goes first, as it is ready far sooner, but not twice in a row."""
        for prior in self.priors:
            if refit := prior.due_refit(urgent=urgent):
                return refit
        if urgent:
            return self._online.due_refit(urgent=True)
        if self._online_went_last and (refit := self._due_weighing()):
            self._online_went_last = False
            return refit
        self._online_went_last = bool(refit := self._online.due_refit())
        return refit or self._due_weighing()

    def predictor(self, time: float) -> Predictor:
        learners = self._online.predictor(time, self._say.batch, self._link())
        return StackPredictor(learners, self._weighted_priors())

    def examine(
        self,
        candidates: FeatureMatrix,
        pending: FeatureMatrix,
        time: float,
        needs: frozenset[Capability],
    ) -> AcquisitionInput:
        """The covariances and a committee's votes stay those of the online member."""
        found = self._online.examine(
            candidates, pending, time, needs, self._say.batch, self._link()
        )
        for each in self._weighted_priors():
            forecast = each.forecast(candidates, found.distribution)
            found.distribution = pooled = each.pooled(found.distribution, forecast)
            if found.posterior is not None:
                found.posterior = each.pool.posterior(found.posterior, forecast, pooled)
        return found

    def _widen(self, targets: Floats) -> None:
        self._width = max(self._width, self._likelihood.width(len(self._classes), targets))
        self._online.widen(self._width)

    def _kept(self, features: FeatureMatrix) -> FeatureMatrix:
        """With only as much of the examples as some member reads."""
        if isinstance(self._online, OtherModel):
            return features
        names = [prior.field for prior in self.priors if prior.field]
        examples = features.examples if names else ()
        return replace(features, examples=[{n: value_at(e, n) for n in names} for e in examples])

    def _link(self) -> Link:
        own, weights = self._online.build.link, self._say.weights
        return own if weights is None else self._likelihood.pooled(own, weights)

    def _weighted_priors(self) -> tuple[WeightedPrior, ...]:
        found, has_labels = [], self._labels.total > 0
        for prior in self.priors:
            own, theirs = prior.start
            is_class = self._likelihood.has_classes
            start = ClassPool(max(own, LEAST_SHARE), theirs) if is_class else ValuePool(own, theirs)
            if (pool := self._say.pools.get(prior, start)) and (ready := prior.forecaster()):
                seen = self._seen.get(prior, np.empty((0, 0)))
                is_usual = len(seen) and not has_labels
                usual = _padded(seen, self._width).mean(axis=0)[None] if is_usual else None
                found.append(WeightedPrior(ready, pool, has_labels, usual))
        return tuple(found)

    def _due_weighing(self) -> Refit | None:
        """Log the new forecasts, refit the batch learners that are due, and weigh all again."""
        online, total, members = self._online.build, self._labels.total, self._members
        if not self._has_news and online is self._weighed_with:
            return None
        self._has_news, ensemble, width = False, members.ensemble, self._width
        shape = *self._widths, width * isinstance(online, Build)
        names = ensemble.due(total, shape, self._say.names)
        if not names and self._say.names and self._weighing.has_leapt_since(self._fitted_with):
            names = list(self._say.names)
        is_due = total - self._weighed_at > self._params.rebuild_growth * total
        if not (names or is_due or online is not self._weighed_with):
            return None
        backtests = self._needs_backtest or not set(names) <= set(ensemble.members)
        names = ensemble.suitable(total, shape) if backtests else names
        self._weighing = weighing = replace(self._weighing, machine_weight=online.machine_weight)
        self._fitted_with = weighing if names else self._fitted_with
        unscored, parts, rng = self._unscored, self._labels.parts, self._rng.spawn(1)[0]
        self._unscored, self._needs_backtest = [], False
        self._weighed_at, self._weighed_with = total, online
        priors = {prior: ready for prior in self.priors if (ready := prior.forecaster())}

        def fit() -> tuple[Members, Say]:
            new = members.scored(*Members.joined(unscored)) if unscored else members
            every = Labels.join(parts) if names or backtests else Labels()
            if backtests:
                new = new.backtested(every, weighing, names, online, width, rng)
            if names:
                new = new.refitted(weighing(every), total, names, online, width, rng)
            return new, weigh(new, priors, online.link, new.counts(weighing, online.change_point))

        return Refit(fit, self._adopt)

    def _adopt(self, fitted: tuple[Members, Say]) -> None:
        self._members, self._say = fitted


def weigh(members: Members, priors: dict[Prior, Forecaster], own: Link, counts: Floats) -> Say:
    """Drop the weakest batch learner while that costs little, and then each useless prior."""
    if len(rows := np.flatnonzero(counts)) < FEWEST_LABELS or not members.forecasts[ONLINE].size:
        return Say()
    likelihood, labels, counts = members.ensemble.likelihood, members.labels[rows], counts[rows]
    forecasts: dict[Any, Floats] = {name: each[rows] for name, each in members.forecasts.items()}
    if priors:
        _add_priors(forecasts, priors, labels.features, own, likelihood.has_classes)

    def solve(names: list[str], kept: list[Prior]) -> Weights:
        start = [1.0]
        for prior in kept:
            start = [*(max(prior.start[0], LEAST_SHARE) * each for each in start), prior.start[1]]
        parts = [forecasts[each] for each in (ONLINE, *names, *kept)]
        return likelihood.weigh(parts, labels.targets, counts, own, start)

    names, kept = list(members.ensemble.members), list(priors)
    best, gain = solve(names, kept), max(members.params.pool_gain, LEAST_SAVING / counts.sum())
    while names:
        weakest = names[int(best.weights[1 : 1 + len(names)].argmin())]
        fewer = solve(others := [name for name in names if name != weakest], kept)
        if fewer.loss > best.loss + gain:
            break
        names, best = others, fewer
    for prior in priors if likelihood.has_classes else ():
        without = solve(names, rest := [each for each in kept if each is not prior])
        least = prior.least_weight if len(rows) >= SURE_LABELS else LEAST_SHARE
        is_weak = best.weights[kept.index(prior) - len(kept)] < least
        if is_weak or without.loss + TRUST / counts.sum() < best.loss:
            kept, best = rest, without

    # Each prior is pooled with what comes before it, which must also stand alone for the rows
    # that the prior knows nothing of. So all weights but the last pair's are made to sum to 1.
    learners, theirs = np.split(best.weights, [len(best.weights) - len(kept)])
    total = float(learners[0] / own.weights[0] + learners[1:].sum())
    pools: dict[Prior, ClassPool | ValuePool | None] = dict.fromkeys(priors)
    if kept:
        learners = learners / total if total else np.r_[1.0, learners[1:]]
    for prior, weight in zip(kept, theirs.tolist(), strict=True):
        whole = 1 if prior is kept[-1] else total + weight
        pools[prior] = (
            ClassPool(total / whole, weight / whole)
            if likelihood.has_classes
            else ValuePool(total, weight, best.offset, best.spread)
        )
        total += weight
    return Say(tuple(names), members.ensemble.only(names), best._replace(weights=learners), pools)


def _add_priors(
    forecasts: dict[Any, Floats],
    priors: dict[Prior, Forecaster],
    rows: FeatureMatrix,
    own: Link,
    has_classes: bool,
) -> None:
    """A prior sees no label, so it needs no log. Where it is silent, the online member speaks."""
    theirs = {prior: ready.forecast(rows) for prior, ready in priors.items()}
    width = max(forecasts[ONLINE].shape[1], *(each.outputs.shape[1] for each in theirs.values()))
    forecasts |= {name: _padded(each, width) for name, each in forecasts.items()}
    alone = own.weights[0] * forecasts[ONLINE]
    for prior, each in theirs.items():
        outputs = (
            floored_logs(each.completed(softmax(alone)).outputs) if has_classes else each.outputs
        )
        forecasts[prior] = np.where(each.is_given[:, None], outputs, alone)


def _padded(outputs: Floats, width: int) -> Floats:
    return np.pad(outputs, ((0, 0), (0, width - outputs.shape[1])))
