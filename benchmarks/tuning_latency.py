"""How fast a real service answers while it fine-tunes, and what scoring a text then costs.

    python -m benchmarks.tuning_latency DATA_FOLDER

It is taught 300 questions of trec, and then gets ten new texts and a label every second.
"""

import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.fine_tuning import ENCODER, split
from benchmarks.speed.stage import cpu_seconds
from tests.support import Service

TAUGHT, SCORED, FEWEST_TURNS, MOST_TURNS, MOST_LABELS = 300, 500, 200, 3000, 60


def measure(service, rows, fine_tune):
    labels = [{"id": str(n), "label": label, "example": {"text": text}} for n, text, label in rows]
    waits, peaks, process = defaultdict(list), [0, 0], psutil.Process(service.pid)

    def timed(path, body):
        start = time.perf_counter()
        service.post(path, body)
        waits[path].append(1000 * (time.perf_counter() - start))

    service.post("/v1/labels", labels[:TAUGHT])
    for turn, label in enumerate(labels[TAUGHT : TAUGHT + MOST_TURNS]):
        timed("/v1/predict", label["example"])
        if turn % 10 == 0:
            if turn < 10 * MOST_LABELS:
                timed("/v1/labels", label)
            tuned = service.status()["fine_tuning"]
            if tuned["labels"] >= TAUGHT if fine_tune else turn >= FEWEST_TURNS:
                break
        with suppress(psutil.NoSuchProcess):
            sizes = [each.memory_info().rss for each in (process, *process.children())]
            peaks = np.maximum(peaks, [sizes[0], sum(sizes[1:])])
        time.sleep(0.1)
    time.sleep(5)  # for the new weights to be weighed
    before = cpu_seconds(service)
    service.post("/v1/predict", [label["example"] for label in labels[-SCORED:]])
    each = 1000 * (cpu_seconds(service) - before) / SCORED
    print(f"fine_tune={fine_tune}: {each:.1f} ms of CPU a text, {service.status()['fine_tuning']}")
    print(f"  peak MB of the service and of tuning: {np.divide(peaks, 1e6).round()}")
    for path, found in waits.items():
        figures = np.quantile(found, [0.5, 0.95, 1]).round()
        print(f"  {path}: {len(found)} calls, median, 95th percentile and longest {figures} ms")


def main(folder):
    rows = list(split(folder, "trec")[0].itertuples())
    for fine_tune in (False, True):
        with (
            tempfile.TemporaryDirectory() as state,
            Service(Path(state), text_encoder=ENCODER, fine_tune=fine_tune) as service,
        ):
            measure(service.start(), rows, fine_tune)


if __name__ == "__main__":
    main(*sys.argv[1:])
