"""An admin changes the classes of a running deployment."""

import json
from collections import Counter

import pytest

from tests.service.helpers import exported
from tests.support import wait_until
from tests.support.chat import chat_server, completion
from tests.web.harness import TOKENS, bearer, points, truth

TOP = [each["id"] for each in points(60) if each["x"] >= 80]


def change(site, action, name, to=None, **more):
    reply = site.post("/v1/classes", {"action": action, "name": name, "to": to, **more})
    site.service.settle()
    return reply


def undo(site, **body):
    site.post("/v1/classes/undo", body)
    site.service.settle()


def counts(site):
    return {each["name"]: each["labels"] for each in site.get("/v1/classes")["classes"]}


def predicted(site):
    examples = [{"x": x, "y": 50} for x in (5, 60, 95)]
    return [each["prediction"] for each in site.post("/v1/predict", examples)]


def labelled(site):
    site.feed(points(60))
    site.answer("a", {each["id"]: truth(each) for each in points(60)})
    return counts(site)


@pytest.mark.parametrize("classes", ["low,high", ""], ids=["declared", "discovered"])
def test_changes_reach_the_model_outlast_a_restart_and_are_undone(start, classes):
    with start(classes=classes) as site:
        before = labelled(site)
        assert change(site, "split", "high", "top", ids=[*TOP, "p0"])["labelled"] == len(TOP)
        assert predicted(site) == ["low", "high", "top"]
        change(site, "rename", "LOW", "small")
        change(site, "merge", "high", "small")
        assert predicted(site) == ["small", "small", "top"]
        site.feed(points(2, 100))
        site.answer("a", {"p100": "small", "p101": "low"})

    # A new exclusion has the topics read again, as a new replica reads them.
    site = start(classes=classes, exclude_fields="" if classes else "other")
    assert Counter(exported(site.service.settings.state_dir).values()) == counts(site)
    assert counts(site) == {"small": 62 - len(TOP), "top": len(TOP)}
    assert predicted(site) == ["small", "small", "top"]
    assert {each["label"] for each in site.get("/v1/search", labelled=True)} == {"small", "top"}
    for _ in range(3):
        undo(site)
    assert counts(site) == before | {"low": before["low"] + 2}
    assert predicted(site) == ["low", "high", "high"]
    assert sorted(site.get("/v1/desk")["classes"]) == ["high", "low"]
    assert change(site, "add", "top", ids=TOP)["labelled"] == counts(site)["top"] == len(TOP)


def test_a_change_that_would_mix_up_labels_is_refused(start):
    site = start(tokens=TOKENS, classes="low,high,A,a")
    site.teach(points(4))
    first = change(site, "rename", "low", "small")["change"]
    change(site, "merge", "small", "high")
    refusals = {
        "is a class already": {"action": "add", "name": "High"},
        "now count for 'high'": {"action": "add", "name": "low"},
        "not one of the classes": {"action": "merge", "name": "high", "to": "other"},
        "same class": {"action": "merge", "name": "high", "to": "small"},
        "cannot be a class's name": {"action": "rename", "name": "high", "to": " "},
        "differ only in spelling": {"action": "rename", "name": "A", "to": "b"},
    }
    for words, body in refusals.items():
        reply = site.http.post("/v1/classes", json=body, headers=bearer("admin"))
        assert (reply.status_code, words in reply.text) == (422, True), reply.text
    reply = site.http.post("/v1/classes/undo", json={"id": first["id"]}, headers=bearer("admin"))
    assert "undo the later merge" in reply.text
    assert site.http.post("/v1/classes/undo", headers=bearer("labeler")).status_code == 403
    assert counts(site) == {"high": 4, "A": 0, "a": 0}


def test_a_split_keeps_an_examples_other_classes(start):
    site = start(task="multilabel", classes="a,b")
    site.teach(points(2), lambda _: ["a", "b"])
    change(site, "split", "a", "c", ids=["p0"])
    change(site, "add", "d", ids=["p1"])
    assert [site.label_of(id) for id in ("p0", "p1")] == [["b", "c"], ["a", "b", "d"]]
    change(site, "merge", "a", "b")
    assert exported(site.service.settings.state_dir)["p1"] == ["b", "d"]


def test_audits_are_graded_under_the_changed_classes(start):
    site = start(audit_share=1, classes="low,high,tall")
    site.teach(points(40, 900))
    site.feed(points(60))
    site.answer("a", {each["id"]: truth(each).replace("high", "tall") for each in points(60)})
    assert site.status()["quality"]["accuracy"]["value"] < 0.6
    change(site, "merge", "tall", "high")
    assert site.status()["quality"]["accuracy"]["value"] > 0.9
    assert set(site.status()["rules"]["classes"]) == {"low", "high"}


def test_a_language_model_is_offered_an_added_class(start):
    def top_if_offered(request, _):
        schema = request["response_format"]["json_schema"]["schema"]
        return 200, completion(json.dumps({"label": "top" if "top" in str(schema) else "low"}))

    with chat_server(top_if_offered) as url:
        site = start(llm_url=url, llm_model="small", llm_budget="50%", budget=0)
        change(site, "add", "top")
        site.feed(points(10))
        wait_until(lambda: counts(site)["top"])
