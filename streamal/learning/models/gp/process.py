"""The Gaussian process over a stream: it learns a label by an exact step, and answers at once."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from streamal.config.model import DefaultParams
from streamal.learning.arrays import Floats, Ints
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.reservoir import Reservoir
from streamal.learning.models.acquisition import AcquisitionInput, Capability, Posterior
from streamal.learning.models.base import Predictor, Refit
from streamal.learning.models.batch.ensemble import BatchLearners
from streamal.learning.models.gp.kernel import CLASS_PRIOR, VALUE_PRIOR, Kernel, inverse_root
from streamal.learning.models.gp.posterior import Marginals, PosteriorMean
from streamal.learning.models.gp.rebuild import Build, PosteriorRebuild, Tuning, place
from streamal.learning.models.gp.space import Space
from streamal.learning.models.labels import Labels, LabelSample
from streamal.learning.models.likelihoods import Forecasts, Likelihood
from streamal.learning.models.links import Link
from streamal.learning.models.sampling import Weighing

ALARM_DRIFT, ALARM_CAP = 1.5, 6.0
"""In units of the usual squared error: what the CUSUM allows a label, and the most one adds."""
OWN_REFERENCES = 64
"""The first candidates join the reference rows, to stand for the stream as it is now."""
REFERENCE_LAG = 0.3
"""The part of the short timescale by which the other reference rows may be behind."""
NEAR_COPY = 0.997
"""The Matérn correlation above which two rows are all but the same."""
FEW_LABELS = 20
"""A posterior on so few labels is not worth serving while a better one is due."""
FORECAST_LABELS = 500
"""More labels than this at once are only stored, and judge the parts in a backtest instead."""


@dataclass(frozen=True)
class DefaultPredictor(Predictor):
    """The process, pooled with the batch learners."""

    kind: ClassVar[str] = "gp"
    process: PosteriorMean
    batch: BatchLearners | None
    link: Link

    def predict(self, features: FeatureMatrix) -> PredictiveDistribution:
        means, novelty = self.process(features)
        rows = self.link.doubtful(means)
        others = self.batch(features.bare().take(rows)) if self.batch else []
        return self.link.distribution(self.link.scores(means, others, rows), novelty)


class Process:
    """Now and then `due_refit` hands out the work of a new posterior on a better kernel."""

    def __init__(
        self,
        likelihood: Likelihood,
        params: DefaultParams,
        rng: np.random.Generator,
        *,
        precise: bool = False,
    ) -> None:
        """`precise` means double precision."""
        self.offers = likelihood.capabilities | {Capability.POSTERIOR, Capability.GEOMETRY}
        self._likelihood, self._params, self._rng = likelihood, params, rng
        self._sample = Reservoir(params.sample_size, rng.spawn(1)[0])
        self._labels = LabelSample(params.process_labels)
        self._weighing = Weighing(params.taught_surplus, np.zeros((4, 1)))
        self._width = int(not likelihood.has_classes)
        self._since: list[Labels] = []
        """The labels that came after the last rebuild was handed out."""
        self._built_at = 0
        self._surplus = 0.0
        """The weight of the one-sided taught labels since the last rebuild."""
        self._is_stale, self._alarm, self._watched_at = True, 0.0, 0.0
        space = Space.fit(FeatureMatrix(), rng)
        prior = CLASS_PRIOR if likelihood.has_classes else VALUE_PRIOR
        self.build = self._rebuild(Tuning(Kernel(space, prior._replace(precise=precise)))).run()
        self._at_references: tuple[Build, BatchLearners, list[Floats]] | None = None

    def observe(self, rows: FeatureMatrix) -> None:
        self._sample.add(rows)
        measured = self.build.tuning.measured_at
        if measured < self._params.sample_size / 2 and self._arrivals > 2 * measured:
            self._is_stale = True  # most of the sample came after the space was measured

    def widen(self, width: int) -> None:
        self._width = max(self._width, width)
        self.build.fit.widen(self._width)

    def learn(self, labels: Labels, weighing: Weighing) -> tuple[Floats | None, int]:
        """Gives what it forecast for the labels, unless they are too many, and 0 failures."""
        labels = replace(labels, features=labels.features.bare())
        self._labels.add(labels, weighing)
        self._weighing = weighing
        self._sample.fade(np.exp(-len(labels) / self._params.sample_lifetime))
        self._since.append(labels)
        del self._since[: -self._params.rebuild_labels]
        offset, factor = self.build.outputs.unit
        if forecasts := self._step(labels := weighing(labels)):
            self._watch(forecasts.surprises[~labels.is_surplus])
            return offset + factor * forecasts.delayed, 0
        if len(labels) > FORECAST_LABELS:
            return None, 0
        means, _ = self.build.fit.mean(float(labels.times.max()))(labels.features)
        return offset + factor * means.astype(np.float64), 0

    def due_refit(self, *, urgent: bool = False) -> Refit | None:
        if urgent and not (self._is_stale and self._built_at < FEW_LABELS):
            return None
        is_old = self._is_stale or self._labels.total - self._built_at > self.build.lifespan
        if not (is_old or self._alarm > self._params.change_alarm):
            return None
        rebuild, self._since = self._rebuild(self.build.tuning), []
        rebuild.unless_unchanged = None if is_old else self.build
        return Refit(rebuild.run, partial(self._adopt, rebuild))

    def predictor(self, time: float, batch: BatchLearners | None, link: Link) -> Predictor:
        return DefaultPredictor(self.build.fit.mean(time), batch, link)

    def examine(
        self,
        rows: FeatureMatrix,
        pending: FeatureMatrix,
        time: float,
        needs: frozenset[Capability],
        batch: BatchLearners | None,
        link: Link,
    ) -> AcquisitionInput:
        """The process gives the covariances. The means are those of the whole pool."""

        def scores(link: Link, means: Floats, others: list[Floats]) -> Floats:
            doubtful = link.doubtful(means)
            return link.scores(means, [each[doubtful] for each in others], doubtful)

        if Capability.POSTERIOR in needs:
            posterior, novelty = self._posterior(rows, pending, time)
            others = batch(rows) if batch else []
            pairs = zip(self._batch_at_references(batch) if batch else [], others, strict=True)
            both = [np.concatenate([sample, new[:OWN_REFERENCES]]) for sample, new in pairs]
            distribution = link.distribution(scores(link, posterior.mean, others), novelty)
            posterior.reference_mean = scores(link.straight, posterior.reference_mean, both)
            posterior.mean = scores(link.straight, posterior.mean, others)
            found = AcquisitionInput(len(rows), distribution, posterior)
        else:
            found = AcquisitionInput(len(rows), self.predictor(time, batch, link).predict(rows))
        if Capability.GEOMETRY in needs:
            points, references = self.build.fit.place(rows, 0).inputs, self.build.reference_points
            found.points = points
            found.reference_points = references.inputs if references else points[:OWN_REFERENCES]
        return found

    def _adopt(self, rebuild: PosteriorRebuild, build: Build) -> None:
        """Take a new posterior, and step it through the labels that came while it was made."""
        self._alarm = 0.0
        if build is rebuild.unless_unchanged or rebuild.total < self._built_at:
            return
        self.build, self._built_at = build, rebuild.total
        self.build.fit.widen(self._width)
        self._surplus = 0.0
        self._weighing = replace(self._weighing, machine_weight=build.machine_weight)
        self._is_stale = sum(map(len, self._since)) < self._labels.total - rebuild.total
        if self._since:
            self._step(self._weighing(Labels.join(self._since)))

    def _batch_at_references(self, batch: BatchLearners) -> list[Floats]:
        cached = self._at_references
        if cached is None or cached[0] is not self.build or cached[1] is not batch:
            cached = self._at_references = self.build, batch, batch(self.build.references)
        return cached[2]

    def _posterior(
        self, rows: FeatureMatrix, pending: FeatureMatrix, time: float
    ) -> tuple[Posterior, Floats]:
        """Its means are in the process's own units. Also gives the rows' novelty."""
        fit, outputs, count = self.build.fit, self.build.outputs, len(rows)
        kernel, stream = fit.kernel, self._references_at(time)
        asked, novelty = fit.marginals(fit.place(FeatureMatrix.join([rows, pending]), time))
        first = len(stream.points)
        # The references come first, and overlap the candidates.
        references = slice(first + min(count, OWN_REFERENCES))
        candidates, waiting = slice(first, first + count), slice(first + count, None)
        points, means = stream.points + asked.points, np.concatenate([stream.means, asked.means])
        means = fit.corrected(means)
        explained = np.concatenate([stream.explained, asked.explained])
        if len(pending):  # they count as answered
            cross = kernel(points, points[waiting]) - explained @ explained[waiting].T
            step = inverse_root(cross[waiting], kernel.noise).astype(kernel.dtype)
            explained = np.concatenate([explained, cross @ step.T], axis=1)
        variance = fit.variance(points, explained)

        def covariance_of(some: Ints) -> Floats:
            prior = kernel(points[first + some], points[candidates])
            return np.asarray(prior - explained[first + some] @ explained[candidates].T)

        products, near, _ = kernel.compare(points[references], points[candidates])
        copies = np.count_nonzero(near > NEAR_COPY, axis=0)
        shared = kernel.combine(points[references], points[candidates], products, near)
        posterior = Posterior(
            mean=means[candidates],
            variance=variance[candidates],
            noise=np.full(count, kernel.noise, kernel.dtype),
            scale=outputs.scale * outputs.factor**2,
            reference_mean=means[references],
            reference_variance=variance[references],
            covariance=shared - explained[references] @ explained[candidates].T,
            copies=copies,
            covariance_of=covariance_of,
            residual=outputs.residuals(means[candidates]),
        )
        return posterior, novelty[:count]

    def _references_at(self, time: float) -> Marginals:
        """At a time so near that the drift terms have hardly faded."""
        fit = self.build.fit
        lag = fit.kernel.terms.short_timescale * REFERENCE_LAG
        if fit.watched is None or not 0 <= time - self._watched_at <= lag:
            fit.watched, _ = fit.marginals(self.build.reference_points.at(time))
            self._watched_at = time
        return fit.watched

    def _step(self, labels: Labels) -> Forecasts | None:
        fit = self.build.fit
        self._is_stale |= fit.kernel.space.lacks_fields_of(labels.features)
        if len(labels) > fit.room:
            self._is_stale = True
            return None
        outputs = self.build.outputs.encode(labels.targets, self._width)
        self._surplus += float(labels.weights @ labels.is_surplus)
        self._is_stale |= self._surplus >= 1  # the correction for prevalence is out of date
        return fit.add(place(fit.kernel, labels), outputs, labels.delays)

    def _watch(self, surprises: Floats) -> None:
        """A CUSUM of the squared errors, which stays up once it has raised the alarm."""
        for surprise in (surprises / (self.build.outputs.scale * max(self._width, 1))).tolist():
            if self._alarm <= self._params.change_alarm:
                self._alarm = max(self._alarm + min(surprise, ALARM_CAP) - ALARM_DRIFT, 0)

    def _rebuild(self, tuning: Tuning) -> PosteriorRebuild:
        labels = self._labels.labels, self._weighing, self._labels.total
        rows = self._sample.rows, self._arrivals
        rng = self._rng.spawn(1)[0]
        return PosteriorRebuild(
            self._likelihood, self._params, tuning, *labels, *rows, self._width, rng
        )

    @property
    def _arrivals(self) -> int:
        return self._sample.admitted + self._labels.total
