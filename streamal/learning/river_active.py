"""River's own active-learning interface, for a loop that takes one example at a time."""

from collections import deque
from typing import Any

import numpy as np
from river import base, compose
from river.active.base import ActiveLearningClassifier
from river.base.typing import ClfTarget, FeatureName

from streamal.config.budget import Share, parse_budget
from streamal.errors import SettingsError
from streamal.learning.models.river_estimators import GPClassifier
from streamal.learning.selection.budget import ShareBudgetManager

WINDOW_LABELS = 10
"""The threshold is a quantile of the margins of as many examples as earn this many labels."""
BANK = 4.0
"""The most labels that may be saved up for a run of doubtful examples."""


class QuantileSampler(ActiveLearningClassifier):
    """Asks for the examples with the smallest margins, and never for more than the budget.

    It must decide on each example as it comes. `ActiveLearner` may go back to a recent one, and so
    chooses better.

    Parameters
    ----------
    classifier
        The classifier to wrap. By default, streamal's own.
    budget
        The share of the examples to ask for.
    seed
        Seeds the breaking of ties, and the default classifier.

    Examples
    --------
    >>> model = QuantileSampler(budget=0.2)
    >>> for step in range(200):
    ...     x = {"x": step % 10}
    ...     y_pred, ask = model.query_one(x)
    ...     if ask:
    ...         model.learn_one(x, "high" if x["x"] > 4 else "low")
    >>> model.predict_one({"x": 8})
    'high'
    """

    def __init__(
        self,
        classifier: base.Classifier | compose.Pipeline | None = None,
        budget: float | str = 0.05,
        seed: int | None = None,
    ) -> None:
        super().__init__(GPClassifier(seed=seed) if classifier is None else classifier, seed)
        self.budget = budget
        if not isinstance(share := parse_budget(budget), Share):
            raise SettingsError("QuantileSampler takes a share; for a rate, use ActiveLearner")
        self._manager = ShareBudgetManager(share)
        self._manager.advance()
        self._margins: deque[float] = deque(
            maxlen=int(min(self._manager.rows_worth(WINDOW_LABELS), 10_000))
        )

    def _ask_for_label(self, x: dict[FeatureName, Any], y_pred: dict[ClfTarget, float]) -> bool:
        if isinstance(self.classifier, GPClassifier):
            self.classifier.observe_one(x)
        first, second, *_ = [*sorted(y_pred.values(), reverse=True), 0.0, 0.0]
        margin = (first - second if len(y_pred) > 1 else 0.0) + 1e-9 * self._rng.random()
        manager = self._manager
        manager.earn(1, 0, 1)
        self._margins.append(margin)
        if manager.credit < 1:
            return False
        # The more credit lies unspent, the wider the quantile, until a full bank asks for any.
        rank = np.mean(np.fromiter(self._margins, float) < margin)
        is_asked = bool(
            rank < manager.labels_per_example * manager.credit or manager.credit >= BANK
        )
        if is_asked:
            manager.spend()
        return is_asked
