"""An export holds all the labels, or fails."""

import io
import json
import sqlite3
import subprocess
from contextlib import closing

import pandas as pd
import pytest

from streamal.config.settings import Settings
from streamal.errors import StreamalError
from streamal.messages import Label
from streamal.storage.ledger.join import Join
from streamal.storage.ledger.store import Ledger
from streamal.storage.log.base import UnavailableError
from tests.service.helpers import examples, feed, history, json_lines, streamal
from tests.support.service import STREAMAL, environment


def export(state, *flags):
    return list(map(json.loads, streamal("export", "--state-dir", state, *flags).splitlines()))


def test_a_start_that_was_killed_while_rereading_costs_the_export_nothing(start, tmp_path):
    state = tmp_path / "state"
    start().submit_labels(history(20))
    start.stop()
    before = export(state)
    with closing(Ledger(state)) as ledger:
        Join(ledger, Settings(exclude_fields="other"))
        assert not ledger.counts().labels

    assert export(state) == before
    assert len(before) == 20
    for path in state.glob("log.sqlite*"):  # as on Kafka
        path.unlink()
    for command in (["export"], ["save", tmp_path / "model"]):
        with pytest.raises(UnavailableError, match=r"incomplete.*--brokers"):
            streamal(*command, "--state-dir", state)


def test_a_ledger_that_lost_its_last_writes_is_made_up_from_the_log(start, tmp_path):
    state = tmp_path / "state"
    start().submit_labels(history(5))
    start.stop()
    with closing(sqlite3.connect(state / "ledger.sqlite")) as ledger:
        ledger.backup(earlier := sqlite3.connect(":memory:"))
    start().submit_labels(history(5, 5))
    start.stop()
    with closing(sqlite3.connect(state / "ledger.sqlite")) as ledger, closing(earlier):
        earlier.backup(ledger)

    assert len(export(state)) == 10


def test_held_labels_are_in_the_backup_and_come_back_from_it(start, served, tmp_path):
    first = [Label(id=id, label=id, example={"x": ord(id)}, labeler="ann") for id in "abc"]
    start().submit_labels([*first, Label(id="a", label="c", labeler="bo")])
    assert start(classes="a,b").status().held_labels == 2
    backup = export(tmp_path / "state")
    assert [row["id"] + row["label"] for row in backup] == ["aa", "bb", "cc", "ac"]

    _, url = served("new", classes="a,b,c")
    streamal("teach", json_lines(tmp_path / "backup.jsonl", backup), "--url", url)
    restored = {row["id"]: row["label"] for row in export(tmp_path / "new")}
    assert restored == {"a": "c", "b": "b", "c": "c"}


def test_a_flat_export_has_a_typed_column_for_each_field_and_marks_the_audits(start, tmp_path):
    state, service = tmp_path / "state", start(budget=1, audit_share=0.5, exclude_fields="card")
    feed(service, examples(30))
    audits = {query.id for query in service.queue() if query.audit}
    odd = {"source": "=1+1", "user": {"age": 7}, "tags": ["a"], "x": 2**60, "y": "n", "card": 4}
    service.submit_labels([Label(id=query.id, label="low") for query in service.queue()])
    service.submit_labels([Label(id="odd", label="high", example=odd)])

    command = [*STREAMAL, "export", "--state-dir", state, "--flat", "--format", "parquet"]
    piped = subprocess.run(command, env=environment(), capture_output=True, check=True).stdout
    typed = pd.read_parquet(io.BytesIO(piped))
    text = pd.read_csv(io.StringIO(streamal("export", "--state-dir", state, "--flat")))
    for table in (typed, text):
        assert list(table)[7:-1] == ["is_audit", "x", "y", "example.source", "user.age", "tags"]
        assert set(table[table.is_audit].id) == audits
        assert 0 < len(audits) < len(table) - 1
        assert (table.x.dtype, table["user.age"].max()) == (float, 7)
    assert (typed["example.source"].iloc[-1], list(typed.tags.iloc[-1])) == ("=1+1", ["a"])
    assert text["example.source"].iloc[-1] == "'=1+1"
    (tmp_path / "flat.parquet").write_bytes(piped)
    with pytest.raises(StreamalError, match="flat export"):
        streamal("simulate", tmp_path / "flat.parquet")


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_a_labelers_note_is_in_the_last_column_and_comes_back(format, start, served, tmp_path):
    state, note = tmp_path / "state", "=no, see above"
    start().submit_labels([Label(id="a", label="x", example={"note": "own"}, note=note)])
    assert list(export(state)[0].items())[-1] == ("note", note)
    flat = pd.read_csv(io.StringIO(streamal("export", "--state-dir", state, "--flat")))
    assert list(flat.iloc[0].items())[-2:] == [("note", "own"), ("labeler_note", f"'{note}")]

    (backup := tmp_path / "backup").write_text(
        streamal("export", "--state-dir", state, "--format", format)
    )
    streamal("teach", backup, "--url", served("new")[1])
    assert export(tmp_path / "new") == export(state)


def test_taught_labels_that_were_lost_with_the_queries_topic_are_reported(
    topics, served, start, tmp_path, caplog
):
    service = start(**topics.settings)
    service.submit_labels(history(4))
    service.forget(["e0"])
    start.stop()
    backup = json_lines(tmp_path / "backup.jsonl", export(tmp_path / "state"))
    topics.delete("queries")
    topics.create("queries", cleanup_policy="compact")

    service, url = served("new", **topics.settings)
    assert (service.status().labels, service.status().lost_labels) == (0, 3)
    assert "3 taught labels have lost their examples" in caplog.text
    assert "3 more have lost their examples" in streamal("status", "--url", url)
    streamal("teach", backup, "--url", url)
    assert (service.status().labels, service.status().lost_labels) == (3, 0)
