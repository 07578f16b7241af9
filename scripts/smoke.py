"""Uses an installed streamal as a newcomer would, in the current folder.

python scripts/smoke.py bare      # an install with no extras
python scripts/smoke.py extras    # an install with all of them
"""

import gzip
import io
import json
import random
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import httpx

STREAMAL = str(Path(sys.executable).with_name("streamal"))
NUMBERS = random.Random(0).sample(range(1000), 300)
ROWS = [{"x": number / 8, "label": "ab"[number < 500]} for number in NUMBERS]
CSV = "".join(f"{row['x']},{row['label']}\n" for row in ROWS)
AVRO = {"type": "record", "name": "Row", "fields": [{"name": "x", "type": "long"}]}
PROTO = 'syntax = "proto3"; import "google/type/money.proto"; message Row { int64 x = 1; }'
SCHEMAS = {"1": {"schema": json.dumps(AVRO)}, "2": {"schema": PROTO, "schemaType": "PROTOBUF"}}


def streamal(*arguments: str, status: int = 0) -> str:
    done = subprocess.run([STREAMAL, *arguments], capture_output=True, text=True, timeout=240)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def learns_from(name: str, content: bytes, *flags: str) -> None:
    Path(name).write_bytes(content)
    figures = json.loads(streamal("simulate", name, "--budget", "20%", "--json", *flags))
    assert (figures["rows"], figures["accuracy"] > 0.8) == (len(ROWS), True), (name, figures)


def serves() -> None:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    service = subprocess.Popen([STREAMAL, "run", "--port", str(port), "--state-dir", "state"])
    try:
        with httpx.Client(base_url=url, trust_env=False) as http:
            for _ in range(600):
                with suppress(httpx.TransportError):
                    if http.get("readyz").is_success:
                        break
                time.sleep(0.1)
            streamal("teach", "rows.csv", "--url", url)
            streamal("status", "--url", url)
            assert "streamal_" in http.get("metrics").raise_for_status().text
            http.get("openapi.json").raise_for_status()
    finally:
        service.terminate()
        service.wait(60)


def bare() -> None:
    assert "simulate" in streamal("--help")
    assert float(re.search(r"sent: ([\d.]+)%", streamal("demo", "--seconds", "0"))[1]) > 80
    learns_from("rows.csv", f"x,label\n{CSV}".encode())
    learns_from("rows.json", json.dumps(ROWS).encode(), "--model", "river.naive_bayes.GaussianNB")
    learns_from("rows.jsonl.gz", gzip.compress("\n".join(map(json.dumps, ROWS)).encode()))
    header = "@relation r\n@attribute x real\n@attribute class {a,b}\n@data\n"
    learns_from("rows.arff", (header + CSV).encode())
    serves()
    Path("rows.parquet").write_bytes(b"PAR1\x15")
    for extra, *arguments in (
        ("parquet", "rows.parquet"),
        ("plot", "rows.csv", "--plot", "curves.png"),
        ("text", "rows.csv", "--text-encoder", "."),
    ):
        message = streamal("simulate", *arguments, status=1).strip()
        assert (message.count("\n"), f"'streamal[{extra}]'" in message) == (0, True), message


class Registry(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(SCHEMAS[re.search(r"\d", self.path)[0]]).encode())

    def log_message(self, *_: object) -> None:
        pass


def extras() -> None:
    import pyarrow.parquet

    from streamal.config.fields import InputSettings
    from streamal.inputs.records import Decoder

    times = pyarrow.array([1_790_000_000_000_000_001] * len(ROWS), pyarrow.timestamp("ns", "UTC"))
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS).append_column("at", times), file)
    learns_from("rows.parquet", file.getvalue(), "--plot", "curves.png")
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")

    words = {"a": "I was charged twice", "b": "I forgot my password"}
    texts = [row | {"x": 0, "text": f"{words[row['label']]} on day {row['x']}"} for row in ROWS]
    encoder = "sentence-transformers/all-MiniLM-L6-v2"
    learns_from("texts.json", json.dumps(texts).encode(), "--text-encoder", encoder)

    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = InputSettings(schema_registry_url=f"http://127.0.0.1:{server.server_port}")
        values = [b"\0\0\0\0\x01\x0e", b"\0\0\0\0\x02\0\x08\x07"]
        records = [SimpleNamespace(value=value, key=None, headers=()) for value in values]
        decoded = Decoder(settings).decode(records)
        server.shutdown()
    assert decoded.examples == [{"x": 7}] * 2, decoded.refused


if __name__ == "__main__":
    {"bare": bare, "extras": extras}[sys.argv[1]]()
