"""The short form of the fault test. `python -m benchmarks.faults` is the long one."""

import json
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.faults.faults import (
    FAULTS,
    add_and_remove_a_replica,
    catch_one_at_work,
    freeze_all_brokers,
    kill_a_replica,
)
from tests.faults.record import Record, Violation
from tests.faults.rig import Plan, Rig
from tests.faults.run import run_faults
from tests.faults.traffic import DECISIONS, read_all, truth
from tests.support import wait_until
from tests.support.chat import chat_server, completion, example_in


@pytest.mark.timeout(600)
def test_every_fault_once_loses_nothing(tmp_path):
    faults = [fault for fault in FAULTS if fault is not freeze_all_brokers]  # one broker is all
    counts = run_faults(Plan(seed=9), faults, tmp_path)

    assert counts["examples"] > 40_000
    assert counts["labels"] > 200
    assert counts["dead_letters"] > 40


@pytest.mark.timeout(600)
def test_no_fault_leaves_an_example_without_its_decision(tmp_path):
    is_down = threading.Event()

    def reply(request, _):
        time.sleep(0.2)  # so that every fault finds calls under way
        return (503, {}) if is_down.is_set() else (200, completion(truth(example_in(request))))

    def lose_the_language_model(rig):
        is_down.set()
        catch_one_at_work(rig)
        wait_until(lambda: all(each.status()["llm"]["problem"] for each in rig.replicas))
        is_down.clear()

    with chat_server(reply) as url:
        settings = {"llm_url": url, "llm_model": "small", "llm_budget": "1%"}
        settings |= {"decisions_topic": DECISIONS, "decision_timeout": 5}
        with Rig(Plan(settings=settings), tmp_path) as rig:
            for fault in (kill_a_replica, lose_the_language_model, add_and_remove_a_replica):
                fault(rig)
                rig.settle()
            catch_one_at_work(rig)
            rig.replicas.pop().kill()  # it never returns
            rig.traffic.stop()
            rig.settle()
            (last,) = rig.replicas

            def are_published():
                rows = map(json.loads, rig.export(last).splitlines())
                found = list(map(json.loads, read_all(rig.cluster.brokers, DECISIONS)))
                latest = {each["id"]: each["label"] for each in found}
                by_people = [row for row in rows if row["source"] == "person"]
                return all(latest.get(row["id"]) == row["label"] for row in by_people) and found

            wait_until(lambda: not last.status()["decisions"]["waiting"], "the last decision")
            decisions = wait_until(are_published, "the decisions followed people's answers")
    first = [each for each in decisions if not each["correction"]]
    assert {each["id"] for each in first} >= rig.record.examples
    assert {each["decided_by"] for each in first} == {"model", "machine", "person", "fallback"}
    assert len(first) < len(decisions)


def test_committing_before_sends_are_confirmed_is_caught(tmp_path):
    program = [sys.executable, str(Path(__file__).with_name("early_commit.py"))]

    def kill_until_caught(rig):
        for _ in range(15):  # a kill may fall between two batches, and lose nothing
            kill_a_replica(rig)
            rig.drain()
            rig.check_examples()
            rig.traffic.start()

    with (
        Rig(Plan(replicas=1, program=program), tmp_path) as rig,
        pytest.raises(Violation, match="examples were skipped"),
    ):
        kill_until_caught(rig)


@pytest.mark.parametrize(
    ("exported", "complaint"),
    [
        ([], "lost"),
        ([("a", "low")], "not the last"),
        ([("a", "high"), ("a", "high")], "twice"),
        ([("a", "high"), ("never sent", "low")], "not the last"),
    ],
)
def test_the_record_notices_wrong_labels(exported, complaint):
    record = Record()
    for label in ({"id": "a", "label": "low"}, {"id": "a", "label": "high"}):
        record.sending(label)
        record.confirm(label)

    record.check_labels([{"id": "a", "label": "high"}])
    with pytest.raises(Violation, match=complaint):
        record.check_labels([{"id": id, "label": label} for id, label in exported])
