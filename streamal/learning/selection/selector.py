"""Choosing which examples to ask about, within the budget."""

import math
from collections import deque
from collections.abc import Container, Hashable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.learning.selection.audit_draw import AuditDraw
from streamal.learning.selection.budget import (
    BANK,
    Redeliveries,
    ShareBudgetManager,
    build_budget_manager,
)
from streamal.learning.selection.disputes import Disputes
from streamal.learning.selection.queue import Priority
from streamal.learning.selection.round import Round
from streamal.learning.selection.shortlist import Candidate, ScreenedBatch, Shortlist
from streamal.learning.selection.thresholds import Rule, build_rule
from streamal.learning.serving import Served
from streamal.learning.strategies.base import Strategy, best_first
from streamal.messages import AUDIT, CHOSEN, DISPUTED, Audit, Query

RESCREEN_GROWTH = 1.1
"""Candidates that wait for a rate's budget are screened again when labels grow by this factor."""
PART_DIVISOR = 20
"""A batch is cut into parts that earn up to the model's labels over this, as each matters less."""


class Selector:
    """Pays for audits first, then for what a rule passes, then for the best recent examples."""

    def __init__(self, settings: LearnerSettings, strategy: Strategy, replica: str) -> None:
        self._settings, self._params, self._strategy = settings, settings.selection_params, strategy
        self.budget = build_budget_manager(settings.budget, replica)
        self.redeliveries, self.disputes = Redeliveries(), Disputes()
        self.picks = True
        """If not, it only earns and draws audits, and its owner spends the rest through `ask`."""
        self._disputes_owed = 0.0
        self._rng = np.random.default_rng(settings.seed)
        self._draw = AuditDraw(settings.seed)
        self._rule = build_rule(settings, self._rng)
        self._is_rate = not isinstance(self.budget, ShareBudgetManager)
        self._cut, self._screened_with = 0.0, 0
        self._allowance = math.inf
        """How many candidates may be scored in full. Without it, picks go by the cheap score."""
        self._audits: deque[tuple[Candidate, Audit]] = deque()
        self._shortlist = Shortlist(self._rng)

    @property
    def threshold(self) -> float:
        return self._cut if self._rule is None else self._rule.threshold

    @property
    def waiting(self) -> list[Candidate]:
        """The candidates that time alone may pay for. Under a share, only new examples earn."""
        return self._shortlist.best(len(self._shortlist)) if self._is_rate else []

    def select(self, batch: ScreenedBatch, served: Served, round: Round) -> None:
        """Add the queries that a batch earns to `round`. Audits will grade what was `served`."""
        if not (batch.position or round.pipeline.labels or round.open_queries):
            self.budget.advance()  # a model that knows nothing has no reason to wait
        params = self._params
        is_long = round.open_queries > params.long_queue and not self._is_rate
        is_rationed = round.is_backlog or is_long
        self._allowance = self._allowance if is_rationed else math.inf
        labels = params.most_labels_at_once
        if self._strategy.screen and not is_rationed:
            labels = min(max(round.pipeline.labels // PART_DIVISOR, params.labels_at_once), labels)
        size = math.ceil(min(self.budget.rows_worth(labels), len(batch)))
        for start in range(0, len(batch), size):
            part = batch.part(start, size)
            self._earn(part, round)
            self._draw_audits(part, served, start, round)
            self._ask_audits(round)
            if is_rationed:
                earned = self._allowance + params.rationed_share * len(part)
                self._allowance = min(earned, self._breadth(labels))
            if self.picks:
                self._select_among(part, round)

    def idle(self, round: Round) -> None:
        """Spend what time alone has earned."""
        if self._is_rate and self._shortlist:
            self._allowance = math.inf
            self.budget.earn(0, round.now, self._pace(self._shortlist.best(1)[0].seen_at, round))
            self._ask_audits(round)
            self._ask_best(int(self.budget.credit), round)

    def restore(self, waiting: ScreenedBatch, round: Round) -> None:
        """Take up the candidates from before a restart."""
        if self._is_rate and self.picks:
            self._update_shortlist(waiting, round)

    def record(self, query: Query, now: float) -> None:
        """Take note of a query that was published, by any replica."""
        if query.reason != CHOSEN:
            self.budget.record(query, now)
            self.redeliveries.add(query.id)

    def forget(self, identities: Container[Hashable]) -> None:
        self._shortlist.keep(lambda each: each.identity not in identities)
        self.disputes.forget(identities)
        self._audits = deque(each for each in self._audits if each[0].identity not in identities)

    def _earn(self, batch: ScreenedBatch, round: Round) -> None:
        budget, redact = self.budget, round.pipeline.encoder.redact
        batch.earned = budget.earned
        budget.earn(len(batch), round.now, self._pace(batch.times[-1], round))
        batch.gain = (budget.earned - batch.earned) / len(batch)
        if isinstance(budget, ShareBudgetManager):
            for row in self.redeliveries.suspects(batch.ids):
                id, example = batch.ids[row] or "", redact(batch.examples[row])
                budget.take_back(self.redeliveries.confirm(id, example, round.store))

    def _pace(self, seen_at: float, round: Round) -> float:
        """Full speed until the queue is half full, then down to a stop as it fills."""
        settings, age = self._settings, round.now - seen_at
        round.priority = Priority.BACKLOG if age > self._params.backlog_age else Priority.LIVE
        share = self._params.backfill_share if age > settings.query_ttl else 1
        return min(max(2 * (1 - round.open_queries / (share * settings.max_open_queries)), 0), 1)

    def _select_among(self, batch: ScreenedBatch, round: Round) -> None:
        budget = self.budget
        if budget.labels_per_example >= 1 and not self._is_rate:
            for row, score in enumerate(batch.screens.tolist()):  # the budget is every example
                self.ask(batch.candidate(row, round.pipeline.encoder), score, round)
            budget.credit = 0
            return
        self._update_shortlist(batch, round)
        reserve = 0.0
        if self._rule is not None:
            self._follow(self._rule, batch, round)
            # A rule may leave 4% of a share unspent; past that, the best recent are asked.
            reserve = 0.5 if self._is_rate else min(max(0.04 * budget.earned - 1, 1), 20)
        self._ask_best(int(budget.credit - reserve), round)
        budget.lapse(BANK + reserve)

    def ask(
        self,
        candidate: Candidate,
        score: float,
        round: Round,
        predicted: dict[str, Any] | None = None,
        audit: Audit | None = None,
        reason: str | None = None,
    ) -> bool:
        reason, traffic = reason or self._strategy.name, self.budget.traffic
        is_asked = round.ask(candidate, score, reason, predicted, audit=audit, traffic=traffic)
        if is_asked:
            self.budget.spend()
        return is_asked

    def _draw_audits(self, batch: ScreenedBatch, served: Served, start: int, round: Round) -> None:
        mean = self._settings.audited * self.budget.labels_per_example
        chances = np.minimum(mean * served.audit_weights[start : start + len(batch)], 1)
        if not mean:
            return
        for row in ((draws := self._draw(batch.ids)) < chances).nonzero()[0].tolist():
            audit = served.audit(start + row, chances[row], draws[row])
            self._audits.append((batch.candidate(row, round.pipeline.encoder), audit))

    def _ask_audits(self, round: Round) -> None:
        while self._audits and self.budget.credit >= 1:
            candidate, audit = self._audits.popleft()
            if not round.holds_copy_of(candidate.identity):
                self.ask(candidate, self.threshold, round, audit=audit, reason=AUDIT)
        while len(self._audits) > self._params.waiting_audits:
            self._audits.popleft()

    def _update_shortlist(self, batch: ScreenedBatch, round: Round) -> None:
        def unasked(row: int) -> Candidate | None:
            candidate = batch.candidate(row, round.pipeline.encoder)
            return None if round.holds_copy_of(candidate.identity) else candidate

        params, budget = self._params, self.budget
        horizon = params.rate_horizon if self._is_rate else params.shortest_horizon
        oldest = batch.position + len(batch) - horizon
        wait = params.search_horizon if self._strategy.is_search else params.horizon
        self._shortlist.expire(oldest, budget.earned - max(wait, budget.credit))
        capacity = max(horizon, self._breadth(budget.credit))
        if not (self._is_rate or self._may_examine(budget.credit)):
            capacity = math.ceil(max(budget.credit, 0) + BANK)
        self._shortlist.offer(batch.screens, capacity, unasked)

    def _follow(self, rule: Rule, batch: ScreenedBatch, round: Round) -> None:
        budget, pipeline, scores = self.budget, round.pipeline, batch.screens
        if budget.credit < 1:
            return
        if self._strategy.screen:
            pending = round.newest_examples(self._params.pending)
            scores = pipeline.score(self._strategy, batch.examples, pending)
        for row, score in enumerate(scores.tolist()):
            not_yet_earned = batch.gain * (len(batch) - row - 1)
            if budget.credit - not_yet_earned < 1 or not math.isfinite(score):
                continue
            if not rule.passes(score, budget.labels_per_example):
                continue
            if budget.labels_per_example <= self._params.low_rate:
                self._ask_best(1, round)
            elif not round.holds_copy_of((each := batch.candidate(row, pipeline.encoder)).identity):
                self.ask(each, score, round)

    def _ask_disputed(self, count: int, round: Round) -> int:
        """Spend a share of `count` picks on checking machine labels, and say how many that was."""
        asked = 0
        self._disputes_owed += max(count, 0) * self._params.disputed_share * bool(self.disputes)
        while self._disputes_owed >= 1 and asked < count:
            self._disputes_owed -= 1
            if self.disputes and (found := self.disputes.take(round.pipeline)):
                asked += self.ask(*found, round, reason=DISPUTED)
        return asked

    def _ask_best(self, count: int, round: Round) -> None:
        if (count := count - self._ask_disputed(count, round)) < 1:
            return
        pipeline, strategy, shortlist = round.pipeline, self._strategy, self._shortlist
        shortlist.keep(lambda each: not round.holds_copy_of(each.identity))
        if pipeline.labels > RESCREEN_GROWTH * self._screened_with and (waiting := self.waiting):
            shortlist.rescreen(pipeline.screen_examples(strategy, [c.example for c in waiting]))
            self._screened_with = pipeline.labels
        if not (candidates := shortlist.best(self._breadth(count))):
            return
        encode, examined, tried = pipeline.encoder.encode, None, set()
        picks: Iterator[tuple[int, float]] = enumerate(each.screen for each in candidates)
        if strategy.screen and self._may_examine(count):
            self._allowance -= len(candidates)
            pending = encode(round.newest_examples(self._params.pending))
            features = encode([each.example for each in candidates])
            examined = pipeline.examine(features, pending, strategy.needs)
            at_once = math.ceil(count / self._params.labels_at_once)
            picks = best_first(strategy, examined, self._rng, at_once=at_once)
        while best := dict(islice(picks, count)):
            chosen = [candidates[place] for place in best]
            if examined is None:
                fields = round.predicted(chosen)
            else:
                fields = pipeline.predictions(examined.distribution, features).query_fields(
                    list(best)
                )
            for candidate, score, each in zip(chosen, best.values(), fields, strict=True):
                tried.add(candidate.position)
                if self.ask(candidate, score, round, each):
                    self._cut, count = round.queries[candidate.position].score, count - 1
        shortlist.keep(lambda each: each.position not in tried)

    def _may_examine(self, labels: float) -> bool:
        return self._allowance >= self._breadth(min(int(labels), self._params.most_labels_at_once))

    def _breadth(self, labels: float) -> int:
        """How many candidates to score in full, to pick this many `labels`."""
        params, further = self._params, max(labels - 1, 0)
        first = min(further, params.labels_at_once - 1)
        return params.candidates + int(params.candidates_per_label * first + 2 * (further - first))
