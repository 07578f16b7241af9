"""The Compose file and the kustomize base, built by their own tools and read as settings."""

import base64
import json
import os
import re
import shutil
import subprocess
from importlib.metadata import version

import pytest
import yaml

from streamal.config.settings import load_settings
from streamal.storage.state import LOG_FILE
from tests.deploy.dockerfile import image_variables
from tests.support import ROOT
from tests.support.service import STREAMAL, environment

TOKENS = "me:admin:0123456789abcdef"
COMPOSE = ("docker-compose", "-f", ROOT / "deploy/compose.yaml", "config", "--format", "json")


def settings_in_image(monkeypatch, variables):
    monkeypatch.setattr(os, "environ", image_variables() | variables)
    return load_settings()


def build(tool, folder):
    """Give the first resource of each kind."""
    resources = list(yaml.safe_load_all(tool("kustomize", "build", folder)))
    return {resource["kind"]: resource for resource in reversed(resources)}


def pod_variables(resources):
    secrets = resources["Secret"]["data"].items()
    return resources["ConfigMap"]["data"] | {
        name: base64.b64decode(value).decode() for name, value in secrets
    }


def test_compose_gives_the_service_valid_settings_on_its_own_broker(tool, monkeypatch):
    services = json.loads(tool(*COMPOSE, env=environment(tokens=TOKENS)))["services"]
    settings = settings_in_image(monkeypatch, services["streamal"]["environment"])

    assert set(services) == {"kafka", "streamal", "feed", "prometheus", "grafana"}
    assert list(settings.brokers) == services["feed"]["command"]
    assert settings.brokers[0] in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert services["streamal"]["ports"][0]["target"] == settings.port
    assert settings.state_dir.is_relative_to(services["streamal"]["volumes"][0]["target"])
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        for volume in service["volumes"]:
            assert volume["type"] == "volume" or os.path.exists(volume["source"])


def test_compose_has_no_stock_token(tool):
    with pytest.raises(ChildProcessError, match="STREAMAL_TOKENS"):
        tool(*COMPOSE, env=environment())


def test_the_documented_overlay_gives_valid_settings(tool, tmp_path, monkeypatch):
    page = (ROOT / "docs/operations.md").read_text()
    shutil.copytree(ROOT / "deploy/kubernetes", tmp_path / "deploy/kubernetes")
    overlay = tmp_path / "deploy/production"
    overlay.mkdir()
    (overlay / "kustomization.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    (overlay / "secrets.env").write_text(f"STREAMAL_TOKENS={TOKENS}\nSTREAMAL_SASL_PASSWORD=pw\n")
    resources = build(tool, overlay)
    settings = settings_in_image(monkeypatch, pod_variables(resources))

    pod = resources["StatefulSet"]["spec"]["template"]
    [container] = pod["spec"]["containers"]
    assert settings.brokers
    assert settings.tokens
    assert container["image"].endswith(f"/streamal:{version('streamal')}")
    assert container["ports"][0]["containerPort"] == settings.port
    assert settings.state_dir.is_relative_to(container["volumeMounts"][0]["mountPath"])
    assert pod["spec"]["enableServiceLinks"] is False
    assert resources["Service"]["spec"]["selector"] == pod["metadata"]["labels"]
    budget = resources["PodDisruptionBudget"]["spec"]
    assert budget["selector"]["matchLabels"] == pod["metadata"]["labels"]


def test_a_pod_without_brokers_refuses_to_start(tool, tmp_path):
    variables = pod_variables(build(tool, ROOT / "deploy/kubernetes"))
    env = environment(state_dir=tmp_path / "state", port=0) | variables
    done = subprocess.run([*STREAMAL, "run"], env=env, capture_output=True, text=True, timeout=90)

    assert done.returncode != 0
    assert "brokers" in done.stderr.splitlines()[-1]
    assert not (tmp_path / "state" / LOG_FILE).exists()
