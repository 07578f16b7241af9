"""A model's version, which says which labels and settings it reflects."""

from river.base import Base

from streamal.config.fields import FieldSettings
from streamal.config.learner import LearnerSettings, PriorSettings
from streamal.config.rules import CLASS_RULES
from streamal.learning.features.values import fingerprint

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


def _hash(value: object) -> int:
    return int.from_bytes(fingerprint(value)[:8])


def _described(estimator: object) -> object:
    """River's own text names every parameter. The default text would hold a memory address."""
    if isinstance(estimator, list | tuple):
        return [_described(each) for each in estimator]
    return repr(estimator) if isinstance(estimator, Base) else type(estimator).__qualname__
