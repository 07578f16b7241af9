"""The short form of the fault test. `python -m benchmarks.faults` is the long one."""

import sys
from pathlib import Path

import pytest

from tests.faults.faults import FAULTS, freeze_all_brokers, kill_a_replica
from tests.faults.record import Record, Violation
from tests.faults.rig import Plan, Rig
from tests.faults.run import run_faults


@pytest.mark.timeout(600)
def test_every_fault_once_loses_nothing(tmp_path):
    faults = [fault for fault in FAULTS if fault is not freeze_all_brokers]  # one broker is all
    counts = run_faults(Plan(seed=9), faults, tmp_path)

    assert counts["examples"] > 40_000
    assert counts["labels"] > 200
    assert counts["dead_letters"] > 40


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
