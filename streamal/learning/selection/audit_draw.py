"""The random draw that picks audit items."""

import zlib
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from streamal.learning.arrays import Floats


class AuditDraw:
    """Gives each id a number from 0 to 1 that is the same on every replica and every replay."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng([seed, 1])
        self._salt = int(self._rng.integers(2**32))

    def __call__(self, ids: Sequence[str | None]) -> Floats:
        if not all(ids):
            return self._rng.random(len(ids))
        encoded = map(str.encode, cast(Sequence[str], ids))
        sums = map(zlib.crc32, encoded)
        # An array costs more than it saves for one id.
        hashes: Any = next(sums) if len(ids) == 1 else np.fromiter(sums, np.uint32, len(ids))
        hashes ^= self._salt
        for multiplier in (0x85EBCA6B, 0xC2B2AE35):  # a CRC alone keeps the pattern of serial ids
            hashes = (hashes ^ (hashes >> 15)) * multiplier & 0xFFFFFFFF
        return np.array(hashes / 2.0**32, ndmin=1)
