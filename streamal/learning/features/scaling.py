"""Turns features of every kind into one bounded, dense matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from streamal.learning.arrays import Floats, Ints
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.reservoir import Reservoir

MAX_DEVIATIONS = 100.0
"""A number further than this from its column's centre counts as this far."""
WINSOR = 7.0
"""In measuring a column's spread, a value counts for at most this many typical deviations."""
MAX_INDICATORS = 512
"""The commonest category values, over all fields, get a column each."""
OFTEN_MISSING = 0.05
SETTLED_ROWS = 200
"""A vocabulary counts as small only once this many rows have been seen."""
SPARE_COLUMNS = 16
"""Tokens beyond a small vocabulary are folded into this many columns."""
_MOST_BUCKETS, _MOST_COLUMNS = 1 << 22, 1 << 16
_HUGE = 1e150
_MOST_CELLS = 600_000
_MANY_COLUMNS = 32
_CACHED_CELLS = 16_000
"""So many are scaled at a time, as the steps between then stay in the CPU's cache."""


@dataclass(frozen=True)
class NumberScale:
    """Standardises by statistics that outliers cannot move, then tames the tails with asinh."""

    centre: Floats
    spread: Floats
    gaps: Ints
    """The fields that are often missing. Each gets a further column, which says if it is there."""

    @classmethod
    def fit(cls, numbers: Floats) -> "NumberScale":
        numbers = numbers[:: 1 + numbers.size // _MOST_CELLS]
        median, offsets = _winsorised(np.clip(numbers.T, -_HUGE, _HUGE, order="C"))
        counts = np.maximum((~np.isnan(numbers)).sum(axis=0), 1)
        shift = offsets.sum(axis=1) / counts
        spread = np.sqrt(np.maximum(np.square(offsets).sum(axis=1) / counts - shift**2, 0))
        varies, centre = spread > 1 / _HUGE, median + shift
        shared = 0.0
        if varies.sum() >= _MANY_COLUMNS and _share_a_unit(np.ptp(offsets[varies], axis=1)):
            shared = float(np.quantile(spread[varies], 0.75))
        spread = np.maximum(np.where(varies, spread, np.maximum(abs(centre), 1)), shared)
        missing = np.isnan(numbers).sum(axis=0) / max(len(numbers), 1)
        gaps = np.flatnonzero((missing >= OFTEN_MISSING) & (missing < 1))
        return cls(centre, spread, np.sort(gaps[np.argsort(missing[gaps])[:MAX_INDICATORS]]))

    @property
    def width(self) -> int:
        """The number of fields."""
        return len(self.centre)

    @property
    def sources(self) -> Ints:
        """The field of each column."""
        return np.concatenate([np.arange(self.width), self.gaps])

    def __call__(self, rows: FeatureMatrix) -> Floats:
        numbers = rows.numbers_to(self.width)
        scaled = np.empty((len(numbers), self.width + len(self.gaps)), np.float32)
        step = 1 + _CACHED_CELLS // max(self.width, 1)
        for start in range(0, len(numbers), step):
            scaled[start : start + step, : self.width] = self._tamed(numbers[start : start + step])
        if len(self.gaps):
            scaled[:, self.width :] = ~np.isnan(numbers[:, self.gaps])
        return scaled

    def _tamed(self, numbers: Floats) -> Floats:
        with np.errstate(over="ignore"):
            deviations = ((numbers - self.centre) / self.spread).astype(np.float32)
        deviations[np.isnan(deviations)] = 0
        return _asinh(deviations.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS, out=deviations))


def _asinh(values: Floats) -> Floats:
    """Several times as fast as NumPy's own, which is not vectorised on most CPUs."""
    sizes = np.square(values)
    sizes += 1
    np.sqrt(sizes, out=sizes)
    sizes += np.abs(values)
    return np.copysign(np.log(sizes, out=sizes), values, out=sizes)


def winsor_limits(values: Floats) -> tuple[float, float]:
    """The range outside which one of these values is an outlier. There is none if all are alike."""
    median, _, reach = _around_median(values[None, :])
    return (median[0] - reach[0], median[0] + reach[0]) if reach[0] else (-np.inf, np.inf)


def _winsorised(columns: Floats) -> tuple[Floats, Floats]:
    median, offsets, reach = _around_median(columns)
    return median, np.clip(offsets, -reach[:, None], reach[:, None])


def _around_median(columns: Floats) -> tuple[Floats, Floats, Floats]:
    """For each row of `columns`: its median, the offsets from it, and the largest sane offset."""
    median = _quantile(columns, 0.5)
    offsets = np.where(np.isnan(columns), 0, columns - median[:, None])
    # Zeros are left out, so that a column that is mostly one value keeps its other values.
    sizes = np.where(offsets == 0, np.nan, np.abs(offsets))
    return median, offsets, WINSOR * _quantile(sizes, 0.85)


def _quantile(columns: Floats, share: float) -> Floats:
    """The lower quantile of each row of `columns`, without NaNs; 0 where there is nothing."""
    if not columns.size:
        return np.zeros(len(columns))
    last = np.maximum((~np.isnan(columns)).sum(axis=1) - 1, 0)
    ordered = np.sort(columns, axis=1)
    return np.asarray(np.nan_to_num(ordered[np.arange(len(columns)), (last * share).astype(int)]))


def _share_a_unit(ranges: Floats) -> bool:
    """Many columns with one range are pixels or the like, where a low spread means noise."""
    return bool(np.mean(ranges >= 0.9 * np.quantile(ranges, 0.9)) > 0.4)


@dataclass(frozen=True)
class Indicators:
    """One-hot columns for the commonest values of each categorical field."""

    values: tuple[Ints, ...]
    """For each field, the hashes that have a column, in rising order."""

    def __post_init__(self) -> None:
        if self.width > MAX_INDICATORS:
            raise ValueError("there are too many indicators")

    @classmethod
    def fit(cls, categories: Ints) -> "Indicators":
        found = [np.unique(column[column != 0], return_counts=True) for column in categories.T]
        counts = np.concatenate([np.empty(0), *(count for _, count in found)])
        kept = np.zeros(len(counts), bool)
        kept[np.argsort(-counts, kind="stable")[:MAX_INDICATORS]] = True
        ends = np.cumsum([len(values) for values, _ in found])
        pairs = zip(found, ends, strict=True)
        return cls(tuple(values[kept[end - len(values) : end]] for (values, _), end in pairs))

    @cached_property
    def width(self) -> int:
        return sum(map(len, self.values))

    def __call__(self, rows: FeatureMatrix) -> Floats:
        fields, known, columns = self._lookup
        codes = rows.categories_to(len(self.values))[:, fields]
        places = known[:-1].searchsorted(codes)
        found = np.where(known[places] == codes, columns[np.arange(len(fields)), places], -1)
        at, of = (found >= 0).nonzero()
        matrix = np.zeros((len(rows), self.width), np.float32)
        matrix[at, found[at, of]] = 1
        return matrix

    @cached_property
    def _lookup(self) -> tuple[Ints, Ints, Ints]:
        """The fields that have columns, all their values in order, and each pair's column or -1."""
        sizes = np.array(list(map(len, self.values)), np.intp)
        fields, values = np.flatnonzero(sizes), np.concatenate([np.empty(0, int), *self.values])
        known, places = np.unique(values, return_inverse=True)
        columns = np.full((len(fields), len(known)), -1, np.int32)
        columns[np.repeat(np.arange(len(fields)), sizes[fields]), places] = np.arange(len(values))
        return fields, known, columns


@dataclass(frozen=True)
class TokenSketch:
    """TF-IDF vectors of unit length, folded with random signs into `width` columns."""

    width: int
    buckets: int
    documents: int
    known: Ints
    """The buckets that occurred in the sample."""
    counts: Ints
    """The number of its documents that had each."""
    is_small: bool
    """Whether each known bucket has a column to itself, as suits a small vocabulary of tags."""

    def __post_init__(self) -> None:
        # SciPy does not check column numbers, so a wrong one would write outside the matrix.
        own = len(self.known) if self.is_small else 0
        if not (0 <= self.buckets <= _MOST_BUCKETS and own < self.width <= _MOST_COLUMNS):
            raise ValueError("the token sketch has an impossible size")

    @classmethod
    def fit(cls, tokens: csr_array, width: int, shrink: bool) -> "TokenSketch":
        documents, buckets = tokens.shape
        known, counts = np.unique(tokens.indices, return_counts=True)
        is_small = shrink and documents >= SETTLED_ROWS and len(known) <= width // 8
        width = SPARE_COLUMNS + len(known) if is_small else width
        return cls(width, buckets, documents, known, counts.astype(np.int32), is_small)

    def __call__(self, rows: FeatureMatrix) -> Floats:
        return unit_rows(self._folded(rows).toarray())

    def sparse(self, rows: FeatureMatrix) -> csr_array:
        """The same vectors, for products that should cost only as much as a text is long."""
        folded = self._folded(rows).tocsc().tocsr()  # sorts in linear time, and copies
        folded.sum_duplicates()
        lengths = np.sqrt(folded.power(2).sum(axis=1)) + 1e-12
        folded.data /= np.repeat(lengths, np.diff(folded.indptr))
        return folded

    def _folded(self, rows: FeatureMatrix) -> csr_array:
        tokens, (factors, columns) = rows.tokens_to(self.buckets), self._folding
        weights = np.sqrt(tokens.data, dtype=np.float32) * factors[tokens.indices]
        folded = (weights, columns[tokens.indices], tokens.indptr)
        return csr_array(folded, shape=(len(rows), self.width))

    @cached_property
    def _folding(self) -> tuple[Floats, Ints]:
        """Each bucket's signed rarity, and its column."""
        rarity = np.full(self.buckets, 1 + np.log(1 + self.documents), np.float32)
        rarity[self.known] -= np.log(1 + self.counts)
        shared = self.width - len(self.known) if self.is_small else self.width
        rounds, columns = np.divmod(np.arange(self.buckets, dtype=np.int32), shared)
        if self.is_small:
            columns[self.known] = np.arange(shared, self.width)
        return np.where(rounds & 1, -rarity, rarity), columns


def unit_rows(matrix: Floats) -> Floats:
    """Scale each row to length 1, in place. A row of zeros stays so."""
    matrix /= np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None] + 1e-12
    return matrix


@dataclass(frozen=True)
class Scale:
    """A fixed map from rows to a matrix, measured on a sample. Later fields are ignored."""

    numbers: NumberScale
    indicators: Indicators
    tokens: TokenSketch | None
    embedding_width: int

    def __post_init__(self) -> None:
        if not 0 <= self.embedding_width <= _MOST_COLUMNS:
            raise ValueError("the embeddings have an impossible width")

    @classmethod
    def fit(cls, sample: FeatureMatrix, token_width: int, *, shrink: bool = False) -> "Scale":
        """If it may `shrink`, a small vocabulary gets just one column a token."""
        tokens = None
        if sample.tokens is not None and token_width:
            tokens = TokenSketch.fit(sample.tokens, token_width, shrink)
        numbers, indicators = NumberScale.fit(sample.numbers), Indicators.fit(sample.categories)
        return cls(numbers, indicators, tokens, sample.widths[3])

    @property
    def widths(self) -> tuple[int, int, int, int]:
        """The columns for numbers, categories, tokens and embeddings, which come in that order."""
        tokens = self.tokens.width if self.tokens else 0
        return len(self.numbers.sources), self.indicators.width, tokens, self.embedding_width

    def lacks_fields(self, widths: tuple[int, ...]) -> bool:
        """Whether rows of these `FeatureMatrix.widths` have fields that came after the sample."""
        known = self.numbers.width, len(self.indicators.values), self.embedding_width
        return any(
            theirs > ours for theirs, ours in zip((*widths[:2], widths[3]), known, strict=True)
        )

    def __call__(self, rows: FeatureMatrix) -> Floats:
        parts = [self.numbers(rows)]
        if self.indicators.width:
            parts.append(self.indicators(rows))
        if self.tokens:
            parts.append(self.tokens(rows))
        if self.embedding_width:
            parts.append(rows.embeddings_to(self.embedding_width))
        return np.concatenate(parts, axis=1, dtype=np.float32) if len(parts) > 1 else parts[0]


class Scaler:
    """A `Scale` that follows a stream, for models that cannot rescale what they have learned."""

    SAMPLE_SIZE = 1000
    TOKEN_WIDTH = 512
    HORIZON = 100_000
    """The statistics describe about this many of the latest rows."""

    def __init__(self) -> None:
        self._sample = Reservoir(self.SAMPLE_SIZE, np.random.default_rng(0))
        self._scale = Scale.fit(FeatureMatrix(), self.TOKEN_WIDTH)
        self._names: tuple[str, ...] = ()
        self._widths = FeatureMatrix().widths
        self._due = 0.0

    def observe(self, features: FeatureMatrix) -> None:
        self._sample.fade(np.exp(-len(features) / self.HORIZON))
        self._sample.add(features)

    def dense(self, features: FeatureMatrix) -> tuple[tuple[str, ...], Floats]:
        """Give column names and a finite float32 matrix. Columns can come and go between calls."""
        has_new_fields = any(np.greater(features.widths, self._widths))
        if len(features) and (has_new_fields or self._sample.admitted > self._due):
            self._measure(features)
        return self._names, self._scale(features)

    def _measure(self, features: FeatureMatrix) -> None:
        sample = self._sample.rows
        if len(sample) < self.SAMPLE_SIZE or any(np.greater(features.widths, self._widths)):
            sample = FeatureMatrix.join([sample, features.take(slice(self.SAMPLE_SIZE))])
        scale = Scale.fit(sample, self.TOKEN_WIDTH)
        numbers, categories = features.number_names, features.category_names
        if len(numbers) < scale.numbers.width or len(categories) < len(scale.indicators.values):
            return  # an old batch does not name the newer fields; the next call will do
        self._scale, self._widths = scale, sample.widths
        self._due = self._sample.admitted + min(self._sample.admitted, self.SAMPLE_SIZE) / 4
        self._names = (
            *numbers,
            *(f"{numbers[field]}:present" for field in scale.numbers.gaps.tolist()),
            *(
                f"{name}={value:x}"
                for name, values in zip(categories, scale.indicators.values, strict=True)
                for value in values.tolist()
            ),
            *(f"token:{column}" for column in range(scale.widths[2])),
            *(f"embedding:{column}" for column in range(scale.embedding_width)),
        )
