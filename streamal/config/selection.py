"""The tuned constants of selection: `model_params = {selection = {...}}`."""

from pydantic import Field

from streamal.config.base import Duration, Section


class SelectionParams(Section):
    horizon: float = Field(3, gt=0, description="The labels earned while an example is a candidate")
    search_horizon: float = Field(
        30, gt=0, description="The same for `likeliest`, as a likely case stays worth finding"
    )
    shortest_horizon: int = Field(32, ge=1, description="The fewest examples that it stays one for")
    rate_horizon: int = Field(
        1000, ge=1, description="The same under a rate, so that a nightly batch can feed the day"
    )
    candidates: int = Field(96, ge=1, description="The candidates scored in full for one label")
    candidates_per_label: int = Field(6, ge=0, description="Those added for each further label")
    labels_at_once: int = Field(
        16, ge=1, description="A large batch is cut into parts that earn this many labels"
    )
    most_labels_at_once: int = Field(
        64, ge=1, description="The same, once labels are many or for a cheap strategy"
    )
    rationed_share: float = Field(
        0.01, ge=0, description="In a backlog, the share of the examples that is scored in full"
    )
    long_queue: int = Field(
        1000, ge=0, description="The same holds for queries that will wait behind so many others"
    )
    pending: int = Field(100, ge=0, description="The newest open queries that count as answered")
    waiting_audits: int = Field(16, ge=1, description="The audit items that may wait for budget")
    backfill_share: float = Field(
        0.25, gt=0, le=1, description="The part of the queue for examples older than `query_ttl`"
    )
    backlog_age: Duration = Field(
        900, description="A query about an example older than this gives way to a live one"
    )
    disputed_share: float = Field(
        0.3, ge=0, le=1, description="The share of picks that check a machine labeler's answers"
    )
    low_rate: float = Field(
        0.01, ge=0, le=1, description="Up to this budget, a rule's pass goes to the best candidate"
    )
