"""Bodies in a Schema Registry's framing: JSON as it is, Avro and Protobuf by their schemas."""

import io
import json
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import quote
from uuid import UUID

from streamal.config.fields import InputSettings
from streamal.errors import InputError, StreamalError
from streamal.inputs.connect import TIMES, decimal, typed
from streamal.inputs.documents import parse, to_plain, too_deep
from streamal.learning.features.values import Memo

TIMEOUT = 10.0
MOST_REFERENCES = 100
_COMPILED = "?format=serialized"
"""Asks for a Protobuf schema as a descriptor. Some registries send its text all the same."""
_PROTOBUF_STARTS = (b"\0\x08", b"\0\x09", b"\0\x0a", b"\0\x0d")
"""The index of a schema's first message, and then the tag of field 1."""


class RegistryUnavailable(StreamalError):
    """No fault of the record: it must be tried again, and not refused."""


def split_frame(data: bytes, header: bytes | None) -> tuple[str, bytes] | None:
    """The schema's path in the registry and the body, or None if the data is not framed.

    The schema's number or GUID is in the header, or else at the start of the data.
    """
    for framed, rest in ((header or b"", data), (data, b"")):
        if len(framed) >= 5 and framed[0] == 0:
            return f"schemas/ids/{int.from_bytes(framed[1:5])}", framed[5:] + rest
        if len(framed) >= 17 and framed[0] == 1:
            return f"schemas/guids/{UUID(bytes=framed[1:17])}", framed[17:] + rest
    return None


class Registry:
    def __init__(self, settings: InputSettings) -> None:
        url = settings.schema_registry_url
        self._url = url.get_secret_value().rstrip("/") if url else None
        self._readers = Memo(self._reader, size=1000)
        self._unknown: set[str] = set()

    def read(self, schema: str, body: bytes) -> Any:
        if self._url is None:
            return _read_without_schema(body)
        reader = self._readers[schema]
        if isinstance(reader, InputError):
            raise InputError(str(reader), reader.cause)
        return reader(body)

    def forget_unknown(self) -> None:
        """Ask again for the schemas that it lacked, which may have been registered since."""
        while self._unknown:
            self._readers.pop(self._unknown.pop(), None)

    def _reader(self, path: str) -> Callable[[bytes], Any] | InputError:
        try:
            entry = self._fetch(path)
            kind = entry.get("schemaType", "AVRO")
            if kind == "PROTOBUF":
                return self._protobuf_reader(path)
            if kind == "JSON":
                return parse
            referred = self._references(entry, "", set())
            return AvroReader([*(text for _, text in referred), entry["schema"]])
        except InputError as error:
            if error.cause == "unknown_schema":
                self._unknown.add(path)
            return error

    def _protobuf_reader(self, path: str) -> Callable[[bytes], Any]:
        try:
            from streamal.inputs.protobuf import ProtobufReader
        except ImportError:
            raise InputError(
                "Protobuf needs: pip install 'streamal[protobuf]'", "protobuf"
            ) from None
        entry = self._fetch(path + _COMPILED)
        referred = dict(self._references(entry, _COMPILED, set()))
        return ProtobufReader(path, referred | {path: entry["schema"]})

    def _references(
        self, entry: dict[str, Any], query: str, seen: set[str]
    ) -> list[tuple[str, str]]:
        """The name and text of each schema that it refers to, after those that this one needs."""
        found = []
        for each in entry.get("references") or ():
            path = f"subjects/{quote(each['subject'], safe='')}/versions/{int(each['version'])}"
            if path not in seen and len(seen) < MOST_REFERENCES:
                seen.add(path)
                try:
                    inner = self._fetch(path + query)
                except InputError:  # a soft-deleted version still serves those that refer to it
                    inner = self._fetch(f"{path}{query}{'&' if query else '?'}deleted=true")
                found += [*self._references(inner, query, seen), (each["name"], inner["schema"])]
        return found

    def _fetch(self, path: str) -> dict[str, Any]:
        import httpx

        try:
            response = httpx.get(f"{self._url}/{path}", timeout=TIMEOUT)
            if response.status_code in (400, 404, 422):
                raise InputError(f"the Schema Registry has no {path}", "unknown_schema")
            entry = response.json() if response.is_success else None
            problem = f"it answered {response.status_code} with no schema"
        except InputError:
            raise
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            entry, problem = None, type(error).__name__  # its text may hold the password
        if not isinstance(entry, dict) or "schema" not in entry:
            raise RegistryUnavailable(f"cannot fetch {path} from schema_registry_url: {problem}")
        return entry


def _read_without_schema(body: bytes) -> Any:
    if body.lstrip().startswith((b'{"', b"{}", b"[{", b"{ ", b"{\n", b"[ ", b"[\n", b"[]")):
        return parse(body)
    seems_protobuf = body.startswith(_PROTOBUF_STARTS)
    raise InputError(
        f"it has a Schema Registry's framing around {'Protobuf' if seems_protobuf else 'Avro'}, "
        "it seems: set schema_registry_url",
        "protobuf" if seems_protobuf else "unknown_schema",
    )


# Avro, through fastavro

_DECIMAL, _CONNECT, _TIME = "streamal-decimal", "streamal-connect", "streamal-time"
_TIMES = {
    "date": "Date",
    "time-millis": "Time",
    "time-micros": "MicroTime",
    "timestamp-millis": "Timestamp",
    "timestamp-micros": "MicroTimestamp",
    "timestamp-nanos": "NanoTimestamp",
}


class AvroReader:
    """Reads the records of one schema. `texts` are the schemas it refers to, and then itself."""

    def __init__(self, texts: Sequence[str]) -> None:
        try:
            import fastavro
        except ImportError:
            raise InputError("Avro needs: pip install 'streamal[avro]'", "avro") from None
        # The library's own decimals take quadratic time, and its times fail past the year 9999.
        readers: dict[str, Any] = fastavro.read.LOGICAL_READERS
        readers[f"bytes-{_DECIMAL}"] = readers[f"fixed-{_DECIMAL}"] = _read_decimal
        readers[f"int-{_CONNECT}"] = readers[f"long-{_CONNECT}"] = _read_connect
        readers[f"int-{_TIME}"] = readers[f"long-{_TIME}"] = _read_time
        self._read = fastavro.schemaless_reader
        named: dict[str, Any] = {}
        try:
            *referred, own = (json.loads(text, object_hook=_adapt) for text in texts)
            for schema in referred:
                fastavro.parse_schema(schema, named)
            # Only a record keeps the schemas that it refers to. One of one field adds no bytes.
            whole = {"type": "record", "name": "_Whole", "fields": [{"name": "all", "type": own}]}
            self._schema = fastavro.parse_schema(whole, named)
        except Exception as error:  # a faulty schema raises errors of many classes
            raise InputError(f"its Avro schema cannot be used: {error!r:.200}", "avro") from None

    def __call__(self, body: bytes) -> Any:
        stream = io.BytesIO(body)
        try:
            value: Any = self._read(stream, self._schema)
        except RecursionError:
            raise too_deep() from None
        except Exception as error:  # and so do faulty bytes
            raise InputError(f"not Avro of its schema: {error!r:.200}", "avro") from None
        if stream.tell() != len(body):
            raise InputError("not Avro of its schema: bytes are left over", "avro")
        return to_plain(value["all"])


def _adapt(node: dict[str, Any]) -> dict[str, Any]:
    # These only serve to read by another schema, and registries accept faulty ones.
    node.pop("default", None)
    node.pop("aliases", None)
    if node.get("type") == "array" and _takes_no_bytes(node.get("items")):
        raise ValueError("an array of empty values could be of any length in a few bytes")
    if node.get("logicalType") == "decimal":
        node["logicalType"] = _DECIMAL
    elif str(node.get("logicalType")).removeprefix("local-") in _TIMES:
        node[_TIME], node["logicalType"] = node["logicalType"], _TIME
    elif "connect.name" in node and "logicalType" not in node:
        node["logicalType"] = _CONNECT
    return node


def _takes_no_bytes(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return bool(schema == "null")
    if "fields" in schema:
        return all(_takes_no_bytes(field["type"]) for field in schema["fields"])
    return schema.get("size") == 0 or _takes_no_bytes(schema["type"])


def _read_decimal(data: bytes, schema: dict[str, Any], _: object) -> Any:
    return decimal(data, schema.get("scale", 0))


def _read_time(data: int, schema: dict[str, Any], _: object) -> Any:
    name = schema[_TIME].removeprefix("local-")
    text = TIMES[_TIMES[name]](data)
    return text.removesuffix("Z") if text and name != schema[_TIME] else text


def _read_connect(data: int, schema: dict[str, Any], _: object) -> Any:
    return typed(data, {"name": schema["connect.name"]})
