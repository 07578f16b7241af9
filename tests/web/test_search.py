"""Search, explanations and the groups of what is new, over HTTP."""

import pytest

from streamal.messages import NONE_OF_THESE
from tests.learning.test_novelty import texts
from tests.web.harness import TOKENS, bearer, points

TICKETS = [
    {"id": "a", "text": "Where is my Café refund?", "email": "ann@quux.example", "pin": "zebra"},
    {"id": "b", "text": "refund order 12345 now", "email": "bob@quux.example", "pin": "zebra"},
    {"id": "c", "text": "my card was declined twice", "email": "cy@quux.example", "pin": "zebra"},
    {"id": "d", "text": "我想要退款", "order": 777, "email": "di@quux.example", "pin": "zebra"},
]
PRIVATE = {"hide_fields": "email", "exclude_fields": "pin", "field_types": "text=text"}


def found(site, **params):
    return {hit["id"] for hit in site.get("/v1/search", **params)}


def named(topics, count, seed):
    rows, labels = texts(topics, count, seed)
    return [row | {"id": f"{labels[at]}-{seed}-{at}"} for at, row in enumerate(rows)]


def topic(example):
    return example["id"][:2]


@pytest.fixture
def tickets(start):
    site = start(budget=0, keep_examples="1d", **PRIVATE)
    site.feed(TICKETS)
    site.post("/v1/labels", {"id": "a", "label": "low", "labeler": "ann", "note": "polite"})
    site.post("/v1/labels", {"id": "c", "label": "High", "source": "outcome", "labeler": "bank"})
    return site


def test_words_and_filters_find_labelled_recent_and_kept_examples(tickets):
    cases = [
        ({"q": "REFUND"}, "ab"),
        ({"q": "cafe refund"}, "a"),
        ({"q": '12345 " NOW*'}, "b"),
        ({"q": "退款"}, "d"),
        ({"q": "777"}, "d"),
        ({"q": "refund OR card"}, ""),
        ({"q": "text"}, ""),
        ({"q": "?"}, ""),
        ({}, "abcd"),
        ({"q": "my", "class": "high"}, "c"),
        ({"class": "no such class"}, ""),
        ({"labeler": "ann"}, "a"),
        ({"source": "outcome"}, "c"),
        ({"q": "refund", "labelled": False}, "b"),
    ]
    assert [found(tickets, **params) for params, _ in cases] == [set(ids) for _, ids in cases]
    tickets.feed([{"id": f"n{at}", "text": f"filler f{at}"} for at in range(2500)])
    assert [found(tickets, **params) for params, _ in cases[:5]] == [set(i) for _, i in cases[:5]]
    assert len(found(tickets, q="filler", limit=7)) == 7
    (hit,) = tickets.get("/v1/search", q="where")
    assert (hit["label"], hit["prediction"], hit["note"]) == ("low", "low", "polite")
    assert hit["example"] == {"id": "a", "text": TICKETS[0]["text"]}


def test_likeness_ranks_the_closest_text_first(tickets):
    assert tickets.get("/v1/search", like="cards decline")[0]["id"] == "c"
    assert tickets.get("/v1/search", like="ordered refunds")[0]["id"] == "b"


def test_hidden_and_excluded_fields_cannot_be_searched_even_if_hidden_later(tickets, start):
    assert found(tickets, q="quux") == found(tickets, q="zebra") == set()
    for hidden, ids in [((), set("abcd")), ("email", set())]:
        tickets.close()
        tickets = start(budget=0, keep_examples="1d", **PRIVATE | {"hide_fields": hidden})
        assert found(tickets, q="quux") == ids
        assert tickets.get("/v1/search", q="cafe")[0]["note"] == "polite"


def test_what_is_forgotten_leaves_no_word_in_any_file(tickets, tmp_path):
    def traces():
        files = [each for each in (tmp_path / "state").iterdir() if each.is_file()]
        words = (b"cafe", b"polite", b"12345")
        return {word for word in words for each in files if word in each.read_bytes()}

    assert found(tickets, q="refund") == {"a", "b"}
    assert len(traces()) == 3
    tickets.post("/v1/forget", {"ids": ["a", "b"]})
    assert found(tickets, q="refund") == set()
    assert traces() == set()
    assert found(tickets, q="card") == {"c"}


def test_hits_are_queued_or_labelled_together_and_count_as_picked_by_hand(tickets):
    assert tickets.post("/v1/search/queue", {"ids": ["a", "d", "gone"]}) == {"queued": 1}
    assert [each["reason"] for each in tickets.get("/v1/queries")] == ["chosen"]
    body = {"ids": ["a", "b", "d", "gone"], "label": "high"}
    reply = tickets.http.post("/v1/search/label", json=body).json()
    assert (reply["accepted"], [each["index"] for each in reply["refused"]]) == (3, [3])
    assert found(tickets, **{"class": "high"}) == set("abcd")
    assert not tickets.item("b").is_sampled
    assert tickets.item("b").example["email"] == TICKETS[1]["email"]


def test_an_explanation_gives_near_labels_and_the_field_that_decides(start):
    site = start(budget=0, hide_fields="secret")
    site.teach([each | {"secret": each["x"] % 7} for each in points(80)])
    (told,) = site.post("/v1/explain", {"x": 95, "y": 40, "secret": 3})
    assert told["prediction"] == "high"
    assert [each["label"] for each in told["similar"]] == ["high"] * 5
    assert told["fields"][0]["field"] == "x"
    assert told["fields"][0]["effect"] > 0.3
    assert "secret" not in str(told)


def test_audit_items_stay_blind_and_are_not_labelled_in_bulk(start):
    site = start(tokens=TOKENS, show_guess=True, audit_share=0.3)
    site.teach(points(40))
    site.feed(points(40, 100))
    queue, blank = site.get("/v1/queries"), {"prediction": None, "similar": [], "fields": []}
    audit = next(each for each in queue if each["reason"] == "audit")
    labeler = {"headers": bearer("labeler")}
    for query in site.http.get("/v1/queries", **labeler).json():
        (told,) = site.http.post("/v1/explain", params={"id": query["id"]}, **labeler).json()
        assert (told == blank) == (query["prediction"] is None)
    copy = {name: value for name, value in audit["example"].items() if name != "id"}
    assert site.post("/v1/explain", [audit["example"], copy]) == [blank, blank]
    assert site.get("/v1/search", q=audit["id"])[0]["prediction"] is None
    body = {"ids": [audit["id"]], "label": "low"}
    assert site.http.post("/v1/search/label", json=body, headers=bearer("admin")).status_code == 422
    assert site.http.post("/v1/explain", json=copy, **labeler).status_code == 403
    assert site.http.get("/v1/search", **labeler).status_code == 403


def test_new_kinds_are_grouped_with_their_answers_and_notes(start):
    site = start(budget=0, classes="t0,t1,t2")
    assert site.get("/v1/new") == []
    site.teach(named([0, 1, 2], 150, 0), topic)
    site.feed(stream := named([0, 1, 2, 3, 3, 4], 300, 1))
    answered = [each for each in stream if topic(each) == "t3"][:4]
    labels = [{"id": each["id"], "example": each, "note": "loans"} for each in answered]
    site.post("/v1/labels", [each | {"label": NONE_OF_THESE} for each in labels])
    site.wait_until_fitted()
    first, second, *rest = site.get("/v1/new", examples=3)
    for group, name in [(first, "t3"), (second, "t4")]:
        assert {id[:2] for id in group["ids"]} == {name}
        assert group["count"] > 0.7 * sum(topic(each) == name for each in stream)
    assert (first["none_of_these"], first["notes"], len(first["examples"])) == (4, ["loans"], 3)
    assert sum(each["count"] for each in rest) < 15


def test_the_status_and_the_metrics_tell_of_a_new_kind(start):
    site = start(budget=0, classes="t0,t1,t2")
    site.teach(named([0, 1, 2], 150, 0), topic)
    for seed, (topics, alerts) in enumerate([([0, 1, 2], 0), ([0, 1, 2] * 3 + [3], 1)], 1):
        site.feed(named(topics, 1000, seed))
        site.service.settle()
        assert site.status()["novelty"]["alerts"] == alerts
    assert site.status()["novelty"]["share"] > 0.08
    assert "streamal_novel_alerts_total 1.0" in site.http.get("/metrics").text
