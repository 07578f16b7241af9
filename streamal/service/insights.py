"""What is new in the stream, and why the model predicts what it does."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from streamal.learning.arrays import Floats
from streamal.learning.features.window import RECENT
from streamal.learning.likeness import groups
from streamal.learning.novel_share import are_new
from streamal.learning.predictions import Predictions
from streamal.learning.training.rebuild import encode_rows
from streamal.messages import NONE_OF_THESE, Example, LabelValue, Target
from streamal.service.blinding import Blinding
from streamal.service.mails import WithTexts
from streamal.service.replica import Replica
from streamal.service.search import Found, Hit, Search, present_label
from streamal.storage.ledger.reports import Reports

GROUPED, YARDSTICK = 1000, 400
"""The latest "none of these" answers that are grouped, and the labels that set a group's width."""
SIMILAR, FIELDS = 5, 10
MOST_FIELDS, STAND_INS, TRIALS = 1000, 16, 400
"""Each field is tried with the values of up to `STAND_INS` examples, fewer if it has many."""

Path = tuple[str, ...]


class Group(BaseModel):
    count: int
    none_of_these: int = Field(description="The members that a labeler answered so")
    notes: list[str] = Field(description="The commonest first")
    ids: list[str]
    examples: list[Hit] = Field(description="The most typical members")


class Similar(WithTexts):
    id: str
    example: Example
    label: LabelValue
    likeness: float = Field(description="1 for a copy, and about 0 for an unrelated example")


class FieldEffect(BaseModel):
    field: str
    effect: float = Field(
        description="How much lower the prediction's probability, or the predicted number, "
        "would be if the field had the values of other examples"
    )


class Explanation(BaseModel):
    prediction: Target | None = None
    similar: list[Similar] = []
    fields: list[FieldEffect] = []


class Insights:
    def __init__(self, replica: Replica, reports: Reports) -> None:
        self._engine, self._reports = replica.engine, reports
        self._search, self._shown = Search(replica, reports), Blinding(replica.settings).example

    def new_groups(self, examples: int) -> list[Group]:
        """The answers that no class fits and the novel recent examples, by likeness.

        A novel example that is like no other is no new kind, and is left out.
        """
        search, (encoder, novelty), task = (
            self._search,
            self._engine.familiar(),
            self._engine.task(),
        )
        if novelty.base is None:
            return []

        def is_none(label: LabelValue) -> bool:
            return task.meaning(label) in (NONE_OF_THESE, ())

        answered = search.items(self._reports.search([], GROUPED, has_class=is_none))
        recent = search.unlabeled(search.recent())
        batches = search.predictions([each.example for each in recent])
        flags = (flag for batch in batches for flag in are_new(batch))
        found = answered + [each for each, flag in zip(recent, flags, strict=True) if flag]
        if not (found := list({each.id: each for each in found}.values())):
            return []
        ids = self._reports.search([], YARDSTICK, has_class=lambda label: not is_none(label))
        known = search.items(ids)
        rows = [(each.id, each.example) for each in found + known]
        features, _ = encode_rows(encoder, rows, self._engine.embeddings([id for id, _ in rows]))
        classes = [repr(task.meaning(each.item and each.item.label)) for each in known]
        return [
            self._group([found[at] for at in members], examples)
            for members in groups(novelty.neighbours.metric, features, classes)
            if len(members) > 2 or members.min() < len(answered)
        ]

    def explain(self, ids: Sequence[str | None], examples: Sequence[Example]) -> list[Explanation]:
        """That of an audit item that awaits its answer is empty, and so is that of a copy."""
        encoder, audits = self._engine.encoder, self._reports.open_audits(self._engine.clock())
        blind = set(map(encoder.identity, audits.values()))
        return [
            Explanation()
            if id in audits or encoder.identity(example) in blind
            else self._explain(id, encoder.redact(example))
            for id, example in zip(ids, examples, strict=True)
        ]

    def _explain(self, id: str | None, example: Example) -> Explanation:
        encoder, novelty = self._engine.familiar()
        near, task = novelty.nearest(encoder.encode([example]), 2 * SIMILAR), self._engine.task()
        similar = [
            Similar(
                id=each.id, example=self._shown(each.example), label=label, likeness=near[each.id]
            )
            for each in self._search.items(list(near))
            if each.item and (label := present_label(each.item.label, task)) is not None
            if each.id != id and not each.awaits_audit
        ]
        (predicted,) = self._search.predictions([example])
        fields = self._effects(example, predicted) if predicted.made[0] else []
        return Explanation(prediction=predicted.values[0], similar=similar[:SIMILAR], fields=fields)

    def _group(self, members: list[Found], examples: int) -> Group:
        answers = [each.item.answer for each in members if each.item and each.item.answer]
        notes = Counter(each.note for each in answers if each.note)
        return Group(
            count=len(members),
            none_of_these=len(answers),
            notes=[note for note, _ in notes.most_common(examples)],
            ids=[each.id for each in members],
            examples=self._search.hits(members[:examples]),
        )

    def _effects(self, example: Example, predicted: Predictions) -> list[FieldEffect]:
        paths = list(_leaves(self._shown(example)))[:MOST_FIELDS]
        recent = [each for _, each in self._engine.recent(RECENT)] or [{}]
        count = min(max(TRIALS // max(len(paths), 1), 2), STAND_INS, len(recent))
        others = recent[:: len(recent) // count][:count]
        trials = [_swapped(example, other, path) for path in paths for other in others]
        if not trials:
            return []
        names = self._engine.task().classes_of(predicted.values[0])

        def support(batch: Predictions) -> Floats:
            if (shares := batch.probabilities) is None:
                return np.asarray(batch.distribution.values)
            chosen = np.isin(batch.classes, names)
            if not names:  # of several classes, none was predicted
                return np.asarray(1 - shares.max(axis=1, initial=0))
            return np.asarray(shares[:, chosen].mean(axis=1))

        tried = np.concatenate(list(map(support, self._search.predictions(trials))))
        own = support(predicted)[0]
        effects = np.nan_to_num(own - tried.reshape(len(paths), count).mean(axis=1))
        return [
            FieldEffect(field=".".join(paths[at]), effect=effects[at])
            for at in np.argsort(-np.abs(effects))[:FIELDS]
            if abs(effects[at]) > 1e-4 * abs(own)  # less is rounding
        ]


def _leaves(fields: Example, path: Path = ()) -> Iterator[Path]:
    for key, value in fields.items():
        yield from _leaves(value, (*path, key)) if isinstance(value, dict) else [(*path, key)]


def _swapped(fields: Example, other: Any, path: Path) -> Example:
    """A copy in which one field has the other example's value, or none."""
    key, *rest = path
    theirs = other.get(key) if isinstance(other, dict) else None
    return fields | {key: _swapped(fields[key], theirs, tuple(rest)) if rest else theirs}
