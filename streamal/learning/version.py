"""Which labels and settings a model reflects, in forms that hold no id, example or label."""

from array import array

import numpy as np
from river.base import Base

from streamal.config.fields import FieldSettings
from streamal.config.learner import LearnerSettings, PriorSettings
from streamal.config.rules import CLASS_RULES
from streamal.learning.arrays import Bools
from streamal.learning.features.values import fingerprint
from streamal.learning.labels.items import Item

BITS_A_HASH = 64
"""One item in this many passes for learned by chance, so the bits can confirm nobody's item."""
_DIGEST = 10**9
_MODEL_SETTINGS = {
    *FieldSettings.model_fields,
    *PriorSettings.model_fields,
    *CLASS_RULES,
    *("class_of_interest", "costs", "model", "model_params", "seed"),
}


class ModelVersion:
    """The number of labels, followed by nine digits of a hash of them and of the settings.

    Hashes are added up, so the order in which the labels came makes no difference.
    """

    def __init__(self, settings: LearnerSettings, estimator: object) -> None:
        self.labels = 0
        self._sum = _hash((settings.model_dump(include=_MODEL_SETTINGS), _described(estimator)))

    def __int__(self) -> int:
        return self.labels * _DIGEST + self._sum % _DIGEST

    def add(self, label: object) -> None:
        """`label` is all that tells one label from another."""
        self.labels += 1
        self._sum += _hash(label)

    def remove(self, label: object) -> None:
        """Undo the `add` of an equal `label`."""
        self.labels -= 1
        self._sum -= _hash(label)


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
    return _hash(item.id) >> 32, _hash(item.example or {}) >> 32


def _hash(value: object) -> int:
    return int.from_bytes(fingerprint(value)[:8])


def _described(estimator: object) -> object:
    """River's own text names every parameter. The default text would hold a memory address."""
    if isinstance(estimator, list | tuple):
        return [_described(each) for each in estimator]
    return repr(estimator) if isinstance(estimator, Base) else type(estimator).__qualname__
