"""A demo pipeline: sends River's ImageSegments for ever, and answers queries from its labels.

It uses only the topics, as your own producers and labelers would.
"""

import argparse
import json
import random
import time
import uuid
from collections import deque

from kafka import KafkaConsumer, KafkaProducer
from river.datasets import ImageSegments

ROWS = list(ImageSegments())


def example() -> dict[str, object]:
    """A random row, a little blurred so that it is new. Its id leads back to its label."""
    row = random.randrange(len(ROWS))
    fields = {name: round(value * random.gauss(1, 0.02), 4) for name, value in ROWS[row][0].items()}
    return {"id": f"{row}-{uuid.uuid4().hex[:12]}", **fields}


def answer(id: str) -> dict[str, object] | None:
    row, _, rest = id.partition("-")
    if not (row.isdecimal() and int(row) < len(ROWS) and len(rest) == 12):
        return None  # somebody else's example
    return {"id": id, "label": ROWS[int(row)][1], "labeler": "simulated"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("brokers")
    parser.add_argument("--rate", type=int, default=20, help="examples a second")
    parser.add_argument("--delay", type=float, default=30, help="seconds before each answer")
    options = parser.parse_args()
    producer = KafkaProducer(bootstrap_servers=options.brokers)
    queries = KafkaConsumer(
        "streamal.queries",
        bootstrap_servers=options.brokers,
        group_id="simulated-labeler",
        auto_offset_reset="earliest",
    )
    waiting: deque[tuple[float, dict[str, object]]] = deque()
    while True:
        next_turn = time.monotonic() + 1
        for _ in range(options.rate):
            producer.send("streamal.examples", json.dumps(example()).encode())
        for records in queries.poll(timeout_ms=900).values():
            for record in records:
                if record.value and (label := answer(json.loads(record.value)["id"])):
                    waiting.append((time.monotonic() + options.delay, label))
        while waiting and waiting[0][0] <= time.monotonic():
            producer.send("streamal.labels", json.dumps(waiting.popleft()[1]).encode())
        producer.flush()
        time.sleep(max(next_turn - time.monotonic(), 0))


if __name__ == "__main__":
    main()
