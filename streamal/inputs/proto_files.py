"""A registry's Protobuf schema, and the files that it imports, as descriptors."""

import base64
import importlib
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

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
