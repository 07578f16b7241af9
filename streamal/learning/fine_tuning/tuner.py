"""When the text encoder is fine-tuned, on which labels, and whether its weights may be kept.

Each round first logs what the one before says of the new labels. The stack weighs the tuned
encoder by this log alone.
"""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec

import numpy as np
from pydantic import BaseModel, Field

from streamal.config.learner import LearnerSettings
from streamal.errors import SettingsError, StreamalError
from streamal.learning.arrays import Floats
from streamal.learning.features.embeddings import TextEncoder
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.model_folder import QUANTISED
from streamal.learning.fine_tuning.job import Job, Train, train_in_line
from streamal.learning.models.base import Refit
from streamal.learning.models.batch.tuned import Tuned, TunedEncoder, hashes, texts_in
from streamal.learning.models.labels import Labels, join_widening
from streamal.learning.models.likelihoods import likelihood_of
from streamal.learning.models.members import TUNED
from streamal.learning.models.stack import Stack
from streamal.learning.pipeline import Pipeline
from streamal.learning.tasks import Task
from streamal.messages import Example

FEWEST_LABELS, LABELS_A_CLASS = 30, 2
GROWTH, MOST_LABELS = 0.25, 4000
"""A round is due when the labels have grown by this share. It learns from at most so many."""
FIRST_PART, BULK_SHARE = 2 / 3, 0.4
"""If more than `BULK_SHARE` of the labels are new, a round leaves some for the log to cover."""
CONTINUED_LABELS = 200
"""From so many a round goes on from the last. That halves its work, but with fewer costs points."""
FEW_LABELS, UNLABELED = 600, 400
"""A round on fewer labels of one class a row places the classes among so many unlabeled texts."""
LOGGED, TRAINED_TOKENS = 2000, 128
LEAST_AGREEMENT = 0.98
"""The cosine between a text's vector in training and in serving."""

logger = logging.getLogger(__name__)


class TuningReport(BaseModel):
    labels: int = Field(description="The labels that the tuned encoder has learned from")
    is_consulted: bool = Field(description="Whether its forecasts have earned it a say")
    is_outdated: bool = Field(description="Whether it has learned a label that is now gone")
    problem: str | None = Field(description="Why the last round failed")


class Tuner:
    """Outlives the pipelines, so that relearning costs no tuning unless a label was taken back."""

    def __init__(self, pipeline: Pipeline) -> None:
        """Without `fine_tune`, nothing is ever due."""
        self._pipeline, self._settings = pipeline, pipeline.settings
        self.tuned: Tuned | None = None
        self.is_outdated = False
        """Whether it has learned a label that is gone. It serves until it is replaced."""
        self._problem: str | None = None
        self._failed_at = 0
        if self._settings.fine_tune:
            _check(pipeline)

    def restore(self, read: Callable[[], Tuned | None]) -> None:
        """Take stored weights, if they suit the settings. A rebuild must follow."""
        settings = self._settings
        if settings.fine_tune and (tuned := read()):
            found = tuned.member.name, tuned.member.prefix, tuned.member.activation
            if found == (settings.text_encoder, settings.text_prefix, self._pipeline.task.link):
                self.tuned = tuned

    def lend(self, pipeline: Pipeline) -> None:
        """Make the weights a member of a pipeline's stack."""
        if isinstance(pipeline.model, Stack):
            pipeline.model.take_tuned(self.tuned)

    def follow(self, pipeline: Pipeline) -> None:
        """`pipeline` has learned all the labels, and serves from now on."""
        self._pipeline, tuned = pipeline, self.tuned
        self.is_outdated = bool(tuned and not pipeline.marks.issuperset(tuned.marks.tolist()))
        if self.is_outdated and not self._has_enough:
            self.tuned, self.is_outdated = None, False
        self.lend(pipeline)

    def due_round(self, train: Train) -> Refit | None:
        """The caller applies each before it asks for the next."""
        pipeline, last = self._pipeline, None if self.is_outdated else self.tuned
        if not (self._settings.fine_tune and self._has_enough):
            return None
        total = pipeline.labels
        done = 0 if self.is_outdated else max(last.labels if last else 0, self._failed_at)
        if total - done <= GROWTH * min(done, 2 * MOST_LABELS):
            return None
        assert isinstance(pipeline.model, Stack)
        data = pipeline.model.snapshot(MOST_LABELS), total, pipeline.marks.copy()
        work = partial(_next_round, self._settings, pipeline.task.copy(), last, train, *data)

        def attempt() -> Tuned | str:
            try:
                return work()
            except StreamalError as error:
                return str(error)

        return Refit(attempt, partial(self._adopt, total))

    def run(self, train: Train = train_in_line) -> None:
        """Do the rounds that are due, on the caller's thread."""
        has_run = False
        while work := self.due_round(train):
            work.run()
            work.apply()
            has_run = True
        if has_run:
            self._pipeline.refit()

    def warm(self, examples: Sequence[Example]) -> None:
        """Embed examples that are about to be scored. Any thread may call this."""
        if (tuned := self.tuned) and self._is_consulted:
            tuned.member.encoder.embed(self._pipeline.encoder.texts(examples))

    def report(self) -> TuningReport | None:
        if not self._settings.fine_tune:
            return None
        return TuningReport(
            labels=self.tuned.labels if self.tuned else 0,
            is_consulted=self._is_consulted,
            is_outdated=self.is_outdated,
            problem=self._problem,
        )

    @property
    def _is_consulted(self) -> bool:
        return isinstance(model := self._pipeline.model, Stack) and TUNED in model.consulted

    @property
    def _has_enough(self) -> bool:
        pipeline = self._pipeline
        least = max(FEWEST_LABELS, LABELS_A_CLASS * len(pipeline.task.classes))
        return pipeline.labels >= least and pipeline.encoder.layout.has_text

    def _adopt(self, total: int, outcome: Tuned | str) -> None:
        if isinstance(outcome, str):
            logger.warning("the text encoder could not be fine-tuned: %s", outcome)
            self._problem, self._failed_at = outcome, total
            self.tuned = None if self.is_outdated else self.tuned
        else:
            self.tuned, self._problem, self._failed_at = outcome, None, 0
        self.follow(self._pipeline)


def _check(pipeline: Pipeline) -> None:
    if (name := pipeline.settings.text_encoder) is None or name.endswith(QUANTISED):
        raise SettingsError(f"fine_tune needs a text_encoder, and one without {QUANTISED}")
    if not all(map(find_spec, ("torch", "sentence_transformers"))):
        raise SettingsError("fine_tune needs: pip install 'streamal[tune]'")
    if not (isinstance(pipeline.model, Stack) and pipeline.model.takes_batch_learners):
        raise SettingsError("fine_tune needs the model gp")


def _next_round(
    settings: LearnerSettings,
    task: Task,
    last: Tuned | None,
    train: Train,
    snapshot: Callable[[], tuple[Labels, FeatureMatrix]],
    total: int,
    marks: set[int],
) -> Tuned:
    assert settings.text_encoder is not None
    name, prefix, likelihood = settings.text_encoder, settings.text_prefix, likelihood_of(task)
    (labels, unlabeled), last = snapshot(), last and last.aligned(task.classes)
    keys = hashes(texts_in(labels.features))
    is_new = ~np.isin(keys, last.learned if last else [])
    if is_new.mean() > BULK_SHARE:
        is_taken = ~is_new | (np.arange(len(keys)) < FIRST_PART * len(keys))
        labels, keys, is_new = labels.where(is_taken), keys[is_taken], is_new[is_taken]
        total = int(FIRST_PART * total)
    texts, width = texts_in(labels.features), likelihood.width(len(task.classes), labels.targets)
    learned, logged = np.unique(keys), keys[:0]
    forecasts: Floats = np.empty((0, width))
    if last:
        rows = np.flatnonzero(is_new)[-LOGGED:]
        new = last.member.forecast([texts[row] for row in rows])
        learned, logged = np.union1d(learned, last.learned), np.r_[last.logged, keys[rows]]
        forecasts = join_widening([forecasts, last.forecasts, new])
    reader = last.member.encoder if last else TextEncoder(name, prefix)
    most = UNLABELED if task.link == "softmax" and len(texts) < FEW_LABELS else 0
    tokens, others = (
        [reader.ids(text, TRAINED_TOKENS) for text in each]
        for each in (texts, texts_in(unlabeled)[:most])
    )
    encoding = likelihood.outputs(labels.targets)
    start = last.member.weights if last and len(texts) >= CONTINUED_LABELS else None
    is_new |= start is None
    data = tokens, encoding.encode(labels.targets, width), labels.weights, is_new.tolist(), others
    seed = settings.seed + total
    result, (offset, factor) = train(Job(name, start, *data, task.link, seed)), encoding.unit
    head = factor * result.slopes.astype(float), offset + factor * result.offsets.astype(float)
    member = TunedEncoder(name, prefix, result.weights, *head, task.link)
    served = member.encoder.run(tokens[:1])[0]
    if served.shape != result.first_vector.shape or not (
        served @ result.first_vector > LEAST_AGREEMENT and np.isfinite(head[0]).all()
    ):
        raise StreamalError("the tuned weights give other vectors in ONNX than in PyTorch")
    known = np.array(sorted(marks), np.int64), learned, logged[-LOGGED:], forecasts[-LOGGED:]
    return Tuned(member, tuple(task.classes), total, *known)
