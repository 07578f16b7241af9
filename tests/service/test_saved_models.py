"""Saving the service's model, scoring files with it, and serving it again."""

import json

import pytest

from streamal.errors import StreamalError
from streamal.messages import Label
from tests.service.helpers import (
    body,
    examples,
    feed,
    history,
    json_lines,
    predicted,
    reaches,
    streamal,
    truth,
    wait_until_fitted,
)


def scored(model, file):
    return list(map(json.loads, streamal("predict", model, file).splitlines()))


@pytest.mark.parametrize(
    ("settings", "label"),
    [({"class_of_interest": "high"}, truth), ({"task": "regression"}, lambda row: row["x"] * 2)],
)
def test_a_saved_model_predicts_as_the_service_did(served, tmp_path, settings, label):
    service, url = served(**settings)
    feed(service, examples(300, 1000))
    service.submit_labels(history(15, label=label))
    probe = examples(2500, 5000)
    file = json_lines(tmp_path / "probe.jsonl", probe)
    wait_until_fitted(service)

    streamal("save", tmp_path / "model", "--url", url)
    predictions = [
        each for at in range(0, 2500, 1000) for each in service.predict(body(probe[at : at + 1000]))
    ]
    assert scored(tmp_path / "model", file) == json.loads(body(predictions))
    streamal("save", tmp_path / "stored", "--state-dir", tmp_path / "state")
    live, stored = (scored(tmp_path / name, file) for name in ("model", "stored"))
    assert stored[0]["model_version"] == live[0]["model_version"] == service.status().model_version
    assert [row["id"] for row in stored] == [row["id"] for row in probe]


def test_a_save_right_after_teaching_waits_for_the_fit(start):
    service, probe = start(), examples(200, 5000)
    service.submit_labels(history(2000, label=lambda each: str(int(40 * each["x"]) % 2)))
    saved = service.saved_model()
    wait_until_fitted(service)
    assert [each.probabilities for each in saved.predict(probe)] == [
        each["probabilities"] for each in service.predict(body(probe))
    ]


def test_a_pinned_model_serves_while_learning_goes_on(served, tmp_path):
    service, url = served()
    service.submit_labels(history(40, labeler="ann"))
    streamal("save", tmp_path / "good", "--url", url)
    good = service.status().model_version

    service, url = served(pinned_model=tmp_path / "good", budget="10%")
    service.retract("ann")
    service.submit_labels(history(40, 100, label=lambda row: "low" if row["x"] > 0 else "high"))
    feed(service, examples(200, 1000))
    assert predicted(service, -2, 2) == ["low", "high"]
    assert service.predict(b"{}")[0]["model_version"] == service.status().pinned_version == good
    assert service.status().queries == 20

    streamal("save", tmp_path / "next", "--url", url)
    probe = json_lines(tmp_path / "probe.jsonl", [{"x": 2, "y": 0}])
    assert scored(tmp_path / "next", probe)[0]["prediction"] == "low"


def test_a_version_names_one_set_of_labels_and_settings(start, topics):
    first, second = (start(name, **topics.settings) for name in "ab")
    versions = []
    for labels in (history(20), [Label(id="e0", label="other")], [Label(id="e1", label=None)]):
        first.submit_labels(labels)
        reaches(first, relearning=False)
        versions.append(first.status().model_version)
        reaches(second, model_version=versions[-1])
    assert start("a", **topics.settings).status().model_version == versions[-1]
    versions.append(start("a", seed=1, **topics.settings).status().model_version)
    assert len(set(versions)) == 4
    assert [version // 10**9 for version in versions] == [20, 20, 19, 19]


def test_a_river_model_cannot_be_saved_and_says_what_can_be_done(served, tmp_path):
    _, url = served(model="tree.HoeffdingTreeClassifier")
    with pytest.raises(StreamalError, match=r"data only.*pickle"):
        streamal("save", tmp_path / "model", "--url", url)
    assert not (tmp_path / "model").exists()
