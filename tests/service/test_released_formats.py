"""What the releases stored still opens.

Commit abaf51b wrote the dumps of format 1, and 2a3e844 those of format 2. They must never be made
again.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import ANY

import pytest
from confluent_kafka import TopicPartition

from streamal.config.settings import Settings
from streamal.messages import Label
from streamal.storage.log.backends import open_log
from tests.service.helpers import exported, files_holding, streamal

DUMPS = Path(__file__).parent / "format_1"
FORMAT_2 = DUMPS.with_name("format_2")
SETTINGS = {"query_ttl": "10000w", "purge_after": "10000w", "classes": "low,high"}
AS_STORED = {
    **dict.fromkeys(["h0", "h2", "h4", "e0", "e4", "e6"], "low"),
    **dict.fromkeys(["h1", "h5", "e5", "h2~711654da79a84cfd"], "high"),
}
# A file that was taught again had undone h1's correction, and a stranger's null had cleared e1.
BY_TODAYS_RULES = AS_STORED | {"h1": "low", "e1": "high"}


def restore(dumps, state):
    state.mkdir()
    for dump in dumps.glob("*.sql"):
        with closing(sqlite3.connect(state / f"{dump.stem}.sqlite")) as database:
            database.executescript(dump.read_text())
    return state


def figures(service):
    status = service.status()
    counts = status.queries, status.unmatched_labels, status.held_labels, status.quality.answered
    return counts, sorted(each.id[:3] for each in service.queue())


def test_a_small_state_directory_opens(start, tmp_path):
    state = restore(DUMPS, tmp_path / "state")
    for _ in ("from the ledger", "from the log alone"):
        status = start(**SETTINGS).status()
        assert exported(state) == {"e0": "low", "e1": "high", "taught": "high"}
        assert (status.queries, status.unmatched_labels) == (3, 1)
        start.stop()
        (state / "ledger.sqlite").unlink()


def test_a_ledger_is_exported_without_being_changed(tmp_path):
    state = restore(DUMPS / "busy", tmp_path / "state")
    before = (state / "ledger.sqlite").read_bytes()
    assert exported(state) == AS_STORED
    assert (state / "ledger.sqlite").read_bytes() == before


def test_a_migrated_ledger_and_a_rebuilt_one_agree(start, tmp_path):
    state = restore(DUMPS / "busy", tmp_path / "state")
    seen = []
    for step in ("migrated", "restarted", "rebuilt"):
        seen.append((figures(start(**SETTINGS)), streamal("export", "--state-dir", state)))
        assert exported(state) == BY_TODAYS_RULES
        start.stop()
        if step == "restarted":
            (state / "ledger.sqlite").unlink()
    assert seen[0] == seen[1] == seen[2]
    assert seen[0][0] == ((8, 1, 1, 5), ["e2", "e7", "h5~"])


@pytest.fixture
def on_kafka(topics, tmp_path):
    return moved_to_kafka(restore(DUMPS / "busy", tmp_path / "state"), topics)


def moved_to_kafka(state, topics):
    """The same records on Kafka topics, and the same ledger tied to those."""
    with closing(open_log(Settings.checked(**topics.settings))) as log:
        log.prepare()
        identity = log.identity()
    facts = {"identity": list(identity)}
    with closing(sqlite3.connect(state / "log.sqlite")) as log:
        for topic in ("queries", "labels"):
            query = (
                "SELECT timestamp, key, value, headers FROM records WHERE topic = ? ORDER BY offset"
            )
            rows = log.execute(query, (topic,)).fetchall()
            for at, key, value, headers in rows:
                options = {
                    "timestamp": at,
                    "headers": list(map(tuple, json.loads(headers or "[]"))),
                }
                topics.send(topic, [value], lambda _, key=key: key, **options)
            facts[f"{topic}_offset"] = len(rows)
    with closing(sqlite3.connect(state / "ledger.sqlite")) as ledger, ledger:
        rows = [(name, json.dumps(value)) for name, value in facts.items()]
        ledger.executemany("REPLACE INTO facts VALUES (?, ?)", rows)
    (state / "log.sqlite").unlink()
    return topics.settings | SETTINGS


def test_on_kafka_a_migrated_ledger_and_a_new_replica_agree(on_kafka, brokers, start, tmp_path):
    backup = map(json.loads, streamal("export", *brokers).splitlines())
    assert BY_TODAYS_RULES.keys() == {row["id"] for row in backup}

    migrated, new = start(**on_kafka), start("new", **on_kafka)
    assert exported(tmp_path / "state") == exported(tmp_path / "new") == BY_TODAYS_RULES
    assert figures(migrated) == figures(new)
    assert migrated.status().model_version == new.status().model_version


def test_a_ledger_that_is_the_last_copy_keeps_its_labels(on_kafka, topics, start, tmp_path):
    place = TopicPartition(topics.name("labels"), 0, 10)
    topics.admin.delete_records([place])[place].result()

    start(exclude_fields="email", **on_kafka)
    assert exported(tmp_path / "state") == AS_STORED
    assert "example.com" not in streamal("export", "--state-dir", tmp_path / "state")


def format_2_export():
    """What that release exported, but a person now outranks the default, and held labels count."""
    rows = [json.loads(line) for line in (FORMAT_2 / "export.jsonl").read_text().splitlines()]
    return {row["id"]: (row["label"], row["example"], row["seen_at"]) for row in rows} | {
        "overruled": ("high", rows[1]["example"], rows[1]["seen_at"]),
        "held": ("odd", {"id": "held", "x": 0, "name": "name-held.0"}, ANY),
    }


def export_of(state):
    rows = map(json.loads, streamal("export", "--state-dir", state).splitlines())
    return {row["id"]: (row["label"], row["example"], row["seen_at"]) for row in rows}


def test_format_2_opens_whole_with_its_kept_examples_and_can_be_erased(start, tmp_path):
    state = restore(FORMAT_2, tmp_path / "state")
    assert export_of(state) == format_2_export()

    service = start(**SETTINGS)
    assert export_of(state) == format_2_export()
    assert figures(service) == ((3, 1, 1, 0), ["q1", "q2"])
    gone = {"id": "gone", "x": 0, "name": "name-gone.0"}
    late = [
        Label(id="k1", label="low", source="outcome"),
        Label(id="gone", label="low", example=gone),
    ]
    assert service.submit_labels(late).forgotten == 1
    assert exported(state)["k1"] == "low"

    (variant,) = (id for id in exported(state) if "~" in id)
    service.forget([variant, "k0", "k2", "m0", "held"])
    for name in ("t0.1", "k0", "k2", "m0", "held"):
        assert files_holding(state, f"name-{name}") == []
    assert exported(state).keys() == {"assumed", "overruled", "q0", "t0", "k1"}


def test_on_kafka_format_2_opens_and_forget_names_what_it_cannot_reach(topics, start, tmp_path):
    settings = moved_to_kafka(restore(FORMAT_2, tmp_path / "state"), topics)
    for name in ("state", "new"):
        service = start(name, former_examples_topic="streamal.examples", **settings)
        assert export_of(tmp_path / name) == format_2_export()
    service.forget(["m0", "q0"])

    copy, _ = service.out_of_reach(["m0", "q0"])
    (offset,) = (
        each.offset() for each in topics.read("labels") if b"name-m0" in (each.value() or b"")
    )
    assert f"m0 is still in the topic {topics.name('labels')} (offset {offset})" in copy
