"""Fixtures for tests against a real broker and the real process."""

import itertools
import uuid
from contextlib import ExitStack

import pytest

from tests.support import Cluster, Service


@pytest.fixture(scope="session")
def kafka():
    """One real broker for all tests of this process. To kill or freeze one, start your own."""
    with Cluster(secure=True) as cluster:
        yield cluster


@pytest.fixture
def unique():
    """Make a topic or group name that no other test has: `unique("labels")`."""
    prefix = uuid.uuid4().hex[:12]
    return lambda name: f"{prefix}.{name}"


@pytest.fixture
def run_service(tmp_path):
    """Start `streamal run` with the given settings. With `wait=False`, only launch it."""
    numbers = itertools.count()
    with ExitStack() as services:

        def run(*, wait=True, **settings):
            folder = tmp_path / f"service-{next(numbers)}"
            service = services.enter_context(Service(folder, **settings))
            if wait:
                return service.start()
            service.launch()
            return service

        yield run
