"""Settings for what a label is taken to be worth."""

from pydantic import Field

from streamal.config.base import Section


class StrategySettings(Section):
    strategy: str | None = Field(
        None, description="See `streamal strategies`. By default, the best that the model allows"
    )
    density: float | None = Field(
        None,
        ge=0,
        le=10,
        description="Weigh the strategy's scores by how typical an example is, to this power. "
        "By default 1 for a strategy named `density_weighted_…`, and otherwise 0",
    )
    kappa: float = Field(
        2.0,
        ge=0,
        allow_inf_nan=False,
        description="The deviations that `upper_confidence_bound` adds to the mean",
    )
