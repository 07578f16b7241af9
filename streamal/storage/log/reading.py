"""Reading the queries or labels topic up to where it ends now."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain

from streamal.config.rules import Rules
from streamal.storage.log import wire
from streamal.storage.log.base import (
    JOINED,
    Log,
    Reader,
    Record,
    StorageError,
    Topic,
    UnavailableError,
)


def read_to_end(
    log: Log, topic: Topic, start: int, timeout: float
) -> Iterator[tuple[Sequence[Record], int]]:
    """Yield each poll, with the offset after it."""
    if (end := log.ends(topic)[topic]) == start:
        return
    with closing(log.follow({topic: start})) as reader:
        while (position := reader.position(topic)) < end:
            records = reader.poll(timeout).get(topic, ())
            if reader.position(topic) == position:
                raise UnavailableError(f"cannot read {log.names[topic]}")
            yield records, reader.position(topic)


def read_joined(
    log: Log, offsets: Mapping[Topic, int], timeout: float
) -> Iterator[tuple[dict[Topic, Sequence[Record]], dict[Topic, int]]]:
    """Both topics from `offsets` on, as `Join.apply` takes them."""
    start = offsets[Topic.QUERIES]
    nothing: tuple[Sequence[Record], int] = (), offsets[Topic.LABELS]
    for labels, end in chain([nothing], read_to_end(log, Topic.LABELS, nothing[1], timeout)):
        for queries, start in read_to_end(log, Topic.QUERIES, start, timeout):  # noqa: B020
            yield {Topic.QUERIES: queries}, {Topic.QUERIES: start}
        yield {Topic.LABELS: labels}, {Topic.LABELS: end}


class JoinedReader(Reader):
    """Follows both topics, and holds labels back until their examples have been polled.

    An example is confirmed before its label is sent, so it lies before the queries topic's end.
    """

    def __init__(self, log: Log, offsets: Mapping[Topic, int]) -> None:
        self._log, self._reader = log, log.follow(offsets)
        self._position = offsets[Topic.LABELS]
        self._held: list[Record] = []
        self._awaited: tuple[int, int] | None = None
        """So many of the held labels may go once the queries have been read up to this offset."""

    def poll(self, timeout: float) -> Mapping[Topic, Sequence[Record]]:
        if self._held and self._awaited is None:
            return {Topic.LABELS: self._release()}  # which may raise, but loses nothing
        found = self._reader.poll(timeout)
        self._held += found.get(Topic.LABELS, ())
        try:
            return {**found, Topic.LABELS: self._release()}
        except UnavailableError:
            return {**found, Topic.LABELS: ()}

    def position(self, topic: Topic) -> int:
        return self._position if topic is Topic.LABELS else self._reader.position(topic)

    def close(self) -> None:
        self._reader.close()

    def _release(self) -> list[Record]:
        if self._awaited is None:
            has_examples = any(map(wire.example_key, self._held))
            end = self._log.ends(Topic.QUERIES)[Topic.QUERIES] if has_examples else 0
            self._awaited = len(self._held), end
        count, end = self._awaited
        if self._reader.position(Topic.QUERIES) < end:
            return []
        ready, self._held, self._awaited = self._held[:count], self._held[count:], None
        self._position = self._held[0].offset if self._held else self._reader.position(Topic.LABELS)
        return ready


def read_rules(
    log: Log, timeout: float, start: int = 0, rules: Rules | None = None
) -> tuple[Rules | None, int]:
    """The rules in force, given those at offset `start` of the labels topic, and its end."""
    end = start
    for records, end in read_to_end(log, Topic.LABELS, start, timeout):  # noqa: B007
        for record in records:
            if record.value is None:
                rules = wire.rules_after(record, rules)
    return rules, end


def can_replay(log: Log) -> bool:
    """Whether the queries and labels topics still start at their first records."""
    try:
        with closing(log.follow(dict.fromkeys(JOINED, 0))) as reader:
            return not any(map(reader.position, JOINED))
    except StorageError:
        return False
