"""Coverage-guided fuzzing of the decoders and the file reader, with atheris.

    python -m scripts.fuzz records|avro|files [-max_total_time=60] [other libFuzzer flags]

Bad input may only be refused, and what is taken must encode and be fit to publish.
"""

import json
import logging
import sys
import tempfile
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import atheris
import orjson

with atheris.instrument_imports(include=["streamal"]):
    from streamal.config.fields import InputSettings
    from streamal.errors import InputError
    from streamal.inputs.files import read_rows
    from streamal.inputs.records import CAUSES, Decoder
    from streamal.inputs.registry import AvroReader
    from streamal.learning.features.schema_inference import SchemaInference

from tests.inputs.records import AVRO_SCHEMA, ROW, SHAPES, avro, record
from tests.inputs.test_files import ARFF, TWINS
from tests.inputs.test_labels import EXPORTS

CHOICES = [
    InputSettings(),
    InputSettings(id_from="key", exclude_fields="*.a,b", field_types="country=time,id=tags"),
    InputSettings(payload_path="after", decimal_fields="amount=2", include_fields="*a*"),
]
DECODERS = [Decoder(choice) for choice in CHOICES]
READ_AVRO = AvroReader([json.dumps(AVRO_SCHEMA)])
SCRATCH = tempfile.TemporaryDirectory()
NESTED = {"a": [{"b": [1, 2.5]}, {"b": "x"}], "ts": 1790000000, "t": "a b c d", "v": [[1], None]}
WORDS = ["null", "true", "NaN", "1e999", "-0", "9" * 25, "[]", "{}", "[[1],{}]", '""', '"\\ud800"']
WORDS += ['"id":', '"op":[],', '"label"', '"example":', '"__op":', '"items":', '"payload":null']
WORDS += ['"io.debezium.time.Date"', '"scale":-9,', "1,234", "1.234,5", "(5)", "٣", "²", "Total"]
WORDS += ["id,label,labeler,example\n", "sep=", "```", "\n\n", ",,,"]
WORDS += ['"iodebeziumop":"u",', '{"$date":1}', '{"$numberLong":"1"}', '{"taxonomy":[["a"]]}', "#"]
FILES = [*TWINS.values(), *EXPORTS.values(), ARFF]


def use(examples, settings):
    inference = SchemaInference(settings)
    inference.observe(examples)
    inference.fields()
    for example in examples:
        inference.encoder.identity(example)
        orjson.dumps(inference.encoder.redact(example))


def records(data):
    for decoder, settings in zip(DECODERS, CHOICES, strict=True):
        decoded = decoder.decode([record(data, data[:60])])
        assert all(error.cause in CAUSES for _, error in decoded.refused)
        orjson.dumps([decoded.ids, [str(error) for _, error in decoded.refused]])
        use(decoded.examples, settings)
    for read in (DECODERS[0].decode_body, DECODERS[0].parse):
        with suppress(InputError):
            read(data)


def avro_bodies(data):
    with suppress(InputError):
        use([READ_AVRO(data)], CHOICES[0])


def files(data):
    path = Path(SCRATCH.name, "file")
    path.write_bytes(data)
    rows, message = [], ""
    try:
        rows = list(read_rows(path, CHOICES[0]))
    except InputError as error:
        message = str(error)
    assert "\n" not in message
    use(rows, CHOICES[0])


TARGETS = {
    "records": (records, [record(shape).value for shape in [*SHAPES.values(), [NESTED] * 3]]),
    "avro": (avro_bodies, [avro(ROW | {"amount": Decimal("12.50")})]),
    "files": (files, [each.encode() if isinstance(each, str) else each for each in FILES]),
}


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    target, seeds = TARGETS[sys.argv[1]]
    corpus = Path(SCRATCH.name, "corpus")
    corpus.mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    words = Path(SCRATCH.name, "words")
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in WORDS)
    words.write_text("".join(f'"{word}"\n' for word in escaped))
    logging.disable()
    limits = ["-max_total_time=60", "-timeout=5", "-rss_limit_mb=2000", "-max_len=3000"]
    atheris.Setup([sys.argv[0], *limits, f"-dict={words}", *sys.argv[2:], str(corpus)], target)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
