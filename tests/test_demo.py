import re
import socket
from contextlib import ExitStack, suppress

import httpx
import pytest

from scripts.processes import Process
from streamal.config.web import WebSettings
from tests.support import wait_until
from tests.support.service import STREAMAL, environment


@pytest.fixture
def demo(tmp_path):
    """Run with no terminal, the usual port taken, and a real deployment's settings about."""
    (tmp_path / "temporary").mkdir()
    variables = environment(state_dir=tmp_path / "real") | {"TMPDIR": str(tmp_path / "temporary")}
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(socket.create_server(("127.0.0.1", WebSettings().port)))

        def run(*arguments):
            process = Process([*STREAMAL, "demo", *arguments], tmp_path / "output", variables)
            process.launch()
            stack.callback(process.kill)
            return process

        yield run
    assert not (tmp_path / "real").exists()
    assert not list((tmp_path / "temporary").iterdir())


def test_the_demo_learns_and_ends_by_itself(demo):
    process = demo("--seconds", "0")
    assert process.wait(240) == 0, process.output
    labels, examples = re.search(r"(\d+) of ([\d,]+) examples", process.output).groups()
    assert (int(labels), examples) == (pytest.approx(231, rel=0.05), "2,310")
    assert float(re.search(r"sent: ([\d.]+)%", process.output)[1]) > 80


def test_a_person_can_do_the_labeling(demo):
    process = demo("--label")
    url = process.wait_for(lambda: re.search(r"http://\S+", process.output), "its address", 120)[0]
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
        (item,) = wait_until(lambda: http.post("v1/desk/items", json={"seat": "a"}).json()["items"])
        assert len(item["example"]["message"].split()) > 5
        http.post("v1/desk/answers", json={"id": item["id"], "label": "billing"}).raise_for_status()
    assert process.stop() == 0
    assert "\n1 of " in process.output
