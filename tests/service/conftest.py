import time
from contextlib import ExitStack

import pytest

from streamal.config.settings import Settings
from streamal.service.service import Service
from streamal.web import serve
from tests.service.helpers import Clock, Topics


@pytest.fixture
def start(tmp_path):
    """Start a service in this process. One that has the same `state` is stopped first."""
    running = {}

    def start(state="state", *, wait=True, clock=time.time, **settings):
        stack = running.setdefault(state, ExitStack())
        stack.close()
        settings = Settings.checked(state_dir=tmp_path / state, **{"port": 0} | settings)
        service = stack.enter_context(Service(settings, clock))
        assert not wait or service.wait_ready(90), service.readiness()
        return service

    start.stop = lambda state="state": running[state].close()
    yield start
    for stack in running.values():
        stack.close()


@pytest.fixture
def clock(monkeypatch):
    """For `start(clock=clock)`. Polls are short too, so that `settle` and a stop are quick."""
    monkeypatch.setattr("streamal.service.example_consumer.IDLE_SECONDS", 0.005)
    monkeypatch.setattr("streamal.service.label_consumer.POLL_SECONDS", 0.02)
    return Clock()


@pytest.fixture
def topics(kafka, unique):
    return Topics(kafka.brokers, unique)


@pytest.fixture
def served(start):
    """Like `start`, and give the service's URL too."""
    with ExitStack() as stack:

        def served(*state, **settings):
            service = start(*state, **settings)
            return service, stack.enter_context(serve(service))

        yield served


@pytest.fixture(params=["embedded", "kafka"])
def log(request):
    """The settings of each kind of log."""
    return request.getfixturevalue("topics").settings if request.param == "kafka" else {}


@pytest.fixture
def brokers(topics, monkeypatch):
    """The flag by which a command reaches the test's topics. It knows no other setting."""
    for name in ("queries_topic", "labels_topic"):
        monkeypatch.setenv(f"STREAMAL_{name.upper()}", topics.settings[name])
    return "--brokers", topics.settings["brokers"]
