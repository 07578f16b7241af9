"""Turns what people and programs hand in into records, refusing by name what cannot be used.

The examples that are read from such records get their ids and times here too.
"""

from collections.abc import Sequence
from typing import Any, Self
from zlib import crc32

from pydantic import BaseModel, Field

from streamal.errors import InputError
from streamal.inputs.documents import check_size
from streamal.inputs.records import Decoded
from streamal.storage.log import wire
from streamal.storage.log.base import Outgoing, Record

UNMATCHED_NOTE = (
    "a label for an id that was never asked about teaches nothing, unless it brings its example or "
    "the setting keep_examples has kept that"
)


class Refusal(BaseModel):
    index: int = Field(description="The message's place in the list, from 0")
    cause: str
    message: str

    @classmethod
    def of(cls, index: int, error: InputError) -> Self:
        return cls(index=index, cause=error.cause, message=str(error))


class Receipt(BaseModel):
    accepted: int = Field(description="The messages that were not refused")
    refused: list[Refusal] = []
    overruled: int = Field(0, description="Accepted labels over which another answer stands")
    unmatched: int = Field(0, description="Accepted labels for ids that were never asked about")
    pending: int = Field(0, description="The same, but whose examples another replica may keep")
    forgotten: int = Field(0, description="Accepted labels that were dropped, for erased items")

    def __add__(self, later: "Receipt") -> "Receipt":
        """The receipt for both lists. The later one's places must already count from the first."""
        return Receipt(**{name: value + getattr(later, name) for name, value in self})

    def as_reply(self) -> dict[str, Any]:
        """Without the counts that are 0."""
        reply = {"accepted": self.accepted, "refused": []} | self.model_dump(exclude_defaults=True)
        return reply | ({"note": UNMATCHED_NOTE} if self.unmatched else {})


def example_records(
    decoded: Decoded, redact: wire.Redact, max_record_bytes: int, max_bytes: int
) -> tuple[list[Outgoing], Receipt]:
    """Excluded fields are dropped here, before anything is published."""
    records, errors = [], dict(decoded.refused)
    for index, id, example in zip(decoded.positions, decoded.ids, decoded.examples, strict=True):
        try:
            record = wire.example_record(id, redact(example))
            check_size(len(record[1] or b""), max_record_bytes)
            records.append(within_limit(record, max_bytes))
        except InputError as error:
            errors.setdefault(index, error)
    refused = [Refusal.of(index, errors[index]) for index in sorted(errors)]
    return records, Receipt(accepted=len(records), refused=refused)


def within_limit(record: Outgoing, max_bytes: int) -> Outgoing:
    if wire.size(record) > max_bytes:
        raise InputError(f"larger than the topic allows ({max_bytes:,} bytes)", "too_large")
    return record


def example_ids(decoded: Decoded, records: Sequence[Record]) -> list[str | None]:
    """An example without an id is named by its place and content, the same on every reading."""
    ids = decoded.ids
    if None in ids:
        last, first_row = -1, 0
        for row, position in enumerate(decoded.positions):
            if position != last:
                last, first_row = position, row
            if ids[row] is None:
                record = records[position]
                item = f".{row - first_row}" if row > first_row else ""
                ids[row] = (
                    f"{record.partition}-{record.offset}{item}-{crc32(record.value or b''):08x}"
                )
    return ids


def example_times(decoded: Decoded, records: Sequence[Record], now: float) -> list[float]:
    times = [records[position].timestamp / 1000 for position in decoded.positions]
    return (
        times
        if min(times) > 0 and max(times) <= now
        else [at if 0 < at < now else now for at in times]
    )
