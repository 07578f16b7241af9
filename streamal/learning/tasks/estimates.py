"""Estimates from a weighted random sample, with their 95% intervals."""

import math

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import stdtrit

from streamal.learning.arrays import Bools, Floats

Z = 1.959964
LEAST_VARIANCE = 0.5
"""The share of the variance that is left at least, as a few errors are easy to explain by luck."""


class Estimate(BaseModel):
    value: float
    low: float = Field(description="The lower end of the 95% interval")
    high: float
    count: int = Field(description="The answered audit items behind it")


def effective_count(weights: Floats) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if len(weights) else 0.0


def share_estimate(
    hits: Bools | Floats, weights: Floats, surprises: Floats | None = None, widening: float = 1
) -> Estimate | None:
    """Agresti and Coull's interval, which holds up at small counts and near 0 and 1.

    `surprises` are each item's confidence less the stream's mean. They show whether the sample
    happens to be easier than the stream, and taking that out narrows the interval, as in active
    inference (Zrnic and Candès, 2024).
    """
    if not len(hits):
        return None
    share, count = float(np.average(hits, weights=weights)), effective_count(weights)
    if surprises is not None and np.ptp(surprises) > 0 and 0 < share < 1:
        luck = np.average(surprises, weights=weights)
        x, y = weights * (surprises - luck), weights * (hits - share)
        slope = np.clip(x @ y / (x @ x), 0, 1)
        share = float(np.clip(share - slope * luck, 0, 1))
        count = max(count - 1, 1) / max(np.sum((y - slope * x) ** 2) / (y @ y), LEAST_VARIANCE)
    count /= widening**2
    centre = (share * count + Z**2 / 2) / (count + Z**2)
    half = Z * math.sqrt(centre * (1 - centre) / (count + Z**2))
    low, high = min(max(centre - half, 0), share), max(min(centre + half, 1), share)
    return Estimate(value=share, low=low, high=high, count=len(hits))


def error_estimate(errors: Floats, weights: Floats, widening: float = 1) -> Estimate:
    """Student's interval on the log scale, since errors are skewed and never negative."""
    mean, count = float(np.average(errors, weights=weights)), max(effective_count(weights), 2)
    variance = float(np.average((errors - mean) ** 2, weights=weights)) / (count - 1)
    # With tails like the exponential's, a variance is as unsure as from a quarter of the items.
    freedom = max((count - 1) / 4, 1)
    log_factor = widening * stdtrit(freedom, 0.975) * math.sqrt(variance) / mean if mean else 0
    factor = math.exp(min(log_factor, 100))  # very unequal weights would overflow
    return Estimate(value=mean, low=mean / factor, high=mean * factor, count=len(errors))
