"""The active-learning loop, which `ActiveLearner` and the service both drive.

It decides on queries but does not record them, and only reads its label store. Whoever drives it
puts queries and labels in the store, and passes the changes to `record`.
"""

from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamal.config.learner import LearnerSettings
from streamal.errors import SettingsError
from streamal.learning.cutoffs import ConfidenceReport
from streamal.learning.evaluation.quality import Monitor
from streamal.learning.features.roles import Roles
from streamal.learning.features.schema_inference import SchemaInference
from streamal.learning.features.window import Row
from streamal.learning.fine_tuning.tuner import TuningReport
from streamal.learning.labels.ids import content_hash
from streamal.learning.labels.items import Change, Item
from streamal.learning.labels.store import LabelStore
from streamal.learning.models.priors.field import NAMING_ROWS, prior_notes
from streamal.learning.novel_share import NovelShare, NoveltyReport
from streamal.learning.pipeline import Pipeline
from streamal.learning.predictions import Predictions
from streamal.learning.selection.budget import REMEMBERED
from streamal.learning.selection.cascade import Cascade
from streamal.learning.selection.queue import OpenQuery, Priority, QueryQueue
from streamal.learning.selection.ranking import judge_again, rank_queue
from streamal.learning.selection.round import Round
from streamal.learning.selection.selector import Selector
from streamal.learning.selection.shortlist import Candidate, ScreenedBatch
from streamal.learning.serving import Serving
from streamal.learning.strategies import choose_strategy
from streamal.learning.tasks import Task, build_task
from streamal.learning.threads import one_thread
from streamal.learning.training.trainer import Trainer
from streamal.messages import CHOSEN, DISPUTED, Example, Query

Ids = Sequence[str | None]
Waiting = tuple[str | None, Example, float]
"""A candidate's id, its example and the time when that happened."""


class Outcome(NamedTuple):
    predictions: Predictions
    queries: list[Query]
    """May include recent examples from earlier batches."""


@dataclass(frozen=True)
class Stats:
    """Counts run from this learner's start, but for `labels_learned` and `open_queries`."""

    examples: int
    queries: int
    asked: int
    """The queries that the budget paid for."""
    expired_queries: int
    open_queries: int
    oldest_open_at: float | None
    labels_learned: int
    labels_set_aside: int
    model_failures: int
    model_version: int
    pinned_version: int | None
    threshold: float
    budget_earned: float
    """The labels that the budget has allowed for, less what a full queue held back."""
    relearning: bool
    fine_tuning: TuningReport | None
    confidence: ConfidenceReport | None
    """With `max_error`: how much the model decides alone, and at what error."""
    novelty: NoveltyReport | None
    """As `due_novelty_test` last found it."""
    class_cutoff: float | None
    """The probability from which the class of interest is predicted."""


class LearningLoop:
    """Not thread-safe. It does no I/O once it is made, and callers pass in the time."""

    def __init__(
        self,
        settings: LearnerSettings,
        store: LabelStore,
        estimator: Any = None,
        roles: Roles | None = None,
        replica: str = "",
    ) -> None:
        self.settings, self._store = settings, store
        self.schema = SchemaInference(settings, roles)
        self._queue = QueryQueue(settings.max_open_queries)
        self.trainer = Trainer(settings, self.schema, store, self._queue.example_times, estimator)
        self.strategy = choose_strategy(settings, self.trainer.pipeline.model.offers)
        self._selector = Selector(settings, self.strategy, replica)
        self.monitor = Monitor(build_task(settings), settings)
        self._novel_share = NovelShare()
        self._serving = Serving(settings)
        self._backlog_age = settings.selection_params.backlog_age
        self._position = self._examples = self._asked = self._chosen = self._failures = 0
        self._judged_with = 0
        self._cascade: Cascade | None = None

    def decide_by(self, cascade: Cascade) -> None:
        """Give every example a decision, and spend the budget on those that are in doubt."""
        self._cascade, self._selector.picks = cascade, False

    @property
    def pipeline(self) -> Pipeline:
        return self._serving.adopt(self.trainer.pipeline)

    # Deciding

    @one_thread
    def observe(
        self,
        examples: Sequence[Example],
        ids: Ids,
        times: Sequence[float],
        now: float,
        is_backlog: bool = False,
    ) -> Outcome:
        """Predict a batch, and decide what to ask. Record those queries before the next call."""
        features = self.trainer.observe(examples, ids, now, is_backlog)
        live = self.pipeline.predict(features, ids)
        served = self._serving.observe(live, examples, ids)
        predictions = self._served(served.predictions)
        if not examples:
            return Outcome(predictions, [])
        self.monitor.drift.note_inputs(features, now)
        self.pipeline.novelty.note_probabilities(live.untempered.probabilities)
        self._novel_share.observe(live, features, self.pipeline.encoder.revision)
        first, round = self._position, self._round(now)
        round.batch, round.is_backlog = (first, live), is_backlog
        self._position, self._examples = first + len(examples), self._examples + len(examples)
        screens = self.pipeline.screen(self.strategy, live.untempered, examples)
        batch = ScreenedBatch(ids, examples, times, screens, first)
        self._selector.select(batch, served, round)
        if self._cascade:
            self._cascade.route(batch, served, self._selector, round)
        asked = round.queries.items()
        predictions.queried = {at - first: each.id for at, each in asked if at >= first}
        return Outcome(predictions, self._budgeted(round))

    @one_thread
    def idle(self, now: float) -> list[Query]:
        """Decide on the queries that time alone has earned, and settle the cascade's cases."""
        self._selector.idle(round := self._round(now))
        if self._cascade:
            self._cascade.settle(self._selector, round)
        return self._budgeted(round)

    @one_thread
    def ask(self, examples: Sequence[Example], ids: Ids, now: float) -> list[Query]:
        """Make queries outside the budget, but none that is open, labelled or past the cap."""
        if not examples:
            return []
        self.trainer.observe(examples, ids, now, is_backlog=False)
        encoder, round = self.pipeline.encoder, self._round(now)
        scores = self.pipeline.score(self.strategy, examples).tolist()
        for row, (id, example, score) in enumerate(zip(ids, examples, scores, strict=True)):
            id = id or content_hash(encoder.redact(example))
            round.ask(
                Candidate(id, example, encoder.identity(example), now, 0, row, 0), score, CHOSEN
            )
        self._chosen += len(round.queries)
        return list(round.queries.values())

    @one_thread
    def predict(self, examples: Sequence[Example], ids: Ids) -> Predictions:
        if (pinned := self._serving.pinned) is not None:
            return self._served(pinned.predict(examples, ids))
        return self._served(self.pipeline.predict(self.pipeline.encoder.encode(examples), ids))

    @one_thread
    def queue(self, limit: int, without: Collection[str], now: float) -> list[Query]:
        """The open queries but those `without`, best first by what the model predicts now."""
        self._queue.expire(now)
        without = set(without)
        entries = [each for each in self._queue if each.query.id not in without]
        return rank_queue(entries, self.pipeline, self.strategy, limit)

    # Recording

    @one_thread
    def record(self, changes: Sequence[Change], now: float) -> None:
        """Follow the store's changes, whichever replica's queries or whoever's labels made them."""
        changes = [change for change in changes if change.before != change.after]
        erased, task = dict[str, Example](), self.trainer.task
        for change in changes:
            before, after = change
            if after and after.query and change.brings_query:
                self._selector.record(after.query, now)
            if before and after is None:
                self._queue.remove(before.id)
                erased |= {before.id: before.example} if before.example is not None else {}
            elif after:
                self._follow_query(after, self.pipeline.labels, now)
            self.monitor.record(change, task, now)
        if erased:
            self.forget(erased, list(erased.values()), now)
        if self._cascade:
            self._cascade.record(changes, self.trainer.task)
        self.trainer.record(changes, now)
        self._serving.record(changes, self.trainer.task)
        self._serving.rescore(self.pipeline, self.trainer.recent)
        for item in (change.after for change in changes if change.brings_label and change.after):
            if item.is_machine_labelled and item.query is None:
                self._selector.disputes.add(item, self._identity(item))

    def unlabeled(self, ids: Collection[str]) -> list[tuple[str, Example]]:
        """The recent examples and the candidates that have these ids."""
        held = (*self.trainer.recent, *self.waiting)
        return [(id, example) for id, example, *_ in held if id and id in ids]

    def forget(self, ids: Collection[str], examples: Sequence[Example], now: float) -> None:
        """Let go of these examples, and relearn, as the model may hold them or older ones."""
        self._selector.forget(set(map(self.schema.encoder.identity, examples)))
        self.trainer.forget(examples, now)
        self._novel_share.forget(ids, self.schema.encoder.revision)
        layout = self.schema.encoder.layout
        self.monitor.drift.forget(layout.number_names + layout.category_names)

    @one_thread
    def restore(self, recent: Sequence[Row], waiting: Sequence[Waiting], now: float) -> None:
        """Rebuild the state from the store, and from the unlabeled examples before a restart."""
        selector, store = self._selector, self._store
        self.trainer.restore(recent)
        self.fit(now)
        for id in store.asked_ids(REMEMBERED):
            selector.redeliveries.add(id)
        for item in store.asked_since(now - max(self.settings.query_ttl, selector.budget.memory)):
            # A query from the future came from a wrong clock, so the budget ignores it.
            if item.query is not None and item.query.asked_at <= now + 1:
                selector.record(item.query, now)
            if self._follow_query(item, 0, now):
                self.pipeline.clock.advance(item.seen_at, now)
        self._grade_audits()
        while len(self._queue) > self._queue.capacity and self._judge_queue():
            pass
        if waiting:
            ids, examples, times = zip(*waiting, strict=True)
            screens = self.pipeline.screen_examples(self.strategy, examples)
            selector.restore(ScreenedBatch(ids, examples, times, screens, 0), self._round(now))
            self._position = len(waiting)

    @one_thread
    def change_classes(self, settings: LearnerSettings, task: Task) -> None:
        """Go on under settings with the classes of `task`. The model serves until it is rebuilt."""
        self.settings = settings
        self.trainer.relearn(settings, task)
        with suppress(SettingsError):  # a pinned model that cannot follow stays as it is
            self._serving = Serving(settings, self._serving)
            self._grade_audits()

    @one_thread
    def fit(self, now: float) -> None:
        """Do all slow work here and now. A service does it in the background, by `trainer`."""
        while work := self.trainer.due_work(now, waits=False):
            work.run()
            work.apply()

    def due_novelty_test(self) -> Callable[[], None] | None:
        """Slow work that needs no lock, and updates the novel share in `stats`."""
        pipeline = self.pipeline
        return self._novel_share.due_test(pipeline.novelty.current, pipeline.encoder.revision)

    # State

    @property
    def waiting(self) -> list[Waiting]:
        """The candidates that `restore` should be given after a restart."""
        return [(each.id, each.example, each.seen_at) for each in self._selector.waiting]

    def stats(self, now: float) -> Stats:
        self._queue.expire(now)
        return Stats(
            examples=self._examples,
            queries=self._asked + self._chosen,
            asked=self._asked,
            expired_queries=self._queue.expired,
            open_queries=len(self._queue),
            oldest_open_at=min((each.query.asked_at for each in self._queue), default=None),
            labels_learned=self.pipeline.labels,
            labels_set_aside=self.pipeline.set_aside,
            model_failures=self._failures,
            model_version=self.pipeline.version,
            pinned_version=self._serving.pinned.version if self._serving.pinned else None,
            threshold=self._selector.threshold,
            budget_earned=self._selector.budget.allowed,
            relearning=self.trainer.is_relearning or self.trainer.tuner.is_outdated,
            fine_tuning=self.trainer.tuner.report(),
            confidence=self._serving.cutoffs.report(),
            novelty=self._novel_share.report,
            class_cutoff=self._serving.cutoffs.class_cutoff,
        )

    def notes(self) -> list[str]:
        """A sentence for each setting that does not have its full effect on this stream."""
        settings, recent = self.settings, self.trainer.recent.examples[-NAMING_ROWS:]
        notes = self.schema.roles.unmatched() + prior_notes(settings, self.pipeline.task, recent)
        if 2 * len(self._queue) > settings.max_open_queries:
            notes.append("the queue is past half of max_open_queries, so less budget is earned")
        return notes

    @property
    def spend(self) -> tuple[int, float]:
        """The queries that the budget has paid for, and those that it has allowed for."""
        return self._asked, self._selector.budget.allowed

    def _served(self, predictions: Predictions) -> Predictions:
        self._failures += len(predictions) - int(predictions.is_sound.sum())
        return predictions

    def _grade_audits(self) -> None:
        task, recent = self.trainer.task, self.trainer.recent
        self.monitor.restore(self._store, task)
        self._serving.restore(self._store, task, recent)
        self._serving.rescore(self.pipeline, recent)

    def _round(self, now: float) -> Round:
        is_crowded = 2 * self._queue.count_from(Priority.BACKLOG) > self._queue.capacity
        if is_crowded and self._judged_with != self.pipeline.labels and not self._judge_queue():
            self._judged_with = self.pipeline.labels
        self._queue.expire(now)
        return Round(self.pipeline, self._store, self._queue, now)

    def _judge_queue(self) -> bool:
        recent, share = self.trainer.recent.examples, self._selector.budget.share
        return judge_again(self._queue, self.pipeline, self.strategy, recent, share)

    def _budgeted(self, round: Round) -> list[Query]:
        self._asked += len(round.queries) * self.settings.has_labelers  # or else a machine's audits
        return [round.queries[position] for position in sorted(round.queries)]

    def _follow_query(self, item: Item, labels: int, now: float) -> bool:
        """Open or close an item's query. Says whether it is open."""
        query, entry = item.query, self._queue.get(item.id)
        if query is None or not item.is_open(now):
            self._queue.remove(item.id)
            return False
        if entry is None or entry.query.asked_at != query.asked_at:
            is_old = query.asked_at - query.happened_at > self._backlog_age
            priority = Priority.BACKLOG if is_old else Priority.LIVE
            self._queue.add(OpenQuery(query, self._identity(item), priority, labels))
        if item.answer is not None and query.audit is None and query.reason != DISPUTED:
            self._queue.supersede(item.id)  # a machine has answered, and people may never come
        return True

    def _identity(self, item: Item) -> Hashable:
        return self.schema.encoder.identity(item.example or {})
