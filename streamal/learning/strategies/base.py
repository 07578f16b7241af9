"""What a strategy is, and how a batch is picked with one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from streamal.config.learner import TaskName
from streamal.learning.arrays import Floats
from streamal.learning.models.acquisition import AcquisitionInput, Capability
from streamal.learning.strategies.similarity import Spacing, density, weigh

Score = Callable[[AcquisitionInput], Floats]

DENSITY_WEIGHTED = "density_weighted"
CLASSIFICATION: frozenset[TaskName] = frozenset({"classification"})
ONE_TARGET: frozenset[TaskName] = frozenset({"classification", "regression"})
EVERY_TASK: frozenset[TaskName] = ONE_TARGET | {"multilabel"}


@dataclass(frozen=True)
class Strategy:
    """Says what each candidate's label would be worth. Higher is better; ties break at random."""

    name: str
    score: Score
    needs: frozenset[Capability] = frozenset()
    """What the model must put in the batch, beside its predictions."""
    screen: Score | None = None
    """A cheap score, from predictions and costs alone, that shortlists rows for a costly `score`.

    None means that `score` itself needs no more than that.
    """
    tasks: frozenset[TaskName] = EVERY_TASK
    summary: str = ""
    is_search: bool = False
    """It looks for members of a class, and not for what would teach the model most."""

    def __call__(self, batch: AcquisitionInput) -> Floats:
        return self.score(batch)

    def by_density(self, power: float = 1.0) -> "Strategy":
        """With each score weighed by how typical the candidate is."""
        return replace(
            self,
            name=f"{DENSITY_WEIGHTED}_{self.name}",
            needs=self.needs | {Capability.GEOMETRY},
            score=partial(_by_density, self.score, power),
            screen=self.screen or self.score,
        )


def _by_density(score: Score, power: float, batch: AcquisitionInput) -> Floats:
    return weigh(score(batch), density(batch) ** power)


def best_first(
    strategy: Strategy,
    batch: AcquisitionInput,
    rng: np.random.Generator,
    spacing: Spacing | None = None,
    at_once: int = 1,
) -> Iterator[tuple[int, float]]:
    """Yield candidates with their scores, each taking the earlier picks into account.

    A pick counts as answered in the posterior, if there is one, and with `spacing` it also lowers
    the scores of its neighbours. Candidates that the model failed on come last, at -inf.
    Scoring all candidates again is slow, so it is done after every `at_once` picks.
    """
    left = rng.permutation(batch.size)
    scores = sound_scores(strategy.score, batch)
    picks = []
    while len(left):
        worth = scores[left] if spacing is None else weigh(scores[left], spacing.room[left])
        place = int(np.argmax(worth))
        pick, left = int(left[place]), np.delete(left, place)
        yield pick, float(worth[place])
        if spacing is not None:
            spacing.take(pick)
        picks.append(pick)
        if batch.posterior is not None and len(picks) % at_once == 0:
            batch.posterior.assume_answered(np.array(picks[-at_once:]))
            scores = sound_scores(strategy.score, batch)


def sound_scores(score: Score, batch: AcquisitionInput) -> Floats:
    """The scores, with -inf for the candidates that the model failed on."""
    with np.errstate(invalid="ignore"):
        scores = score(batch)
    return np.where(np.isfinite(scores), scores, -np.inf)
