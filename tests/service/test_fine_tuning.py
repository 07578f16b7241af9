import os
import signal
import threading

import numpy as np
import psutil
import pytest

from streamal.learning.fine_tuning.job import train_in_line
from streamal.messages import Label
from streamal.storage.log.base import UnavailableError
from streamal.storage.tuned_file import NAME
from tests.service.helpers import body, json_lines, streamal, wait_until_fitted
from tests.support import wait_until
from tests.support.tiny_encoder import middle_word, rows, taught, weights_in


@pytest.fixture
def may_train(jobs, monkeypatch):
    """Rounds stay in this process, which has imported torch already, and wait for this event."""
    (event := threading.Event()).set()

    def train(look, job):
        while not event.wait(0.02):
            look()
        return train_in_line(job)

    monkeypatch.setattr("streamal.service.workers.train_in_process", train)
    return event


def wait_until_tuned(service, labels):
    def is_stored():
        status = service.status()
        is_there = (service.settings.state_dir / NAME).exists()
        return is_there and status.fine_tuning.labels == labels and not status.relearning

    wait_until(is_stored)
    wait_until_fitted(service)


def accuracy(service):
    unseen = rows(100, 10_000)
    pairs = zip(service.predict(body(unseen)), unseen, strict=True)
    return np.mean([each["prediction"] == middle_word(row) for each, row in pairs])


def test_a_restart_serves_the_tuned_weights_at_once(start, tuning, may_train, jobs, tmp_path):
    (service := start(**tuning)).submit_labels(taught(240))
    wait_until_tuned(service, 240)
    weights, _ = weights_in(service.saved_model().to_bytes()), jobs.clear()
    assert accuracy(service) > 0.85

    service = start(**tuning)
    assert accuracy(service) > 0.85
    streamal("save", tmp_path / "model", "--state-dir", tmp_path / "state")
    assert (weights_in((tmp_path / "model").read_bytes()), jobs) == (weights, [])

    start(**tuning | {"fine_tune": False})
    assert not (tmp_path / "state" / NAME).exists()


@pytest.mark.parametrize("change", ["forget", "correct"])
def test_weights_that_learned_a_lost_label_are_not_saved(start, tuning, may_train, jobs, change):
    (service := start(**tuning, broker_timeout=3)).submit_labels(taught(240))
    wait_until_tuned(service, 240)
    stored = service.settings.state_dir / NAME
    before = weights_in(service.saved_model().to_bytes())
    may_train.clear()
    jobs.clear()
    if change == "forget":
        service.forget(["e3"])
        assert not stored.exists()
    else:
        service.submit_labels([Label(id="e3", label="other")])
    with pytest.raises(UnavailableError, match="relearned"):
        service.saved_model()
    wait_until(lambda: not stored.exists())
    assert service.status().relearning
    assert service.status().fine_tuning.is_outdated
    assert accuracy(service) > 0.85

    may_train.set()
    wait_until_tuned(service, 240 - (change == "forget"))
    assert jobs[0].start is None
    assert weights_in(service.saved_model().to_bytes()) not in (before, None)
    assert not service.status().fine_tuning.is_outdated


def test_a_damaged_file_is_tuned_anew(start, tuning, may_train, tmp_path):
    (service := start(**tuning)).submit_labels(taught(60))
    wait_until_tuned(service, 60)
    start.stop()
    (tmp_path / "state" / NAME).write_bytes(b"PK and no more")
    wait_until_tuned(start(**tuning), 60)


def test_its_process_has_low_priority_and_may_die_or_be_stopped(start, tuning):
    def trainer():
        children = psutil.Process().children()
        return next((each for each in children if "fine_tuning" in str(each.cmdline())), None)

    (service := start(**tuning)).submit_labels(taught(60))
    child = wait_until(trainer)
    wait_until(lambda: child.nice() == 19)
    os.kill(child.pid, signal.SIGKILL)
    assert "status -9" in wait_until(lambda: service.status().fine_tuning.problem)
    assert service.status().ready
    assert accuracy(service) > 0.3

    service.submit_labels(taught(100))
    child = wait_until(trainer)
    start.stop()
    assert not child.is_running()


def test_simulate_tunes_only_with_the_flag(tuning, jobs, tmp_path):
    labelled = [row | {"label": middle_word(row)} for row in rows(150)]
    command = "simulate", json_lines(tmp_path / "rows.jsonl", labelled), "--budget", "40%", "--json"
    streamal(*command, "--text-encoder", tuning["text_encoder"])
    assert not jobs
    assert "accuracy" in streamal(*command, "--text-encoder", tuning["text_encoder"], "--fine-tune")
    assert jobs
