"""The one owner of the lock on the ledger and the learning loop.

Callers get values, never live state. Nothing waits for the log, fits slowly or rewrites a file
while it holds the lock.
"""

import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from streamal.config.learner import LearnerSettings
from streamal.config.rules import ClassChange, Rules
from streamal.config.settings import Settings
from streamal.learning.features.encoder import Encoder
from streamal.learning.features.roles import Roles
from streamal.learning.features.window import Row
from streamal.learning.fine_tuning.job import Train
from streamal.learning.labels.items import Change, Item
from streamal.learning.labels.store import Embeddings
from streamal.learning.loop import Ids, LearningLoop, Outcome, Stats
from streamal.learning.models.base import Refit
from streamal.learning.novelty import Novelty
from streamal.learning.predictions import Predictions
from streamal.learning.saved_model import SavedModel
from streamal.learning.selection.cascade import KEPT_AUDITS, Cascade, Routed
from streamal.learning.tasks import Task
from streamal.messages import Example, Label, Query, Retraction
from streamal.service.blinding import Blinding
from streamal.service.intake import Receipt
from streamal.service.label_intake import Delivery, LabelIntake, PreparedLabels
from streamal.storage.ledger import unlabeled
from streamal.storage.ledger.cascade import CascadeRecords, case_record, is_case
from streamal.storage.ledger.join import Join
from streamal.storage.ledger.store import Ledger
from streamal.storage.ledger.unlabeled import Unlabeled
from streamal.storage.ledger.words import BATCH, Shown, WordIndex
from streamal.storage.log import wire
from streamal.storage.log.base import (
    Clock,
    Outgoing,
    Record,
    Topic,
    UnavailableError,
)
from streamal.storage.tuned_file import TunedFile

STEPS_OF_A_FIT = 4
"""Once so many steps of fitting have begun, each member has been fitted anew."""
T = TypeVar("T")


class Engine:
    def __init__(
        self,
        settings: Settings,
        ledger: Ledger,
        roles: Roles,
        can_replay: Callable[[], bool],
        clock: Clock,
    ) -> None:
        self.clock = clock
        self._settings, self._ledger, self._redact = settings, ledger, roles.redact
        self._lock = threading.RLock()
        self._worked, self._awaiting = threading.Condition(self._lock), 0
        self._steps = 0
        """Counts the steps of fitting. Finding none due counts as a whole fit."""
        self._write_lock = threading.Lock()
        """Is taken before `_lock` to write the ledger, and alone to rewrite its file."""
        with ledger.transaction():
            ledger.set_fact("replica", replica := ledger.fact("replica", uuid.uuid4().hex[:12]))
        self._loop = LearningLoop(settings, ledger, roles=roles, replica=replica)
        self._cases = CascadeRecords(ledger.sql)
        calls, timeout = (
            settings.llm_budget if settings.llm_url else None,
            settings.decision_timeout,
        )
        self._cascade = Cascade(settings, self._cases.cases, calls, timeout, replica)
        if settings.decisions_topic:
            self._loop.decide_by(self._cascade)
        self._tuner, self._loop.trainer.tunes_in_line = self._loop.trainer.tuner, False
        self._tuned_file = TunedFile(settings.state_dir)
        self._join = Join(ledger, settings, roles, can_replay=can_replay)
        with ledger.transaction():
            own = settings.model_dump(mode="json", include=set(LearnerSettings.model_fields))
            ledger.set_fact("learner", own)
            shown = Shown(Blinding(settings).example, settings.hide_fields)
            self._words = WordIndex(ledger.sql, "items", shown)
        self._intake = LabelIntake(self._join, settings, roles.redact, clock)
        self._spent_before: dict[str, float] = ledger.fact("spend", {"asked": 0, "earned": 0})
        self._is_restored = False
        self.work_may_be_due = threading.Event()
        """Is set whenever slow work may have become due."""

    @property
    def settings(self) -> Settings:
        """With the present classes. They are replaced and never changed, so need no lock."""
        return self._join.settings

    @property
    def encoder(self) -> Encoder:
        """The latest one. It never changes, so it may be used without the lock."""
        return self._loop.schema.encoder

    def close(self) -> None:
        with self._writing():
            self._ledger.close()

    # Queries and labels from the topics

    def apply(
        self, records: Mapping[Topic, Sequence[Record]], offsets: Mapping[Topic, int]
    ) -> tuple[list[Change], Rules | None]:
        """Record them in the ledger and the model. Gives the changes, and the rules in force."""
        with self._writing():
            changes = self._join.apply(records, offsets)
            with self._ledger.transaction():
                self._words.catch_up(beyond=BATCH)
            if self._is_restored:
                if ids := set(self._join.forgotten_ids):
                    unasked = self._note_unlabeled(ids)
                    self._cascade.give_up(ids)
                self._loop.record(changes, self.clock())
                self._follow_classes()
                if ids:
                    if self._loop.trainer.is_relearning:  # it may have learned one of them
                        self._tuned_file.keep(None)
                    self._loop.forget(ids, unasked, self.clock())
                if self._settings.decisions_topic:
                    keys = map(wire.key_text, filter(is_case, records.get(Topic.LABELS, ())))
                    self._cascade.follow(self._cases.cases(list(keys)).values())
                self.work_may_be_due.set()
            return changes, self._join.rules

    def _follow_classes(self) -> None:
        if self._loop.settings is not self.settings:
            self._loop.change_classes(self.settings, self._join.classes.task)

    def _note_unlabeled(self, ids: Collection[str]) -> list[Example]:
        """Gives the examples of these forgotten ids that are in memory."""
        rows = self._loop.unlabeled(ids)
        with self._ledger.transaction():
            self._ledger.forgotten.note_erased((id, self._redact(each)) for id, each in rows)
        return [each for _, each in rows]

    def restore(self, latest: Callable[[], Unlabeled]) -> int:
        """Learn from the ledger once it has caught up, and give the number of labels.

        A new replica gets its unlabeled examples from `latest`. No other thread uses the loop yet.
        """
        with self._reading():
            stored, is_empty = unlabeled.read(self._ledger), self._ledger.is_empty
        known = stored if stored.recent or is_empty else latest()
        self._tuner.restore(self._tuned_file.read)
        if self._tuner.tuned is None:  # no erasure would reach it
            self._tuned_file.keep(None)
        with self._writing():
            known = unlabeled.storable(self._ledger, known, self._redact)
            self._follow_classes()
            self._loop.restore(*known, self.clock())
            # The first prediction loads compiled code. A user's model may fail on a made-up row.
            pipeline = self._loop.pipeline
            for _, example in known.recent[-1:]:
                pipeline.predict(pipeline.encoder.encode([example]))
            if self._settings.decisions_topic:
                audits = self._ledger.audited(KEPT_AUDITS)
                self._cascade.record((Change(None, item) for item in audits), pipeline.task)
                self._cascade.follow(self._cases.unsettled())
            self._ledger.set_fact("is_partial", False)
            self._is_restored = True
            return pipeline.labels

    # Examples

    def observe(
        self, examples: Sequence[Example], ids: Ids, times: Sequence[float], is_backlog: bool
    ) -> Outcome:
        self._embed(examples)
        with self._lock:
            outcome = self._loop.observe(examples, ids, times, self.clock(), is_backlog)
            if self._loop.trainer.is_relearning:
                self.work_may_be_due.set()
            return outcome

    def idle(self) -> list[Query]:
        with self._lock:
            return self._loop.idle(self.clock())

    def ask(self, examples: Sequence[Example], ids: Ids) -> list[Query]:
        self._embed(examples)
        with self._reading():
            return self._loop.ask(examples, ids, self.clock())

    def predict(self, examples: Sequence[Example], ids: Ids) -> Predictions:
        self._embed(examples)
        with self._reading():
            return self._loop.predict(examples, ids)

    def _embed(self, examples: Sequence[Example]) -> None:
        """It is slow, so it fills the encoders' caches before the lock is taken."""
        self.encoder.embed(examples)
        self._tuner.warm(examples)

    def note_progress(self, examples: int, *, with_examples: bool, waits: bool) -> bool:
        """Store the counts and, if asked, the unlabeled examples.

        Unless it `waits`, it gives False and stores nothing while another thread is writing.
        """
        if not self._write_lock.acquire(blocking=waits):
            return False
        try:
            with self._lock, self._ledger.transaction():
                self._ledger.set_fact("examples", examples)
                self._ledger.set_fact("spend", self._spend())
                if with_examples:
                    known = Unlabeled(list(self._loop.trainer.recent), self._loop.waiting)
                    unlabeled.write(
                        self._ledger, unlabeled.storable(self._ledger, known, self._redact)
                    )
        finally:
            self._write_lock.release()
        return True

    # Decisions

    def follow_machine(self, room: int, unanswered: Sequence[str]) -> bool:
        """Tell the cascade how its machine is doing, and say whether `idle` has cases to settle."""
        with self._lock:
            self._cascade.room = room
            self._cascade.give_up(unanswered)
            return self._cascade.is_due(self.clock())

    def take_routed(self) -> Routed:
        with self._lock:
            return self._cascade.take()

    def placeholders(self, examples: Iterable[tuple[str, Example]]) -> list[Outgoing]:
        version = self._loop.pipeline.version
        return [case_record(self._cascade.placeholder(*each, version)) for each in examples]

    def cascade_figures(self) -> dict[str, Any]:
        with self._reading():
            since, task = self._cascade.waiting.values(), self._loop.trainer.task
            return {
                "waiting": len(since),
                "longest_wait": max(self.clock() - min(since), 0) if since else 0,
                "audited": self._cascade.accuracy(task),
            }

    # Slow fitting

    def due_work(self) -> Refit | None:
        """Run it without the lock, and hand it to `finish_work`."""
        with self._writing():
            work = self._loop.trainer.due_work(self.clock(), waits=not self._awaiting)
            self._steps += 1 if work else STEPS_OF_A_FIT
            self._worked.notify_all()
            return work

    def due_round(self, train: Train) -> Refit | None:
        """Of fine-tuning, which has a thread of its own. It is run like `due_work`."""
        with self._lock:
            return self._tuner.due_round(train)

    def store_tuned(self) -> None:
        """Keep the weights for a restart, unless they may have learned a label that is gone."""
        with self._write_lock:
            with self._lock:
                tuned = None if self._tuner.is_outdated else self._tuner.tuned
                is_settled = tuned is None or not self._loop.trainer.is_relearning
            if is_settled:
                self._tuned_file.keep(tuned)

    def test_novelty(self) -> None:
        with self._lock:
            test = self._loop.due_novelty_test()
        if test:
            test()

    def finish_work(self, work: Refit) -> None:
        with self._writing():
            work.apply()

    def wait_until_relearned(self) -> None:
        """Return once the model is fitted to each label and erasure that came before the call."""
        trainer, deadline = self._loop.trainer, time.monotonic() + self._settings.broker_timeout
        with self._reading():
            # Corrections may never pause, but the second new model was begun after this call.
            model, replaced, fitted = trainer.pipeline, 0, self._steps + STEPS_OF_A_FIT
            self._awaiting += 1
            try:
                while (
                    self._steps < fitted
                    or (trainer.is_relearning and replaced < 2)
                    or self._tuner.is_outdated
                ):
                    self.work_may_be_due.set()
                    if (left := deadline - time.monotonic()) < 0 or not self._worked.wait(left):
                        raise UnavailableError("the model is being relearned; try again")
                    model, replaced = trainer.pipeline, replaced + (trainer.pipeline is not model)
            finally:
                self._awaiting -= 1

    # Labels that are handed in

    def prepare_labels(
        self, labels: Sequence[tuple[int, Label]], delivery: Delivery, limits: Mapping[Topic, int]
    ) -> PreparedLabels:
        with self._reading():
            return self._intake.prepare(labels, delivery, limits)

    def receipt(self, prepared: PreparedLabels) -> Receipt:
        with self._lock:
            return self._intake.receipt(prepared)

    def retraction(self, retraction: Retraction) -> tuple[int, list[Outgoing]]:
        with self._reading():
            return self._intake.retraction(retraction)

    def erasures(self, ids: Sequence[str]) -> tuple[int, list[Outgoing]]:
        with self._reading():
            return self._intake.erasures(ids)

    def out_of_reach(self, ids: Sequence[str]) -> list[str]:
        with self._reading():
            return self._intake.out_of_reach(ids)

    # Questions

    def read(self, question: Callable[[Join], T]) -> T:
        """It must be quick, and give a value that no other thread changes."""
        with self._reading():
            return question(self._join)

    def fact(self, name: str, default: Any = None) -> Any:
        with self._reading():
            return self._ledger.fact(name, default)

    def queue(self, limit: int, without: Collection[str]) -> list[Query]:
        with self._reading():
            return self._loop.queue(limit, without, self.clock())

    def stats(self) -> Stats:
        with self._reading():
            return self._loop.stats(self.clock())

    def items(self, ids: Sequence[str]) -> list[Item]:
        with self._reading():
            return self._ledger.items(ids)

    def items_of(self, examples: Sequence[tuple[str, Example]]) -> list[Item | None]:
        """The item of each example, which may be an `id~hash`."""
        with self._reading():
            return [self._ledger.find(id, example)[1] for id, example in examples]

    def forgotten_until(self, ids: Sequence[str]) -> dict[str, float]:
        with self._lock:
            return self._ledger.forgotten.among(ids)

    def recent(self, count: int) -> list[Row]:
        """The newest examples of the recent window."""
        with self._reading():
            return list(self._loop.trainer.recent)[-count:]

    def task(self) -> Task:
        with self._reading():
            return self._loop.trainer.task.copy()

    def class_changes(self) -> Sequence[ClassChange]:
        return self._join.rules.class_changes if self._join.rules else ()

    def saved_model(self) -> SavedModel:
        self.wait_until_relearned()
        with self._reading():
            return self._loop.pipeline.saved()

    def figures(self) -> dict[str, Any]:
        """The fields of the status that the ledger and the loop give."""
        loop, ledger = self._loop, self._ledger
        with self._reading():
            spend = self._spend()
            return {
                **vars(loop.stats(self.clock())),
                **ledger.counts()._asdict(),
                "asked": spend["asked"],
                "budget_earned": spend["earned"],
                "dropped_labels": self._join.retention.dropped_labels,
                "held_labels": ledger.history.held(),
                "ledger_bytes": ledger.size,
                "classes": list(loop.trainer.task.classes),
                "strategy": loop.strategy.name,
                "quality": loop.monitor.quality.report(),
                "drift": loop.monitor.drift.report(),
                "fields": loop.schema.fields(),
                "notes": loop.notes(),
            }

    # Search

    def index_words(self) -> None:
        with self._writing(), self._ledger.transaction():
            self._words.catch_up()

    def embeddings(self, ids: Sequence[str]) -> Embeddings:
        with self._reading():
            return self._ledger.embeddings(ids)

    def text_fields(self) -> list[str]:
        with self._reading():
            fields = self._loop.schema.fields()
            return [each.name for each in fields if each.used and each.type == "text"]

    def familiar(self) -> tuple[Encoder, Novelty]:
        """What the labels cover, with the encoder that it goes with. Neither ever changes."""
        with self._reading():
            return self._loop.pipeline.encoder, self._loop.pipeline.novelty.current

    # Maintenance

    def write(self, change: Callable[[Join], T]) -> T:
        """In one transaction. It must not change an item that the model has learned."""
        with self._writing(), self._ledger.transaction():
            return change(self._join)

    def scrub(self, erase_from_log: Callable[[Ledger], bool]) -> bool:
        """Make what was erased unreadable in the files, if that is due. False means "ask again".

        It takes a connection of its own, so only writing to the ledger waits for it.
        """
        with self._write_lock:
            if not self.fact("needs_scrub"):
                return True
            with closing(Ledger(self._settings.state_dir)) as ledger:
                if not (erase_from_log(ledger) and ledger.scrub()):
                    return False
                with ledger.transaction():
                    ledger.set_fact("needs_scrub", False)
        return True

    def _spend(self) -> dict[str, float]:
        (asked, earned), before = self._loop.spend, self._spent_before
        return {"asked": before["asked"] + asked, "earned": before["earned"] + earned}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """The lock, for callers who should not wait for ever."""
        if not self._lock.acquire(timeout=self._settings.broker_timeout):
            raise UnavailableError("the service is busy; try again")
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._write_lock, self._lock:
            yield
