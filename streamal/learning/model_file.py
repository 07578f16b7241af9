"""The file of a saved model: a ZIP archive of one JSON document and some NumPy arrays.

It holds data only, so reading it runs no code. In the document, `{"$array": NAME}` stands for the
member `NAME` of the archive. The weights of a fine-tuned encoder are one member in safetensors.
"""

import io
import json
import zipfile
from typing import Any

import numpy as np

from streamal.errors import InputError
from streamal.learning.arrays import State

FORMAT = 2
_DOCUMENT = "streamal-model.json"
_ARRAY = "$array"
_TENSORS = ".safetensors"


def pack(state: State) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:

        def store(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            if isinstance(value, bytes):
                name = f"{len(archive.filelist)}{_TENSORS}"
                archive.writestr(zipfile.ZipInfo(name), value)
                return {_ARRAY: name}
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, value, allow_pickle=False)
            return {_ARRAY: name}

        document = json.dumps({"format": FORMAT, **state}, default=store)
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
    return buffer.getvalue()


def unpack(data: bytes) -> State:
    """Raises InputError for a foreign or newer file, and anything for a damaged one."""
    if not data.startswith(b"PK"):
        raise InputError("it is not a streamal model")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if _DOCUMENT not in archive.namelist():
            raise InputError("it is not a streamal model")
        if sum(member.file_size for member in archive.filelist) > len(data):
            raise ValueError("its members are compressed, and so could be of any size")
        document = archive.read(_DOCUMENT)
        if (found := json.loads(document)["format"]) > FORMAT:
            raise InputError(
                f"it has format {found}, and this release reads up to {FORMAT}; upgrade streamal"
            )
        unread = set(archive.namelist())

        def fetch(value: dict[str, Any]) -> Any:
            if value.keys() != {_ARRAY}:
                return value
            unread.remove(name := value[_ARRAY])
            if name.endswith(_TENSORS):
                return archive.read(name)
            return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)

        state: State = json.loads(document, object_hook=fetch)
    return state
