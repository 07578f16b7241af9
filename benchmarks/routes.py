"""Times the HTTP routes of a real service on the embedded log: python -m benchmarks.routes

The service holds 20,000 answers and 5,000 open queries. Examples have 20 numbers and a category.
"""

import itertools
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import orjson

from benchmarks.speed.stage import cpu_seconds
from tests.support import Service

ANSWERED, OPEN, LIST = 20_000, 5000, 5000

rng, numbers = np.random.default_rng(0), itertools.count()


def examples(count):
    return [
        {"id": f"e{next(numbers)}", "kind": f"k{rng.integers(9)}"}
        | {f"x{column}": value for column, value in enumerate(row)}
        for row in rng.normal(size=(count, 20)).round(3).tolist()
    ]


def answer(example):
    label = "yes" if example["x0"] * example["x1"] + example["x2"] > 0 else "no"
    return {"id": example["id"], "label": label, "labeler": "a"}


def fill(service):
    for _ in range(ANSWERED // OPEN):
        service.post("/v1/queries", asked := examples(OPEN))
        service.post("/v1/labels", [answer(example) for example in asked])
    service.post("/v1/queries", waiting := examples(OPEN))
    return waiting


def measure(service, name, calls):
    """Print the median wait, and the service's CPU time for all the work that the calls cause."""
    waits, before = [], cpu_seconds(service)
    for call in calls:
        started = time.perf_counter()
        call()
        waits.append(time.perf_counter() - started)
    while service.status()["lag"]["examples"]:
        time.sleep(0.05)
    cpu = (cpu_seconds(service) - before) / len(waits)
    print(f"| {name} | {statistics.median(waits) * 1e3:.1f} | {cpu * 1e3:.1f} |", flush=True)


def main(service):
    def post(path, body):
        content = orjson.dumps(body)
        return lambda: service.http.post(path, content=content).raise_for_status()

    def get(path):
        return lambda: service.http.get(path).raise_for_status()

    def turn():
        (item,) = service.post("/v1/desk/items?labeler=a", {"seat": "1"})["items"]
        service.post("/v1/desk/answers?labeler=a", answer(item["example"]))

    waiting = fill(service)
    print("| Call | Median wait, ms | Service's CPU, ms |\n|---|--:|--:|")
    for path in ("/v1/predict", "/v1/examples"):
        for size, times in ((1, 1000), (LIST, 10)):
            calls = [post(path, examples(size)) for _ in range(times)]
            measure(service, f"`POST {path}`, {size:,} a request", calls)
    for limit, times in ((100, 100), (OPEN, 10)):
        measure(
            service, f"`GET /v1/queries?limit={limit}`", [get(f"/v1/queries?limit={limit}")] * times
        )
    labels = [post("/v1/labels", answer(example)) for example in waiting[:100]]
    measure(service, "`POST /v1/labels`, 1 a request", labels)
    measure(service, "The page: an answer, and the next item of the new ranking", [turn] * 50)
    for path in ("/v1/desk?labeler=a", "/v1/desk/progress", "/v1/status"):
        measure(service, f"`GET {path.partition('?')[0]}`", [get(path)] * 30)


if __name__ == "__main__":
    settings = {"classes": "yes,no", "second_opinion_share": 0.1, "max_open_queries": OPEN}
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), **settings) as running:
        main(running.start())
