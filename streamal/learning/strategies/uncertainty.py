"""Strategies that need only the predictions, and the cheap scores that screen for the others."""

import numpy as np
from scipy.special import entr

from streamal.learning.arrays import Floats
from streamal.learning.models.acquisition import AcquisitionInput

SCREEN_NOVELTY = 0.15


def by_cost(shares: Floats, costs: Floats | None) -> Floats:
    """Each class's share of the expected cost. Classes tie here where the decision is in doubt."""
    if costs is None:
        return shares
    weighted = shares * costs
    return np.asarray(weighted / weighted.sum(axis=-1, keepdims=True))


def risks(batch: AcquisitionInput) -> Floats:
    """The candidates' probabilities by cost. Until two classes are known, an even two-way bet."""
    shares = batch.distribution.probabilities
    assert shares is not None
    if shares.shape[1] < 2:
        return np.where(np.isnan(shares).any(axis=1, keepdims=True), np.nan, [0.5, 0.5])
    return by_cost(shares, batch.costs)


def leads_by_cost(logits: Floats, costs: Floats | None) -> Floats:
    """By how much the class to predict beats the runner-up, in each row."""
    top = np.partition(logits if costs is None else logits + np.log(costs), -2, axis=1)
    return np.asarray(top[:, -1] - top[:, -2])


def normalised_entropy(shares: Floats) -> Floats:
    """Entropy over the last axis, from 0 for certainty to 1 for equal shares."""
    return np.asarray(entr(shares).sum(axis=-1) / np.log(shares.shape[-1]))


def least_confident(batch: AcquisitionInput) -> Floats:
    return np.asarray(1 - risks(batch).max(axis=1))


def margin(batch: AcquisitionInput) -> Floats:
    return 1 - leads_by_cost(risks(batch), None)


def entropy(batch: AcquisitionInput) -> Floats:
    return normalised_entropy(risks(batch))


def alike(batch: AcquisitionInput) -> Floats:
    return np.ones(batch.size)


def likeliest(batch: AcquisitionInput) -> Floats:
    """The probability of the class that costs most to miss, or of any that tie for that."""
    shares, costs = batch.distribution.probabilities, batch.costs
    assert shares is not None
    if costs is None or not shares.shape[1]:
        return np.ones(batch.size)
    return np.asarray(shares @ (costs == costs.max()))


def novelty(batch: AcquisitionInput) -> Floats:
    """The screen of strategies that look at variance alone."""
    guess = batch.distribution.novelty
    return alike(batch) if guess is None else guess


def doubt(batch: AcquisitionInput) -> Floats:
    """The chance of a costly mistake, and a little for being unlike the labelled rows."""
    shares = batch.distribution.probabilities
    if batch.seeks_class:  # each odd row brings the next along, so typical ones are listed too
        return np.maximum(novelty(batch), np.roll(novelty(batch), 1))
    if shares is not None and batch.distribution.is_multilabel:
        misses = shares if batch.costs is None else shares * batch.costs
        mistakes = np.minimum(misses, 1 - shares) / (misses + 1 - shares)
        return np.asarray(mistakes.sum(axis=1) + SCREEN_NOVELTY * novelty(batch))
    if shares is None or shares.shape[1] < 2:
        return novelty(batch)
    risks = shares.T if batch.costs is None else shares.T * batch.costs[:, None]
    mistake = 1 - risks.max(axis=0) / risks.sum(axis=0)
    return np.asarray(mistake + SCREEN_NOVELTY * novelty(batch))
