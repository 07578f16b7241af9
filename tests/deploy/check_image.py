"""Replays the Dockerfile under a clean folder, with this machine's Python as the base image.

It installs every dependency afresh, so only scripts/check-deploy runs it.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deploy.dockerfile import assignments, instructions
from tests.support import ROOT, Service

IMAGE_PATHS = re.compile(r"(?<![\w/.])/(?=opt/|var/)")


class Stage:
    def __init__(self, root):
        self.root = self.workdir = root
        self.variables = {"PATH": f"{Path(sys.base_prefix) / 'bin'}:{os.defpath}"}
        self.metadata = {}

    def inside(self, text):
        return IMAGE_PATHS.sub(f"{self.root}/", text)

    def run(self, command, **variables):
        env = os.environ | self.variables | variables
        return subprocess.run(command, cwd=self.workdir, env=env).returncode


def build_context(folder):
    """What .dockerignore lets through: it excludes everything, then names exceptions."""
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M):
        copy(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def copy(source, target, **options):
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, **options)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


@pytest.fixture
def image(tmp_path):
    """Each stage is built at one path, since a virtual environment cannot be moved."""
    sources = {None: build_context(tmp_path / "context")}
    stage = name = None
    for keyword, rest in instructions()[1:]:
        match keyword:
            case "FROM":
                if stage:
                    sources[name] = stage.root.rename(tmp_path / name)
                stage, name = Stage(tmp_path / "root"), rest.partition(" AS ")[2]
            case "ARG" | "ENV":
                text = stage.inside(rest).replace("${PATH}", stage.variables["PATH"])
                stage.variables |= assignments(text)
            case "WORKDIR":
                stage.workdir = Path(stage.inside(rest))
                stage.workdir.mkdir(parents=True, exist_ok=True)
            case "COPY":
                origin = sources[flag[1] if (flag := re.search(r"--from=(\S+)", rest)) else None]
                *paths, target = re.sub(r"--\S+", "", rest).split()
                for path in paths:
                    to = stage.inside(target) + (path if target.endswith("/") else "")
                    copy(origin / path.lstrip("/"), stage.workdir / to)
            case "RUN":
                assert stage.run(["sh", "-c", stage.inside(rest)]) == 0
            case "USER" | "VOLUME" | "EXPOSE" | "HEALTHCHECK" | "ENTRYPOINT" | "CMD":
                stage.metadata[keyword] = rest
            case _:
                pytest.fail(f"{keyword} cannot be replayed")
    return stage


@pytest.mark.timeout(900)
def test_the_image_serves_on_kafka_and_its_health_check_follows_readiness(image, kafka, tmp_path):
    size = sum(path.lstat().st_size for path in image.root.rglob("*"))
    print(f"\nThe image adds {size / 1e6:.0f} MB to its base")
    assert int(image.metadata["USER"].partition(":")[0]) > 0
    assert not (image.root / "opt/source").exists()
    health_check = json.loads(image.metadata["HEALTHCHECK"].partition(" CMD ")[2])
    names = {f"{name}_topic": f"image.{name}" for name in ("examples", "queries", "labels")}

    with Service(tmp_path / "run", brokers=kafka.brokers, group="image", **names) as service:
        ours = {"STREAMAL_PORT": service.env["STREAMAL_PORT"], "STREAMAL_HOST": "127.0.0.1"}
        service.env |= image.variables | ours
        service.command = [*json.loads(image.metadata["ENTRYPOINT"])]
        service.command += json.loads(image.metadata["CMD"])
        assert image.run(service.command, **ours) != 0, "it ran without brokers"
        assert image.run(health_check, **ours) == 1

        service.start()
        service.post("/v1/examples", [{"x": n % 7} for n in range(100)])
        service.wait_for_status(examples=100, queries=1)
        assert service.http.get("/").is_success
        assert image.run(health_check, **ours) == 0
        assert service.stop() == 0
    assert any((image.root / image.metadata["VOLUME"].lstrip("/")).rglob("*.*"))
