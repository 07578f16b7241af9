"""The share of the stream that is of no known kind, and whether it has risen."""

import numpy as np

from streamal.learning.arrays import Bools
from streamal.learning.predictions import Predictions
from streamal.messages import NONE_OF_THESE

NOVEL = 0.7
"""An example counts as new from this novelty."""


def are_new(predictions: Predictions) -> Bools:
    novelty = predictions.novelty
    return _fit_no_class(predictions) | (False if novelty is None else novelty > NOVEL)


def _fit_no_class(predictions: Predictions) -> Bools:
    if predictions.probabilities is None or NONE_OF_THESE not in predictions.classes:
        return np.zeros(len(predictions), bool)
    return predictions.probabilities[:, predictions.classes.index(NONE_OF_THESE)] > 0.5
