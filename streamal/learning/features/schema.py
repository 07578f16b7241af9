"""The fields that a stream has shown, and what each is taken for.

Everything here follows from the order of the rows, and nothing from how they came in batches.
"""

import dataclasses
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

from streamal.learning.features.kinds import BOOKKEEPING, NUMERIC, OPENERS, Kind, Members
from streamal.learning.features.roles import MAX_DEPTH, Role, Roles
from streamal.learning.features.texts import is_said
from streamal.learning.features.type_inference import SAMPLE_SIZE, ValueSample, Verdict
from streamal.learning.features.values import fingerprint, is_blank, is_numeral
from streamal.messages import Example

MAX_FIELDS = 10_000
"""Fields past this many are ignored."""
MAX_NAME = 500
STRIDE, CALM_STRIDE = 37, 499
"""After the first rows, one in this many is studied. Primes stay out of step with cycles."""
CALM_STRIDE_OF_WORDS = 251
"""A field of words may turn to numbers, as `pending` to an amount, so it is watched closer."""
CALM_ROWS = 10_000
"""A stream is calm once this many rows have brought nothing new."""
FOUNDING_ROWS = 32
"""Fields in an object's first rows are taken at once. Later ones must be seen a few times."""
FOLLOWED_ROWS = 4
"""After a number in a field of words, this many more rows are studied: the type may be changing."""
SWEEP_EVERY = 32
"""In studied rows. A field that none of them had is absent."""
MANY_ABSENT = 200
FRESH_STARTS = 3
"""How many times dropping the absent fields lets new ones in at their first sighting."""
REVIEW_EVERY = 64
REMEMBERED_ROWS = 400
LATE_CHANGES = 3
"""How often a field's type may change once its sample is full."""

_NO_VALUE_YET = Verdict(Kind.EMPTY, "it has had no value yet")
_WORDS = frozenset((Kind.CATEGORY, Kind.TEXT, Kind.IDENTIFIER))
_WHEN_NEEDED = {Kind.COUNTER: Kind.NUMBER, Kind.IDENTIFIER: Kind.TEXT}


@dataclasses.dataclass(eq=False, slots=True)
class SeenField:
    name: str
    role: Role
    sample: ValueSample
    declared: Kind | None = None
    verdict: Verdict = _NO_VALUE_YET
    use: Kind | None = None
    """What it is read as, or None if it is not read."""
    was_read: bool = False
    """Whether rows that have a value for it may have been encoded, with or without it."""
    members: dict[Any, "SeenField"] = dataclasses.field(default_factory=dict)
    holder: "SeenField | None" = None
    """The nested object that it was found in."""
    sightings: int = 0
    last_sweep: int = 0
    """How many sweeps there had been when it was last seen."""
    values: int = 0
    """How many were sampled."""
    present: float = 0
    """How many of the regularly studied rows had a value."""
    late_changes: int = 0
    types: set[type] = dataclasses.field(default_factory=set)
    """Of its values since its kind last changed. A new type ends a calm period."""
    only_words: bool = False
    """Whether a number would be a surprise."""
    openings: int = 0
    """How often it was seen with members, since its kind last changed."""


class Schema:
    def __init__(self, roles: Roles) -> None:
        self.root = SeenField("", Role.FEATURE, ValueSample("", 0))
        self.fields: dict[str, SeenField] = {}
        self.revision = 0
        self.studied = 0.0
        self._roles = roles
        self._row = self._last_news = 0
        self._followed_until = SAMPLE_SIZE - 1
        self._regular_rows = self._fresh_starts = 0
        self._calm_stride = CALM_STRIDE
        self._first_rows: set[bytes] = set()
        self._sightings: OrderedDict[str, list[bytes]] = OrderedDict()
        """For each name that is not a field yet, the hashes of the rows that had it."""
        self._source = b""
        self._latecomers = 0
        self._changed = False
        self._regular = self._repeat = False

    @property
    def is_young(self) -> bool:
        """Whether it has seen so few rows that most of its fields may yet go."""
        return self._row < SAMPLE_SIZE

    def study(self, examples: Sequence[Example], unfamiliar: bool) -> bool:
        """Learn from the next rows, and say whether they must now be read in another way.

        `unfamiliar` says that some row may hold a new field, or a field's first value.
        """
        start, self._changed, index = self._row, False, 0
        while index < len(examples):
            row = self._row = start + index
            stride = self._calm_stride if row > self._last_news + CALM_ROWS else STRIDE
            self._regular = row <= self._followed_until or row % stride == 0
            if self._regular or unfamiliar or self._changed:
                self._study_row(examples[index])
                index += 1
            else:
                calm_in = self._last_news + CALM_ROWS + 1 - row
                index += min(-row % stride, calm_in if calm_in > 0 else stride)
        self._row = start + len(examples)
        if self._changed:
            self._choose_uses()
        return self._changed

    def forget(self, examples: Sequence[Example]) -> bool:
        """Drop their values, and the fields that only they had: a key may be an address.

        Says whether rows must now be read in another way.
        """
        sources = {fingerprint(self._roles.redact(each)) for each in examples}
        for name in [name for name, rows in self._sightings.items() if sources.intersection(rows)]:
            del self._sightings[name]
        self._changed = False
        self._drop([field for field in self.fields.values() if field.sample.forget(sources)])
        if self._changed:
            self._choose_uses()
        return self._changed

    def _study_row(self, example: Example) -> None:
        self._repeat, self._source = False, fingerprint(self._roles.redact(example))
        if self._row < SAMPLE_SIZE:  # a row that comes twice must not make its ids look repeated
            self._repeat = self._source in self._first_rows
            self._first_rows.add(self._source)
        self.studied += self._regular
        self._regular_rows += self._regular
        if self.studied > REMEMBERED_ROWS:  # so that the shares of missing values follow the stream
            self.studied /= 2
            for field in self.fields.values():
                field.present /= 2
        self._study_members(self.root, example, 0)
        if self._regular and self._regular_rows % SWEEP_EVERY == 0:
            self._sweep()
        if self._row == SAMPLE_SIZE - 1:  # one odd row's fields were taken because it came early
            self._drop([field for field in self.fields.values() if field.sightings < 2])

    @property
    def _sweeps(self) -> int:
        return (self._regular_rows - 1) // SWEEP_EVERY

    def _sweep(self) -> None:
        """Forget absent fields if they keep others out, or if a few rows brought a mass of them.

        Otherwise they stay: they may return, and old labels have them.
        """
        absent = [field for field in self.fields.values() if field.last_sweep < self._sweeps]
        present = len(self.fields) - len(absent)
        if len(self.fields) < MAX_FIELDS:
            absent = [field for field in absent if field.values <= FOUNDING_ROWS]
            if len(absent) < 4 * present:
                return
        if len(absent) >= MANY_ABSENT:
            self._drop(absent)
            if self._fresh_starts < FRESH_STARTS:
                self._fresh_starts += 1
                for parent in (self.root, *self.fields.values()):
                    parent.openings = 0

    def _drop(self, fields: list[SeenField]) -> None:
        if not fields:
            return
        self.revision += any(field.use for field in fields)
        self._changed = True
        for field in fields:
            del self.fields[field.name]
        for parent in (self.root, *self.fields.values()):
            members = parent.members.items()
            parent.members = {key: field for key, field in members if field.name in self.fields}
            if parent.holder and parent.holder.name not in self.fields:
                parent.holder = None

    def _study_members(self, parent: SeenField, members: Members, depth: int) -> None:
        regular, known, sweep = self._regular, parent.members, self._sweeps
        parent.openings += bool(members)
        for key, value in members.items():
            field = known.get(key) or self._admit(parent, key)
            if field is None:
                continue
            field.sightings += 1
            if regular:
                field.last_sweep = sweep
            if (regular or not field.values) and not is_blank(value):
                field.present += regular
                self._note(field, value)
            if (opener := OPENERS.get(field.verdict.kind)) and _may_open(field, depth):
                self._study_members(field, opener(value), depth + 1)

    def _admit(self, parent: SeenField, key: Any) -> SeenField | None:
        name = f"{parent.name}.{key}" if parent is not self.root else str(key)
        field = self.fields.get(name)  # `{"a.b": 1}` and `{"a": {"b": 1}}` are one field
        if field is None:
            self._roles.meet(name)
            if len(name) > MAX_NAME or name.count(".") > MAX_DEPTH:
                return None
            if len(self.fields) >= MAX_FIELDS:
                self._last_news = self._row
                return None
            if parent.openings > FOUNDING_ROWS and not self._keeps_coming(name):
                return None
            declared = None if parent.declared else self._roles.declared_type(name)
            role = self._roles.of(name)
            field = SeenField(
                name, role, ValueSample(name, self._row), Kind(declared) if declared else None
            )
            field.last_sweep = self._sweeps
            self.fields[name] = field
        if parent is not self.root:
            if field.holder not in (None, parent):
                return None  # every further spelling would multiply the paths to its members
            field.holder = parent
        parent.members[key] = field
        self._changed, self._last_news = True, self._row
        return field

    def _keeps_coming(self, name: str) -> bool:
        """The more fields have come late, the longer the next waits: names may be ever new."""
        sightings = self._sightings.pop(name, [])
        sightings.append(self._source)
        if len(sightings) >= 3 + self._latecomers // 4:
            self._latecomers += 1
            return True
        self._sightings[name] = sightings
        if len(self._sightings) > MAX_FIELDS // 4:
            self._sightings.popitem(last=False)
        return False

    def _note(self, field: SeenField, value: Any) -> None:
        if self._repeat and field.values:
            return
        if type(value) not in field.types:
            field.types.add(type(value))
            self._last_news = self._row
        if field.only_words and is_numeral(value):
            self._followed_until = max(self._followed_until, self._row + FOLLOWED_ROWS)
        field.sample.add(value, self._row, self._source)
        field.values = count = field.values + 1
        if count % REVIEW_EVERY == 0 or count & (count - 1) == 0:
            self._review(field)

    def _review(self, field: SeenField) -> None:
        old = field.verdict.kind
        settled = field.values > SAMPLE_SIZE
        if settled and field.late_changes >= LATE_CHANGES:
            field.only_words = False
            return
        # A settled field is judged on its latest values, so that a change of type shows soon.
        new = field.sample.judge(
            REVIEW_EVERY if settled and old is not Kind.IDENTIFIER else SAMPLE_SIZE
        )
        if field.holder and field.holder.verdict.kind is Kind.CHAT and is_said(field.name):
            new = Verdict(Kind.TEXT, "the messages of a chat, as one text")
        elif field.declared and new.kind is not Kind.OBJECT:
            new = Verdict(field.declared, "set in field_types")
        field.only_words = new.kind in _WORDS and not field.declared and field.sample.was_words()
        if field.only_words and field.role is Role.FEATURE:
            self._calm_stride = CALM_STRIDE_OF_WORDS
        if settled and old in _WORDS - BOOKKEEPING and new.kind in _WORDS:
            return  # a borderline case: either reading will do, and a change costs a relearning
        field.verdict = new
        if new.kind is not old:
            self._changed, self._last_news = True, self._row
            if not {old, new.kind} <= NUMERIC:
                field.late_changes += settled
                field.members.clear()
                field.types.clear()
                field.openings = 0

    def _choose_uses(self) -> None:
        reachable = _features_in(self.root)
        informative = any(
            field.verdict.kind not in (*BOOKKEEPING, *OPENERS, Kind.EMPTY) for field in reachable
        )
        uses: dict[SeenField, Kind | None] = {}
        for field in reachable:
            kind = field.verdict.kind
            if kind in BOOKKEEPING:
                needed = self._roles.is_named(field.name) or not (
                    informative or field.sample.named_as_id
                )
                uses[field] = _WHEN_NEEDED.get(kind) if needed else None
            elif kind is not Kind.EMPTY:
                uses[field] = Kind.NUMBER if kind in NUMERIC else kind
        revised = False
        for field in self.fields.values():
            use = uses.get(field)
            revised |= field.was_read and use is not field.use
            field.use, field.was_read = use, field.values > 0
        self.revision += revised


def _may_open(field: SeenField, depth: int) -> bool:
    return depth < MAX_DEPTH and field.role in (Role.FEATURE, Role.UNLISTED)


def _features_in(parent: SeenField) -> list[SeenField]:
    found = []
    for field in parent.members.values():
        holds_fields = field.verdict.kind in OPENERS
        if field.role is Role.FEATURE or (field.role is Role.UNLISTED and holds_fields):
            found += [field, *_features_in(field)]
    return found
