"""The classes' names and descriptions as a prior: how alike a text is to each of them."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from streamal.config.learner import LearnerSettings
from streamal.errors import InputError, SettingsError
from streamal.learning.arrays import Floats, Ints
from streamal.learning.features.encoder import Encoder
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.base import Refit
from streamal.learning.models.labels import Labels
from streamal.learning.models.priors.base import Forecast, Forecaster, Prior
from streamal.learning.tasks import Task

EMBEDDING_SHARPNESS, WORD_SHARPNESS = 25.0, 15.0
"""They turn the cosine between a text and a class's centre, or its name's words, into a logit."""
NAME_ROWS, LABEL_ROWS, MEAN_ROWS = 2.0, 6.0, 10.0
"""A name and a label pull on a centre as so many rows would, and the names' mean on the mean."""
SAMPLE_SIZE, RENEWAL, LEAST_NEW_ROWS = 4000, 0.15, 25
"""Centres are placed among so many latest texts, and again when this share or number is new."""
ROUNDS = 5
"""Of soft k-means. With many more, centres stray from their names."""
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[A-Za-z]{2}|[^\W\d\x00-\x7f]")


def class_texts(settings: LearnerSettings, task: Task) -> list[str]:
    """Each class's name as words, with its description. Empty if all are codes, like `1` or `B`."""
    try:
        described = {task.resolve(name): text for name, text in settings.class_descriptions.items()}
    except InputError as error:
        raise SettingsError(f"in class_descriptions: {error}") from None
    texts = []
    for name in task.classes:
        words = _BETWEEN_WORDS.sub(" ", name).strip()
        texts.append(f"{words}: {described[name]}" if described.get(name) else words)
    return texts if len(texts) > 1 and any(map(_WORD.search, texts)) else []


@dataclass(frozen=True)
class ClassCentres(Forecaster):
    """Compares embeddings with one direction for each class, as seen from the mean text."""

    kind: ClassVar[str] = "centres"
    mean: Floats
    centres: Floats
    """(classes, width), each as long as the logit of a text that lies along it."""

    def forecast(self, features: FeatureMatrix) -> Forecast:
        texts = features.embeddings_to(len(self.mean))
        logits = _unit(texts - self.mean) @ self.centres.T
        return Forecast(softmax(logits.astype(np.float64), axis=1), np.asarray(texts.any(axis=1)))


class _Placed(Forecaster):
    """Starts from the names and the labels, and moves to the texts near them by soft k-means.

    Names and texts differ in style, so each are taken from their own mean. Its own forecasts leave
    a row's label out of the centres.
    """

    def __init__(
        self, names: Floats, texts: Floats, labelled: Sequence[tuple[Floats, int]]
    ) -> None:
        mean_name = names.mean(axis=0)
        mean = (texts.sum(axis=0) + MEAN_ROWS * mean_name) / (len(texts) + MEAN_ROWS)
        # Once there are labels, a name also counts as one of them.
        name_rows = NAME_ROWS + LABEL_ROWS * min(len(labelled) / len(names), 1)
        texts, anchors = _unit(texts - mean), name_rows * _unit(names - mean_name)
        self._classes: defaultdict[bytes, list[int]] = defaultdict(list)
        for text, index in labelled:
            anchors[index] += LABEL_ROWS * _unit((text - mean)[None])[0]
            self._classes[text.tobytes()].append(index)
        self._sums = anchors
        for _ in range(ROUNDS):
            shares = softmax(EMBEDDING_SHARPNESS * (texts @ _unit(self._sums).T), axis=1)
            self._sums = shares.T @ texts + anchors
        self.centres = ClassCentres(mean, EMBEDDING_SHARPNESS * _unit(self._sums))

    def forecast(self, features: FeatureMatrix) -> Forecast:
        texts = features.embeddings_to(len(self.centres.mean))
        units = _unit(texts - self.centres.mean)
        logits = (units @ self.centres.centres.T).astype(np.float64)
        pairs = [
            (row, k)
            for row, text in enumerate(texts)
            for k in self._classes.get(text.tobytes(), ())
        ]
        rows, classes = np.array(pairs, np.intp).reshape(-1, 2).T
        others = _unit(self._sums[classes] - LABEL_ROWS * units[rows])
        logits[rows, classes] = EMBEDDING_SHARPNESS * np.einsum("ij,ij->i", units[rows], others)
        return Forecast(softmax(logits, axis=1), np.asarray(texts.any(axis=1)))


@dataclass(frozen=True)
class SharedWords(Forecaster):
    """Compares a text's words and their pieces with those of each class's name."""

    kind: ClassVar[str] = "words"
    buckets: Ints
    """Those of the names' tokens, in order."""
    weights: Floats
    """(buckets, classes)"""

    @classmethod
    def of(cls, names: csr_array) -> "SharedWords":
        """A token counts for less, the more names have it."""
        buckets = np.unique(names.indices)
        has_token = (names[:, buckets].toarray() > 0).astype(np.float32)
        rarity = np.log((len(has_token) + 1) / has_token.sum(axis=0))
        return cls(buckets, WORD_SHARPNESS * _unit(has_token * rarity).T.copy())

    def forecast(self, features: FeatureMatrix) -> Forecast:
        tokens = features.tokens_to(1)
        places = np.searchsorted(self.buckets, tokens.indices).clip(max=len(self.buckets) - 1)
        is_shared = (self.buckets[places] == tokens.indices).astype(np.float32)
        shape = len(features), len(self.buckets)
        sums = csr_array((is_shared, places, tokens.indptr), shape=shape) @ self.weights
        logits = sums / np.sqrt(np.maximum(np.diff(tokens.indptr), 1))[:, None]
        return Forecast(softmax(logits, axis=1), np.asarray(sums.any(axis=1)))


class ClassNamePrior(Prior):
    """Says nothing until the stream has a text field."""

    start = 0.7, 0.7
    least_weight = 0.25
    """Names that mean nothing reach less by chance, and do harm."""

    def __init__(self, texts: list[str], has_text_encoder: bool) -> None:
        self._texts, self._has_text_encoder = texts, has_text_encoder
        self._fields: list[str] = []
        self._forecaster: ClassCentres | SharedWords | None = None
        self._names: Floats | None = None
        self._sample: deque[Floats] = deque(maxlen=SAMPLE_SIZE)
        self._labelled: deque[tuple[Floats, int]] = deque(maxlen=SAMPLE_SIZE)
        self._placed: _Placed | None = None
        self._rows = self._placed_at = 0

    def forecaster(self) -> ClassCentres | SharedWords | None:
        return self._forecaster

    def held_out(self) -> Forecaster | None:
        return self._placed or self._forecaster

    def learn(self, labels: Labels) -> None:
        if self._names is not None:
            texts, classes = labels.features.embeddings_to(self._names.shape[1]), labels.targets
            is_named = (
                (classes >= 0) & (classes < len(self._names)) & texts.any(axis=1, keepdims=True)
            )
            rows = np.nonzero(is_named)[0]
            self._labelled.extend(zip(texts[rows], map(int, classes[is_named]), strict=True))
            self._rows += len(rows)

    def follow(self, encoder: Encoder) -> None:
        if not encoder.layout.has_text or self._names is not None:
            return
        blanks: list[dict[str, str]] = [{}] * len(self._texts)
        table = encoder.read(blanks)
        if (fields := [name for name, _ in table.texts]) == self._fields:
            return
        self._fields = fields
        # An embedding is of all text fields together, but each field has tokens of its own.
        fields = fields[:1] if self._has_text_encoder else fields
        table.texts = [(name, list(self._texts)) for name in fields]
        names = encoder.assemble(blanks, table)
        if self._has_text_encoder:
            others = sum(each.width or 0 for each in encoder.encoded)
            self._names = names.embeddings_to(names.widths[3] - others)
            self._forecaster = _Placed(self._names, self._names[:0], ()).centres
        else:
            self._forecaster = SharedWords.of(names.tokens_to(1))

    def observe(self, features: FeatureMatrix) -> None:
        if self._names is None:
            return
        texts = features.embeddings_to(self._names.shape[1])[-SAMPLE_SIZE:]
        texts = texts[texts.any(axis=1)]
        self._sample.extend(texts)
        self._rows += len(texts)

    def due_refit(self, *, urgent: bool = False) -> Refit | None:
        """Placing the centres is urgent while most of the texts came after the last time."""
        news, texts, names = self._rows - self._placed_at, len(self._sample), self._names
        if names is None or news < max((0.5 if urgent else RENEWAL) * texts, LEAST_NEW_ROWS):
            return None
        self._placed_at = rows = self._rows
        sample, labelled = list(self._sample), list(self._labelled)

        def adopt(placed: _Placed) -> None:
            if rows == self._placed_at:
                self._placed, self._forecaster = placed, placed.centres

        return Refit(
            lambda: _Placed(names, np.reshape(sample, (-1, names.shape[1])), labelled), adopt
        )


def _unit(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return np.asarray(vectors / np.maximum(lengths, 1e-6)[:, None])
