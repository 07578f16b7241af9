"""The CPU time of a streamed row. Streams start from 300 labels, and ask about 1% of their rows."""

from collections.abc import Callable
from functools import partial

from benchmarks.speed import library
from benchmarks.speed.stage import Stage, cpu_seconds
from benchmarks.speed.streams import Stream
from benchmarks.speed.timing import command, scratch, write
from benchmarks.speed.wide import shapes
from benchmarks.speed.wide.lines import Lines, Wanted
from streamal.learning.strategies import describe_strategies
from tests.support import Cluster, Service

BUDGET = 0.01
REQUEST = 1000
PLAIN = "16 numbers"

Cases = dict[str, tuple[str, dict]]
"""Each line's shape, and its options."""
CASES: Cases = {shape: (shape, {}) for shape in shapes.SHAPES}
CASES["a budget of 5%"] = PLAIN, {"budget": 0.05}
KEEPING: Cases = {"`keep_examples`": (PLAIN, {"keep_examples": "1h"})}
PUBLISHING: Cases = {
    "predictions": (PLAIN, {"output": "predictions"}),
    "decisions, with `max_error`": (PLAIN, {"output": "decisions", "max_error": 0.05}),
}
SINGLY: Cases = {"one at a time, a tenth as many": (PLAIN, {"batch": 1})}


def through_python(stream: Stream, batch: int = REQUEST, **settings) -> float:
    return library.ours(stream, batch, **settings)[0]


def through_simulate(stream: Stream, **settings) -> float:
    with scratch() as folder:
        return command("simulate", write(folder / "rows.jsonl", stream), "--json", **settings)


def through_kafka(brokers: str, stream: Stream, **settings) -> float:
    with (
        scratch() as folder,
        Stage(brokers, shapes.on_the_wire(stream)) as stage,
        stage.service(folder, **settings) as service,
    ):
        service.start().post("/v1/predict", stream.examples[:1])
        before = cpu_seconds(service)
        stage.start_labeler()
        stage.send_examples()
        service.wait_for_status(600, examples=len(stream.examples))
        return cpu_seconds(service) - before


def through_http(route: str, stream: Stream, batch: int = REQUEST, **settings) -> float:
    """On the embedded log. Nobody answers, so that the figure is the route's and the scoring's."""
    examples = shapes.on_the_wire(stream).examples
    with scratch() as folder, Service(folder, **settings) as service:
        service.start().post("/v1/labels", stream.warm)
        service.wait_for(lambda: not service.status()["relearning"], "it had learned", 600)
        service.post("/v1/predict", examples[:1])
        before = cpu_seconds(service)
        for start in range(0, len(examples), batch):
            service.post(route, examples[start : start + batch])
        service.wait_for_status(600, examples=len(examples) * (route == "/v1/examples"))
        return cpu_seconds(service) - before


def _lines(run: Callable[..., float], cases: Cases, sizes: list[int], wanted: Wanted) -> Lines:
    for name in filter(wanted, cases):
        shape, options = cases[name]
        options = {"budget": BUDGET} | shapes.SETTINGS.get(shape, {}) | options
        counts = [size // 10 if "batch" in options else size for size in sizes]
        yield f"{name}, µs a row", [run(shapes.make(shape, n), **options) / n * 1e6 for n in counts]


def in_python(sizes: list[int], wanted: Wanted) -> Lines:
    return _lines(through_python, CASES | SINGLY, sizes, wanted)


def in_simulate(sizes: list[int], wanted: Wanted) -> Lines:
    return _lines(through_simulate, CASES, sizes, wanted)


def on_kafka(sizes: list[int], wanted: Wanted) -> Lines:
    with Cluster(1) as cluster:
        cases = CASES | KEEPING | PUBLISHING
        yield from _lines(partial(through_kafka, cluster.brokers), cases, sizes, wanted)


def over_http(sizes: list[int], wanted: Wanted) -> Lines:
    shaped = {name: CASES[name] for name in shapes.SHAPES}
    for route, cases in {"/v1/examples": CASES | KEEPING, "/v1/predict": shaped}.items():
        named = {f"`{route}`, {name}": case for name, case in (cases | SINGLY).items()}
        yield from _lines(partial(through_http, route), named, sizes, wanted)


def strategies(sizes: list[int], wanted: Wanted) -> Lines:
    names = [each["name"] for each in describe_strategies() if "classification" in each["tasks"]]
    needs = {"likeliest": {"class_of_interest": "class0"}}
    cases = {f"`{name}`": (PLAIN, {"strategy": name} | needs.get(name, {})) for name in names}
    return _lines(through_python, cases, sizes, wanted)
