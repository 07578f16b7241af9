"""A batch of examples as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, cast

import numpy as np
from scipy.sparse import csr_array, vstack

from streamal.learning.arrays import Floats, Ints
from streamal.messages import Example

Array = TypeVar("Array", bound=np.ndarray[Any, Any])


@dataclass(frozen=True, slots=True)
class FeatureMatrix:
    """One row an example. Nothing is scaled: that is the model's business.

    Within one `Encoder.revision` columns are only ever appended, so a column keeps its place and
    an earlier batch is a later one with its last columns missing.
    """

    examples: Sequence[Example] = ()
    """Empty in a matrix that is `bare` or joined."""
    number_names: tuple[str, ...] = ()
    numbers: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """(rows, numbers). Finite, or NaN where missing."""
    category_names: tuple[str, ...] = ()
    categories: Ints = field(default_factory=lambda: np.empty((0, 0), np.int64))
    """(rows, categories). A hash of the value, the same in every process; 0 where missing."""
    tokens: csr_array | None = None
    """(rows, buckets). Counts of hashed n-grams and tags, if the stream has text or tags."""
    embeddings: Floats | None = None
    """(rows, width). Text fields through the text encoder, if one is set."""
    texts: Sequence[str] | None = None
    """With `fine_tune`: each row's text, as the text encoder reads it."""
    layers: Floats | None = None
    """(rows, width). The means of some of the text encoder's inner layers, in half precision."""

    @classmethod
    def of(
        cls, numbers: Floats, categories: Ints | None = None, tokens: csr_array | None = None
    ) -> "FeatureMatrix":
        """A matrix of arrays alone, with no examples and no names."""
        if categories is None:
            categories = np.empty((len(numbers), 0), np.int64)
        return cls(numbers=numbers, categories=categories, tokens=tokens)

    @classmethod
    def join(cls, parts: Sequence["FeatureMatrix"]) -> "FeatureMatrix":
        """Stack batches, without their examples. What an earlier one lacks counts as missing."""
        parts = [part for part in parts if len(part)]
        if len(parts) < 2:
            return parts[0].bare() if parts else cls()
        numbers, categories, buckets, dimensions = map(
            max, zip(*(part.widths for part in parts), strict=True)
        )
        tokens = [part.tokens_to(buckets) for part in (parts if buckets else ())]
        embeddings = [part.embeddings_to(dimensions) for part in (parts if dimensions else ())]
        has_texts = any(part.texts is not None for part in parts)
        inner = max(part.layer_width for part in parts)
        return cls(
            (),
            max((part.number_names for part in parts), key=len),
            np.concatenate([part.numbers_to(numbers) for part in parts]),
            max((part.category_names for part in parts), key=len),
            np.concatenate([part.categories_to(categories) for part in parts]),
            vstack(tokens, format="csr") if tokens else None,
            np.concatenate(embeddings) if embeddings else None,
            [text for part in parts for text in part.all_texts()] if has_texts else None,
            np.concatenate([part.layers_to(inner) for part in parts]) if inner else None,
        )

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def widths(self) -> tuple[int, int, int, int]:
        """Of the numbers, the categories, the tokens and the embeddings."""
        return (
            self.numbers.shape[1],
            self.categories.shape[1],
            0 if self.tokens is None else self.tokens.shape[1],
            0 if self.embeddings is None else self.embeddings.shape[1],
        )

    def bare(self) -> "FeatureMatrix":
        """Without the examples, which can be large. This is what a model keeps."""
        return FeatureMatrix((), *_COLUMNS(self)) if len(self.examples) else self

    def take(self, rows: Ints | slice) -> "FeatureMatrix":
        chosen = np.arange(len(self))[rows].tolist() if len(self.examples) or self.texts else []
        return FeatureMatrix(
            [self.examples[row] for row in chosen] if len(self.examples) else [],
            self.number_names,
            self.numbers[rows],
            self.category_names,
            self.categories[rows],
            None if self.tokens is None else self.tokens[rows],
            None if self.embeddings is None else self.embeddings[rows],
            None if self.texts is None else [self.texts[row] for row in chosen],
            None if self.layers is None else self.layers[rows],
        )

    @property
    def layer_width(self) -> int:
        return 0 if self.layers is None else self.layers.shape[1]

    def layers_to(self, width: int) -> Floats:
        return np.zeros((len(self), width), np.float16) if self.layers is None else self.layers

    def all_texts(self) -> Sequence[str]:
        return [""] * len(self) if self.texts is None else self.texts

    def numbers_to(self, width: int) -> Floats:
        return _to_width(self.numbers, width, np.nan)

    def categories_to(self, width: int) -> Ints:
        return _to_width(self.categories, width, 0)

    def tokens_to(self, width: int) -> csr_array:
        if self.tokens is None:
            blank: Any = csr_array((len(self), width), dtype=np.float32)
            return cast(csr_array, blank)
        return self.tokens

    def embeddings_to(self, width: int) -> Floats:
        if self.embeddings is None:
            return np.zeros((len(self), width), np.float32)
        return _to_width(self.embeddings, width, 0)


_COLUMNS = attrgetter(*(each.name for each in fields(FeatureMatrix)[1:]))


def _to_width(values: Array, width: int, missing: float) -> Array:
    if values.shape[1] < width:
        wider = np.full_like(values, missing, shape=(len(values), width))
        wider[:, : values.shape[1]] = values
        return cast(Array, wider)
    return cast(Array, values[:, :width])
