"""Finding examples by words or by likeness, and queueing or labelling them together."""

from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from streamal.errors import InputError
from streamal.learning.features.window import RECENT
from streamal.learning.labels.items import Item
from streamal.learning.likeness import Metric, Points, nearest
from streamal.learning.predictions import Predictions
from streamal.learning.tasks import Task
from streamal.learning.training.rebuild import encode_rows
from streamal.messages import Example, Label, LabelValue, Source, Target
from streamal.service.blinding import Blinding
from streamal.service.intake import Receipt, Refusal
from streamal.service.label_intake import Delivery
from streamal.service.mails import WithTexts
from streamal.service.replica import Replica
from streamal.storage.ledger.reports import Reports
from streamal.storage.ledger.words import words_of
from streamal.storage.log.base import Topic

COMPARED = 10_000
"""A search by likeness ranks this many of the latest items, and the recent examples."""
AT_ONCE = 250
"""So many items are read or scored at a time, as the stream waits meanwhile."""


class Wanted(BaseModel):
    q: str = Field("", max_length=1000, description="Words that an example must all have")
    like: str = Field("", max_length=10_000, description="A text, by likeness to which to rank")
    class_name: str | None = Field(None, alias="class")
    labeler: str | None = None
    source: Source | None = None
    labelled: bool | None = None
    limit: int = Field(50, ge=0, le=1000)


class Hit(WithTexts):
    id: str
    example: Example
    prediction: Target | None = Field(description="Null for an audit item that awaits a person")
    label: LabelValue | None
    labeler: str | None
    source: Source | None
    note: str | None


class Found(NamedTuple):
    """An example, which has an item only if it was asked about or labelled."""

    id: str
    example: Example
    item: Item | None

    @property
    def awaits_audit(self) -> bool:
        item = self.item
        is_audit = item is not None and item.query is not None and item.query.audit is not None
        return bool(is_audit and item and (item.label is None or item.is_machine_labelled))


def present_label(label: Any, task: Task) -> Any:
    """With its classes under the names that they have now."""
    return label if task.meaning(label) is None else task.exported(label)


class Search:
    """Over the ledger, and this replica's recent and kept examples."""

    def __init__(self, replica: Replica, reports: Reports) -> None:
        self._replica, self._engine, self._reports = replica, replica.engine, reports
        self._shown = Blinding(replica.settings).example

    def __call__(self, wanted: Wanted) -> list[Hit]:
        words, task = list(dict.fromkeys(words_of([wanted.q]))), self._engine.task()
        if wanted.q.strip() and not words:
            return []
        names = set(task.classes_of(wanted.class_name))
        limit = COMPARED if wanted.like else wanted.limit
        self._engine.index_words()
        ids = self._reports.search(
            words,
            limit,
            is_labelled=wanted.labelled,
            has_class=(lambda label: not names.isdisjoint(task.classes_of(label)))
            if wanted.class_name
            else None,
            labeler=wanted.labeler or None,
            source=wanted.source,
        )
        others = []
        if not (wanted.labelled or wanted.class_name or wanted.labeler or wanted.source):
            others = self._unlabeled(words, limit, with_kept=not wanted.like)
        # The two take turns, or a page of labelled hits would hide all that are left to label.
        turns = chain.from_iterable(zip_longest(self.items(ids), others))
        found = list({each.id: each for each in turns if each}.values())
        if wanted.like:
            found = self._by_likeness(found, wanted.like)
        return self.hits(found[: wanted.limit])

    def queue(self, ids: Sequence[str]) -> int:
        """Ask about examples, outside the budget. Gives the number that were not open already."""
        found = self.named(ids).values()
        queries = self._engine.ask([each.example for each in found], [each.id for each in found])
        self._replica.send_and_wait(Topic.QUERIES, self._replica.query_records(queries))
        return len(queries)

    def label(
        self, labels: Mapping[str, LabelValue], labeler: str | None, at: float | None = None
    ) -> Receipt:
        """Label examples that were picked by hand. `at` dates them, so that they can be retracted.

        An audit item that awaits a person is refused: answering those that a search has found, and
        not the others, would bias the quality figures.
        """
        found, placed, refused = self.named(list(labels)), [], []
        at = self._replica.clock() if at is None else at
        for index, (id, value) in enumerate(labels.items()):
            if (each := found.get(id)) is None:
                error = InputError(f"no example of {id} is held any more", "unknown_id")
            elif each.awaits_audit:
                error = InputError(f"{id} is an audit item; answer it in the queue", "forbidden")
            else:
                example = None if each.item and each.item.example else each.example
                given = {"labeler": labeler, "example": example, "labeled_at": at, "taught": True}
                placed.append((index, Label(id=id, label=value, **given)))
                continue
            refused.append(Refusal.of(index, error))
        receipt = self._replica.submit_labels(placed, Delivery(exact_ids=True))
        receipt.refused = sorted(receipt.refused + refused, key=lambda each: each.index)
        return receipt

    def items(self, ids: Sequence[str]) -> list[Found]:
        parts = (self._engine.items(ids[at : at + AT_ONCE]) for at in range(0, len(ids), AT_ONCE))
        items = chain.from_iterable(parts)
        return [Found(each.id, each.example, each) for each in items if each.example is not None]

    def recent(self) -> list[tuple[str, Example]]:
        """Newest first."""
        rows = [(id, each) for id, each in self._engine.recent(RECENT)[::-1] if id]
        redact, gone = self._engine.encoder.redact, self._engine.forgotten_until(list(dict(rows)))
        return [(id, redact(each)) for id, each in rows if id not in gone]

    def unlabeled(self, rows: Sequence[tuple[str, Example]]) -> list[Found]:
        """Those of the rows that have no label."""
        pairs = zip(rows, self._engine.items_of(rows), strict=True)
        found = (Found(item.id if item else id, example, item) for (id, example), item in pairs)
        return [each for each in found if each.item is None or each.item.label is None]

    def predictions(self, examples: Sequence[Example]) -> list[Predictions]:
        parts = (examples[at : at + AT_ONCE] for at in range(0, len(examples), AT_ONCE))
        return [self._engine.predict(part, [None] * len(part)) for part in parts]

    def hits(self, found: Sequence[Found]) -> list[Hit]:
        batches, hits = self.predictions([each.example for each in found]), []
        values = chain.from_iterable(batch.values for batch in batches)
        task = self._engine.task()
        for each, value in zip(found, values, strict=True):
            answer = each.item.answer if each.item and not each.awaits_audit else None
            given = {name: getattr(answer, name, None) for name in _OF_AN_ANSWER}
            given["label"] = present_label(given["label"], task)
            example, prediction = self._shown(each.example), None if each.awaits_audit else value
            hits.append(Hit(id=each.id, example=example, prediction=prediction, **given))
        return hits

    def _unlabeled(self, words: list[str], limit: int, *, with_kept: bool) -> list[Found]:
        needed, kept = set(words), self._replica.kept
        rows = [row for row in self.recent() if needed.issubset(words_of(self._shown(row[1])))]
        if kept and with_kept:
            rows += self._remembered(kept.with_words(words, 2 * limit))
        found: list[Found] = []
        for at in range(0, len(rows := list(dict(rows).items())), AT_ONCE):
            found += self.unlabeled(rows[at : at + AT_ONCE]) if len(found) < limit else []
        return found

    def _remembered(self, kept: Sequence[tuple[str, float, Example]]) -> list[tuple[str, Example]]:
        """A forgotten example leaves the kept ones a moment later than the rest."""
        until = self._engine.forgotten_until([id for id, *_ in kept])
        return [(id, example) for id, at, example in kept if at > until.get(id, -np.inf)]

    def named(self, ids: Sequence[str]) -> dict[str, Found]:
        kept = self._remembered(self._replica.kept.find(ids)) if self._replica.kept else []
        held = dict(kept) | dict(self.recent()[::-1])
        found = {id: Found(id, held[id], None) for id in ids if id in held}
        return found | {each.id: each for each in self.items(ids)}

    def _by_likeness(self, found: list[Found], text: str) -> list[Found]:
        encoder, fields = self._engine.encoder, self._engine.text_fields()
        if not (asked := self._shown(dict.fromkeys(fields, text))):
            raise InputError("a search by likeness needs a text field that is not hidden")
        rows = [(each.id, self._shown(each.example)) for each in found]
        stored = self._engine.embeddings([id for id, _ in rows])
        features, _ = encode_rows(encoder, [(None, asked), *rows], stored)
        metric = Metric.fit(features, text_share=1)
        point = Points.of(metric(features.take(slice(1))))
        _, squares = nearest(metric(features), [point], 1)
        return [found[at] for at in np.argsort(squares[1:, 0], kind="stable")]


_OF_AN_ANSWER = ("label", "labeler", "source", "note")
