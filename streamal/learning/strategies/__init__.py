"""What a label would be worth."""

from streamal.config.learner import LearnerSettings
from streamal.errors import SettingsError
from streamal.learning.evidence import Need
from streamal.learning.strategies.base import Strategy
from streamal.learning.strategies.error_reduction import ERROR_REDUCTION
from streamal.learning.strategies.uncertainty import MARGIN, RANDOM

STRATEGIES = {strategy.name: strategy for strategy in (ERROR_REDUCTION, MARGIN, RANDOM)}


def choose_strategy(settings: LearnerSettings, offers: frozenset[Need]) -> Strategy:
    """Give the named strategy or, if none is named, the first that the model and task allow."""
    fitting = {
        name: strategy
        for name, strategy in STRATEGIES.items()
        if strategy.needs <= offers and settings.task in strategy.tasks
    }
    name = settings.strategy or next(iter(fitting))
    if name not in fitting:
        raise SettingsError(f"strategy {name} does not fit; choose from {', '.join(fitting)}")
    return fitting[name]
