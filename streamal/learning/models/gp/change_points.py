"""Finding the moment, if there is one, after which the earlier labels no longer hold.

What passes before a label can come is no help in predicting. Seen up close, though, a run of one
class would look like the fastest of drifts, so slow labels are spaced out first.
"""

from collections.abc import Callable

import numpy as np

from streamal.config.model import DefaultParams
from streamal.learning.arrays import Floats, Ints
from streamal.learning.models.gp.kernel import Kernel, cholesky, whiten
from streamal.learning.models.gp.space import Located
from streamal.learning.models.gp.tuning import contrasts, spread_over

FEWEST_LABELS = 6
"""On either side of a change."""
DOUBT = 0.02
"""Added noise, as a share of the signal: a kernel that was fitted to fade trusts labels too far."""
TAIL = 4
"""Degrees of freedom of the errors, so that one wrong label is weak evidence."""
SPACING, FEWEST_THINNED = 0.5, 30
"""Labels are taken this share of their delay apart, as long as so many are left."""
SLIGHT_CORRELATION = 0.1


def latest_change(
    kernel: Kernel,
    places: Ints,
    locate: Callable[[Ints], tuple[Located, Floats]],
    params: DefaultParams,
) -> float:
    """The tick from which labels count. `locate` gives the labels at `places`, which go by time."""
    tick = -np.inf
    while len(places) >= 2 * FEWEST_LABELS:
        shown = spread_over(places, params.tuning_labels)
        located, outputs = locate(shown)
        points = kernel.points(located)  # with its fading, so that steady drift is no change
        covariance = kernel(points, points)
        noise = kernel.noise + DOUBT * float(covariance.diagonal().mean())
        cut = _likeliest_cut(covariance, noise, outputs[:, np.ptp(outputs, axis=0) > 0], params)
        if cut is None or located.ticks[cut] == located.ticks[0]:
            break
        tick, places = located.ticks[cut], places[np.argmax(places == shown[cut]) :]
    return float(tick)


def _likeliest_cut(
    covariance: Floats, noise: float, outputs: Floats, params: DefaultParams
) -> int | None:
    centred, weight = contrasts(outputs)
    if not centred.size:
        return None
    # The factors in both orders give each label's likelihood given all before, and all after.
    forward, backward = cholesky(covariance, noise), cholesky(covariance[::-1, ::-1], noise)
    whitened = whiten(forward, centred)
    scale = np.square(whitened).sum(axis=1).mean()

    def surprises(factor: Floats, errors: Floats) -> Floats:
        squares = np.square(errors).sum(axis=1) / scale
        return np.asarray((TAIL + 1) * np.log1p(squares / TAIL) + 2 * np.log(factor.diagonal()))

    from_the_end = surprises(backward, whiten(backward, centred[::-1]))
    log_odds = weight * np.cumsum(surprises(forward, whitened)[::-1] - from_the_end)[::-1]
    cut = FEWEST_LABELS + int(log_odds[FEWEST_LABELS : len(log_odds) - FEWEST_LABELS + 1].argmax())
    if log_odds[cut] < params.change_log_odds:
        return None
    predicted = forward[cut:, :cut] @ whitened[:cut]
    before, after = outputs[:cut], outputs[cut:]
    return cut if _contradicts(before, after, predicted, params.change_agreement) else None


def _contradicts(before: Floats, after: Floats, predicted: Floats, agreement: float) -> bool:
    """New classes, or a run of one class, surprise the model too, but prove no label wrong."""
    is_familiar = ~after[:, np.count_nonzero(before, axis=0) < 2].any(axis=1)
    if is_familiar.sum() < FEWEST_LABELS:
        return False
    actual, predicted = after[is_familiar], predicted[is_familiar]
    actual, predicted = actual - actual.mean(axis=0), predicted - predicted.mean(axis=0)
    if np.square(actual).sum() < 3:
        return False
    return bool(np.vdot(actual, predicted) < agreement * np.vdot(predicted, predicted))


def stride_for(delays: Floats) -> int:
    """How far to space out labels that took so long to come."""
    delay = float(np.median(delays[-100:])) if len(delays) else 0
    return max(int(min(SPACING * delay, len(delays) / FEWEST_THINNED)), 1)


def uncorrelated_lag(outputs: Floats, most: int) -> int:
    """The first lag at which the outputs' autocorrelation is slight, or else `most`."""
    centred = outputs - outputs.mean(axis=0)
    slight = SLIGHT_CORRELATION * np.vdot(centred, centred)
    lags = (lag for lag in range(1, most) if np.vdot(centred[lag:], centred[:-lag]) <= slight)
    return next(lags, most)


def thinned(places: Ints, stride: int) -> Ints:
    """The last place stays."""
    return places[::-stride][::-1]
