"""Replaying labelled rows through a cascade, with a machine's recorded answers."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from streamal.config.budget import Share
from streamal.config.settings import Settings
from streamal.errors import InputError
from streamal.learning.evaluation.simulation import NO_LIMIT, Scorecard, Simulation
from streamal.learning.labels.answers import CALLED
from streamal.learning.labels.cases import Case
from streamal.learning.predictions import Predictions
from streamal.learning.selection.cascade import Cascade
from streamal.messages import Example, Label, Query, Target


class CascadeSimulation(Simulation):
    """Each row's first decision is graded. The machine's answers take as long as people's.

    The `column` is never a feature. A cell that names no label is a call that gave none.
    """

    def __init__(self, settings: Settings, delay: int, column: str, **overrides: Any) -> None:
        super().__init__(settings, delay, **overrides)
        self._column, self._cells, self._has_column = column, list[Any](), False
        self._cases: dict[str, Case] = {}
        is_limited = "decision_timeout" in settings.model_fields_set
        self._timeout = settings.decision_timeout if is_limited else NO_LIMIT
        self._cascade = Cascade(
            self.learner.settings, self._find, settings.llm_budget, self._timeout
        )
        self._cascade.room = NO_LIMIT
        self.learner.decide_by(self._cascade)
        assert isinstance(settings.llm_budget, Share)
        self._rows_a_label = math.ceil(1 / (1 / self._rows_a_label + settings.llm_budget.share))
        self._decided, self._by_model = Scorecard(settings), Scorecard(settings)
        self._counts: Counter[str] = Counter()

    def decisions(self) -> dict[str, Any]:
        """Call once, after the last row. It waits for the answers that are still on their way."""
        if not self._has_column:
            raise InputError(f"there is no column {self._column!r} with a machine's answers")
        while self._due:
            self._now, arrived = self._due[-1][0], [label for _, label in self._due]
            self._due.clear()
            self.learner.learn(arrived)
            self._settle()
        self._now += math.ceil(self._timeout)
        self._settle()
        figures, (_, _, graded, scores) = self._decided.summary(), self._by_model.total
        deciders = ("model", "machine", "person", "fallback")
        return {name: value for name, value in figures.items() if name != "labels"} | {
            "shares": {name: self._counts[name] / figures["rows"] for name in deciders},
            "calls": self._counts["calls"],
            f"model_{self._decided.measure.name}": scores / graded if graded else None,
        }

    def _deliver(self) -> int:
        size = super()._deliver()
        self._settle()
        return size

    def _step(self, rows: Sequence[Example]) -> Predictions:
        self._has_column |= any(self._column in row for row in rows)
        examples = [dict(row) for row in rows]
        self._cells += [example.pop(self._column, None) for example in examples]
        predictions = super()._step(examples)
        self._publish()
        return predictions

    def _ask_people(self, queries: Sequence[Query]) -> list[Target | None]:
        return super()._ask_people(queries if self.learner.settings.has_labelers else [])

    def _settle(self) -> None:
        if self._cascade.is_due(self._now):
            self.scorecard.add([], [], self._ask_people(self.learner.idle()))
            self._publish()

    def _publish(self) -> None:
        routed = self._cascade.take()
        self._cases |= {case.id: case for case in routed.cases}
        self._cascade.follow(routed.cases)
        self._counts["calls"] += len(routed.calls)
        for id, example, seen_at, _ in routed.calls:
            if (label := self._answer(self._cells[int(id)])) is None:
                self._cascade.give_up([id])
            else:
                answer = Label(
                    id=id,
                    label=label,
                    example=example,
                    seen_at=seen_at,
                    source="machine",
                    labeler=CALLED,
                )
                self._due.append((self._now + self._delay, answer))
        first = [each for each in routed.decisions if not each["correction"]]
        self._counts.update(each["decided_by"] for each in first)
        own = [each for each in first if each["decided_by"] == "model"]
        for scorecard, decisions in ((self._decided, first), (self._by_model, own)):
            truths = [self._truths[int(each["id"])] for each in decisions]
            scorecard.add([each["label"] for each in decisions], truths, [])

    def _answer(self, cell: Any) -> Any:
        return None if cell == "" else self.learner.task.meaning(cell)

    def _find(self, ids: Sequence[str]) -> dict[str, Case]:
        return {id: self._cases[id] for id in ids if id in self._cases}
