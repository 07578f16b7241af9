"""The state directory, which one process holds at a time."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamal.storage.log.base import Identity, StorageError, may_be_same

LEDGER_FILE = "ledger.sqlite"
LOG_FILE = "log.sqlite"
KEPT_FILE = "examples.sqlite"
EMBEDDED = "embedded:"
"""How the identity of an embedded log starts."""


@contextmanager
def hold(directory: Path) -> Iterator[None]:
    """Lock the directory. The system lets go if the process dies."""
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (directory / "lock").open("w")
    except OSError as error:
        raise StorageError(f"cannot use the state directory {directory}: {error}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StorageError(
                f"another streamal is using {directory}; give each its own --state-dir"
            ) from None
        yield


def refusal(directory: Path, problem: str) -> StorageError:
    """Say how to carry the labels over to a log that does not hold them."""
    return StorageError(
        f"{problem}. Nothing was changed, as {directory} may hold the last copy of the labels. "
        f"If the settings are right, run `streamal export --state-dir {directory} > labels.jsonl`, "
        "start with a new state directory, and run `streamal teach labels.jsonl`"
    )


def check_identity(directory: Path, known: Identity, found: Identity) -> None:
    if known.cluster != found.cluster:
        problem = f"it came from {_name(known)}, not from {_name(found)}"
    elif not all(map(may_be_same, known, found)):
        topic = "queries" if may_be_same(known.labels, found.labels) else "labels"
        problem = (
            f"the {topic} topic that it came from was deleted, recreated or is not the one set"
        )
    else:
        return
    raise refusal(directory, f"the state directory belongs to another log: {problem}")


def _name(identity: Identity) -> str:
    if identity.cluster.startswith(EMBEDDED):
        return f"the embedded log {identity.cluster.removeprefix(EMBEDDED)}"
    return f"the Kafka cluster {identity.cluster}"
