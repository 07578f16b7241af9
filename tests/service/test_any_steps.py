"""A service on the embedded log, beside a reference model, under random settings and steps.

A feature joins with a step in `Run.STEPS` and a `check_` method. To try more seeds:
SEEDS=100:400 pytest tests/service/test_any_steps.py
"""

import itertools
import json
import os
import random
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import pytest

from streamal.config.settings import Settings
from streamal.learning.saved_model import load
from streamal.messages import Label
from streamal.service.service import Service
from streamal.storage import database
from streamal.storage.log.base import UnavailableError
from tests.service.helpers import body, exported, files_holding, streamal
from tests.service.reference import ASSUMED, Entry, Given, Reference

SEEDS = range(*map(int, os.environ.get("SEEDS", "0:6").split(":")))
STEPS_A_RUN = 40
HOUR, DAY = 3600, 86_400
KEEP = 10 * DAY
CLASSES = ("a", "b", "c")
PROBE = [{"x": 0.5, "note": "probe"}]
WRITERS = ("log.embedded", "ledger.store", "ledger.kept")


def brief(value):
    return value.model_dump(exclude_defaults=True) if isinstance(value, Label) else value


class Killed(Exception):
    pass


class Disk:
    """Lets so many more transactions begin, and then none, as if the process had died."""

    def __init__(self, monkeypatch):
        self.left = None
        for module in WRITERS:
            monkeypatch.setattr(f"streamal.storage.{module}.transaction", self.transaction)

    @contextmanager
    def transaction(self, *arguments):
        if self.left is not None:
            self.left -= 1
            if self.left < 0:
                raise Killed
        with database.transaction(*arguments):
            yield


class Run:
    """Each step changes the reference, and gives the call that does the same to the service."""

    STEPS = {  # noqa: RUF012
        "send": 5,
        "answer": 8,
        "teach": 3,
        "reply_as_a_machine": 2,
        "retract": 2,
        "forget": 3,
        "forget_at_once": 1,
        "bring_back": 2,
        "back_up": 1,
        "teach_the_backup": 1,
        "save": 1,
        "wait": 2,
        "restart": 3,
    }

    def __init__(self, seed, folder, clock, disk):
        self.rng = rng = random.Random(seed)
        self.folder, self.state, self.clock, self.disk = folder, folder / "state", clock, disk
        self.model, self.running, self.numbers = Reference(), ExitStack(), itertools.count()
        self.settings = {
            "classes": CLASSES,
            "budget": rng.choice([0, 0.3, 1, "11/hour"]),
            "audit_share": rng.choice([0, 0.5]),
            "query_ttl": "2d",
            "purge_after": "3d",
        }
        # These are given once, and later starts must take them from the deployment's rules.
        self.once = rng.choice(
            [{}, {"keep_examples": KEEP}, {"keep_examples": KEEP, "outcome_default": "a"}]
        )
        self.model.classes = CLASSES
        vars(self.model).update(self.once)
        self.excludes, self.pinnable = False, None
        self.backup, self.times, self.asked, self.sent = [], [clock.now], {}, 0
        self.start()

    def start(self):
        settings = Settings.checked(state_dir=self.state, **self.settings, **self.once)
        self.service = self.running.enter_context(Service(settings, self.clock))
        assert self.service.wait_ready(), self.service.readiness()
        self.once = {}

    def play(self):
        self.times.append(self.clock.advance(60))
        (name,) = self.rng.choices(list(self.STEPS), self.STEPS.values())
        before = self.model.labels()
        action = getattr(self, name)()
        if action is None:
            return
        is_killed = self.rng.random() < 0.15
        print(name, *map(brief, getattr(action, "args", ())), "(killed)" * is_killed)
        if is_killed:
            self.kill(action, before, name)
        action()  # a call that was not confirmed is made again
        self.service.settle()
        self.follow_queries()
        self.model.settle(self.clock.now)
        for name in dir(self):
            if name.startswith("check_"):
                getattr(self, name)()

    def kill(self, action, before, name):
        self.disk.left = self.rng.randrange(8)
        with suppress(Killed, UnavailableError):
            action()
            self.service.settle()
        self.disk.left = 0
        self.running.close()
        self.disk.left = None
        spared = before.keys() & self.model.labels().keys()
        assert spared <= {row["id"] for row in self.export()}
        self.start()

    def follow_queries(self):
        """Which examples to ask about is the service's choice, and so is when to purge one."""
        for id, entry in self.model.entries.items():
            item = next(iter(self.service.items([id])), None)
            if item and item.query:
                self.asked[entry.example["note"], item.query.asked_at] = item.query
                entry.is_stored = True
            elif item is None and not entry.answers:
                entry.is_stored = False

    # Steps

    def new_id(self):
        free = {each.example["id"] for each in self.model.forgotten} - self.model.entries.keys()
        number = next(self.numbers)
        id = self.rng.choice(sorted(free)) if free and self.rng.random() < 0.3 else f"e{number}"
        private = {"note": f"note-{number}.", "card": f"card-{number}."}
        self.model.entries[id] = Entry({"id": id, "x": self.rng.gauss(0, 1), **private})
        return id

    def some_id(self):
        """Mostly one of the latest, so that steps meet. A new one has not been sent yet."""
        ids = list(self.model.entries)[-self.rng.choice([3, 8, 99]) :]
        return self.rng.choice(ids) if ids and self.rng.random() < 0.85 else self.new_id()

    def submit(self, *labels):
        return partial(lambda *labels: self.service.submit_labels(labels), *labels)

    def send(self):
        unsent = [id for id, each in self.model.entries.items() if each.sent_at is None]
        ids = unsent[-2:] + [self.new_id() for _ in range(self.rng.randint(1, 4))]
        for id in ids:
            self.model.send(id, self.clock.now)

        def send(*ids):
            self.sent += len(ids)
            self.service.submit_examples(body([self.model.entries[id].example for id in ids]))

        return partial(send, *ids)

    def answer(self):
        id, label = self.some_id(), self.rng.choice([*CLASSES, *CLASSES, None])
        labeler, source = self.rng.choice(
            [
                ("ann", "person"),
                ("bo", "person"),
                (None, "person"),
                ("bank", "outcome"),
                ("bot", "machine"),
            ]
        )
        self.model.answer(id, Given(self.clock.now, label, labeler, source))
        return self.submit(Label(id=id, label=label, labeler=labeler, source=source))

    def teach(self):
        id, label = self.some_id(), self.rng.choice(CLASSES)
        self.model.teach(id, Given(self.clock.now, label, "file"))
        facts = {"example": self.model.entries[id].example}
        if self.excludes and self.model.was_forgotten(id):  # only a date shows that it is another
            facts["seen_at"] = self.clock.now
        return self.submit(Label(id=id, label=label, labeler="file", **facts))

    def reply_as_a_machine(self):
        """Its call may have begun before the example was forgotten."""
        entries = [*self.model.entries.values(), *self.model.forgotten[-2:]]
        if not (sent := [each for each in entries if each.sent_at is not None][-6:]):
            return None
        entry, label = self.rng.choice(sent), self.rng.choice(CLASSES)
        id, now = entry.example["id"], self.clock.now
        if self.model.entries.get(id) is entry:
            self.model.teach(id, Given(now, label, "llm", "machine"), is_dated=True)
        facts = {"example": entry.example, "seen_at": entry.sent_at, "labeled_at": now}
        return self.submit(Label(id=id, label=label, labeler="llm", source="machine", **facts))

    def retract(self):
        labeler = self.rng.choice(["ann", "bank", "file", "bot", ASSUMED, None])
        since = self.rng.choice(self.times[-(4 if labeler is None else 99) :]) - 30
        self.model.retract(labeler, since)
        return partial(lambda *span: self.service.retract(*span), labeler, since)

    def forget(self):
        self.model.forget(id := self.some_id())

        def forget(id):
            self.service.forget([id])
            self.check_nothing_forgotten_is_left()
            assert self.service.saved_model().labels <= len(exported(self.state))

        return partial(forget, id)

    def forget_at_once(self):
        """The example may be unread, or on its way to a query, when the order comes."""
        send = self.send()
        self.model.entries[id := send.args[-1]].is_kept = False  # so its hash may be unknown
        rows = [self.model.entries[each].example for each in send.args]
        self.model.forget(id)
        unsent = [rows]

        def forget(*ids):
            self.sent += len(ids)
            # Sent again after the order, it would be a new example.
            self.service.submit_examples(body(unsent.pop() if unsent else rows[:-1]))
            self.service.forget([id])

        return partial(forget, *send.args)

    def bring_back(self):
        known = [each for each in self.model.forgotten if each.is_stored or each.is_kept]
        if not known:
            return None
        example = self.rng.choice(known).example
        return self.submit(Label(id=example["id"], label="a", labeler="file", example=example))

    def back_up(self):
        self.backup = self.export()
        whole = self.model.labels(CLASSES).items() | self.model.labels().items()
        assert {(row["id"], row["label"]) for row in self.backup} == {
            (id, label) for id, (label, _) in whole
        }

    def teach_the_backup(self):
        """Old answers are not given again, whatever has become of them."""
        return self.submit(*(Label(**row) for row in self.backup))

    def save(self):
        saved = self.service.saved_model()
        saved.save(path := self.folder / f"{next(self.numbers)}.streamal")
        self.pinnable = path
        assert saved.version == self.service.status().model_version
        assert not [each for each in self.secrets() if each.encode() in path.read_bytes()]

    def wait(self):
        self.times.append(self.clock.advance(self.rng.choice([HOUR, 4 * DAY, 11 * DAY]) + 60))
        return lambda: None

    def restart(self):
        change = self.rng.choice(["none", "lose", "classes", "exclude", "pin", "stop keeping"])
        self.settings.pop("pinned_model", None)
        if change == "classes":
            self.settings["classes"] = self.model.classes = CLASSES[: self.rng.choice([2, 3])]
            self.pinnable = None
        elif change == "exclude":
            self.once, self.excludes, self.pinnable = {"exclude_fields": "card"}, True, None
        elif change == "pin" and self.pinnable:
            self.settings["pinned_model"] = self.pinnable
        elif change == "stop keeping" and self.rng.random() < 0.3:
            self.once, self.model.keep_examples = {"keep_examples": 0}, 0

        def restart(change):
            self.running.close()
            for path in self.state.glob("ledger.*") if change == "lose" else ():
                path.unlink()
            self.start()

        return partial(restart, change)

    # What must hold after each step

    def check_the_answers_that_stand(self):
        items = self.service.items(list(self.model.entries))
        stored = {item.id: (item.label, item.answer.labeler) for item in items if item.label}
        assert stored == self.model.labels()
        assert exported(self.state) == {id: label for id, (label, _) in stored.items()}
        doubtful = sum(item.is_machine_labelled for item in items)  # these may have no weight
        assert len(stored) - doubtful <= self.service.status().labels_learned <= len(stored)

    def check_nothing_forgotten_is_left(self):
        assert not [each for each in self.secrets() if files_holding(self.state, each)]

    def check_the_exclusion(self):
        assert not self.excludes or set(files_holding(self.state, "card-")) <= {
            "log.sqlite",
            "log.sqlite-wal",
        }

    def check_the_budget(self):
        budget, times = self.settings["budget"], [at for _, at in self.asked]
        if isinstance(budget, str):
            assert sum(at > self.clock.now - HOUR for at in times) <= 11 + 2  # two may be saved up
        else:
            assert len(times) <= budget * self.sent + bool(budget)

    def check_the_pinned_model(self):
        if path := self.settings.get("pinned_model"):
            (served,), (saved,) = (
                self.service.predict(body(PROBE)),
                load(path).predict(PROBE).as_dicts(),
            )
            assert served["probabilities"] == saved["probabilities"]

    def secrets(self):
        return [each.example["note"] for each in self.model.forgotten]

    def export(self):
        return list(map(json.loads, streamal("export", "--state-dir", self.state).splitlines()))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_steps_lose_leak_or_overspend(seed, tmp_path, clock, monkeypatch):
    run = Run(seed, tmp_path, clock, Disk(monkeypatch))
    with run.running:
        for _ in range(STEPS_A_RUN):
            run.play()
