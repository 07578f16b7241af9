"""What each rule of the default model earns: its accuracy with the rule, less that without.

    python -m benchmarks.accuracy.ablation DATA_FOLDER [RULE ...]

Other picks would move a stream's accuracy by more than most rules do. So one run chooses the
labels, and the model learns those again with each rule off. Rules of the strategy get whole runs.
"""

import argparse
from collections import defaultdict
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.label_efficiency import DELAY, rows_of
from streamal import Simulation
from streamal.learning.models.batch.ensemble import SCHEDULES, Schedule
from streamal.learning.models.gp.posterior import Fit
from streamal.learning.models.labels import Labels
from streamal.learning.models.likelihoods import likelihood_of
from streamal.learning.models.stack import Stack

ROWS, GRADED_EVERY = 10_000, 4
ADD = Fit.add
DRIFTING = ("elec2", "insects_gradual", "outdoor", "gas_drift", "moving_squares", "rialto")
STEADY = ("pendigits", "adult", "chess", "ring", "nursery", "kr_vs_k", "banana", "spambase")


class Rule(NamedTuple):
    off: dict
    """The `model_params`, or the names under `streamal.learning`, that turn it off."""
    streams: tuple[str, ...] = DRIFTING + STEADY
    budget: float = 0.02


def never(learner: str) -> dict:
    return {"models.batch.ensemble.SCHEDULES": SCHEDULES | {learner: Schedule(10**9, 1)}}


DENSE = ("adult", "chess", "nursery", "grid", "spambase"), 0.08
RULES = {
    "graph": Rule({"models.gp.space.MIN_NODES": 10**9}),
    "extra_trees": Rule(never("extra_trees")),
    "naive_bayes": Rule(never("naive_bayes")),
    "radius": Rule({"models.gp.space.RADIAL_SIZE": 0}),
    "change_points": Rule({"change_log_odds": 1e9}, DRIFTING),
    "delays": Rule({"models.gp.posterior.Fit.add": lambda *given: ADD(*given[:3])}, DRIFTING),
    "boosted_trees": Rule(never("boosted_trees"), *DENSE),
    "thinning_only_runs": Rule(
        {"models.gp.rebuild.uncorrelated_lag": lambda _, most: most}, *DENSE
    ),
    "thinning": Rule({"models.gp.rebuild.stride_for": lambda _: 1}, DRIFTING[2:5], 0.08),
    "linear": Rule(never("linear"), ("trec", "sst2"), 0.08),
    "exploration": Rule({"strategies.error_reduction.EXPLORATION": 0}),
    "screen_novelty": Rule({"strategies.uncertainty.SCREEN_NOVELTY": 0}),
}


def simulate(path: Path, budget: float, seed: int) -> tuple[Simulation, list[dict]]:
    return Simulation(delay=DELAY, budget=budget, seed=seed), rows_of(path)[:ROWS]


@cache
def recorded(path: Path, budget: float, seed: int) -> tuple:
    """The task, the rows' classes, and the last model's labels and rows, each with its time."""
    (simulation, rows), lessons = simulate(path, budget, seed), defaultdict(list)

    def recording(method):
        def call(model, batch):
            lessons[model].append((batch, simulation.learner.pipeline.clock.now))
            return method(model, batch)

        return patch.object(Stack, method.__name__, call)

    with recording(Stack.observe), recording(Stack.learn):
        simulation.run(rows)
    task, found = simulation.learner.task, lessons[simulation.learner.pipeline.model]
    observed = sum(len(batch) for batch, _ in found if not isinstance(batch, Labels))
    return task, np.array([task.encode(row["label"])[0] for row in rows[-observed:]], int), found


def replayed(path: Path, budget: float, seed: int, params: dict) -> tuple[float, float]:
    """Accuracy in percent and log loss, on the recorded run's labels."""
    task, truths, lessons = recorded(path, budget, seed)
    model, at, grades = Stack(likelihood_of(task), seed, params), 0, []
    for batch, time in lessons:
        if isinstance(batch, Labels):
            model.learn(batch)
        else:
            model.observe(batch)
            rows = np.arange(-at % GRADED_EVERY, len(batch), GRADED_EVERY)
            found = model.predict(batch.take(rows), time).outputs
            shares, classes = np.zeros((len(rows), len(task.classes))), truths[at + rows]
            shares[:, : found.shape[1]], at = found, at + len(batch)
            losses = -np.log(shares[np.arange(len(rows)), classes] + 0.01)
            grades.append(np.c_[100 * (shares.argmax(axis=1) == classes), losses])
        model.refit()
    return tuple(np.concatenate(grades).mean(axis=0))


def measured(path: Path, budget: float, seed: int, off: dict, picks: bool) -> tuple[float, float]:
    if not picks:
        recorded(path, budget, seed)  # with every rule on
    with ExitStack() as patches:
        for name in (name for name in off if "." in name):
            patches.enter_context(patch(f"streamal.learning.{name}", off[name]))
        if not picks:
            return replayed(path, budget, seed, {k: v for k, v in off.items() if "." not in k})
        simulation, rows = simulate(path, budget, seed)
        return 100 * simulation.run(rows).summary()["accuracy"], np.nan


@cache
def usual(path: Path, budget: float, seed: int, picks: bool) -> tuple[float, float]:
    return measured(path, budget, seed, {}, picks)


def report(data: Path, name: str, rule: Rule, seeds: int) -> str:
    gains = np.zeros((len(rule.streams), seeds, 2))
    picks = any(each.startswith(("strategies.", "selection.")) for each in rule.off)
    for stream, seed in np.ndindex(gains.shape[:2]):
        run = data / f"{rule.streams[stream]}.csv.gz", rule.budget, seed
        gains[stream, seed] = np.subtract(usual(*run, picks), measured(*run, rule.off, picks))
    points, losses = gains.mean(axis=1).T
    error = np.sqrt(gains[:, :, 0].var(axis=1, ddof=1).mean() / gains[:, :, 0].size)
    ends = (f"{points[at]:+.1f} on {rule.streams[at]}" for at in (points.argmin(), points.argmax()))
    return (
        f"{name}: {points.mean():+.2f} ± {error:.2f} points, from {' to '.join(ends)}; "
        f"log loss {losses.mean():+.3f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("rules", nargs="*", default=list(RULES), help=", ".join(RULES))
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    with threadpool_limits(1):
        for name in given.rules:
            print(report(given.data, name, RULES[name], given.seeds), flush=True)
