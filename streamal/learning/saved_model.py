"""A model as it was at one moment. It predicts, and learns nothing."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamal.config.fields import FieldSettings
from streamal.config.learner import LearnerSettings
from streamal.errors import InputError, StreamalError
from streamal.learning import model_file
from streamal.learning.arrays import Bools, Floats, State
from streamal.learning.decision_rule import DecisionRule
from streamal.learning.features.encoder import Encoder
from streamal.learning.frames import Examples, as_examples, as_ids
from streamal.learning.models.factory import load_predictor
from streamal.learning.novelty import Novelty
from streamal.learning.predictions import Predictions
from streamal.learning.tasks import Task, build_task
from streamal.learning.threads import one_thread

_SAVED_SETTINGS = {*FieldSettings.model_fields, "task"}


class SavedModel:
    def __init__(
        self,
        settings: LearnerSettings,
        encoder: Encoder,
        task: Task,
        model: State,
        version: int,
        labels: int,
        rule: DecisionRule,
        audits: Floats,
        novelty: Novelty | None,
        learned: Bools | None,
    ) -> None:
        """`audits` are the grades that the `rule` rests on. A pinned model goes on from them."""
        self.rule, self.audits, self._novelty = rule, audits, novelty
        self.learned = learned
        """The bits that `is_learned` reads. A file of format 1 has none."""
        self.settings, self.task, self.version, self.labels = settings, task.copy(), version, labels
        self._encoder, self._model = encoder, model
        self._predictor = load_predictor(model, self.task)

    @one_thread
    def predict(self, examples: Examples, ids: Iterable[Any] | None = None) -> Predictions:
        """Predict dicts, one dict or a data frame, as the learner did when it was saved."""
        rows = as_examples(examples)
        features, novelty = self._encoder.encode(rows), None
        distribution = self._predictor.predict(features)
        if self._novelty:
            distribution, novelty = self._novelty.temper(distribution, features)
        ids = self._encoder.ids(rows) if ids is None else as_ids(ids, len(rows))
        rule, has_labels = self.rule, self.labels > 0
        return Predictions(
            distribution,
            self.task,
            ids,
            self.version,
            has_labels=has_labels,
            rule=rule,
            novelty=novelty,
        )

    @property
    def fields(self) -> list[str]:
        """The names of the fields that it reads."""
        state, prior = self._encoder.export(), self.settings.prior_field
        encoded = [field for field, _ in state["encoded"]]
        return [*_leaves(state["layout"]["fields"]), *encoded, *([prior] if prior else [])]

    def to_bytes(self) -> bytes:
        classes, costs = self.task.classes, self.task.costs
        settings = self.settings.model_dump(
            mode="json", include=_SAVED_SETTINGS, exclude_defaults=True
        )
        settings["classes"] = classes
        settings["costs"] = {} if costs is None else dict(zip(classes, costs, strict=True))
        if self._model.get("priors"):  # the user's own model may still give a class's earlier name
            renamed = {old: self.task.meaning(old) for old in self.settings.class_aliases}
            settings["class_aliases"] = {old: new for old, new in renamed.items() if new in classes}
        facts = {"version": self.version, "labels": self.labels, "settings": settings}
        facts |= {"rule": self.rule.model_dump(), "audits": self.audits}
        facts |= {"novelty": self._novelty.export()} if self._novelty else {}
        facts |= {} if self.learned is None else {"learned": np.packbits(self.learned)}
        fitted = {"encoder": self._encoder.export(), "model": self._model}
        return model_file.pack(facts | fitted)

    @classmethod
    def from_bytes(cls, data: bytes, field_encoders: Mapping[str, str] | None = None) -> Self:
        """Raises StreamalError, with one line that says what is wrong."""
        try:
            state = model_file.unpack(data)
            settings = LearnerSettings(**state["settings"])
            encoder = Encoder.restore(settings, state["encoder"], field_encoders)
            rule = DecisionRule(**state.get("rule", {}))  # in format 1, the costs decide
            audits = np.array(state.get("audits", ()), float)
            novelty = Novelty.restore(state["novelty"]) if "novelty" in state else None
            learned = np.unpackbits(state["learned"]) > 0 if "learned" in state else None
            facts = int(state["version"]), int(state["labels"]), rule, audits, novelty, learned
            fitted = state["model"]
            if "priors" in state:  # format 1 kept them beside the model
                fitted = {"kind": "stack", "learners": fitted, "priors": state["priors"]}
            model = cls(settings, encoder, build_task(settings), fitted, *facts)
            model.predict({}).as_dicts()  # parts that do not fit each other show now
        except StreamalError:
            raise
        except Exception as error:  # whatever its reader raises, a file's damage is the cause
            reason = str(error).partition("\n")[0] or type(error).__name__
            raise InputError(f"it is damaged ({reason})") from None
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        write_model(Path(path), self.to_bytes())


def _leaves(fields: list[State]) -> Iterator[str]:
    for field in fields:
        yield from _leaves(members) if (members := field.get("members")) else [field["name"]]


def write_model(path: Path, data: bytes) -> None:
    """Whoever reads the path meanwhile gets the earlier file or this one, and never a part."""
    draft = path.parent / f".{path.name}.{os.getpid()}"
    try:
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise StreamalError(f"cannot write the model to {path}: {error.strerror}") from None


def load(
    path: str | os.PathLike[str], field_encoders: Mapping[str, str] | None = None
) -> SavedModel:
    """Open a file that `streamal save` or `ActiveLearner.save` wrote.

    A file never imports code, so a model that was made with `field_encoders` needs them here too.
    """
    try:
        return SavedModel.from_bytes(Path(path).read_bytes(), field_encoders)
    except (OSError, StreamalError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"cannot load the model {path}: {reason}") from None
