"""Models by name."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

from streamal.config.learner import LearnerSettings
from streamal.errors import SettingsError
from streamal.learning.classes import Classes
from streamal.learning.features.encoder import Encoder
from streamal.learning.models.base import Model
from streamal.learning.models.estimators import is_factory, make_estimator
from streamal.learning.models.gaussian_process import GaussianProcessModel
from streamal.learning.models.river_model import RiverModel

BUILT_IN: dict[str, Callable[..., Model]] = {"gp": GaussianProcessModel}
"""Each takes the classes, a seed and the `model_params`."""


def build_model(
    settings: LearnerSettings, encoder: Encoder, classes: Classes, estimator: Any = None
) -> Model:
    """Build a model that has learned nothing. A given `estimator` is copied, never changed."""
    name, params = settings.model, settings.model_params
    if estimator is not None:
        return RiverModel(copy.deepcopy(estimator), classes, encoder.flatten)
    if name not in BUILT_IN:
        flatten = encoder.flatten if is_factory(name) else None
        return RiverModel(make_estimator(name, params, settings.seed), classes, flatten)
    try:
        inspect.signature(BUILT_IN[name]).bind(classes, settings.seed, **params)
    except TypeError as error:
        raise SettingsError(f"model_params for {name}: {error}") from None
    return BUILT_IN[name](classes, settings.seed, **params)
