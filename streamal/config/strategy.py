"""Settings for what a label is taken to be worth, and for the committee and graph models."""

import re
from typing import Annotated, Any

from pydantic import Field, GetPydanticSchema, field_validator
from pydantic_core import core_schema

from streamal.config.base import Section


def or_callable(stored_as: str | None) -> GetPydanticSchema:
    """Lets Python callers give their own object for a name. A dump has `stored_as` instead."""
    dumped = core_schema.plain_serializer_function_ser_schema(
        lambda value: stored_as if callable(value) else value
    )
    return GetPydanticSchema(
        lambda kind, schema_of: core_schema.no_info_wrap_validator_function(
            lambda value, check: value if callable(value) else check(value),
            schema_of(kind),
            serialization=dumped,
        )
    )


class StrategySettings(Section):
    strategy: Annotated[str | None, or_callable(None)] = Field(
        None,
        description="See `streamal strategies`, or give `package.module:name`. "
        "By default, the best that the model allows",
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


class GraphParams(Section):
    """The `model_params` of the models on a graph."""

    nodes: int = Field(4000, ge=10, le=50_000, description="The most rows that the graph holds")
    neighbours: int = Field(24, ge=1, le=200, description="The links of each node")
    eigenvectors: int = Field(192, ge=1, le=2000, description="Where the spectrum is cut")
    tau: float | None = Field(None, gt=0, le=100, description="Higher keeps labels more local")
    gamma: float | None = Field(None, gt=0, le=100, description="The noise in a label")


class Member(Section):
    model: str = Field(description="A River class, or a factory `package.module:function`")
    params: dict[str, Any] = Field({}, description="Its keyword arguments")


class CommitteeParams(Section):
    """The `model_params` of a committee."""

    members: tuple[Member, ...] = Field((), description="Names, or tables of model and params")
    size: int | None = Field(
        None, ge=2, le=100, description="Members repeat, as bagged copies, up to this many"
    )

    @field_validator("members", mode="before")
    @classmethod
    def _from_names(cls, members: object) -> object:
        if isinstance(members, str):
            members = re.findall(r"[^\s,+]+", members)
        if isinstance(members, list | tuple):
            return [{"model": each} if isinstance(each, str) else each for each in members]
        return members
