"""SQLite files with a format version. Their cells hold examples, labels and facts as JSON."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from streamal.storage.log.base import StorageError


def explain(error: sqlite3.Error, path: Path) -> StorageError:
    if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return StorageError(
            f"cannot write {path} ({error}); is the disk full? Nothing that was confirmed is "
            "lost: free some space and start again"
        )
    return StorageError(f"cannot use {path}: {error}")


def connect(path: Path, steps: Sequence[str], *, read_only: bool = False) -> sqlite3.Connection:
    """Open or create a file. The caller keeps threads from using the connection at once.

    `steps` lead from each format to the next, starting with an empty file. An earlier format that
    may only be read is brought up to date in a temporary copy.
    """
    try:
        database = _open(f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}")
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found > len(steps):
            database.close()
            raise StorageError(
                f"{path} has format {found}, and this release reads up to {len(steps)}; "
                "upgrade streamal"
            )
        if not read_only:
            database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216"
            )
        elif found < len(steps):
            with closing(database) as original:
                original.backup(database := _open(""))
        if found < len(steps):
            script = "; ".join(steps[found:])
            database.executescript(f"BEGIN; {script}; PRAGMA user_version = {len(steps)}; COMMIT")
    except sqlite3.Error as error:
        raise explain(error, path) from None
    return database


def _open(uri: str) -> sqlite3.Connection:
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)


@contextmanager
def transaction(database: sqlite3.Connection, path: Path) -> Iterator[None]:
    try:
        with database:
            database.execute("BEGIN IMMEDIATE")
            yield
    except sqlite3.OperationalError as error:
        raise explain(error, path) from None


def scrub(database: sqlite3.Connection, path: Path) -> bool:
    """Leave no trace of deleted rows in the file or its write-ahead log.

    Gives False if another process is still reading the old pages.
    """
    try:
        database.execute("VACUUM")
        is_blocked, _, _ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    except sqlite3.OperationalError as error:
        raise explain(error, path) from None
    return not is_blocked


def dump(value: Any) -> str | None:
    return None if value is None else to_json(value, inf_nan_mode="null").decode()


def load(text: str | None) -> Any:
    return None if text is None else from_json(text)


def column(sql: sqlite3.Connection, query: str, *values: object) -> list[Any]:
    return [row[0] for row in sql.execute(query, values)]
