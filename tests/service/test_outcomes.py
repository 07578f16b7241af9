"""Labels that name only an id, long after the example was read."""

import threading

import httpx
import numpy as np
import pytest

from streamal.errors import SettingsError
from streamal.messages import Label
from streamal.service.engine import Engine
from tests.service.helpers import (
    body,
    examples,
    exported,
    feed,
    files_holding,
    reaches,
    truth,
    wait_until_fitted,
)
from tests.support import wait_until

KEEP = {"keep_examples": "30d", "budget": 0}


def outcomes(rows, label=truth):
    return [{"id": row["id"], "label": label(row), "source": "outcome"} for row in rows]


def test_without_keeping_the_reply_names_the_setting_and_nothing_is_stored(served, tmp_path):
    service, url = served(budget=0)
    feed(service, examples(5))
    reply = httpx.post(f"{url}/v1/labels", json=outcomes(examples(5)), trust_env=False).json()
    assert reply["unmatched"] == 5
    assert "keep_examples" in reply["note"]
    assert not list((tmp_path / "state").glob("examples*"))


def test_examples_that_were_asked_about_keep_their_place_among_the_kept_ones(start):
    service, rows = start(keep_examples="30d", budget="20%"), examples(100)
    feed(service, rows)
    assert service.status().queries
    service.submit_labels([Label(**each) for each in outcomes(rows)])
    assert list(exported(service.settings.state_dir)) == [row["id"] for row in rows]


def test_an_outcome_finds_its_example_after_a_restart(start):
    feed(start(**KEEP), examples(50))
    service = start(**KEEP)
    receipt = service.submit_labels([Label(**each) for each in outcomes(examples(50))])
    assert (receipt.unmatched, service.status().labels_learned) == (0, 50)


def test_an_outcome_finds_its_example_whichever_replica_read_it(topics, start, tmp_path):
    replicas = [start(name, **KEEP, **topics.settings) for name in "ab"]
    wait_until(lambda: [each.status().partitions for each in replicas] == [1, 1])
    rows = examples(60)
    topics.send("examples", rows, lambda row: row["id"])
    wait_until(lambda: sum(each.status().examples for each in replicas) == 60)

    receipt = replicas[0].submit_labels([Label(**each) for each in outcomes(rows[:30])])
    topics.send("labels", outcomes(rows[30:]))
    assert 0 < receipt.pending < 30
    for replica in (*replicas, start("new", **KEEP, **topics.settings)):
        reaches(replica, labels=60, labels_learned=60, unmatched_labels=0)
    assert exported(tmp_path / "new") == {row["id"]: truth(row) for row in rows}


def test_an_example_whose_outcome_is_known_is_not_asked_about(start):
    service, rows = start(**KEEP | {"budget": 1}), examples(10)
    service.submit_labels([Label(**each) for each in outcomes(rows[:6])])
    feed(service, rows)
    reaches(service, labels=6, queries=4)


def test_exclusions_and_forgetting_reach_what_is_kept(start, tmp_path):
    state, rows = (
        tmp_path / "state",
        [{"id": id, "card": f"card-{id}", "name": f"name-{id}"} for id in "ab"],
    )
    feed(start(**KEEP), rows)
    service = start(exclude_fields="card", **KEEP)
    service.forget(["a"])
    assert files_holding(state, "name-b")
    assert files_holding(state, "card-") == files_holding(state, "name-a") == []

    service.submit_labels([Label(id=id, label="fraud", source="outcome") for id in "ab"])
    assert exported(state) == {"b": "fraud"}
    start(keep_examples=0)
    assert not list(state.glob("examples*"))


def test_an_example_that_is_forgotten_while_it_is_being_kept_leaves_no_trace(
    start, tmp_path, monkeypatch
):
    service, look_up = start(**KEEP), Engine.forgotten_until
    order = threading.Thread(target=service.forget, args=(["a"],))

    def overtaken(engine, ids):
        erased = look_up(engine, ids)
        order.start()
        order.join(1)
        return erased

    monkeypatch.setattr(Engine, "forgotten_until", overtaken)
    feed(service, [{"id": id, "name": f"name-{id}"} for id in "ab"])
    order.join()

    service.submit_labels([Label(id="b", label="fraud", source="outcome")])
    assert exported(tmp_path / "state") == {"b": "fraud"}
    assert files_holding(tmp_path / "state", "name-a") == []


def test_examples_with_no_outcome_get_the_default_and_probabilities_stay_calibrated(
    start, tmp_path
):
    rows, rng = examples(1500), np.random.default_rng(0)
    frauds = [row for row in rows if rng.random() < (0.4 if row["x"] > 1 else 0.02)]
    settings = KEEP | {"classes": "fraud,ok", "outcome_default": "ok"}
    service = start(**settings)
    for first in range(0, len(rows), 250):  # or the sizes of the polls would set their order
        feed(service, rows[first : first + 250])
    service.submit_labels([Label(**each) for each in outcomes(frauds, lambda _: "fraud")])
    blocked = next(row for row in rows if row not in frauds)
    service.submit_labels([Label(id=blocked["id"], label="fraud", labeler="ann")])

    service = start(**settings | {"keep_examples": 0.1})
    reaches(service, labels=1500, labels_learned=1500)
    wait_until_fitted(service)
    labels = exported(tmp_path / "state")
    assert {id for id in labels if labels[id] == "fraud"} == {
        row["id"] for row in (*frauds, blocked)
    }
    probe = examples(2000, 9000)
    chances = np.array([each["probabilities"]["fraud"] for each in service.predict(body(probe))])
    xs = np.array([row["x"] for row in probe])
    assert chances.mean() == pytest.approx(len(frauds) / 1500, abs=0.03)
    assert chances[xs > 1.3].mean() == pytest.approx(0.4, abs=0.12)
    assert service.submit_labels([Label(id="e9999", label="fraud")]).unmatched == 1


def test_the_rest_of_a_draw_is_no_random_sample_once_its_defaults_are_retracted(start, clock):
    rows = examples(600)
    frauds = [row for row in rows if row["x"] > 1.3]
    settings = KEEP | {"classes": "fraud,ok", "outcome_default": "ok", "budget": "10%"}
    service = start(clock=clock, audit_share=0.5, class_of_interest="fraud", **settings)
    feed(service, rows)
    label = {row["id"]: "fraud" if row in frauds else "ok" for row in rows}
    service.submit_labels([Label(id=each.id, label=label[each.id]) for each in service.queue()])
    service.submit_labels([Label(**each) for each in outcomes(frauds, lambda _: "fraud")])
    clock.advance(31 * 86_400)
    service.settle()
    reaches(service, labels=600)
    service.retract(labeler="outcome_default")

    service = start(clock=clock, audit_share=0.5, class_of_interest="fraud", **settings)
    wait_until_fitted(service)
    predictions = service.predict(body(examples(2000, 9000)))
    mean = np.mean([each["probabilities"]["fraud"] for each in predictions])
    assert mean < 1.5 * len(frauds) / len(rows)
    assert wait_until(lambda: service.status().evaluation).graded_on == "audits"


def test_an_old_backlog_is_kept_from_when_it_is_read(topics, start, clock):
    topics.create("examples")
    topics.send("examples", examples(3), lambda row: row["id"])
    clock.advance(31 * 86_400)
    service = start(clock=clock, outcome_default="low", **KEEP, **topics.settings)
    reaches(service, examples=3)
    service.settle()
    service.submit_labels([Label(id="e0", label="high", source="outcome")])
    assert exported(service.settings.state_dir) == {"e0": "high"}
    clock.advance(31 * 86_400)
    reaches(service, labels=3)


def test_a_start_without_the_settings_keeps_the_examples_and_their_default(start, clock, caplog):
    feed(start(clock=clock, outcome_default="low", **KEEP), examples(2))
    service = start(clock=clock, budget=0)
    service.submit_labels([Label(id="e0", label="high", source="outcome")])
    clock.advance(31 * 86_400)
    service.settle()
    assert exported(service.settings.state_dir) == {"e0": "high", "e1": "low"}
    assert "keep_examples is not set, so the deployment's stays" in caplog.text


def test_a_slow_labeler_on_the_page_overrules_the_default(served, clock):
    service, url = served(clock=clock, outcome_default="low", keep_examples="1h", budget=1)
    feed(service, examples(1))
    clock.advance(7200)
    service.settle()
    assert exported(service.settings.state_dir) == {"e0": "low"}

    answer = {"id": "e0", "label": "high", "kind": "first"}
    reply = httpx.post(f"{url}/v1/desk/answers?labeler=ann", json=answer, trust_env=False)
    assert reply.json()["refused"] == []
    assert exported(service.settings.state_dir) == {"e0": "high"}


def test_a_held_outcome_counts_once_though_it_was_sent_again_with_its_example(start):
    service = start(classes="low,high", **KEEP)
    service.submit_labels([Label(id="e0", label="high", source="outcome")])
    feed(service, examples(1))
    reaches(service, labels=1)
    assert start(classes="low,other", **KEEP).status().held_labels == 1


def test_an_outcome_that_was_dropped_at_the_cap_still_labels_its_example(start, clock):
    service = start(clock=clock, outcome_default="ok", max_unmatched_labels=2, **KEEP)
    service.submit_labels([Label(**each) for each in outcomes(examples(5), lambda _: "fraud")])
    service.settle()
    assert service.status().dropped_labels == 3

    feed(service, examples(6))
    clock.advance(31 * 86_400)
    service.settle()
    assert exported(service.settings.state_dir) == {f"e{n}": "fraud" for n in range(5)} | {
        "e5": "ok"
    }


def test_outcomes_whose_examples_were_lost_are_counted_until_those_are_sent_again(start, tmp_path):
    feed(start(**KEEP), examples(5))
    start.stop()
    (tmp_path / "state" / "examples.sqlite").unlink()
    service = start(**KEEP)
    service.submit_labels([Label(**each) for each in outcomes(examples(5))])
    service.submit_labels([Label(id="mistyped", label="low")])
    assert (service.status().unmatched_labels, service.status().unmatched_outcomes) == (6, 5)

    feed(service, examples(5))
    reaches(service, labels=5, unmatched_outcomes=0)


def test_a_default_outcome_must_be_a_class(start):
    with pytest.raises(SettingsError, match="outcome_default: 'fine' is not one of the classes"):
        start(classes="fraud,ok", outcome_default="fine", **KEEP)
