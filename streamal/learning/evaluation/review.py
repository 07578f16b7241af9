"""Finding the labels that are likeliest to be wrong, by cross-validation."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import median
from typing import NamedTuple

from pydantic import BaseModel, Field

from streamal.learning.arrays import Floats
from streamal.learning.evaluation.holdout import Holdout, shuffled
from streamal.learning.labels.items import Item
from streamal.learning.pipeline import Pipeline
from streamal.learning.predictions import Predictions
from streamal.learning.tasks import Task, build_task
from streamal.messages import Query, Target

FOLDS = 5
MOST_LEARNED = 16_000
"""By all folds together. So they are fewer as labels grow, until two models predict all others."""
CLEAR_MARGIN = 1 / 3
"""A label that is this much less likely than another is left out of the second round."""
PLACE = "(place in the stream)"
REFIT_SHARE = 0.1
"""Cross-validation is repeated once this share of the labels is new, corrected or gone."""


class SuspectLabel(BaseModel):
    id: str
    label: Target = Field(description="The answer that stands")
    suggestion: Target = Field(description="The model's prediction, or another labeler's answer")
    score: float = Field(description="From 0 to 1. The higher, the likelier the label is wrong")


class _Opinion(NamedTuple):
    """What a model that has not learned an item's label predicts for it."""

    prediction: Target | None
    classes: Sequence[str]
    probabilities: Floats | None
    spread: float

    def support(self, label: Target, task: Task) -> tuple[float, float]:
        """How plausible the label is, and its strongest alternative; each from 0 to 1."""
        if self.prediction is None:
            return 1, 0
        if self.probabilities is None:
            error = task.score(self.prediction, label)
            doubt = error / (error + self.spread) if error else 0
            return 1 - doubt, doubt
        shares = dict(zip(self.classes, self.probabilities.tolist(), strict=False))
        named = [shares.pop(name, 0) for name in task.classes_of(label)]
        return min(named, default=1), max(shares.values(), default=0)


class _Judged(NamedTuple):
    item: Item
    label: Target
    prediction: Target | None
    support: float
    alternative: float

    @property
    def is_unlikely(self) -> bool:
        return self.alternative - self.support > CLEAR_MARGIN and not is_confirmed(self.item)


def _without_drift(times: Sequence[float], item: Item) -> Item:
    """The item, as if all had been taught at one moment.

    A model that follows drift predicts the present, and would find fault with every old label. So
    a queried item's place among the `times` becomes a field instead.
    """
    example = item.example
    if example is not None and item.query is not None:
        example = example | {PLACE: bisect(times, item.seen_at) / (len(times) + 1)}
    return replace(item, example=example, seen_at=0.0, query=None)


class LabelReview:
    """Keeps its predictions, so that a look after a few more answers fits nothing."""

    def __init__(self) -> None:
        self._opinions: dict[str, _Opinion] = {}
        self._fitted_on: set[tuple[str, Target | None]] = set()
        self._pipeline: Pipeline | None = None
        """One fold's pipeline. It predicts the items that were labelled since."""
        self._times: list[float] = []

    def suspects(self, holdout: Holdout) -> list[SuspectLabel]:
        """The labels that the model or another labeler disagrees with, likeliest wrong first."""
        task, ids = build_task(holdout.settings), shuffled(holdout.store.labelled_ids())
        # Without their examples, all items fit in memory.
        items = [
            replace(item, example={}, query=_audit_query(item))
            for batch in holdout.batches(ids)
            for item in batch
        ]
        labels = {(item.id, task.meaning(item.label)) for item in items}
        changed = len(labels ^ self._fitted_on)
        if is_due := self._pipeline is None or changed > REFIT_SHARE * len(labels):
            self._fitted_on, self._times = set(), sorted(item.seen_at for item in items)
        # With no stream to test it on, min_precision would never let its class be suggested.
        # Ten fine-tunings would take too long for someone who is waiting.
        settings = holdout.settings.model_copy(update={"min_precision": None, "fine_tune": False})
        view = partial(_without_drift, self._times)
        holdout = replace(holdout, settings=settings, view=view, recent=())
        if is_due or self._pipeline is None:
            learned = ids[:MOST_LEARNED]
            count = min(1 + MOST_LEARNED // max(len(learned), 1), FOLDS)
            folds = [learned[fold::count] for fold in range(min(count, len(ids)))]
            self._cross_validate(holdout, learned, folds, set())
            # Wrong labels that lie close together hide each other, so fit again without them.
            unlikely = {each.item.id for each in self._judge(items, task) if each.is_unlikely}
            if (others := ids[len(learned) :]) or unlikely:
                self._cross_validate(holdout, learned, [folds[0] + others, *folds[1:]], unlikely)
            self._fitted_on = labels
        else:
            self._opinions = {id: self._opinions[id] for id in self._opinions.keys() & ids}
            new = [item.id for item in items if item.id not in self._opinions]
            for batch in holdout.batches(new):
                self._note(holdout.predict(self._pipeline, batch))
        judged = self._judge(items, task)
        typical = median([task.score(each.prediction, each.label) for each in judged] or [0])
        found = (_suspect(each, task, typical) for each in judged if not is_confirmed(each.item))
        return sorted(filter(None, found), key=lambda each: -each.score)

    def _judge(self, items: Sequence[Item], task: Task) -> list[_Judged]:
        return [
            _Judged(item, label, task.meaning(opinion.prediction), *opinion.support(label, task))
            for item in items
            if (label := task.meaning(item.label)) is not None
            and (opinion := self._opinions.get(item.id))
        ]

    def _cross_validate(
        self, holdout: Holdout, ids: list[str], folds: list[list[str]], left_out: set[str]
    ) -> None:
        self._opinions = {}
        for pipeline, predictions in holdout.cross_val_predict(ids, folds, left_out):
            self._pipeline = pipeline
            self._note(predictions)

    def _note(self, predictions: Predictions) -> None:
        shares, spreads = predictions.probabilities, predictions.distribution.spread
        for row, (id, value) in enumerate(zip(predictions.ids, predictions.values, strict=True)):
            self._opinions[str(id)] = _Opinion(
                value,
                predictions.classes,
                None if shares is None else shares[row],
                0 if spreads is None else float(spreads[row]),
            )


def is_confirmed(item: Item) -> bool:
    """An outcome is a fact, and a person who is sure has had a second look."""
    if (answer := item.answer) is None:
        return False
    return answer.source == "outcome" or (answer.source == "person" and answer.confidence == 1)


def _audit_query(item: Item) -> Query | None:
    if item.query is None or item.query.audit is None:
        return None
    return item.query.model_copy(update={"example": {}})


def _suspect(judged: _Judged, task: Task, typical: float) -> SuspectLabel | None:
    """`typical` is the model's median score, the scale on which two numbers count as far apart."""
    item, label, suggestion, support, alternative = judged
    assert item.answer is not None
    # A machine that was overruled is no reason to doubt a person.
    peers = [task.meaning(each.label) for each in item.answers if each.source == item.answer.source]
    losses = [
        (task.loss(task.score(peer, label), typical), peer) for peer in peers if peer is not None
    ]
    if item.query is not None and item.query.audit is not None:
        # Correcting audit items towards the model would inflate its quality, so it is ignored.
        suggestion, support, alternative = None, 1, 0
    # A cut-off, or a label of "none of these", makes a model predict what it finds less likely.
    if suggestion is None or suggestion == label or support > 0.5 > alternative:
        _, suggestion = max(losses, key=lambda each: each[0])
    if suggestion == label:
        return None
    doubt, dissent = max(1 - support, alternative), sum(loss for loss, _ in losses)
    # The model's doubt is divided among the labelers who agree, and each dissenter adds to it.
    score = 1 - (1 - doubt / max(len(losses) - dissent, 1)) * (1 - dissent / len(losses))
    return SuspectLabel(id=item.id, label=label, suggestion=suggestion, score=round(score, 6))
