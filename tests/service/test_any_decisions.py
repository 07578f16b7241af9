"""The steps of `test_any_steps.py`, with decisions, a language model and a second replica."""

import json
import zlib
from collections import defaultdict
from contextlib import ExitStack, closing, suppress
from functools import partial

import pytest

from streamal.config.settings import Settings
from streamal.service.service import Service
from streamal.storage.log.base import Topic
from streamal.storage.log.embedded import EmbeddedLog, EmbeddedMember
from tests.service.helpers import files_holding
from tests.service.reference import ASSUMED, Given
from tests.service.test_any_steps import HOUR, SEEDS, Disk, Run
from tests.support import wait_until
from tests.support.chat import chat_server, completion, example_in

TIMEOUT, TAKE_OVER, LLM = 600, 11, "llm:small"


class SharedLog(EmbeddedLog):
    """One log for both replicas. The examples go to the one that is the `reader`."""

    reader, rebalances = None, 1

    def view(self, name):
        log = self

        class View:
            def __getattr__(self, attribute):
                return getattr(log, attribute)

            def join_group(self):
                return SharedMember(log, name)

            def close(self):
                pass

        return View()


class SharedMember(EmbeddedMember):
    def __init__(self, log, name):
        super().__init__(log)
        self.name, self.assignments, self.partitions = name, 0, ()

    @property
    def lag(self):
        is_stale = self.assignments != self._log.rebalances
        return is_stale or (super().lag if self.partitions else 0)

    def poll(self, timeout, limit):
        if self.assignments != self._log.rebalances:
            super().__init__(self._log)
            self.assignments = self._log.rebalances
            self.partitions = (0,) if self._log.reader == self.name else ()
            return []
        return super().poll(timeout, limit) if self.partitions else self._log.read({}, timeout, 0)

    def commit(self, labels_mark=None):
        if self.partitions and self.assignments == self._log.rebalances:
            super().commit(labels_mark)


class DecidingRun(Run):
    STEPS = Run.STEPS | {"send": 9, "rebalance": 3, "lose_the_other": 3, "send_in_an_outage": 2}

    def __init__(self, *arguments, url):
        self.url, self.calls, self.is_down, self.killed_at = url, [], False, 0
        self.reader, self.other, self.others, self.heard = "state", None, ExitStack(), set()
        super().__init__(*arguments)

    def reply(self, request, _):
        if self.is_down:
            return 503, {}
        self.calls.append(self.clock.now)
        note = example_in(request)["note"]
        return 200, completion(["a", "b", "Sorry?"][zlib.crc32(note.encode()) % 3])

    def start(self):
        if "llm_url" not in self.settings:
            self.settings |= {"decisions_topic": "decisions", "decision_timeout": TIMEOUT}
            self.settings |= {"llm_url": self.url, "llm_model": "small"}
            self.settings["llm_budget"] = self.rng.choice([0.5, 1, "6/hour"])
            self.settings["budget"] = self.rng.choice([1, 1, self.settings["budget"]])
            if self.rng.random() < 0.6:
                self.reader, self.once, self.model.keep_examples = "other", {}, 0
            self.state.mkdir()
        settings = Settings.checked(state_dir=self.state, **self.settings)
        self.log = self.running.enter_context(closing(SharedLog(settings, self.clock)))
        self.log.reader, once = self.reader, self.once
        super().start()
        settings = Settings.checked(state_dir=self.folder / "other", **self.settings, **once)
        self.running.callback(self.others.close)
        self.other = self.others.enter_context(Service(settings, self.clock))
        assert self.other.wait_ready()

    def kill(self, *arguments):
        self.killed_at = self.clock.now
        super().kill(*arguments)

    def settle(self):
        ends = None
        while ends != (ends := self.log.ends(*Topic)):
            for service in filter(None, (self.other, self.service)):
                service.settle()

    def follow_queries(self):
        """Which examples the language model gets is the service's choice too."""
        self.settle()
        self.clock.advance(TAKE_OVER)
        self.settle()
        for item in self.service.items(list(self.model.entries)):
            entry = self.model.entries[item.id]
            for answer in item.answers:
                if answer.labeler == LLM and (heard := (item.id, answer.at)) not in self.heard:
                    self.heard.add(heard)
                    entry.answers.append(Given(answer.at, answer.label, LLM, "machine"))
                    entry.is_stored = True
        super().follow_queries()

    # Steps

    def hand_over(self, reader):
        self.reader = self.log.reader = reader
        self.log.rebalances += 1

    def rebalance(self):
        """Kept examples stay with their reader, which the reference does not follow."""
        if self.other is None or self.model.keep_examples:
            return None
        return partial(self.hand_over, "other" if self.reader == "state" else "state")

    def lose_the_other(self):
        def lose():
            self.others.close()
            self.other = None
            self.hand_over("state")

        return lose

    def send_in_an_outage(self):
        send = self.send()

        def outage():
            self.is_down = True
            with suppress(Exception), ExitStack() as stack:
                stack.callback(setattr, self, "is_down", False)
                send()
                log, end = self.log, self.log.ends(Topic.EXAMPLES)[Topic.EXAMPLES]
                wait_until(
                    lambda: log.committed[Topic.EXAMPLES] >= end or self.disk.left is not None
                )
                self.times.append(self.clock.advance(TIMEOUT + 60))

        return outage

    # What must hold after each step

    def decisions(self):
        """Of the examples that were sent and are not forgotten."""
        found = defaultdict(list)
        for record in self.log.read({Topic.DECISIONS: 0}, 0, 10**6).get(Topic.DECISIONS, ()):
            entry = self.model.entries.get((decision := json.loads(record.value))["id"])
            if entry and entry.sent_at and record.timestamp / 1000 >= entry.sent_at - 1:
                found[decision["id"]].append(decision)
        return found

    def check_every_example_gets_one_decision(self):
        found, now = self.decisions(), self.clock.now
        for id, entry in self.model.entries.items():
            if entry.sent_at is not None and now > entry.sent_at + TIMEOUT + TAKE_OVER:
                assert found[id], id
            if found[id]:
                assert not found[id][0]["correction"], id
            if entry.sent_at is not None and entry.sent_at > self.killed_at:
                assert len({json.dumps(each) for each in found[id] if not each["correction"]}) < 2

    def check_the_latest_decision_follows_people_and_outcomes(self):
        found, labels = self.decisions(), self.model.labels()
        for item in self.service.items(list(labels)):
            is_repeated = self.model.entries[item.id].sent_at == self.killed_at
            if item.query and not (item.is_machine_labelled or is_repeated):
                label, labeler = labels[item.id]
                assert labeler == ASSUMED or found[item.id][-1]["label"] == label, item.id

    def check_the_calls(self):
        if isinstance(budget := self.settings["llm_budget"], str):
            assert sum(at > self.clock.now - HOUR + TIMEOUT + 120 for at in self.calls) <= 6
        else:
            assert len(self.calls) <= budget * self.sent

    def check_the_other_replica(self):
        if self.other:
            assert not [
                each for each in self.secrets() if files_holding(self.folder / "other", each)
            ]
            assert self.other.status().decisions.waiting == self.service.status().decisions.waiting


@pytest.mark.parametrize("seed", SEEDS if SEEDS.start else SEEDS[:3])
def test_no_steps_leave_an_example_without_its_decision(seed, tmp_path, clock, monkeypatch):
    monkeypatch.setattr("streamal.service.llm.labeler.FIRST_PAUSE", 0)
    monkeypatch.setattr("streamal.service.llm.labeler.IDLE_SECONDS", 0.005)
    run = object.__new__(DecidingRun)  # the server and the log need it before it starts
    monkeypatch.setattr(
        "streamal.service.service.open_log",
        lambda settings, _: run.log.view(settings.state_dir.name),
    )
    with chat_server(run.reply) as url:
        run.__init__(seed, tmp_path, clock, Disk(monkeypatch), url=url)
        with run.running:
            for _ in range(30):
                run.play()
