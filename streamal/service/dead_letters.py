"""Puts the records that cannot be used on the dead-letter topic."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress

from streamal.errors import InputError
from streamal.service.replica import Replica
from streamal.storage.log import wire
from streamal.storage.log.base import FOLLOWED_AT_ONCE, Record, Topic, UnavailableError

logger = logging.getLogger(__name__)


class DeadLetters:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self.by_cause: Counter[str] = Counter()

    def send(self, refused: Sequence[tuple[Record, InputError]]) -> None:
        limit = self._replica.log.max_bytes(Topic.DEAD_LETTERS)
        letters = [
            wire.dead_letter(each, self._value(each), error, limit) for each, error in refused
        ]
        self._replica.send(Topic.DEAD_LETTERS, letters)
        self.by_cause = self.by_cause + Counter(error.cause for _, error in refused)
        record, error = refused[0]
        origin = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        logger.warning(
            "dead-lettered %d, the first because: %s",
            len(refused),
            error,
            extra={"facts": origin | {"cause": error.cause}},
        )

    def send_labels(self, mark: int) -> int:
        """Send the refused labels from offset `mark` on, and give the new mark.

        Every replica refuses the same ones, so only one replica does this. The ledger holds no
        refused bytes: they are read from the topic again.
        """
        replica = self._replica
        read = replica.offsets[Topic.LABELS]
        errors = replica.engine.read(
            lambda join: join.ledger.history.refusals(mark, FOLLOWED_AT_ONCE)
        )
        if not errors:
            return max(read, mark)
        refused: list[tuple[Record, InputError]] = []
        last = max(errors)
        deadline = time.monotonic() + replica.settings.broker_timeout
        with closing(replica.log.follow({Topic.LABELS: min(errors)})) as reader:
            while not refused and reader.position(Topic.LABELS) <= last:
                if time.monotonic() > deadline:
                    raise UnavailableError("cannot read the refused labels again")
                records = reader.poll(0.5).get(Topic.LABELS, ())
                refused = [(each, errors[each.offset]) for each in records if each.offset in errors]
            mark = min(reader.position(Topic.LABELS), last + 1)
        if refused:
            self.send(refused)
        return mark

    def _value(self, record: Record) -> bytes | None:
        """A record that could not be read may hold an excluded field anywhere, and is withheld.

        A label's example is never copied, as `forget` could not reach it here.
        """
        settings = self._replica.settings
        is_label = record.topic == settings.labels_topic
        if not (settings.exclude_fields or settings.include_fields):
            return wire.without_example(record) if is_label else record.value or b""
        with suppress(InputError):
            if is_label:
                label = wire.read_label(record)
                return label.model_dump_json(exclude_defaults=True, exclude={"example"}).encode()
        return None
