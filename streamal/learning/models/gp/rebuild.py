"""The process's slow work: measuring its space, tuning its kernel, and building its posterior."""

from dataclasses import dataclass, replace

import numpy as np

from streamal.config.model import DefaultParams
from streamal.learning.arrays import Bools, Floats, Ints
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.gp.change_points import (
    latest_change,
    stride_for,
    thinned,
    uncorrelated_lag,
)
from streamal.learning.models.gp.kernel import Kernel, Points
from streamal.learning.models.gp.posterior import Fit, PosteriorMean, PrevalenceCorrection
from streamal.learning.models.gp.space import SIDE_SHARE, Located, Space, has_side_table
from streamal.learning.models.gp.tuning import (
    MACHINE_WEIGHTS,
    machine_weight,
    spread_over,
    table_log_odds,
    tune,
)
from streamal.learning.models.labels import Labels
from streamal.learning.models.likelihoods import Forecasts, Likelihood, Outputs
from streamal.learning.models.links import Link
from streamal.learning.models.sampling import Weighing

WIDE = 300
"""Inputs with more columns get the wide basis."""
LABELS_IN_SPACE = 100
"""So many labelled rows join the sample, so that their fields and categories are known."""
FEW_LABELS, MANY_LABELS = 125, 2000
"""The share of new labels that brings a new tuning is taken of a number between these."""
SURPLUS_LABELS = 8
"""So many of the latest one-sided labels show which fields matter."""
DOMINANT_SHARE = 0.9
SAME_CHANGE = 20
"""A change point that moves by fewer ticks has only been placed better."""
TABLE_LOG_ODDS = 1.0
"""A table beside a text counts in full from these log-odds, until they fall below 0."""
CALIBRATION_LABELS = 800
UNLABELED_ROWS = 1000
LIFESPANS = 4
"""A posterior has room for so many times the labels after which the next one is due."""


@dataclass(frozen=True)
class Tuning:
    """The kernel, and how much had been seen when each part of it was last fitted."""

    kernel: Kernel
    change_point: float = -np.inf
    """The time from which labels hold."""
    tuned_at: int = 0
    """In labels."""
    measured_at: int = 0
    """In rows, labelled or not."""
    fields_since: int = 0
    machine_weight: float = 1.0
    """Multiplies the weight of every machine's label."""
    table_matters: bool = False
    """Whether the labels have shown that of a table beside a text."""

    def table_share(self, rows: FeatureMatrix) -> float:
        return SIDE_SHARE if has_side_table(rows) and not self.table_matters else 1.0


@dataclass(frozen=True)
class Build:
    """A posterior and what goes with it. Only `fit` changes, as it learns further labels."""

    params: DefaultParams
    tuning: Tuning
    fit: Fit
    outputs: Outputs
    unlabeled: FeatureMatrix
    """A random part of the sample."""
    references: FeatureMatrix
    reference_points: Points
    lifespan: int
    """The further labels after which the next build is due."""
    batch_labels: int
    """See `Model.batch_labels`. It is small if the labels are few, or if they fade quickly."""
    plain: PosteriorMean | None
    """The mean without the surplus labels, if there are any."""
    surplus_classes: list[int]

    @property
    def link(self) -> Link:
        return self.outputs.link(self.params.pool_floor)

    @property
    def change_point(self) -> float:
        return self.tuning.change_point

    @property
    def machine_weight(self) -> float:
        return self.tuning.machine_weight

    def backtest(self, past: Labels, later: Labels, width: int) -> Floats:
        """What this kernel would have forecast of the `later` labels, one after another."""
        past = past.where(~past.is_surplus | past.is_surplus.all())  # nothing would correct for it
        if len(past) > self.params.process_labels:
            past = past[past.choose(self.params.process_labels)]
        kernel, encoding = self.tuning.kernel, self.outputs
        fit, _ = _posterior(kernel, _by_time(past), encoding, width, len(later), self.params)
        outputs = encoding.encode(later.targets, width)
        offset, factor = encoding.unit
        return offset + factor * fit.add(place(kernel, later), outputs, later.delays).delayed


@dataclass
class PosteriorRebuild:
    """Holds all that it needs, so any thread may run it."""

    likelihood: Likelihood
    params: DefaultParams
    tuning: Tuning
    labels: Labels
    weighing: Weighing
    total: int
    sample: FeatureMatrix
    arrivals: int
    """The rows, labelled or not, that have ever been taken in."""
    width: int
    rng: np.random.Generator
    unless_unchanged: Build | None = None
    """Given after an alarm: if no change point is found, this build stays."""

    def run(self) -> Build:
        self.unweighed = _by_time(self.labels)
        self._weigh()
        kernel = self.tuning.kernel
        prior = kernel.prior._replace(passing=bool(self.labels.from_stream.any() or not self.total))
        self.tuning = replace(self.tuning, kernel=Kernel(kernel.space, prior, kernel.state))
        if self.unless_unchanged is not None and not self._find_change():
            return self.unless_unchanged
        self._measure()
        self._tune()
        return self._build()

    def _weigh(self) -> None:
        weighing = replace(self.weighing, machine_weight=self.tuning.machine_weight)
        self.labels = weighing(self.unweighed)
        if weighing.machine_weight == MACHINE_WEIGHTS[-1] and not self.labels.is_machine.all():
            self.labels = self.labels.where(~self.labels.is_machine)

    def _measure(self, *, anew: bool = False) -> None:
        tuning, labelled, size = self.tuning, self.labels.features, self.params.sample_size
        kernel, since = tuning.kernel, tuning.fields_since
        settled = min(tuning.measured_at - since, size)
        is_due = self.arrivals - tuning.measured_at > self.params.renewal * settled
        if not (anew or is_due or kernel.space.lacks_fields_of(labelled)):
            return
        newest = labelled.take(slice(-max(size - len(self.sample), LABELS_IN_SPACE), None))
        rows = FeatureMatrix.join([self.sample, newest])
        if kernel.space.lacks_fields_of(rows):
            since = max(tuning.measured_at, self.arrivals - size)
        space = Space.fit(rows, self.rng, tuning.table_share(rows))
        kernel = Kernel(space, kernel.prior, None if anew else kernel.state)
        self.tuning = replace(tuning, kernel=kernel, measured_at=self.arrivals, fields_since=since)

    def _tune(self) -> None:
        params, kept = self.params, len(self.labels)
        total = self.total - int(self.weighing.surplus)
        # After a change few labels hold, and each new one says more.
        valid = int(np.count_nonzero(self.labels.times >= self.tuning.change_point))
        settled = min(max(valid, min(kept, FEW_LABELS)), MANY_LABELS)
        if abs(total - self.tuning.tuned_at) < max(params.tuning_growth * settled, 1):
            return
        if self.unweighed.is_machine.any():
            self._weigh_machines()
        if self.unless_unchanged is None:
            self._find_change()
        is_afresh = total - self.tuning.tuned_at > kept / 3
        labels = self.labels.since(self.tuning.change_point)
        labels, mattered = labels[self._subset(labels)], self.tuning.table_matters
        if has_side_table(labels.features):
            odds = table_log_odds(self.tuning.kernel, *self._located(labels))
            if mattered != (odds > (0 if mattered else TABLE_LOG_ODDS)):
                self.tuning, is_afresh = replace(self.tuning, table_matters=not mattered), True
                self._measure(anew=True)
        steps = params.first_tuning_steps if is_afresh else params.tuning_steps
        kernel = tune(self.tuning.kernel, *self._located(labels), steps)
        self.tuning = replace(self.tuning, kernel=kernel, tuned_at=total)

    def _weigh_machines(self) -> None:
        labels = self.unweighed.where(~self.weighing(self.unweighed).is_surplus)
        labels = labels.since(self.tuning.change_point)
        machines, people = labels.where(labels.is_machine), labels.where(~labels.is_machine)
        weight = 1.0
        if len(machines) and len(people):
            some = machines[machines.choose(min(len(machines), 2 * self.params.tuning_labels))]
            both = Labels.join([some, people[-self.params.tuning_labels :]])
            points, outputs = place(self.tuning.kernel, both), self._outputs(both.targets)
            weight = machine_weight(self.tuning.kernel, points, outputs, len(some), len(machines))
        self.tuning = replace(self.tuning, machine_weight=weight)
        self._weigh()

    def _subset(self, labels: Labels) -> Ints:
        """The places of the labels to tune on, thinned only as far as they come in runs."""
        places: Ints = np.flatnonzero(self._is_typical(labels))
        if (most := stride_for(labels.delays[places])) > 1:
            places = thinned(places, uncorrelated_lag(self._outputs(labels.targets[places]), most))
        count, strata = self.params.tuning_labels, labels.strata[places]
        names, sizes = np.unique(strata, return_counts=True)
        if len(places) > count and len(places) > sizes.max() > DOMINANT_SHARE * len(places):
            # The latest labels hold too few of the other classes, and adding the latest of those
            # would look like drift. So both kinds are taken evenly from all times.
            is_usual = strata == names[sizes.argmax()]
            parts = (places[is_usual], 2 * count // 3), (places[~is_usual], count // 3)
            return np.sort(np.concatenate([thinned(each, -(-len(each) // n)) for each, n in parts]))
        return spread_over(places, count)

    def _find_change(self) -> bool:
        """Search all labels for a change point, so a false one is dropped. Says if it is new."""
        labels, before = self.labels, self.tuning
        tells = self._is_typical(labels)
        if labels.from_stream.any():
            tells &= labels.from_stream | (labels.times > labels.times[labels.from_stream][-1] + 1)
        time = latest_change(
            before.kernel,
            thinned(np.flatnonzero(tells), stride_for(labels.delays[tells])),
            lambda places: self._located(labels[places]),
            self.params,
        )
        is_new = time > before.change_point + SAME_CHANGE
        self.tuning = replace(before, change_point=time, tuned_at=0 if is_new else before.tuned_at)
        return is_new

    def _is_typical(self, labels: Labels) -> Bools:
        """The labels to tune on. One that counts for less is less likely to be among them."""
        is_drawn = labels.lots < labels.weights / labels.weights.max()
        is_typical = is_drawn & ~labels.is_surplus
        return np.asarray(is_typical if is_typical.any() else is_drawn)

    def _located(self, labels: Labels) -> tuple[Located, Floats]:
        located = self.tuning.kernel.space.locate(labels.features, labels.times)
        return located, self._outputs(labels.targets)

    def _outputs(self, targets: Floats) -> Floats:
        return self.likelihood.outputs(targets).encode(targets, self.width)

    def _build(self) -> Build:
        params, kernel = self.params, self.tuning.kernel
        labels = self.labels.since(self.tuning.change_point)
        lifespan = int(min(params.rebuild_growth * len(labels), params.rebuild_labels))
        outputs = self.likelihood.outputs(spread_over(labels.targets, params.tuning_labels))
        room = LIFESPANS * lifespan + 16
        now, order = labels.times.max(initial=0), self.rng.permutation(len(self.sample))
        unlabeled, is_surplus = self.sample.take(order[:UNLABELED_ROWS]), labels.is_surplus
        plain = labels if is_surplus.all() else labels.where(~is_surplus)
        fit, forecasts = _posterior(kernel, plain, outputs, self.width, room, params)
        mean, classes = None, np.unique(labels.strata[is_surplus])
        if len(plain) < len(labels):
            # One-sided labels may show which fields matter, but not how common their class is.
            chosen = np.union1d(self._subset(labels), np.flatnonzero(is_surplus)[-SURPLUS_LABELS:])
            wider = tune(
                kernel, *self._located(labels[chosen]), 2 * params.tuning_steps, fields_only=True
            )
            rows = unlabeled if len(unlabeled) else plain.features
            before, _ = (mean := fit.mean(now))(rows)
            fit, _ = _posterior(wider, labels, outputs, self.width, room, params)
            after, _ = fit.mean(now)(rows)
            fit.correct(PrevalenceCorrection.fit(classes, before, after))
        rows = self.sample.take(order[: params.references])
        points = fit.place(rows, now)
        outputs.calibrate(forecasts, lambda: fit.variance_line(points))
        at_once = min(params.batch_share * len(labels), params.batch_fading / kernel.fading_rate)
        return Build(
            params,
            self.tuning,
            fit,
            outputs,
            unlabeled,
            rows,
            points,
            lifespan,
            max(int(at_once), 1),
            mean,
            classes.tolist(),
        )


def place(kernel: Kernel, labels: Labels) -> Points:
    located = kernel.space.locate(labels.features, labels.times)
    return replace(kernel.points(located), weights=labels.weights)


def _by_time(labels: Labels) -> Labels:
    """Taught labels of one moment come at random, as they may have been sorted by class."""
    return labels[np.lexsort((labels.lots, labels.times))]


def _posterior(
    kernel: Kernel, labels: Labels, encoding: Outputs, width: int, room: int, params: DefaultParams
) -> tuple[Fit, Forecasts | None]:
    """Also gives forecasts of the latest labels from the others. The labels go by time."""
    size = params.wide_basis_size if len(kernel.space.kinds) > WIDE else params.basis_size
    points, outputs = place(kernel, labels), encoding.encode(labels.targets, width)
    fit = Fit(kernel, points[:0], width, min(len(labels), size) + room)
    if len(labels) <= size:
        forecasts = fit.add(points, outputs) if len(labels) else None
        return fit, forecasts and forecasts.last(max(2 * len(labels) // 3, 10))
    exact = params.exact_labels
    basis = labels[:-exact].choose(size - exact, newest_share=0.1)
    order = np.r_[basis, np.delete(np.arange(len(labels) - exact), basis)]
    checks = min(CALIBRATION_LABELS - exact, len(order) - len(basis))
    forecasts = fit.summarise(points[order], outputs[order], len(basis), checks)
    return fit, forecasts.followed_by(fit.add(points[-exact:], outputs[-exact:]))
