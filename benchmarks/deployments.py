"""Whether the intervals of the status cover the truth, over whole replayed deployments.

    python -m benchmarks.deployments [--data DATA_FOLDER] [--runs N] [SCENARIO ...]

Each run is looked at halfway and at its end. The truth for today's model is its score on rows that
the replay leaves out or, where the stream drifts, on the rows that come next.
"""

import argparse
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from streamal import ActiveLearner
from streamal.learning.evaluation.current_model import grade
from streamal.messages import Label

BATCH, NEXT_ROWS = 50, 500
BURST = 1250
"""Outcomes and a machine's answers are sent once in so many rows."""
RARE = {"classes": "c0,c1", "class_of_interest": "c1", "prior_field": "score"}


def clouds(
    count, rng, shares=(0.4, 0.35, 0.25), turn=None, new_after=1.0, spread=1.2
) -> list[dict]:
    """A cloud of points for each class, on a circle. `turn` rotates them by the time, from 0 to 1.

    From `new_after` on, three rows in ten are of one more class. `score` is a rough model of c1.
    """
    times, kinds = np.arange(count) / count, rng.choice(len(shares), count, p=shares)
    angles = 2 * np.pi * (kinds / len(shares) + (turn(times) if turn else 0))
    points = 2 * np.c_[np.cos(angles), np.sin(angles), np.zeros((count, 2))]
    is_new = (times >= new_after) & (rng.random(count) < 0.3)
    kinds[is_new], points[is_new] = len(shares), (0, 0, 3, 0)
    points += rng.normal(0, spread, points.shape)
    scores = 1 / (1 + np.exp(1.5 * (points[:, 0] + rng.normal(size=count)) + 2))
    return [
        dict(zip("wxyz", point, strict=True)) | {"score": score, "label": f"c{kind}"}
        for point, score, kind in zip(points.tolist(), scores.tolist(), kinds, strict=True)
    ]


def amounts(count, rng) -> list[dict]:
    xs = rng.normal(size=(count, 2)).tolist()
    return [{"x": x, "y": y, "label": x * y + rng.laplace() * (1 + abs(x)) / 4} for x, y in xs]


@dataclass(frozen=True)
class Scenario:
    stream: Callable = clouds
    rows: int = 5000
    settings: dict = field(default_factory=dict)
    test_rows: int = 10_000
    drifts: bool = False
    delay: int = 100
    """The rows that pass before an answer comes."""
    pace: float | None = None
    """The share of the queries that labelers have time for."""
    oldest_first: bool = False
    stop_after: int = 10**9
    skips: float = 0
    """The chance of skipping an item that the model gets wrong."""
    cannot_name: str | None = None
    mistakes: float = 0
    machine: float | None = None
    """The accuracy of a machine that answers every query, and a tenth of the other rows."""
    outcomes: tuple[str, ...] = ()
    default_outcome: bool = False


fraud = Scenario(partial(clouds, shares=(0.95, 0.05)), settings=RARE)
SCENARIOS = {
    "Labelers keep up": Scenario(),
    "Behind, best first": Scenario(pace=0.5),
    "Behind, oldest first": Scenario(pace=0.75, oldest_first=True),
    "Skip hard items": Scenario(skips=0.8),
    "Wrong one time in ten": Scenario(mistakes=0.1),
    "A machine labeler": Scenario(machine=0.75),
    "Audits at unequal chances": Scenario(settings={"max_error": "10%"}),
    "A new class": Scenario(partial(clouds, new_after=0.35), drifts=True),
    "A new class, never labelled": Scenario(
        partial(clouds, new_after=0.35), drifts=True, cannot_name="c3"
    ),
    "Sudden drift": Scenario(partial(clouds, turn=lambda at: (at > 0.33) / 3), drifts=True),
    "Steady drift": Scenario(partial(clouds, turn=lambda at: at), drifts=True),
    "Regression": Scenario(amounts, settings={"task": "regression"}, skips=0.2),
    "A rare class": fraud,
    "Outcomes of one class": replace(fraud, outcomes=("c1",)),
    "The same, and labelers stop": replace(fraud, outcomes=("c1",), stop_after=25),
    "The same, with a default": replace(
        fraud, rows=2500, outcomes=("c1",), stop_after=25, default_outcome=True
    ),
    "Outcomes of both classes": replace(fraud, rows=2500, outcomes=("c0", "c1")),
}
SHUFFLED = ("adult", "pendigits", "banking77", "kr_vs_k")
TEMPORAL = ("moving_squares", "elec2", "rialto", "noaa_weather", "insects_gradual")


def recorded(path: Path, count: int, rng) -> list[dict]:
    """A temporal stream is entered at a random place."""
    table = pd.read_csv(path, dtype={"label": str})
    if path.name.startswith(TEMPORAL):
        table = table[rng.integers(len(table) - count) :]
    else:
        table = table.sample(frac=1, random_state=rng)
    return table[:count].to_dict("records")


class Deployment:
    """One row takes one second, so a time is also a place in the stream."""

    def __init__(self, scenario: Scenario, seed: int, **settings) -> None:
        self.scenario, self.rng, self.now = scenario, np.random.default_rng(seed), 0
        more = NEXT_ROWS if scenario.drifts else scenario.test_rows
        self.rows = scenario.stream(scenario.rows + more, self.rng)
        self.truths = np.array([row.pop("label") for row in self.rows], object)
        if "prior_field" not in scenario.settings:
            self.rows = [{k: v for k, v in row.items() if k != "score"} for row in self.rows]
        settings = {"budget": 0.1, "audit_share": 0.2, "seed": seed} | scenario.settings | settings
        self.learner = ActiveLearner(clock=lambda: self.now, **settings)
        self.classes = sorted(set(self.truths[: scenario.rows // 4]))
        self.unsent = []
        self.served, self.waiting, self.seen, self.time_left = [], deque(), set(), 0.0

    def run_until(self, stop: int) -> None:
        while (start := len(self.served)) < stop:
            rows = range(start, start + BATCH)
            self.now = rows[-1]
            examples = self.rows[start : start + BATCH]
            predictions, queries = self.learner.observe(examples, list(map(str, rows)), rows)
            self.served += predictions.values
            self.waiting += queries
            self.unsent += [*self._machine(rows, queries), *self._outcomes(rows)]
            is_due = rows.stop % BURST == 0 or rows.stop == stop
            self.learner.learn([*self._people(), *(self.unsent if is_due else ())])
            self.unsent = [] if is_due else self.unsent

    def _people(self) -> Iterator[Label]:
        scenario, waiting = self.scenario, self.waiting
        self.time_left += (scenario.pace or 10) * BATCH * self.learner.settings.budget.share
        if scenario.pace and not scenario.oldest_first:
            waiting = deque(self.learner.queue(int(self.time_left), self.seen))
        while waiting and self.time_left >= 1 and len(self.seen) < scenario.stop_after:
            if not scenario.pace and waiting[0].asked_at > self.now - scenario.delay:
                break
            self.seen.add(id := waiting.popleft().id)
            self.time_left, truth = self.time_left - 1, self.truths[int(id)]
            is_hard = self.served[int(id)] not in (truth, None)
            if truth != scenario.cannot_name and self.rng.random() >= scenario.skips * is_hard:
                yield Label(id=id, label=self._said(truth, scenario.mistakes), labeler="ann")

    def _machine(self, rows: range, queries: list) -> Iterator[Label]:
        if self.scenario.machine:
            for row in {*rows[::10], *(int(query.id) for query in queries)}:
                label = self._said(self.truths[row], 1 - self.scenario.machine)
                yield self._late(row, label, source="machine", labeler="bot")

    def _outcomes(self, rows: range) -> Iterator[Label]:
        """They come 500 rows late, and the default for the other rows 250 after that."""
        for row in rows:
            if row >= 500 and (truth := self.truths[row - 500]) in self.scenario.outcomes:
                yield self._late(row - 500, truth, source="outcome")
            if row >= 750 and self.scenario.default_outcome:
                yield self._late(row - 750, self.truths[row - 750], source="outcome", sampled=True)

    def _late(self, row: int, label: str, **fields) -> Label:
        return Label(id=str(row), label=label, example=self.rows[row], seen_at=row, **fields)

    def _said(self, truth, mistakes: float):
        if self.rng.random() >= mistakes:
            return truth
        return str(self.rng.choice([name for name in self.classes if name != truth]))

    def score(self, predictions, rows: slice) -> float:
        said, truths = np.array(predictions, object), self.truths[rows]
        if self.learner.task.measure.is_share:
            return float(np.mean(said == truths))
        return float(np.nanmean(np.abs(said.astype(float) - truths.astype(float))))

    def served_figures(self) -> Iterator[tuple]:
        report = self.learner.monitor.quality.report()

        def period(since: float, until: float) -> slice:
            return slice(max(int(since) + 1 - BATCH, 0), int(until) + 1)

        rows = period(report.since or 0, report.until or 0)
        estimate = report.accuracy or report.mean_absolute_error
        assert estimate or report.reason
        yield "as served", estimate, estimate and self.score(self.served[rows], rows)
        for point in report.history:
            block = period(point.since, point.at)
            yield "history", point, self.score(self.served[block], block)
        said, true = np.array(self.served[rows], object), self.truths[rows]
        for name, quality in report.classes.items():
            yield "by class", quality.precision, _mean(true[said == name] == name)
            yield "by class", quality.recall, _mean(said[true == name] == name)
        if report.prior:
            flags = np.array([row["score"] for row in self.rows[rows]]) > 0.5
            yield "prior", report.prior, _mean(flags == (true == "c1"))

    def figures(self) -> Iterator[tuple]:
        """Each is a name, an estimate or None, and the truth."""
        scenario, forecast = self.scenario, None
        test = slice(scenario.rows, None)
        for stop in (scenario.rows // 2, scenario.rows):
            self.run_until(stop)
            is_first = stop < scenario.rows
            yield from self.served_figures()
            *_, (today, reason, of_class) = islice(grade(self.learner.holdout()), 1 + is_first)
            assert today or reason
            if scenario.drifts:
                self.run_until(stop + NEXT_ROWS)
                truth = self.score(self.served[stop:], slice(stop, stop + NEXT_ROWS))
            else:
                predictions = self.learner.predict(self.rows[test])
                truth = self.score(predictions.values, test)
            yield "today", today and today.estimate, truth
            if forecast and not scenario.drifts:
                sign = 1 if self.learner.task.measure.is_share else -1
                yield "doubling", forecast[0], sign * (truth - forecast[1])
            forecast = today and today.doubling_gain, truth
            if of_class:
                is_true = self.truths[test] == "c1"
                scores = predictions.probabilities[:, predictions.classes.index("c1")]
                yield from _of_class(of_class.model, scores, is_true)
                scores = np.array([row["score"] for row in self.rows[test]])
                yield from _of_class(of_class.prior, scores, is_true)


def _of_class(ranking, scores, is_true) -> Iterator[tuple]:
    yield "av. precision", ranking.average_precision, average_precision_score(is_true, scores)
    for each in ranking.cut_offs:
        yield "precision", each.precision, _mean(is_true[scores >= each.cut_off])
        yield "recall", each.recall, _mean(scores[is_true] >= each.cut_off)
        yield "flagged", each.flagged, _mean(scores >= each.cut_off)


def _mean(values) -> float:
    return float(np.mean(values)) if len(values) else np.nan


def replay(scenario: Scenario, seeds, **settings) -> pd.DataFrame:
    """A row for each figure. One that is withheld has no `covered` and no `width`."""
    return pd.DataFrame(
        {"seed": seed, "figure": name, "truth": truth, "shown": estimate is not None}
        | (_judged(estimate, truth) if estimate and not np.isnan(truth) else {})
        for seed in seeds
        for name, estimate, truth in Deployment(scenario, seed, **settings).figures()
    ).reindex(columns=["seed", "figure", "truth", "shown", "value", "covered", "width"])


def _judged(estimate, truth: float) -> dict:
    covered = float(estimate.low - 1e-9 <= truth <= estimate.high + 1e-9)
    return {"value": estimate.value, "covered": covered, "width": estimate.high - estimate.low}


def summary(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    groups = table.assign(bias=table.value - table.truth).groupby(by, sort=False)
    means = groups[["shown", "covered", "width", "bias"]].mean().round(3)
    return means.assign(intervals=groups.covered.count())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help="The starts of their names")
    parser.add_argument("--data", type=Path, help="Adds recorded streams from this folder")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    given, scenarios = parser.parse_args(), dict(SCENARIOS)
    for name in SHUFFLED + TEMPORAL if given.data else ():
        stream = partial(recorded, given.data / f"{name}.csv.gz")
        scenarios[name] = Scenario(stream, drifts=name in TEMPORAL)
    tables, seeds = [], range(given.first_seed, given.first_seed + given.runs)
    for name, scenario in scenarios.items():
        if name.startswith(tuple(given.scenarios) or ""):
            tables.append(replay(scenario, seeds))
            print(name, summary(tables[-1], ["figure"]), sep="\n", flush=True)
    print("All", summary(pd.concat(tables), ["figure"]), sep="\n")


if __name__ == "__main__":
    main()
