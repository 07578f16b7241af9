"""Expected error reduction, in closed form on a Gaussian posterior. The default strategy."""

import numpy as np
from scipy.special import softmax

from streamal.learning.arrays import Floats
from streamal.learning.models.acquisition import AcquisitionInput
from streamal.learning.strategies.uncertainty import leads_by_cost, novelty
from streamal.learning.strategies.variance import posterior_of, sigma_optimality

WIDTH = float(np.pi * np.log(2))
"""The entropy of a coin that shows heads with chance Φ(x) is close to ln 2 · exp(-x² / WIDTH)."""
EXPLORATION = 0.3
"""The weight of variance beside error. It finds the classes and regions that have no label yet."""
NEAR_LABEL = 0.01
"""Below this novelty a row is a near-copy of a labelled one, however much the model doubts it."""
CLUMP = 8
"""So many near-copies among the reference rows make a clump."""
_TINY = 1e-9


def error_reduction(batch: AcquisitionInput) -> Floats:
    """While all labels are of one class, the oddest row and the most typical one tie for first.

    A second class may be rare for being odd, or hide in the crowd, and nothing yet says which.
    """
    if not batch.seeks_class or not batch.size:
        return _error_share(batch)
    posterior = posterior_of(batch)
    odd, typical = (
        posterior.variance / (posterior.variance + posterior.noise),
        sigma_optimality(batch),
    )
    return np.asarray(np.maximum(odd, typical / (typical.max() or 1) * odd.max()))


def _error_share(batch: AcquisitionInput) -> Floats:
    """The share of the references' error, and of their variance, that a label would take away."""
    posterior = posterior_of(batch)
    # How far the answer will move each reference's mean, as a standard deviation.
    moves = np.abs(posterior.covariance) / np.sqrt(posterior.variance + posterior.noise)
    variance_share = np.einsum("ij,ij->j", moves, moves) / (
        posterior.reference_variance.sum() + _TINY
    )
    classes = 0 if batch.distribution.values is not None else posterior.mean.shape[1]
    is_multilabel = batch.distribution.is_multilabel
    if classes == 0:
        return np.asarray(variance_share / _crowding(batch))
    if classes == 1 and not is_multilabel:  # a second class is likeliest where labels say least
        return np.asarray(posterior.variance / (posterior.variance + posterior.noise))
    if is_multilabel:  # the class that is nearest to its threshold
        logits = posterior.reference_mean + (0 if batch.costs is None else np.log(batch.costs))
        margins = np.abs(logits).min(axis=1) / np.sqrt(posterior.scale)
    else:
        margins = leads_by_cost(posterior.reference_mean, batch.costs) / np.sqrt(
            2 * posterior.scale
        )
    margins = margins.astype(moves.dtype)
    at_stake = _gain(margins, np.sqrt(posterior.reference_variance)).sum()
    error_share = _gain(margins[:, None], moves).sum(axis=0) / (at_stake + _TINY)
    share = (error_share + EXPLORATION * variance_share) / (1 + EXPLORATION)
    # Labels of a costly class are scarce, and wanted in themselves.
    if batch.costs is not None and not is_multilabel:
        expected_cost = softmax(posterior.mean, axis=1) @ batch.costs
        share = share * (expected_cost / batch.costs.max()) ** 2
    return np.asarray(share / _crowding(batch))


def _crowding(batch: AcquisitionInput) -> Floats | float:
    """A clump of near-copies counts as one row once it has labels, or it could take them all."""
    posterior = posterior_of(batch)
    if posterior.copies is None:
        return 1.0
    has_labels = (posterior.variance < posterior.noise) | (novelty(batch) < NEAR_LABEL)
    return np.where(has_labels & (posterior.copies >= CLUMP), posterior.copies, 1.0)


def _gain(margins: Floats, moves: Floats) -> Floats:
    """What is gained by changing sides when a margin m takes a normal step of deviation s.

    That is s·φ(m/s) - m·Φ(-m/s). This form is within 1% of φ(0)·s of it, at a tenth of the cost.
    """
    z = np.minimum(margins / (moves + _TINY), 8)
    return np.asarray(0.399 * moves * np.exp(-z * (1.25 + 0.33 * z)))


def log_loss_reduction(batch: AcquisitionInput) -> Floats:
    """The expected fall in the mean entropy of the reference rows' labels, in nats.

    A label settles a share of each reference row's variance, and moves its mean by a Gaussian step
    with that variance. For classes, a row's entropy is that of its two leading classes.
    """
    posterior = posterior_of(batch)
    # Some models put a confident row's noise higher; the least is that of a row in doubt.
    unknown = (posterior.reference_variance + posterior.noise.min(initial=1))[:, None]
    settled = np.square(posterior.covariance) / (posterior.variance + posterior.noise) / unknown
    settled = np.minimum(settled, 1 - 1e-6)
    if posterior.mean.shape[1] < 2:
        gains = -np.log1p(-settled) / 2
    else:
        lead = leads_by_cost(posterior.reference_mean, batch.costs)[:, None]
        squares = lead**2 / (2 * posterior.scale * unknown)
        width = WIDTH - (WIDTH - 2) * settled
        after = np.sqrt(WIDTH * (1 - settled) / width) * np.exp(-squares / width)
        gains = np.log(2) * (np.exp(-squares / WIDTH) - after)
    return np.asarray(gains.sum(axis=0) / max(len(gains), 1))
