"""Protobuf bodies in a Schema Registry's framing, through Google's library."""

from collections.abc import Iterator, Mapping
from typing import Any

from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.message import Message

from streamal.errors import InputError
from streamal.inputs.connect import decimal, moment
from streamal.inputs.documents import to_plain
from streamal.inputs.proto_files import descriptors
from streamal.inputs.variant import read_variant

MOST_VALUES = 1_000_000
"""In one record. An empty message of two bytes stands for the defaults of all its fields."""


class ProtobufReader:
    """Reads the records of the schema `name`. `schemas` holds it, and those it refers to."""

    def __init__(self, name: str, schemas: Mapping[str, str]) -> None:
        self._pool = descriptor_pool.DescriptorPool()
        try:
            files = descriptors(name, schemas)
            for file in files:
                self._pool.AddSerializedFile(file.SerializeToString())
        except Exception as error:  # a faulty schema raises errors of many classes
            message = f"its Protobuf schema cannot be used: {error!r:.200}"
            raise InputError(message, "protobuf") from None
        by_name, self._file = {file.name: file for file in files}, files[-1]
        while not self._file.message_type and self._file.public_dependency:
            self._file = by_name[self._file.dependency[self._file.public_dependency[0]]]

    def __call__(self, body: bytes) -> Any:
        try:
            name, start = self._message_name(body)
            kind = message_factory.GetMessageClass(self._pool.FindMessageTypeByName(name))
            value = self._message(kind.FromString(body[start:]), iter(range(MOST_VALUES)))
        except InputError:
            raise
        except Exception as error:  # and so do faulty bytes
            raise InputError(f"not Protobuf of its schema: {error!r:.200}", "protobuf") from None
        return to_plain(value)

    def _message_name(self, body: bytes) -> tuple[str, int]:
        """A body starts with the path to its type among the schema's nested messages."""
        depth, at = _varint(body, 0)
        names, choices = [self._file.package], list(self._file.message_type)
        for _ in range(depth or 1):  # a lone zero is short for the first message
            index, at = _varint(body, at) if depth else (0, at)
            if choices[index].options.map_entry:  # never a record, so the writer left entries out
                choices = [each for each in choices if not each.options.map_entry]
            names.append(choices[index].name)
            choices = list(choices[index].nested_type)
        return ".".join(filter(None, names)), at

    def _message(self, message: Any, allowance: Iterator[int]) -> Any:
        kind = message.DESCRIPTOR
        if kind.full_name == "confluent.type.Decimal":
            return decimal(message.value or b"\0", message.scale)
        if kind.full_name == "confluent.type.Variant":
            return read_variant(message.metadata, message.value) if message.value else None
        if kind.full_name == "google.protobuf.Duration":
            return message.seconds + message.nanos / 1e9
        if kind.file.name == "google/protobuf/wrappers.proto":
            return message.value
        if kind.full_name == "google.protobuf.Timestamp":
            return moment(1, message.seconds * 10**9 + message.nanos)
        if kind.file.name == "google/protobuf/struct.proto":
            return json_format.MessageToDict(message)
        # The library's own JSON would give 64-bit numbers as text.
        return {
            field.name: self._value(getattr(message, field.name), field, allowance)
            for field in kind.fields
            if not field.has_presence or message.HasField(field.name)
        }

    def _value(self, value: Any, field: Any, allowance: Iterator[int]) -> Any:
        if next(allowance, None) is None:
            raise InputError(f"more than the limit of {MOST_VALUES:,} values", "too_many_fields")
        if isinstance(value, Message):
            return self._message(value, allowance)
        if isinstance(value, int) and field.enum_type:
            named = field.enum_type.values_by_number.get(value)
            return named.name if named else value
        if isinstance(value, str | bytes | int | float):
            return value
        if isinstance(value, Mapping):
            inner = field.message_type.fields_by_name["value"]
            return {key: self._value(value[key], inner, allowance) for key in sorted(value)}
        return [self._value(each, field, allowance) for each in value]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A small whole number in zigzag form, and where it ends."""
    number = 0
    for place, byte in enumerate(data[at : at + 5]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80 and number % 2 == 0:
            return number // 2, at + place + 1
    raise ValueError("it has no message index")
