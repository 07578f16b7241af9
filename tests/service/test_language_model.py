"""A language model as a labeler, against a chat API on loopback."""

import json
import logging
import threading
from contextlib import closing
from pathlib import Path

import pytest

from streamal.config.settings import Settings
from streamal.errors import SettingsError
from streamal.service.llm.client import ChatClient, Prompt
from tests.service.helpers import (
    examples,
    exported,
    feed,
    files_holding,
    history,
    predicted,
    reaches,
    truth,
    wait_until_scored,
)
from tests.support import wait_until
from tests.support.chat import chat_server, completion, example_in

LLM = {"llm_model": "small", "classes": "low,high", "budget": 0}
RECORDING = Path(__file__).parent / "chat_recording.json"


def honest(request, _=None):
    return 200, completion(json.dumps({"label": truth(example_in(request))}))


class Counted(list):
    """A `reply` for `chat_server` that keeps the requests."""

    def __init__(self, reply=honest):
        self.reply = reply

    def __call__(self, request, headers):
        self.append((request, headers))
        return self.reply(request)


def test_it_labels_within_its_budget_and_sees_no_excluded_field(start):
    with chat_server(seen := Counted()) as url:
        private = {"exclude_fields": "card", "hide_fields": "score", "llm_key": "sk-hush"}
        service = start(llm_url=url, llm_budget="10%", guidelines="Be exact.", **LLM, **private)
        feed(service, [row | {"card": "secret", "score": "secret"} for row in examples(400)])
        reaches(service, labels_learned=40)
        assert predicted(service, -2, 2) == ["low", "high"]
    assert len(seen) == 40
    assert "secret" not in json.dumps(seen)
    request, headers = seen[0]
    assert headers["Authorization"] == "Bearer sk-hush"
    assert "Be exact.\n" in request["messages"][0]["content"]
    value = service.metrics.registry.get_sample_value
    assert value("streamal_llm_calls_total", {"result": "label"}) == 40
    assert value("streamal_llm_tokens_total", {"kind": "input"}) == 40 * 50


@pytest.mark.parametrize("content", ["High.", "I would rather not say."])
def test_a_rate_counts_calls_whatever_becomes_of_their_answers(start, clock, tmp_path, content):
    with chat_server(seen := Counted(lambda _: (200, completion(content)))) as url:
        for restart in range(3):
            service = start(clock=clock, llm_url=url, llm_budget="8/hour", **LLM)
            service.submit_labels(history(5, label=lambda _: "low", labeler="ann"))
            feed(service, examples(30, 100 * (1 + restart)))
            service.settle()
            assert [exported(tmp_path / "state")[f"e{row}"] for row in range(5)] == ["low"] * 5
            service.retract("llm:small")
            called = {example_in(request)["id"] for request, _ in seen}
            service.forget(sorted(called - {f"e{row}" for row in range(5)}))
            assert len(seen) == 8
        clock.advance(3601)
        service.settle()
        assert len(seen) == 16


def test_replicas_share_a_rate_and_no_example_reaches_the_labels_topic(start, topics):
    with chat_server(seen := Counted()) as url:
        pair = [start(name, llm_url=url, **LLM, **topics.settings) for name in "ab"]
        wait_until(lambda: all(each.status().partitions == 1 for each in pair))
        for partition in range(2):
            rows = [row | {"note": "private"} for row in examples(100, 100 * partition)]
            topics.send("examples", rows, partition=partition)
        for each in pair:
            wait_until_scored(each, 100)
            reaches(each, labels=42)
            each.settle()
    assert len(seen) == 42
    assert not [each for each in topics.read("labels") if b"private" in (each.value() or b"")]


def test_an_example_that_is_forgotten_during_its_call_stays_forgotten(start, clock, tmp_path):
    is_called, is_forgotten = threading.Event(), threading.Event()

    def slow(request, _):
        is_called.set()
        is_forgotten.wait(60)
        return honest(request)

    with chat_server(slow) as url:
        service = start(clock=clock, llm_url=url, **LLM)
        feed(service, [{"id": "a1", "x": 1, "note": "private"}])
        assert is_called.wait(60)
        service.forget(["a1"])
        is_forgotten.set()
        service.settle()
    assert (service.status().llm.calls, service.status().labels) == (1, 0)
    assert not files_holding(tmp_path / "state", "private")


def test_a_refused_key_is_reported_and_spends_nothing(start, caplog):
    caplog.set_level(logging.DEBUG, "streamal")
    with chat_server(seen := Counted(lambda _: (400, {"error": "sk-hush is wrong"}))) as url:
        service = start(llm_url=url, llm_key="sk-hush", llm_budget="8/hour", **LLM)
        feed(service, examples(50))
        wait_until(lambda: service.status().llm.failures >= 2)
        assert "400; check llm_key" in service.status().llm.problem
        seen.reply = honest
        reaches(service, labels=8)
    assert service.status().llm.problem is None
    assert "answered 400" in caplog.text
    assert "sk-hush" not in caplog.text


def test_one_filtered_refused_or_hanging_call_holds_up_no_other(start):
    release = threading.Event()
    odd = {
        "e1": (200, {"choices": [{"finish_reason": "content_filter"}]}),
        "e2": (200, {"choices": [{"message": {"content": None}}]}),
        "e3": (200, {"choices": []}),
        "e4": (400, {"error": "filtered"}),
    }

    def reply(request):
        if (id := example_in(request)["id"]) == "e0":
            release.wait(60)
        return odd.get(id) or honest(request)

    with chat_server(seen := Counted(reply)) as url:
        service = start(llm_url=url, **LLM)
        feed(service, examples(20))
        reaches(service, labels=15)
        wait_until(lambda: service.status().llm.waiting == 1)
        assert service.readiness().ok
        release.set()
        reaches(service, labels=16)
    assert service.status().llm.unread == 3
    assert [example_in(request)["id"] for request, _ in seen].count("e1") == 1


def test_calls_run_together_up_to_the_setting(start):
    running, most, full = set(), [], threading.Event()

    def reply(request, _):
        running.add(id := example_in(request)["id"])
        most.append(len(running))
        if len(running) == 5:
            full.set()
        if len(most) > 1:
            full.wait(60)
        running.remove(id)
        return honest(request)

    with chat_server(reply) as url:
        service = start(llm_url=url, llm_concurrency=5, **LLM)
        feed(service, examples(30))
        reaches(service, labels=30)
    assert max(most) == 5


@pytest.mark.parametrize(
    "refused", [["temperature"], ["response_format"], ["temperature", "response_format"]]
)
def test_only_a_refused_option_is_dropped_and_a_query_string_is_kept(refused):
    parts = [{"type": "thinking", "text": "low"}, {"type": "text", "text": '{"label": "high"}'}]
    seen = Counted(
        lambda request: (400, {}) if request.keys() & refused else (200, completion(parts))
    )
    with (
        chat_server(seen, "?api-version=1") as url,
        closing(ChatClient(Settings.checked(llm_url=url, **LLM))) as client,
    ):
        assert client.ask({"x": 1}).label == "high"
        seen.clear()
        assert client.ask({"x": 2}).label == "high"
    ((request, _),) = seen
    assert {"temperature", "response_format"} - request.keys() == set(refused)


CLASSES = {"classes": "low,high,card_lost,2"}
SEVERAL, NUMBER = CLASSES | {"task": "multilabel"}, {"task": "regression"}


@pytest.mark.parametrize(
    ("settings", "reply", "label"),
    [
        (CLASSES, '<think>Is it {"label": "low"}?\nlow</think>\n\n{"label": "high"}', "high"),
        (CLASSES, "It may be\nlow\n</think>high", "high"),
        (CLASSES, "<think>It may be\nlow\n", None),
        (CLASSES, 'Sure, it is not **high**: {"why": "a {b}", "label": "low"} Any more?', "low"),
        (CLASSES, '```json\n{\n  "Label": "Card_Lost"\n}\n```', "card_lost"),
        (CLASSES, "{'label': 'low'}", "low"),
        (CLASSES, '{"label": 2}', 2),
        (CLASSES, "**card_lost**", "card_lost"),
        (CLASSES, "I would call it **low**, as x is small.", "low"),
        (CLASSES, "x is large.\n**Label:** `high`.", "high"),
        (CLASSES, "Label: low\nReason: x is not high", "low"),
        (CLASSES, 'The label is "high".', "high"),
        (CLASSES, "high\n\nBecause x is large.", "high"),
        (CLASSES, "Either **low** or **high**.", None),
        (CLASSES, "It is not high", None),
        (CLASSES, "It is not **high**.", None),
        (CLASSES, "It isn't **high**, but **low**.", "low"),
        (CLASSES, "Label: low (x is not high)", "low"),
        (CLASSES, "Label: **low** - x is small", "low"),
        (CLASSES, "The answer is low. After all, x is small.", "low"),
        (CLASSES, '{"category": "low"}', "low"),
        (NUMBER, "Answer: 3 - 4", None),
        (CLASSES, '{"label": "medium"}', None),
        (CLASSES, '{"label": ["low", "high"]}', None),
        (CLASSES, '{"label": null}', None),
        (SEVERAL, 'Here: {"label": [\n"low",\n"high"]}', ["low", "high"]),
        (SEVERAL, '{"label": []}', []),
        (SEVERAL, "Labels: low, high", ["low", "high"]),
        (SEVERAL, "", None),
        (NUMBER, 'About 3: {"label": -3.5}', -3.5),
        (NUMBER, "Label: **3.5**.", 3.5),
        (NUMBER, "Between 3 and 4", None),
    ],
)
def test_replies_are_read_as_models_give_them(settings, reply, label):
    assert Prompt(Settings.checked(**settings)).label(reply) == label


def test_against_replies_recorded_from_a_real_server(start, tmp_path):
    recording = json.loads(RECORDING.read_text())
    calls = {json.dumps(call["request"], sort_keys=True): call for call in recording["calls"]}

    def replay(request, _):
        call = calls[json.dumps(request, sort_keys=True)]
        return call["status"], call["reply"]

    with chat_server(replay) as url:
        service = start(llm_url=url, budget=0, **recording["settings"])
        feed(service, recording["examples"])
        reaches(service, labels=len(recording["labels"]))
    assert exported(tmp_path / "state") == recording["labels"]


def test_it_needs_the_classes(start):
    with pytest.raises(SettingsError, match="needs the setting classes"):
        start(llm_url="http://127.0.0.1:9/v1", llm_model="small")
