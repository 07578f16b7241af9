"""Routing between the model, a machine and people, as `streamal simulate` shows it."""

import csv
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from streamal import ActiveLearner
from streamal.cli import build_app
from streamal.config.budget import Share
from streamal.errors import StreamalError
from streamal.learning.selection.routing import CallBudget
from streamal.messages import Label
from tests.learning.streams import blobs, split

ROWS = blobs(1200, classes="abcd", spread=1.3)


@pytest.fixture
def simulate(tmp_path):
    def simulate(machine, *flags, rows=ROWS):
        with (path := tmp_path / "rows.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, [*rows[0], "llm"])
            writer.writeheader()
            writer.writerows(row | {"llm": machine(row)} for row in rows)
        command = [
            "simulate",
            str(path),
            "--machine-column",
            "llm",
            "--delay",
            "20",
            "--json",
            *flags,
        ]
        return json.loads(CliRunner().invoke(build_app(), command, catch_exceptions=False).stdout)

    return simulate


def sloppy(share):
    rng = np.random.default_rng(0)
    return lambda row: rng.choice(list("abcd")) if rng.random() < share else row["label"]


def test_the_machine_gets_the_most_doubtful_within_its_budget(simulate):
    result = simulate(sloppy(0), "--llm-budget", "20%", "--budget", "0")
    decisions, errors = result["decisions"], 1 - result["accuracy"]
    assert 0.19 < decisions["shares"]["machine"] == decisions["calls"] / 1200 <= 0.2
    assert sum(decisions["shares"].values()) == pytest.approx(1)
    assert decisions["shares"]["person"] == result["labels"] == 0
    assert 1 - decisions["accuracy"] < 0.72 * errors  # random calls would leave 0.8 of them
    assert 0.1 < errors < 0.5  # the column is no feature


def test_people_get_the_answers_of_the_machine_that_are_most_in_doubt(simulate):
    alone, helped = (
        simulate(sloppy(0.3), "--llm-budget", "50%", "--budget", budget) for budget in ("0", "4%")
    )
    assert 40 <= helped["labels"] <= 48
    mended = (helped["decisions"]["accuracy"] - alone["decisions"]["accuracy"]) * 1200
    assert mended > 0.5 * helped["labels"]


def test_a_call_that_gives_no_answer_costs_budget_and_ends_in_a_fallback(simulate):
    decisions = simulate(lambda _: "", "--llm-budget", "10%", "--budget", "0")["decisions"]
    assert 110 <= decisions["calls"] <= 120
    assert decisions["shares"] == {"model": 0, "machine": 0, "person": 0, "fallback": 1}


@pytest.mark.parametrize("budget", ["0", "10%"])
def test_under_an_error_limit_the_calls_fall_as_the_model_learns(simulate, budget):
    rows, flags = blobs(2000, spread=0.8), ["--llm-budget", "60%", "--max-error", "5%"]
    early, whole = (
        simulate(sloppy(0), *flags, "--budget", budget, "--limit", limit, rows=rows)["decisions"]
        for limit in ("200", "2000")
    )
    assert whole["shares"]["model"] > early["shares"]["model"] + 0.2
    assert whole["model_accuracy"] > 0.95
    assert whole["shares"]["machine"] < 0.6 * early["shares"]["machine"]
    assert whole["calls"] <= 1200


@pytest.mark.parametrize(("labeler", "ticks"), [("llm:small", 30), ("a file", 0)])
def test_only_the_answers_to_calls_tell_of_drift(labeler, ticks):
    learner = ActiveLearner(budget=0)
    learner.ask(split(ROWS[:1])[0])
    before, (examples, labels) = learner.pipeline.clock.now, split(ROWS[1:31])
    learner.learn(
        Label(id=f"m{row}", label=label, example=example, labeler=labeler, source="machine")
        for row, (example, label) in enumerate(zip(examples, labels, strict=True))
    )
    assert learner.pipeline.clock.now - before == ticks


def test_numbers_and_sets_of_classes_are_routed_too(simulate):
    xs = np.random.default_rng(0).normal(size=(300, 2)).round(3).tolist()
    numbers = [{"x": x, "label": round(np.sin(2 * x), 3)} for x, _ in xs]
    sets = [{"x": x, "y": y, "label": "any" + "|x" * (x > 0) + "|y" * (y > 0)} for x, y in xs]
    flags = [lambda row: row["label"], "--llm-budget", "30%", "--task"]
    by_number = simulate(*flags, "regression", rows=numbers)
    by_set = simulate(*flags, "multilabel", rows=sets)
    assert by_number["decisions"]["mae"] < 0.8 * by_number["mae"]
    assert by_set["decisions"]["accuracy"] > by_set["accuracy"] > 0.7


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "needs --llm-budget"),
        (["--llm-budget", "5%", "--machine-column", "gpt", "--limit", "9"], "no column 'gpt'"),
    ],
)
def test_a_missing_budget_or_column_is_named(simulate, flags, cause):
    with pytest.raises(StreamalError, match=cause):
        simulate(sloppy(0), *flags)


@pytest.mark.parametrize("batch", [1, 7, 500])
@pytest.mark.parametrize("trend", [0, 1, -1])
def test_no_stretch_of_a_stream_overspends_whatever_its_doubts_do(batch, trend):
    rng = np.random.default_rng(0)
    budget, picked = CallBudget(Share(0.1), rng), []
    noise = rng.random(3500)
    doubts = noise + trend * np.arange(3500) / 3500
    for start in range(0, 3500, batch):
        budget.earn(batch, 0, 10**6, 0)
        picked += (start + budget.pick(doubts[start : start + batch])).tolist()
        assert len(picked) <= 0.1 * (start + batch) + 1e-6
    assert len(picked) > 335
    assert noise[picked].mean() > 0.88
