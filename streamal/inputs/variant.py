"""Parquet's Variant encoding, in which Confluent's Protobuf carries JSON of any shape."""

import struct
from itertools import pairwise
from typing import Any
from uuid import UUID

from streamal.inputs.connect import TIMES
from streamal.inputs.documents import too_deep
from streamal.learning.features.roles import MAX_DEPTH

MOST_GROWTH = 100
"""Objects share the text of their keys, so a few bytes could stand for JSON of any size."""
_PRIMITIVE, _SHORT_STRING, _OBJECT = range(3)
_NUMBERS = {3: "<b", 4: "<h", 5: "<i", 6: "<q", 7: "<d", 14: "<f"}
_DECIMAL_SIZES = {8: 4, 9: 8, 10: 16}
_TIMES = {11: "Date", 17: "MicroTime"} | dict.fromkeys((12, 13), "MicroTimestamp")
_TIMES |= dict.fromkeys((18, 19), "NanoTimestamp")
_WITHOUT_ZONE = (13, 19)


def read_variant(metadata: bytes, value: bytes) -> Any:
    size = (metadata[0] >> 6) + 1
    (count,), start = _integers(metadata, 1, size, 1)
    offsets, start = _integers(metadata, start, size, count + 1)
    if offsets != sorted(offsets):
        raise ValueError("the names in a variant overlap")
    names = [metadata[start + low : start + high].decode() for low, high in pairwise(offsets)]
    room = MOST_GROWTH * (len(metadata) + len(value))

    def read(data: bytes, depth: int) -> Any:
        nonlocal room
        kind, header = data[0] & 3, data[0] >> 2
        if kind == _PRIMITIVE:
            return _primitive(header, data[1:])
        if kind == _SHORT_STRING:
            return data[1 : 1 + header].decode()
        if depth >= MAX_DEPTH:
            raise too_deep()
        is_object = kind == _OBJECT
        (count,), at = _integers(data, 1, 4 if header & (16 if is_object else 4) else 1, 1)
        ids, at = _integers(data, at, (header >> 2 & 3) + 1, count if is_object else 0)
        starts, at = _integers(data, at, (header & 3) + 1, count + 1)
        # An object's values may lie in any order, and each ends where another starts.
        ends = dict(pairwise(sorted(starts)))
        room -= sum(len(names[id]) for id in ids)
        if room < 0 or len(ends) < count:
            raise ValueError("the parts of a variant repeat")
        items = [read(data[at + low : at + ends[low]], depth + 1) for low in starts[:-1]]
        return dict(zip(map(names.__getitem__, ids), items, strict=True)) if is_object else items

    return read(value, 0)


def _integers(data: bytes, at: int, size: int, count: int) -> tuple[list[int], int]:
    """Some whole numbers of `size` bytes each, and where they end."""
    if (end := at + size * count) > len(data):
        raise ValueError("a variant is cut short")
    return [int.from_bytes(data[i : i + size], "little") for i in range(at, end, size)], end


def _primitive(kind: int, data: bytes) -> Any:
    if kind in _NUMBERS:
        return struct.unpack_from(_NUMBERS[kind], data)[0]
    if kind in _DECIMAL_SIZES:
        return int.from_bytes(data[1 : 1 + _DECIMAL_SIZES[kind]], "little", signed=True) / (
            10 ** data[0]
        )
    if kind in _TIMES:
        text = TIMES[_TIMES[kind]](struct.unpack_from("<i" if kind == 11 else "<q", data)[0])
        return text.removesuffix("Z") if text and kind in _WITHOUT_ZONE else text
    if kind in (15, 16):
        content = data[4 : 4 + int.from_bytes(data[:4], "little")]
        return content.decode() if kind == 16 else content
    return str(UUID(bytes=data[:16])) if kind == 20 else (None, True, False)[kind]
