"""Which batch learners suit the labels, when each is due, and fitting them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from streamal.config.model import BatchParams
from streamal.learning.arrays import Floats
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.scaling import Scale
from streamal.learning.models.batch.forests import best_rounds, boosted_trees, extra_trees
from streamal.learning.models.batch.linear import (
    InnerRidge,
    Linear,
    NaiveBayes,
    inner_ridge,
    linear_model,
    naive_bayes,
)
from streamal.learning.models.batch.training_set import TrainingSet
from streamal.learning.models.batch.trees import Trees
from streamal.learning.models.batch.tuned import TunedEncoder
from streamal.learning.models.labels import Labels
from streamal.learning.models.likelihoods import Likelihood

BatchLearner = Trees | Linear | NaiveBayes | InnerRidge | TunedEncoder


class Schedule(NamedTuple):
    fewest_labels: int
    spacing: float
    """Multiplies `refit_growth`."""


SCHEDULES = {
    "naive_bayes": Schedule(12, 1),
    "extra_trees": Schedule(24, 1),
    "inner_ridge": Schedule(24, 1),
    "linear": Schedule(200, 1.5),
    "boosted_trees": Schedule(200, 2),
}
SPACING_LABELS, MOST_GROWTH = 400, 0.5
"""Refits grow further apart with the root of the labels in these units, up to this share."""
LABELS_A_CLASS, FEWEST_VALUES = 3, 200
"""With fewer labels nothing beats the process, and chance could let a part harm it."""
MEASURED_ROWS = 10_000
FEWEST_ROUNDS = 20
ROUNDS_BEYOND_BEST = 2.5
"""Accuracy goes on rising after the probabilities have begun to overfit, which the pool undoes."""


@dataclass(frozen=True)
class BatchLearners:
    """Fitted batch learners, with the scaling that they share."""

    scale: Scale
    members: tuple[BatchLearner, ...]

    def __call__(self, features: FeatureMatrix) -> list[Floats]:
        """Each one's probabilities, or its values as one column."""
        inputs = self.scale(features)
        return [member(inputs, features) for member in self.members]


@dataclass(frozen=True)
class Ensemble:
    """Fitting gives a new ensemble, so that this one can go on predicting meanwhile."""

    params: BatchParams
    likelihood: Likelihood
    scale: Scale
    members: dict[str, BatchLearner] = field(default_factory=dict)
    fitted_at: dict[str, int] = field(default_factory=dict)
    """For each member, how many labels there had been by its fit."""
    scaled_at: int = 0

    def only(self, names: Collection[str]) -> BatchLearners | None:
        if not names:
            return None
        return BatchLearners(self.scale, tuple(self.members[name] for name in names))

    def suitable(self, total: int, shape: tuple[int, ...]) -> list[str]:
        """The learners for `total` labels.

        `shape` is `FeatureMatrix.widths`, then the widths of the inner layers and the outputs.
        """
        has_table, has_text = any(shape[:2]), any(shape[2:4])
        if not shape[-1]:
            return []
        suits = {
            "naive_bayes": has_table and self.likelihood.activation == "softmax",
            "extra_trees": has_table and self.params.forest_trees,
            "inner_ridge": shape[4] and self.likelihood.activation == "softmax",
            "linear": has_text,
            "boosted_trees": has_table and self.params.boosting_rounds,
        }
        least = LABELS_A_CLASS * shape[-1] if self.likelihood.has_classes else FEWEST_VALUES
        return [
            n
            for n, each in SCHEDULES.items()
            if suits[n] and (n in self.members or total >= max(each.fewest_labels, least))
        ]

    def due(self, total: int, shape: tuple[int, ...], consulted: Collection[str]) -> list[str]:
        """Those not `consulted` get a new chance only when the labels have doubled."""
        names, most = self.suitable(total, shape), self.params.max_labels
        if names != list(self.members) or total - self.scaled_at >= min(self.scaled_at, most):
            return names
        growth = self.params.refit_growth * np.sqrt(1 + total / SPACING_LABELS)

        def is_due(name: str) -> bool:
            share, fitted_at = growth * SCHEDULES[name].spacing, self.fitted_at[name]
            return bool(total - fitted_at > min(share, MOST_GROWTH) * min(fitted_at, most))

        due = list(filter(is_due, consulted))
        return names if due and self.scale.lacks_fields(shape) else due

    def rescaled(self, labels: Labels, total: int) -> "Ensemble":
        """With no members yet. All must be fitted next."""
        rows = labels.features.take(np.argsort(labels.lots)[:MEASURED_ROWS])
        return Ensemble(self.params, self.likelihood, Scale.fit(rows, 0), scaled_at=total)

    def rounds(self, unseen: TrainingSet) -> int:
        """How far to boost next, judged by labels that the boosted trees have not seen."""
        most, earlier = self.params.boosting_rounds, self.members.get("boosted_trees")
        if not isinstance(earlier, Trees) or not len(unseen.labels):
            return most
        best = best_rounds(earlier, unseen)
        return min(
            max(int(ROUNDS_BEYOND_BEST * best), len(earlier.roots) // 2, FEWEST_ROUNDS), most
        )

    def fitted(
        self, names: list[str], data: TrainingSet, total: int, rounds: int, rng: np.random.Generator
    ) -> "Ensemble":
        params = self.params
        fits: dict[str, Callable[[], BatchLearner]] = {
            "naive_bayes": lambda: naive_bayes(data.sampled(), data.scale(data.unlabeled)),
            "extra_trees": lambda: extra_trees(data, params, rng),
            "inner_ridge": lambda: inner_ridge(data),
            "linear": lambda: linear_model(data, params, rng),
            "boosted_trees": lambda: boosted_trees(data, params, rng, rounds),
        }
        members = self.members | {name: fits[name]() for name in names}
        return replace(
            self, members=members, fitted_at=self.fitted_at | dict.fromkeys(names, total)
        )
