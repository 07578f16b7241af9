"""The service in this process, on the embedded log."""

import json
import sqlite3
import threading
from contextlib import closing

import httpx
import pytest
from river.naive_bayes import GaussianNB

from streamal.errors import InputError, SettingsError
from streamal.messages import Label
from streamal.storage.log import embedded
from streamal.storage.log.base import StorageError, UnavailableError
from tests.service.helpers import (
    STALLING,
    body,
    examples,
    feed,
    files_holding,
    history,
    predicted,
    recent_examples,
    stalled,
    stored_records,
    truth,
)
from tests.support import wait_until


def test_answers_are_learned_and_outlive_a_restart(start, tmp_path):
    service = start(budget="10%")
    feed(service, examples(400))
    queries = service.queue()
    assert 38 <= len(queries) <= 42
    answers = [Label(id=each.id, label=truth(each.example)) for each in queries[:30]]
    assert service.submit_labels(answers * 2).accepted == 60
    assert service.status().labels == 30

    service = start(budget="10%")
    status = service.status()
    assert (status.examples, status.queries, status.labels) == (400, len(queries), 30)
    assert {each.id for each in service.queue()} == {each.id for each in queries[30:]}
    assert predicted(service, -2, 2) == ["low", "high"]
    assert (status.asked, round(status.budget_earned)) == (len(queries), 40)
    assert examples(400)[-1] in recent_examples(tmp_path / "state")


def test_the_ledger_is_rebuilt_from_the_log(start, tmp_path):
    start().submit_labels(history(20))
    start.stop()
    (tmp_path / "state" / "ledger.sqlite").unlink()

    assert start().status().labels == 20


def test_bad_messages_are_refused_by_name_and_their_neighbours_stored(start):
    service = start(classes="fraud,ok", budget=1)
    receipt = service.submit_examples(body([{"id": "a", "x": 1}, 7, {"id": "b", "x": 2}]))
    assert (receipt.accepted, [each.index for each in receipt.refused]) == (2, [1])
    wait_until(lambda: len(service.queue()) == 2)

    receipt = service.submit_labels([Label(id="a", label="Fraud "), Label(id="b", label="spam")])
    assert [(each.index, each.cause) for each in receipt.refused] == [(1, "unknown_class")]
    assert "'spam'" in receipt.refused[0].message
    assert service.status().labels == 1
    with pytest.raises(InputError, match="example 1"):
        service.predict(b"[{}, null]")


def test_an_id_that_comes_again_with_other_content_is_another_item(start):
    service = start(budget=1)
    feed(service, [{"id": "a", "x": 1}])
    service.submit_labels([Label(id="a", label="yes")])
    feed(service, [{"id": "a", "x": 1}, {"id": "a", "x": 2}, {"x": 3}, {"x": 4}])

    ids = {each.example["x"]: each.id for each in service.queue()}
    assert sorted(ids) == [2, 3, 4]
    assert ids[2].startswith("a~")
    assert len(set(ids.values())) == 3
    assert service.status().labels == 1


def test_excluded_fields_and_the_label_are_never_stored(start, tmp_path):
    service = start(budget=1, exclude_fields="card")
    secrets = {"card": "4111-secret", "label": "answer-secret"}
    feed(service, [{"id": "a", "x": 1, **secrets}])
    service.submit_labels([Label(id="b", label="yes", example={"x": 2, **secrets})])
    assert service.ask(body([{"id": "c", "x": 3, **secrets}])).accepted == 1

    assert len(service.queue()) == 2
    assert files_holding(tmp_path / "state", "-secret") == []
    start.stop()
    assert files_holding(tmp_path / "state", "-secret") == []


def test_the_status_holds_no_example_data_or_secret(start):
    service = start(budget=1, token="token-secret", kafka_options={"proxy_url": "url-secret"})
    feed(
        service, [{"id": f"id-secret{row}", "note": f"text-secret {row % 3}"} for row in range(50)]
    )

    assert "secret" not in service.status().model_dump_json()
    assert "-secret" not in repr(service.settings)


def test_chosen_examples_are_asked_once_outside_the_budget(start):
    service = start(budget=0)
    assert service.ask(body([{"x": 1}, {"x": 2}])).accepted == 2
    assert start(budget=0).ask(body([{"x": 2}, {"x": 3}])).accepted == 1


def test_a_rate_budget_is_not_earned_again_by_restarting(start):
    for restart in range(3):
        service = start(budget="200/day")
        feed(service, examples(200, 1000 * restart))
    assert service.status().queries in (1, 2)


def test_the_embedded_log_does_not_keep_the_examples_that_were_read(start, tmp_path):
    service = start(budget=0)
    for batch in range(12):
        feed(service, [{"x": row, "note": "n" * 2000} for row in range(batch, batch + 200)])
        wait_until(lambda: not stored_records(tmp_path / "state", "examples"))
    start.stop()

    assert (tmp_path / "state" / "log.sqlite").stat().st_size < 2_000_000


def test_senders_wait_while_the_embedded_log_is_full(start, monkeypatch):
    monkeypatch.setattr(embedded, "MOST_WAITING", 10)
    service = start(model=STALLING)
    with stalled(service):
        service.submit_examples(body(examples(10)))
        with pytest.raises(UnavailableError, match="waiting to be read"):
            service.submit_examples(body(examples(1)))


def test_a_stall_shows_in_health_and_then_passes(start):
    service = start(kafka_options={"max_poll_interval_ms": 2000}, model=STALLING)
    with stalled(service):
        wait_until(lambda: not service.liveness().ok)
        assert "stalled" in service.readiness().reasons[0]
    wait_until(lambda: service.liveness().ok and service.readiness().ok)


def test_labels_from_many_threads_all_count(start):
    service = start()

    def teach(first):
        for label in history(10, first):
            service.submit_labels([label])

    threads = [threading.Thread(target=teach, args=(100 * each,)) for each in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (service.status().labels, service.status().labels_learned) == (80, 80)


def test_a_state_directory_has_one_user(start, tmp_path):
    start()
    (tmp_path / "alias").symlink_to(tmp_path / "state")
    with pytest.raises(StorageError, match="another streamal is using"):
        start("alias")


def test_a_ledger_is_refused_with_another_log_and_left_whole(start, tmp_path):
    start().submit_labels(history(5))
    start.stop()
    log = tmp_path / "state" / "log.sqlite"
    log.rename(tmp_path / "kept")

    with pytest.raises(StorageError, match=r"belongs to another log.*streamal export"):
        start()
    (tmp_path / "kept").replace(log)
    assert start().status().labels == 5


@pytest.mark.parametrize("name", ["ledger.sqlite", "log.sqlite"])
def test_a_newer_or_damaged_file_is_refused(start, tmp_path, name):
    start()
    start.stop()
    with closing(sqlite3.connect(tmp_path / "state" / name)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(StorageError, match=r"has format 99.*upgrade"):
        start()

    (tmp_path / "state" / name).write_text(json.dumps(examples(100)))
    with pytest.raises(StorageError, match="not a database"):
        start()


def test_brokers_can_be_required(start):
    with pytest.raises(SettingsError, match="require_brokers"):
        start(require_brokers=True)


def test_a_restart_keeps_the_candidates_of_a_rate_budget(start):
    feed(start(budget="1/day"), examples(300))
    service = start(budget="20/second")
    wait_until(lambda: service.status().queries > 20)


def test_spend_counts_across_restarts_and_leaves_out_chosen_examples(served):
    feed(served(budget="10%")[0], examples(1000))
    service, url = served(budget="10%")
    assert service.ask(body(examples(50, 1000))).accepted == 50

    spend = httpx.get(f"{url}/v1/desk/progress", trust_env=False).json()["spend"]
    assert (spend["asked"], round(spend["allowed"]), spend["examples"]) == (100, 100, 1000)


def test_a_stop_saves_the_progress_even_if_the_ledger_is_being_written(start, tmp_path):
    service = start(budget=0)
    writing = service._replica.engine._write_lock
    writing.acquire()
    feed(service, examples(50))
    threading.Timer(1, writing.release).start()
    start.stop()

    assert recent_examples(tmp_path / "state") == examples(50)
    assert start().status().examples == 50


def test_a_state_directory_that_holds_nothing_fits_another_log(start, topics):
    start()
    assert start(**topics.settings).submit_labels(history(3)).accepted == 3
    assert start(**topics.settings).status().labels == 3


class Brittle(GaussianNB):
    def learn_one(self, x, y):
        if x["x"] == 13:
            raise ArithmeticError
        super().learn_one(x, y)


def test_a_label_that_the_model_fails_on_stops_neither_the_service_nor_its_restart(start):
    model = f"{__name__}:Brittle"
    start(model=model).submit_labels([Label(id="a", label="high", example={"x": 13}), *history(30)])

    service = start(model=model)
    assert (service.status().labels, service.status().labels_set_aside) == (31, 1)
    assert predicted(service, -2, 2) == ["low", "high"]


class NeedsItsField(GaussianNB):
    def predict_proba_one(self, x):
        return super().predict_proba_one({"x": x["x"]})


@pytest.mark.parametrize("seen", [0, 20])
def test_a_restart_gives_a_users_model_no_made_up_row(start, caplog, seen):
    service = start(model=f"{__name__}:NeedsItsField")
    service.submit_labels(history(20))
    if seen:
        feed(service, examples(seen, 100))
    assert predicted(start(model=f"{__name__}:NeedsItsField"), -2, 2) == ["low", "high"]
    assert "the model failed" not in caplog.text
