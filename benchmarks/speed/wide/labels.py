"""The CPU time of `ActiveLearner`'s methods, once it has been taught so many labels."""

import time
from dataclasses import replace

import streamal
from benchmarks.label_efficiency import ENCODER
from benchmarks.speed import library
from benchmarks.speed.timing import scratch
from benchmarks.speed.wide import shapes
from benchmarks.speed.wide.lines import Lines, Wanted, side_by_side

SHAPES = ("16 numbers", "several labels", "a prior")
UNSEEN = 10_000


def methods(shape: str, count: int) -> dict[str, float]:
    stream = shapes.make(shape, UNSEEN + count)
    unseen = replace(stream, examples=stream.examples[:UNSEEN])
    learner = streamal.ActiveLearner(budget=0.01, **shapes.SETTINGS.get(shape, {}))
    seconds = {}
    with scratch() as folder:
        path = folder / "model"
        for name, work in {
            "`teach`": lambda: learner.teach(stream.examples[UNSEEN:], stream.truths[UNSEEN:]),
            "`save`": lambda: learner.save(path),
            f"`load`, `predict` {UNSEEN:,}": lambda: streamal.load(path).predict(unseen.examples),
            "`evaluate`": learner.evaluate,
            "`review`": learner.review,
            f"`observe` {UNSEEN:,}, 1% answered": lambda: library.follow(learner, unseen, 1000),
        }.items():
            began = time.process_time()
            work()
            seconds[f"{shape}, {name}"] = time.process_time() - began
    return seconds


def fine_tuning(sizes: list[int], wanted: Wanted) -> Lines:
    """It needs the extra `tune`."""
    for name, fine_tune in {"frozen": False, "with `fine_tune`": True}.items():
        if wanted(line := f"`teach` of texts to an encoder, {name}, s"):
            yield line, [_teach_texts(size, fine_tune) for size in sizes]


def _teach_texts(count: int, fine_tune: bool) -> float:
    stream, began = shapes.make("text of 25 words", count), time.process_time()
    learner = streamal.ActiveLearner(text_encoder=ENCODER, fine_tune=fine_tune)
    learner.teach(stream.examples, stream.truths)
    return time.process_time() - began


def table(sizes: list[int], wanted: Wanted) -> Lines:
    for shape in filter(wanted, SHAPES):
        yield from side_by_side([methods(shape, size) for size in sizes], "s")
