"""Variance reduction, which needs no answers, and expected model change."""

import numpy as np

from streamal.learning.arrays import Floats
from streamal.learning.models.acquisition import AcquisitionInput, Posterior
from streamal.learning.strategies.uncertainty import risks

MEAN_DEVIATION = np.sqrt(2 / np.pi)
"""The mean size of a standard normal draw."""
HALF_INTERVAL = 1.96


def posterior_of(batch: AcquisitionInput) -> Posterior:
    assert batch.posterior is not None
    return batch.posterior


def lacks_classes(batch: AcquisitionInput) -> bool:
    """With fewer than two classes there is no boundary yet, and only variance can guide."""
    shares = batch.distribution.probabilities
    return shares is not None and shares.shape[1] < 2


def mean_square_covariance(posterior: Posterior) -> Floats:
    """Of each candidate with the reference rows."""
    covariance = posterior.covariance
    return np.asarray(np.einsum("rc,rc->c", covariance, covariance) / max(len(covariance), 1))


def v_optimality(batch: AcquisitionInput) -> Floats:
    """The fall in the mean variance of the reference rows (Ji and Han, 2012)."""
    posterior = posterior_of(batch)
    return mean_square_covariance(posterior) / (posterior.variance + posterior.noise)


def sigma_optimality(batch: AcquisitionInput) -> Floats:
    """The fall in the variance of the reference rows' mean (Ma, Garnett and Schneider, 2013)."""
    posterior = posterior_of(batch)
    with_mean = posterior.covariance.sum(axis=0) / max(len(posterior.covariance), 1)
    return np.asarray(with_mean**2 / (posterior.variance + posterior.noise))


def expected_residual(batch: AcquisitionInput) -> Floats:
    """The expected length of the label minus the prediction: the loss's slope by the outputs."""
    if (spread := batch.distribution.spread) is not None:
        return np.asarray(np.where(spread > 0, MEAN_DEVIATION * spread / HALF_INTERVAL, 1))
    shares = risks(batch)
    squares = np.square(shares).sum(axis=1, keepdims=True) - 2 * shares + 1
    return np.asarray((shares * np.sqrt(np.maximum(squares, 0))).sum(axis=1))


def expected_gradient_length(batch: AcquisitionInput) -> Floats:
    """For a linear or softmax layer, with a bias, over the model's view of the example."""
    assert batch.points is not None
    lengths = np.sqrt(1 + np.einsum("ij,ij->i", batch.points, batch.points))
    return np.asarray(expected_residual(batch) * lengths)


def model_change(batch: AcquisitionInput) -> Floats:
    """How far the likeliest label would move the mean (Miller, Li and Bertozzi, 2020).

    It is the root mean square over the reference rows. A value has no likeliest label that differs
    from the mean, so for regression it is the expected move.
    """
    if lacks_classes(batch):
        return v_optimality(batch)
    posterior = posterior_of(batch)
    total = posterior.variance + posterior.noise
    residual = posterior.residual
    if residual is None:
        residual = MEAN_DEVIATION * np.sqrt(posterior.scale * total)
    return np.asarray(residual * np.sqrt(mean_square_covariance(posterior)) / total)
