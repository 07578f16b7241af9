"""The latest unlabeled examples, from which a restart learns what the stream looks like."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from streamal.inputs.records import Decoder
from streamal.inputs.registry import RegistryUnavailable
from streamal.learning.tutor import RECENT, recent_rows
from streamal.messages import Example
from streamal.service.replica import Replica
from streamal.storage.log import UnavailableError

MOST_BYTES = 8 * 2**20
SAVE_SECONDS = 30


class RecentSample:
    """Keeps each example's id, which need not be one of its fields, so that `forget` finds it."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._rows: deque[tuple[str | None, Example]] = deque(maxlen=RECENT)
        self._is_saved, self._saved_rows, self._saved_at = True, 0, time.monotonic()

    @property
    def is_due(self) -> bool:
        has_doubled = len(self._rows) > 2 * self._saved_rows
        return has_doubled or time.monotonic() > self._saved_at + SAVE_SECONDS

    def add(
        self, ids: Sequence[str | None], examples: Sequence[Example], size: int, is_backlog: bool
    ) -> None:
        """`size` is about that of each, as JSON."""
        rows = recent_rows(len(self._rows), is_backlog)
        self._rows.extend(zip(ids[rows], examples[rows], strict=True))
        if len(self._rows) * size > MOST_BYTES:
            kept = islice(self._rows, len(self._rows) - MOST_BYTES // size, None)
            self._rows = deque(kept, maxlen=RECENT)
        self._is_saved = False

    def load(self) -> list[Example]:
        """From the ledger or, on a new replica, from the end of the examples topic."""
        replica = self._replica
        with replica.lock:
            self._rows.extend(replica.ledger.recent())
            has_labels = replica.ledger.counts().labels > 0
        if has_labels and not self._rows:
            with suppress(UnavailableError, RegistryUnavailable):  # only a head start is lost
                records = replica.log.latest_examples(RECENT)
                decoded = Decoder(replica.settings).decode(records)
                self._rows.extend(zip(decoded.ids, decoded.examples, strict=True))
        with replica.lock:
            return [example for _, example in self._storable()]

    def save(self) -> None:
        if not self._is_saved:
            with self._replica.lock, self._replica.ledger.transaction():
                self._replica.ledger.set_recent(self._storable())
        self._is_saved, self._saved_rows, self._saved_at = True, len(self._rows), time.monotonic()

    def _storable(self) -> list[tuple[str | None, Example]]:
        journal, redact = self._replica.join.journal, self._replica.learner.encoder.redact
        return [
            (id, redact(example))
            for id, example in self._rows
            if id is None or journal.forgetting(id) is None
        ]
