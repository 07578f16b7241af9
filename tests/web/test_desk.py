import time
from unittest.mock import create_autospec

import pytest

from streamal.service.labelstudio.bridge import Bridge
from streamal.service.labelstudio.client import Client
from tests.support import wait_until
from tests.web.harness import TOKENS, bearer, points, truth


def ids(deal):
    return [item["id"] for item in deal["items"]]


def work_through(site, labeler, judge=truth):
    """Answer all that a labeler is given, and give the items in that order."""
    seen = []
    while items := site.deal(labeler, want=20)["items"]:
        site.answer(labeler, {item["id"]: judge(item["example"]) for item in items})
        seen += items
    return seen


def test_two_labelers_get_different_items_best_first(start):
    site = start()
    site.feed(points(30))
    site.answer("a", {"p0": "low", "p2": "high"})
    site.wait_until_fitted()
    best = [query["id"] for query in site.get("/v1/queries", limit=8)]
    assert ids(site.deal("a", want=4)) + ids(site.deal("b", want=4)) == best


def test_fetching_ahead_leaves_work_for_others(start):
    site = start()
    site.feed(points(2))
    first = ids(site.deal("a", want=4))
    assert not ids(site.deal("a", want=3, holding=first))
    assert {*first, *ids(site.deal("b", want=4))} == {"p0", "p1"}


def test_an_abandoned_item_comes_back(start):
    site = start(lease=0.2)
    site.feed(points(1))
    assert ids(site.deal("walks away")) == ["p0"]
    assert wait_until(lambda: ids(site.deal("stays"))) == ["p0"]


def test_an_item_is_held_until_it_is_skipped_or_answered(start):
    site = start()
    site.feed(points(1))
    assert ids(site.deal("a")) == ["p0"]
    assert not ids(site.deal("b"))
    assert not ids(site.deal("a", skipped=["p0"]))
    assert ids(site.deal("b")) == ["p0"]
    assert site.deal("a", holding=["p0"])["lost"] == ["p0"]
    assert not site.deal("b", holding=["p0"])["lost"]
    site.post("/v1/labels", {"id": "p0", "label": "low"})
    assert site.deal("b", holding=["p0"])["lost"] == ["p0"]


def test_undo_takes_back_only_ones_own_answer(start):
    site = start()
    site.feed(points(1))
    site.answer("a", {"p0": "low"})
    site.answer("b", {"p0": None})
    site.answer("b", {"p0": "high"})
    assert site.label_of("p0") == "high"
    for _ in range(2):
        site.answer("b", {"p0": None})
        assert site.label_of("p0") == "low"
    assert [site.get("/v1/desk", labeler=name)["answered"] for name in "ab"] == [1, 0]


def test_history_is_ones_own_and_follows_renamed_classes(start):
    with start() as site:
        site.feed(points(3))
        for labeler, id in (("a", "p1"), ("b", "p2"), ("a", "p0")):
            site.answer(labeler, {id: "low"})
    site = start(classes="small,high", class_aliases="low=small")
    history = site.get("/v1/desk/history", labeler="a")
    assert [(each["id"], each["label"]) for each in history] == [("p0", "small"), ("p1", "small")]
    tallies = site.get("/v1/desk/progress")["tallies"]
    assert tallies == [{"name": "small", "labels": 3}, {"name": "high", "labels": 0}]


def test_a_share_of_items_gets_a_second_opinion_and_agreement_is_reported(start):
    site = start(second_opinion_share=0.3)
    site.feed(points(200))
    assert len(work_through(site, "careful")) == 200
    again = work_through(site, "hasty", lambda _: "HIGH")
    assert 40 < len(again) < 80
    assert not work_through(site, "late")

    agreement = sum(truth(item["example"]) == "high" for item in again) / len(again)
    shared = {"compared": len(again), "agreement": pytest.approx(agreement)}
    assert site.get("/v1/desk/progress")["labelers"] == [
        {"name": "careful", "answers": 200, **shared},
        {"name": "hasty", "answers": len(again), **shared},
    ]


def test_a_machines_answer_is_neither_a_first_opinion_nor_a_second(start):
    site = start(second_opinion_share=1)
    site.feed(points(2))
    unsure = {"label": "low", "labeler": "llm", "source": "machine", "confidence": 0.1}
    site.post("/v1/labels", [unsure | {"id": id} for id in ("p0", "p1")])
    deal = site.deal("a", want=20)
    assert (len(deal["items"]), deal["overview"]["open"]) == (1, 2)

    for labeler in "ab":
        assert sorted(item["id"] for item in work_through(site, labeler)) == ["p0", "p1"]
    assert not work_through(site, "c")


@pytest.mark.parametrize("show_guess", [False, True])
def test_audit_items_look_like_any_other(start, show_guess):
    site = start(show_guess=show_guess, audit_share=0.2)
    site.teach(points(9, 900))
    site.feed(points(300))
    audits = {
        each["id"] for each in site.get("/v1/queries", limit=300) if each["reason"] == "audit"
    }
    items = work_through(site, "a")
    assert {tuple(item) for item in items} == {("id", "example", "guess")}
    blind = {item["id"] for item in items if item["guess"] is None}
    assert audits <= blind
    assert len(blind) == (pytest.approx(2 * len(audits), rel=0.25) if show_guess else 300)


def test_a_labeler_who_is_behind_gets_audits_at_their_share(start):
    site = start(audit_share=0.1)
    site.feed(points(1000))
    hand, answered = [], []
    for _ in range(100):
        hand += ids(site.deal("a", holding=hand, want=4 - len(hand)))
        answered.append(site.item(hand.pop(0)))
        site.answer("a", {answered[-1].id: truth(answered[-1].example)})
    assert 5 <= sum(item.query.audit is not None for item in answered) <= 16


@pytest.mark.parametrize(("budget", "allowed"), [("20%", 20), ("500/hour", 500)])
def test_progress_sets_spend_against_the_budget(start, budget, allowed):
    site = start(budget=budget)
    site.feed(points(100))
    first = wait_until(lambda: site.get("/v1/queries"))[0]
    site.answer("a", {first["id"]: "low"})
    progress = site.get("/v1/desk/progress")
    assert progress["spend"]["allowed"] == allowed
    assert 1 <= progress["spend"]["asked"] <= progress["timeline"][-1]["asked"] <= allowed + 1
    assert progress["timeline"][-1]["answered"] == 1
    site.post("/v1/forget", {"ids": [first["id"]]})
    assert site.get("/v1/desk/progress")["spend"]["asked"] >= progress["spend"]["asked"]


def test_regression_reports_ranges_and_distances(start):
    site = start(task="regression", classes="", second_opinion_share=1)
    site.feed(points(20))
    work_through(site, "a", lambda example: example["x"])
    work_through(site, "b", lambda example: example["x"] + 2)
    progress = site.get("/v1/desk/progress")
    assert [each["agreement"] for each in progress["labelers"]] == [2, 2]
    assert sum(each["labels"] for each in progress["tallies"]) == 20


def test_a_seat_is_told_why_it_has_lost_each_item(start):
    site = start()
    site.feed(points(4))
    site.deal("b", holding=["p0"], want=0)
    site.answer("c", {"p1": "low"})
    site.post("/v1/forget", {"ids": ["p2"]})
    deal = site.deal("a", holding=["p0", "p1", "p2", "p3"], renew=False)
    assert [tuple(each.values()) for each in deal["losses"]] == [
        ("p0", "held", "b"),
        ("p1", "answered", "c"),
        ("p2", "erased", None),
    ]
    assert ids(site.deal("d")) == ["p3"]


def test_an_answer_given_on_an_outdated_view_is_refused(start):
    site = start()
    site.feed(points(4))
    site.answer("a", {"p0": "low"})
    site.answer("b", {"p1": "low", "p2": "low"})
    site.answer("b", {"p1": None})
    answers = [
        {"id": "p0", "label": "high", "kind": "first"},
        {"id": "p3", "label": "no such class", "kind": "first"},
        {"id": "p1", "label": "high", "kind": "correction"},
        {"id": "p2", "label": "high", "kind": "correction"},
    ]
    reply = site.http.post("/v1/desk/answers?labeler=b", json=answers).json()
    refused = [(each["index"], each["cause"]) for each in reply["refused"]]
    assert refused == [(0, "outdated"), (1, "unknown_class"), (2, "outdated")]
    assert [site.label_of(f"p{n}") for n in range(4)] == ["low", None, "high", None]


def test_a_labelers_token_is_not_told_which_queries_are_audits(start):
    site = start(tokens=TOKENS, audit_share=0.2)
    site.teach(points(9, 900))
    site.feed(points(300))
    audits = {
        each["id"] for each in site.get("/v1/queries", limit=300) if each["reason"] == "audit"
    }
    queries = site.http.get("/v1/queries?limit=300", headers=bearer("labeler")).json()
    assert len({(each["reason"], each["score"], each["seen_at"]) for each in queries}) == 1
    blind = {each["id"] for each in queries if not each["probabilities"]}
    assert audits <= blind
    assert len(blind) == pytest.approx(2 * len(audits), rel=0.25)


def test_hidden_fields_reach_the_model_and_no_labeler(start):
    site = start(tokens=TOKENS, hide_fields="X,*.score")
    site.teach(points(20, 900))
    site.feed([{"id": "a", "x": 3, "y": 1, "checks": [{"name": "n", "score": 0.9}]}])
    shown = {"id": "a", "y": 1, "checks": [{"name": "n"}]}
    (query,) = site.http.get("/v1/queries", headers=bearer("labeler")).json()
    assert (query["example"], query["prediction"]) == (shown, "low")
    assert [each["example"] for each in work_through(site, "a", lambda _: "low")] == [shown]
    assert site.get("/v1/desk/history")[0]["example"] == shown
    assert site.item("a").example["x"] == 3


def test_hidden_fields_stay_out_of_label_studio(start):
    site = start(hide_fields="score")
    site.feed([{"id": "a", "x": 3, "score": 0.987}])
    client = create_autospec(Client, instance=True)
    client.controls.return_value = {"label": {"type": "Choices", "to_name": ["item"]}}
    client.latest_change.return_value = None
    client.changed_since.return_value = client.untouched.return_value = []
    Bridge(site.service, client).exchange()
    (task,) = client.add.call_args.args[0]
    assert task["data"]["example"] == {"id": "a", "x": 3}
    assert "0.987" not in str(task)


def test_agreement_leaves_out_machines_reviews_and_items_that_were_not_drawn(start):
    site = start(second_opinion_share=0.5)
    site.feed(points(40))
    guesses = {"labeler": "llm", "source": "machine", "label": "low", "confidence": 0.1}
    site.post("/v1/labels", [guesses | {"id": each["id"]} for each in points(40)])
    first, again = work_through(site, "a"), work_through(site, "b")
    for item in first:
        wrong = {"id": item["id"], "label": "low" if truth(item["example"]) == "high" else "high"}
        is_drawn = item in again
        site.post("/v1/labels", wrong | {"labeler": "b", "confidence": 1 if is_drawn else None})
    labelers = site.get("/v1/desk/progress")["labelers"]
    figures = {each["name"]: (each["compared"], each["agreement"]) for each in labelers}
    assert figures == {"a": (len(again), 1), "b": (len(again), 1), "llm": (0, None)}


def test_answers_are_charted_when_given_and_erasing_items_leaves_the_spend(start):
    site = start()
    site.post("/v1/queries", points(3))
    time.sleep(1)
    site.answer("a", {"p0": "low"})
    site.post("/v1/forget", {"ids": ["p0", "p1"]})
    timeline = site.get("/v1/desk/progress")["timeline"]
    assert (timeline[1]["asked"], timeline[1]["answered"]) == (3, 0)
    assert (timeline[-1]["asked"], timeline[-1]["answered"]) == (3, 1)
