"""Settings for what a label is taken to be worth."""

from pydantic import Field

from streamal.config.base import Section


class StrategySettings(Section):
    strategy: str | None = Field(
        None, description="See `streamal strategies`. By default, the best that the model allows"
    )
