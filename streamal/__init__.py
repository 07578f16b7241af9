"""Streaming active learning: ask for the labels that matter, and learn from them online."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamal.learning.core import ActiveLearner
    from streamal.learning.gp.estimators import GPClassifier, GPRegressor
    from streamal.learning.pool import Pick, rank
    from streamal.learning.synthesis import Suggestion, suggest

__all__ = ["ActiveLearner", "GPClassifier", "GPRegressor", "Pick", "Suggestion", "rank", "suggest"]

_HOMES = {
    "ActiveLearner": "core",
    "GPClassifier": "gp.estimators",
    "GPRegressor": "gp.estimators",
    "Pick": "pool",
    "rank": "pool",
    "Suggestion": "synthesis",
    "suggest": "synthesis",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that `streamal --help` does not wait for numpy and River.
    if name not in _HOMES:
        raise AttributeError(f"module 'streamal' has no attribute {name!r}")
    return getattr(importlib.import_module(f"streamal.learning.{_HOMES[name]}"), name)
