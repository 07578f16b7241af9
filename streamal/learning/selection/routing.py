"""Picking the most doubtful examples as they come, since a decision cannot wait for better ones."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamal.config.budget import Rate, Share
from streamal.config.learner import LearnerSettings
from streamal.learning.arrays import Floats, Ints
from streamal.learning.labels.answers import Answer
from streamal.learning.selection.shortlist import ScreenedBatch
from streamal.learning.serving import Served
from streamal.learning.tasks import Task

RESERVE = 3.0
"""About this much credit is kept in hand, for the times when doubtful examples come together."""
BANK = 50.0
"""Credit beyond this lapses."""
FEWEST_ROWS, MOST_ROWS, REMEMBERED_PICKS = 300, 5000, 30


class RunningQuantile:
    """Picks the highest scores. Its bar falls while credit piles up, and rises as that runs out."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._recent = rng, np.empty(0)

    def pick(self, scores: Floats, share: float, credit: float, reserve: float) -> Ints:
        """Give rows, best first. Each has just earned `share`. A score of -inf is never picked."""
        scores = scores + 1e-9 * self._rng.random(len(scores))  # ties break at random
        kept = min(max(REMEMBERED_PICKS / max(share, 1e-9), FEWEST_ROWS), MOST_ROWS)
        self._recent = np.concatenate([self._recent, scores])[-max(int(kept), len(scores)) :]
        if credit < 1:
            return np.empty(0, np.intp)
        wanted = 1 if share >= 1 else min(share * credit / (reserve + share * len(scores)), 1)
        place = min(int((1 - wanted) * len(self._recent)), len(self._recent) - 1)
        bar = np.partition(self._recent, place)[place]
        rows = np.flatnonzero((scores >= bar) & (scores > -np.inf))
        return rows[np.argsort(-scores[rows])][: int(credit)]


class CallBudget:
    """Picks the examples for a machine, within a share of the examples or a rate."""

    def __init__(self, budget: Share | Rate, rng: np.random.Generator) -> None:
        self._budget, self._quantile = budget, RunningQuantile(rng)
        self.share = budget.share if isinstance(budget, Share) else 1.0
        """The calls for each example."""
        self._credit = self._room = self._examples = self._last = 0.0
        self._reserve = RESERVE if isinstance(budget, Share) else budget.window[0] / 10

    @property
    def can_pay(self) -> bool:
        return min(self._credit, self._room) >= 1

    def earn(self, examples: int, repeats: int, room: int, now: float) -> None:
        """`repeats` were passed on before, so their stretch of the stream has earned already.

        `room` is what the machine can take. Under a rate, that is also the credit.
        """
        self._room = room
        if isinstance(self._budget, Share):
            credit = min(self._credit, BANK) + self.share * examples - repeats
            self._credit = max(round(credit, 9), -RESERVE)
        else:
            limit, seconds = self._budget.window
            fading = math.exp(-max(now - self._last, 0) / seconds)
            self._examples, self._last = self._examples * fading + examples, now
            self.share, self._credit = limit / self._examples, room

    def pick(self, doubts: Floats) -> Ints:
        credit = min(self._credit, self._room)
        self.spend(len(rows := self._quantile.pick(doubts, self.share, credit, self._reserve)))
        return rows

    def spend(self, calls: int) -> None:
        self._credit, self._room = self._credit - calls, self._room - calls


def doubts_of(batch: ScreenedBatch, served: Served, settings: LearnerSettings) -> Floats:
    """How close the predicted class's rival is, or else the strategy's cheap score."""
    predictions, doubts = served.predictions, batch.screens.astype(float)
    made, confident, shares = predictions.made, predictions.confident, predictions.probabilities
    is_plain = not (settings.strategy or settings.costs or predictions.distribution.is_multilabel)
    if is_plain and shares is not None and shares.shape[1] > 1:
        second, first = np.partition(shares, -2, axis=1)[:, -2:].T
        # Past its cut-off, the class of interest is predicted even if it is not the likeliest.
        rival = np.where(first > predictions.confidence + 1e-6, first, second)
        doubts = 1 + rival - predictions.confidence
    doubts = np.where(made, doubts, np.max(doubts, where=made, initial=1))
    return doubts if confident is None else np.where(confident, -np.inf, doubts)


def doubt_left(task: Task, predicted: Mapping[str, Any], answer: Answer | None) -> float:
    """How unlikely the model found a machine's answer. There is none left if the two agree."""
    shares, guess = predicted["probabilities"], task.meaning(predicted["prediction"])
    if (label := task.meaning(answer and answer.label)) is None:
        return float(1 - max(shares.values(), default=0))
    if guess is None or guess == label:
        return 0 if guess is None else -np.inf
    given = task.classes_of(label)
    gaps = (abs(chance - (name in given)) for name, chance in shares.items())
    return float(max(gaps, default=task.score(guess, label)))
