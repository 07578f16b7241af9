"""The three models on a graph, which place each row on the graph of a bounded sample."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from streamal.config.strategy import GraphParams
from streamal.errors import SettingsError
from streamal.learning.arrays import Floats
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.reservoir import Reservoir
from streamal.learning.features.scaling import Scale
from streamal.learning.models.acquisition import AcquisitionInput, Capability
from streamal.learning.models.base import Model, Predictor, Refit
from streamal.learning.models.graph.field import (
    GaussianField,
    GraphPrior,
    Readout,
    SpectralRows,
    Spectrum,
    blend,
    spectral_nodes,
)
from streamal.learning.models.labels import Labels, LabelSample
from streamal.learning.models.likelihoods import likelihood_of
from streamal.learning.models.neighbours import Nodes, principal_axes
from streamal.learning.models.state import require
from streamal.learning.tasks import Task

TOKEN_WIDTH = 1024
MEASURED_ROWS = 1000
DIMENSIONS = 48
"""Wider points are compared by their principal components, which is faster and less noisy."""
LABELS = 3000
REFERENCES = 512
FEW_NODES = 100
"""A graph of fewer rows is not worth serving while a better one is due."""
HORIZON = 100_000
"""The graph's nodes are a sample of about this many of the latest rows."""


@dataclass(frozen=True)
class GraphLayout:
    """A fixed map from rows to spectral features. A row is the mean of its nearest nodes."""

    scale: Scale
    axes: Floats | None
    nodes: Nodes
    reach: int
    """The nodes that a row is compared with."""
    at_nodes: SpectralRows

    def __post_init__(self) -> None:
        require(1 <= self.reach <= len(self.nodes), "a row would have more neighbours than nodes")

    @classmethod
    def fit(
        cls, sample: FeatureMatrix, prior: GraphPrior, params: GraphParams, rng: np.random.Generator
    ) -> "GraphLayout":
        if not len(sample):
            sample = FeatureMatrix.of(np.empty((1, 0)))
        scale = Scale.fit(sample.take(rng.permutation(len(sample))[:MEASURED_ROWS]), TOKEN_WIDTH)
        points, axes = _scaled(scale, sample), None
        if points.shape[1] > DIMENSIONS:
            axes = principal_axes(points - points.mean(axis=0), DIMENSIONS, rng)
            points = points @ axes
        spectrum = Spectrum(points, params.neighbours, params.eigenvectors, rng)
        return cls(scale, axes, spectrum.nodes, spectrum.reach, spectral_nodes(spectrum, prior))

    def __call__(self, rows: FeatureMatrix) -> SpectralRows:
        shares = blend(self.nodes, self.points(rows), self.reach)
        return SpectralRows(shares @ self.at_nodes.features, shares @ self.at_nodes.noise)

    def points(self, rows: FeatureMatrix) -> Floats:
        """The coordinates in which neighbours are found."""
        points = _scaled(self.scale, rows)
        return points if self.axes is None else points @ self.axes


def _scaled(scale: Scale, rows: FeatureMatrix) -> Floats:
    points = scale(rows)
    return points if points.shape[1] else np.zeros((len(rows), 1), np.float32)


@dataclass(frozen=True)
class GraphPredictor(Predictor):
    kind: ClassVar[str] = "graph"
    layout: GraphLayout
    readout: Readout

    def predict(self, features: FeatureMatrix) -> PredictiveDistribution:
        return self.readout(self.layout(features))


class GraphModel(Model):
    """Labels spread along a neighbour graph. It does not follow drift in what labels mean."""

    _labelled: SpectralRows
    _field: GaussianField

    def __init__(self, prior: GraphPrior, task: Task, seed: int, params: Mapping[str, Any]) -> None:
        self._likelihood = likelihood_of(task)
        self.offers = self._likelihood.capabilities | {Capability.POSTERIOR, Capability.GEOMETRY}
        if prior.is_probit and not self._likelihood.has_classes:
            raise SettingsError("model probit is for classes; use gaussian_regression or harmonic")
        self._params = given = GraphParams.checked(**params)
        self._prior = replace(prior, tau=given.tau or prior.tau, gamma=given.gamma or prior.gamma)
        self._task = task
        self._rng = np.random.default_rng(seed)
        self._sample = Reservoir(given.nodes, np.random.default_rng([seed, 1]))
        self._labels, self._lots = LabelSample(LABELS), np.random.default_rng([seed, 2])
        self._drawn_at = 0
        self._adopt(GraphLayout.fit(FeatureMatrix(), self._prior, given, self._rng))

    def observe(self, features: FeatureMatrix) -> None:
        self._sample.fade(math.exp(-len(features) / HORIZON))
        self._sample.add(features)
        if self._field.classes not in (None, len(self._task.classes)):  # a prior has named more
            self._solve(None)

    def learn(self, labels: Labels) -> int:
        rows, held = labels.features.bare(), len(self._labels.labels)
        strata, lots = self._likelihood.strata(labels.targets), self._lots.random(len(labels))
        self._labels.add(replace(labels, features=rows, strata=strata, lots=lots))
        if len(self._labels.labels) == held + len(labels):
            self._labelled += self._layout(rows)
        else:
            self._labelled = self._layout(self._labels.labels.features)
        self._solve(self._field)
        return 0

    def due_refit(self, *, urgent: bool = False, quick: bool = False) -> Refit | None:
        """The graph is drawn again when a third of its sample is new."""
        sample, news = self._sample, self._sample.admitted - self._drawn_at
        if news <= min(self._drawn_at, sample.size) / 2 or (urgent and self._drawn_at >= FEW_NODES):
            return None
        self._drawn_at = drawn_at = sample.admitted
        draw = partial(GraphLayout.fit, sample.rows, self._prior, self._params, *self._rng.spawn(1))
        return Refit(draw, lambda new: self._adopt(new) if drawn_at == self._drawn_at else None)

    def predictor(self, time: float) -> Predictor:
        return GraphPredictor(self._layout, self._field.readout)

    def examine(
        self,
        candidates: FeatureMatrix,
        pending: FeatureMatrix,
        time: float,
        needs: frozenset[Capability],
    ) -> AcquisitionInput:
        field, layout, rows = self._field, self._layout, candidates
        spectral, references = layout(rows), self._references
        batch = AcquisitionInput(len(rows), field.readout(spectral))
        if Capability.POSTERIOR in needs:
            others = layout.at_nodes.take(references)
            batch.posterior = field.posterior(spectral, others, layout(pending))
        if Capability.GEOMETRY in needs:
            batch.points = layout.points(rows)
            batch.reference_points = layout.nodes.places[references]
        return batch

    def _adopt(self, layout: GraphLayout) -> None:
        self._layout, self._labelled = layout, layout(self._labels.labels.features)
        self._references = self._rng.permutation(len(layout.nodes))[:REFERENCES]
        self._solve(None)

    def _solve(self, start: GaussianField | None) -> None:
        labels = self._labels.labels
        width = len(self._task.classes) if self._likelihood.has_classes else None
        rows = replace(self._labelled, noise=self._labelled.noise / labels.weights)
        self._field = GaussianField(self._prior, rows, labels.targets[:, 0], width, start)
