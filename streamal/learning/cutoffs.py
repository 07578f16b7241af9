"""Sets a decision rule's cut-offs from the recent predictions and the audit items.

A prediction's *doubt* is the chance of being wrong that the model gives it. The audits tell by what
factor the true errors exceed the doubts. Times that factor, the doubts of the recent examples give
the error at each cut-off, so the cut-off follows the stream before any new label has come.
"""

from collections import OrderedDict
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import gammaincinv

from streamal.config.learner import LearnerSettings
from streamal.learning.arrays import Bools, Floats
from streamal.learning.decision_rule import NEVER, DecisionRule
from streamal.learning.labels.audits import AuditRecord
from streamal.learning.labels.items import Item
from streamal.learning.predictions import Predictions
from streamal.learning.tasks import Task
from streamal.learning.tasks.estimates import Estimate, share_estimate
from streamal.messages import Audit

KEPT_AUDITS, REPORTED_AUDITS = 2000, 400
RECENT_DOUBTS, RECENT_INTEREST = 1000, 10_000
"""The recent examples that are weighed. A rare class needs more of them."""
REFIT_ROWS = 100
DUE_AFTER = 5
"""An audit item was left unanswered once this many later ones have their answers."""
NEARLY_ALL, SHORTEST_ABSENCE = 0.9, 4
LEAST_SHARE, LEAST_FLAGGED = 0.1, 5
"""The error among fewer predictions than this is mostly luck, so then none is passed."""
LEAST_DOUBT = 0.1
"""Is added to each doubt, as a part of the limit, because no prediction is certain."""
REACH = 10.0
"""An audit bears on a cut-off if its odds of being wrong are at most this many times as high."""
EVEN_AUDITS, EVEN_AUDITS_IF_RARE = 0.6, 0.3
"""The part of the audits that is spread over all examples. The rest go where a limit is tested."""


BLOCK, USUAL_DESIGN_EFFECT = 50, 1.5
"""The means of blocks of examples vary up to this much more than independent examples' would."""
MEMORY, LEAST_MEMORY = 10, 200
"""An audit counts half once this many errors could have been seen at the limit, but no sooner
than after this many audits."""
SHORT_MEMORY = 30
"""The same in audits, for noticing a sudden drift."""
FACTOR_QUANTILE, MODEST_QUANTILE, COUNT_QUANTILE = 0.8, 0.97, 0.95
OBJECTION_QUANTILES = 0.5, 0.2
"""Of the Gamma posteriors in `_cutoff`."""


class ConfidenceReport(BaseModel):
    max_error: float
    share: float = Field(description="Of this replica's recent predictions, the confident ones")
    min_confidence: float | None = Field(description="The cut-off, or null if none passes")
    error: Estimate | None = Field(description="Of the audit items that were marked confident")
    measured_against: Literal["people", "machine"] = Field(description="Whose answers count")
    audits: int = Field(description="The answered audit items that the cut-off rests on")
    skipped_audits: int = Field(description="Passed over by labelers, and counted as wrong")
    share_with_more_audits: float = Field(description="If twice as many showed the same errors")
    note: str = Field(description="What limits the share")


class _Graded(NamedTuple):
    """An audit item, or arrays of them. NaN is what is not known. It is part of a model file."""

    doubt: Any
    is_wrong: Any
    interest_doubt: Any
    is_other_class: Any
    is_volunteered: Any
    weight: Any
    was_confident: Any
    rank: Any
    """For a confident one, the share of the examples that had less doubt. For others, 1."""


class Cutoffs:
    """Follows one model: the one that learns, or the `pinned` version."""

    def __init__(self, settings: LearnerSettings, pinned: int | None = None) -> None:
        self._rule, self._pinned = DecisionRule.of(settings), pinned
        self._trusts_machines = not settings.has_labelers
        self._audits: OrderedDict[str | int, _Graded] = OrderedDict()
        self._doubts: Floats = np.zeros(0)
        self._interest: Floats = np.zeros(0)
        self.marks: Bools = np.zeros(0, bool)
        """Whether each recent prediction was served as confident."""
        self._is_stale, self._new_rows = False, 0
        self.is_needed = settings.max_error is not None or self._rule.class_cutoff is not None

    @property
    def rule(self) -> DecisionRule:
        if self._is_stale and len(self._doubts):
            self._is_stale, self._new_rows, self._rule = False, 0, self._fit()
        return self._rule

    @property
    def class_cutoff(self) -> float | None:
        return None if self.rule.class_cutoff == NEVER else self.rule.class_cutoff

    @property
    def audits(self) -> Floats:
        """A row for each `_Graded`, the oldest first. It holds nothing of their examples."""
        return np.array(list(self._audits.values()), float).reshape(-1, len(_Graded._fields))

    def resume(self, saved: DecisionRule, audits: Floats) -> None:
        """Start from what a saved model had shown. Later audits take its place."""
        rule, rows = self._rule, audits.reshape(-1, len(_Graded._fields)).tolist()
        unknown: dict[str, float] = {"was_confident": 0}
        if saved.class_of_interest != rule.class_of_interest:
            unknown["interest_doubt"] = np.nan
        self._audits.update(enumerate(_Graded(*row)._replace(**unknown) for row in rows))
        cutoffs = {"class_cutoff", "min_confidence"}
        is_alike = saved.model_dump(exclude=cutoffs) == rule.model_dump(exclude=cutoffs)
        if is_alike and (saved.class_cutoff is None) == (rule.class_cutoff is None):
            self._rule = saved

    def observe(self, predictions: Predictions, *, replaces: bool = False) -> None:
        """Take the stream's next predictions, or newer ones for the examples that it has seen."""
        made, interest = predictions.made, predictions.interest
        if replaces:
            self._doubts, self._interest = self._doubts[:0], self._interest[:0]
        elif predictions.confident is not None:
            self.marks = np.append(self.marks, predictions.confident)[-RECENT_DOUBTS:]
        self._doubts = np.append(self._doubts, 1 - predictions.confidence[made])[-RECENT_DOUBTS:]
        if interest is not None:
            self._interest = np.append(self._interest, interest[made])[-RECENT_INTEREST:]
        self._new_rows += len(made)
        self._is_stale |= replaces or self._new_rows >= min(REFIT_ROWS, len(self._doubts) // 2)

    def record(self, id: str, item: Item | None, task: Task) -> None:
        """Take an item as it now stands."""
        audit = item.query.audit if item and item.query else None
        if audit and audit.pinned_version != self._pinned:
            audit = audit.unpinned if self._pinned is None else None
        if item and audit and audit.confidence is not None:
            self._is_stale |= id in self._audits or bool(item.answers)
            self._audits[id] = self._graded(item, audit, task)
            if len(self._audits) > KEPT_AUDITS:
                self._audits.popitem(last=False)
        elif self._audits.pop(id, None):
            self._is_stale = True

    def audit_weights(self, predictions: Predictions) -> Floats:
        """Each row's chance of being audited, as a multiple of the mean chance."""
        rule, parts = self.rule, []
        if rule.max_error is not None:
            tested = max(1 - rule.min_confidence, rule.max_error)
            parts.append(_focus(1 - predictions.confidence, self._doubts, tested, LEAST_SHARE))
        if rule.min_precision is not None and predictions.interest is not None:
            tested = max(1 - (rule.class_cutoff or 0), 1 - rule.min_precision)
            least = min(4 * LEAST_FLAGGED / max(len(self._interest), 1), 1)
            parts.append(_focus(1 - predictions.interest, 1 - self._interest, tested, least))
        focus = np.mean(parts, axis=0) if parts else np.ones(len(predictions))
        even = EVEN_AUDITS if rule.min_precision is None else EVEN_AUDITS_IF_RARE
        return np.asarray(even + (1 - even) * focus)

    def report(self) -> ConfidenceReport | None:
        if (rule := self.rule).max_error is None:
            return None
        audits = _Graded(*self.audits.T)
        counts, is_skipped = _evidence(audits)
        weights, wrong = (counts + is_skipped) * audits.weight, np.nan_to_num(audits.is_wrong)
        rows = np.flatnonzero(weights * audits.was_confident)[-REPORTED_AUDITS:]
        error = share_estimate(wrong[rows], weights[rows])
        if error and (worst := share_estimate((wrong + is_skipped)[rows], weights[rows])):
            error = error.model_copy(update={"high": worst.high})
        allowed, more = (
            float(np.mean(1 - self._doubts >= each.min_confidence)) if len(self._doubts) else 0.0
            for each in (rule, self._fit(evidence=2))
        )
        answered, skipped = np.count_nonzero(counts), np.count_nonzero(is_skipped)
        return ConfidenceReport(
            max_error=rule.max_error,
            share=float(self.marks.mean()) if len(self.marks) else allowed,
            min_confidence=None if rule.min_confidence == NEVER else rule.min_confidence,
            error=error,
            measured_against="machine" if self._trusts_machines else "people",
            audits=int(answered),
            skipped_audits=int(skipped),
            share_with_more_audits=more,
            note=_note(allowed, more, int(answered), int(skipped), rule.max_error),
        )

    def _graded(self, item: Item, audit: Audit, task: Task) -> _Graded:
        counts = self._trusts_machines or not item.is_machine_labelled
        is_wrong = is_other = interest = np.nan
        if (truth := task.meaning(item.label) if counts else None) is not None:
            is_wrong = float(task.score(task.meaning(audit.prediction), truth) < 1)
        for name in task.classes_of(self._rule.class_of_interest):
            shares = (p for old, p in audit.interest.items() if name in task.classes_of(old))
            interest = next(shares, np.nan)
            is_other = np.nan if truth is None else float(name not in task.classes_of(truth))
        doubt, known = 1 - (audit.confidence or 0), self._audits.get(item.id)
        return _Graded(
            doubt=doubt,
            is_wrong=is_wrong,
            interest_doubt=1 - interest,
            is_other_class=is_other,
            is_volunteered=AuditRecord.of(item, task).is_volunteered,
            weight=1 / audit.probability,
            was_confident=audit.confident,
            rank=(known.rank if known else _rank(self._doubts, doubt)) if audit.confident else 1,
        )

    def _fit(self, evidence: float = 1) -> DecisionRule:
        rule, cutoffs, audits = self._rule, {}, _Graded(*self.audits.T)
        counts, is_skipped = _evidence(audits)

        def graded(doubts: Floats, wrong: Floats, ranks: Floats) -> Floats:
            # A model that never learns the hard items cannot tell them by their doubt.
            wrong, ranks = np.where(is_skipped, 1, wrong), np.where(is_skipped, 0, ranks)
            return np.column_stack([doubts, wrong, evidence * (counts + is_skipped), ranks])

        if rule.max_error is not None:
            grades = graded(audits.doubt, audits.is_wrong, audits.rank)
            limit, least = rule.max_error / _margin(self._doubts), LEAST_SHARE * len(self._doubts)
            cutoffs["min_confidence"] = _cutoff(self._doubts, grades, limit, least)
        if rule.min_precision is not None:
            grades = graded(audits.interest_doubt, audits.is_other_class, np.ones(len(counts)))
            limit = 1 - rule.min_precision
            cutoffs["class_cutoff"] = _cutoff(1 - self._interest, grades, limit, LEAST_FLAGGED)
        elif rule.class_cutoff is not None and self._interest.any():
            cutoffs["class_cutoff"] = _best_for_f1(self._interest)
        return rule.model_copy(update=cutoffs)


def _evidence(audits: _Graded) -> tuple[Floats, Bools]:
    """How much each audit's answer counts, and the audits that labelers skipped.

    Labelers who are away leave runs of items, and those who are far behind leave most. An item that
    they leave otherwise may be a hard one. An outcome may have come because of its class, so it
    counts only as often as people answer the other items.
    """
    is_answered, is_volunteered = ~np.isnan(audits.is_wrong), audits.is_volunteered > 0
    is_due = is_answered.sum() - np.cumsum(is_answered) >= DUE_AFTER
    due = is_answered[is_due][-REPORTED_AUDITS:]
    asked = is_answered[~is_volunteered][-REPORTED_AUDITS:]
    response = due.sum() / max(len(due), 1)
    worth = 1.0 if response >= NEARLY_ALL else asked.sum() / max(len(asked), 1)
    runs = np.cumsum(is_answered)
    is_alone = np.bincount(runs, ~is_answered)[runs] < SHORTEST_ABSENCE
    is_skipped = is_due & ~is_answered & is_alone & (response > 0.5)
    return is_answered * np.where(is_volunteered, worth, 1), is_skipped


def _cutoff(recent: Floats, audits: Floats, limit: float, least: float) -> float:
    """The lowest probability down to which the error is within the limit.

    Each row of `audits` has a doubt, a grade, a weight and a rank, the oldest first. One without
    an answer still ages the others, so evidence runs out when labelers stop.
    """
    if len(recent) < (least := max(least, 1)):
        return NEVER
    recent, floor = np.sort(recent), LEAST_DOUBT * limit
    sizes = np.append(np.linspace(least, len(recent), 40), np.geomspace(least, len(recent), 40))
    bounds = np.unique(recent[np.maximum(sizes.astype(np.intp) - 1, 0)])
    counts = np.searchsorted(recent, bounds, "right")
    expected = np.cumsum(recent)[counts - 1] / counts + floor

    rows = np.flatnonzero(~np.isnan(audits).any(axis=1))
    (doubts, wrong, worth, ranks), ages = audits[rows].T, len(audits) - 1 - rows
    long, short = (
        worth * 0.5 ** (ages / each) for each in (max(MEMORY / limit, LEAST_MEMORY), SHORT_MEMORY)
    )
    within, near = doubts <= bounds[:, None], doubts <= _reached(np.maximum(bounds, limit))[:, None]

    # Either the factor shows that the limit holds, which takes few audits, or their plain count.
    seen, foreseen = near @ (long * wrong) + 1, near @ (long * (doubts + floor))
    # A factor under 1, which says that the model is too modest, takes more evidence.
    modest = np.minimum(gammaincinv(seen, MODEST_QUANTILE), foreseen)
    passes = np.maximum(gammaincinv(seen, FACTOR_QUANTILE), modest) * expected <= limit * foreseen
    passes |= gammaincinv(within @ (long * wrong) + 1, COUNT_QUANTILE) <= limit * (within @ long)
    passes &= limit * (near @ worth) >= 1  # fewer audits could hardly show an error at the limit
    # The factor is not the same for all doubts or times, so the count can object. It goes by rank
    # too, as a model may grow surer without getting better.
    within |= ranks < counts[:, None] / len(recent)
    for weights, quantile in zip((long, short), OBJECTION_QUANTILES, strict=True):
        errors = gammaincinv(within @ (weights * wrong) + 1e-9, quantile)
        passes &= errors <= limit * (within @ weights)
    return float(1 - bounds[passes].max() - 1e-7) if passes.any() else NEVER


def _rank(recent: Floats, doubt: float) -> float:
    return float(np.mean(recent < doubt)) if len(recent) else 0.5


def _margin(doubts: Floats) -> float:
    """By what factor to stay under the limit. It is 1 unless the doubts come in runs.

    Where they do, so do the errors, and a run of them is over before an audit can show it.
    """
    blocks = doubts[len(doubts) % BLOCK :].reshape(-1, BLOCK)
    if len(blocks) < 4 or not blocks.var():
        return 1.0
    design_effect = BLOCK * blocks.mean(axis=1).var() / blocks.var()
    return float(max(design_effect / USUAL_DESIGN_EFFECT, 1) ** (1 / 3))


def _reached(doubts: Floats | float) -> Floats:
    """The doubts whose odds are `REACH` times as high."""
    return np.asarray(REACH * doubts / (1 + (REACH - 1) * doubts))


def _focus(doubts: Floats, recent: Floats, tested: float, least: float) -> Floats:
    """Weights with a mean of 1 on the recent rows, and 0 where an audit would not count."""
    if not len(recent):
        return np.ones(len(doubts))
    bound = max(float(_reached(tested)), float(np.quantile(recent, least)))
    return np.asarray((doubts <= bound) / np.mean(recent <= bound))


def _best_for_f1(probabilities: Floats) -> float:
    """A row raises the expected F1 as long as its probability is over half of that F1."""
    hits = np.cumsum(np.sort(probabilities)[::-1])
    return float((hits / (np.arange(1, len(hits) + 1) + hits[-1])).max())


def _note(share: float, more: float, audits: int, skipped: int, limit: float) -> str:
    if skipped > audits * limit / 2:
        return f"Labelers skipped {skipped} audit items, which count as wrong until answered."
    if audits * limit < 1 and not share:
        return f"{audits} audit items are answered, and this limit takes about {1 / limit:.0f}."
    if more > share + 0.02:
        return f"Twice the audits, with the same errors, would make {more:.0%} confident."
    return "More audits would add little. A larger share takes a better model or a higher limit."
