"""`streamal compare`."""

import json
import os
import shutil
import time

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from typer.testing import CliRunner

import streamal
from streamal import ActiveLearner
from streamal.cli import build_app
from streamal.errors import StreamalError
from streamal.learning.labels.items import Item
from streamal.learning.version import is_learned
from streamal.messages import Label
from tests.service.helpers import examples, feed, history, truth
from tests.support import ROOT, wait_until


def compare(*arguments):
    """Give the exit code, and the answer as JSON."""
    command = ["compare", *map(str, arguments), "--json"]
    done = CliRunner().invoke(build_app(), command, catch_exceptions=False)
    return done.exit_code, json.loads(done.stdout)


def saved(path, labels, **settings):
    (learner := ActiveLearner(**settings)).learn(labels)
    learner.save(path)
    return path


def test_only_a_better_model_exits_with_0_whichever_way_the_labels_are_read(served, tmp_path):
    service, url = served(budget="60%", audit_share=1)
    good = saved(tmp_path / "good", history(40, 1000))
    blind = saved(tmp_path / "blind", history(40, 1000), include_fields="y")
    with pytest.raises(StreamalError, match="0 labels that neither model has learned"):
        compare(blind, good, "--url", url)
    feed(service, examples(100))
    queries = wait_until(lambda: service.queue(1000))
    service.submit_labels([Label(id=each.id, label=truth(each.example)) for each in queries])

    code, answer = compare(blind, good, "--url", url)
    assert list(answer) == ["verdict", "measure", "difference", "low", "high", "graded_on"]
    assert answer["graded_on"] == "audits"
    assert (code, answer["verdict"], answer["measure"]) == (0, "better", "accuracy")
    assert 0 < answer["low"] < 0.48 < answer["high"]
    assert compare(blind, good, "--state-dir", tmp_path / "state") == (code, answer)
    for pair, verdict in [((good, blind), "worse"), ((good, good), "unclear")]:
        code, answer = compare(*pair, "--url", url)
        assert (code, answer["verdict"]) == (1, verdict)
    with pytest.raises(StreamalError, match="prior_field is not set"):
        compare("prior_field", good, "--url", url)
    numbers = saved(tmp_path / "numbers", history(9, label=lambda row: 1), task="regression")
    with pytest.raises(StreamalError, match="is for regression"):
        compare(numbers, good, "--url", url)


def test_labels_that_either_has_learned_or_a_machine_gave_grade_nothing(start, tmp_path):
    service, labels = start(), history(60)
    renamed = [each.model_copy(update={"id": f"other-{each.id}"}) for each in labels[30:]]
    old, new = saved(tmp_path / "old", labels[:30]), saved(tmp_path / "new", renamed)
    service.submit_labels([*labels, *history(40, 100, source="machine")])
    service.submit_labels(history(40, 200, label=lambda row: "high", source="outcome"))
    with pytest.raises(StreamalError, match="there are 0 labels"):
        compare(old, new, "--state-dir", tmp_path / "state")


def test_a_class_of_interest_is_compared_with_the_prior_by_average_precision(start, tmp_path):
    def scored(labels):
        noise = np.random.default_rng(0).normal(size=len(labels))
        for each, shift in zip(labels, noise, strict=True):
            each.example["score"] = float(1 / (1 + np.exp(-each.example["x"] - shift)))
        return labels

    def kind(row):
        return "fraud" if row["x"] > 1.2 else "ok"

    settings = {"classes": "ok,fraud", "class_of_interest": "fraud", "prior_field": "score"}
    new = saved(tmp_path / "new", history(80, 1000, kind), classes="ok,fraud")
    labels = scored(history(300, 0, kind, source="outcome", sampled=True))
    start(**settings).submit_labels(labels)
    code, answer = compare("prior_field", new, "--state-dir", tmp_path / "state")

    rows, is_fraud = [each.example for each in labels], [each.label == "fraud" for each in labels]
    ours = average_precision_score(is_fraud, streamal.load(new).predict(rows).probabilities[:, 1])
    theirs = average_precision_score(is_fraud, [row["score"] for row in rows])
    assert (code, answer["measure"]) == (0, "average_precision")
    assert answer["difference"] == pytest.approx(ours - theirs, abs=0.03)


def test_a_file_of_format_1_is_graded_only_on_what_the_stream_brought_after_it(start, tmp_path):
    old = shutil.copy(ROOT / "tests/learning/format_1.streamal", tmp_path / "old")
    names = streamal.load(old).task.classes
    service, state = start(budget=1), ("--state-dir", tmp_path / "state")
    feed(service, rows := examples(30))
    service.submit_labels(history(30, 100, lambda row: names[row["x"] > 0]))
    service.submit_labels([Label(id=row["id"], label=names[row["x"] > 0]) for row in rows])
    os.utime(old, (time.time() - 600,) * 2)
    assert compare(old, old, *state)[1]["graded_on"] == "labels"
    printed = CliRunner().invoke(build_app(), list(map(str, ["compare", old, old, *state]))).stdout
    assert printed.startswith("On 30 ")
    for date, problem in [(time.time() + 1, "there are 0 labels"), (0, "save it again")]:
        os.utime(old, (date, date))
        with pytest.raises(StreamalError, match=problem):
            compare(old, old, *state)


def test_a_saved_model_knows_its_items_without_naming_them_and_drops_the_forgotten(tmp_path):
    labels = [each.model_copy(update={"id": f"customer-{each.id}"}) for each in history(50)]
    (learner := ActiveLearner()).learn(labels)
    learner.learn(Label(id=each.id, label=None, forget=True) for each in labels[40:])
    learner.save(path := tmp_path / "model")
    bits = streamal.load(path).learned
    known = [is_learned(bits, Item(each.id, each.example)) for each in labels]
    assert all(known[:40])
    assert sum(known[40:]) <= 1
    assert b"customer" not in path.read_bytes()
