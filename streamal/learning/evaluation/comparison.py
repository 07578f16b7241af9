"""Whether one model is better than another, on labels that neither has learned."""

import math
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from streamal.learning.labels.audits import AuditSample
from streamal.learning.tasks.estimates import Estimate, effective_count

Verdict = Literal["better", "worse", "unclear"]


def verdict_on(difference: Estimate, *, is_share: bool) -> Verdict:
    if difference.low <= 0 <= difference.high:
        return "unclear"
    return "better" if (difference.value > 0) == is_share else "worse"


def mean_difference(old: AuditSample, new: AuditSample) -> Estimate:
    """Student's interval for the mean of the difference between scores on the same items."""
    differences, weights = new.scores - old.scores, old.weights
    count = max(effective_count(weights), 2)
    mean = float(np.average(differences, weights=weights))
    variance = float(np.average((differences - mean) ** 2, weights=weights))
    # One more item of difference, since agreeing on a few does not prove two models equal.
    variance += old.task.measure.is_share / count
    half = float(stdtrit(count - 1, 0.975)) * math.sqrt(variance / (count - 1))
    return Estimate(value=mean, low=mean - half, high=mean + half, count=len(differences))
