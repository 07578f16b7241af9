"""`streamal inspect` on files. Topics are in test_service.py."""

import json
import random

import pytest
from typer.testing import CliRunner

from streamal.cli import build_app


@pytest.fixture
def payments(tmp_path):
    rng = random.Random(0)
    lines = ["Id;row;amount;note;refunded;[red]\x1b;Label"]
    for row in range(2000):
        is_fraud = row >= 1500
        amount = f"{rng.random() * 99:.2f}".replace(".", ",") if row % 4 else ""
        cells = [f"p{row}", row, amount, f"bought item number {row}", is_fraud, "x", is_fraud]
        lines.append(";".join(map(str, cells)))
    path = tmp_path / "payments.csv"
    path.write_text("\n".join(lines))
    return str(path)


def inspect(*arguments):
    return CliRunner().invoke(build_app(), ["inspect", *arguments], catch_exceptions=False).stdout


def test_each_field_has_its_type_and_its_use(payments):
    report = json.loads(inspect(payments, "--json"))
    fields = {field["name"]: field for field in report["fields"]}
    assert report["rows"] == 2000
    assert {name: field["type"] for name, field in fields.items() if field["used"]} == {
        "amount": "number",
        "note": "text",
        "refunded": "boolean",
        "[red]\x1b": "category",
    }
    whys = [fields[name]["why"] for name in ("id", "row", "label")]
    assert whys == ["the id", "it counts the rows", "the label"]
    assert fields["amount"]["missing"] == 0.25
    assert [name for name, field in fields.items() if field["likely_leak"]] == ["refunded"]


def test_people_get_advice_and_names_stay_text(payments):
    shown = inspect(payments)
    assert "2,000 rows, 4 of 7 fields used" in shown
    assert "refunded: it predicts the label almost perfectly" in shown
    assert "--text-encoder" in shown
    assert "'[red]\\x1b'" in shown


def test_a_field_that_tells_of_just_one_class_is_a_likely_leak(tmp_path):
    rng = random.Random(0)
    rows = []
    for _ in range(300):
        label, amount = rng.choice("abcd"), rng.random()
        own = label == "a"
        row = {"amount": amount, "label": label, "fee": own * amount}
        row |= {"sparse": amount} if rng.random() < 0.2 else {}
        row |= {"reason": rng.choice("xyz"), "refund": {"sum": amount}} if own else {}
        row |= {"comment": f"paid back {amount}"} if own and amount < 0.6 else {}
        rows.append(row | ({} if own else {"open": amount}))
    path = tmp_path / "rows.json"
    path.write_text(json.dumps(rows))
    fields = json.loads(inspect(str(path), "--json"))["fields"]
    leaks = {field["name"] for field in fields if field["likely_leak"]}
    assert leaks == {"fee", "reason", "refund.sum", "comment", "open"}
