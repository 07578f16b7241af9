"""A running service's decisions, with a language model on loopback."""

import json
import threading
import time

import httpx
import pytest

from streamal.messages import Label
from tests.service.helpers import examples, feed, history, truth
from tests.support import wait_until
from tests.support.chat import chat_server, completion, example_in

SETTINGS = {"decisions_topic": "decisions", "classes": "low,high", "audit_share": 0, "budget": 0}
FIELDS = {"id", "label", "decided_by", "confidence", "model_version", "correction"}


def honest(request, _):
    return 200, completion(truth(example_in(request)))


def decisions(service, start=0):
    service.settle()
    return service.decisions(start, 100_000, 0)


def said(service, id):
    found = (each for each in decisions(service) if each["id"] == id)
    return [(each["label"], each["decided_by"], each["correction"]) for each in found]


@pytest.fixture
def taught(start, clock):
    """Start a service whose model knows the rule roughly."""

    def taught(**settings):
        service = start(clock=clock, **SETTINGS | settings)
        service.submit_labels(history(12, 9000))
        service.settle()
        return service

    return taught


def test_the_model_decides_at_once_and_the_language_model_gets_the_doubtful(taught):
    release, rows = threading.Event(), examples(200)

    def slow(request, _):
        release.wait(60)
        return honest(request, _)

    with chat_server(slow) as url:
        service = taught(llm_url=url, llm_model="small", llm_budget="20%")
        feed(service, rows)
        early = service.decisions(0, 1000, 0)
        assert {each["decided_by"] for each in early} == {"model"}
        wait_until(lambda: service.status().decisions.waiting == 200 - len(early))
        release.set()
        found = {each["id"]: each for each in decisions(service)}
    called = [row for row in rows if found[row["id"]]["decided_by"] == "machine"]
    assert len(decisions(service)) == len(found) == 200
    assert 35 <= len(called) == 200 - len(early) == service.status().labels - 12 <= 40
    assert sum(abs(row["x"]) for row in called) / len(called) < 0.4  # half of the stream's mean
    assert sum(found[row["id"]]["label"] == truth(row) for row in rows) >= 194
    value = service.metrics.registry.get_sample_value
    assert value("streamal_decisions_total", {"decided_by": "machine"}) == len(called)
    assert value("streamal_decision_wait_seconds_count") == len(called)
    assert value("streamal_undecided_examples") == 0


def test_a_person_decides_in_time_or_corrects_a_fallback(taught, clock):
    service = taught(budget="100%", decision_timeout="1m")
    feed(service, [{"id": id, "x": 2, "y": row} for row, id in enumerate(["a", "b", "c", "d"])])
    assert not decisions(service)
    service.submit_labels(
        [Label(id="a", label="low"), Label(id="d", label="low", source="outcome")]
    )
    assert said(service, "a") == [("low", "person", False)]
    assert said(service, "d") == [("low", "outcome", False)]
    service.submit_labels([Label(id="a", label=None), Label(id="d", label=None)])
    assert said(service, "a")[1][1:] == ("fallback", True)
    clock.advance(61)
    (guess, *rest) = said(service, "b")[0]
    assert (guess, rest) == ("high", ["fallback", False])
    service.submit_labels([Label(id="b", label="low"), Label(id="c", label="High")])
    assert said(service, "b")[1:] == [("low", "person", True)]
    assert said(service, "c") == [("high", "fallback", False)]
    assert service.status().decisions.corrections == 3


def test_a_retracted_answer_loses_its_credit_even_if_the_model_agrees(taught):
    service = taught(budget="100%")
    feed(service, [{"id": "a", "x": 2, "y": 0}])
    service.submit_labels([Label(id="a", label="high", labeler="mal")])
    assert said(service, "a") == [("high", "person", False)]
    service.retract(labeler="mal")
    assert said(service, "a")[1:] == [("high", "fallback", True)]


def test_people_get_what_the_language_model_leaves_in_doubt(taught, clock):
    replies = {"agreed": "high", "disputed": "low", "unread": "Hm.", "ignored": "low"}
    with chat_server(
        lambda request, _: (200, completion(replies[example_in(request)["id"]]))
    ) as url:
        service = taught(llm_url=url, llm_model="small", llm_budget="100%", budget="100%")
        feed(service, [{"id": id, "x": 2, "y": row / 9} for row, id in enumerate(replies)])
        assert [each["id"] for each in decisions(service)] == ["agreed"]
    assert {each.id for each in service.queue()} == {"disputed", "unread", "ignored"}
    service.submit_labels([Label(id="disputed", label="high"), Label(id="unread", label="low")])
    clock.advance(301)
    assert [said(service, id) for id in replies] == [
        [("high", "machine", False)],
        [("high", "person", False)],
        [("low", "person", False)],
        [("low", "fallback", False)],
    ]


def test_audits_and_late_outcomes_correct_the_model(taught):
    service, rows = taught(budget="20%", audit_share=1, keep_examples="1d"), examples(100)
    feed(service, rows)
    audit = next(each for each in service.queue() if each.audit)
    asked = {each.id for each in service.queue()}
    other = next(row["id"] for row in rows if row["id"] not in asked)
    for id, source in ((audit.id, "person"), (other, "outcome")):
        ((label, by, _),) = said(service, id)
        opposite = "low" if label == "high" else "high"
        service.submit_labels([Label(id=id, label=opposite, source=source)])
        assert (by, said(service, id)[1:]) == ("model", [(opposite, source, True)])


def test_a_restart_keeps_what_waits_and_a_repeat_gets_the_same_decision(taught):
    service, rows = taught(budget="100%"), examples(3)
    feed(service, rows)
    service.submit_labels([Label(id="e0", label="low")])
    service.settle()
    service = taught(budget="100%")
    feed(service, rows)
    service.submit_labels([Label(id="e1", label="low")])
    assert said(service, "e0") == [("low", "person", False)] * 2
    assert said(service, "e1") == [("low", "person", False)]
    assert service.status().decisions.waiting == 1
    service.forget(["e2"])
    service.settle()
    assert service.status().decisions.waiting == 0


def test_an_outage_ends_in_fallbacks_and_calls_go_on_after_it(taught, clock):
    is_up = threading.Event()
    with chat_server(lambda *call: honest(*call) if is_up.is_set() else (503, {})) as url:
        service = taught(llm_url=url, llm_model="small", llm_budget="50%", decision_timeout=10)
        feed(service, examples(40))
        wait_until(lambda: service.status().llm.failures)
        clock.advance(11)
        assert {each["decided_by"] for each in decisions(service)} == {"model", "fallback"}
        assert len(decisions(service)) == 40
        is_up.set()
        feed(service, examples(40, 40))
        wait_until(lambda: len(service.decisions(40, 100, 0)) == 40)
    assert {each["decided_by"] for each in decisions(service, 40)} == {"model", "machine"}


def test_decisions_are_read_over_http(served):
    _, url = served(**SETTINGS)
    with httpx.Client(base_url=f"{url}/v1", trust_env=False) as http:
        assert http.get("/decisions").json() == []
        http.post("/examples", json=examples(3))
        first, second = http.get("/decisions", params={"limit": 2, "wait": 5}).json()
        rest = http.get("/decisions", params={"start": second["offset"] + 1}).json()
        assert http.get("/decisions", params={"start": 99}).is_client_error
    assert first.keys() == FIELDS | {"offset"}
    assert [each["id"] for each in (first, second, *rest)] == ["e0", "e1", "e2"]
    assert (first["label"], first["decided_by"]) == (None, "fallback")


def test_on_kafka_a_replica_takes_over_from_one_that_is_gone(start, topics, monkeypatch):
    monkeypatch.setattr("streamal.learning.selection.cascade.TAKE_OVER_SECONDS", 0.2)
    own = {"decisions_topic": topics.name("decisions"), "budget": "100%"}
    first = start("first", **SETTINGS | topics.settings | own)
    feed(first, examples(2))
    start.stop("first")
    ahead = [0]
    second = start(
        "second", clock=lambda: time.time() + ahead[0], **SETTINGS | topics.settings | own
    )
    second.submit_labels([Label(id="e0", label="low")])
    ahead[0] = 301
    wait_until(lambda: not second.status().decisions.waiting)
    found = {each.key(): json.loads(each.value()) for each in topics.read("decisions")}
    assert {id: each["decided_by"] for id, each in found.items()} == {
        b"e0": "person",
        b"e1": "fallback",
    }
    assert found[b"e0"].keys() == FIELDS
