"""The ids and times of the examples in a poll of the examples topic."""

from collections.abc import Sequence
from zlib import crc32

from streamal.inputs.records import Decoded
from streamal.storage.log.base import Record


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
