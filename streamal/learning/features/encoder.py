"""Turns examples into features, by a reading of the fields that never changes."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, Field

from streamal.config.fields import FieldSettings
from streamal.errors import SettingsError
from streamal.learning.arrays import Floats, State
from streamal.learning.features.embeddings import TextEncoder
from streamal.learning.features.field_encoders import MAX_WIDTH, FieldEncoder
from streamal.learning.features.kinds import as_list
from streamal.learning.features.layout import Layout, Table
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.ngrams import count_tokens, count_tokens_by_field
from streamal.learning.features.packed import Packed
from streamal.learning.features.paths import find_key, value_at
from streamal.learning.features.roles import Role, Roles
from streamal.learning.features.text_weights import Texts, Weights, texts_of
from streamal.learning.features.texts import MAX_CHARACTERS
from streamal.learning.features.values import fingerprint, spelling
from streamal.learning.frames import id_texts
from streamal.messages import Example


class _Saved(BaseModel, extra="forbid"):
    """Part of the format of model files, which later releases must open."""

    revision: int
    layout: State
    bookkeeping: list[str]
    encoded: list[tuple[str, Annotated[int, Field(ge=1, le=MAX_WIDTH)]]] = []
    """The fields whose vectors follow the text's in the embeddings, with their widths."""
    text_weights: dict[str, Annotated[float, Field(ge=0, le=1)]] | None = None
    """None in format 1, whose models know each text as it stood, up to its limit."""


class Encoder:
    """An immutable value, which threads may share. `SchemaInference` makes one after another.

    A new one knows no fields, and so gives no columns.
    """

    def __init__(
        self, settings: FieldSettings, roles: Roles | None = None, *, is_format_1: bool = False
    ) -> None:
        self._is_format_1 = is_format_1
        self.text_weights: Weights = {}
        self._id_field, self._keeps_texts = settings.id_field, settings.fine_tune
        self._roles = roles or Roles(settings)
        name = settings.text_encoder
        self.text_encoder = (
            TextEncoder(name, settings.text_prefix, not is_format_1) if name else None
        )
        for field in settings.field_encoders:
            if (role := self._roles.role_by_settings(field)) is not Role.ENCODED:
                raise SettingsError(f"{field} is in field_encoders, but is also {role.value}")
        self.field_encoders = [FieldEncoder(*each) for each in settings.field_encoders.items()]
        self.encoded: tuple[FieldEncoder, ...] = ()
        """Those that have columns, which they get once their width is known."""
        self._bookkeeping: tuple[str, ...] = ()
        self.layout = Layout()
        self.revision = 0
        """Of two encoders with one revision, the later only has more columns at the end."""

    def successor(self, layout: Layout, revision: int, bookkeeping: Iterable[str]) -> Self:
        """An encoder with other columns. The `bookkeeping` fields are no part of an identity."""
        other = copy.copy(self)
        other.layout, other.revision, other._bookkeeping = layout, revision, tuple(bookkeeping)
        return other

    def with_encoded(self, encoded: Iterable[FieldEncoder], revision: int) -> Self:
        other = copy.copy(self)
        other.encoded, other.revision = tuple(encoded), revision
        return other

    def with_text_weights(self, weights: Weights, revision: int) -> Self:
        other = copy.copy(self)
        other.text_weights, other.revision = weights, revision
        return other

    def export(self) -> State:
        """All that `restore` needs beside the settings. It holds names of fields, and no values."""
        return {
            "revision": self.revision,
            "layout": self.layout.export(),
            "bookkeeping": list(self._bookkeeping),
            "encoded": [[each.field, each.width] for each in self.encoded],
            "text_weights": None if self._is_format_1 else dict(self.text_weights),
        }

    @classmethod
    def restore(
        cls, settings: FieldSettings, state: State, field_encoders: Mapping[str, str] | None = None
    ) -> Self:
        """Raises ValueError if the state is damaged.

        Settings may come from a file, which must not run code, so only the `field_encoders` that
        the caller gives are imported.
        """
        saved, given = _Saved.model_validate(state), field_encoders or {}
        if missing := [field for field, _ in saved.encoded if field not in given]:
            raise SettingsError(
                f"it needs your function for {', '.join(missing)}: name it in field_encoders"
            )
        needed = {field: given[field] for field, _ in saved.encoded}
        settings = settings.model_copy(update={"field_encoders": needed})
        encoder = cls(settings, is_format_1=saved.text_weights is None)
        encoder.text_weights = saved.text_weights or {}
        for each, (_, width) in zip(encoder.field_encoders, saved.encoded, strict=True):
            each.width = width
        encoder = encoder.with_encoded(encoder.field_encoders, saved.revision)
        return encoder.successor(Layout.restore(saved.layout), saved.revision, saved.bookkeeping)

    def encode(
        self, examples: Sequence[Example], embeddings: Floats | None = None
    ) -> FeatureMatrix:
        """Given the rows' `embeddings`, it runs no text encoder and no field's encoder."""
        return self.assemble(examples, self.read(examples), embeddings)

    def text_keys(self, examples: Sequence[Example]) -> list[bytes] | None:
        """Rows with equal keys have equal embeddings. None if nothing is embedded."""
        if not self._embedding_width:
            return None
        columns: list[list[Any]] = []
        if self.text_encoder:
            columns.append([self.text_encoder.key(text).hex() for text in self.texts(examples)])
        columns += [self.values(each.field, examples) for each in self.encoded]
        functions = [(each.path, each.width) for each in self.encoded]
        return [fingerprint((functions, parts)) for parts in zip(*columns, strict=True)]

    def texts(self, examples: Sequence[Example]) -> list[str]:
        """What the text encoder is given."""
        return self._joined(self._texts(self.read(examples)), len(examples))

    def embed(self, examples: Sequence[Example]) -> Floats | None:
        """The embeddings alone. None if nothing is embedded.

        They are remembered for a while, so that whoever encodes these rows next need not wait.
        """
        for each in self.field_encoders:
            if each not in self.encoded:
                each.embed(self.values(each.field, examples))
        return self._embeddings(examples) if self._embedding_width else None

    def values(self, field: str, examples: Sequence[Example]) -> list[Any]:
        """What a field's encoder is given."""
        return [value_at(self._roles.redact(example), field) for example in examples]

    def packed(self) -> Packed:
        """An empty batch that is read into columns while it is filled."""
        return Packed(self.layout)

    def read(self, examples: Sequence[Example]) -> Table:
        """The first half of `encode`, which is cheap and shows whether a field is unfamiliar."""
        layout = self.layout
        return examples.table(layout) if isinstance(examples, Packed) else layout.read(examples)

    def assemble(
        self, examples: Sequence[Example], table: Table, embeddings: Floats | None = None
    ) -> FeatureMatrix:
        """The second half of `encode`."""
        texts, tokens = self._texts(table), None
        if self._is_format_1 and (texts or table.tags):
            tokens = count_tokens_by_field(texts, table.tags)
        elif texts or table.tags:
            tokens = count_tokens(texts, self.text_weights, table.tags)
        if not (width := self._embedding_width):
            embeddings = None
        elif embeddings is None:
            embeddings = self._embeddings(examples, texts)
        elif embeddings.shape != (shape := (len(examples), width)):
            raise ValueError(f"expected embeddings of shape {shape}, not {embeddings.shape}")
        layers = None
        if embeddings is not None and (inner := self._inner_width):
            embeddings, layers = embeddings[:, :-inner].copy(), embeddings[:, -inner:].astype("f2")
        return FeatureMatrix(
            examples,
            self.layout.number_names,
            table.numbers,
            self.layout.category_names,
            table.categories,
            tokens,
            embeddings,
            self._joined(texts, len(examples)) if self._keeps_texts else None,
            layers,
        )

    def ids(self, examples: Sequence[Example]) -> list[str | None]:
        """Each example's id as text, or None where it has none."""
        path = self._id_field
        try:
            ids = list(map(itemgetter(path), examples))
        except KeyError:
            outer = path.partition(".")[0]
            keys = dict.fromkeys(set().union(*examples))
            if find_key(keys, path) is None and find_key(keys, outer) is None:
                return [None] * len(examples)
            ids = [value_at(example, path) for example in examples]
        return id_texts(ids)

    def flatten(self, example: Example) -> dict[str, Any]:
        """The fields as they are, by dotted name, for a model that does its own encoding."""
        return self._roles.flatten(example)

    def identity(self, example: Example) -> Hashable:
        """Equal for copies of an example that differ only in ids, counters or timestamps."""
        content = self._roles.flatten(example)
        for name in self._bookkeeping:
            content.pop(name, None)
        for each in self.field_encoders:
            content[each.field] = value_at(example, each.field)
        return fingerprint(content or example)

    def redact(self, example: Example) -> Example:
        """Drop the label and the excluded fields. Gives the same dict if it has none."""
        return self._roles.redact(example)

    @property
    def _embedding_width(self) -> int:
        """A text's columns come first, and are there before any text if others follow them.

        Its inner layers come last.
        """
        text = self.text_encoder.width + self._inner_width if self.text_encoder else 0
        others = sum(each.width or 0 for each in self.encoded)
        return text + others if others or self.layout.has_text else 0

    @property
    def _inner_width(self) -> int:
        return self.text_encoder.inner_width if self.text_encoder else 0

    def _embeddings(self, examples: Sequence[Example], texts: Texts | None = None) -> Floats:
        parts = [each.embed(self.values(each.field, examples)) for each in self.encoded]
        if self.text_encoder:
            texts = self._texts(self.read(examples)) if texts is None else texts
            vectors = self.text_encoder.embed_with_layers(self._joined(texts, len(examples)))
            own, inner = np.split(vectors, [self.text_encoder.width], axis=1)
            parts = [own, *parts, inner]
        return np.concatenate(parts, axis=1)

    def _texts(self, table: Table) -> Texts:
        if not self._is_format_1:
            return texts_of(table.texts)
        columns = sorted(table.texts, key=itemgetter(0))
        return {name: list(map(_as_in_format_1, values)) for name, values in columns}

    def _joined(self, texts: Texts, count: int) -> list[str]:
        """Each row's texts of full weight as one text, or its others if it has none of those."""
        if self._is_format_1 and texts:
            return ["\n".join(parts).strip() for parts in zip(*texts.values(), strict=True)]
        full = [each for name, each in texts.items() if self.text_weights.get(name) == 1]

        def join(columns: Iterable[list[str]], row: int) -> str:
            return "\n".join(column[row] for column in columns if column[row]).strip()

        return [join(full, row) or join(texts.values(), row) for row in range(count)]


def _as_in_format_1(value: Any) -> str:
    text = value if isinstance(value, str) else " ".join(map(spelling, as_list(value)))
    return text[:MAX_CHARACTERS]
