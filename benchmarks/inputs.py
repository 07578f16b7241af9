"""CPU time to read, decode and encode a row, for real streams and for awkward shapes.

python -m benchmarks.inputs DATA_FOLDER [--text-encoder NAME]
"""

import argparse
import random
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import orjson

from streamal.config.fields import InputSettings
from streamal.inputs.files import read_rows
from streamal.inputs.records import Decoder
from streamal.learning.features.schema_inference import SchemaInference

STREAMS = ("pendigits", "insects_gradual", "adult", "mnist5k", "banking77")
ROWS, BATCH, ROUNDS = 5000, 500, 3
SETTINGS = InputSettings()


def microseconds(work: Callable[[list], object], rows: list, batch: int = BATCH) -> float:
    """The best of a few rounds, a row."""
    best = float("inf")
    for _ in range(ROUNDS):
        began = time.process_time()
        for start in range(0, len(rows), batch):
            work(rows[start : start + batch])
        best = min(best, time.process_time() - began)
    return best / len(rows) * 1e6


def shapes(rows: list[dict]) -> Iterator[tuple[str, list[dict]]]:
    rng = random.Random(0)
    yield "nested", [{"a": {"b": row}, "tags": ["x", "y"]} for row in rows]
    yield "as strings", [{name: str(x) for name, x in row.items()} for row in rows]
    yield (
        "a tenth null",
        [{n: None if rng.random() < 0.1 else x for n, x in r.items()} for r in rows],
    )
    changes = [{"before": None, "after": row, "op": "c", "source": {}} for row in rows]
    yield "in Debezium", changes
    columns = [{"field": name, "type": "double", "optional": True} for name in rows[0]]
    schema = {"fields": [{"field": side, "fields": columns} for side in ("before", "after")]}
    yield "in Debezium, with its schema", [{"schema": schema, "payload": each} for each in changes]
    yield "as a list", [{"values": list(row.values())} for row in rows]
    yield "ever-new names", [row | {f"n{number}": 1} for number, row in enumerate(rows)]


def report(name: str, rows: list[dict], reading: str = "") -> None:
    values = [
        orjson.dumps(row if "payload" in row else row | {"id": f"r{number}"})
        for number, row in enumerate(rows)
    ]
    records = [SimpleNamespace(value=value, key=None, headers=[]) for value in values]
    decoder, inference = Decoder(SETTINGS), SchemaInference(SETTINGS)
    examples = decoder.decode(records).examples
    figures = (
        microseconds(lambda batch: list(map(orjson.loads, batch)), values),
        microseconds(decoder.decode, records),
        microseconds(inference.observe, examples),
        microseconds(inference.observe, examples[:BATCH], 1),
    )
    print(f"| {name} | {reading} |", " | ".join(f"{each:.1f}" for each in figures), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--text-encoder")
    arguments = parser.parse_args()
    print("| Rows | Read CSV | Bare parse | Decode | Encode | Encode alone |\n" + "|---" * 6 + "|")
    streams = {}
    for name in STREAMS:
        began = time.process_time()
        rows = list(islice(read_rows(arguments.data / f"{name}.csv.gz", SETTINGS), ROWS))
        reading = f"{(time.process_time() - began) / len(rows) * 1e6:.0f}"
        streams[name] = [{key: x for key, x in row.items() if key != "label"} for row in rows]
        report(name, streams[name], reading)
    for shape, rows in shapes(streams["pendigits"]):
        report(f"pendigits, {shape}", rows)
    if arguments.text_encoder:
        inference = SchemaInference(InputSettings(text_encoder=arguments.text_encoder))
        began = time.process_time()
        inference.observe(streams["banking77"][:BATCH])
        print(f"\nText encoder: {(time.process_time() - began) / BATCH * 1e3:.1f} ms a text")


if __name__ == "__main__":
    main()
