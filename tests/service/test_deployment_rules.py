"""A deployment's topic names, task, classes and exclusions travel with its topics."""

import httpx
import pytest

from streamal.errors import SettingsError
from tests.service.helpers import (
    examples,
    exported,
    feed,
    history,
    json_lines,
    reaches,
    streamal,
)
from tests.support import wait_until


def test_a_second_deployment_on_the_same_topics_is_refused(topics, start):
    tickets = start(**topics.settings)
    payments = topics.settings | {"examples_topic": topics.name("payments")}
    with pytest.raises(SettingsError, match=r"group, queries_topic, labels_topic.*former_examples"):
        start("second", **payments)
    assert tickets.readiness().ok

    tickets.submit_labels(history(5))
    moved = start("second", former_examples_topic=topics.name("examples"), **payments)
    with pytest.raises(SettingsError, match="belongs to the deployment that reads"):
        tickets.wait(60)
    topics.send("payments", examples(10))
    reaches(moved, examples=10, labels=5)
    assert start("second", **payments).status().labels == 5


def test_of_two_deployments_that_start_together_one_runs(topics, run_service):
    names = ("examples", "payments")
    services = [
        run_service(wait=False, **topics.settings | {"examples_topic": topics.name(name)})
        for name in names
    ]
    (refused,) = wait_until(lambda: [each for each in services if "belongs to" in each.output])
    assert refused.wait() == 1
    services.remove(refused)
    wait_until(services[0].ready)


def test_a_backup_from_the_topics_follows_the_deployment(topics, brokers, start, tmp_path):
    service = start(task="regression", max_classes=2, **topics.settings)
    service.submit_labels(history(1200, label=lambda row: row["x"]))
    topics.send("labels", [{"id": "e0", "label": "no number"}])
    reaches(service, held_labels=1)

    backup = streamal("export", *brokers)
    assert backup == streamal("export", "--state-dir", tmp_path / "state")
    assert len(backup.splitlines()) == 1200
    assert start("new", **topics.settings).status().task == "regression"


def test_commands_and_dead_letters_keep_excluded_fields_off_the_topics(
    topics, brokers, start, tmp_path
):
    service = start(exclude_fields="email", classes="a,b", budget=1, **topics.settings)
    row = {"x": 1, "email": "secret", "user": {"email": "secret", "age": 3}}
    streamal("teach", json_lines(tmp_path / "rows.jsonl", [row | {"label": "a"}]), *brokers)
    streamal("send", tmp_path / "rows.jsonl", *brokers)
    reaches(service, labels=1, examples=1)
    written = [each.value() for name in ("examples", "labels") for each in topics.read(name)]

    topics.send("examples", [b'{"email": "secret", ', row | {"id": "x" * 600}])
    topics.send("labels", [{"id": "p", "label": "odd", "example": row}, b'{"email": "secret"'])
    reaches(service, dead_letters=4)
    letters = topics.read("dead_letters")
    written += [each.value() for each in letters + topics.read("queries")]
    assert (
        b"secret"
        not in b"".join(filter(None, written)) + repr([each.headers() for each in letters]).encode()
    )
    assert [each["label"] for each in topics.messages("dead_letters")] == ["odd"]


def test_an_exclusion_that_is_added_later_holds_for_what_is_stored(served, log, tmp_path):
    rows = [{"x": row // 2, "email": f"secret{row}", "label": "ab"[row % 2]} for row in range(6)]
    named = [{"id": "h", "x": x, "email": "secret", "label": "a"} for x in (1, 2)]
    files = [json_lines(tmp_path / f"{len(each)}.jsonl", each) for each in (rows, named)]
    service, url = served(budget=1, **log)
    for file in files:
        streamal("teach", file, "--url", url)
    feed(service, [{"id": "open", "x": 9, "email": "secret"}])
    before = exported(tmp_path / "state")

    for settings in ({"exclude_fields": "email"}, {}):
        service, url = served(**log, **settings)
        for file in files:
            streamal("teach", file, "--url", url)
        assert exported(tmp_path / "state") == before
        shown = httpx.get(f"{url}/v1/queries", trust_env=False).text
        assert "open" in shown
        assert "secret" not in shown + streamal("export", "--state-dir", tmp_path / "state")
    assert served(exclude_fields="[]", **log)[0].queue()[0].example["email"] == "secret"


def test_a_pattern_that_matches_nothing_is_reported(served):
    service, url = served(exclude_fields="email,emial")
    feed(service, [{"x": 1, "user": {"email": "a"}}])
    (note,) = service.status().notes
    assert "emial" in note
    assert note in streamal("status", "--url", url)


def test_a_replica_without_decisions_topic_leaves_no_example_undecided(topics, start):
    early = start("early", **topics.settings)
    start("deciding", decisions_topic=topics.name("decisions"), **topics.settings)
    with pytest.raises(SettingsError, match=r"now publishes decisions.*start this replica again"):
        early.wait(20)
    start.stop("deciding")

    feed(start("early", budget=0, **topics.settings), examples(6))
    wait_until(lambda: len(topics.messages("decisions")) == 6)
    for settings in ({"decisions_topic": "off"}, {}):
        assert start("early", **settings, **topics.settings).status().decisions is None


def test_commands_find_the_queries_topic(topics, brokers, start, tmp_path, monkeypatch):
    service = start(**topics.settings)
    monkeypatch.delenv("STREAMAL_QUERIES_TOPIC")
    rows = [{"id": f"h{row}", "x": row, "label": "ab"[row % 2]} for row in range(4)]
    streamal("teach", json_lines(tmp_path / "rows.jsonl", rows), *brokers)
    reaches(service, labels=4)
    streamal("forget", "h0", *brokers)
    assert len(streamal("export", *brokers).splitlines()) == 3


def test_nothing_is_taught_to_another_queries_topic(topics, brokers, start, tmp_path, monkeypatch):
    start(**topics.settings)
    monkeypatch.setenv("STREAMAL_QUERIES_TOPIC", topics.name("examples"))
    rows = json_lines(tmp_path / "rows.jsonl", [{"x": 1, "label": "a"}])
    with pytest.raises(SettingsError, match=f"set queries_topic to {topics.name('queries')}"):
        streamal("teach", rows, *brokers)
    assert not topics.read("examples")


def test_a_replica_that_leaves_out_the_queries_topic_is_refused(topics, start):
    start(**topics.settings)
    settings = {name: value for name, value in topics.settings.items() if name != "queries_topic"}
    with pytest.raises(SettingsError, match=f"set queries_topic to {topics.name('queries')}"):
        start("second", **settings)
