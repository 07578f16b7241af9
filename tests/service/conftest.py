from contextlib import ExitStack

import pytest

from streamal.config.settings import Settings
from streamal.service.service import Service
from tests.service.helpers import Topics


@pytest.fixture
def start(tmp_path):
    """Start a service in this process. One that has the same `state` is stopped first."""
    running = {}

    def start(state="state", *, wait=True, **settings):
        stack = running.setdefault(state, ExitStack())
        stack.close()
        settings = Settings.checked(state_dir=tmp_path / state, **{"port": 0} | settings)
        service = stack.enter_context(Service(settings))
        assert not wait or service.wait_ready(90), service.readiness()
        return service

    start.stop = lambda state="state": running[state].close()
    yield start
    for stack in running.values():
        stack.close()


@pytest.fixture
def topics(kafka, unique):
    return Topics(kafka.brokers, unique)
