"""Expected error reduction, in closed form on a Gaussian posterior. The default strategy."""

import numpy as np

from streamal.learning.arrays import Floats
from streamal.learning.evidence import Evidence, Need
from streamal.learning.strategies.base import Strategy

NOVELTY = 0.2


def _margins(logits: Floats, costs: Floats | None) -> Floats:
    ordered = np.sort(logits if costs is None else logits + np.log(costs), axis=1)
    return np.asarray(ordered[:, -1] - ordered[:, -2])


def error_reduction(evidence: Evidence) -> Floats:
    posterior = evidence.posterior
    assert posterior is not None
    total = posterior.variance + posterior.noise
    if evidence.beliefs.values is not None:
        return np.asarray(np.square(posterior.covariance).mean(axis=0) / total)
    if posterior.mean.shape[1] < 2:
        return posterior.variance / total
    shift = (
        np.abs(posterior.covariance) * np.sqrt(2 * posterior.scale / total).astype(np.float32)
        + 1e-9
    )
    z = _margins(posterior.reference_mean, evidence.costs).astype(np.float32)[:, None] / shift
    z = np.minimum(z, 10)
    gain = (0.4 * shift * np.exp(-z * (1.25 + 0.33 * z))).mean(axis=0)
    return np.asarray(gain + 1e-5 * posterior.variance / total)


def doubt(evidence: Evidence) -> Floats:
    beliefs = evidence.beliefs
    novelty = np.zeros(evidence.size) if beliefs.novelty is None else beliefs.novelty
    if beliefs.probabilities is None or beliefs.probabilities.shape[1] < 2:
        return novelty
    risks = (
        beliefs.probabilities.T
        if evidence.costs is None
        else (beliefs.probabilities * evidence.costs).T
    )
    return np.asarray(1 - risks.max(axis=0) / risks.sum(axis=0) + NOVELTY * novelty)


ERROR_REDUCTION = Strategy(
    name="error_reduction",
    summary="How much the label is expected to cut the error on the rest of the stream",
    needs=frozenset({Need.POSTERIOR}),
    tasks=frozenset({"classification", "regression"}),
    score=error_reduction,
    screen=doubt,
)
