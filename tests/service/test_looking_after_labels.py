import sqlite3
from contextlib import closing

from streamal.messages import Label
from tests.service.helpers import (
    examples,
    exported,
    feed,
    files_holding,
    history,
    predicted,
    stored_records,
    truth,
)
from tests.support import wait_until


def wrong(example):
    return "low" if truth(example) == "high" else "high"


def test_retracting_a_labeler_restores_the_answers_of_others(start):
    service = start()
    service.submit_labels(history(30, labeler="ann", labeled_at=1000))
    service.submit_labels(history(5, 100, labeler="mal", labeled_at=1000))
    overruling = [each.model_copy(update={"example": None}) for each in history(30, label=wrong)]
    service.submit_labels([each.model_copy(update={"labeler": "mal"}) for each in overruling])
    service.submit_labels(history(20, 200, label=wrong, labeler="mal"))
    assert predicted(service, -1.5, 1.5) == ["high", "low"]

    assert service.retract("mal", since=2000) == 50
    assert service.retract("mal", since=2000) == 0
    assert service.status().labels == 35
    assert predicted(service, -1.5, 1.5) == ["low", "high"]
    assert service.retract("mal") == 5


def test_forgetting_erases_every_trace_from_the_state_directory(start, tmp_path):
    settings = {"budget": 1, "predictions_topic": "predictions"}
    service, state = start(**settings), tmp_path / "state"
    private = [{"id": id, "x": 1, "name": f"Private {id} {'z' * 5000}"} for id in ("ask", "open")]
    feed(service, [*examples(100), *private, {"id": "ask", "x": 2, "name": "Private again"}])
    taught = {"x": 3, "name": "Private taught"}
    service.submit_labels(
        [Label(id="ask", label="high", labeler="Private ann"), *history(20, 500)]
        + [Label(id="taught", label="high", example=taught)] * 2
    )
    service = start(budget=0)
    feed(service, [{"id": "unasked", "x": 4, "name": "Private unasked"}])
    service = start(**settings)
    assert files_holding(state, "Private")

    assert service.forget(["ask", "open", "taught", "unasked", "nobody"]) == 4
    assert files_holding(state, "Private") == []
    wait_until(lambda: service.status().labels_learned == 20)
    feed(service, examples(10, 1000))
    start.stop()
    assert files_holding(state, "Private") == []

    (state / "ledger.sqlite").unlink()
    service = start(**settings)
    assert (service.status().labels, service.status().queries) == (20, 110)
    service.submit_labels([Label(id="taught", label="low", example={"x": -3})])
    assert exported(state)["taught"] == "low"


def test_erasure_is_finished_once_a_reader_lets_go(start, tmp_path):
    service, state = start(), tmp_path / "state"
    service.submit_labels([Label(id="a", label="high", example={"name": "Private"})])
    with closing(sqlite3.connect(state / "ledger.sqlite")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM items").fetchall()
        assert service.forget(["a"]) == 1
        assert files_holding(state, "Private")
    wait_until(lambda: not files_holding(state, "Private"))


def test_queries_that_expired_long_ago_are_purged(start, tmp_path):
    service = start(budget=1, query_ttl=0.5)
    feed(service, [{"id": f"e{row}", "x": row} for row in range(20)])
    service.submit_labels([Label(id="e3", label="high")])

    service = start(purge_after=0.2)
    wait_until(lambda: service.status().queries == 1)
    wait_until(lambda: stored_records(tmp_path / "state", "queries") == 1)
    assert exported(tmp_path / "state") == {"e3": "high"}


def test_classes_are_added_renamed_and_merged_without_losing_labels(start, tmp_path):
    def three(example):
        return "mid" if abs(example["x"]) < 0.5 else truth(example)

    start(classes="low,mid,high").submit_labels(history(60, label=three))

    service = start(classes="low,up,new", class_aliases="high=up,mid=low")
    assert service.status().labels == 60
    assert predicted(service, 0, 2) == ["low", "up"]
    assert set(exported(tmp_path / "state").values()) == {"low", "up"}

    status = start(classes="low,high").status()
    assert status.held_labels > 0
    assert status.labels + status.held_labels == 60
    assert predicted(start(classes="low,mid,high"), -2, 0, 2) == ["low", "mid", "high"]


def test_labels_for_unknown_ids_are_listed_bounded_and_joined_later(start):
    service = start(budget=1, max_unmatched_labels=3)
    service.submit_labels([Label(id=f"e{row}", label="high") for row in range(5)])
    wait_until(lambda: service.status().dropped_labels == 2)
    assert [each.id for each in service.unmatched()] == ["e4", "e3", "e2"]
    assert (service.status().labels, service.status().unmatched_labels) == (0, 3)

    feed(service, examples(5))
    wait_until(lambda: service.status().labels == 3)
    assert service.unmatched() == []


def test_the_bound_on_unknown_ids_drops_nothing_in_a_replay(start, tmp_path):
    service = start(budget=1)
    service.submit_labels([Label(id=row["id"], label=truth(row)) for row in examples(50)])
    feed(service, examples(50))
    start.stop()
    (tmp_path / "state" / "ledger.sqlite").unlink()

    status = start(max_unmatched_labels=0).status()
    assert (status.labels, status.dropped_labels) == (50, 0)
