"""From a topic's records, or a request's body, to examples and their ids."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, repeat
from operator import contains
from typing import Any, Protocol, TypeVar

import orjson

from streamal.config.fields import InputSettings
from streamal.errors import InputError
from streamal.inputs import documents
from streamal.inputs.connect import decimal, with_own_scales
from streamal.inputs.documents import bytes_as_id, checked_id, is_simple
from streamal.inputs.envelopes import (
    ENVELOPE_KEYS,
    GONE,
    Opened,
    open_envelopes,
    plain_key,
    without_unavailable,
)
from streamal.inputs.registry import Registry, split_frame
from streamal.learning.features.packed import Packed
from streamal.learning.features.paths import locate, value_at
from streamal.learning.features.schema import MAX_FIELDS
from streamal.messages import MAX_ID_LENGTH, Example

CAUSES = (
    "not_json",
    "not_an_object",
    "no_payload",
    "bad_id",
    "too_large",
    "too_deep",
    "too_many_fields",
    "too_many_examples",
    "unknown_schema",
    "avro",
    "protobuf",
)
"""Every `cause` that a record can be refused for."""
PLAIN = ("streamal-plain", b"1")
"""The header of a record that is already decoded: its value is one example, and its key the id."""
MAX_EXAMPLES = 10_000
"""In one record."""
MAX_REQUEST_EXAMPLES = 200_000
PACKED_AT_ONCE = 256

_SHORTEST_FIELD = len('"":0,')
_NEEDS_FRAMING = "Protobuf and Avro can only be read in a Schema Registry's framing"

Item = TypeVar("Item")


class Record(Protocol):
    @property
    def value(self) -> bytes | None: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def headers(self) -> Sequence[tuple[str, bytes | None]] | None: ...


@dataclass(slots=True)
class Decoded:
    """The first three lists have one entry an example."""

    examples: list[Example] = field(default_factory=list)
    ids: list[str | None] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    """The index of the record that each came from. A record may hold several."""
    refused: list[tuple[int, InputError]] = field(default_factory=list)
    """At most one entry a record. A list's good items are taken even if another is refused."""
    skipped: int = 0
    """Tombstones and deletes."""

    def add(self, example: Example, id: str | None, position: int) -> None:
        self.examples.append(example)
        self.ids.append(id)
        self.positions.append(position)


class Decoder:
    def __init__(self, settings: InputSettings) -> None:
        self._settings = settings
        self._registry = Registry(settings)
        self._id_place, _, self._id_header = settings.id_from.partition(":")

    def decode(self, records: Sequence[Record], packed: Packed | None = None) -> Decoded:
        """Decode a poll. Raises only RegistryUnavailable, after which the poll can be retried.

        Given `packed`, the examples go there instead.
        """
        decoded = Decoded()
        self._registry.forget_unknown()
        for start in range(0, len(records), PACKED_AT_ONCE):
            part = records[start : start + PACKED_AT_ONCE]
            values: list[Any] = [record.value for record in part]
            # One record shows cheaply that a topic has envelopes or schemas.
            if bare := self._bare(part[:1], values[:1]) and self._bare(part, values):
                decoded.examples += bare[0]
                decoded.ids += bare[1]
                decoded.positions += range(start, start + len(part))
            else:
                self._decode_each(decoded, part, start)
            if packed is not None:
                packed.add(decoded.examples, values if bare else decoded.examples)
                decoded.examples.clear()
        return decoded

    def _bare(
        self, records: Sequence[Record], values: list[bytes]
    ) -> tuple[list[Example], list[str | None]] | None:
        """The examples and their ids, if each value is one object that needs no further reading.

        That is the common case, so its loops run in C.
        """
        settings = self._settings
        small = min(settings.max_record_bytes, MAX_FIELDS * _SHORTEST_FIELD)
        if not all(values) or max(map(len, values)) > small or not all(map(is_simple, values)):
            return None
        with suppress(orjson.JSONDecodeError, InputError):
            if set(map(type, examples := list(map(orjson.loads, values)))) != {dict}:
                return None
            if any(plain := [PLAIN in (record.headers or ()) for record in records]):
                return (examples, list(map(_plain_id, records))) if all(plain) else None
            may_be_wrapped = (any(map(contains, examples, repeat(key))) for key in ENVELOPE_KEYS)
            if settings.payload_path or settings.decimal_fields or any(may_be_wrapped):
                return None
            ids = list(map(dict.get, examples, repeat(settings.id_field)))
            if self._id_place == "field" and set(map(type, ids)) <= {str, int}:
                texts: list[Any] = list(map(str, ids))
                if all(texts) and max(map(len, texts)) <= MAX_ID_LENGTH:
                    return examples, texts
            return examples, list(map(self._id, examples, repeat(None), records))
        return None

    def _decode_each(self, decoded: Decoded, records: Sequence[Record], start: int) -> None:
        for position, record in enumerate(records, start):
            try:
                if record.value is None:
                    decoded.skipped += 1
                elif record.value and PLAIN in (record.headers or ()):
                    example = _as_example(self._read(record, record.value, "value"))
                    decoded.add(example, _plain_id(record), position)
                else:
                    self._add(decoded, position, self._read(record, record.value, "value"), record)
            except InputError as error:
                decoded.refused.append((position, error))

    def decode_body(self, body: bytes) -> Decoded:
        """Decode one example or a list, whose items count as records. Raises if it is not JSON."""
        value, limit = documents.parse(body), self._settings.max_record_bytes
        decoded = Decoded()
        for position, item in enumerate(
            _limited(value if type(value) is list else [value], MAX_REQUEST_EXAMPLES)
        ):
            try:
                if len(body) > limit:
                    documents.check_size(len(documents.serialise(item)), limit)
                self._add(decoded, position, item, None)
            except InputError as error:
                decoded.refused.append((position, error))
        return decoded

    def decode_row(self, value: Any) -> Decoded:
        """Decode a file's parsed row, or raise InputError."""
        decoded = Decoded()
        self._add(decoded, 0, value, None)
        return decoded

    def parse(self, data: bytes) -> Any:
        """Parse JSON that is no example, such as a label, within the same limits."""
        documents.check_size(len(data), self._settings.max_record_bytes)
        frame = split_frame(data, None)
        value = documents.parse(frame[1] if frame else data)
        # A label that teaches holds a whole example, one level down.
        for part in value.values() if type(value) is dict else [value]:
            documents.check_shape(part)
        return value

    def _read(self, record: Record, data: bytes, part: str) -> Any:
        documents.check_size(len(data), self._settings.max_record_bytes)
        if frame := split_frame(data, _header(record, f"__{part}_schema_id")):
            return self._registry.read(*frame)
        try:
            return documents.parse(data)
        except InputError as error:
            if b"protobuf" in (_header(record, "content-type") or b"").lower():
                raise InputError(_NEEDS_FRAMING, "protobuf") from None
            if error.cause == "not_json" and data and (min(data[:64]) < 9 or data[0] in b"\n\r"):
                raise InputError(f"{error}; {_NEEDS_FRAMING}", "not_json") from None
            raise

    def _add(self, decoded: Decoded, position: int, value: Any, record: Record | None) -> None:
        """Add the examples in a value. Raises for the first bad one, once the others are added."""
        items: Iterable[tuple[Any, Opened | None]]
        if type(value) is list:
            items = self._items(value, is_record=record is not None)
        else:
            content, envelope = self._open(value, is_record=record is not None)
            if type(content) is not list:
                self._add_one(decoded, position, content, envelope, record)
                return
            items = zip(content, repeat(None))
        items = _limited(items, MAX_EXAMPLES)
        owner = record if len(items) == 1 else None  # a key or a header cannot name several
        failure = None
        for number, (item, wrapper) in enumerate(items, 1):
            try:
                self._add_one(decoded, position, item, wrapper, owner)
            except InputError as error:
                where = f"item {number}: " if len(items) > 1 else ""
                failure = failure or InputError(f"{where}{error}", error.cause)
        if failure:
            raise failure

    def _add_one(
        self,
        decoded: Decoded,
        position: int,
        item: Any,
        envelope: Opened | None,
        record: Record | None,
    ) -> None:
        if item is GONE:
            decoded.skipped += 1
            return
        if self._settings.decimal_fields or not documents.is_flat(item):
            item = self._with_decimals(_as_example(item))
        if documents.UNAVAILABLE in item.values():  # a change that was flattened on its way
            item = without_unavailable(item)
        decoded.add(item, self._id(item, envelope, record), position)

    def _items(self, members: list[Any], is_record: bool) -> Iterator[tuple[Any, Opened | None]]:
        """Each would-be example, or why there is none, with the envelope that held it alone."""
        for member in members:
            try:
                content, envelope = self._open(member, is_record)
            except InputError as error:
                yield error, None
                continue
            if type(content) is list and content is not member:
                yield from zip(content, repeat(None))
            else:
                yield content, envelope

    def _open(self, value: Any, is_record: bool) -> tuple[Any, Opened]:
        envelope, path = open_envelopes(value), self._settings.payload_path
        if path and type(envelope.content) is dict:
            return self._payload(path, value, envelope.content, is_record), envelope
        return envelope.content, envelope

    def _payload(self, path: str, whole: Any, opened: Example, is_required: bool) -> Any:
        """A topic's records must have the `payload_path`. Files and requests may go without."""
        for source in (opened, whole):
            if place := locate(source, path):
                return open_envelopes(place[0][place[1]]).content
        if is_required:
            raise InputError(
                f"it has no {path} (payload_path); its fields are {documents.listing(opened)}",
                "no_payload",
            )
        return opened

    def _with_decimals(self, example: Example) -> Example:
        if documents.serialise(example).find(b'"scale"') >= 0:
            example = {key: with_own_scales(value) for key, value in example.items()}
        for path, scale in self._settings.decimal_fields.items():
            if place := locate(example, path):
                place[0][place[1]] = decimal(place[0][place[1]], scale)
        return example

    def _id(self, example: Example, envelope: Opened | None, record: Record | None) -> str | None:
        """The first that there is: where `id_from` says, the id field, or the envelope's own."""
        id = None
        if record and self._id_place == "key":
            id = self._key(record, envelope)
        elif record and self._id_place == "header":
            id = bytes_as_id(_header(record, self._id_header))
        if id is None:
            id = value_at(example, self._settings.id_field)
        if id is None and envelope:
            id = value_at(envelope.content, self._settings.id_field)
            if id is None:
                is_keyed = envelope.is_change and (record or envelope.document_id is not None)
                id = self._key(record, envelope) if is_keyed else envelope.event_id
        if id is None and record and record.headers:
            id = bytes_as_id(_header(record, "ce_id"))
        return checked_id(id)

    def _key(self, record: Record | None, envelope: Opened | None) -> Any:
        if envelope and envelope.document_id is not None:
            return envelope.document_id
        key = record.key if record else None
        if record and key and (key[0] in b'\0\1{"' or _header(record, "__key_schema_id")):
            with suppress(InputError):
                content = open_envelopes(self._read(record, key, "key")).content
                return None if content is GONE else plain_key(content)
        return bytes_as_id(key)


def _limited(items: Iterable[Item], most: int) -> list[Item]:
    if len(taken := list(islice(items, most + 1))) > most:
        raise InputError(f"a list of more than the limit of {most:,} examples", "too_many_examples")
    return taken


def _as_example(item: Any) -> Example:
    if isinstance(item, InputError):
        raise item
    if type(item) is not dict:
        found = documents.describe(item)
        raise InputError(f"an example must be a JSON object, not {found}", "not_an_object")
    documents.check_shape(item)
    return item


def _plain_id(record: Record) -> str | None:
    return checked_id(record.key.decode(errors="replace")) if record.key else None


def _header(record: Record, name: str) -> bytes | None:
    return dict(record.headers).get(name) if record.headers else None
