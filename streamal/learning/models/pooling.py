"""From the log of forecasts to the members that are consulted, their weights, and calibration."""

from collections.abc import Sized
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from streamal.learning.arrays import Floats
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.base import Predictor
from streamal.learning.models.batch.ensemble import BatchLearners
from streamal.learning.models.calibration import Calibration, rare_share
from streamal.learning.models.gp.posterior import PosteriorMean
from streamal.learning.models.gp.process import DefaultPredictor
from streamal.learning.models.gp.rebuild import Build
from streamal.learning.models.labels import join_with_examples
from streamal.learning.models.likelihoods import Likelihood
from streamal.learning.models.links import Link, softmax
from streamal.learning.models.members import ONLINE, TUNED, Members
from streamal.learning.models.priors.base import (
    ClassPool,
    Forecaster,
    Prior,
    ValuePool,
    WeightedPrior,
    floored_logs,
)
from streamal.learning.models.stacking import LEAST_SHARE, OTHERS_SHARE, TUNED_SHARE, Trial, Weights

FEWEST_LABELS = 6
LEAST_SAVING = 0.5
"""The log loss over all labels that a batch learner must save, however few they are."""
TRUST, SURE_LABELS = 2.0, 30
"""The log-odds that a prior is of use, and the labels after which a low weight is no chance."""
FIRST_OF_CLASS = 0.25
"""In calibration, the weight of a class's first label. Such labels are sought, and run out. They
say nothing of the members that learn, as none could have forecast them."""
TUNED_LABELS = 300
"""Fewer labels seldom show a fine-tuned encoder's gain, so it then keeps at least a little say."""


@dataclass(frozen=True)
class StackPredictor(Predictor):
    kind: ClassVar[str] = "stack"
    learners: Predictor
    priors: tuple[WeightedPrior, ...] = ()
    calibration: Calibration | None = None

    def predict(self, features: FeatureMatrix) -> PredictiveDistribution:
        distribution = self.learners.predict(features)
        for each in self.priors:
            distribution = each.pooled(distribution, each.forecast(features, distribution))
        return self.calibration(distribution) if self.calibration else distribution


@dataclass(frozen=True)
class Pool:
    """The members that are consulted, and their weights."""

    likelihood: Likelihood
    names: tuple[str, ...] = ()
    """Of the batch learners."""
    batch: BatchLearners | None = None
    weights: Weights | None = None
    """Of the online member and those. With none, it predicts by its own link."""
    priors: dict[Prior, ClassPool | ValuePool | None] = field(default_factory=dict)
    """None for a prior that has lost its say. One that is not here has yet to be judged."""
    calibration: Calibration = field(default_factory=Calibration)

    def link(self, own: Link) -> Link:
        return own if self.weights is None else own.weighed(self.weights)

    def of_prior(self, prior: Prior) -> ClassPool | ValuePool | None:
        own, theirs = prior.start
        is_class = self.likelihood.has_classes
        start = ClassPool(max(own, LEAST_SHARE), theirs) if is_class else ValuePool(own, theirs)
        return self.priors.get(prior, start)

    def calibration_at(self, labels: int, priors: Sized) -> Calibration:
        return self.calibration if priors else replace(self.calibration, labels=labels)


def weigh(
    members: Members, priors: dict[Prior, Forecaster], own: Link, counts: Floats, labelled: int
) -> Pool:
    """Drop the weakest batch learner while that costs little, and then each useless prior."""
    likelihood = members.ensemble.likelihood
    if len(rows := np.flatnonzero(counts)) < FEWEST_LABELS or not members.forecasts[ONLINE].size:
        return Pool(likelihood)
    labels, counts = members.labels[rows], counts[rows]
    is_first = likelihood.has_one_class & (members.forecasts[ONLINE][rows, labels.strata] == 0)
    recent = counts * np.where(is_first, FIRST_OF_CLASS, 1)
    if not (counts := counts if priors else counts * ~is_first).any():
        return Pool(likelihood)
    forecasts: dict[Any, Floats] = {name: each[rows] for name, each in members.forecasts.items()}
    if priors:
        _add_priors(forecasts, priors, labels.features, own, likelihood.has_classes)
    truths = likelihood.columns(labels.targets, forecasts[ONLINE].shape[1])

    def solve(names: list[str], kept: list[Prior]) -> Weights:
        start = [1.0]
        for prior in kept:
            start = [*(max(prior.start[0], LEAST_SHARE) * each for each in start), prior.start[1]]
        share = TUNED_SHARE if TUNED in names else OTHERS_SHARE
        parts = np.array([forecasts[each] for each in (ONLINE, *names, *kept)])
        return own.weigh(Trial(parts, truths, counts, start, share))

    names, kept = list(members.ensemble.members), list(priors)
    best, gain = solve(names, kept), max(members.params.pool_gain, LEAST_SAVING / counts.sum())
    while names:
        weakest = names[int(best.weights[1 : 1 + len(names)].argmin())]
        if weakest == TUNED and likelihood.has_classes and len(rows) < TUNED_LABELS:
            break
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
    calibration = Calibration()
    if best.shares is not None and likelihood.has_one_class:
        calibration = Calibration.of_one_class(best.shares, labels.strata, recent, labelled)
    elif best.shares is not None:
        calibration = Calibration.of_several(best.shares, labels.targets, counts)
    batch = members.ensemble.only(names)
    return Pool(
        likelihood, tuple(names), batch, best._replace(weights=learners), pools, calibration
    )


def _add_priors(
    forecasts: dict[Any, Floats],
    priors: dict[Prior, Forecaster],
    rows: FeatureMatrix,
    own: Link,
    has_classes: bool,
) -> None:
    """A prior holds each label out by itself. Where it is silent, the online member speaks."""
    theirs = {prior: ready.forecast(rows) for prior, ready in priors.items()}
    width = max(forecasts[ONLINE].shape[1], *(each.outputs.shape[1] for each in theirs.values()))
    forecasts |= {name: padded(each, width) for name, each in forecasts.items()}
    alone = own.weights[0] * forecasts[ONLINE]
    for prior, each in theirs.items():
        outputs = (
            floored_logs(each.completed(softmax(alone)).outputs) if has_classes else each.outputs
        )
        forecasts[prior] = np.where(each.is_given[:, None], outputs, alone)


def padded(outputs: Floats, width: int) -> Floats:
    return np.pad(outputs, ((0, 0), (0, width - outputs.shape[1])))


@dataclass(frozen=True)
class Shares:
    """Makes the mean probabilities on unlabeled `rows` true, for the classes that need it.

    A class with a surplus keeps the share that it has without those labels. That of the `rare`
    class is measured by the process's means, which unlike a softmax of them can reach 0.
    """

    build: Build
    mean: PosteriorMean
    rows: list[FeatureMatrix]
    rare: int | None

    def matched(self, pool: Pool, ready: dict[Prior, Forecaster], labels: int) -> Pool:
        rows, own, plain = join_with_examples(self.rows), self.build.link, self.build.plain
        pools = ((each, pool.of_prior(prior)) for prior, each in ready.items())
        priors = tuple(WeightedPrior(each, weights, True) for each, weights in pools if weights)
        calibration, wanted = pool.calibration_at(labels, priors), {}
        pooled = StackPredictor(DefaultPredictor(self.mean, pool.batch, pool.link(own)), priors)
        stream = pooled.predict(rows)
        if plain and plain.local_weights.shape[1] == self.mean.local_weights.shape[1]:
            without = StackPredictor(DefaultPredictor(plain, None, own), priors, calibration)
            shares = without.predict(rows).outputs.mean(axis=0)
            if not priors:  # modesty lifts a rare class's mean, and the surplus makes it surer
                shares = plain(rows)[0].clip(0, 1).mean(axis=0).clip(shares / 2, shares)
            wanted = {each: float(shares[each]) for each in self.build.surplus_classes}
        if (rare := self.rare) is not None:
            means, _ = (plain if plain and wanted else self.mean)(rows)
            told = [each.prior.forecast(rows) for each in priors if each.prior.states_shares]
            stated = next(
                (outputs[given, rare].mean() for outputs, given in told if given.any()), None
            )
            usual = wanted.get(rare) or float(calibration(stream).outputs[:, rare].mean())
            wanted[rare] = rare_share(means[:, rare], usual, labels, stated)
        return replace(pool, calibration=calibration.with_shares(stream.outputs, wanted))
