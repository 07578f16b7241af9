"""One stack for all members. Each has the say that its forecasts of unseen labels have earned.

The members are one online model, which is the Gaussian process unless the user names another,
the batch learners that go with the process, a fine-tuned encoder among them, and the priors.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from streamal.config.model import DefaultParams
from streamal.learning.arrays import Floats
from streamal.learning.features.encoder import Encoder
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.paths import value_at
from streamal.learning.features.scaling import Scale
from streamal.learning.models.acquisition import AcquisitionInput, Capability
from streamal.learning.models.base import Model, Predictor, Refit
from streamal.learning.models.batch.ensemble import Ensemble
from streamal.learning.models.batch.tuned import Tuned
from streamal.learning.models.calibration import Calibration
from streamal.learning.models.gp.process import Process
from streamal.learning.models.gp.rebuild import UNLABELED_ROWS, Build
from streamal.learning.models.labels import Labels, LabelSample, join_widening
from streamal.learning.models.likelihoods import Likelihood
from streamal.learning.models.members import TUNED, Members, OtherModel, validation_order
from streamal.learning.models.pooling import Pool, Shares, StackPredictor, padded, weigh
from streamal.learning.models.priors.base import Prior, WeightedPrior
from streamal.learning.models.sampling import Weighing

BULK_SHARE, BULK_LABELS = 1 / 3, 10
"""When this share of the labels came at once, the forecasts so far say little of the new fit."""
OTHER_LABELS = 5000
"""The labels that are kept for another model's backtest, with their examples."""
USUAL_ROWS = 4000


class Stack(Model):
    def __init__(
        self,
        likelihood: Likelihood,
        seed: int,
        params: Mapping[str, Any],
        classes: Sequence[str] = (),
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
        self.rare_class: Callable[[], int | None] | None = None
        """Gives the column of the class of interest, once that is known."""
        counts = np.zeros((4, 2 if likelihood.has_one_class else 1))
        self._weighing = self._fitted_with = Weighing(given.taught_surplus, counts)
        size = OTHER_LABELS if other else given.max_labels
        self._labels = LabelSample(size, given.max_label_megabytes)
        self._widths: tuple[int, ...] = (*FeatureMatrix().widths, 0)
        self._width = 0
        self._widen(np.empty((0, 1)))
        self._members = Members(given, Ensemble(given, likelihood, Scale.fit(FeatureMatrix(), 0)))
        self._pool = Pool(likelihood)
        self._tuned: Tuned | None = None
        self._unscored: list[tuple[Labels, Floats]] = []
        """The labels since the last refit, with the online member's forecasts of them."""
        self._weighed_at = 0
        self._weighed_with: Build | OtherModel | None = self._online.build
        self._has_news = self._needs_backtest = self._online_went_last = False
        self._time, self._telling = 0.0, 0
        """The time of the latest label, and the labels less most of any surplus."""
        self._recent_rows, self._recent = 0, deque[FeatureMatrix]()
        """Unlabeled rows with the fields that the priors read, which the process does not keep."""
        self._seen: dict[Prior, Floats] = {}
        """Each prior's forecasts before the first label."""

    @property
    def batch_labels(self) -> int:
        return self._online.build.batch_labels

    @property
    def takes_batch_learners(self) -> bool:
        return isinstance(self._online, Process)

    @property
    def consulted(self) -> tuple[str, ...]:
        """The batch learners that have a say."""
        return self._pool.names

    def take_tuned(self, tuned: Tuned | None) -> None:
        """It takes the place of the last one at once, and is weighed at the next refit."""
        if tuned is not self._tuned:
            self._tuned, self._weighed_with = tuned, None
            self._adopt((self._members, self._pool))

    def snapshot(self, most: int) -> Callable[[], tuple[Labels, FeatureMatrix]]:
        """Gives the work of choosing labels, in the order of backtests, and unlabeled rows."""
        parts, weighing, since = self._labels.parts, self._weighing, self._online.build.change_point
        unlabeled = self._online.build.unlabeled

        def chosen() -> tuple[Labels, FeatureMatrix]:
            labels = weighing(Labels.join(parts)).since(since)
            labels = labels[labels.choose(most)]
            return labels[validation_order(labels)], unlabeled

        return chosen

    def follow(self, encoder: Encoder) -> None:
        for prior in self.priors:
            prior.follow(encoder)

    def observe(self, features: FeatureMatrix) -> None:
        self._online.observe(features)
        if isinstance(self._online, Process) and any(prior.field for prior in self.priors):
            self._recent.append(self._kept(features.take(slice(-UNLABELED_ROWS // 2, None))))
            self._recent_rows += len(self._recent[-1])
            while self._recent_rows - len(self._recent[0]) >= 2 * UNLABELED_ROWS:
                self._recent_rows -= len(self._recent.popleft())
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
        lots = np.where(labels.lots, labels.lots, lots)
        labels = replace(labels, features=self._kept(labels.features), strata=strata, lots=lots)
        labels = labels[np.arange(len(labels))]  # a copy, which frees the caller's batch
        self._weighing, self._has_news = self._weighing.after(labels), True
        self._labels.add(labels, self._weighing)
        self._time = max(self._time, float(labels.times.max()))
        widths = *labels.features.widths, labels.features.layer_width
        self._widths = tuple(map(max, self._widths, widths))
        self._widen(labels.targets)
        for prior in self.priors:
            prior.learn(labels)
        forecasts, failed = self._online.learn(labels, self._weighing)
        allowance = self._params.taught_surplus
        telling = np.flatnonzero(~self._weighing(labels).is_surplus)
        self._telling = self._labels.total - int(max(self._weighing.surplus - allowance, 0))
        if self._telling - self._weighed_at > max(BULK_SHARE * self._telling, BULK_LABELS):
            self._needs_backtest, self._unscored = True, []
        elif forecasts is not None and self._labels.total > len(labels):
            self._unscored.append((labels[telling], forecasts[telling]))
            del self._unscored[: -self._params.pool_labels]
        return failed

    def due_refit(self, *, urgent: bool = False, quick: bool = False) -> Refit | None:
        """The online member goes first, as it is ready far sooner, but not twice in a row.

        If `quick`, the batch learners are only weighed, and their fitting stays due.
        """
        for prior in self.priors:
            if refit := prior.due_refit(urgent=urgent):
                return refit
        if urgent:
            return self._online.due_refit(urgent=True)
        if self._online_went_last and (refit := self._due_weighing(quick)):
            self._online_went_last = False
            return refit
        self._online_went_last = bool(refit := self._online.due_refit())
        return refit or self._due_weighing(quick)

    def predictor(self, time: float) -> Predictor:
        link, priors = self._pool.link(self._online.build.link), self._priors()
        learners = self._online.predictor(time, self._pool.batch, link)
        return StackPredictor(learners, priors, self._calibration(priors))

    def examine(
        self,
        candidates: FeatureMatrix,
        pending: FeatureMatrix,
        time: float,
        needs: frozenset[Capability],
    ) -> AcquisitionInput:
        """The covariances and a committee's votes stay those of the online member."""
        link, priors = self._pool.link(self._online.build.link), self._priors()
        found = self._online.examine(candidates, pending, time, needs, self._pool.batch, link)
        for each in priors:
            forecast = each.forecast(candidates, found.distribution)
            found.distribution = pooled = each.pooled(found.distribution, forecast)
            if found.posterior is not None:
                found.posterior = each.pool.posterior(found.posterior, forecast, pooled)
        if calibration := self._calibration(priors):
            found.distribution = calibration(found.distribution)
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

    def _calibration(self, priors: Sized) -> Calibration | None:
        """Another model's probabilities are its own affair, and so are a prior's at first."""
        if isinstance(self._online, OtherModel) or not self._labels.total:
            return None
        return self._pool.calibration_at(self._telling, priors)

    def _priors(self) -> tuple[WeightedPrior, ...]:
        found, has_labels = [], self._labels.total > 0
        for prior in self.priors:
            if (pool := self._pool.of_prior(prior)) and (ready := prior.forecaster()):
                seen = () if has_labels else self._seen.get(prior, ())
                usual = (
                    padded(np.asarray(seen), self._width).mean(axis=0)[None] if len(seen) else None
                )
                found.append(WeightedPrior(ready, pool, has_labels, usual))
        return tuple(found)

    def _due_weighing(self, quick: bool) -> Refit | None:
        """Log the new forecasts, refit the batch learners that are due, and weigh all again."""
        online, total, members = self._online.build, self._telling, self._members
        is_unchanged = not self._has_news and online is self._weighed_with
        if is_unchanged or (quick and self._needs_backtest):
            return None
        self._has_news, ensemble, width = False, members.ensemble, self._width
        shape = *self._widths, width * isinstance(online, Build)
        consulted = [name for name in self.consulted if name != TUNED]
        names = ensemble.due(total, shape, consulted)
        if not names and consulted and self._weighing.has_leapt_since(self._fitted_with):
            names = consulted
        if quick and names:
            self._has_news, names = True, []
        is_due = total * (1 - self._params.rebuild_growth) > self._weighed_at
        if not (names or is_due or online is not self._weighed_with):
            return None
        backtests = self._needs_backtest or not set(names) <= set(ensemble.members)
        names = ensemble.suitable(total, shape) if backtests else names
        self._weighing = weighing = replace(self._weighing, machine_weight=online.machine_weight)
        self._fitted_with = weighing if names else self._fitted_with
        unscored, parts, rng = self._unscored, self._labels.parts, self._rng.spawn(1)[0]
        self._unscored, self._needs_backtest = [], False
        self._weighed_at, self._weighed_with = total, online
        priors = {prior: ready for prior in self.priors if (ready := prior.held_out())}
        shares = self._shares(online) if isinstance(online, Build) else None
        tuned = self._tuned and self._tuned.aligned(self._classes)

        def fit() -> tuple[Members, Pool]:
            new = members.scored(unscored, online.link) if unscored else members
            every = Labels.join(parts) if names or backtests else Labels()
            if backtests:
                new = new.backtested(every, weighing, names, online, width, rng)
            if names:
                new = new.refitted(weighing(every), total, names, online, width, rng)
            counts = new.counts(weighing, online.change_point)
            pool = weigh(new, priors, online.link, counts, total)
            if tuned and new.forecasts and isinstance(online, Build):
                joined, is_unseen = new.joined_by(tuned, online.link)
                other = weigh(joined, priors, online.link, counts * is_unseen, total)
                if TUNED in other.names:
                    pool = other
                    tuned.member.forecast(online.references.all_texts())  # ahead of selection
            return new, shares.matched(pool, priors, total) if shares else pool

        return Refit(fit, self._adopt)

    def _shares(self, build: Build) -> Shares | None:
        rare = self.rare_class() if self.rare_class else None
        if not (self._labels.total and len(build.unlabeled) and (build.plain or rare is not None)):
            return None
        rows = list(self._recent) or [build.unlabeled]
        return Shares(build, build.fit.mean(self._time), rows, rare)

    def _adopt(self, fitted: tuple[Members, Pool]) -> None:
        """Tuned weights that were replaced meanwhile must not come back with a weighing."""
        self._members, pool = fitted
        if (batch := pool.batch) and TUNED in pool.names:
            if self._tuned is None:
                pool = Pool(self._likelihood)
            else:
                members = *batch.members[:-1], self._tuned.aligned(self._classes).member
                pool = replace(pool, batch=replace(batch, members=members))
        self._pool = pool
