"""The examples that this replica has read, kept for a while so that late labels can find them."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from streamal.messages import Example
from streamal.storage.database import column, connect, dump, load, scrub, transaction
from streamal.storage.ledger import words
from streamal.storage.ledger.forgotten import Forgotten
from streamal.storage.state import KEPT_FILE

_FORMAT_1 = """
CREATE TABLE examples (id TEXT PRIMARY KEY, seen_at REAL NOT NULL, example TEXT NOT NULL);
CREATE INDEX by_time ON examples (seen_at);
CREATE TABLE exclusions (settings TEXT NOT NULL)
"""
_FORMAT_2 = f"""
CREATE TABLE numbered (
    id TEXT NOT NULL UNIQUE, seen_at REAL NOT NULL, example TEXT NOT NULL, read_at REAL NOT NULL,
    seq INTEGER PRIMARY KEY
);
INSERT INTO numbered SELECT *, seen_at, NULL FROM examples ORDER BY seen_at;
DROP TABLE examples;
ALTER TABLE numbered RENAME TO examples;
CREATE INDEX by_time ON examples (read_at, seen_at);
{words.schema("examples")}
"""

logger = logging.getLogger(__name__)


class KeptExample(NamedTuple):
    id: str
    seen_at: float
    example: Example


def delete_kept(directory: Path) -> None:
    for path in directory.glob(f"{KEPT_FILE}*"):
        path.unlink()
        logger.warning("keep_examples is 0, so %s was deleted", path)


class KeptExamples:
    """Thread-safe. It has a file of its own, so that it never holds up the ledger."""

    def __init__(
        self,
        directory: Path,
        redact: Callable[[Example], Example],
        exclusions: object,
        shown: words.Shown,
    ) -> None:
        """`exclusions` are the settings behind `redact`. When they change, it is applied anew."""
        self._path, self._redact, self._lock = directory / KEPT_FILE, redact, threading.Lock()
        self._sql = connect(self._path, [_FORMAT_1, _FORMAT_2])
        self._sql.execute("PRAGMA synchronous = NORMAL")
        if column(self._sql, "SELECT settings FROM exclusions") != [dump(exclusions)]:
            self._sql.create_function("redacted", 1, lambda text: dump(redact(load(text))))
            with transaction(self._sql, self._path):
                self._sql.execute("UPDATE examples SET example = redacted(example)")
                self._sql.execute("DELETE FROM exclusions")
                self._sql.execute("INSERT INTO exclusions VALUES (?)", (dump(exclusions),))
            self._scrub()
        with transaction(self._sql, self._path):
            self._words = words.WordIndex(self._sql, "examples", shown)

    def close(self) -> None:
        with self._lock:
            self._sql.close()

    def add(
        self,
        examples: Iterable[KeptExample],
        read_at: float,
        forgotten_until: Callable[[], Mapping[str, float]],
    ) -> None:
        """An id that comes again names its latest example.

        `forgotten_until` is called under the lock, so `erase` cannot pass before the rows are in.
        """
        rows = [(id, seen_at, dump(self._redact(example))) for id, seen_at, example in examples]
        with self._lock, transaction(self._sql, self._path):
            erased = forgotten_until()
            self._sql.executemany(
                """INSERT INTO examples VALUES (?1, ?2, ?3, ?4, NULL)
                ON CONFLICT (id) DO UPDATE SET seen_at = ?2, example = ?3, read_at = ?4""",
                [(*row, read_at) for row in rows if row[1] > erased.get(row[0], 0)],
            )
            self._words.catch_up(beyond=words.BATCH)

    def with_words(self, wanted: list[str], limit: int) -> list[KeptExample]:
        """The latest that have all of these words."""
        if not wanted:
            return self._select("1 ORDER BY seq DESC LIMIT ?", limit)
        with self._lock, transaction(self._sql, self._path):
            self._words.catch_up()
        found = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT ?"
        return self._select(f"seq IN ({found}) ORDER BY seq DESC", words.matching(wanted), limit)

    def find(self, ids: Sequence[str]) -> list[KeptExample]:
        return self._select("id IN (SELECT value FROM json_each(?))", dump(ids))

    def read_before(self, time: float, limit: int) -> list[KeptExample]:
        """An example of a backlog may be old, but its outcome still needs time to find it."""
        return self._select("read_at < ? ORDER BY read_at, seen_at LIMIT ?", time, limit)

    def count(self) -> int:
        with self._lock:
            return int(column(self._sql, "SELECT count(*) FROM examples")[0])

    def delete(self, examples: Sequence[KeptExample]) -> None:
        query = "DELETE FROM examples WHERE id = ? AND seen_at = ?"
        with self._lock, transaction(self._sql, self._path):
            self._sql.executemany(query, [each[:2] for each in examples])
            self._words.catch_up(beyond=words.BATCH)

    def erase(self, forgotten: Forgotten) -> bool:
        """Leave no trace of the examples that were forgotten. False means "ask again"."""
        query = "DELETE FROM examples WHERE id = ? AND seen_at <= ? RETURNING id, example"
        with self._lock:
            with transaction(self._sql, self._path):
                gone = [
                    row for each in forgotten.orders() for row in self._sql.execute(query, each)
                ]
                forgotten.note_erased((id, load(example)) for id, example in gone)
            return self._scrub()  # one that has expired may be in a free page

    def _scrub(self) -> bool:
        with transaction(self._sql, self._path):
            words.erase_words(self._sql)
        return scrub(self._sql, self._path)

    def _select(self, clause: str, *values: object) -> list[KeptExample]:
        query = f"SELECT id, seen_at, example FROM examples WHERE {clause}"
        with self._lock:
            rows = self._sql.execute(query, values).fetchall()
        return [KeptExample(id, seen_at, load(example)) for id, seen_at, example in rows]
