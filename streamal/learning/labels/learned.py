"""Which items a model has learned, in a form that holds no id, example or label."""

import hashlib
from array import array

import numpy as np

from streamal.learning.arrays import Bools
from streamal.learning.labels.ids import content_hash
from streamal.learning.labels.items import Item

BITS_A_HASH = 64
"""One item in this many passes for learned by chance, so the bits can confirm nobody's item."""


class Learned:
    """Collects hashes, for a Bloom filter with one bit for each id and one for each example."""

    def __init__(self) -> None:
        self._hashes = array("L")

    def add(self, item: Item) -> None:
        self._hashes.extend(_hashes(item))

    def bits(self) -> Bools:
        bits = np.zeros(BITS_A_HASH * (len(self._hashes) + 1), bool)
        bits[np.array(self._hashes, np.int64) % len(bits)] = True
        return bits


def is_learned(bits: Bools, item: Item) -> bool:
    """A file may be taught again under other ids, but a stream's repeats are new examples."""
    by_id, by_content = (bool(bits[each % len(bits)]) for each in _hashes(item))
    return by_id or (by_content and item.query is None and not item.is_sampled)


def _hashes(item: Item) -> tuple[int, int]:
    of_id = hashlib.blake2b(item.id.encode(errors="replace"), digest_size=4).digest()
    return int.from_bytes(of_id), int(content_hash(item.example or {})[:8], 16)
