"""The Gaussian process over a stream: what it keeps, and when it refits."""

import numpy as np

from streamal.learning.arrays import Floats
from streamal.learning.evidence import Beliefs, Posterior
from streamal.learning.gp.archive import Archive
from streamal.learning.gp.fit import Fit, Forecasts
from streamal.learning.gp.kernel import Kernel, Points, inverse_root
from streamal.learning.gp.outputs import ClassOutputs, ValueOutputs
from streamal.learning.gp.space import Located, Space
from streamal.learning.sample import Rows, Sample

SAMPLE_SIZE = 1500
SAMPLE_LIFETIME = 500
ARCHIVE_SIZE = 3000
BASIS_SIZE = 600
TUNING_LABELS = 300
TUNING_STEPS = 5
REFIT_GROWTH, REFIT_EVERY = 0.1, 100
REFERENCES = 256
BLOCK = 128
BULK = 200


class Process:
    def __init__(self, regression: bool, seed: int) -> None:
        self._regression = regression
        self._rng = np.random.default_rng(seed)
        self._sample = Sample(SAMPLE_SIZE, np.random.default_rng([seed, 1]))
        self._archive = Archive(ARCHIVE_SIZE, regression, np.random.default_rng([seed, 2]))
        self._width = int(regression)
        self._kernel = Kernel(Space(Rows(), self._rng), regression)
        self._measured_at = self._tuned_at = 0
        self._measured_size = 0
        self._refit()

    def observe(self, rows: Rows) -> None:
        self._sample.add(rows)
        if self._measured_size < SAMPLE_SIZE and self._sample.admitted > 2 * self._measured_size:
            self._stale = True

    def learn(self, rows: Rows, targets: Floats, ticks: Floats) -> None:
        if not len(rows):
            return
        self._archive.add(rows, targets, ticks)
        self._sample.fade(np.exp(-len(rows) / SAMPLE_LIFETIME))
        if not self._regression:
            self._width = max(self._width, int(targets.max()) + 1)
        if self._stale or len(rows) > self._fit.room or self._has_new_fields(rows):
            self._stale = True
            if len(rows) < BULK:
                self._refit()
        else:
            self._fit.add(self._points(rows, ticks), self._outputs.encode(targets, self._width))

    def predict(self, rows: Rows, tick: float, width: int) -> Beliefs:
        self._prepare(width)
        means, nearness = np.empty((len(rows), self._width)), np.empty(len(rows))
        for start in range(0, len(rows), 8 * BLOCK):
            part = rows.take(slice(start, start + 8 * BLOCK))
            points = self._points(part, np.full(len(part), tick))
            for at in range(0, len(points), BLOCK):
                block = points[at : at + BLOCK]
                to = slice(start + at, start + at + len(block))
                means[to], nearness[to] = self._fit.mean(block, tick)
        return self._outputs.beliefs(means, np.maximum(1 - nearness, 0))

    def geometry(self, rows: Rows) -> tuple[Floats, Floats]:
        self._prepare(0)
        points = self._points(rows, np.zeros(len(rows)))
        references = self._references if len(self._references) else points[:REFERENCES]
        return points.place[:, :-2], references.place[:, :-2]

    def posterior(self, rows: Rows, pending: Rows, tick: float, width: int) -> Posterior:
        self._prepare(width)
        kernel, count = self._kernel, len(rows)
        both = Rows.join([rows, pending])
        points = self._points(both, np.full(len(both), tick))
        references = self._references.at(tick) + points[: min(count, 64)]
        mean, explained = self._fit.project(points)
        reference_mean, reference_explained = self._fit.project(references)
        variance = kernel.variance(points) - np.square(explained).sum(axis=1)
        reference_variance = kernel.variance(references) - np.square(reference_explained).sum(1)
        if len(pending):
            open_ = points[count:]
            cross = kernel(points + references, open_)
            cross -= np.concatenate([explained, reference_explained]) @ explained[count:].T
            extra = cross @ inverse_root(cross[count : len(both)], kernel.noise).T.astype(
                cross.dtype
            )
            explained = np.concatenate([explained, extra[: len(both)]], axis=1)
            reference_explained = np.concatenate([reference_explained, extra[len(both) :]], axis=1)
            variance -= np.square(extra[: len(both)]).sum(axis=1)
            reference_variance -= np.square(extra[len(both) :]).sum(axis=1)
        points, explained = points[:count], explained[:count]
        outputs = self._outputs
        return Posterior(
            mean=outputs.offset + outputs.factor * mean[:count].astype(np.float64),
            variance=np.maximum(variance[:count], 0),
            residual=None
            if self._regression
            else outputs.factor
            * np.linalg.norm(
                mean[:count]
                - (mean[:count] == mean[:count].max(axis=1, keepdims=True, initial=-np.inf)),
                axis=1,
            ),
            noise=np.full(count, kernel.noise),
            scale=outputs.scale * outputs.factor**2,
            reference_mean=outputs.offset + outputs.factor * reference_mean.astype(np.float64),
            reference_variance=np.maximum(reference_variance, 0),
            covariance=kernel(references, points) - reference_explained @ explained.T,
            column=lambda i: kernel(points, points[i : i + 1])[:, 0] - explained @ explained[i],
        )

    def _prepare(self, width: int) -> None:
        self._width = max(self._width, width)
        if self._stale:
            self._refit()
        self._fit.widen(self._width)

    def _points(self, rows: Rows, ticks: Floats) -> Points:
        return self._kernel.points(self._kernel.space(rows), ticks)

    def _has_new_fields(self, rows: Rows) -> bool:
        return any(np.greater(rows.widths, self._kernel.space.widths))

    def _refit(self) -> None:
        archive, sample = self._archive, self._sample.rows
        space = self._kernel.space
        labelled = archive.rows
        changed = self._sample.admitted - self._measured_at
        if (
            len(sample) < SAMPLE_SIZE
            or changed > SAMPLE_SIZE / 4
            or self._measured_size < SAMPLE_SIZE
            or self._has_new_fields(labelled)
        ):
            newest = labelled.take(slice(-max(SAMPLE_SIZE - len(sample), 100), None))
            space = Space(Rows.join([sample, newest]), self._rng)
            self._measured_at, self._measured_size = self._sample.admitted, len(sample)
        self._outputs = (ValueOutputs if self._regression else ClassOutputs)(archive.targets)
        outputs = self._outputs.encode(archive.targets, self._width)
        located = space(labelled)
        kernel = Kernel(space, self._regression, self._kernel.state)
        if archive.total > self._tuned_at:
            recent = slice(-TUNING_LABELS, None)
            is_bulk = archive.total > 1.5 * self._tuned_at
            kernel = kernel.fitted(
                Located(located.inputs[recent], located.extras[recent]),
                archive.ticks[recent],
                outputs[recent],
                40 if is_bulk else TUNING_STEPS,
            )
            self._tuned_at = archive.total
        self._kernel = kernel
        points = kernel.points(located, archive.ticks)
        room = int(min(REFIT_GROWTH * len(archive), REFIT_EVERY))
        size = BASIS_SIZE * (2 if len(space.kinds) > 300 else 1)
        self._fit = Fit(kernel, points[:0], self._width, min(len(archive), size) + room)
        first = 0
        if len(archive) > size:
            first = len(archive) - 150
            worth = self._rng.random(len(archive))
            worth[first:] = 2
            chosen = archive.choose(size, worth)
            basis = chosen[chosen < first]
            rest = np.setdiff1d(np.arange(first), basis)
            self._fit = Fit(kernel, points[:0], self._width, len(basis) + 150 + room)
            self._fit.summarise(points[basis], outputs[basis], points[rest], outputs[rest])
        if len(archive):
            forecasts = self._fit.add(points[first:], outputs[first:])
            recent = slice(-min(len(forecasts.means), max(len(archive) // 2, 10), 400), None)
            self._outputs.calibrate(
                Forecasts(*(each[recent] for each in forecasts)), outputs[recent], outputs
            )
        chosen = self._rng.permutation(len(sample))[:REFERENCES]
        self._references = self._points(sample.take(chosen), np.zeros(len(chosen)))
        self._stale = False
