"""Settings for labels that no person gives: late outcomes, and a language model."""

from typing import Annotated, Self

from pydantic import Field, HttpUrl, SecretStr, model_validator

from streamal.config.base import AsSeconds, Duration, Section
from streamal.config.budget import Budget, Rate
from streamal.messages import Name


class LabelerSettings(Section):
    keep_examples: Annotated[float, AsSeconds, Field(ge=0, allow_inf_nan=False)] | None = Field(
        None,
        description="How long a label that names only an id can find its example. "
        "If unset, the deployment's stays; `0` deletes what was kept",
    )
    outcome_default: Name | None = Field(
        None, description="The label of the examples that had no outcome within `keep_examples`"
    )
    llm_url: HttpUrl | None = Field(
        None, description="An OpenAI-compatible API, such as `http://localhost:8080/v1`"
    )
    llm_model: str | None = Field(
        None, max_length=200, description="The name of the language model"
    )
    llm_key: SecretStr | None = Field(None, description="Its API key, if it needs one")
    llm_budget: Budget = Field(
        Rate(1000, "day"),
        description="How many calls to make, as a share of the examples or a rate",
    )
    llm_concurrency: int = Field(
        32, ge=1, le=1000, description="The most calls that one replica has under way"
    )
    decision_timeout: Duration = Field(
        300, description="How long an example may wait for the language model and for people"
    )

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.outcome_default is not None and not self.keep_examples:
            raise ValueError("setting outcome_default also needs keep_examples")
        if (self.llm_url is None) != (self.llm_model is None):
            raise ValueError("a language model needs both llm_url and llm_model")
        return self
