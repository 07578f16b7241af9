"""The default learner as River estimators."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from narwhals.stable.v2.typing import IntoDataFrame, IntoSeries
from river import base
from river.base.typing import ClfTarget
from river.utils import dataframe

from streamal.errors import InputError
from streamal.learning.arrays import Floats
from streamal.learning.distribution import PredictiveDistribution
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.values import stable_hash
from streamal.learning.models.labels import Choice, Labels
from streamal.learning.models.likelihoods import Likelihood
from streamal.learning.models.stack import Stack
from streamal.learning.tasks.regression import MAX_TARGET
from streamal.learning.threads import one_thread

MAX_FEATURES = 2000
"""Of numbers, and of categories. Features that first appear after that are ignored."""
BULK = 200
"""So many rows at once are fitted together."""
_CHUNK = 2000

Row = Mapping[Any, Any]


class _Columns:
    """Reads River's dictionaries: a string is a category, and an absent value is missing."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._categories: dict[Hashable, int] = {}

    def extend(self, rows: Iterable[Row]) -> None:
        for row in rows:
            new = row.keys() - self._numbers.keys() - self._categories.keys()
            for name in sorted(new, key=repr):
                columns = self._categories if isinstance(row[name], str) else self._numbers
                if not _is_missing(row[name]) and len(columns) < MAX_FEATURES:
                    columns[name] = len(columns)

    def read(self, rows: Sequence[Row]) -> FeatureMatrix:
        numbers = np.full((len(rows), len(self._numbers)), math.nan)
        categories = np.zeros((len(rows), len(self._categories)), np.int64)
        for place, row in enumerate(rows):
            for name, value in row.items():
                if name in self._numbers:
                    is_number = not (_is_missing(value) or isinstance(value, str))
                    numbers[place, self._numbers[name]] = value if is_number else math.nan
                elif name in self._categories and not _is_missing(value):
                    categories[place, self._categories[name]] = stable_hash(str(value))
        return FeatureMatrix.of(numbers, categories)


def _is_missing(value: Any) -> bool:
    if isinstance(value, Real | Decimal | np.bool_):
        return not abs(float(value)) < math.inf
    return not isinstance(value, str)


def _dicts(frame: IntoDataFrame) -> list[dict[str, Any]]:
    return dataframe.into_frame(frame).rows(named=True)


class _GPEstimator(base.Estimator):
    _likelihood: ClassVar[Likelihood]

    def __init__(self, seed: int | None = None) -> None:
        self.seed = seed
        # In double precision a row gets the same answer alone as in a batch.
        self._model = Stack(self._likelihood, seed or 0, {}, precise=True)
        self._columns = _Columns()
        self._labels = 0
        self._classes: dict[ClfTarget, int] = {}

    @property
    def has_learned(self) -> bool:
        return self._labels > 0

    def observe_one(self, x: Row) -> None:
        """See an unlabeled row. Such rows shape the scaling and the neighbour graph."""
        self._observe([x])

    def observe_many(self, X: IntoDataFrame) -> None:
        """See unlabeled rows."""
        self._observe(_dicts(X))

    def learn_one(self, x: Row, y: Any) -> None:
        self._learn([x], [self._target(y)])
        self._model.refit()

    def learn_many(self, X: IntoDataFrame, y: IntoSeries) -> None:
        """Under 200 rows, this equals `learn_one` on each. More are fitted together, far faster."""
        rows, labels = _dicts(X), dataframe.into_series(y).to_list()
        if len(rows) != len(labels):
            raise InputError(f"X has {len(rows)} rows, but y has {len(labels)}")
        targets = [self._target(label) for label in labels]
        size = 1 if len(rows) < BULK else _CHUNK
        for at in range(0, len(rows), size):
            self._learn(rows[at : at + size], targets[at : at + size])
            if size == 1 or at + size >= len(rows):
                self._model.refit()

    def _target(self, label: Any) -> float:
        if not isinstance(self, base.Regressor):
            return self._classes.setdefault(label, len(self._classes))
        if not abs(float(label)) <= MAX_TARGET:
            raise InputError(f"{label!r} is not a number within ±{MAX_TARGET:g}")
        return float(label)

    def _observe(self, rows: Sequence[Row]) -> None:
        self._columns.extend(rows)
        self._model.observe(self._columns.read(rows))
        self._model.refit(urgent=True)

    @one_thread
    def _learn(self, rows: Sequence[Row], targets: Sequence[float]) -> None:
        self._columns.extend(rows)
        ticks = self._labels + np.arange(1.0, len(rows) + 1)
        self._labels += len(rows)
        features, values = self._columns.read(rows), np.array(targets, float)[:, None]
        # River's labels are the stream itself, and none is picked.
        self._model.learn(Labels.of(features, values, times=ticks, choices=Choice.DRAWN))

    @one_thread
    def _distribution(self, rows: Sequence[Row]) -> PredictiveDistribution:
        return self._model.predict(self._columns.read(rows), self._labels)


class GPClassifier(_GPEstimator, base.Classifier):
    """An incremental Gaussian-process classifier that needs no scaling and no tuning.

    It fits its own kernel, follows drift, and takes new features and classes at any time. Memory
    and the cost of a label are bounded.

    Parameters
    ----------
    seed
        Seeds the choice of the rows that are kept.

    Examples
    --------
    >>> model = GPClassifier()
    >>> for x in range(20):
    ...     model.learn_one({"x": x % 10}, "high" if x % 10 > 4 else "low")
    >>> model.predict_one({"x": 8})
    'high'
    """

    _likelihood = Likelihood("softmax")

    @property
    def _multiclass(self) -> bool:
        return True

    def predict_proba_one(self, x: Row, **kwargs: Any) -> dict[ClfTarget, float]:
        return dict(zip(self._classes, self._probabilities([x])[0].tolist(), strict=True))

    def predict_proba_many(self, X: IntoDataFrame) -> IntoDataFrame:
        columns = dict(zip(self._classes, self._probabilities(_dicts(X)).T, strict=True))
        return dataframe.to_native_frame(columns, like=dataframe.into_frame(X))

    def predict_many(self, X: IntoDataFrame) -> IntoSeries:
        names, shares = list(self._classes), self._probabilities(_dicts(X))
        values = [names[int(row.argmax())] if names else None for row in shares]
        return dataframe.to_native_series(values, name=None, like=dataframe.into_frame(X))

    def _probabilities(self, rows: Sequence[Row]) -> Floats:
        shares = self._distribution(rows).probabilities
        assert shares is not None
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))  # as River expects


class GPRegressor(_GPEstimator, base.Regressor):
    """An incremental Gaussian-process regressor, on the same posterior as `GPClassifier`.

    Parameters
    ----------
    seed
        Seeds the choice of the rows that are kept.

    Examples
    --------
    >>> model = GPRegressor()
    >>> for x in range(20):
    ...     model.learn_one({"x": x % 10}, 2.0 * (x % 10))
    >>> round(model.predict_one({"x": 4.5}))
    9
    """

    _likelihood = Likelihood("identity")

    def predict_one(self, x: Row) -> float:
        return float(self._values([x])[0][0])

    def predict_interval_one(self, x: Row) -> tuple[float, float]:
        """The interval that holds the true value 95% of the time."""
        (value,), (spread,) = self._values([x])
        return float(value - spread), float(value + spread)

    def predict_many(self, X: IntoDataFrame) -> IntoSeries:
        values, _ = self._values(_dicts(X))
        return dataframe.to_native_series(values, name=None, like=dataframe.into_frame(X))

    def _values(self, rows: Sequence[Row]) -> tuple[Floats, Floats]:
        distribution = self._distribution(rows)
        assert distribution.values is not None
        assert distribution.spread is not None
        return distribution.values, distribution.spread
