"""A log in one SQLite file, for one process."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from streamal.config.log import LogSettings
from streamal.storage.database import connect, scrub, transaction
from streamal.storage.log.base import (
    FOLLOWED_AT_ONCE,
    JOINED,
    Clock,
    Headers,
    Identity,
    Log,
    LostRecordsError,
    Member,
    Outgoing,
    Reader,
    Record,
    Topic,
    UnavailableError,
)
from streamal.storage.state import EMBEDDED, LOG_FILE

SCHEMA = """
CREATE TABLE log AS SELECT lower(hex(randomblob(8))) AS id;
CREATE TABLE topics (
    topic TEXT PRIMARY KEY, next INTEGER NOT NULL, committed INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE records (
    topic TEXT NOT NULL, offset INTEGER NOT NULL, timestamp INTEGER NOT NULL,
    key BLOB, value BLOB, headers TEXT,
    UNIQUE (topic, offset)
)
"""
MOST_WAITING = 500_000
"""Senders are told to wait while this many examples are unread."""
KEPT = {Topic.DEAD_LETTERS: 10_000, Topic.PREDICTIONS: 100_000, Topic.DECISIONS: 1_000_000}
POLL_BYTES = 16 * 2**20


class Stored(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


class EmbeddedLog(Log):
    """Each topic has one partition. An example is deleted as soon as it is committed."""

    def __init__(
        self, settings: LogSettings, clock: Clock = time.time, *, read_only: bool = False
    ) -> None:
        """One that is `read_only` stays as it is now, whatever a service writes meanwhile."""
        super().__init__(settings)
        self._path, self._clock = settings.state_dir / LOG_FILE, clock
        self._database = connect(self._path, [SCHEMA], read_only=read_only)
        self._database.execute("PRAGMA synchronous = FULL")  # confirmed means on the disk
        if read_only:
            self._database.execute("BEGIN")
        self._grown = threading.Condition()
        self._ends = dict.fromkeys(Topic, 0)
        self.committed = dict.fromkeys(Topic, 0)
        for name, end, committed in self._database.execute("SELECT * FROM topics"):
            self._ends[Topic(name)], self.committed[Topic(name)] = end, committed
        (self._id,) = self._database.execute("SELECT id FROM log").fetchone()

    def identity(self) -> Identity:
        return Identity(EMBEDDED + self._id, Topic.QUERIES.value, Topic.LABELS.value)

    def send(self, topic: Topic, messages: Sequence[Outgoing], lane: int = 0) -> int:
        name = topic.value
        with self._grown:
            start, now = self._ends[topic], int(self._clock() * 1000)
            if topic is Topic.EXAMPLES and start - self.committed[topic] >= MOST_WAITING:
                raise UnavailableError(f"{MOST_WAITING:,} examples are waiting to be read already")
            end = start + len(messages)
            rows = [
                (name, offset, now, key, value, _headers_text(headers))
                for offset, (key, value, headers) in enumerate(messages, start)
            ]
            with transaction(self._database, self._path):
                self._database.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", rows)
                self._note(topic, end, self.committed[topic])
                if topic in KEPT:
                    self._trim(topic, end - KEPT[topic])
            self._ends[topic] = end
            self._grown.notify_all()
        return end

    def ends(self, *topics: Topic) -> dict[Topic, int]:
        return {topic: self._ends[topic] for topic in topics}

    def follow(self, offsets: Mapping[Topic, int]) -> Reader:
        if any(offset > self._ends[topic] for topic, offset in offsets.items()):
            raise LostRecordsError(f"{self._path} is older than the ledger")
        return EmbeddedReader(self, offsets)

    def join_group(self) -> Member:
        return EmbeddedMember(self)

    def latest_examples(self, count: int) -> list[Record]:
        positions = {Topic.EXAMPLES: max(self._ends[Topic.EXAMPLES] - count, 0)}
        return self.read(positions, 0, count).get(Topic.EXAMPLES, [])

    def compact(self, read: Mapping[Topic, int]) -> None:
        with self._grown, transaction(self._database, self._path):
            self._database.execute(
                """DELETE FROM records WHERE topic = 'queries' AND offset < :read
                AND (value IS NULL OR offset NOT IN (
                    SELECT max(offset) FROM records
                    WHERE topic = 'queries' AND offset < :read GROUP BY key
                ))""",
                {"read": read[Topic.QUERIES]},
            )

    def erase(self, read: Mapping[Topic, int], is_erased: Callable[[Record], bool]) -> bool:
        with self._grown:
            self.compact(read)
            with transaction(self._database, self._path):
                rows = self._database.execute("SELECT * FROM records WHERE key IS NOT NULL")
                erased = [
                    (name, row[0])
                    for name, *row in rows
                    if (Topic(name) not in JOINED or row[0] < read[Topic(name)])
                    and is_erased(self._record(Topic(name), *row))
                ]
                self._database.executemany(
                    "DELETE FROM records WHERE topic = ? AND offset = ?", erased
                )
            return scrub(self._database, self._path)

    def close(self) -> None:
        with self._grown:
            self._database.close()

    def read(
        self, positions: dict[Topic, int], timeout: float, limit: int
    ) -> dict[Topic, list[Record]]:
        """Wait for records from `positions` on, and move those past what is given."""

        def behind() -> list[Topic]:
            return [topic for topic, at in positions.items() if at < self._ends[topic]]

        found = {}
        with self._grown:
            for topic in self._grown.wait_for(behind, timeout):
                if records := self._fetch(topic, positions[topic], limit):
                    found[topic] = records
                positions[topic] = records[-1].offset + 1 if records else self._ends[topic]
        return found

    def commit(self, offsets: Mapping[Topic, int]) -> None:
        with self._grown:
            with transaction(self._database, self._path):
                for topic, offset in offsets.items():
                    self._note(topic, self._ends[topic], offset)
                self._trim(Topic.EXAMPLES, offsets[Topic.EXAMPLES])
            self.committed.update(offsets)

    def _fetch(self, topic: Topic, start: int, limit: int) -> list[Record]:
        rows = self._database.execute(
            """SELECT offset, timestamp, key, value, headers FROM records
            WHERE topic = ? AND offset >= ? ORDER BY offset LIMIT ?""",
            (topic.value, start, limit),
        )
        records: list[Record] = []
        room = POLL_BYTES
        for row in rows:
            records.append(record := self._record(topic, *row))
            if (room := room - len(record.value or b"")) < 0:
                break
        rows.close()
        return records

    def _record(self, topic: Topic, *row: Any) -> Record:
        offset, timestamp, key, value, headers = row
        name = self.names.get(topic, "")
        return Stored(name, 0, offset, timestamp, key, value, _headers(headers))

    def _note(self, topic: Topic, end: int, committed: int) -> None:
        self._database.execute(
            "REPLACE INTO topics VALUES (?, ?, ?)", (topic.value, end, committed)
        )

    def _trim(self, topic: Topic, before: int) -> None:
        self._database.execute(
            "DELETE FROM records WHERE topic = ? AND offset < ?", (topic.value, before)
        )


def _headers_text(headers: Headers) -> str | None:
    # Latin-1 maps bytes to characters one to one.
    pairs = [(name, raw.decode("latin-1")) for name, raw in headers]
    return orjson.dumps(pairs).decode() if pairs else None


def _headers(text: str | None) -> Headers:
    return [(name, value.encode("latin-1")) for name, value in orjson.loads(text)] if text else []


class EmbeddedReader(Reader):
    def __init__(self, log: EmbeddedLog, offsets: Mapping[Topic, int]) -> None:
        self._log, self._positions = log, dict(offsets)

    def poll(self, timeout: float) -> Mapping[Topic, Sequence[Record]]:
        return self._log.read(self._positions, timeout, FOLLOWED_AT_ONCE)

    def position(self, topic: Topic) -> int:
        return self._positions[topic]

    def close(self) -> None:
        pass


class EmbeddedMember(Member):
    assignments, partitions = 1, (0,)

    def __init__(self, log: EmbeddedLog) -> None:
        self._log = log
        self._positions = {Topic.EXAMPLES: log.committed[Topic.EXAMPLES]}

    @property
    def is_joined(self) -> bool:
        return True

    @property
    def lag(self) -> int:
        return self._log.ends(Topic.EXAMPLES)[Topic.EXAMPLES] - self._positions[Topic.EXAMPLES]

    def poll(self, timeout: float, limit: int) -> Sequence[Record]:
        return self._log.read(self._positions, timeout, limit).get(Topic.EXAMPLES, [])

    def put_back(self, records: Sequence[Record]) -> None:
        if records:
            self._positions[Topic.EXAMPLES] = records[0].offset

    def commit(self, labels_mark: int | None = None) -> None:
        mark = self.labels_mark() if labels_mark is None else labels_mark
        self._log.commit(self._positions | {Topic.LABELS: mark})

    def labels_mark(self) -> int:
        return self._log.committed[Topic.LABELS]

    def close(self) -> None:
        pass
