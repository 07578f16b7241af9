"""Protobuf bodies in a Schema Registry's framing, and their schemas, through Google's library."""

import base64
import importlib
import re
import struct
import subprocess
import sys
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import UUID

from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import Message

from streamal.errors import InputError
from streamal.inputs.connect import TIMES, decimal, moment
from streamal.inputs.documents import to_plain, too_deep
from streamal.learning.features.roles import MAX_DEPTH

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


COMPILE_SECONDS = 20
_BASE64 = re.compile(r"[\w+/]+={0,2}")
_STRING_OR_COMMENT = re.compile(
    r"""("(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')|//.*|/\*(?s:.*?)(?:\*/|\Z)"""
)
_IMPORT = re.compile(r"""\bimport\s*(?:public\s*|weak\s*)?["']([^"'\s]+)["']\s*;""")
_MAP_ENTRY = re.compile(r"\boption\s+map_entry\s*=\s*(true|false)\s*;")
_ENTRY_MARK = 2**29 - 1
"""The compiler refuses `option map_entry`, so such a message reserves this field number instead."""
_GOOGLES = re.compile(r"(google/(?:protobuf|type)/\w+)\.proto")
_CONFLUENTS = {
    "confluent/type/decimal.proto": """syntax = "proto3"; package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }""",
    "confluent/type/variant.proto": """syntax = "proto3"; package confluent.type;
        message Variant { bytes metadata = 1; bytes value = 2; }""",
    "confluent/meta.proto": """syntax = "proto3"; package confluent;
        import "google/protobuf/descriptor.proto";
        message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3;
                       repeated Rule rules = 4; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }""",
}
"""These and Google's are built into a registry, which lists no reference for them."""


def descriptors(name: str, schemas: Mapping[str, str]) -> list[FileDescriptorProto]:
    """The named file, after all that it needs. A schema is text, or a descriptor in base64."""
    schemas = _CONFLUENTS | dict(schemas)
    done: dict[str, FileDescriptorProto] = {}

    def add(name: str) -> None:
        if name in done:
            return
        schema = schemas.get(name) or _googles(name)
        if _BASE64.fullmatch(schema):
            file = FileDescriptorProto.FromString(base64.b64decode(schema))
            for imported in file.dependency:
                add(imported)
        else:
            schema = _STRING_OR_COMMENT.sub(lambda found: found[1] or " ", schema)
            for imported in _IMPORT.findall(schema):
                add(imported)
            file = _compiled(schema, FileDescriptorSet(file=done.values()))
        file.name = name
        done[name] = file

    add(name)
    return list(done.values())


def _googles(name: str) -> str:
    if not (parts := _GOOGLES.fullmatch(name)):
        raise ValueError(f"it imports {name}, which is not among its references")
    module = importlib.import_module(parts[1].replace("/", ".") + "_pb2")
    return base64.b64encode(module.DESCRIPTOR.serialized_pb).decode()


def _compiled(text: str, imports: FileDescriptorSet) -> FileDescriptorProto:
    mark = f"reserved {_ENTRY_MARK};"
    text = _MAP_ENTRY.sub(lambda option: mark if option[1] == "true" else "", text)
    with TemporaryDirectory() as folder:
        Path(folder, "streamal-schema.proto").write_text(text, "utf-8")
        Path(folder, "in").write_bytes(imports.SerializeToString())
        # In a process of its own, as the compiler prints its errors and cannot be interrupted.
        program = "import sys, grpc_tools.protoc as protoc; sys.exit(protoc.main(sys.argv))"
        flags = ["-I.", "--descriptor_set_in=in", "-oout", "streamal-schema.proto"]
        command = [sys.executable, "-c", program, *flags]
        done = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, timeout=COMPILE_SECONDS
        )
        if done.returncode:
            raise ValueError(done.stderr.strip().rpartition("\n")[2])
        file = FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file[0]
    _order_as_written(file.message_type)
    return file


def _order_as_written(messages: Any) -> None:
    """Message indexes count those of the text, so the entries that maps imply go last."""
    messages.sort(key=lambda message: message.options.map_entry)
    for message in messages:
        if any(each.start == _ENTRY_MARK for each in message.reserved_range):
            message.options.map_entry = True
        _order_as_written(message.nested_type)


# Parquet's Variant encoding, in which Confluent's Protobuf carries JSON of any shape

MOST_GROWTH = 100
"""Objects share the text of their keys, so a few bytes could stand for JSON of any size."""
_PRIMITIVE, _SHORT_STRING, _OBJECT = range(3)
_NUMBERS = {3: "<b", 4: "<h", 5: "<i", 6: "<q", 7: "<d", 14: "<f"}
_DECIMAL_SIZES = {8: 4, 9: 8, 10: 16}
_TIMES = {11: "Date", 17: "MicroTime"} | dict.fromkeys((12, 13), "MicroTimestamp")
_TIMES |= dict.fromkeys((18, 19), "NanoTimestamp")
_WITHOUT_ZONE = (13, 19)


def read_variant(metadata: bytes, value: bytes) -> Any:
    size = (metadata[0] >> 6) + 1
    (count,), start = _integers(metadata, 1, size, 1)
    offsets, start = _integers(metadata, start, size, count + 1)
    if offsets != sorted(offsets):
        raise ValueError("the names in a variant overlap")
    names = [metadata[start + low : start + high].decode() for low, high in pairwise(offsets)]
    room = MOST_GROWTH * (len(metadata) + len(value))

    def read(data: bytes, depth: int) -> Any:
        nonlocal room
        kind, header = data[0] & 3, data[0] >> 2
        if kind == _PRIMITIVE:
            return _primitive(header, data[1:])
        if kind == _SHORT_STRING:
            return data[1 : 1 + header].decode()
        if depth >= MAX_DEPTH:
            raise too_deep()
        is_object = kind == _OBJECT
        (count,), at = _integers(data, 1, 4 if header & (16 if is_object else 4) else 1, 1)
        ids, at = _integers(data, at, (header >> 2 & 3) + 1, count if is_object else 0)
        starts, at = _integers(data, at, (header & 3) + 1, count + 1)
        # An object's values may lie in any order, and each ends where another starts.
        ends = dict(pairwise(sorted(starts)))
        room -= sum(len(names[id]) for id in ids)
        if room < 0 or len(ends) < count:
            raise ValueError("the parts of a variant repeat")
        items = [read(data[at + low : at + ends[low]], depth + 1) for low in starts[:-1]]
        return dict(zip(map(names.__getitem__, ids), items, strict=True)) if is_object else items

    return read(value, 0)


def _integers(data: bytes, at: int, size: int, count: int) -> tuple[list[int], int]:
    """Some whole numbers of `size` bytes each, and where they end."""
    if (end := at + size * count) > len(data):
        raise ValueError("a variant is cut short")
    return [int.from_bytes(data[i : i + size], "little") for i in range(at, end, size)], end


def _primitive(kind: int, data: bytes) -> Any:
    if kind in _NUMBERS:
        return struct.unpack_from(_NUMBERS[kind], data)[0]
    if kind in _DECIMAL_SIZES:
        return int.from_bytes(data[1 : 1 + _DECIMAL_SIZES[kind]], "little", signed=True) / (
            10 ** data[0]
        )
    if kind in _TIMES:
        text = TIMES[_TIMES[kind]](struct.unpack_from("<i" if kind == 11 else "<q", data)[0])
        return text.removesuffix("Z") if text and kind in _WITHOUT_ZONE else text
    if kind in (15, 16):
        content = data[4 : 4 + int.from_bytes(data[:4], "little")]
        return content.decode() if kind == 16 else content
    return str(UUID(bytes=data[:16])) if kind == 20 else (None, True, False)[kind]
