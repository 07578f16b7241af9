"""The step from probabilities to a class, and to whether the model may decide alone."""

from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import BaseModel

from streamal.config.learner import LearnerSettings
from streamal.learning.arrays import Floats
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.tasks import Task

NEVER = 2.0
"""A cut-off that no probability reaches."""
FIRST_CUTOFF = 0.25
"""The best cut-off for F1 is half of that F1, so this is the middle of its range."""
_OUTWEIGHS_ANY_COST = 1e30


class DecisionRule(BaseModel, frozen=True):
    """The same for a live, saved or pinned model. Its fields are part of a model file."""

    class_of_interest: str | None = None
    class_cutoff: float | None = None
    """The probability from which the class of interest is predicted. If None, costs decide."""
    min_precision: float | None = None
    max_error: float | None = None
    min_confidence: float = NEVER

    @classmethod
    def of(cls, settings: LearnerSettings) -> Self:
        """The rule before any example or audit item has been seen."""
        by_f1 = FIRST_CUTOFF if settings.class_of_interest and not settings.costs else None
        return cls(
            class_of_interest=settings.class_of_interest,
            class_cutoff=NEVER if settings.min_precision else by_f1,
            min_precision=settings.min_precision,
            max_error=settings.max_error,
        )

    def interest(self, task: Task, distribution: PredictiveDistribution) -> Floats | None:
        """Each row's probability of the class of interest, once the model knows that class."""
        column = self._column(task, distribution)
        shares = distribution.probabilities
        return None if column is None or shares is None else shares[:, column]

    def scores(self, task: Task, distribution: PredictiveDistribution) -> PredictiveDistribution:
        """What the task chooses from. Past its cut-off the class of interest wins, else never."""
        column, shares = self._column(task, distribution), distribution.probabilities
        if self.class_cutoff is None or column is None or shares is None:
            return distribution
        scores = shares.astype(float)
        scores[:, column] = np.where(
            shares[:, column] >= self.class_cutoff, _OUTWEIGHS_ANY_COST, -1
        )
        return replace(distribution, probabilities=scores)

    def _column(self, task: Task, distribution: PredictiveDistribution) -> int | None:
        name, known = task.meaning(self.class_of_interest), task.classes[: distribution.shape[-1]]
        return next((known.index(each) for each in task.classes_of(name) if each in known), None)
