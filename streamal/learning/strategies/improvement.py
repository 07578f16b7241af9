"""The acquisition functions of Bayesian optimisation, which look for high values.

Among classes, the value is the log-odds of the costliest class or, with equal costs, the rarest.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp, ndtr, softmax

from streamal.learning.arrays import Floats
from streamal.learning.models.acquisition import AcquisitionInput
from streamal.learning.strategies.uncertainty import alike
from streamal.learning.strategies.variance import lacks_classes, posterior_of, v_optimality

AcquisitionFunction = Callable[[Floats, Floats], Floats]
"""Scores by how far the mean is above the value to beat, and by the deviation."""

WORTHWHILE = 0.05
"""To probability of improvement, a gain counts from this share of the reference values' deviation.

Otherwise the surest gain, a tiny one next to the best point, would win for ever.
"""


def expected_improvement(gain: Floats, deviation: Floats) -> Floats:
    z = gain / deviation
    return np.asarray(gain * ndtr(z) + deviation * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))


def probability_of_improvement(gain: Floats, deviation: Floats) -> Floats:
    return np.asarray(ndtr(gain / deviation))


def upper_confidence_bound(gain: Floats, deviation: Floats, kappa: float) -> Floats:
    return gain + kappa * deviation


def acquire(rule: AcquisitionFunction, best: float | None, batch: AcquisitionInput) -> Floats:
    """`best` is the value to beat: by default, the highest mean among the reference rows."""
    posterior = posterior_of(batch)
    if lacks_classes(batch) or not len(posterior.reference_mean):
        return v_optimality(batch)
    values, references = _values(batch)
    deviation = np.sqrt(posterior.scale * posterior.variance.astype(float)) + 1e-100
    bar = references.max() if best is None else best
    if rule is probability_of_improvement:
        bar += WORTHWHILE * references.std()
    return rule(values - bar, deviation)


def _values(batch: AcquisitionInput) -> tuple[Floats, Floats]:
    """The means of the candidates and of the reference rows."""
    posterior = posterior_of(batch)
    outputs = np.concatenate([posterior.mean, posterior.reference_mean])
    if outputs.shape[1] == 1:
        values = outputs[:, 0]
    else:
        rarity = -softmax(posterior.reference_mean, axis=1).sum(axis=0)
        sought = int(np.argmax(rarity if batch.costs is None else batch.costs))
        values = outputs[:, sought] - logsumexp(np.delete(outputs, sought, axis=1), axis=1)
    return values[: batch.size], values[batch.size :]


def predicted_value(batch: AcquisitionInput) -> Floats:
    distribution = batch.distribution
    if distribution.values is not None:
        return distribution.values
    if distribution.probabilities is None or batch.costs is None:
        return alike(batch)
    return distribution.probabilities[:, np.argmax(batch.costs)]
