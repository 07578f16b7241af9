"""Today's model in the status, the metrics and `streamal evaluate`."""

import json
import threading
from types import SimpleNamespace

import httpx
import pytest

from streamal.errors import StreamalError
from streamal.messages import Label
from streamal.service import evaluator
from streamal.service.replica import Stopped
from tests.service.helpers import examples, feed, history, streamal, truth, wait_until_fitted
from tests.support import wait_until

AUDITED = {"budget": "50%", "audit_share": 0.25}
BLIND = {"include_fields": "y"}


def label_a_stream(service):
    """The rows carry an old model's class, which is always `low`."""
    for start in range(0, 240, 80):
        feed(service, [row | {"old": "low"} for row in examples(80, start)])
        queries = wait_until(lambda: service.queue(1000))
        service.submit_labels([Label(id=each.id, label=truth(each.example)) for each in queries])
        wait_until_fitted(service)


def graded(service):
    return wait_until(lambda: not (status := service.status()).evaluating and status.evaluation)


def test_todays_model_is_shown_beside_the_served_figure_and_the_users_own_model(served):
    service, url = served(prior_field="old", **AUDITED)
    label_a_stream(service)
    today, value = graded(service), service.metrics.registry.get_sample_value

    assert today.estimate.low > 0.7
    assert today.curve[-1].labels == today.labels == service.status().labels
    estimate = {"bound": "estimate"}
    assert value("streamal_model_accuracy_ratio", estimate) == today.estimate.value
    assert value("streamal_doubling_gain", estimate) == today.doubling_gain.value
    assert value("streamal_prior_accuracy_ratio", estimate) < 0.8
    assert value("streamal_model_mean_absolute_error", estimate) is None
    progress = httpx.get(f"{url}/v1/desk/progress", trust_env=False, timeout=60).json()
    assert progress["evaluation"] == today.model_dump(mode="json")
    printed = streamal("status", "--url", url)
    assert f"today's model: {today.estimate.value:.1%}" in printed
    assert all(name in printed for name in ("as served", "your own model", "twice as many"))

    service.submit_labels(history(1, 1000))
    assert graded(service) == today  # one more label is not worth the work
    service.submit_labels(history(100, 2000))
    shown = service.status().evaluation
    assert shown is None or shown.labels > today.labels


def test_grading_needs_no_reader_and_reading_starts_none(start, monkeypatch):
    threads, grade = [], evaluator.grade

    def watched(holdout):
        threads.append(threading.current_thread())
        return grade(holdout)

    monkeypatch.setattr(evaluator, "grade", watched)
    (service := start()).submit_labels(history(30))
    wait_until(lambda: threads)
    status = wait_until(lambda: not (status := service.status()).evaluating and status)
    assert (status.evaluation, len(threads)) == (None, 1)
    assert "audit items" in status.evaluation_reason
    assert "no audit items" in status.quality.reason


def test_outcomes_give_both_models_figures_at_several_cut_offs(served):
    def kind(row):
        return "fraud" if row["x"] > 1 else "ok"

    service, url = served(classes="ok,fraud", class_of_interest="fraud", prior_field="score")
    labels = history(200, 0, kind, source="outcome", sampled=True)
    for each in labels:
        each.example["score"] = 0.6 if each.example["y"] > 0 else 0.01
    feed(service, [each.example for each in labels])
    service.submit_labels(labels)
    report = wait_until(lambda: service.status().class_of_interest)

    flagged = [each.label for each in labels if each.example["y"] > 0]
    (theirs,) = [each for each in report.prior.cut_offs if each.cut_off == 0.5]
    assert (report.graded_on, report.reason) == ("outcomes", None)
    assert theirs.precision.value == pytest.approx(flagged.count("fraud") / len(flagged))
    assert theirs.recall.value == pytest.approx(flagged.count("fraud") / report.cases)
    assert theirs.flagged.low < len(flagged) / 200 < theirs.flagged.high
    assert report.model.average_precision.low > report.prior.average_precision.high
    printed = streamal("status", "--url", url)
    assert f"{theirs.precision.value:.1%}" in printed
    assert f"in use: {service.status().class_cutoff:.3g}" in printed


def test_a_useless_model_does_not_inherit_the_figure_of_the_one_before(start):
    label_a_stream(service := start(**AUDITED))
    as_served = service.status().quality.accuracy

    useless = start(**AUDITED, **BLIND)
    assert graded(useless).estimate.high < as_served.value
    assert useless.status().quality.accuracy == as_served


def test_evaluate_compares_other_settings_and_changes_nothing(start, tmp_path, monkeypatch):
    label_a_stream(start(**AUDITED))
    start.stop()
    ledger, other = tmp_path / "state" / "ledger.sqlite", tmp_path / "other.toml"
    before, command = ledger.read_bytes(), ("evaluate", "--state-dir", ledger.parent)
    other.write_text('include_fields = ["y"]\nport = 1')
    monkeypatch.setenv("STREAMAL_INCLUDE_FIELDS", "x")

    report = json.loads(streamal(*command, "--against", other, "--json"))
    against = report["against"]
    assert (report["graded_on"], against["verdict"]) == ("audits", "worse")
    assert against["difference"]["value"] == pytest.approx(
        against["estimate"]["value"] - report["estimate"]["value"]
    )
    other.write_text("seed = 1")
    assert "do not tell the two apart" in streamal(*command, "--against", other)
    assert ledger.read_bytes() == before

    for text, problem in [
        ("modle = 'x'", "did you mean model"),
        ("task = 'regression'", "not reg"),
    ]:
        other.write_text(text)
        with pytest.raises(StreamalError, match=problem):
            streamal(*command, "--against", other)


@pytest.mark.parametrize(
    ("is_behind", "steps", "share"),
    [(False, 1000, evaluator.CORE_SHARE), (False, 5, 1), (True, 5, evaluator.BACKLOG_SHARE)],
)
def test_grading_keeps_to_its_share_of_a_core_and_ends_at_a_stop(
    monkeypatch, is_behind, steps, share
):
    clock = SimpleNamespace(wall=0.0, cpu=0.0)
    fake = SimpleNamespace(monotonic=lambda: clock.wall, thread_time=lambda: clock.cpu)
    monkeypatch.setattr(evaluator, "time", fake)

    class Stopping(threading.Event):
        def wait(self, seconds):
            clock.wall += seconds
            return self.is_set()

    throttle = evaluator.Throttle(stopping := Stopping(), lambda: is_behind)
    clock.wall = idle = 86400.0
    throttle.begin()
    for _ in range(steps):
        clock.cpu, clock.wall = clock.cpu + 1, clock.wall + 1
        throttle.pause()
    assert clock.cpu / (clock.wall - idle) == pytest.approx(share, rel=0.03)
    stopping.set()
    with pytest.raises(Stopped):
        throttle.pause()
