"""Parquet, through pyarrow."""

import io
from collections.abc import Iterator
from typing import IO, Any

from streamal.errors import InputError
from streamal.inputs.documents import to_plain

BATCH_ROWS = 1000
_PANDAS_INDEX = "__index_level_"


def read_parquet(stream: IO[bytes], can_seek: bool) -> Iterator[tuple[str, Any]]:
    """Each row with its place. The index is at the end, so a pipe has to be read whole."""
    import pyarrow.parquet  # slow to import, and seldom needed

    number = 0
    try:
        file = pyarrow.parquet.ParquetFile(stream if can_seek else io.BytesIO(stream.read()))
        names = [name for name in file.schema_arrow.names if not name.startswith(_PANDAS_INDEX)]
        for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
            for row in to_plain(batch.select(names).to_pylist(maps_as_pydicts="strict")):
                number += 1
                yield f"row {number}", row
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"cannot read it as Parquet: {reason}") from None
