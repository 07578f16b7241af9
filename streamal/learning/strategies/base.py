"""What a strategy is, and how a batch is picked with one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from streamal.config.learner import Task
from streamal.learning.arrays import Floats
from streamal.learning.evidence import Evidence, Need

Score = Callable[[Evidence], Floats]


@dataclass(frozen=True)
class Strategy:
    """Says what each candidate's label would be worth. Higher is better; ties break at random."""

    name: str
    summary: str
    needs: frozenset[Need]
    tasks: frozenset[Task]
    score: Score
    screen: Score | None = None
    """A cheap score, from beliefs and costs alone, that shortlists rows for a costly `score`.

    None means that `score` itself needs no more than that.
    """


def best_first(
    strategy: Strategy, evidence: Evidence, rng: np.random.Generator
) -> Iterator[tuple[int, float]]:
    """Yield candidates with their scores, each taking the earlier picks into account."""
    left = rng.permutation(evidence.size)
    scores = strategy.score(evidence)
    while len(left):
        place = int(np.argmax(scores[left]))
        pick, left = int(left[place]), np.delete(left, place)
        yield pick, float(scores[pick])
        if evidence.posterior is not None:
            evidence.posterior.assume_answered(pick)
            scores = strategy.score(evidence)
