"""Streaming active learning: ask for the labels that matter, and learn from them online."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamal.learning.evaluation.simulation import Simulation as Simulation
    from streamal.learning.learner import ActiveLearner as ActiveLearner
    from streamal.learning.models.river_estimators import GPClassifier as GPClassifier
    from streamal.learning.models.river_estimators import GPRegressor as GPRegressor
    from streamal.learning.offline.rank import Pick as Pick
    from streamal.learning.offline.rank import rank as rank
    from streamal.learning.offline.suggest import Suggestion as Suggestion
    from streamal.learning.offline.suggest import suggest as suggest
    from streamal.learning.river_active import QuantileSampler as QuantileSampler
    from streamal.learning.saved_model import SavedModel as SavedModel
    from streamal.learning.saved_model import load as load
    from streamal.learning.strategies.base import Strategy as Strategy

_HOMES = {
    "ActiveLearner": "learner",
    "GPClassifier": "models.river_estimators",
    "GPRegressor": "models.river_estimators",
    "Pick": "offline.rank",
    "QuantileSampler": "river_active",
    "SavedModel": "saved_model",
    "Simulation": "evaluation.simulation",
    "Strategy": "strategies.base",
    "Suggestion": "offline.suggest",
    "load": "saved_model",
    "rank": "offline.rank",
    "suggest": "offline.suggest",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    # Imported on first use, so that `streamal --help` does not wait for numpy and River.
    if name not in _HOMES:
        raise AttributeError(f"module 'streamal' has no attribute {name!r}")
    return getattr(importlib.import_module(f"streamal.learning.{_HOMES[name]}"), name)
