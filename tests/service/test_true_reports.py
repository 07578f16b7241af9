"""What the service says of itself while it is slow, misconfigured or asked for much."""

import time
import tracemalloc

import httpx
import pytest

from streamal.errors import SettingsError
from streamal.messages import Label
from tests.service.helpers import body, examples, feed, reaches
from tests.support import wait_until


def slow_encoder(values):
    time.sleep(0.05 * len(values))
    return [[len(value), 1] for value in values]


def photos(count, start=0):
    return [{"id": f"p{row}", "photo": f"p{row}"} for row in range(start, start + count)]


def test_a_slow_replica_reports_its_real_lag_and_stays_ready(start, topics):
    encoders = {"photo": f"{__name__}:slow_encoder"}
    service = start(field_encoders=encoders, broker_timeout=6, **topics.settings)
    topics.send("examples", photos(3000))
    reaches(service, ready=True)
    wait_until(lambda: service.status().examples, "a first batch")
    topics.send("examples", photos(20_000, 3000))

    def has_scored_for_a_while():
        status = service.status()
        assert status.ready, status.problems
        return status.examples > 160 and status

    status = wait_until(has_scored_for_a_while, "some more batches")
    assert status.lag["examples"] == pytest.approx(23_000 - status.examples, abs=100)


def test_a_name_in_hide_fields_that_matches_nothing_is_reported(start):
    service = start(hide_fields="x,emial")
    feed(service, examples(20))
    assert service.status().notes == ["'emial' in hide_fields has matched no field."]


@pytest.mark.parametrize("hidden", ["email", "User", "*mail"])
def test_the_id_cannot_be_hidden_from_labelers(start, hidden):
    with pytest.raises(SettingsError, match=r"hide_fields covers the id_field user\.email"):
        start(id_field="user.email", hide_fields=hidden)


def test_a_large_prediction_is_sent_in_parts(served):
    service, url = served(classes=[f"c{index}" for index in range(1000)])
    service.submit_labels([Label(id=f"e{x}", label=f"c{x}", example={"x": x}) for x in range(3)])
    rows = [{"id": str(row), "x": row % 3} for row in range(5000)]
    reply = httpx.post(f"{url}/v1/predict", json=rows[:1600], timeout=60).json()
    assert [each["id"] for each in reply] == [row["id"] for row in rows[:1600]]

    peaks = []
    for count in (2500, 5000):
        tracemalloc.start()
        assert sum(map(len, service.predict_in_parts(body(rows[:count])))) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
