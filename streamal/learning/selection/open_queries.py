"""The queries that wait for an answer."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import islice

from streamal.messages import Example, Query


@dataclass(slots=True)
class OpenQuery:
    query: Query
    identity: Hashable
    own: bool
    """Whether this learner saw the example itself, rather than another replica."""
    scored_version: int = -1


class OpenQueries:
    def __init__(self) -> None:
        self._by_id: dict[str, OpenQuery] = {}
        self._identities: Counter[Hashable] = Counter()
        self._expiries: list[tuple[float, str]] = []
        self.expired = 0

    def __len__(self) -> int:
        return len(self._by_id)

    def __iter__(self) -> Iterator[OpenQuery]:
        return iter(self._by_id.values())

    def get(self, id: str) -> OpenQuery | None:
        return self._by_id.get(id)

    def holds_copy_of(self, identity: Hashable) -> bool:
        return identity in self._identities

    def newest_examples(self, count: int) -> list[Example]:
        return [each.query.example for each in islice(reversed(self._by_id.values()), count)]

    def add(self, entry: OpenQuery) -> None:
        self.remove(entry.query.id)
        self._by_id[entry.query.id] = entry
        self._identities[entry.identity] += 1
        heapq.heappush(self._expiries, (entry.query.expires_at, entry.query.id))
        if len(self._expiries) > 2 * len(self) + 1000:  # answered queries leave their entry behind
            self._expiries = sorted((each.query.expires_at, each.query.id) for each in self)

    def remove(self, id: str) -> OpenQuery | None:
        entry = self._by_id.pop(id, None)
        if entry is not None:
            self._identities[entry.identity] -= 1
            if not self._identities[entry.identity]:
                del self._identities[entry.identity]
        return entry

    def expire(self, now: float) -> None:
        while self._expiries and self._expiries[0][0] <= now:
            entry = self.get(heapq.heappop(self._expiries)[1])
            if entry is not None and entry.query.expires_at <= now:
                self.remove(entry.query.id)
                self.expired += 1
