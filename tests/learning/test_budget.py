import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamal import ActiveLearner
from streamal.errors import SettingsError
from streamal.learning.pipeline import Pipeline
from streamal.messages import Label
from tests.learning.streams import (
    Clock,
    Replica,
    batches,
    blobs,
    doubts,
    feed,
    scripted,
    split,
)

THRESHOLDS = ["quantile", "fixed", "variable", "randomised", "split"]
DAY = 86400
RATE = {"budget": "100/day"}
STARTS = itertools.count(0, 100_000)
SCORES = {
    "random": lambda rng, count: rng.random(count),
    "tied": lambda rng, count: np.full(count, 0.5),
    "sure": lambda rng, count: np.zeros(count),
    "rising": lambda rng, count: np.linspace(0, 1, count),
    "falling": lambda rng, count: np.linspace(1, 0, count) * rng.random(count) ** 0.1,
}


def assert_spent(spent, budget):
    assert abs(spent - budget) <= max(0.05 * budget, 2)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    threshold=st.sampled_from(THRESHOLDS),
    share=st.sampled_from([0.001, 0.01, 0.03, 0.1, 0.5]),
    scores=st.sampled_from(sorted(SCORES)),
    size=st.sampled_from([1, 7, 100, 5000]),
    seed=st.integers(0, 9),
)
def test_spend_follows_the_budget_all_along(threshold, share, scores, size, seed):
    learner = scripted(budget=share, threshold=threshold, seed=seed)
    count = int(min(150 / share, 600 * size, 12_000))
    seen = spent = 0
    for batch in batches(doubts(SCORES[scores](np.random.default_rng(seed), count)), size):
        seen += len(batch)
        spent += len(learner.observe(batch).queries)
        assert_spent(spent, seen * share)
        assert spent <= math.ceil(round(seen * share, 6))


@pytest.mark.parametrize("model", ["gp", "tree.HoeffdingTreeClassifier"])
def test_an_untrained_model_asks_at_the_budget(model):
    examples, _ = split(blobs(1000))
    assert_spent(len(feed(ActiveLearner(model=model, budget="10%"), examples)), 100)


def test_a_model_that_knows_nothing_asks_about_the_first_example():
    assert len(ActiveLearner(budget="0.1%").observe([{"x": 1.5}]).queries) == 1


def test_a_budget_of_nothing_asks_nothing_and_of_everything_asks_all():
    rows = doubts(np.linspace(0, 1, 200))
    assert feed(scripted(budget=0), rows) == []
    assert [query.id for query in feed(scripted(budget=1), rows)] == [row["id"] for row in rows]


@pytest.mark.parametrize("threshold", THRESHOLDS)
def test_at_a_low_rate_the_best_of_the_recent_is_asked(threshold):
    rows = doubts(np.random.default_rng(0).random(5000))
    learner = scripted(budget="0.2%", threshold=threshold, audit_share=0)
    learner.teach([{"doubt": 0.5}], ["a"])
    asked = feed(learner, rows, size=5)
    assert len(asked) >= 8
    assert min(query.example["doubt"] for query in asked) > 0.99


@pytest.mark.parametrize("threshold", THRESHOLDS)
def test_every_threshold_prefers_doubtful_examples(threshold):
    rows = doubts(np.random.default_rng(0).random(4000))
    learner = scripted(budget="20%", threshold=threshold, fixed_threshold=0.7, audit_share=0)
    assert np.mean([query.example["doubt"] for query in feed(learner, rows)]) > 0.6


def asked_on_arrival(threshold):
    """The doubts that a rule passed. What it leaves unspent goes to earlier examples."""
    learner = scripted(budget="20%", threshold=threshold, fixed_threshold=0.7, audit_share=0)
    rows = doubts(np.random.default_rng(0).random(3000))
    queries = [(row, learner.observe([row]).queries) for row in rows]
    passed = [row["doubt"] for row, asked in queries if row["id"] in {each.id for each in asked}]
    return np.array(passed), learner.stats


@pytest.mark.parametrize(
    ("threshold", "least_sure", "most_sure"),
    [("fixed", 0, 0), ("variable", 0.02, 0.5), ("randomised", 0.1, 0.6), ("split", 0.1, 0.6)],
)
def test_a_rule_asks_about_examples_as_they_come(threshold, least_sure, most_sure):
    passed, stats = asked_on_arrival(threshold)
    assert len(passed) > 0.9 * stats.queries
    assert least_sure <= np.mean(passed < 0.6) <= most_sure


def test_the_variable_threshold_settles_where_half_pass_and_its_variants_reach_below_it():
    lowest = {name: asked_on_arrival(name)[0][100:].min() for name in THRESHOLDS[2:]}
    assert 0.35 < asked_on_arrival("variable")[1].threshold < 0.65
    assert lowest["variable"] > 0.3
    assert max(lowest["randomised"], lowest["split"]) < 0.1


@pytest.mark.parametrize("size", [1, 500])
def test_copies_of_one_doubtful_item_are_asked_once(size):
    rows = doubts(np.random.default_rng(0).random(1000) / 2)
    rows[::5] = [{"id": f"copy{number}", "doubt": 1.0} for number in range(200)]
    asked = feed(scripted(budget="10%"), rows, size)
    assert sum(query.example["doubt"] == 1 for query in asked) == 1
    assert_spent(len(asked), 100)


def run_days(replicas, days, rows_a_step=lambda hour, replica: 6):
    """Steps of five minutes. Gives each replica's queries. All record them all, in any order."""
    rng, clock, asked = np.random.default_rng(0), replicas[0].clock, [[] for _ in replicas]
    for step in range(round(days * 288)):
        clock.now += 300
        for number in rng.permutation(len(replicas)):
            rows = doubts(rng.random(rows_a_step(step / 12 % 24, number)), next(STARTS))
            queries = replicas[number].observe(rows) if rows else replicas[number].idle()
            for replica in replicas:
                replica.record(queries)
            asked[number] += queries
    return asked


@pytest.mark.parametrize("threshold", ["quantile", "variable"])
@pytest.mark.parametrize("count", [1, 3])
def test_a_rate_is_shared_by_replicas(count, threshold):
    clock = Clock()
    replicas = [
        Replica(clock, name=str(seed), seed=seed, threshold=threshold, **RATE)
        for seed in range(count)
    ]
    asked = run_days(replicas, 2)
    assert_spent(sum(map(len, asked)), 200)
    assert min(map(len, asked)) > 150 / count


@pytest.mark.parametrize("is_nightly", [False, True])
def test_replicas_share_a_rate_by_their_traffic(is_nightly):
    clock = Clock()
    replicas = [Replica(clock, name=name, audit_share=0, **RATE) for name in ("small", "large")]

    def rows(hour, replica):
        return 1 if not replica else 99 if not is_nightly else 99 * 288 * (hour == 0)

    small, large = run_days(replicas, 2, rows)
    assert_spent(len(small) + len(large), 200)
    assert len(small) <= 8
    assert np.median([query.example["doubt"] for query in large]) > 0.95


def test_a_replica_spends_the_rate_that_a_larger_one_leaves():
    clock = Clock()
    small, large = (Replica(clock, name=name, **RATE) for name in ("small", "large"))
    run_days([small, large], 0.5, lambda hour, replica: 1 + 98 * replica)
    assert_spent(len(run_days([small], 1, lambda hour, replica: 1)[0]), 100)


def test_a_rate_survives_restarts():
    replica, spent = Replica(Clock(), **RATE), 0
    for _ in range(144):
        replica = replica.restarted(**RATE)
        spent += len(run_days([replica], 2 / 288)[0])
    assert_spent(spent, 100)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_clock_that_ran_ahead_does_not_stop_the_asking(restarts):
    replica = Replica(clock := Clock(), budget="60/hour")
    clock.now += 3600
    run_days([replica], 2 / 288)
    clock.now -= 3600
    if restarts:
        replica = replica.restarted(budget="60/hour")
    spent = 0
    for _ in range(60):
        clock.now += 30
        replica.record(queries := replica.observe(doubts([0.5] * 5, next(STARTS))))
        spent += len(queries)
    assert_spent(spent, 30)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_nightly_batch_feeds_the_whole_day(restarts):
    replica = Replica(Clock(), **RATE)
    (asked,) = run_days([replica], 1 / 288, lambda hour, replica: 2000)
    replica = replica.restarted(**RATE) if restarts else replica
    asked += run_days([replica], 1, lambda hour, replica: 0)[0]
    assert_spent(len(asked), 101)
    assert np.median([query.example["doubt"] for query in asked]) > 0.9


@pytest.mark.parametrize("size", [1, 70, 2000])
def test_examples_that_are_delivered_again_earn_no_budget(size):
    rows = doubts(np.random.default_rng(0).random(3000))
    learner = scripted(budget="5%")
    spent = len(feed(learner, rows[:2000], size, answer=lambda query: "a"))
    spent += len(feed(learner, rows[1000:2000] + rows, size))
    assert_spent(spent, 150)
    assert_spent(learner.stats.budget_earned, 150)


def test_a_restart_knows_which_examples_earned_budget():
    rows = doubts(np.random.default_rng(0).random(1000))
    replica = Replica(Clock(), budget="10%")
    replica.record(replica.observe(rows))
    assert len(replica.restarted(budget="10%").observe(rows)) <= 2


def test_an_id_that_keeps_coming_does_not_use_up_the_budget():
    rows = doubts(np.random.default_rng(0).random(4000) / 2)
    rows[::2] = [{"id": "heartbeat", "doubt": 1.0}] * 2000
    assert_spent(len(feed(scripted(budget="10%"), rows)), 400)


def test_a_quiet_week_banks_no_burst():
    clock = Clock()
    learner = scripted(budget="100/day", clock=clock)
    learner.observe(doubts([0.5]))
    clock.now += 7 * DAY
    assert len(learner.observe(doubts(np.linspace(0, 1, 1000), 1)).queries) <= 3


def test_slow_labelers_get_the_best_items_and_no_burst_follows():
    learner, rng = (
        scripted(budget="20%", max_open_queries=40, audit_share=0),
        np.random.default_rng(0),
    )
    asked = []
    for step in range(200):
        asked += learner.observe(doubts(rng.random(100), 100 * step)).queries
        assert learner.stats.open_queries <= 40
        learner.label(learner.queue(1)[0].id, "a")
    assert len(asked) <= 240
    assert np.mean([query.example["doubt"] for query in asked[60:]]) > 0.97
    for query in learner.queue(40):
        learner.label(query.id, "a")
    assert len(learner.observe(doubts(rng.random(50), 10**6)).queries) <= 12


def test_queries_expire_and_a_late_label_still_counts():
    clock = Clock()
    learner = scripted(budget="10%", query_ttl="1h", clock=clock)
    asked = feed(learner, doubts(np.linspace(0, 1, 100)))
    clock.now += 3600
    assert learner.queue() == []
    assert learner.stats.expired_queries == len(asked) > 0
    learner.label(asked[0].id, "a")
    assert learner.stats.labels_learned == 1


def test_a_note_says_when_a_full_queue_holds_the_budget_back():
    learner, rows = scripted(budget="10%", max_open_queries=40), doubts(np.linspace(0, 1, 2000))
    for count, batch in enumerate(batches(rows, 100)):
        assert count > 1 or not learner.notes()
        learner.observe(batch)
    assert "max_open_queries" in learner.notes()[0]


def test_a_back_fill_leaves_room_for_fresh_examples():
    clock, rng = Clock(), np.random.default_rng(0)
    learner = scripted(budget="10%", max_open_queries=400, clock=clock)
    for batch in batches(doubts(rng.random(10_000)), 100):
        learner.observe(batch, times=[clock.now - 30 * DAY] * 100)
    assert 0 < learner.stats.open_queries <= 101
    assert_spent(len(feed(learner, doubts(rng.random(500), 10_000))), 50)


def test_a_backlog_spends_the_budget_on_its_most_doubtful_examples():
    learner = scripted(budget="1%", audit_share=0)
    rows = batches(doubts(np.random.default_rng(0).random(2000)), 200)
    asked = [query for batch in rows for query in learner.observe(batch, is_backlog=True).queries]
    assert len(asked) == 20
    assert min(query.example["doubt"] for query in asked) > 0.95


@pytest.mark.parametrize(
    ("is_backlog", "long_queue", "is_rationed"),
    [(True, 1000, True), (False, 20, True), (False, 1000, False)],
)
def test_few_examples_are_scored_in_full_in_a_backlog_or_behind_a_long_queue(
    is_backlog, long_queue, is_rationed, monkeypatch
):
    learner = ActiveLearner(model_params={"selection": {"long_queue": long_queue}})
    rows = [{"x": x} for x in np.random.default_rng(0).normal(size=8050).tolist()]
    learner.teach(rows[:50], [row["x"] > 0 for row in rows[:50]])
    examined, examine = [], Pipeline.examine
    monkeypatch.setattr(Pipeline, "examine", lambda *a: examined.append(len(a[1])) or examine(*a))
    for batch in batches(rows[50:], 500):
        learner.observe(batch, is_backlog=is_backlog)
    assert_spent(learner.stats.asked, 400)
    assert (0 < sum(examined) < 0.1 * 8000) == is_rationed


@pytest.mark.parametrize("has_labels", [False, True])
def test_queries_about_a_backlog_give_way_to_live_examples(has_labels):
    clock, rng = Clock(), np.random.default_rng(0)
    learner = scripted(budget="10%", max_open_queries=400, clock=clock)
    learner.teach([{"doubt": 0.5}] * has_labels, ["a"] * has_labels)
    for batch in batches(doubts(rng.random(20_000)), 100):
        learner.observe(batch, times=[clock.now - DAY / 2] * 100)
    assert learner.stats.open_queries > 390

    live = feed(learner, doubts(rng.random(1500), 20_000))
    assert_spent(len(live), 150)
    assert learner.stats.open_queries <= 400
    assert {each.id for each in live} <= {each.id for each in learner.queue(400)}


def test_picks_that_a_better_model_would_not_make_give_way():
    examples, labels = split(blobs(9000, classes=("a", "b")))
    rows = [{"id": str(row), **example} for row, example in enumerate(examples)]
    learner = ActiveLearner(budget="10%", max_open_queries=200)
    feed(learner, rows[:8000], 500)
    assert len(feed(learner, rows[8000:8400])) < 10

    learner.learn(Label(id=each.id, label=labels[int(each.id)]) for each in learner.queue(15))
    assert len(feed(learner, rows[8400:])) > 50
    assert learner.stats.open_queries <= 200


def test_selection_takes_its_constants_from_model_params():
    def spent(**params):
        learner = scripted(budget="10%", max_open_queries=400, model_params=params)
        for batch in batches(doubts(np.linspace(0, 1, 8000)), 100):
            learner.observe(batch, times=[0.0] * 100)
        return learner.stats.queries

    assert spent() <= 101 < spent(selection={"backfill_share": 0.5})
    assert spent(**{"selection.backfill_share": "0.1"}) <= 41
    with pytest.raises(SettingsError, match="did you mean horizon"):
        spent(selection={"horizn": 1})


def test_random_picks_do_not_fall_in_step_with_a_cycle_in_the_stream():
    learner = scripted(budget="10%", strategy="random", audit_share=0)
    asked = feed(learner, doubts(np.zeros(3000)), size=1)
    assert np.bincount([int(query.id[1:]) % 10 for query in asked], minlength=10).min() > 15
