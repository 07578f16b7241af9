"""`streamal review` and its route."""

import json

import httpx
import pytest

from streamal.errors import StreamalError
from streamal.messages import Label
from streamal.service import review
from tests.service.helpers import examples, history, streamal, truth

OTHER = {"high": "low", "low": "high"}
CLEAR = [row for row in examples(120) if abs(row["x"]) > 1]


def wrong(rows, **fields):
    return [Label(id=row["id"], label=OTHER[truth(row)], example=row, **fields) for row in rows]


def listed(url, count=100):
    return json.loads(streamal("review", "--url", url, "--count", count, "--json"))


def test_wrong_labels_come_first_until_they_are_corrected_or_confirmed(served):
    service, url = served()
    assert listed(url) == []
    service.submit_labels(history(120))
    service.submit_labels(wrong(flipped := CLEAR[:6]))

    first = listed(url, 6)
    assert {(each["id"], each["suggestion"]) for each in first} == {
        (row["id"], truth(row)) for row in flipped
    }
    assert list(first[0]) == ["id", "label", "suggestion", "score"]
    assert first == sorted(first, key=lambda each: -each["score"])
    assert first[0]["id"] in streamal("review", "--url", url).splitlines()[1]

    corrected, confirmed, outcome, forgotten, unsure, by_machine = flipped
    late = {"id": "late", "x": 2.0, "y": 0.0}
    service.submit_labels(
        [
            Label(id=corrected["id"], label=truth(corrected)),
            Label(id=confirmed["id"], label=OTHER[truth(confirmed)], confidence=1),
            Label(id=outcome["id"], label=OTHER[truth(outcome)], source="outcome"),
            Label(id=unsure["id"], label=OTHER[truth(unsure)], confidence=0.9),
            Label(id=by_machine["id"], label=truth(by_machine), source="machine", confidence=1),
            *wrong([late], source="machine", confidence=1),
        ]
    )
    service.forget([forgotten["id"]])
    left = {each["id"] for each in listed(url)} & {row["id"] for row in (*flipped, late)}
    assert left == {unsure["id"], by_machine["id"], "late"}


def test_labelers_who_disagree_are_listed_though_the_model_sides_with_the_label(served):
    service, url = served(
        hide_fields="y", tokens="ann:labeler:" + "a" * 24 + ",app:producer:" + "b" * 24
    )
    disputed, overruled = CLEAR[:2]
    service.submit_labels(wrong([disputed], labeler="bob") + wrong([overruled], source="machine"))
    service.submit_labels(history(120, labeler="ann"))

    def get(secret):
        headers = {"Authorization": f"Bearer {secret * 24}"}
        return httpx.get(f"{url}/v1/review", headers=headers, trust_env=False, timeout=60)

    found = {each["id"]: each for each in get("a").json()}
    entry, right = found[disputed["id"]], truth(disputed)
    assert (entry["label"], entry["suggestion"]) == (right, OTHER[right])
    assert entry["score"] >= 0.5
    assert [(each["labeler"], each["label"]) for each in entry["answers"]] == [
        ("bob", OTHER[right]),
        ("ann", right),
    ]
    assert entry["example"] == {"id": disputed["id"], "x": disputed["x"]}
    assert overruled["id"] not in found
    assert get("b").status_code == 403


def test_a_number_far_from_its_prediction_comes_first(served):
    service, url = served(task="regression")
    service.submit_labels(history(80, label=lambda row: 3 * row["x"] + 9 * (row["id"] == "e7")))
    first, *others = listed(url, 2)
    assert first["id"] == "e7"
    assert first["suggestion"] == pytest.approx(first["label"] - 9, abs=1.5)
    assert first["score"] > 0.8 > max((each["score"] for each in others), default=0)


def test_a_review_that_takes_long_goes_on_for_the_next_call(start, monkeypatch):
    service = start()
    service.submit_labels(history(120))
    service.submit_labels(wrong(CLEAR[:1]))
    reviewer = review.Reviewer(service)
    with monkeypatch.context() as patch, pytest.raises(StreamalError, match="try again"):  # noqa: PT012
        patch.setattr(review, "PATIENCE_SECONDS", 0)
        reviewer.suspects()
    assert reviewer.suspects()[0].id == CLEAR[0]["id"]
