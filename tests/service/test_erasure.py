"""Examples go only where `forget` can reach them, and no label is lost on the way."""

import pickle
import struct
import threading
import time

import httpx
import pytest

from streamal import ActiveLearner
from streamal.config.settings import Settings
from streamal.messages import Label
from streamal.service.engine import Engine
from streamal.service.replica import Replica
from streamal.storage.log import wire
from streamal.storage.log.base import JOINED, Topic
from streamal.storage.log.embedded import EmbeddedLog
from streamal.storage.log.reading import JoinedReader
from tests.service.helpers import (
    body,
    examples,
    exported,
    feed,
    files_holding,
    history,
    json_lines,
    reaches,
    streamal,
    truth,
    wait_until_fitted,
)
from tests.support import wait_until


def private(id):
    return {"id": id, "name": f"name-{id}"}


def compacted(topics):
    return b"".join({each.key(): each.value() or b"" for each in topics.read("queries")}.values())


def test_on_kafka_only_a_producers_own_copy_is_left_and_it_is_named(
    topics, served, start, tmp_path
):
    settings = {"keep_examples": "1d", "classes": "a,b", "budget": 0, **topics.settings}
    service, url = served(**settings)
    feed(service, [private("late"), private("kept")])
    taught = [Label(id=id, label="a", example=private(id)) for id in ("taught", "stays")]
    service.submit_labels([*taught, Label(id="late", label="a", source="outcome")])
    topics.send("labels", [{"id": "held", "label": "c", "example": private("held")}])
    reaches(service, labels=3, dead_letters=1)
    assert topics.messages("dead_letters") == [{"id": "held", "label": "c"}]
    assert all(each["expires_at"] == each["asked_at"] for each in topics.messages("queries"))

    ids = ["late", "kept", "taught", "held"]
    reply = httpx.post(f"{url}/v1/forget", json={"ids": ids}, trust_env=False).json()
    own, sent = reply["out_of_reach"]
    assert (own.split()[3], topics.name("examples") in sent) == ("held", True)
    assert [each["id"] for each in topics.messages("labels") if "example" in each] == ["held"]
    assert compacted(topics).count(b"name-") == compacted(topics).count(b"name-stays") == 1

    new = start("new", **settings)
    again = [Label(id=id, label="a", example=private(id)) for id in ids]
    assert new.submit_labels(again).forgotten == 4
    new.settle()
    assert exported(tmp_path / "new") == {"stays": "a"}
    assert not [id for id in ids if files_holding(tmp_path / "new", f"name-{id}")]


def test_with_no_replica_running_the_command_erases_what_it_taught(topics, brokers, tmp_path):
    rows = [private(id) | {"label": "a"} for id in "pq"]
    streamal("teach", json_lines(tmp_path / "rows.jsonl", rows), *brokers)
    assert streamal("forget", "p", *brokers) == "Erased 1 item.\n"
    assert (b"name-p" in compacted(topics), b"name-q" in compacted(topics)) == (False, True)


PRIVATE = {"id": "p", "x": 1.5, "y": 0.5, "note": "a secret note", "to": {"secret@mail": 1}}


@pytest.mark.parametrize("is_taught", [True, False])
def test_a_pickled_learner_shows_nothing_of_a_forgotten_example(is_taught):
    learner = ActiveLearner(budget=0)
    rows = [each.example | {"note": "a plain note"} for each in history(60)]
    learner.teach([PRIVATE], ["low"]) if is_taught else learner.observe([PRIVATE])
    learner.teach(rows, list(map(truth, rows)))
    assert b"secret" in pickle.dumps(learner)
    learner.learn([Label(id="p", label=None, forget=True)])
    assert b"secret" not in pickle.dumps(learner)
    assert [each.name for each in learner.fields()] == ["id", "x", "y", "note"]


@pytest.mark.parametrize("later", [20, 2500])
def test_a_pickled_learner_keeps_no_number_of_a_forgotten_example(later):
    learner, number = ActiveLearner(budget=0), 0.123456789
    learner.learn(history(30))
    learner.observe([*examples(300, 100), {"id": "p", "x": number, "y": 0}, *examples(9, 500)])
    learner.novel_share()
    for start in range(1000, 1000 + later, 20):
        learner.observe(examples(20, start))

    def is_kept():
        return any(struct.pack(kind, number) in pickle.dumps(learner) for kind in "fd")

    assert is_kept()
    learner.learn([Label(id="p", label=None, forget=True)])
    assert not is_kept()


@pytest.mark.parametrize("private", [PRIVATE, {"id": "p", "x": 1.5, "y": 0.5}])
def test_forgetting_an_example_that_had_no_label_takes_it_out_of_the_model(served, private):
    service, url = served(budget=0)
    feed(service, [private, *examples(20, 100)])
    service.submit_labels(history(30))
    wait_until_fitted(service)
    before = httpx.get(f"{url}/v1/model", trust_env=False).content
    service.forget(["p"])
    assert httpx.get(f"{url}/v1/model", trust_env=False).content != before
    assert "secret" not in httpx.get(f"{url}/metrics", trust_env=False).text
    assert "p" not in dict(service._replica.engine.recent(100))


def test_a_label_is_held_back_until_its_example_has_been_read(tmp_path):
    log = EmbeddedLog(Settings(state_dir=tmp_path))
    taught, labels = zip(*(wire.taught_records(each, 1) for each in history(2500)), strict=True)
    log.send(Topic.QUERIES, taught)
    log.send(Topic.LABELS, labels[::-1])

    reader, keys, released = JoinedReader(log, dict.fromkeys(JOINED, 0)), set(), []
    while reader.position(Topic.LABELS) < 2500:
        polled = reader.poll(0)
        keys |= set(map(wire.key_text, polled.get(Topic.QUERIES, ())))
        assert set(map(wire.example_key, polled[Topic.LABELS])) <= keys
        released += [each.offset for each in polled[Topic.LABELS]]
        assert released == list(range(reader.position(Topic.LABELS)))
    log.close()


def test_a_stop_during_read_back_commits_all_that_was_predicted(log, start, monkeypatch):
    settings = log | {"budget": 1, "predictions_topic": log.get("group", "") + "-predictions"}
    service, apply, is_free = start(**settings), Engine.apply, threading.Event()
    consumer = service._workers._examples
    monkeypatch.setattr("streamal.service.example_consumer.COMMIT_SECONDS", 3600)
    monkeypatch.setattr(Engine, "apply", lambda *all: is_free.wait(60) and apply(*all))
    service.submit_examples(body(examples(5)))
    wait_until(lambda: consumer.progress.examples == 5)
    service.submit_examples(body(examples(5, 5)))
    threading.Timer(1, is_free.set).start()
    start.stop()

    service = start(**settings)
    wait_until(lambda: service.status().queries == 10)
    service.settle()
    assert service._replica.log.ends(Topic.PREDICTIONS)[Topic.PREDICTIONS] == 10


def test_forget_waits_for_a_query_that_was_already_picked(start, tmp_path, monkeypatch):
    service, query_records = start(budget=1), Replica.query_records
    is_picked, is_released = threading.Event(), threading.Event()

    def slowly(replica, queries):
        if queries:
            is_picked.set()
            wait_until(lambda: service.forgotten(["a"]))
            time.sleep(0.5)
            is_released.set()
        return query_records(replica, queries)

    monkeypatch.setattr(Replica, "query_records", slowly)
    service.submit_examples(body([private("a")]))
    assert is_picked.wait(30)
    service.forget(["a"])
    assert is_released.is_set()
    assert not files_holding(tmp_path / "state", "name-a")
