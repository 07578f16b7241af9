"""Bodies in a Schema Registry's framing: JSON as it is, and Avro by the registry's schema."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote
from uuid import UUID

from streamal.config.inputs import InputSettings
from streamal.errors import InputError, StreamalError
from streamal.inputs.avro import AvroReader
from streamal.inputs.documents import parse
from streamal.learning.features.values import Memo

TIMEOUT = 10.0
MOST_REFERENCES = 100
_PROTOBUF_STARTS = (b"\0\x08", b"\0\x09", b"\0\x0a", b"\0\x0d")
"""The index of a schema's first message, and then the tag of field 1."""


class RegistryUnavailable(StreamalError):
    """No fault of the record: it must be tried again, and not refused."""


def split_frame(data: bytes, header: bytes | None) -> tuple[str, bytes] | None:
    """The schema's path in the registry and the body, or None if the data is not framed."""
    if header and header[0] == 1 and len(header) >= 17:
        return f"schemas/guids/{UUID(bytes=header[1:17])}", data
    if len(data) >= 5 and data[0] == 0:
        return f"schemas/ids/{int.from_bytes(data[1:5])}", data[5:]
    return None


class Registry:
    def __init__(self, settings: InputSettings) -> None:
        url = settings.schema_registry_url
        self._url = url.get_secret_value().rstrip("/") if url else None
        self._readers = Memo(self._reader, size=1000)

    def read(self, schema: str, body: bytes) -> Any:
        if self._url is None:
            return _read_without_schema(body)
        reader = self._readers[schema]
        if isinstance(reader, InputError):
            raise InputError(str(reader), reader.cause)
        return reader(body)

    def _reader(self, path: str) -> Callable[[bytes], Any] | InputError:
        try:
            entry = self._fetch(path)
            kind = entry.get("schemaType", "AVRO")
            if kind == "PROTOBUF":
                return _protobuf("it is Protobuf")
            return parse if kind == "JSON" else AvroReader(self._with_references(entry, set()))
        except InputError as error:
            return error

    def _with_references(self, entry: dict[str, Any], seen: set[str]) -> list[str]:
        texts = []
        for each in entry.get("references") or ():
            path = f"subjects/{quote(each['subject'], safe='')}/versions/{int(each['version'])}"
            if path not in seen and len(seen) < MOST_REFERENCES:
                seen.add(path)
                texts += self._with_references(self._fetch(path), seen)
        return [*texts, entry["schema"]]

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
    if body.startswith(_PROTOBUF_STARTS):
        raise _protobuf("it seems to be Protobuf (if it is Avro, set schema_registry_url)")
    raise InputError(
        "it has a Schema Registry's framing and is not JSON: "
        "for Avro, set schema_registry_url; Protobuf is not supported",
        "unknown_schema",
    )


def _protobuf(finding: str) -> InputError:
    return InputError(f"{finding}, which is not supported: send JSON or Avro", "protobuf")
