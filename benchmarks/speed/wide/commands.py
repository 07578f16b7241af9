"""The CPU time of each command, with a file of so many labelled rows.

A command's figure includes its start-up, and the work that it gives the service.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.speed.stage import Stage, cpu_seconds
from benchmarks.speed.streams import Stream
from benchmarks.speed.timing import command, scratch, write
from benchmarks.speed.wide import shapes
from benchmarks.speed.wide.lines import Lines, Wanted, side_by_side
from streamal import ActiveLearner
from streamal.messages import Label
from tests.support import Cluster, Service

BUDGET = 0.001
REQUESTS = 100


def embedded(folder: Path, stream: Stream) -> dict[str, float]:
    rows, model = write(folder / "rows.jsonl", stream), folder / "model"
    with Service(folder, budget=BUDGET) as service:
        seconds = {"`run`, until ready, with no labels": cpu_seconds(service.start())}
        seconds |= _transfers(service, rows, len(stream.examples), "--url", service.url)
        service.stop()
        seconds["`run`, until ready, with that many labels"] = cpu_seconds(service.start())
        for name, *arguments in [("save", model), ("review",)]:
            before = cpu_seconds(service)
            own = command(name, *arguments, "--url", service.url)
            seconds[f"`{name} --url`"] = own + cpu_seconds(service) - before
        for name, request in {
            "`/v1/search`": lambda x: service.http.get("/v1/search", params={"q": x["id"]}),
            "`/v1/explain`": lambda x: service.http.post("/v1/explain", json=x),
        }.items():
            before = cpu_seconds(service)
            for example in stream.examples[:REQUESTS]:
                request(example).raise_for_status()
            seconds[f"{name}, {REQUESTS} requests"] = cpu_seconds(service) - before
        service.stop()
    state = "--state-dir", service.state_dir
    return seconds | {
        "`save --state-dir`": command("save", model, *state),
        "`predict`": command("predict", model, rows),
        "`compare`": command("compare", *_earlier_models(folder, stream), *state),
        "`evaluate`": command("evaluate", *state),
        "`export`": command("export", *state),
    }


def _earlier_models(folder: Path, stream: Stream) -> Iterator[Path]:
    """They have learned none of the stream's labels, so all of those can grade them."""
    for count in (100, len(stream.warm)):
        learner = ActiveLearner()
        learner.learn(Label(**each) for each in stream.warm[:count])
        learner.save(path := folder / f"model-{count}")
        yield path


def kafka(folder: Path, stream: Stream) -> dict[str, float]:
    rows, count = write(folder / "rows.jsonl", stream), len(stream.examples)
    with (
        Cluster(1) as cluster,
        Stage(cluster.brokers, replace(stream, warm=[])) as stage,
        stage.service(folder, budget=BUDGET) as service,
    ):
        topics = {f"{name}_topic": stage.topic(name) for name in ("examples", "labels")}
        return _transfers(service.start(), rows, count, "--brokers", cluster.brokers, **topics)


def files(folder: Path, stream: Stream) -> dict[str, float]:
    pool = write(folder / "pool.jsonl", stream, 200)
    return {
        "`inspect`": command("inspect", write(folder / "rows.jsonl", stream)),
        "`rank --count 50`": command("rank", pool, "--count", 50),
        "`suggest`": command("suggest", pool),
    }


def _transfers(
    service: Service, rows: Path, count: int, flag: str, target: str, **settings
) -> dict[str, float]:
    seconds = {}
    for name, counter in (("teach", "labels"), ("send", "examples")):
        before = cpu_seconds(service)
        own = command(name, rows, flag, target, **settings)
        service.wait_for_status(600, **{counter: count})
        seconds[f"`{name} {flag}`"] = own + cpu_seconds(service) - before
    return seconds


def table(sizes: list[int], wanted: Wanted) -> Lines:
    """Commands that build on one another are chosen together: `embedded`, `kafka` or `files`."""
    for group in (each for each in (embedded, kafka, files) if wanted(each.__name__)):
        columns = []
        for size in sizes:
            with scratch() as folder:
                columns.append(group(folder, shapes.make("16 numbers", size)))
        yield from side_by_side(columns, "s")
