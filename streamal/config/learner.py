"""Settings of the core."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FiniteFloat, field_validator, model_validator

from streamal.config.base import AsTable, Duration, Names, Section
from streamal.config.budget import Budget, Fraction, Share
from streamal.config.fields import FieldSettings
from streamal.config.selection import SelectionParams
from streamal.config.strategy import StrategySettings, or_callable


class PriorSettings(Section):
    """What is known before any label."""

    class_descriptions: Annotated[dict[str, str], AsTable] = Field(
        {}, description="A sentence for each class"
    )


TaskName = Literal["classification", "regression", "multilabel"]
THRESHOLDS = ("quantile", "fixed", "variable", "randomised", "split")


class LearnerSettings(FieldSettings, StrategySettings, PriorSettings):
    task: TaskName = Field(
        "classification", description="`classification`, `regression` or `multilabel`"
    )
    classes: Names = Field((), description="The classes. If not set, they are discovered")
    class_aliases: Annotated[dict[str, str], AsTable] = Field(
        {}, description="`old=new` pairs that rename or merge classes; stored labels follow"
    )
    max_classes: int = Field(1000, ge=2, description="Labels of further classes are refused")
    class_of_interest: str | None = Field(
        None, description="A rare class that prediction and selection should favour"
    )
    costs: Annotated[dict[str, Annotated[FiniteFloat, Field(gt=0)]], AsTable] = Field(
        {}, description="The cost of missing each class, as in `fraud=20`; others cost 1"
    )
    max_error: Fraction | None = Field(
        None, description="How often the predictions marked `confident` may be wrong, such as `5%`"
    )
    min_precision: Fraction | None = Field(
        None, description="The share of the predictions of `class_of_interest` that must be right"
    )
    model: str = Field(
        "gp", description="A built-in model, a River class, or a factory `package.module:function`"
    )
    pinned_model: Path | None = Field(
        None, description="A saved model that makes the predictions, while learning goes on"
    )
    model_params: Annotated[dict[str, Any], AsTable] = Field(
        {}, description="The model's parameters and, under `selection`, those of selection"
    )
    budget: Budget = Field(Share(0.05), description="A share (`0.05`, `5%`) or a rate (`200/day`)")
    threshold: Annotated[str, or_callable("quantile")] = Field(
        "quantile",
        description="`quantile`, `fixed`, `variable`, `randomised`, `split` or `module:name`",
    )
    fixed_threshold: FiniteFloat = Field(
        0.1, description="The `fixed` threshold asks about scores above this"
    )
    audit_share: float = Field(
        0.1,
        ge=0,
        le=1,
        description="The share of the budget drawn at random, to measure quality. "
        "With `max_error` or `min_precision` the default is 0.5",
    )
    max_open_queries: int = Field(5000, ge=1, description="The cap on unanswered queries")
    query_ttl: Duration = Field(86400, description="How long a query stays open")
    seed: int = Field(0, ge=0, description="Seeds every random choice")

    @staticmethod
    def merged(
        settings: "LearnerSettings | None", overrides: Mapping[str, Any]
    ) -> tuple["LearnerSettings", Any]:
        """Settings with keyword arguments on top, and the estimator if `model` is no name."""
        names = LearnerSettings.model_fields.keys() & (
            settings.model_fields_set if settings else ()
        )
        given = {name: getattr(settings, name) for name in names} | dict(overrides)
        estimator = None if isinstance(given.get("model", ""), str) else given.pop("model")
        return LearnerSettings.checked(**given), estimator

    @property
    def audited(self) -> float:
        """`audit_share`, or its default. A limit rests on audits alone, and so takes more."""
        is_default = "audit_share" not in self.model_fields_set
        return 0.5 if is_default and (self.max_error or self.min_precision) else self.audit_share

    @property
    def has_labelers(self) -> bool:
        return self.budget != Share(0)

    @property
    def selection_params(self) -> SelectionParams:
        return SelectionParams.checked(**self._split_params()[0])

    def for_model(self) -> Self:
        """These settings, with only the model's own `model_params`."""
        return self.model_copy(update={"model_params": self._split_params()[1]})

    def _split_params(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """`selection.pending=50` in a variable is `{selection = {pending = 50}}` in TOML."""
        selection, others = dict[str, Any](), dict[str, Any]()
        for name, value in self.model_params.items():
            part, _, inner = name.partition(".")
            if part == "selection" and (inner or isinstance(value, dict)):
                selection |= {inner: value} if inner else value
            else:
                others[name] = value
        return selection, others

    @field_validator("threshold")
    @classmethod
    def _is_a_threshold(cls, given: object) -> object:
        if isinstance(given, str) and given not in THRESHOLDS and ":" not in given:
            raise ValueError(f"choose from {', '.join(THRESHOLDS)}, or give package.module:name")
        return given

    @field_validator("model_params")
    @classmethod
    def _numbers_from_text(cls, params: dict[str, Any]) -> dict[str, Any]:
        """`n_estimators=20` in a variable or a flag means the number."""
        read = dict(params)
        for name, value in params.items():
            with suppress(TypeError, ValueError):
                read[name] = json.loads(value)
        return read

    @model_validator(mode="after")
    def _classes_need_classification(self) -> Self:
        named = ("classes", "class_aliases", "class_of_interest", "costs", "max_error")
        if self.task == "regression" and (used := [name for name in named if getattr(self, name)]):
            raise ValueError(f"setting {used[0]} does not apply to regression")
        if self.min_precision and self.class_of_interest is None:
            raise ValueError("setting min_precision also needs class_of_interest")
        if (self.max_error or self.min_precision) and not self.audited:
            raise ValueError("max_error and min_precision are tested on audits: raise audit_share")
        return self
