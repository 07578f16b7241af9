"""A ledger's labels as a table with a column for each field, for training a model elsewhere."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO

from streamal.errors import StreamalError
from streamal.messages import id_text
from streamal.storage.database import dump

COLUMNS = ("id", "label", "labeler", "source", "confidence", "seen_at", "labeled_at", "is_audit")
NOTE = "labeler_note"
"""The last column. Many examples have a field `note` of their own."""
ROWS_A_GROUP = 10_000
Row = dict[str, Any]
Kinds = dict[str, set[str]]
"""Each column, with the kinds of value in it."""


def flattened(row: Row, is_audit: bool, id_field: str) -> Row:
    """A field that is named like another column gets `example.` before its name."""
    flat = {name: row.get(name) for name in COLUMNS} | {"is_audit": is_audit}
    for name, value in _leaves(row["example"], ""):
        if name == id_field == "id" and id_text(value) == row["id"]:
            continue
        while name in flat or name in ("example", NOTE):
            name = f"example.{name}"
        flat[name] = value
    return flat | {NOTE: row["note"]}


def _leaves(fields: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def kinds_of(rows: Iterable[Row]) -> Kinds:
    kinds: Kinds = defaultdict(set, {name: set() for name in COLUMNS})
    for row in rows:
        for name, value in row.items():
            if isinstance(value, list):
                kinds[name].update(["list", *(f"list of {_kind(each)}" for each in value)])
            else:
                kinds[name].update([] if value is None else [_kind(value)])
    kinds[NOTE] = kinds.pop(NOTE, set())
    return kinds


def _kind(value: Any) -> str:
    return "long" if type(value) is int and not -(2**63) <= value < 2**63 else type(value).__name__


def write_parquet(rows: Iterable[Row], kinds: Kinds, file: BinaryIO) -> None:
    """A column whose values fit no one type holds them as text."""
    try:
        import pyarrow as pa
        import pyarrow.parquet
    except ImportError:
        raise StreamalError("Parquet needs: pip install 'streamal[parquet]'") from None
    fitting = [
        ({"str"}, pa.string()),
        ({"bool"}, pa.bool_()),
        ({"int"}, pa.int64()),
        ({"int", "float"}, pa.float64()),
        ({"list", "list of str"}, pa.list_(pa.string())),
        ({"list", "list of int"}, pa.list_(pa.int64())),
        ({"list", "list of int", "list of float"}, pa.list_(pa.float64())),
    ]
    moment = pa.timestamp("us", "UTC")
    types = {
        name: next((type for allowed, type in fitting if found <= allowed), pa.string())
        for name, found in kinds.items()
    } | {
        "confidence": pa.float64(),
        "is_audit": pa.bool_(),
        "seen_at": moment,
        "labeled_at": moment,
    }

    def array(name: str, values: list[Any]) -> Any:
        if types[name] == pa.float64():  # pyarrow refuses to round a large integer
            return pa.array([each if each is None else float(each) for each in values], types[name])
        if types[name] not in (pa.string(), moment):
            return pa.array(values, types[name])
        texts = [each if isinstance(each, str) else dump(each) for each in values]
        return pa.array(texts, pa.string()).cast(types[name])

    rows = iter(rows)
    with pyarrow.parquet.ParquetWriter(file, pa.schema(types)) as writer:
        while group := list(islice(rows, ROWS_A_GROUP)):
            writer.write(
                pa.table({name: array(name, [row.get(name) for row in group]) for name in types})
            )
