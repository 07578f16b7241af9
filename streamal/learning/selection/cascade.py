"""Gives every example a decision: the model's, a machine's, a person's, or else a fallback."""

import heapq
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from streamal.config.budget import Rate, Share
from streamal.config.learner import LearnerSettings
from streamal.config.rules import FIELD_RULES
from streamal.learning.arrays import Bools, Floats
from streamal.learning.labels.audits import AuditRecord, AuditSample
from streamal.learning.labels.cases import Case
from streamal.learning.labels.ids import base_id, content_hash, variant_id
from streamal.learning.labels.items import Call, Change, Item
from streamal.learning.predictions import Predictions
from streamal.learning.selection.audit_draw import AuditDraw
from streamal.learning.selection.round import Round
from streamal.learning.selection.routing import (
    BANK,
    RESERVE,
    CallBudget,
    RunningQuantile,
    doubt_left,
    doubts_of,
)
from streamal.learning.selection.selector import Selector
from streamal.learning.selection.shortlist import Candidate, ScreenedBatch
from streamal.learning.serving import Served
from streamal.learning.tasks import Task
from streamal.learning.tasks.estimates import Estimate
from streamal.messages import AUDIT, DISPUTED, Decision, Example

KEPT_AUDITS = 500
MOST_SURE_AUDITS = 0.05
"""A machine audits about this share of the confident examples at most, or calls could not fall."""
TAKE_OVER_SECONDS = 5.0
"""A decision that its replica has not published after once to twice this is any replica's."""


@dataclass
class Routed:
    """What must be published, in this order, before the queries."""

    decisions: list[dict[str, Any]] = field(default_factory=list)
    """The fields of each `Decision`."""
    cases: list[Case] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    waits: list[float] = field(default_factory=list)
    """How long each example that was passed on waited for its decision."""


class _Called(NamedTuple):
    candidate: Candidate
    predicted: dict[str, Any]
    """A query's fields, from before the model could learn the machine's answer."""


class Cascade:
    """It decides and does not record.

    Its driver publishes what `take` gives, stores the cases where `cases` finds them, and passes
    them to `follow`. All that must be done before the next `settle`.
    """

    def __init__(
        self,
        settings: LearnerSettings,
        cases: Callable[[Sequence[str]], Mapping[str, Case]],
        llm_budget: Share | Rate | None,
        timeout: float,
        replica: str = "",
    ) -> None:
        self._settings, self._cases = settings, cases
        self._timeout, self._replica = timeout, replica
        rng = np.random.default_rng([settings.seed, 2, *replica.encode()])
        self._machine = None if llm_budget is None else CallBudget(llm_budget, rng)
        is_judge = settings.max_error is not None and not settings.has_labelers
        self._machine_audits, self._draw = is_judge * settings.audited, AuditDraw(settings.seed)
        """Without people, `max_error` is measured against the machine, by this share of calls."""
        self._unanswered, self._disputed = RunningQuantile(rng), RunningQuantile(rng)
        self._patience = TAKE_OVER_SECONDS * (1 + rng.random())
        self._exclusions = content_hash(settings.model_dump(include=set(FIELD_RULES)))
        self.room = 0
        """The calls that the machine can take now."""
        self.waiting: dict[str, float] = {}
        """Since when each of the group's undecided examples has waited."""
        self._routed, self._checks = Routed(), list[tuple[float, str]]()
        self._called: dict[str, _Called] = {}
        self._audits: dict[str, AuditRecord] = {}
        self._unread: dict[str, Case] = {}
        """The new cases that have not come back through `follow`."""
        self._given_up: set[str] = set()
        self._overdue: dict[str, float] = {}

    def take(self) -> Routed:
        routed, self._routed = self._routed, Routed()
        return routed

    def is_due(self, now: float) -> bool:
        """Whether `settle` may have something to do."""
        return bool(self._checks) and self._checks[0][0] <= now

    def accuracy(self, task: Task) -> Estimate | None:
        """Of the decisions as they would be without people: the machine's, or else the model's."""
        return AuditSample(list(self._audits.values()), task).estimate()

    def placeholder(self, id: str, example: Example, model_version: int) -> Case:
        """A case for an example that was decided at once, when an answer comes for it after all."""
        unknown = Decision(
            id=id, label=None, decided_by="model", confidence=None, model_version=model_version
        )
        return self._case(unknown, example, 0).model_copy(update={"decision": unknown, "due": 0})

    # Recording

    def follow(self, cases: Iterable[Case]) -> None:
        for case in cases:
            self._check(case.id)
            for table in (self._overdue, self._unread, self.waiting):
                table.pop(case.id, None)
            if case.decision is None:
                self.waiting[case.id] = case.since
            else:
                self._called.pop(case.id, None)

    def record(self, changes: Iterable[Change], task: Task) -> None:
        for before, after in changes:
            if after and after.query and after.query.audit:
                self._grade(after, task)
            elif before and not after:
                self._audits.pop(before.id, None)
            if after and after.answers != (before.answers if before else ()):
                for id in {after.id, base_id(after.id)}:
                    self._check(id)

    def give_up(self, ids: Iterable[str]) -> None:
        """Take the calls that gave no answer, and the examples that were forgotten."""
        for id in (id for id in ids if id in self.waiting or id in self._called):
            self._given_up.add(id)
            self._check(id)

    # Deciding

    def route(self, batch: ScreenedBatch, served: Served, selector: Selector, round: Round) -> None:
        """Decide what can be decided at once, and pass on the rest. Audits are drawn already."""
        predictions, redact = served.predictions, round.pipeline.encoder.redact
        ids = [id or "" for id in batch.ids]
        guesses = _guesses(ids, predictions)
        known = self._cases([*ids, *(base_id(each.id) for each in round.queries.values())])
        known = {**known, **self._unread}
        repeats, is_taken = _repeats(batch, known, redact)
        doubts = doubts_of(batch, served, self._settings)
        doubts[is_taken] = -np.inf
        rows = self._ask_machine(batch, doubts, served, repeats.values(), round)
        doubts[rows] = -np.inf
        rows += self._ask_people(batch, doubts, selector, round)
        asked = {at - batch.position: query for at, query in round.queries.items()}
        if predictions.confident is not None:  # an audit's answer is better than a fallback
            rows += [row for row in asked if row >= 0 and doubts[row] > -np.inf]

        waiting: dict[str, Case] = {}
        for row in rows:
            guess = Decision(**guesses[row] | {"decided_by": "fallback"})
            waiting[guess.id] = self._case(guess, redact(batch.examples[row]), round.now)
        self._routed.cases += waiting.values()
        for row, query in asked.items():  # an audit's answer may correct its decision
            id = ids[row] if row >= 0 else base_id(query.id)
            if query.audit and id not in waiting and id not in known:
                late = {"id": id, "label": query.audit.prediction, "decided_by": "model"}
                late |= {"confidence": query.audit.confidence}
                guess = Decision(**guesses[row] if row >= 0 else guesses[0] | late)
                case = self._case(guess, query.example, round.now)
                self._routed.cases.append(case.model_copy(update={"decision": guess}))
        for row, case in (repeats | _repeats(batch, waiting, redact)[0]).items():
            guesses[row] = case.decision.model_dump() if case.decision else {}
        self._routed.decisions += filter(None, guesses)
        self._unread |= {case.id: case for case in self._routed.cases}

    def settle(self, selector: Selector, round: Round) -> None:
        """Decide the cases whose answer or time has come, or pass them on to people."""
        ids, now, task = {}, round.now, round.pipeline.task
        while self.is_due(now):
            ids[heapq.heappop(self._checks)[1]] = True
        cases = [
            (case, case.item(round.store, self._exclusions))
            for case in self._cases(list(ids)).values()
        ]
        passed_on = self._dispute(cases, selector, round)
        for case, item in cases:
            id, decision = case.id, None
            if id not in passed_on:
                decision = case.next_decision(item, task, now, is_call_over=id in self._given_up)
            self._given_up.discard(id)
            if decision is None:
                self._overdue.pop(id, None)
                if case.decision is None:
                    self._check(id, case.due)
            elif case.replica == self._replica or self._is_left_to_us(id, now):
                self._routed.decisions.append(decision.model_dump())
                self._routed.waits += [] if decision.correction else [max(now - case.since, 0)]
                changes = {"decision": decision, "replica": self._replica}
                self._routed.cases.append(case.model_copy(update=changes))

    def _ask_machine(
        self,
        batch: ScreenedBatch,
        doubts: Floats,
        served: Served,
        repeats: Iterable[Case],
        round: Round,
    ) -> list[int]:
        """Give the rows that wait for it."""
        if (budget := self._machine) is None:
            return []
        encoder, due = round.pipeline.encoder, round.now + self._timeout
        passed = sum(case.guess.decided_by == "fallback" for case in repeats)
        budget.earn(len(batch), passed, self.room, round.now)
        audits = []
        if self._machine_audits:
            mean, is_sure = self._machine_audits * min(budget.share, 1), doubts == -np.inf
            means = np.where(is_sure, min(mean, MOST_SURE_AUDITS), mean)
            chances = np.minimum(means * served.audit_weights, 1)
            for row in np.flatnonzero((draws := self._draw(batch.ids)) < chances).tolist():
                candidate = batch.candidate(row, encoder)
                audit = served.audit(row, chances[row], draws[row])
                if budget.can_pay and round.ask(candidate, 0, AUDIT, audit=audit):
                    query = round.queries[candidate.position]  # no person will come for it
                    round.queries[candidate.position] = query.model_copy(update={"expires_at": due})
                    audits.append(row)
                    budget.spend(1)
        scores = doubts.copy()
        scores[audits] = -np.inf
        rows = [*audits, *budget.pick(scores).tolist()]
        for row, predicted in zip(rows, served.predictions.query_fields(rows), strict=True):
            candidate = batch.candidate(row, encoder)
            id, example = candidate.id or "", encoder.redact(candidate.example)
            if (item := round.store.find(id, example)[1]) is None or item.answer is None:
                self._routed.calls.append(Call(id, example, candidate.seen_at, due))
                if doubts[row] > -np.inf:
                    self._called[id] = _Called(candidate, predicted)
        return [row for row in rows if doubts[row] > -np.inf]

    def _ask_people(
        self, batch: ScreenedBatch, doubts: Floats, selector: Selector, round: Round
    ) -> list[int]:
        """Beside a machine, they get only the credit that its doubtful answers leave over."""
        budget, reserve = selector.budget, self._reserve
        kept = (2 * reserve + len(self._called) / 2) if self._machine and self.room else 0
        share, credit = budget.labels_per_example, budget.credit - kept
        rows = []
        for row in self._unanswered.pick(doubts, share, credit, reserve).tolist():
            candidate = batch.candidate(row, round.pipeline.encoder)
            is_copy = round.holds_copy_of(candidate.identity)
            if candidate.position in round.queries or (
                not is_copy and selector.ask(candidate, doubts[row], round)
            ):
                rows.append(row)
        budget.lapse(kept + min(BANK, 4 * reserve))
        return rows

    def _dispute(
        self, cases: Sequence[tuple[Case, Item | None]], selector: Selector, round: Round
    ) -> set[str]:
        """Ask people about the calls that ended in the most doubt, and give their ids."""
        ended = [
            (self._called.pop(case.id), item.answer if item else None)
            for case, item in cases
            if case.id in self._called and round.now < case.due
            if case.id in self._given_up or (item and item.is_machine_labelled)
        ]
        if not (ended and self._machine):
            return set()
        task, budget, passed_on = round.pipeline.task, selector.budget, set()
        doubts = np.array([doubt_left(task, each.predicted, answer) for each, answer in ended])
        share = min(budget.labels_per_example / max(min(self._machine.share, 1), 1e-9), 1)
        for row in self._disputed.pick(doubts, share, budget.credit, self._reserve).tolist():
            (candidate, predicted), answer = ended[row]
            reason = DISPUTED if answer else None
            if selector.ask(candidate, doubts[row], round, predicted, reason=reason):
                passed_on.add(candidate.id or "")
        return passed_on

    @property
    def _reserve(self) -> float:
        """A rate banks only two labels."""
        return 1.0 if isinstance(self._settings.budget, Rate) else RESERVE

    def _case(self, guess: Decision, example: Example, now: float) -> Case:
        variant, due = variant_id(guess.id, example), now + self._timeout
        return Case(
            guess=guess,
            variant=variant,
            since=now,
            due=due,
            exclusions=self._exclusions,
            replica=self._replica,
        )

    def _grade(self, item: Item, task: Task) -> None:
        record = AuditRecord.of(item, task)
        is_confident = item.query and item.query.audit and item.query.audit.confident
        for answer in item.answers:
            if answer.source == "machine" and not is_confident:
                record = record._replace(prediction=task.meaning(answer.label))
        self._audits[item.id] = record
        if len(self._audits) > KEPT_AUDITS:
            del self._audits[next(iter(self._audits))]

    def _is_left_to_us(self, id: str, now: float) -> bool:
        if now < (at := self._overdue.setdefault(id, now + self._patience)):
            self._check(id, at)
        return now >= at

    def _check(self, id: str, at: float = 0) -> None:
        heapq.heappush(self._checks, (at, id))


def _guesses(ids: Sequence[str], served: Predictions) -> list[dict[str, Any]]:
    """The fields of each row's `Decision`, if nobody else is asked."""
    is_own = served.made if served.confident is None else served.confident
    chances = served.confidence.round(6).astype(object)
    chances[~served.made | (served.probabilities is None)] = None
    rows = zip(ids, served.values, is_own.tolist(), chances.tolist(), strict=True)
    return [
        {
            "id": id,
            "label": label,
            "decided_by": "model" if own else "fallback",
            "confidence": chance,
            "model_version": served.model_version,
            "correction": False,
        }
        for id, label, own, chance in rows
    ]


def _repeats(
    batch: ScreenedBatch, cases: Mapping[str, Case], redact: Callable[[Example], Example]
) -> tuple[dict[int, Case], Bools]:
    """The rows that have a case already, and all that cannot get one, since an id has only one."""
    repeats, is_taken = {}, np.zeros(len(batch), bool)
    if len(set(batch.ids)) < len(batch):
        is_taken[:] = True
        is_taken[list({id: row for row, id in enumerate(batch.ids)}.values())] = False
    for row, id in enumerate(batch.ids if cases else ()):
        if (case := cases.get(id or "")) and not case.is_placeholder:
            if variant_id(case.id, redact(batch.examples[row])) == case.variant:
                repeats[row] = case
            is_taken[row] |= row in repeats or case.decision is None
    return repeats, is_taken
