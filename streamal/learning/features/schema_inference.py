"""Follows a stream's fields, and keeps an encoder that fits what they are now taken for."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice

from streamal.config.fields import FieldSettings
from streamal.learning.features.encoder import Encoder
from streamal.learning.features.kinds import BOOKKEEPING, OPENERS, Kind
from streamal.learning.features.layout import Layout, Reading, Table
from streamal.learning.features.leaks import LeakDetector
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.paths import folded
from streamal.learning.features.roles import Role, Roles
from streamal.learning.features.schema import Schema, SeenField
from streamal.learning.features.text_weights import (
    FEWEST_LABELS,
    MOST_LABELS,
    Weights,
    first_weights,
    learned_weights,
    texts_of,
)
from streamal.learning.features.values import is_blank
from streamal.messages import Example, Target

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


def _listed(parent: SeenField) -> list[SeenField]:
    """An object is listed as its fields, and a vector as one field."""
    listed = []
    for field in parent.members.values():
        if field.use in OPENERS and field.use is not Kind.VECTOR and field.members:
            listed += _listed(field)
        else:
            listed.append(field)
    return list(dict.fromkeys(listed))


STUDIED_AT_ONCE = 512
"""One new field has every row of its batch studied, so a large batch is cut into parts."""
TRIED_VALUES = 8
"""Of a batch, to learn the width of a field's encoder."""


class SchemaInference:
    """For one thread at a time. Its `encoder` is replaced, and never changed.

    When `encoder.revision` goes up, a column was withdrawn or changed its meaning, and models
    must relearn.
    """

    def __init__(self, settings: FieldSettings, roles: Roles | None = None) -> None:
        self.roles = roles or Roles(settings)
        self.encoder = Encoder(settings, self.roles)
        self._schema = Schema(self.roles)
        self._leaks = LeakDetector()
        self._embeds = bool(settings.text_encoder)
        self._labels, self._next_weighing = 0, 0.0
        self._text_fields: list[str] = []

    def observe(self, examples: Sequence[Example]) -> FeatureMatrix:
        """Learn from the next rows of the stream, and encode them as `encoder` then does."""
        table = self._follow(examples)
        if table is None:
            return self.encoder.encode(examples)
        return self.encoder.assemble(examples, table)

    def study(self, examples: Sequence[Example]) -> None:
        """Learn as `observe` does, but count no tokens and embed no text."""
        self._follow(examples)

    def note_labels(self, examples: Sequence[Example], targets: Sequence[Target | None]) -> None:
        """Remember some labelled rows, to weigh texts and to look for leaks.

        Classes are given by name, and a row whose target is None is passed over.
        """
        pairs = [
            (row, each) for row, each in zip(examples, targets, strict=True) if each is not None
        ]
        self._leaks.note(pairs)
        self._labels += len(pairs)
        if self._labels >= self._next_weighing:
            self._weigh_texts()

    def forget(self, examples: Sequence[Example]) -> None:
        identities = set(map(self.encoder.identity, examples))
        self._leaks.keep(lambda example: self.encoder.identity(example) not in identities)
        if self._schema.forget(examples):
            self._lay_out()

    def fields(self) -> list[FieldReport]:
        """Each field seen so far, with how it is read and why."""
        schema, encoder = self._schema, self.encoder
        leaks = self._leaks.find(encoder.layout)
        reports, encoder_of = [], {folded(each.field): each for each in encoder.field_encoders}
        for field in _listed(schema.root):
            kind, why = field.verdict
            if field.role is not Role.FEATURE:
                why = field.role.value
            elif field.use and kind in BOOKKEEPING:
                kind, why = field.use, f"{why}, but it was asked for or is all there is"
            if (weight := encoder.text_weights.get(field.name, 1)) < 1:
                why += f", with a weight of {weight:g} until the labels show it to matter more"
            suggestion = ENCODER_SUGGESTION if field.use is Kind.TEXT and not self._embeds else None
            if leak := field.name in leaks:
                suggestion = LEAK_SUGGESTION
            missing = max(0.0, 1 - field.present / schema.studied)
            used = field.use is not None and field.role is Role.FEATURE
            if own := encoder_of.get(folded(field.name)):
                kind, used = Kind.VECTOR, own.width is not None
                if own.failures:
                    suggestion = (
                        f"its encoder has failed on {own.failures:,} values, "
                        f"lately with {own.last_failure}"
                    )
            reports.append(
                FieldReport(field.name, kind.value, used, why, missing, leak, suggestion)
            )
        return reports

    def _follow(self, examples: Sequence[Example]) -> Table | None:
        """Gives the rows' columns, if they were read on the way and are still right."""
        before, is_large = self.encoder, len(examples) > STUDIED_AT_ONCE
        # A young schema may have thousands of columns that are about to go.
        table = None if is_large and self._schema.is_young else before.read(examples)
        if table is None or (is_large and table.unfamiliar):
            for start in range(0, len(examples), STUDIED_AT_ONCE):
                part = examples[start : start + STUDIED_AT_ONCE]
                self._study(part, self.encoder.read(part).unfamiliar)
        else:
            self._study(examples, table.unfamiliar)
        self._place_encoded(examples)
        return table if self.encoder is before else None

    def _place_encoded(self, examples: Sequence[Example]) -> None:
        """Give columns to each field's encoder that has now given a vector."""
        encoder = self.encoder
        for each in encoder.field_encoders:
            if each.width is None:
                values = (v for v in encoder.values(each.field, examples) if not is_blank(v))
                for value in islice(values, TRIED_VALUES):
                    if each.embed([value]).size:
                        break
        known = [each for each in encoder.field_encoders if each.width]
        if len(known) > len(encoder.encoded):
            self._schema.revision += 1
            self.encoder = encoder.with_encoded(known, self._schema.revision)

    def _study(self, examples: Sequence[Example], unfamiliar: bool) -> None:
        if self._schema.study(examples, unfamiliar):
            self._lay_out()

    def _lay_out(self) -> None:
        schema = self._schema
        # Within a revision, columns keep their places.
        earlier = self.encoder.layout if self.encoder.revision == schema.revision else Layout()
        layout = Layout(
            _readings(schema.root),
            self._names(Kind.NUMBER, earlier.number_names),
            self._names(Kind.CATEGORY, earlier.category_names),
        )
        bookkeeping = [
            name
            for name, field in schema.fields.items()
            if field.use is None and field.verdict.kind in BOOKKEEPING
        ]
        self.encoder = self.encoder.successor(layout, schema.revision, bookkeeping)
        texts = sorted(name for name, field in schema.fields.items() if field.use is Kind.TEXT)
        if texts != self._text_fields:
            self._text_fields = texts
            self._weigh_texts()

    def _weigh_texts(self) -> None:
        """Most is learned from the first labels, when a change also costs least."""
        self._next_weighing = self._labels * (1.15 if self._labels < MOST_LABELS / 3 else 2)
        fields, before = self._schema.fields, self.encoder.text_weights
        weights: Weights = first_weights(
            {name: fields[name].sample.recurrence() for name in self._text_fields}
        )
        if weights and len(rows := self._leaks.rows[-MOST_LABELS:]) >= FEWEST_LABELS:
            examples, labels = zip(*rows, strict=True)
            texts = texts_of(self.encoder.layout.read(examples).texts)
            weights = learned_weights(texts, labels, weights, before, self.encoder.text_encoder)
        if weights != before:
            self._schema.revision += bool(before)
            self.encoder = self.encoder.with_text_weights(weights, self._schema.revision)

    def _names(self, use: Kind, earlier: tuple[str, ...]) -> tuple[str, ...]:
        now = (name for name, field in self._schema.fields.items() if field.use is use)
        return tuple(dict.fromkeys(chain(earlier, now)))


def _readings(parent: SeenField) -> tuple[Reading, ...]:
    readings = []
    for key, field in parent.members.items():
        awaited = not field.values and field.role in (Role.FEATURE, Role.UNLISTED)
        members = _readings(field) if field.use in OPENERS else ()
        use = Kind.EMPTY if field.use is None and awaited else field.use
        readings.append(Reading(key, field.name, use, members))
    return tuple(readings)
