"""What the service says about itself. None of it is example data or a secret."""

from pydantic import BaseModel, Field

from streamal.config.rules import Rules
from streamal.learning.cutoffs import ConfidenceReport
from streamal.learning.evaluation.current_model import Evaluation
from streamal.learning.evaluation.drift import DriftReport
from streamal.learning.evaluation.quality import QualityReport
from streamal.learning.evaluation.rare_class import ClassOfInterest
from streamal.learning.features.schema_inference import FieldReport
from streamal.learning.fine_tuning.tuner import TuningReport
from streamal.learning.novel_share import NoveltyReport
from streamal.learning.tasks.estimates import Estimate


class Health(BaseModel):
    ok: bool
    reasons: list[str] = Field([], description="Why not")


class LanguageModelReport(BaseModel):
    """This replica's calls since it started."""

    calls: int = Field(0, description="Those that got a reply")
    unread: int = Field(0, description="Replies that named no label")
    failures: int = Field(0, description="Attempts that got no reply")
    input_tokens: int = 0
    output_tokens: int = 0
    waiting: int = Field(0, description="Calls that are under way or in line")
    problem: str | None = Field(None, description="Why the latest attempt failed, if it did")


class DecisionsReport(BaseModel):
    by: dict[str, int] = Field(description="This replica's since it started, by `decided_by`")
    corrections: int = Field(description="The same for corrections")
    waiting: int = Field(description="The group's examples that have no decision yet")
    longest_wait: float = Field(description="Of those, in seconds")
    audited: Estimate | None = Field(
        description="Accuracy, or the error for regression, had no person decided any"
    )


class Status(BaseModel):
    """Figures are the whole group's, unless they say "this replica".

    This replica's examples and spend count from when its state directory was made.
    """

    examples: int = Field(description="Scored by this replica")
    queries: int = Field(description="Items that were asked about, less those purged or forgotten")
    labels: int = Field(description="Ids that have a label now")
    dead_letters: int = Field(description="Records that were put on the dead-letter topic")
    ready: bool
    problems: list[str] = Field(description="Why this replica is not ready")

    open_queries: int
    max_open_queries: int
    oldest_open_at: float | None = Field(description="Unix time")
    expired_queries: int = Field(description="Since this replica started")
    unmatched_labels: int = Field(description="Labels held for ids that were never asked about")
    unmatched_outcomes: int = Field(
        description="Those of them that are outcomes, and found no kept example"
    )
    dropped_labels: int = Field(description="Unmatched labels that were let go, past the limit")
    lost_labels: int = Field(description="Taught labels whose examples the queries topic has lost")
    held_labels: int = Field(description="Refused labels that will count if their class is allowed")

    budget: str
    budget_earned: float = Field(description="Queries that the budget has allowed this replica")
    asked: int = Field(description="Queries of this replica that the budget paid for")
    threshold: float

    task: str
    classes: list[str]
    model: str
    strategy: str
    model_version: int
    pinned_version: int | None = Field(description="That of `pinned_model`, if it is set")
    relearning: bool
    fine_tuning: TuningReport | None = Field(None, description="With `fine_tune`")
    labels_learned: int
    labels_set_aside: int = Field(description="Labels that the model failed on")
    model_failures: int = Field(description="Examples that this replica could not score")
    predictions: dict[str, int] = Field(description="By class, since this replica started")
    quality: QualityReport = Field(description="Of the predictions as they were served")
    evaluation: Evaluation | None = Field(
        description="Of this replica's model today, on audit items that it has not learned from"
    )
    evaluation_reason: str | None = Field(description="Why there is no evaluation")
    class_of_interest: ClassOfInterest | None = Field(description="Its figures at several cut-offs")
    evaluating: bool = Field(description="Whether a newer evaluation is being worked out")
    confidence: ConfidenceReport | None = Field(description="With `max_error`: what it allows")
    class_cutoff: float | None = Field(
        description="From what probability `class_of_interest` is predicted; null if costs decide, "
        "or if no cut-off meets `min_precision`"
    )
    decisions: DecisionsReport | None = Field(None, description="With `decisions_topic`")
    llm: LanguageModelReport | None = Field(description="With `llm_url`")
    drift: DriftReport
    novelty: NoveltyReport | None = Field(
        description="Null until a label and 100 examples have come"
    )
    fields: list[FieldReport]
    notes: list[str] = Field(description="Such as a pattern in the settings that matches no field")
    rules: Rules = Field(description="What commands follow")

    log: str = Field(description="`kafka` or `embedded`")
    partitions: int = Field(description="Partitions of the examples topic that this replica reads")
    lag: dict[str, int | None] = Field(description="Records that this replica is yet to read")
    dead_letters_by_cause: dict[str, int] = Field(description="Since this replica started")
    ledger_bytes: int

    @property
    def missing(self) -> dict[str, float]:
        """For each field in use, the share of examples without it."""
        return {field.name: field.missing for field in self.fields if field.used}
