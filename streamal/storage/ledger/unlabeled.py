"""The unlabeled examples that a restart goes on from: the recent window, and the candidates."""

from typing import NamedTuple

from streamal.messages import Example
from streamal.storage.database import dump, load
from streamal.storage.ledger.store import Ledger
from streamal.storage.log.wire import Redact


class Unlabeled(NamedTuple):
    recent: list[tuple[str | None, Example]]
    candidates: list[tuple[str | None, Example, float]]
    """Each with the time when it happened."""


def read(ledger: Ledger) -> Unlabeled:
    recent = ledger.sql.execute("SELECT id, example FROM recent ORDER BY place").fetchall()
    candidates = ledger.sql.execute("SELECT id, example, seen_at FROM candidates").fetchall()
    return Unlabeled(
        [(id, load(example)) for id, example in recent],
        [(id, load(example), seen_at) for id, example, seen_at in candidates],
    )


def write(ledger: Ledger, unlabeled: Unlabeled) -> None:
    ledger.sql.execute("DELETE FROM recent")
    ledger.sql.execute("DELETE FROM candidates")
    ledger.sql.executemany(
        "INSERT INTO recent (id, example) VALUES (?, ?)",
        [(id, dump(example)) for id, example in unlabeled.recent],
    )
    ledger.sql.executemany(
        "INSERT INTO candidates VALUES (?, ?, ?)",
        [(id, dump(example), seen_at) for id, example, seen_at in unlabeled.candidates],
    )


def forget(ledger: Ledger, id: str) -> None:
    for table in ("recent", "candidates"):
        ledger.sql.execute(f"DELETE FROM {table} WHERE id = ?", (id,))


def storable(ledger: Ledger, unlabeled: Unlabeled, redact: Redact) -> Unlabeled:
    """Without excluded fields, and without the examples of any id that was forgotten."""
    forgotten = ledger.forgotten.among([row[0] for rows in unlabeled for row in rows])
    return Unlabeled(
        [(id, redact(example)) for id, example in unlabeled.recent if id not in forgotten],
        [(id, redact(each), at) for id, each, at in unlabeled.candidates if id not in forgotten],
    )
