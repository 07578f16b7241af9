"""Strategies that need only the class probabilities."""

import numpy as np

from streamal.learning.arrays import Floats
from streamal.learning.evidence import Evidence, Need
from streamal.learning.strategies.base import Strategy


def margin(evidence: Evidence) -> Floats:
    shares = evidence.beliefs.probabilities
    assert shares is not None
    if shares.shape[1] < 2:
        return np.ones(evidence.size)
    top = np.partition(shares, -2, axis=1)
    return 1 - top[:, -1] + top[:, -2]


MARGIN = Strategy(
    "margin",
    "How close the two likeliest classes are",
    frozenset({Need.PROBABILITIES}),
    frozenset({"classification"}),
    margin,
)
RANDOM = Strategy(
    "random",
    "Every example alike",
    frozenset(),
    frozenset({"classification", "regression"}),
    lambda evidence: np.zeros(evidence.size),
)
