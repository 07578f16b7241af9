"""The alert rules and the dashboard, against promtool and a real Prometheus."""

import json
import math
import random
import re
import sys
from contextlib import ExitStack, suppress

import httpx
import yaml
from kafka import KafkaProducer

from scripts.processes import Process
from tests.support import ROOT, free_port, wait_until

PROMETHEUS = ROOT / "deploy/prometheus"
ALERTS = [
    rule
    for group in yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"]
    for rule in group["rules"]
]
PANELS = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]


def test_promtool_passes_the_configuration_and_the_alert_tests(tool):
    assert "SUCCESS" in tool("promtool", "check", "config", PROMETHEUS / "prometheus.yml")
    assert "SUCCESS" in tool("promtool", "test", "rules", PROMETHEUS / "alerts.test.yml")


def test_every_alert_has_a_test_a_runbook_and_a_place_in_the_manual():
    tested = yaml.safe_load((PROMETHEUS / "alerts.test.yml").read_text())["tests"]
    documented = re.findall(r"`(Streamal\w+)`", (ROOT / "docs/monitoring.md").read_text())

    assert {rule["alert"] for rule in ALERTS} == {test["name"] for test in tested} == {*documented}
    assert all(rule["annotations"]["runbook"] for rule in ALERTS)


def test_prometheus_has_data_for_every_dashboard_query(tool, kafka, run_service, tmp_path):
    tool("prometheus", "--version")
    # The feed knows only the default topic names, so no other test on this broker uses them.
    classifier = run_service(brokers=kafka.brokers, budget="30%", audit_share=0.5)
    regressor = run_service(task="regression", budget="30%", audit_share=0.5)
    # Grading gets little CPU, so it may never catch up with the model that the feed keeps growing.
    graded = run_service(budget="30%", audit_share=0.5)
    deciding = {"decisions_topic": "decisions", "max_error": "30%", "classes": "True,False"}
    decider = run_service(budget="50%", **deciding)
    address = f"127.0.0.1:{free_port()}"
    jobs = {"classifier": classifier, "regressor": regressor, "decider": decider, "graded": graded}
    config = scrape_config(tmp_path, jobs)
    commands = {
        "feed": [sys.executable, ROOT / "deploy/feed.py", kafka.brokers, "--rate=100", "--delay=0"],
        "prometheus": ["prometheus", f"--config.file={config}", f"--web.listen-address={address}"],
    }
    commands["prometheus"].append(f"--storage.tsdb.path={tmp_path / 'series'}")
    with ExitStack() as stack:
        for name, command in commands.items():
            process = Process(command, tmp_path / f"{name}.log")
            process.launch()
            stack.callback(process.kill)
        producer = KafkaProducer(bootstrap_servers=kafka.brokers)
        stack.callback(producer.close)
        producer.send("streamal.examples", b"{broken").get(60)
        teach(regressor, lambda x: x)
        teach(graded, lambda x: x > 0)
        api = stack.enter_context(httpx.Client(base_url=f"http://{address}", trust_env=False))

        empty = dict(queries())

        def all_have_data():
            with suppress(httpx.ConnectError):
                for name in [name for name, query in empty.items() if has_data(api, query)]:
                    del empty[name]
            if any("decider" in query or "confident" in query for query in empty.values()):
                answer_a_batch(decider)
            return not empty

        with suppress(TimeoutError):
            wait_until(all_have_data, "every query had data", 150)
        assert not empty
    tool("promtool", "check", "metrics", input=classifier.http.get("/metrics").text)


def scrape_config(folder, services):
    """The shipped configuration, scraping these services each second."""
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    [job] = config["scrape_configs"]
    config["global"]["scrape_interval"] = "1s"
    config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
    config["scrape_configs"] = [
        job | {"job_name": name, "static_configs": [{"targets": [each.url.split("//")[1]]}]}
        for name, each in services.items()
    ]
    path = folder / "prometheus.yml"
    path.write_text(yaml.safe_dump(config))
    return path


def teach(service, label):
    for start in range(0, 300, 100):
        service.post("/v1/examples", [{"x": math.sin(n)} for n in range(start, start + 100)])
        asked = wait_until(lambda: service.get("/v1/queries", limit=100), "a query")
        answers = [{"id": q["id"], "label": label(q["example"]["x"])} for q in asked]
        service.post("/v1/labels", answers)


def answer_a_batch(service):
    service.post("/v1/examples", [{"x": random.gauss()} for _ in range(20)])
    if asked := service.get("/v1/queries", limit=100):
        service.post("/v1/labels", [{"id": q["id"], "label": q["example"]["x"] > 0} for q in asked])


def queries():
    """The dashboard's queries, with Grafana's variables filled in, and what the alerts select."""
    usual = "classifier"
    for panel in PANELS:
        usual = "decider" if panel["title"] == "Decisions" else usual  # the last row
        for target in panel.get("targets", []):
            job = "graded" if "streamal_model_accuracy" in target["expr"] else usual
            job = "regressor" if panel["title"] == "Mean absolute error" else job
            query = target["expr"].replace("$job", job).replace("$namespace", ".*")
            yield f"{panel['title']} {target['refId']}", query.replace("$__rate_interval", "1m")
    for rule in ALERTS:
        for selector in re.findall(r"streamal_\w+(?:\{.*?\})?", rule["expr"]):
            yield f"{rule['alert']} {selector}", selector


def has_data(api, query):
    response = api.get("/api/v1/query", params={"query": query})
    if response.status_code == 503:  # still starting
        return False
    series = response.raise_for_status().json()["data"]["result"]
    return any(math.isfinite(float(each["value"][1])) for each in series)
