"""Tells the user how each field is read, and why."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

from streamal.learning.features.field_encoders import FieldEncoder
from streamal.learning.features.kinds import BOOKKEEPING, OPENERS, Kind
from streamal.learning.features.paths import folded
from streamal.learning.features.roles import Role
from streamal.learning.features.schema import Schema, SeenField

ENCODER_SUGGESTION = (
    "text needs far fewer labels with a sentence encoder: pip install 'streamal[text]', "
    "then add --text-encoder sentence-transformers/all-MiniLM-L6-v2"
)
LEAK_SUGGESTION = (
    "it predicts the label almost perfectly; if it is filled in after the outcome is known, "
    "add it to exclude_fields"
)


@dataclass(frozen=True, slots=True)
class FieldReport:
    name: str
    type: str
    used: bool
    why: str
    missing: float
    """The share of rows without a value, estimated from a sample."""
    likely_leak: bool
    suggestion: str | None


def report_fields(
    schema: Schema,
    leaks: Container[str],
    embeds: bool,
    encoders: Iterable[FieldEncoder],
    weights: Mapping[str, float],
) -> list[FieldReport]:
    """`embeds` says whether a text encoder is set."""
    reports, encoder_of = [], {folded(each.field): each for each in encoders}
    for field in _listed(schema.root):
        kind, why = field.verdict
        if field.role is not Role.FEATURE:
            why = field.role.value
        elif field.use and kind in BOOKKEEPING:
            kind, why = field.use, f"{why}, but it was asked for or is all there is"
        if (weight := weights.get(field.name, 1)) < 1:
            why += f", with a weight of {weight:g} until the labels show it to matter more"
        suggestion = ENCODER_SUGGESTION if field.use is Kind.TEXT and not embeds else None
        if leak := field.name in leaks:
            suggestion = LEAK_SUGGESTION
        missing = max(0.0, 1 - field.present / schema.studied)
        used = field.use is not None and field.role is Role.FEATURE
        if encoder := encoder_of.get(folded(field.name)):
            kind, used = Kind.VECTOR, encoder.width is not None
            if encoder.failures:
                suggestion = (
                    f"its encoder has failed on {encoder.failures:,} values, "
                    f"lately with {encoder.last_failure}"
                )
        reports.append(FieldReport(field.name, kind.value, used, why, missing, leak, suggestion))
    return reports


def _listed(parent: SeenField) -> list[SeenField]:
    """An object is listed as its fields, and a vector as one field."""
    listed = []
    for field in parent.members.values():
        if field.use in OPENERS and field.use is not Kind.VECTOR and field.members:
            listed += _listed(field)
        else:
            listed.append(field)
    return list(dict.fromkeys(listed))
