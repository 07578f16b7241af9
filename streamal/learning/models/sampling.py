"""The one place that turns how a label was chosen into its time and its weight.

Only labels from the stream tell of drift, and only random draws of how common a class is. Taught
ones, such as a month's chargebacks, say what their examples are.
"""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamal.learning.arrays import Bools, Floats, Ints
from streamal.learning.labels.items import Item
from streamal.learning.models.labels import Choice, Labels
from streamal.messages import CHOSEN, DISPUTED

QUIET = 1000
"""After so many labels with nothing from the stream, taught labels advance the clock too."""
SORTED_RUN, SORTED_TREND = 5, 20
"""So many equal labels in a row, or so many in order, are a sorted file and take no time."""
ONE_SIDED = 0.95
"""Outcomes of which one class has over this share are taken to come for that class alone."""
REMEMBERED = 20_000
LEAP_LABELS, LEAP_SHARE, LEAP_FACTOR = 8, 0.1, 5
"""A class leaps if it gains so many labels, this share of its own, at so many times the pace."""


def choice_of(item: Item) -> Choice:
    """A disputed item was picked for its label, and a user's own choice may have been."""
    if any(each.is_sampled for each in item.answers):
        return Choice.DRAWN
    audit = item.query.audit if item.query else None
    # Audits that test a limit gather where a class is predicted, so they overstate its share.
    is_drawn = audit is not None and not audit.is_focused
    if item.answers and item.answers[0].is_called_for and audit is None:
        return Choice.PICKED
    if item.query is None or item.query.reason in (CHOSEN, DISPUTED):
        return Choice.TAUGHT
    if all(each.source == "outcome" for each in item.answers):
        return Choice.OUTCOME
    return Choice.DRAWN if is_drawn else Choice.PICKED


class Clock:
    """The time by which a model forgets. It counts the items that were taken from the stream.

    So it stands still while the stream is quiet. An example from long before the newest one is
    placed where it belongs in the past, and does not move the clock.
    """

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._times: list[float] = []
        self._answered: list[float] = []
        """When the latest labels from the stream came, in order."""
        self._dropped = 0
        self._since_stream = QUIET
        self._last_targets: Floats = np.empty(0)

    @property
    def now(self) -> float:
        return float(self._dropped + len(self._times))

    def advance(self, seen_at: float, now: float, from_stream: bool = True) -> None:
        self._since_stream *= not from_stream
        if self._times and seen_at < self._times[-1] - self._tolerance:
            return
        bisect.insort(self._times, min(seen_at, now))  # a future time would age all later ones
        if len(self._times) >= 2 * REMEMBERED:
            del self._times[:REMEMBERED]
            self._dropped += REMEMBERED

    def tick_of(self, seen_at: float) -> float:
        return float(self._dropped + bisect.bisect_right(self._times, seen_at))

    def timed(
        self, labels: Labels, items: Sequence[Item], is_new: Sequence[bool], now: float
    ) -> Labels:
        """Give the labels their choices, times and delays. Only a new item moves the clock."""
        choices, times, delays = list(map(choice_of, items)), [], []
        is_sorted = self._is_sorted(labels.targets[:, 0]) if Choice.TAUGHT in choices else None
        for row, (item, choice) in enumerate(zip(items, choices, strict=True)):
            self._since_stream = 0 if choice else self._since_stream + 1
            is_quiet = self._since_stream > QUIET and is_sorted is not None and not is_sorted[row]
            if is_new[row] and (choice or is_quiet):
                self.advance(item.seen_at, now, bool(choice))
            times.append(self.tick_of(item.seen_at))
            delays.append(self._delay(item) if choice else 0.0)
        return replace(
            labels, choices=np.array(choices, int), times=np.array(times), delays=np.array(delays)
        )

    def _delay(self, item: Item) -> float:
        """Counted from halfway between the example and its query.

        From the query, a forecast would know more of its row's time than the served one did. From
        the example, it would be worse, as rows are picked where later labels have raised doubt.
        A backlog's delays end with it, so the model must not be weighed for them.
        """
        if item.query is None or item.answer is None or item.query.in_backlog:
            return 0.0
        times = item.seen_at, item.query.asked_at, item.answer.at
        seen, asked, place = (bisect.bisect_right(self._answered, each) for each in times)
        delay = max(place - (seen + asked) // 2, 0)  # in labels, as seconds differ between runs
        self._answered.insert(place, item.answer.at)
        if len(self._answered) >= 2 * REMEMBERED:
            del self._answered[:REMEMBERED]
        return float(delay)

    def _is_sorted(self, targets: Floats) -> Bools:
        both = np.r_[self._last_targets, targets]
        self._last_targets, steps = both[-SORTED_TREND:], np.diff(both)
        longest_trend = np.maximum(_run_lengths(steps < 0), _run_lengths(steps > 0))
        is_sorted = (_run_lengths(steps != 0) >= SORTED_RUN) | (longest_trend >= SORTED_TREND)
        return np.asarray(is_sorted[-len(targets) :])


def _run_lengths(breaks: Bools) -> Ints:
    """For each item, the length of its run. `breaks` has one entry between each two items."""
    runs = np.cumsum(np.r_[False, breaks])
    return np.asarray(np.bincount(runs)[runs])


@dataclass(frozen=True)
class Weighing:
    """Weighs labels by all that have come so far, so a label's weight changes as more come."""

    allowance: float
    """The taught labels of one class that count in full, however one-sided."""
    counts: Floats
    """(choices from `TAUGHT` on, classes)"""
    machine_weight: float = 1.0

    def after(self, labels: Labels) -> "Weighing":
        known = self.counts.shape[1]
        counts = np.zeros((len(self.counts), max(known, int(labels.strata.max()) + 1)))
        counts[:, :known] = self.counts
        np.add.at(counts, (labels.choices, labels.strata), labels.weights)
        return replace(self, counts=counts)

    def __call__(self, labels: Labels) -> Labels:
        """A class that is taught beyond its share gets the weight of that share."""
        weights, choices = labels.weights, labels.choices
        if self.machine_weight < 1:
            weights = np.where(labels.is_machine, self.machine_weight * weights, weights)
        if (choices < Choice.PICKED).any():
            taught, shares = self._taught_and_shares()
            is_taught = choices <= (Choice.OUTCOME if self._outcomes_are_one_sided else 0)
            is_surplus = is_taught & (taught > shares)[labels.strata]
            factors = np.minimum((shares + self.allowance) / np.maximum(taught, 1), 1)
            weights = weights * np.where(is_surplus, factors[labels.strata], 1)
            choices = np.select([is_surplus, is_taught], [Choice.SURPLUS, Choice.TAUGHT], choices)
        return replace(labels, weights=weights, choices=choices)

    @property
    def surplus(self) -> float:
        """How many labels are `SURPLUS`."""
        taught, shares = self._taught_and_shares()
        return float(taught @ (taught > shares))

    def has_leapt_since(self, earlier: "Weighing") -> bool:
        """Whether some class has gained far more labels than its share, as a new one does."""
        gains, before = self.counts.sum(axis=0), np.zeros(self.counts.shape[1])
        before[: earlier.counts.shape[1]] = earlier.counts.sum(axis=0)
        gains -= before
        growth = max(LEAP_FACTOR * gains.sum() / max(before.sum(), 1), LEAP_SHARE)
        return bool((gains >= np.maximum(growth * before, LEAP_LABELS)).any())

    @property
    def _outcomes_are_one_sided(self) -> bool:
        outcomes = self.counts[Choice.OUTCOME]
        return len(outcomes) > 1 and outcomes.max() > ONE_SIDED * outcomes.sum()

    def _taught_and_shares(self) -> tuple[Floats, Floats]:
        """Each class's taught labels, and those it would have at the highest odds that fit the
        random draws."""
        taught, outcomes, _, drawn = self.counts
        taught = taught + self._outcomes_are_one_sided * outcomes
        if len(taught) < 2:
            return taught, taught
        others = drawn.sum() - drawn
        odds = (drawn + 2 * np.sqrt(drawn) + 2) / np.maximum(others - 2 * np.sqrt(others), 1e-3)
        return taught, odds * (taught.sum() - taught)
