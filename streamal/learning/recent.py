"""The latest unlabeled examples, from which a new model learns what the stream looks like."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from streamal.learning.features.values import as_json
from streamal.messages import Example

RECENT = 2000
MOST_BYTES = 8 * 2**20
BACKLOG_STRIDE = 16
"""A backlog is thinned: rows that are freed at once are freed from the cache, at less cost."""

Row = tuple[str | None, Example]


class Recent:
    """At most `RECENT` examples with their ids, and fewer if they would take much memory."""

    def __init__(self) -> None:
        self._rows: deque[Row] = deque(maxlen=RECENT)

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows)

    @property
    def examples(self) -> list[Example]:
        return [example for _, example in self._rows]

    def add(
        self,
        examples: Sequence[Example],
        ids: Sequence[str | None] | None = None,
        is_backlog: bool = False,
    ) -> None:
        if not examples:
            return
        room = MOST_BYTES // len(as_json(examples[-1]))
        is_full = len(self) >= min(room, RECENT)
        rows = slice(None, None, BACKLOG_STRIDE) if is_backlog and is_full else slice(-RECENT, None)
        kept = examples[rows]
        self._rows.extend(zip(ids[rows] if ids else [None] * len(kept), kept, strict=True))
        if len(self) > room:
            self._rows = deque(islice(self._rows, len(self) - room, None), maxlen=RECENT)

    def keep(self, wanted: Callable[[Example], bool]) -> None:
        self._rows = deque((row for row in self._rows if wanted(row[1])), maxlen=RECENT)
