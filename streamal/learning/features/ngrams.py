"""Text and tags as counts of hashed tokens, which need no vocabulary and no download."""

import re
import unicodedata
from array import array
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from streamal.learning.arrays import Ints
from streamal.learning.features.kinds import as_list
from streamal.learning.features.paths import folded
from streamal.learning.features.values import Memo, spelling, stable_hash

BUCKETS = 1 << 18
GRAM_SIZE = 3
PAIR_WEIGHT = 0.25
"""Most pairs of words never come again, and at full weight they drown the words."""
_STEPS = 64
"""A token's weight is a whole number of steps, of which so many make 1."""
_IS_WORD = 1 << 31
"""The bit of a hash that tells a whole word from a piece of one."""
_MIXER = np.uint32(0x9E3779B1)

# Chinese does not mark where a word ends, so each of its characters counts as one.
_WORD = re.compile(r"[^\W\u3400-\u9fff]{1,40}|\S")
_DIGIT = re.compile(r"\d")
_TAG_SEPARATOR = re.compile(r"[,;|]")

Columns = list[tuple[str, list[Any]]]


def count_tokens(
    texts: Mapping[str, list[str]], weights: Mapping[str, float], tags: Columns
) -> csr_array:
    """Words, their pieces and pairs of words, each counted by the weight of its text.

    All texts share these, as if they were one. After the first, each also has its words to itself,
    so that a word in a subject can mean something else than in a body.
    """
    parts = [_tags(name, values) for name, values in tags]
    leading = next((name for name, weight in weights.items() if weight == 1), None)
    for name, column in texts.items():
        if weight := weights.get(name):
            hashes, rows = _unpacked(map(_text_hashes, column))
            (places,) = (hashes >= _IS_WORD).nonzero()
            words, owners = hashes[places], rows[places]
            # A text's first word makes a pair with its start.
            pairs = words.copy()
            pairs[1:] += words[:-1] * _MIXER * (owners[1:] == owners[:-1])
            parts.append(_keys(hashes, rows, weight))
            parts.append(_keys(pairs * _MIXER >> 14, owners, weight * PAIR_WEIGHT))
            if name != leading:
                parts.append(_keys(words ^ _salt(name), owners, weight))
    return _counted(parts, texts, tags)


def count_tokens_by_field(texts: Mapping[str, list[str]], tags: Columns) -> csr_array:
    """As the models in files of format 1 have learned them: no pairs, and nothing shared."""
    parts = [_tags(name, values) for name, values in tags]
    for name, column in texts.items():
        hashes, rows = _unpacked(map(_text_hashes, column))
        parts.append(_keys(hashes ^ _salt(name), rows, 1))
    return _counted(parts, texts, tags)


def _salt(name: str) -> int:
    return stable_hash(folded(name))


def _tags(name: str, values: list[Any]) -> Ints:
    hashes, rows = _unpacked(map(_tag_hashes, values))
    return _keys(hashes ^ _salt(name), rows, 1)


def _unpacked(packed: Iterable[bytes]) -> tuple[Any, Ints]:
    """All hashes, and the row of each."""
    parts = list(packed)
    rows = np.arange(len(parts)).repeat(np.array(list(map(len, parts)), np.intp) >> 2)
    return np.frombuffer(b"".join(parts), np.uint32), rows


def _keys(hashes: Any, rows: Ints, weight: float) -> Ints:
    """Each token's row, bucket and weight in one number, so that one sort gathers them."""
    keys: Ints = rows * (BUCKETS << 8)
    keys += (hashes & BUCKETS - 1) << 8 | int(weight * _STEPS)
    return keys


def _counted(parts: list[Ints], texts: Mapping[str, list[str]], tags: Columns) -> csr_array:
    count = len(tags[0][1] if tags else next(iter(texts.values())))
    keys = np.concatenate([[-1], *parts])  # so that the first cell differs from one before it
    keys.sort()
    cells = keys >> 8
    (firsts,) = (cells[1:] != cells[:-1]).nonzero()
    values = np.add.reduceat(keys[1:] & 255, firsts).astype(np.float32) / _STEPS
    cells = cells[1:][firsts]
    starts = cells.searchsorted(np.arange(0, (count + 1) * BUCKETS, BUCKETS)).astype(np.int32)
    return csr_array((values, (cells & BUCKETS - 1).astype(np.int32), starts), (count, BUCKETS))


def _chunk_hashes(chunk: str) -> bytes:
    """Hash the words between two spaces, and their pieces, which match other forms of a word."""
    hashes = array("I")
    for word in _WORD.findall(unicodedata.normalize("NFKC", chunk).casefold()):
        shape = f"<{_DIGIT.sub('0', word)}>"
        pieces = (shape[at : at + GRAM_SIZE] for at in range(len(shape) - GRAM_SIZE + 1))
        hashes.append(stable_hash(word + " ") | _IS_WORD)
        hashes.extend(stable_hash(piece) % _IS_WORD for piece in pieces)
    return hashes.tobytes()


_CHUNKS = Memo(_chunk_hashes, size=20_000)


def _text_hashes(text: str) -> bytes:
    return b"".join(map(_CHUNKS.__getitem__, text.split()))


def _tag_hash(tag: Any) -> bytes:
    text = spelling(tag)
    return array("I", [stable_hash(text)] if text else []).tobytes()


_TAGS = Memo(_tag_hash, size=8192)


def _tag_hashes(value: Any) -> bytes:
    tags = _TAG_SEPARATOR.split(value) if isinstance(value, str) else as_list(value)
    try:
        return b"".join(set(map(_TAGS.__getitem__, tags)))
    except TypeError:  # a list or an object among the tags
        return b"".join(set(map(_tag_hash, tags)))
