"""Reads a batch of examples into columns. This is the hot path, so its loops run in C."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat, starmap
from operator import contains, itemgetter
from typing import Any, Literal, NamedTuple

import numpy as np
import orjson
from pydantic import BaseModel, JsonValue

from streamal.learning.arrays import Floats, Ints, State
from streamal.learning.features.kinds import OPENERS, Kind, Members
from streamal.learning.features.ngrams import Columns
from streamal.learning.features.values import (
    Memo,
    as_json,
    category_code,
    in_range,
    is_blank,
    to_number,
)

_CODES = Memo(category_code, size=8192)


@dataclass(slots=True)
class Table:
    numbers: Floats
    categories: Ints
    texts: Columns = field(default_factory=list)
    tags: Columns = field(default_factory=list)
    unfamiliar: bool = False
    """Whether a row has a key that the schema lacks, or a value in a field that had none."""

    @classmethod
    def join(cls, parts: Sequence["Table"]) -> "Table":
        """Stack tables that one layout has read."""
        return cls(
            np.concatenate([part.numbers for part in parts]),
            np.concatenate([part.categories for part in parts]),
            _stacked([part.texts for part in parts]),
            _stacked([part.tags for part in parts]),
            any(part.unfamiliar for part in parts),
        )


def _stacked(parts: list[Columns]) -> Columns:
    return [
        (pieces[0][0], [value for _, values in pieces for value in values])
        for pieces in zip(*parts, strict=True)
    ]


class Reading(NamedTuple):
    """How one key of an object is read."""

    key: Any
    name: str
    use: Kind | None
    """None if it is passed over, and `EMPTY` while its first value is awaited."""
    members: tuple["Reading", ...] = ()


class _SavedReading(BaseModel, extra="forbid"):
    key: JsonValue
    name: str
    use: Literal[
        "number",
        "category",
        "text",
        "tags",
        "object",
        "vector",
        "list",
        "chat",
        "time",
        "decimal",
        "grouped",
    ]
    members: list["_SavedReading"] = []


class _Saved(BaseModel, extra="forbid"):
    """Part of the format of model files, which later releases must open."""

    fields: list[_SavedReading]
    numbers: list[str]
    categories: list[str]


class Layout:
    """Which column each field goes to. It never changes."""

    def __init__(
        self,
        readings: tuple[Reading, ...] = (),
        number_names: tuple[str, ...] = (),
        category_names: tuple[str, ...] = (),
    ) -> None:
        self._readings = readings
        self.number_names = number_names
        self.category_names = category_names
        self.has_text = _has_text(readings)
        columns = {(Kind.NUMBER, name): at for at, name in enumerate(number_names)}
        columns |= {(Kind.CATEGORY, name): at for at, name in enumerate(category_names)}
        self._root = _Level(readings, columns, set())

    def __reduce__(self) -> tuple[Any, ...]:
        return Layout, (self._readings, self.number_names, self.category_names)

    def export(self) -> State:
        return {
            "fields": _exported(self._readings),
            "numbers": list(self.number_names),
            "categories": list(self.category_names),
        }

    @classmethod
    def restore(cls, state: State) -> "Layout":
        saved = _Saved.model_validate(state)
        try:
            return cls(_restored(saved.fields), tuple(saved.numbers), tuple(saved.categories))
        except (KeyError, TypeError) as error:
            raise ValueError(f"the fields do not fit the columns: {error}") from None

    def read(self, examples: Sequence[Members]) -> Table:
        table = Table(
            np.full((len(examples), len(self.number_names)), np.nan),
            np.zeros((len(examples), len(self.category_names)), np.int64),
        )
        self._root.read(list(examples), table)
        table.numbers[~in_range(table.numbers)] = np.nan
        return table


def _has_text(readings: tuple[Reading, ...]) -> bool:
    return any(each.use is Kind.TEXT or _has_text(each.members) for each in readings)


def _exported(readings: tuple[Reading, ...]) -> list[State]:
    return [
        {"key": orjson.loads(as_json(key)), "name": name, "use": use.value}
        | ({"members": _exported(members)} if members else {})
        for key, name, use, members in readings
        if use is not None and use is not Kind.EMPTY
    ]


def _restored(saved: list[_SavedReading]) -> tuple[Reading, ...]:
    # The columns of a data frame may be named by tuples, which JSON holds as lists.
    return tuple(
        Reading(
            tuple(each.key) if isinstance(each.key, list) else each.key,
            each.name,
            Kind(each.use),
            _restored(each.members),
        )
        for each in saved
    )


class _Level:
    """Reads the objects at one path."""

    def __init__(
        self, readings: tuple[Reading, ...], columns: dict[tuple[Kind, str], int], written: set[str]
    ) -> None:
        self._keys = frozenset(each.key for each in readings)
        numeric = {each.key: each.name for each in readings if each.use is Kind.NUMBER}
        self._numbers = _NumberReader(list(numeric))
        places = [columns[Kind.NUMBER, name] for name in numeric.values()]
        in_a_row = places and places == list(range(places[0], places[0] + len(places)))
        self._places = slice(places[0], places[-1] + 1) if in_a_row else np.array(places, int)
        self._shares_columns = not written.isdisjoint(numeric.values())
        written.update(numeric.values())
        self._skipped = [each.key for each in readings if each.use is None]
        self._others = []
        for key, name, use, members in readings:
            if use is not None and use is not Kind.NUMBER:
                column = columns[use, name] if use is Kind.CATEGORY else None
                inner = _Level(members, columns, written) if use in OPENERS else None
                self._others.append((key, name, use, column, inner))

    def read(self, rows: Sequence[Members], table: Table) -> None:
        # Counting the keys that were found shows cheaply that a batch has no others.
        found = 0
        if self._numbers.keys:
            block, complete = self._numbers.read(rows)
            if self._shares_columns:
                block = np.fmax(block, table.numbers[:, self._places])
            table.numbers[:, self._places] = block
            found += block.size * complete
        for key in self._skipped:
            found += sum(map(contains, rows, repeat(key)))
        for key, name, use, column, inner in self._others:
            try:
                values = list(map(itemgetter(key), rows))
                found += len(rows)
            except KeyError:
                values = [row.get(key) for row in rows]
                found += sum(map(contains, rows, repeat(key)))
            if use is Kind.CATEGORY:
                codes = table.categories[:, column]
                np.maximum(codes, _category_codes(values), out=codes)
            elif use is Kind.EMPTY:
                table.unfamiliar |= not all(value is None or is_blank(value) for value in values)
            elif inner is not None:
                plain = use is Kind.OBJECT and set(map(type, values)) == {dict}
                inner.read(values if plain else list(map(OPENERS[use], values)), table)
            else:
                (table.texts if use is Kind.TEXT else table.tags).append((name, values))
        if found != sum(map(len, rows)) and not table.unfamiliar:
            table.unfamiliar = not self._keys.issuperset(chain.from_iterable(rows))


class _NumberReader:
    def __init__(self, keys: list[Any]) -> None:
        self.keys = keys
        self._pack = struct.Struct(f"{len(keys)}d").pack
        self._columns = {key: column for column, key in enumerate(keys)}

    def read(self, rows: Sequence[Members]) -> tuple[Floats, bool]:
        """Give the numbers, and whether every row is known to have every key."""
        keys = self.keys
        shape = len(rows), len(keys)
        if len(rows) > 32:  # a parser reuses its key objects, and those match without a comparison
            own = {key: key for key in rows[0]}
            keys = [own.get(key, key) for key in keys]
        try:
            picked = map(itemgetter(*keys), rows)
            packed = starmap(self._pack, picked) if len(keys) > 1 else map(self._pack, picked)
            return np.frombuffer(b"".join(packed)).reshape(shape), True
        except (KeyError, struct.error, OverflowError):
            pass
        if sum(map(len, rows)) * 4 < len(rows) * len(keys):
            return self._read_sparse(rows), False
        values = [*chain.from_iterable(map(row.get, keys) for row in rows)]
        try:  # numpy reads nulls and numbers in strings
            return np.fromiter(values, float, len(values)).reshape(shape), False
        except (TypeError, ValueError, OverflowError):
            numbers = [value if type(value) is float else to_number(value) for value in values]
            return np.array(numbers).reshape(shape), False

    def _read_sparse(self, rows: Sequence[Members]) -> Floats:
        block = np.full((len(rows), len(self.keys)), np.nan)
        for index, row in enumerate(rows):
            for key, value in row.items():
                if (column := self._columns.get(key)) is not None:
                    block[index, column] = to_number(value)
        return block


def _category_codes(values: list[Any]) -> Ints:
    try:
        return np.fromiter(map(_CODES.__getitem__, values), np.int64, len(values))
    except TypeError:  # a list or an object among the values
        return np.fromiter(map(category_code, values), np.int64, len(values))
