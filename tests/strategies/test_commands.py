"""`streamal strategies`, `rank` and `suggest`, as a user runs them."""

import json
import re
import subprocess
import sys

import pytest

from tests.learning.streams import blobs, split
from tests.support import ROOT, wait_until


def streamal(*arguments):
    command = [sys.executable, "-m", "streamal", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def answer(*arguments):
    done = streamal(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def backlog(tmp_path):
    """The first 15 rows have a label."""
    lines = [
        f"r{at},{row['x']:.3f},{row['y']:.3f},{row['label'] if at < 15 else ''}\n"
        for at, row in enumerate(blobs(200))
    ]
    (path := tmp_path / "backlog.csv").write_text("id,x,y,label\n" + "".join(lines))
    return path


def test_strategies_are_listed_with_their_needs_and_all_are_in_the_manual():
    listed = {each["name"]: each for each in answer("strategies")}
    assert listed["margin"]["needs"] == ["probabilities"]
    assert listed["bald"]["tasks"] == ["classification", "regression"]
    table, manual = streamal("strategies").stdout, (ROOT / "docs/strategies.md").read_text()
    assert all(name in table and f"`{name}`" in manual for name in listed)


def test_rank_gives_rows_counted_from_zero(backlog):
    picks = answer("rank", backlog, "--count", 7, "--strategy", "Soft-Vote-Entropy")
    assert len(picks) == 7
    assert all(pick["row"] >= 15 and pick["example"]["id"] == f"r{pick['row']}" for pick in picks)
    assert {pick["reason"] for pick in picks} == {"soft_vote_entropy"}
    assert {pick["prediction"] for pick in picks} <= set("abc")


def test_rank_says_when_it_starts_cold(tmp_path):
    (path := tmp_path / "new.csv").write_text("x\n1.5\n2.5\n0.5\n")
    done = streamal("rank", path, "--count", 2)
    assert "cold start" in done.stderr
    assert "0 labels, 3 in the pool" in done.stdout
    assert len(done.stdout.splitlines()) == 4


def test_na_marks_the_pool_unless_empty_labels_do(tmp_path):
    (path := tmp_path / "from-r.csv").write_text("x,label\n0.5,EU\n1.5,NA\n2.5,AS\n")
    assert [pick["row"] for pick in answer("rank", path)] == [1]
    path.write_text(path.read_text() + "1.6,\n")
    assert [(pick["row"], pick["prediction"]) for pick in answer("rank", path)] == [(3, "NA")]


def test_rank_puts_its_picks_on_a_services_queue_once(backlog, run_service):
    service = run_service(budget="0")
    for _ in range(2):
        picks = answer("rank", backlog, "--count", 5, "--url", service.url)
    queued = service.get("/v1/queries?limit=100")
    assert sorted(query["id"] for query in queued) == sorted(f"r{pick['row']}" for pick in picks)


def test_suggest_starts_from_a_header_and_goes_on_from_the_results(tmp_path):
    (path := tmp_path / "trials.csv").write_text("x,n,loss\n")
    flags = ["--goal=minimize", "--label-column=loss", "--bounds", "x=-2:3", "--bounds", "n=1:9"]
    assert answer("suggest", path, *flags)["example"].keys() == {"x", "n"}
    path.write_text("x,n,loss\n-1.5,2,7.25\n0.5,8,1.25\n2.5,4,3.25\n")
    suggestion = answer("suggest", path, *flags)
    assert -2 <= suggestion["example"]["x"] <= 3
    assert type(suggestion["example"]["n"]) is int
    assert suggestion["score"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rank --label-column id", "every row has a label"),
        ("rank --label-column class", "no column is named 'class'"),
        ("suggest --bounds x=1", "--bounds x=1 is not NAME=LOW:HIGH"),
        ("suggest --goal maximize", "row 0 .* is not a number"),
    ],
)
def test_a_mistake_gets_one_line(backlog, arguments, message):
    done = streamal(*arguments.split(), backlog)
    assert done.returncode == 1
    assert re.fullmatch(f"streamal: .*{message}.*\n", done.stderr)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "probit", "strategy": "model-change"},
        {"model": "committee", "strategy": "density_weighted_kl_divergence"},
    ],
)
def test_a_service_asks_by_the_named_strategy(settings, run_service):
    service = run_service(budget="10%", audit_share=0, **settings)
    examples, labels = split(blobs(215))
    taught = zip(range(15), examples, labels, strict=False)
    service.post("/v1/labels", [{"id": id, "example": x, "label": y} for id, x, y in taught])
    service.post("/v1/examples", examples[15:])
    service.wait_for_status(examples=200)
    queries = wait_until(lambda: service.get("/v1/queries?limit=100"), "queries")
    assert {query["reason"] for query in queries} == {settings["strategy"].replace("-", "_")}
