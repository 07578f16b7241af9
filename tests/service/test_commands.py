import csv
import io
import json
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from streamal.cli import build_app
from streamal.errors import StreamalError
from streamal.messages import Label
from streamal.storage.log.base import UnavailableError
from tests.service.helpers import examples, exported, history, streamal, truth
from tests.support import free_port, wait_until

AWKWARD = [
    Label(id="007", label="=cmd|' /C calc'!A0", labeler="@ann", example={"x": 1, "zip": "007"}),
    Label(
        id="-1", label="NA", labeler="'quoted", example={"note": 'é, "so"\r\nsaid\u2028', "n": None}
    ),
    Label(id="007", label="+1 up", example={"x": 2.0, "tags": ["a"], "at": {"deep": True}}),
    Label(id="[1]", label='["no list"]', example={"x": 3}),
    Label(id="mark", label="n/a", example={"x": 4}, labeled_at=1_500_000_000),
    Label(id=" padded", label="-3", labeler="\ttab", example={}, seen_at=1_500_000_000.25),
]


@pytest.fixture
def table(tmp_path):
    lines = [f"{row['x']},{row['y']},{truth(row)}" for row in examples(1200)]
    (tmp_path / "table.csv").write_text("\n".join(["x,y,label", *lines, lines[0]]))
    return tmp_path / "table.csv"


def test_the_version_needs_no_command():
    assert streamal("--version") == f"streamal {version('streamal')}\n"


def test_send_leaves_the_label_out(served, table):
    service, url = served()
    assert streamal("send", table, "--url", url) == "Sent 1,201 examples.\n"
    wait_until(lambda: service.status().examples == 1201)
    assert {name for each in service.queue() for name in each.example} == {"x", "y"}
    assert service.status().labels == 0


def test_teaching_again_changes_nothing_and_undoes_no_correction(served, table, tmp_path):
    service, url = served()
    streamal("teach", table, "--url", url)
    first = next(iter(exported(tmp_path / "state")))
    service.submit_labels([Label(id=first, label="other", labeler="ann")])
    streamal("teach", table, "--url", url)

    assert service.status().labels == 1201
    assert exported(tmp_path / "state")[first] == "other"


def test_teach_names_the_rows_that_it_could_not_teach(served, tmp_path):
    service, url = served(classes="low,high")
    (tmp_path / "rows.csv").write_text("x,label\n1,low\n2,hihg\n3,high\n")
    result = CliRunner().invoke(build_app(), ["teach", str(tmp_path / "rows.csv"), "--url", url])

    assert str(result.exception) == "refused 1 label"
    assert "label 2: 'hihg' is not one of the classes" in result.stderr
    assert service.status().labels == 2


@pytest.mark.parametrize("format", ["jsonl", "csv"])
@pytest.mark.parametrize(
    ("task", "labels"),
    [
        ("classification", AWKWARD),
        ("classification", history(6, label=lambda row: int(row["x"] > 0))),
        ("regression", history(6, label=lambda row: row["x"] * 1e-7)),
    ],
)
def test_an_export_teaches_the_same_labels(served, tmp_path, format, task, labels):
    served("old", task=task)[0].submit_labels(labels)
    text = streamal("export", "--state-dir", tmp_path / "old", "--format", format)
    (tmp_path / "export").write_text(text, newline="")
    streamal("teach", tmp_path / "export", "--url", served("new", task=task)[1])

    assert len(exported(tmp_path / "new")) == len(labels)
    assert streamal("export", "--state-dir", tmp_path / "new", "--format", format) == text


def test_a_spreadsheet_runs_no_cell_of_an_export(start, tmp_path):
    start().submit_labels(AWKWARD)
    text = streamal("export", "--state-dir", tmp_path / "state", "--format", "csv")

    cells = [cell for row in csv.reader(io.StringIO(text, newline="")) for cell in row]
    assert len(cells) == 9 * (1 + len(AWKWARD))
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]


def test_simulate_takes_an_export(start, tmp_path):
    start().submit_labels(history(300))
    (tmp_path / "export").write_text(streamal("export", "--state-dir", tmp_path / "state"))

    result = json.loads(
        streamal("simulate", tmp_path / "export", "--budget", 0.5, "--delay", 0, "--json")
    )
    assert result["rows"] == 300
    assert result["accuracy"] > 0.8


def test_commands_find_the_local_service_and_its_admin_token(served, monkeypatch):
    settings = {"port": free_port(), "tokens": "root:admin:0123456789abcdef"}
    for name, value in settings.items():
        monkeypatch.setenv(f"STREAMAL_{name.upper()}", str(value))
    service, url = served(**settings)
    service.submit_labels([*history(4, labeler="ann"), Label(id="stray", label="low")])
    service.submit_labels(history(2, 10, labeler="ann", labeled_at="2020-01-01T00:00:00Z"))

    assert streamal("forget", "e0", "nobody") == "Erased 1 item.\n"
    assert streamal("retract", "--labeler", "ann", "--since", "2h") == "Retracted 3 answers.\n"
    assert json.loads(streamal("status", "--json"))["labels"] == 2
    assert "1 more for unknown ids" in streamal("status")
    assert json.loads(streamal("status", "--unmatched"))["id"] == "stray"
    assert (
        streamal("retract", "--labeler", "ann", "--since", "2019-12-31") == "Retracted 2 answers.\n"
    )
    with pytest.raises(StreamalError, match="STREAMAL_TOKEN"):
        streamal("status", "--url", url)


@pytest.mark.parametrize("order", [("retract", "--labeler", "ann"), ("forget", "e0")])
def test_an_order_that_was_not_confirmed_is_not_reported_as_in_vain(served, monkeypatch, order):
    service, url = served()
    service.submit_labels(history(1, labeler="ann"))
    carry_out, failures = getattr(service, order[0]), [UnavailableError("not yet read back")]

    def unconfirmed(*arguments, **named):
        count = carry_out(*arguments, **named)
        if failures:
            raise failures.pop()
        return count

    monkeypatch.setattr(service, order[0], unconfirmed)
    with pytest.raises(StreamalError, match="not yet read back"):
        streamal(*order, "--url", url)
    assert service.status().labels == 0


def test_commands_work_on_the_topics_with_no_service(topics, start, table, tmp_path, monkeypatch):
    for name, value in topics.settings.items():
        monkeypatch.setenv(f"STREAMAL_{name.upper()}", str(value))
    with pytest.raises(StreamalError, match="do not have both"):
        streamal("forget", "a")
    streamal("send", table)
    streamal("teach", table, "--labeler", "old")
    service = start(**topics.settings)
    wait_until(lambda: (service.status().examples, service.status().labels) == (1201, 1201))
    assert min(len(topics.messages(name)) for name in ("examples", "labels")) == 1201
    start.stop()

    from_topics = streamal("export", "--brokers", topics.settings["brokers"])
    assert from_topics == streamal("export", "--state-dir", tmp_path / "state")
    streamal("forget", json.loads(from_topics.splitlines()[0])["id"])
    assert streamal("retract", "--labeler", "old") == "Retracted 1,200 answers.\n"
    assert start(**topics.settings).status().labels == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["status"], "no service answers.*streamal run"),
        (["forget", "a"], "no service answers"),
        (["export", "--state-dir", "nowhere"], "there is no ledger in nowhere"),
        (["retract", "--labeler", "a", "--since", "yesterday"], "is not a time"),
        (["retract", "--labeler", "a", "--since", "2027"], "is not a time"),
        (["send", "-", "--url", "a", "--brokers", "b"], "not both"),
    ],
)
def test_mistakes_get_one_line(monkeypatch, arguments, message):
    monkeypatch.setenv("STREAMAL_PORT", str(free_port()))
    with pytest.raises(StreamalError, match=message):
        streamal(*arguments)


def test_run_says_in_one_line_that_the_brokers_are_away(run_service):
    service = run_service(wait=False, brokers=f"127.0.0.1:{free_port()}", broker_timeout=1)
    assert service.wait() == 1
    assert service.output.splitlines()[-1].startswith("streamal: cannot reach Kafka at 127.0.0.1")
    assert "Traceback" not in service.output


def test_schema_describes_each_message():
    schemas = json.loads(streamal("schema"))
    assert schemas["label"]["required"] == ["id", "label"]
    assert "audit" not in schemas["query"]["properties"]
    assert schemas["query"]["properties"]["asked_at"]["format"] == "date-time"
    assert "queried" in schemas["prediction"]["properties"]
