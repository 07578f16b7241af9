"""Query by committee, and information gain. A posterior stands in for a committee, by draws."""

from functools import lru_cache

import numpy as np
from scipy.special import entr, ndtri, softmax

from streamal.learning.arrays import Floats
from streamal.learning.models.acquisition import AcquisitionInput, Posterior
from streamal.learning.strategies.uncertainty import alike, by_cost, normalised_entropy, risks
from streamal.learning.strategies.variance import posterior_of

DRAWN_MEMBERS, DRAWS = 32, 128


@lru_cache(maxsize=8)
def _deviates(count: int, width: int) -> Floats:
    """Normal draws, stratified and in mirrored pairs. They are fixed, so scores do not flicker."""
    strata = ndtri((np.arange(count // 2) + 0.5) / (count // 2))
    columns = np.tile(strata / strata.std(), (width, 1))
    half = np.random.default_rng(0).permuted(columns, axis=1).T
    return np.concatenate([half, -half]).astype(np.float32)


def draw_outputs(posterior: Posterior, count: int) -> Floats:
    """(count, candidates, outputs). What `count` models drawn from the posterior would say."""
    deviations = np.sqrt(posterior.scale * posterior.variance)[:, None]
    return np.asarray(
        posterior.mean + deviations * _deviates(count, posterior.mean.shape[1])[:, None]
    )


def mutual_information(shares: Floats) -> Floats:
    """The mean KL divergence of the members' probabilities from their consensus, in nats."""
    gap = entr(shares.mean(axis=0)).sum(axis=1) - entr(shares).sum(axis=2).mean(axis=0)
    return np.asarray(np.maximum(gap, 0))


def _votes(batch: AcquisitionInput) -> Floats | None:
    """Each member's value, or its probabilities by cost. None until two classes are known."""
    shares, votes = batch.distribution.probabilities, batch.votes
    if shares is not None and shares.shape[1] < 2:
        return None
    if votes is None:
        votes = draw_outputs(posterior_of(batch), DRAWN_MEMBERS)
        votes = votes if shares is None else softmax(votes, axis=2)
    return by_cost(votes, batch.costs)


def vote_entropy(batch: AcquisitionInput) -> Floats:
    if (votes := _votes(batch)) is None:
        return alike(batch)
    choices = votes == votes.max(axis=2, keepdims=True)
    ballots = choices / choices.sum(axis=2, keepdims=True)  # an undecided member splits its vote
    return normalised_entropy(ballots.mean(axis=0))


def soft_vote_entropy(batch: AcquisitionInput) -> Floats:
    votes = _votes(batch)
    return alike(batch) if votes is None else normalised_entropy(votes.mean(axis=0))


def kl_divergence(batch: AcquisitionInput) -> Floats:
    votes = _votes(batch)
    return alike(batch) if votes is None else mutual_information(votes)


def committee_variance(batch: AcquisitionInput) -> Floats:
    votes = _votes(batch)
    return alike(batch) if votes is None else np.asarray(votes.var(axis=0).sum(axis=1))


def _gaussian_gain(posterior: Posterior) -> Floats:
    """The fall in the log-determinant of the covariance, for a label with Gaussian noise."""
    return np.asarray(np.log1p(posterior.variance / posterior.noise))


def bald(batch: AcquisitionInput) -> Floats:
    """The mutual information of the label and the model, in nats."""
    posterior = posterior_of(batch)
    if posterior.mean.shape[1] < 2:
        return _gaussian_gain(posterior) / 2
    shares = softmax(draw_outputs(posterior, DRAWS), axis=2)
    return mutual_information(by_cost(shares, batch.costs))


def d_optimality(batch: AcquisitionInput) -> Floats:
    """The rise in the log-determinant of the Fisher information.

    For classes that is log det(I + v·(diag(p) - ppᵀ)), taken apart by the determinant lemma.
    """
    posterior = posterior_of(batch)
    if posterior.mean.shape[1] < 2:
        return _gaussian_gain(posterior)
    shares = risks(batch)
    diagonal = 1 + (posterior.scale * posterior.variance)[:, None] * shares
    return np.asarray(np.log(diagonal).sum(axis=1) + np.log((shares / diagonal).sum(axis=1)))
