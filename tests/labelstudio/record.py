"""Plays the scenarios against a real Label Studio, and records its replies for CI.

python -m tests.labelstudio.record VENV/bin/label-studio
"""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

import httpx

from scripts.processes import Process, free_port
from tests.labelstudio.scenario import LEGACY_TOKEN, SCENARIOS

RECORDINGS = Path(__file__).with_name("recordings")
JWT = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]+")
NO_CALLS_HOME = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}


def describe(request):
    """A request as a replay must repeat it. The model's scores and their order may differ."""
    body = json.loads(JWT.sub("a.json.token", request.read().decode()) or "null")
    if request.url.path.endswith("/import"):
        guesses = [[guess["result"] for guess in task.get("predictions", [])] for task in body]
        body = sorted(
            ([task["data"], each] for task, each in zip(body, guesses, strict=True)), key=str
        )
    return {
        "call": f"{request.method} {request.url.path}",
        "scheme": request.headers.get("authorization", "").partition(" ")[0],
        "params": dict(request.url.params),
        "body": body,
    }


class Recorder(httpx.HTTPTransport):
    def __init__(self):
        super().__init__()
        self.lines = []

    def handle_request(self, request):
        response = super().handle_request(request)
        response.read()
        reply = json.loads(JWT.sub("a.json.token", response.text) or "null")
        exchange = {"request": describe(request), "status": response.status_code, "reply": reply}
        self.lines.append(json.dumps(exchange) + "\n")
        return response


def is_up(url):
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


def main(program, folder):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [
        program,
        "start",
        "--no-browser",
        "--internal-host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    command += ["--username", "owner@example.com", "--password", "only-for-this-run"]
    command += ["--user-token", LEGACY_TOKEN, "--enable-legacy-api-token"]
    homes = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME", "BASE_DATA_DIR"), str(folder))
    studio = Process(command, folder / "label-studio.log", os.environ | NO_CALLS_HOME | homes)
    studio.launch()
    try:
        studio.wait_for(lambda: is_up(url), "Label Studio was up", 600)
        for scenario in SCENARIOS:
            recorder = Recorder()
            scenario(url, recorder, folder / scenario.__name__)
            (RECORDINGS / f"{scenario.__name__}.jsonl").write_text("".join(recorder.lines))
            print(f"{scenario.__name__}: passed, {len(recorder.lines)} calls recorded")
    finally:
        studio.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(os.path.abspath(sys.argv[1]), Path(temporary))
