"""A large batch of examples, held as its columns and its JSON rather than as dicts."""

from collections.abc import Iterator, Sequence
from typing import overload

import orjson

from streamal.learning.features.layout import Layout, Table
from streamal.messages import Example


class Unparsed(Sequence[Example]):
    """Parses an example each time that it is asked for."""

    def __init__(self, sources: list[bytes | Example]) -> None:
        self._sources = sources

    def __len__(self) -> int:
        return len(self._sources)

    def __iter__(self) -> Iterator[Example]:
        return map(_parsed, self._sources)

    @overload
    def __getitem__(self, rows: int) -> Example: ...
    @overload
    def __getitem__(self, rows: slice) -> "Unparsed": ...
    def __getitem__(self, rows: int | slice) -> "Example | Unparsed":
        if isinstance(rows, slice):
            return Unparsed(self._sources[rows])
        return _parsed(self._sources[rows])


class Packed(Unparsed):
    """Is filled a part at a time, so that each part's dicts live and die in the CPU's cache.

    Few examples are needed whole again, and parsing those twice costs less than keeping all.
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__([])
        self._layout = layout
        self._tables: list[Table] = []

    def add(self, examples: Sequence[Example], sources: Sequence[bytes | Example]) -> None:
        """A source is the example's JSON, or else the example itself."""
        self._tables.append(self._layout.read(examples))
        self._sources += sources

    def table(self, layout: Layout) -> Table:
        is_current = layout is self._layout and self._tables
        return Table.join(self._tables) if is_current else layout.read(self)


def _parsed(source: bytes | Example) -> Example:
    return orjson.loads(source) if isinstance(source, bytes) else source
