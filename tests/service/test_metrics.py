import re

import orjson
import pytest
from prometheus_client import REGISTRY

from streamal.config.settings import Settings
from streamal.messages import Label
from streamal.service.metrics import MOST_NAMES, OTHER, READINGS, Metrics
from streamal.service.service import Service
from tests.service.helpers import wait_until_scored
from tests.support import ROOT, wait_until


@pytest.fixture
def service(tmp_path):
    with Service(Settings(state_dir=tmp_path, budget="50%", audit_share=0.5)) as service:
        assert service.wait_ready()
        yield service


def send(service, start, count):
    examples = [{"x": n % 10 + n / 1000} for n in range(start, start + count)]
    service.submit_examples(orjson.dumps(examples))
    wait_until_scored(service, start + count)


def answer(service):
    queries = wait_until(service.queue)
    service.submit_labels([Label(id=each.id, label=each.example["x"] > 5) for each in queries])
    return len(queries)


def samples(metrics, name):
    found = [each for family in metrics.registry.collect() for each in family.samples]
    return {tuple(each.labels.values()): each.value for each in found if each.name == name}


def test_metrics_follow_the_work(service):
    value = service.metrics.registry.get_sample_value
    assert value("streamal_dead_letters_total", {"cause": "not_json"}) == 0
    assert not samples(service.metrics, "streamal_audit_accuracy_ratio")  # unknown is not 0

    send(service, 0, 100)
    answered = answer(service)
    send(service, 100, 100)
    wait_until(lambda: value("streamal_batch_duration_seconds_count") >= 2)

    assert value("streamal_ready") == 1
    assert value("streamal_examples_total") == 200
    assert value("streamal_labels") == value("streamal_label_wait_seconds_count") == answered
    assert value("streamal_queries_total") == answered + value("streamal_open_queries")
    assert value("streamal_queries_total") == pytest.approx(100, abs=5)
    assert value("streamal_budget_earned_queries_total") == pytest.approx(100, abs=5)
    assert value("streamal_oldest_open_query_age_seconds") > 0
    assert sum(samples(service.metrics, "streamal_predictions_total").values()) == 100
    assert REGISTRY.get_sample_value("streamal_ready") is None

    answer(service)
    accuracy = samples(service.metrics, "streamal_audit_accuracy_ratio")
    assert 0 < accuracy["low",] < accuracy["estimate",] <= accuracy["high",] <= 1


def test_ever_new_classes_give_a_bounded_and_steady_set_of_series(service):
    status = service.status()
    metrics = Metrics(lambda: status)
    status.predictions = {f"old {n}": 1 for n in range(3 * MOST_NAMES)}
    first = samples(metrics, "streamal_predictions_total")
    status.predictions = {f"new {n}": 5 for n in range(50)} | status.predictions
    second = samples(metrics, "streamal_predictions_total")

    assert len(first) == MOST_NAMES + 1
    assert second == first | {(OTHER,): first[OTHER,] + 250}
    assert sum(second.values()) == sum(status.predictions.values())


def test_the_manual_lists_exactly_the_declared_metrics(service):
    labels = {f"streamal_{each.name}": ",".join(each.labels) for each in READINGS}
    declared = set()
    for family in service.metrics.registry.collect():
        name = family.name + ("_total" if family.type == "counter" else "")
        if name.startswith("streamal_"):
            assert family.documentation
            declared.add((name, "le" if family.type == "histogram" else labels[name]))
    page = (ROOT / "docs/monitoring.md").read_text()

    assert set(re.findall(r"`(streamal_\w+)(?:\{(.*?)\})?`", page)) == declared
