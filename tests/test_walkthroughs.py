"""Runs the settings and commands of docs/walkthroughs.md as they are written."""

import csv
import json

import numpy as np
import pytest

from tests.service.helpers import Topics
from tests.support import ROOT, wait_until
from tests.support.chat import chat_server, completion, example_in
from tests.support.manual import blocks, shell

WORDS = {
    "billing": ["invoice", "charge", "refund", "receipt", "overpaid", "subscription"],
    "login": ["password", "account", "locked", "signin", "passcode", "username"],
    "delivery": ["parcel", "late", "lost", "courier", "tracking", "doorstep"],
}


class Walkthrough:
    """Only the addresses differ from the page's, and they come from variables."""

    def __init__(self, title, folder, run_service, **addresses):
        page = (ROOT / "docs" / "walkthroughs.md").read_text()
        section = page.partition(f"\n## {title}")[2].partition("\n## ")[0]
        (settings,) = blocks(section, "toml")
        self.commands = "".join(blocks(section, "sh")).splitlines()
        (folder / "streamal.toml").write_text(settings)
        given = addresses | {"config": folder / "streamal.toml"}
        self.folder, self.service = folder, run_service(**given)
        self._settings = given | {"port": self.service.url.rpartition(":")[2]}

    def write(self, name, rows):
        with (self.folder / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)

    def run(self, command):
        return shell(command, self.folder, **self._settings)

    def run_the_rest(self):
        wait_until(lambda: not self.service.status()["relearning"], "the model had relearned")
        return "".join(map(self.run, self.commands[1:]))

    def stream(self, name, rows, truths, parts):
        """The first part goes as the page shows. People answer everything after each part."""
        size = len(rows) // parts
        self.write(name, rows[:size])
        self.run(self.commands[0])
        for end in range(size, len(rows) + 1, size):
            if end > size:
                self.service.post("/v1/examples", rows[end - size : end])
            self.service.wait_for_status(examples=end)
            wait_until(lambda: self.answer(truths), "every example had its decision")

    def answer(self, truths):
        status = self.service.status()
        queue = self.service.get("/v1/queries", limit=1000)
        if labels := [{"id": each["id"], "label": truths[each["id"]]} for each in queue]:
            self.service.post("/v1/labels", labels)
        return not (queue or status["decisions"]["waiting"] or any(status["lag"].values()))

    def predictions(self):
        return list(map(json.loads, (self.folder / "predictions.jsonl").read_text().splitlines()))


@pytest.fixture
def topics(kafka, unique):
    return Topics(kafka.brokers, unique)


def first_decisions(decisions, truths):
    found = {each["id"]: each for each in decisions if not each["correction"]}
    assert found.keys() == truths.keys()
    return [found[id] | {"truth": truth} for id, truth in truths.items()]


def share(decisions, test):
    return np.mean(list(map(test, decisions)))


def is_right(decision):
    return decision["label"] == decision["truth"]


def test_tickets(tmp_path, run_service):
    rng, calls = np.random.default_rng(0), []
    truths = {f"t{number}": str(rng.choice(list(WORDS))) for number in range(3000)}
    anything = [word for words in WORDS.values() for word in words]
    rows = []
    for id, name in truths.items():  # one ticket in seven does not say what it is about
        words = [*rng.choice(WORDS[name], 2), rng.choice(anything)]
        words = rng.choice(["thing", "order", "problem", "it"], 3) if rng.random() < 0.15 else words
        rows.append({"id": id, "text": f"hello my {' and '.join(words)} please"})
    said = {id: name if rng.random() < 0.85 else "billing" for id, name in truths.items()}

    def model(request, _):
        calls.append(id := example_in(request)["id"])
        return 200, completion(said[id])

    with chat_server(model) as url:
        page = Walkthrough("Tickets", tmp_path, run_service, llm_url=url)
        page.stream("tickets.csv", rows, truths, parts=30)
        assert f"{len(calls):,} calls" in page.run_the_rest()
    decisions = first_decisions(page.service.get("/v1/decisions"), truths)
    own = [each for each in decisions if each["decided_by"] == "model"]
    numbers = np.array([int(id[1:]) for id in calls])
    assert len(own) > 0.3 * len(rows)
    assert share(own, is_right) >= 0.95
    assert share(decisions, is_right) > np.mean([said[id] == truths[id] for id in truths])
    assert len(calls) == len(set(calls)) < 0.6 * len(rows)
    assert (numbers >= 2000).sum() / 1000 < 0.6 * (numbers < 250).sum() / 250


def test_fraud(tmp_path, run_service, topics):
    rng, count = np.random.default_rng(0), 8000
    amounts, ages = rng.normal(size=(2, count)).round(3).tolist()
    is_fraud = np.array(amounts) - np.array(ages) + rng.normal(0, 0.3, count) > 2.3
    scores = (1 / (1 + np.exp(5 - 2 * np.array(amounts)))).round(4).tolist()  # it overlooks the age
    rows = [
        {"id": f"p{number}", "amount": amount, "card_age": age, "score": score}
        for number, (amount, age, score) in enumerate(zip(amounts, ages, scores, strict=True))
    ]
    truths = {
        row["id"]: "fraud" if fraud else "ok" for row, fraud in zip(rows, is_fraud, strict=True)
    }
    addresses = topics.settings | {"decisions_topic": topics.name("decisions")}
    page = Walkthrough("Fraud", tmp_path, run_service, **addresses)
    page.stream("payments.csv", rows, truths, parts=16)
    decisions = first_decisions(topics.messages("decisions"), truths)
    blocked = [each for each in decisions if each["label"] == "fraud"]
    own = [each for each in blocked if each["decided_by"] == "model"]
    reviewed = [each for each in decisions if each["decided_by"] == "person"]
    by_score = is_fraud[np.argsort(scores)[-len(blocked) :]].mean()
    assert len(own) > 30
    assert share(own, is_right) >= 0.7
    assert share(blocked, is_right) > by_score + 0.2
    assert sum(map(is_right, blocked)) > 0.6 * is_fraud.sum()
    assert len(reviewed) <= 0.05 * count
    assert share(reviewed, lambda each: each["truth"] == "fraud") > 5 * is_fraud.mean()

    frauds = [id for id in truths if truths[id] == "fraud"]
    page.write("chargebacks.csv", [{"id": id, "label": "fraud"} for id in frauds])
    page.run_the_rest()

    def are_corrected():
        latest = {each["id"]: each["label"] for each in topics.messages("decisions")}
        return all(latest[id] == "fraud" for id in frauds)

    wait_until(are_corrected, "the chargebacks had corrected their decisions")
    chances = np.array([each["probabilities"]["fraud"] for each in page.predictions()])
    first = is_fraud[: len(chances)]
    top = first.sum()
    by_score = first[np.argsort(scores[: len(chances)])[-top:]].mean()
    assert first[np.argsort(-chances)[:top]].mean() > by_score + 0.1
