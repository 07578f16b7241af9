"""All settings, in one flat namespace. Flags win over `STREAMAL_*` variables, those over TOML."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, HttpUrl, SecretStr, model_validator

from streamal.config.base import AsSeconds, Duration, Section, unknown_setting
from streamal.config.budget import Budget, Rate
from streamal.config.fields import InputSettings
from streamal.config.learner import LearnerSettings
from streamal.config.log import LogSettings
from streamal.config.web import WebSettings
from streamal.errors import SettingsError
from streamal.messages import Name

PREFIX = "STREAMAL_"
CONFIG_VARIABLE = "STREAMAL_CONFIG"


class LabelerSettings(Section):
    """Labels that no person gives: late outcomes, and a language model."""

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


class Settings(LearnerSettings, InputSettings, LogSettings, WebSettings, LabelerSettings):
    """Everything that `streamal run` can be told."""


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Merge the three sources. A flag that is None was not given."""
    path = config or os.environ.get(CONFIG_VARIABLE)
    given = {name: value for name, value in flags.items() if value is not None}
    return Settings.checked(
        **(read_settings_file(Path(path)) if path else {}) | _from_variables() | given
    )


def read_settings_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(f"cannot read the settings in {path}: {error}") from None
    return {name.replace("-", "_"): value for name, value in table.items()}


def _from_variables() -> dict[str, str]:
    known = {PREFIX + name.upper(): name for name in Settings.model_fields}
    for variable in os.environ:
        if variable.startswith(PREFIX) and variable not in known and variable != CONFIG_VARIABLE:
            raise SettingsError(unknown_setting(variable, list(known)))
    return {name: os.environ[variable] for variable, name in known.items() if os.getenv(variable)}
