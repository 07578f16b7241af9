"""What a label would be worth: the strategies by name, and a user's own."""

import re
import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.errors import SettingsError
from streamal.learning.arrays import Floats
from streamal.learning.imports import own_callable
from streamal.learning.models.acquisition import AcquisitionInput, Capability
from streamal.learning.strategies import disagreement, improvement, uncertainty, variance
from streamal.learning.strategies.base import (
    CLASSIFICATION,
    DENSITY_WEIGHTED,
    EVERY_TASK,
    ONE_TARGET,
    Score,
    Strategy,
)
from streamal.learning.strategies.error_reduction import error_reduction, log_loss_reduction
from streamal.learning.strategies.uncertainty import doubt
from streamal.messages import AUDIT, CHOSEN, DISPUTED

DEFAULTS = ("error_reduction", "vote_entropy", "committee_variance", "margin", "random")
"""With no strategy named, the first of these that the model and the task allow is used."""
ALIASES = {
    "expected_error_reduction": "error_reduction",
    "mbr": "error_reduction",
    "least_confidence": "least_confident",
    "qbc": "vote_entropy",
    "egl": "expected_gradient_length",
    "v_opt": "v_optimality",
    "sigma_opt": "sigma_optimality",
    "fisher_information": "d_optimality",
    "ei": "expected_improvement",
    "pi": "probability_of_improvement",
    "ucb": "upper_confidence_bound",
}


def all_strategies(settings: LearnerSettings, best: float | None = None) -> dict[str, Strategy]:
    """`best` is the value that Bayesian optimisation has to beat, where the caller knows it."""

    def named(score: Score, summary: str, need: Capability, **facts: Any) -> Strategy:
        name = facts.pop("name", None) or score.__name__
        return Strategy(name, score, frozenset({need}), summary=summary, **facts)

    def optimising(rule: Any, summary: str, **arguments: float) -> Strategy:
        score = partial(
            improvement.acquire, partial(rule, **arguments) if arguments else rule, best
        )
        summary = f"Bayesian optimisation: {summary}"
        return posterior(score, summary, name=rule.__name__, screen=improvement.predicted_value)

    plain = partial(named, need=Capability.PROBABILITIES, tasks=CLASSIFICATION)
    posterior = partial(named, need=Capability.POSTERIOR, tasks=ONE_TARGET, screen=doubt)
    votes = partial(named, need=Capability.COMMITTEE, tasks=CLASSIFICATION, screen=doubt)
    unlabeled = partial(posterior, screen=uncertainty.novelty)
    every = [
        posterior(
            error_reduction,
            "How much the label is expected to cut the error on the rest of the stream",
            tasks=EVERY_TASK,
        ),
        posterior(
            log_loss_reduction,
            "Expected error reduction: the expected fall in log loss on the rest of the stream",
        ),
        plain(uncertainty.least_confident, "The chance that the likeliest class is wrong"),
        plain(uncertainty.margin, "How close the two likeliest classes are"),
        plain(uncertainty.entropy, "The entropy of the class probabilities"),
        plain(
            uncertainty.likeliest,
            "The probability of the class of interest, to find as many of its members as possible",
            is_search=True,
        ),
        votes(
            disagreement.vote_entropy, "Query by committee: the entropy of the members' hard votes"
        ),
        votes(
            disagreement.soft_vote_entropy,
            "Query by committee: the entropy of the members' mean probabilities",
        ),
        votes(
            disagreement.kl_divergence,
            "Query by committee: the members' mean KL divergence from their consensus",
        ),
        votes(
            disagreement.committee_variance,
            "Query by committee: the variance of the members' values or probabilities",
            tasks=ONE_TARGET,
        ),
        posterior(
            variance.expected_gradient_length,
            "Expected model change: the expected length of the loss's gradient",
            need=Capability.GEOMETRY,
            screen=variance.expected_residual,
        ),
        posterior(
            variance.model_change,
            "Expected model change: how far even the likeliest label would move the model",
        ),
        unlabeled(
            variance.v_optimality,
            "Variance reduction: the fall in the mean variance over the stream",
        ),
        unlabeled(
            variance.sigma_optimality,
            "Variance reduction: the fall in the variance of the stream's mean (Σ-optimality)",
        ),
        posterior(
            disagreement.bald, "Information gain: the mutual information of the label and the model"
        ),
        posterior(
            disagreement.d_optimality,
            "Information gain: the rise in the log-determinant of the Fisher information",
        ),
        optimising(
            improvement.expected_improvement,
            "how far the value is expected to beat the best so far",
        ),
        optimising(
            improvement.probability_of_improvement,
            "the chance that the value beats the best so far",
        ),
        optimising(
            improvement.upper_confidence_bound,
            "the mean plus kappa deviations, less the best so far",
            kappa=settings.kappa,
        ),
        Strategy("random", uncertainty.alike, summary="Every example alike"),
    ]
    return {each.name: each for each in every}


def describe_strategies() -> list[dict[str, Any]]:
    """The name, summary, needs, tasks and aliases of each strategy, as plain values."""
    known = all_strategies(LearnerSettings())
    around_any = replace(
        known["random"].by_density(),
        name=DENSITY_WEIGHTED,
        summary=f"The default's score, or as {DENSITY_WEIGHTED}_NAME another's, times how "
        "typical the example is",
    )
    return [
        {
            "name": each.name,
            "summary": each.summary,
            "needs": _needs(each.needs),
            "tasks": sorted(each.tasks),
            "aliases": [alias for alias, name in ALIASES.items() if name == each.name],
        }
        for each in (*known.values(), around_any)
    ]


def choose_strategy(
    settings: LearnerSettings, offers: frozenset[Capability], best: float | None = None
) -> Strategy:
    """Give the named strategy or, if none is named, the best that the model and task allow."""
    known, given = all_strategies(settings, best), settings.strategy or ""
    name, is_weighted = _parse(given) if isinstance(given, str) else ("", False)
    if not isinstance(given, str) or (":" in given and name and name not in known):
        own, is_weighted = _own(own_callable(given, "strategy")), False
        known[name := own.name] = own
    fitting = {
        name: adapted
        for name, each in known.items()
        if (adapted := _adapt(each, offers)).needs <= offers and settings.task in each.tasks
    }
    name = name or next((each for each in DEFAULTS if each in fitting), DEFAULTS[-1])
    if name not in known:
        names = ", ".join([*known, DENSITY_WEIGHTED])
        raise SettingsError(f"unknown strategy {settings.strategy}; choose from {names}")
    if name not in fitting:
        lacking = " and ".join(_needs(known[name].needs - offers))
        fault = f"needs a model that offers {lacking}"
        if settings.task not in known[name].tasks:
            fault = f"is not for {settings.task}"
        raise SettingsError(f"strategy {name} {fault}; these fit: {', '.join(fitting)}")
    if fitting[name].is_search and settings.class_of_interest is None and not settings.costs:
        raise SettingsError(f"strategy {name} needs class_of_interest")
    power = float(is_weighted) if settings.density is None else settings.density
    return fitting[name].by_density(power) if power else fitting[name]


def _own(given: Strategy | Score) -> Strategy:
    """A function of a batch, or a `Strategy` that also says what it needs."""
    if not isinstance(given, Strategy):
        given = Strategy(getattr(given, "__name__", type(given).__name__), given)
    if given.name in (AUDIT, CHOSEN, DISPUTED):
        raise SettingsError(f"a strategy cannot be named {given.name}, which is a query's reason")
    needs = frozenset(given.needs)
    screen = given.screen or (doubt if needs - {Capability.PROBABILITIES} else None)
    score = partial(_guarded, given.name, given.score)
    screen = partial(_guarded, given.name, screen) if screen else None
    return replace(given, score=score, needs=needs, screen=screen)


def _guarded(name: str, score: Score, batch: AcquisitionInput) -> Floats:
    """A batch that the user's code fails on comes last, and does not stop the stream."""
    try:
        return np.array(score(batch), float).reshape(batch.size)
    except Exception as error:
        message = f"strategy {name} gave no score for each example: {error!r:.200}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
        return np.full(batch.size, -np.inf)


def _parse(spelling: str) -> tuple[str, bool]:
    """The strategy's own name, and whether it was asked for with density weighting."""
    words = re.sub(r"[-:\s]+", "_", spelling.strip().lower())
    name = re.sub(r"^density(_weighted)?(_|$)", "", words)
    return ALIASES.get(name, name), name != words


def _adapt(strategy: Strategy, offers: frozenset[Capability]) -> Strategy:
    """Where the model is no committee, draws from its posterior stand in for one."""
    if Capability.COMMITTEE in strategy.needs - offers:
        return replace(
            strategy, needs=strategy.needs - {Capability.COMMITTEE} | {Capability.POSTERIOR}
        )
    return strategy


def _needs(needs: frozenset[Capability]) -> list[str]:
    return sorted(
        "committee or posterior" if need is Capability.COMMITTEE else need for need in needs
    )
