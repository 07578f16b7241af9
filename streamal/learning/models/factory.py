"""Models by name."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.config.strategy import CommitteeParams, Member
from streamal.errors import SettingsError
from streamal.learning.arrays import State
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.roles import Role, Roles
from streamal.learning.imports import load_named
from streamal.learning.models.base import Model, Predictor
from streamal.learning.models.committee import COMMITTEE, Committee
from streamal.learning.models.graph.field import PRIORS
from streamal.learning.models.graph.model import GraphModel
from streamal.learning.models.likelihoods import likelihood_of
from streamal.learning.models.members import OtherModel
from streamal.learning.models.priors.base import Prior
from streamal.learning.models.priors.class_names import ClassNamePrior, class_texts
from streamal.learning.models.priors.field import FieldPrior
from streamal.learning.models.river_estimators import GPClassifier, GPRegressor
from streamal.learning.models.river_model import RiverModel
from streamal.learning.models.stack import Stack
from streamal.learning.models.state import from_state, require
from streamal.learning.tasks import Task
from streamal.messages import Example

DEFAULT_ESTIMATORS = {"classification": GPClassifier, "regression": GPRegressor}
COPIES = 5
"""The size of a committee for which only one model is named."""
DEFAULT_MEMBERS = {
    "classification": Member(model="forest.AMFClassifier", params={"n_estimators": 2}),
    "regression": Member(model="forest.AMFRegressor", params={"n_estimators": 2}),
}


def build_model(
    settings: LearnerSettings,
    task: Task,
    flatten: Callable[[Example], Example],
    estimator: Any = None,
) -> Model:
    """Build a model that has learned nothing.

    A given `estimator` is copied, never changed. A list of them makes a committee.
    """
    build, priors = partial(_build, settings, flatten, estimator), list(_priors(settings, task))
    if not isinstance(model := build(task), Stack) and priors:
        member = OtherModel(model, task, build)
        model = Stack(likelihood_of(task), settings.seed, {}, task.classes, member)
    if isinstance(model, Stack):
        model.priors = priors
        if task.link == "softmax" and settings.class_of_interest is not None:
            model.rare_class = partial(_column, task, settings.class_of_interest)
    return model


def _column(task: Task, label: str) -> int | None:
    return task.classes.index(name) if (name := task.meaning(label)) in task.classes else None


def _build(
    settings: LearnerSettings, flatten: Callable[[Example], Example], estimator: Any, task: Task
) -> Model:
    factory = _Factory(task, flatten)
    if estimator is None:
        return factory.by_name(settings.model, settings.model_params, settings.seed)
    return factory.by_estimator(estimator, settings.model_params, settings.seed)


def _priors(settings: LearnerSettings, task: Task) -> Iterator[Prior]:
    if settings.class_descriptions and not settings.classes:
        raise SettingsError("class_descriptions needs classes")
    if settings.classes and task.link == "softmax" and (texts := class_texts(settings, task)):
        yield ClassNamePrior(texts, bool(settings.text_encoder))
    if (field := settings.prior_field) is None:
        return
    if task.link == "sigmoid":
        raise SettingsError(f"prior_field does not apply to {task.name}")
    # A field that is not stored with the labels could not be judged by them.
    if (role := Roles(settings).role_by_settings(field)) in (Role.EXCLUDED, Role.LABEL):
        raise SettingsError(f"{field} is the prior_field, but is also {role.value}")
    yield FieldPrior(settings, task)


def load_predictor(state: State, task: Task) -> Predictor:
    """Raises ValueError if the saved predictor is damaged, or is not for `task`."""
    try:
        predictor = from_state(Predictor, state, task)  # type: ignore[type-abstract]
        with np.errstate(all="ignore"):  # arrays that do not fit together fail on any row
            trial = predictor.predict(
                replace(FeatureMatrix.of(np.empty((2, 0))), examples=[{}, {}])
            )
    except (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"the model's parts do not fit together: {error!r}") from None
    shape = (2, len(task.classes)) if likelihood_of(task).has_classes else (2,)
    require(trial.shape == shape, "the model is not for this task and its classes")
    return predictor


@dataclass(frozen=True)
class _Factory:
    task: Task
    flatten: Callable[[Example], Example]

    def by_name(self, name: str, params: Mapping[str, Any], seed: int) -> Model:
        built_in = name.lower().replace("-", "_")
        self._check_task(built_in, name)
        if built_in == COMMITTEE:
            members = CommitteeParams.checked(**params).members
            return _committee(
                members or [DEFAULT_MEMBERS[self.task.name]],
                params,
                seed,
                lambda member, seed: self.by_name(member.model, member.params, seed),
            )
        if "." in name or ":" in name:
            return self._wrap(_make_estimator(name, params, seed), ":" in name, seed)
        if built_in == "gp":
            return Stack(likelihood_of(self.task), seed, params, self.task.classes)
        if built_in not in PRIORS:
            raise SettingsError(
                f"cannot load model {name}: give one of {', '.join(['gp', *PRIORS, COMMITTEE])}, a "
                "River class such as river.forest.AMFClassifier, or package.module:name"
            )
        return GraphModel(PRIORS[built_in], self.task, seed, params)

    def by_estimator(self, estimator: Any, params: Mapping[str, Any], seed: int) -> Model:
        if isinstance(estimator, str):
            return self.by_name(estimator, {}, seed)
        self._check_task(None, type(estimator).__name__)
        if not isinstance(estimator, list | tuple):
            return self._wrap(copy.deepcopy(estimator), True, seed)
        if not estimator:
            raise SettingsError("a committee needs at least one model")
        return _committee(
            estimator, params, seed, lambda each, seed: self.by_estimator(each, {}, seed)
        )

    def _check_task(self, built_in: str | None, name: str) -> None:
        if self.task.name not in DEFAULT_MEMBERS and built_in != "gp":
            raise SettingsError(f"model {name} is not for the task {self.task.name}; use gp")

    def _wrap(self, estimator: Any, takes_raw_fields: bool, seed: int) -> Model:
        """The default learner needs no adapter, unless it comes with labels of its own."""
        is_default = type(estimator) is DEFAULT_ESTIMATORS.get(self.task.name)
        if is_default and not estimator.has_learned:
            return self.by_name("gp", {}, seed if estimator.seed is None else estimator.seed)
        return RiverModel(estimator, self.task, self.flatten if takes_raw_fields else None)


def _make_estimator(name: str, params: Mapping[str, Any], seed: int) -> Any:
    """Call `river.tree.HoeffdingTreeClassifier` (`river.` is optional) or `module:name`."""
    is_whole = ":" in name or name.startswith(("river.", "streamal."))
    try:
        make = load_named(name if is_whole else f"river.{name}", "model")
    except SettingsError as error:
        raise SettingsError(
            f"cannot load model {name}: {str(error).partition(': ')[2]}. Give a built-in model, a "
            "River class such as river.forest.AMFClassifier, or package.module:name"
        ) from None
    if hasattr(make, "learn_one") and not isinstance(make, type):
        return copy.deepcopy(make)
    try:
        seeded = {"seed": seed} if "seed" in inspect.signature(make).parameters else {}
        return make(**seeded | dict(params))
    except Exception as error:
        raise SettingsError(f"cannot build model {name}: {error}") from None


def _committee(
    recipes: Sequence[Any], params: Mapping[str, Any], seed: int, build: Callable[[Any, int], Model]
) -> Committee:
    """Members made from the same recipe are bagged, or they would always agree."""
    size = CommitteeParams.checked(**params).size
    size = size or (len(recipes) if len(recipes) > 1 else COPIES)
    if size < len(recipes):
        raise SettingsError(f"a committee of size {size} has no room for {len(recipes)} members")
    seats = [recipes[seat % len(recipes)] for seat in range(size)]
    spellings = [repr(each) for each in seats]
    members = [build(each, seed * size + seat) for seat, each in enumerate(seats)]
    return Committee(members, [spellings.count(each) > 1 for each in spellings], seed)
