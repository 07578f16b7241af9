"""Streaming active learning: ask for the labels that matter, and learn from them online."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamal.learning.core import ActiveLearner

__all__ = ["ActiveLearner"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `streamal --help` does not wait for numpy and River.
    if name == "ActiveLearner":
        from streamal.learning.core import ActiveLearner

        return ActiveLearner
    raise AttributeError(f"module 'streamal' has no attribute {name!r}")
