"""The fine-tuned text encoder as a batch learner, with what it forecast before it learned."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar
from weakref import WeakValueDictionary

import numpy as np

from streamal.learning.arrays import Bools, Floats, Ints
from streamal.learning.features.embeddings import TextEncoder
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.values import fingerprint
from streamal.learning.models.links import ACTIVATIONS

NEVER = -20.0
"""The score of a class that it does not know."""

_in_use = WeakValueDictionary[tuple[str, str | None, bytes], TextEncoder]()


def hashes(values: Iterable[object]) -> Ints:
    return np.frombuffer(b"".join(fingerprint(each)[:8] for each in values), "<i8")


def texts_in(features: FeatureMatrix) -> list[str]:
    """A missing text is a blank, which unlike an empty text is embedded like any other."""
    return [text or " " for text in features.all_texts()]


@dataclass(frozen=True)
class TunedEncoder:
    kind: ClassVar[str] = "tuned_encoder"
    name: str
    prefix: str | None
    weights: bytes = field(repr=False)
    """Safetensors."""
    slopes: Floats
    offsets: Floats
    activation: str

    @cached_property
    def encoder(self) -> TextEncoder:
        """It is slow to load, so copies such as a saved model share it."""
        if (found := _in_use.get(key := (self.name, self.prefix, self.weights))) is None:
            found = _in_use[key] = TextEncoder(self.name, self.prefix, weights=self.weights)
        return found

    def __call__(self, inputs: Floats, features: FeatureMatrix) -> Floats:
        return self.forecast(texts_in(features))

    def forecast(self, texts: Sequence[str]) -> Floats:
        return ACTIVATIONS[self.activation](self.encoder.embed(texts) @ self.slopes + self.offsets)


@dataclass(frozen=True)
class Tuned:
    """The outcome of all rounds of fine-tuning so far. It holds hashes of texts, and no text."""

    member: TunedEncoder
    classes: tuple[str, ...]
    """Those of the outputs."""
    labels: int
    """How many labels it is up to date with."""
    marks: Ints
    """Those of the labels that it may have learned. It is outdated once one of them is gone."""
    learned: Ints
    """The hashes of the texts that it has learned."""
    logged: Ints
    forecasts: Floats
    """The hashes of the latest of those texts, and what the round before said of each."""

    def aligned(self, classes: Sequence[str]) -> "Tuned":
        """Classes that were discovered may come in another order when they are learned again."""
        if tuple(classes[: len(self.classes)]) == self.classes:
            return self
        order = [self.classes.index(each) if each in self.classes else -1 for each in classes]

        def arranged(values: Floats, unknown: float) -> Floats:
            return np.insert(values, values.shape[-1], unknown, axis=-1)[..., order]

        slopes, offsets = arranged(self.member.slopes, 0), arranged(self.member.offsets, NEVER)
        member = replace(self.member, slopes=slopes, offsets=offsets)
        forecasts = arranged(self.forecasts, 0)
        return replace(self, member=member, classes=tuple(classes), forecasts=forecasts)

    def unseen(self, features: FeatureMatrix) -> tuple[Floats, Bools]:
        """Each row's outputs from weights that had not learned its text, and which have any."""
        keys = hashes(texts := texts_in(features))
        places = dict(zip(self.logged.tolist(), range(len(self.logged)), strict=True))
        rows = np.array([places.get(key, -1) for key in keys.tolist()], np.intp)
        outputs = np.zeros((len(keys), len(self.member.offsets)))
        outputs[rows >= 0] = self.forecasts[rows[rows >= 0]]
        is_new = ~np.isin(keys, self.learned)
        outputs[is_new] = self.member.forecast([texts[row] for row in np.flatnonzero(is_new)])
        return outputs, is_new | (rows >= 0)
