"""Fixtures for tests against a real broker and the real process."""

import itertools
import shutil
import subprocess
import uuid
from contextlib import ExitStack

import pytest

from tests.support import Cluster, Service


def pytest_addoption(parser):
    parser.addoption(
        "--require-tools",
        action="store_true",
        help="fail, rather than skip, where Prometheus, kustomize or Compose is missing",
    )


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


@pytest.fixture
def tool(request):
    """Run a program that streamal itself does not need, and give its standard output."""

    def run(name, *arguments, **options):
        if not shutil.which(name):
            missing = pytest.fail if request.config.getoption("require_tools") else pytest.skip
            missing(f"{name} is not on PATH; docs/development.md says where to get it")
        done = subprocess.run([name, *arguments], capture_output=True, text=True, **options)
        if done.returncode:
            raise ChildProcessError(f"{name} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    return run
