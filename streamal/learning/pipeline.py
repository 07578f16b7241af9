"""The fitted object: an encoder, a task and a model, with a version."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.errors import InputError
from streamal.learning.arrays import Floats
from streamal.learning.cutoffs import Cutoffs
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.encoder import Encoder
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.labels.answers import Answer
from streamal.learning.labels.items import Item
from streamal.learning.models.acquisition import AcquisitionInput, Capability
from streamal.learning.models.batch.tuned import hashes
from streamal.learning.models.factory import build_model
from streamal.learning.models.labels import Labels
from streamal.learning.models.likelihoods import likelihood_of
from streamal.learning.models.sampling import Clock
from streamal.learning.models.state import to_state
from streamal.learning.novelty import NoveltyTrainer
from streamal.learning.predictions import Predictions, sound_rows
from streamal.learning.saved_model import SavedModel
from streamal.learning.strategies.base import Strategy
from streamal.learning.tasks import build_task
from streamal.learning.version import Learned, ModelVersion
from streamal.messages import Example

EXAMINED_AT_ONCE = 512
ONE_CLASS_LABELS = 6
"""Until so many, a table's odd rows are the best guess at a second class. Odd texts are not."""


class Pipeline:
    """Only ever learns. To take a label back, or to read the fields another way, build another."""

    def __init__(self, settings: LearnerSettings, encoder: Encoder, estimator: Any = None) -> None:
        self.settings = settings
        self.task = build_task(settings)
        self.model = build_model(settings.for_model(), self.task, encoder.flatten, estimator)
        self._encoder = encoder
        self.model.follow(encoder)
        self.cutoffs = Cutoffs(settings)
        """Whoever drives the pipeline shows it the stream's predictions and the audit items."""
        self.novelty = NoveltyTrainer(settings.seed, settings.prior_field)
        self.clock = Clock(settings.query_ttl)
        self.machine_weights: Mapping[str | None, float] = {}
        """By labeler. Whoever fits the pipeline adds to it, and changes no weight that is there."""
        self.labels = 0
        self.marks: set[int] = set()
        """With `fine_tune`: a hash for each answer that an encoder may have learned."""
        self.set_aside = 0
        """Labels that the model failed on, or that the classes as now set do not allow."""
        self._version, self._learned = ModelVersion(settings.for_model(), estimator), Learned()

    @property
    def encoder(self) -> Encoder:
        """May be replaced by a later one of the same revision, which only adds columns."""
        return self._encoder

    @encoder.setter
    def encoder(self, encoder: Encoder) -> None:
        if encoder is not self._encoder:
            self._encoder = encoder
            self.model.follow(encoder)

    @property
    def version(self) -> int:
        return int(self._version)

    def fit(
        self,
        items: Sequence[Item],
        features: FeatureMatrix,
        unlabeled: FeatureMatrix | None = None,
        now: float = np.inf,
        counted: Container[str] = (),
    ) -> None:
        """Learn from more labelled items, whose rows are `features`, and from `unlabeled` rows.

        The clock has already `counted` some ids. Slow work is left to `refit`.
        """
        if unlabeled is not None and len(unlabeled):
            self.model.observe(unlabeled)
            self.novelty.observe(unlabeled)
        rows, targets, weights = [], [], []
        for row, item in enumerate(items):
            assert item.answer is not None
            assert item.answer.label is not None
            if weight := self.weight_of(item.answer):
                try:
                    targets.append(self.task.encode(item.answer.label))
                except InputError:
                    self.set_aside += 1
                    continue
                self._version.add(self._mark(item))
                self._learned.add(item)
                rows.append(row)
                weights.append(weight)
        if not rows:
            return
        if len(rows) < len(items):
            items, features = [items[row] for row in rows], features.take(np.array(rows))
        by_machine = [item.is_machine_labelled for item in items]
        labels = Labels.of(features, _table(targets), weights=weights, is_machine=by_machine)
        labels = self.clock.timed(labels, items, [item.id not in counted for item in items], now)
        if features.texts is not None:
            labels = replace(labels, lots=self._note_marks(items, features.texts))
        failed = self.model.learn(labels)
        columns = likelihood_of(self.task).columns(labels.targets, len(self.task.classes))
        self.novelty.learn([item.id for item in items], features, columns)
        self.labels += len(rows) - failed
        self.set_aside += failed

    def _note_marks(self, items: Sequence[Item], texts: Sequence[str]) -> Floats:
        """Gives lots that survive relearning, so that backtests hold back what tuning did.

        A machine's answer that a person overrides is learned on top of, and so keeps its mark.
        """
        rows = [(item.id, text) for item, text in zip(items, texts, strict=True)]
        answers = (
            (row, self.task.meaning(each.label))
            for row, item in zip(rows, items, strict=True)
            for each in item.answers
            if each is item.answer or each.source == "machine"
        )
        self.marks.update(hashes(answers).tolist())
        return np.asarray(hashes((self.settings.seed, row) for row in rows) / 2**64 + 0.5)

    def weight_of(self, answer: Answer) -> float:
        """How far an answer is trusted, against a person's."""
        if answer.source != "machine":
            return 1.0
        confidence = 1.0 if answer.confidence is None else answer.confidence
        return self.machine_weights.get(answer.labeler, 0) * confidence

    def discount(self, item: Item) -> None:
        """Take a label out of the count and the version. The model still holds it."""
        is_learned = item.answer is not None and self.weight_of(item.answer)
        if is_learned and self.task.meaning(item.label) is not None:
            self._version.remove(self._mark(item))
            self.labels = max(self.labels - 1, 0)

    def _mark(self, item: Item) -> object:
        """All that tells one label from another."""
        origin = item.id, item.answer and item.answer.source
        return origin, item.example, self.task.meaning(item.label)

    def refit(self) -> None:
        self.model.refit()

    def predict(
        self, features: FeatureMatrix, ids: Sequence[str | None] | None = None
    ) -> Predictions:
        return self.predictions(self.model.predict(features, self.clock.now), features, ids)

    def predictions(
        self,
        distribution: PredictiveDistribution,
        features: FeatureMatrix,
        ids: Sequence[str | None] | None = None,
    ) -> Predictions:
        rule, has_labels = self.cutoffs.rule, self.labels > 0
        tempered, novelty = self.novelty.current.temper(distribution, features)
        return Predictions(
            tempered,
            self.task,
            ids,
            self.version,
            has_labels=has_labels,
            rule=rule,
            novelty=novelty,
            untempered=distribution,
        )

    def saved(self) -> SavedModel:
        """The model as it is now. Raises StreamalError if it is not one of the built-in ones."""
        model = to_state(self.model.predictor(self.clock.now))
        facts = self.version, self.labels, self.cutoffs.rule, self.cutoffs.audits
        fitted = self.settings, self.encoder, self.task, model
        return SavedModel(*fitted, *facts, self.novelty.current, self._learned.bits())

    # What a label would be worth

    @property
    def _seeks_class(self) -> bool:
        novelty = self.novelty.current
        if not self.task.classes or np.count_nonzero(novelty.labels) != 1:
            return False
        is_due = self.labels >= ONE_CLASS_LABELS or novelty.tempers_text
        return is_due and self.settings.prior_field is None

    def screen(
        self,
        strategy: Strategy,
        distribution: PredictiveDistribution,
        examples: Sequence[Example] = (),
    ) -> Floats:
        """Give each row's cheap score. A row that the model failed on comes last."""
        is_sound = sound_rows(distribution)
        rows = AcquisitionInput(
            len(is_sound), distribution, costs=self.task.costs, examples=examples
        )
        rows.seeks_class = self._seeks_class
        with np.errstate(invalid="ignore"):
            scores = (strategy.screen or strategy.score)(rows)
        return np.where(is_sound & np.isfinite(scores), scores, -np.inf)

    def screen_examples(self, strategy: Strategy, examples: Sequence[Example]) -> Floats:
        features = self.encoder.encode(examples)
        return self.screen(strategy, self.model.predict(features, self.clock.now), examples)

    def examine(
        self, candidates: FeatureMatrix, pending: FeatureMatrix, needs: frozenset[Capability]
    ) -> AcquisitionInput:
        """`pending` rows count as answered."""
        examined = self.model.examine(candidates, pending, self.clock.now, needs)
        examined.costs, examined.examples = self.task.costs, candidates.examples
        examined.seeks_class = self._seeks_class
        return examined

    def score(
        self, strategy: Strategy, examples: Sequence[Example], pending: Sequence[Example] = ()
    ) -> Floats:
        """Give each example's full score, as if it were the only one to be asked."""
        encode, waiting = self.encoder.encode, self.encoder.encode(pending)
        parts = (
            examples[at : at + EXAMINED_AT_ONCE] for at in range(0, len(examples), EXAMINED_AT_ONCE)
        )
        scores = [
            strategy.score(self.examine(encode(part), waiting, strategy.needs)) for part in parts
        ]
        return np.asarray(np.nan_to_num(np.concatenate(scores), nan=0, posinf=0, neginf=0))


def _table(targets: Sequence[Sequence[float]]) -> Floats:
    width = max(1, *map(len, targets))
    return np.array([[*each, *[-1] * (width - len(each))] for each in targets], float)
