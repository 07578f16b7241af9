"""Any River classifier or regressor, as a model for the core."""

import logging
import math
import re
from collections import deque
from collections.abc import Callable, Mapping
from functools import cache
from importlib.util import find_spec
from typing import Any

import narwhals.stable.v2 as narwhals
import numpy as np
from river.base import Classifier

from streamal.errors import SettingsError
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.reservoir import Reservoir
from streamal.learning.features.scaling import Scaler
from streamal.learning.models.acquisition import AcquisitionInput, Capability
from streamal.learning.models.base import Model, Predictor
from streamal.learning.models.labels import Labels
from streamal.learning.models.likelihoods import likelihood_of
from streamal.learning.tasks import Task
from streamal.messages import Example

log = logging.getLogger(__name__)

REFERENCE_ROWS = 256
RESIDUALS = 200
"""A regressor's interval comes from this many errors on labels that it had not yet learned."""
LEAST_FOR_A_FRAME = 16

Row = dict[str, Any]


class RiverModel(Model):
    """Feeds the estimator scaled numbers or, given `flatten`, the fields as they are.

    Whatever the estimator raises or returns for one row costs that row only.
    """

    def __init__(
        self, estimator: Any, task: Task, flatten: Callable[[Example], Row] | None = None
    ) -> None:
        self.offers = likelihood_of(task).capabilities | {Capability.GEOMETRY}
        self._predicts_values = not likelihood_of(task).has_classes
        method = "predict_one" if self._predicts_values else "predict_proba_one"
        if not (hasattr(estimator, "learn_one") and hasattr(estimator, method)) or (
            self._predicts_values and isinstance(_last_step(estimator), Classifier)
        ):
            kind = "regressor" if self._predicts_values else "classifier"
            raise SettingsError(f"model {type(estimator).__name__} is not a River {kind}")
        self._estimator, self._task, self._flatten = estimator, task, flatten
        self._is_binary = _is_binary(_last_step(estimator))
        if self._is_binary and len(task.classes) > 2:
            raise SettingsError(
                f"model {type(_last_step(estimator)).__name__} handles two classes, "
                f"and {len(task.classes)} are declared"
            )
        self._takes_frames = hasattr(_last_step(estimator), "predict_proba_many")
        self._scaler, self._rng = Scaler(), np.random.default_rng(0)
        self._references = Reservoir(REFERENCE_ROWS, np.random.default_rng(0))
        self._residuals: deque[float] = deque(maxlen=RESIDUALS)
        self._indexes: dict[Any, int] = {}
        self._is_trained = self._has_warned = False

    def observe(self, features: FeatureMatrix) -> None:
        self._scaler.observe(features)
        self._references.fade(math.exp(-len(features) / Scaler.HORIZON))
        self._references.add(features)

    def learn(self, labels: Labels) -> int:
        # Few estimators take a weight, so a label that counts for less is learned less often.
        labels, failed = labels.where(self._rng.random(len(labels)) < labels.weights), 0
        for row, (target,) in zip(
            self._rows(labels.features), labels.targets.tolist(), strict=True
        ):
            try:
                self._learn_one(row, target)
            except Exception as error:
                self._warn(error)
                failed += 1
        return failed

    def predictor(self, time: float) -> Predictor:
        return _Live(self, type(self._estimator).__name__)

    def predict(self, features: FeatureMatrix, time: float) -> PredictiveDistribution:
        if self._predicts_values:
            values = np.array([self._value(row) for row in self._rows(features)])
            spread = np.quantile(self._residuals, 0.95) if self._residuals else 0.0
            return PredictiveDistribution(values=values, spread=np.full(len(values), spread))
        rows = self._rows(features)
        answers = self._answers_at_once(rows) or [self._answer(row) for row in rows]
        shares = np.zeros((len(rows), len(self._task.classes)))
        for row, answer in enumerate(answers):
            if answer:
                shares[row, list(answer)] = list(answer.values())
            else:
                shares[row] = math.nan if answer is None else 1
        with np.errstate(invalid="ignore", divide="ignore"):
            shares = np.where(shares >= 0, shares, np.nan) / shares.sum(axis=1, keepdims=True)
        return PredictiveDistribution(probabilities=shares)

    def examine(
        self,
        candidates: FeatureMatrix,
        pending: FeatureMatrix,
        time: float,
        needs: frozenset[Capability],
    ) -> AcquisitionInput:
        batch = AcquisitionInput(len(candidates), self.predict(candidates, time))
        if Capability.GEOMETRY in needs:
            both = FeatureMatrix.join([candidates, self._references.rows])
            points = self._scaler.dense(both)[1]
            batch.points, batch.reference_points = np.split(points, [len(candidates)])
        return batch

    def _rows(self, features: FeatureMatrix) -> list[Row]:
        if self._flatten is not None:
            return [self._flatten(example) for example in features.examples]
        names, matrix = self._scaler.dense(features)
        return [dict(zip(names, row, strict=True)) for row in matrix.tolist()]

    def _learn_one(self, row: Row, target: float) -> None:
        label: object = target
        if self._predicts_values:
            if self._is_trained and math.isfinite(residual := abs(self._value(row) - target)):
                self._residuals.append(residual)
        elif not self._is_binary:
            label = self._task.classes[int(target)]
        elif target < 2:
            label = bool(target)
        else:
            raise ValueError("the model handles two classes, and this label is of a third")
        self._estimator.learn_one(row, label)
        self._is_trained = True

    def _value(self, row: Row) -> float:
        try:
            return float(self._estimator.predict_one(row))
        except Exception as error:
            if not self._is_trained:
                return 0.0
            self._warn(error)
            return math.nan

    def _answer(self, row: Row) -> dict[int, float] | None:
        """Give shares by class index: none if the estimator has no opinion, None if it fails."""
        try:
            return self._by_index(self._shares(row))
        except Exception as error:
            if not self._is_trained:
                return {}
            self._warn(error)
            return None

    def _shares(self, row: Row) -> Mapping[Any, float]:
        try:
            shares: Mapping[Any, float] = self._estimator.predict_proba_one(row)
        except NotImplementedError:  # it names a class, and gives no probabilities
            label = self._estimator.predict_one(row)
            return {} if label is None else {label: 1.0}
        return shares

    def _answers_at_once(self, rows: list[Row]) -> list[dict[int, float] | None]:
        """Score the batch in one call. Giving nothing sends it row by row, to find a bad row."""
        if not (self._takes_frames and self._is_trained) or len(rows) < LEAST_FOR_A_FRAME:
            return []
        if any(row.keys() != rows[0].keys() for row in rows):  # a frame would fill gaps with NaN
            return []
        try:
            columns = {name: [row[name] for row in rows] for name in rows[0]}
            frame = narwhals.from_dict(columns, backend=_frame_library()).to_native()
            answers = narwhals.from_native(
                self._estimator.predict_proba_many(frame), eager_only=True
            )
            return [self._by_index(answer) for answer in answers.rows(named=True)]
        except Exception:
            self._takes_frames = False
            return []

    def _by_index(self, answer: Mapping[Any, float]) -> dict[int, float] | None:
        shares = {}
        for label, share in answer.items():
            if not math.isfinite(share):
                return None
            if self._is_binary:
                index = ("False", "True").index(str(label))
            else:
                index = self._indexes.get(label, -1)
                if index < 0:  # an estimator that came trained knows classes that we do not
                    index = self._indexes[label] = int(self._task.encode(label)[0])
            if index < len(self._task.classes):
                shares[index] = float(share)
        return shares

    def _warn(self, error: Exception) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning("the model failed on a row, which is set aside and counted: %r", error)


class _Live(Predictor):
    """An estimator cannot be copied for every prediction, so this one goes on learning."""

    def __init__(self, model: RiverModel, name: str) -> None:
        self._model, self._name = model, name

    def __str__(self) -> str:
        return self._name

    def predict(self, features: FeatureMatrix) -> PredictiveDistribution:
        return self._model.predict(features, 0)


@cache
def _frame_library() -> Any:
    """Any library of data frames that is installed. With none, rows are scored one by one."""
    return next(filter(find_spec, ("polars", "pyarrow", "pandas")), None)


def _last_step(estimator: Any) -> Any:
    return getattr(estimator, "_last_step", estimator)


def _is_binary(estimator: Any) -> bool:
    """Whether it wants False and True. Users' own classes often forget to say that they don't."""
    modules = [kind.__module__ for kind in type(estimator).__mro__]
    is_rivers = any(re.match(r"river\.(?!base)", name) for name in modules)
    return is_rivers and isinstance(estimator, Classifier) and not estimator._multiclass
