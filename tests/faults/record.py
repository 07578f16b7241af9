"""What was confirmed to the test, kept apart from anything that the service says."""

import threading
from collections import defaultdict


class Violation(AssertionError):
    """The service broke a promise."""


def require(condition: object, broken_promise: str) -> None:
    if not condition:
        raise Violation(broken_promise)


def require_none(culprits: set, what: str) -> None:
    require(not culprits, f"{len(culprits)} {what}, such as {sorted(culprits)[:5]}")


class Record:
    def __init__(self) -> None:
        self.examples: set[str] = set()
        self.broken: set[bytes] = set()
        self.answers = 0
        self._confirmed: dict[str, str | None] = {}
        # A send that failed may land all the same, even after a later one.
        self._in_doubt: dict[str, list[str | None]] = defaultdict(list)
        self._lock = threading.Lock()

    def sending(self, label: dict) -> None:
        with self._lock:
            self._in_doubt[label["id"]].append(label["label"])

    def confirm(self, label: dict) -> None:
        with self._lock:
            self._in_doubt[label["id"]].remove(label["label"])
            self._confirmed[label["id"]] = label["label"]
            self.answers += 1

    def surely_labelled(self) -> set[str]:
        with self._lock:
            return {id for id in self._confirmed if None not in self._possible(id)}

    def check_labels(self, exported: list[dict]) -> None:
        found = {row["id"]: row["label"] for row in exported}
        require(len(found) == len(exported), "an id was exported twice")
        with self._lock:
            wrong = {
                id for id in {*found, *self._confirmed} if found.get(id) not in self._possible(id)
            }
        require_none(wrong - found.keys(), "confirmed labels were lost")
        require_none(wrong, "labels are not the last that was confirmed")

    def _possible(self, id: str) -> list[str | None]:
        return [self._confirmed.get(id), *self._in_doubt[id]]
