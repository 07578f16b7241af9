"""Finds fields that give the label away, as one that is filled in after the outcome does."""

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from streamal.learning.arrays import Floats, Ints
from streamal.learning.features.layout import Layout, Table
from streamal.learning.features.ngrams import count_tokens
from streamal.learning.features.texts import read_text, shortened
from streamal.learning.features.values import category_code, fingerprint, is_blank
from streamal.messages import Example, Target

KEPT = 500
MIN_LABELS = 30
MIN_MINORITY = 5
CHANCE = 1e-7


class LeakDetector:
    """Keeps the latest labelled rows, and tries each field alone as a predictor of their labels."""

    def __init__(self) -> None:
        self._rows: dict[bytes, tuple[Example, Target]] = {}
        self._found: frozenset[str] = frozenset()
        self._checked: Layout | None = None
        self._unchecked = 0

    def note(self, rows: Sequence[tuple[Example, Target]]) -> None:
        for example, target in rows[-KEPT:]:
            self._rows[fingerprint(example)] = example, target
            self._unchecked += 1
            if len(self._rows) > KEPT:
                del self._rows[next(iter(self._rows))]

    @property
    def rows(self) -> list[tuple[Example, Target]]:
        return list(self._rows.values())

    def keep(self, wanted: Callable[[Example], bool]) -> None:
        self._rows = {key: row for key, row in self._rows.items() if wanted(row[0])}

    def find(self, layout: Layout) -> frozenset[str]:
        stale = layout is not self._checked or self._unchecked * 10 > len(self._rows)
        if stale and len(self._rows) >= MIN_LABELS:
            self._checked, self._unchecked = layout, 0
            examples, targets = zip(*self._rows.values(), strict=True)
            table = layout.read(examples)
            numbers = zip(layout.number_names, table.numbers.T, strict=True)
            if isinstance(targets[0], str | list | tuple):
                sets = [{each} if isinstance(each, str) else set(each) for each in targets]
                # Several classes of one example count as one, of their combination.
                classes = np.unique([repr(sorted(each)) for each in sets], return_inverse=True)[1]
                categories = zip(layout.category_names, table.categories.T, strict=True)
                allowed = _errors_allowed(classes)
                found = [name for name, x in numbers if _order_errors(x, classes) < 2 * allowed]
                found += [name for name, x in categories if _purity_errors(x, classes) < allowed]
                texts = table.texts + table.tags
                # A lone text is what is being classified, however easy that is.
                if len(texts) > 1 or layout.number_names or layout.category_names:
                    found += [name for name, x in texts if _word_errors(x, classes) < allowed]
                found += _telling_of_one_class(layout, table, sets)
            else:
                found = [name for name, x in numbers if _tracks(x, np.array(targets))]
            self._found = frozenset(found)
        return self._found


def _telling_of_one_class(layout: Layout, table: Table, labels: list[set[str]]) -> list[str]:
    """The fields that are filled in, or leave their usual value, for just one class."""
    names = sorted(set().union(*labels))
    members = np.array([[name in each for name in names] for each in labels], float)
    sizes, count = members.sum(axis=0), len(labels)
    allowed = np.where((rarer := np.minimum(sizes, count - sizes)) >= MIN_MINORITY, rarer / 20, 0)
    columns = [
        *zip(layout.number_names, np.nan_to_num(table.numbers.T, nan=np.inf), repeat(np.inf)),
        *zip(layout.category_names, table.categories.T, repeat(0)),
    ]
    for name, values in table.texts + table.tags:
        codes = [0 if is_blank(each) else category_code(_text(each)) for each in values]
        columns.append((name, np.array(codes), 0))
    found = []
    for name, column, missing in columns:
        kinds, counts = np.unique(column, return_counts=True)
        filled = column != missing
        splits = np.array([filled, column != kinds[counts.argmax()]])
        errors = splits.sum(axis=1, keepdims=True) + sizes - 2 * splits @ members
        hits = filled @ members
        # It may also be filled in for only a part of the class, but more often than by chance.
        is_own = (hits == filled.sum()) & (hits >= sizes / 4) & ((sizes / count) ** hits < CHANCE)
        if is_own.any() or (np.minimum(errors, count - errors) < allowed).any():
            found.append(name)
    return found


def _errors_allowed(classes: Ints) -> float:
    """A twentieth of what always guessing the commonest class gets wrong; 0 if labels are few."""
    counts = np.bincount(classes)
    minority = len(classes) - int(counts.max())
    return minority / 20 if minority >= MIN_MINORITY and len(counts) <= len(classes) / 3 else 0


def _order_errors(values: Floats, classes: Ints) -> int:
    """The needless changes of class among rows in this field's order. A stray row makes two."""
    # Ties are shuffled, or a constant field would seem to predict labels that come in runs.
    shuffled = np.random.default_rng(0).permutation(len(classes))
    order = shuffled[np.argsort(values[shuffled], kind="stable")]
    return int(np.count_nonzero(np.diff(classes[order])) - classes.max())


def _purity_errors(codes: Ints, classes: Ints) -> int:
    """The rows that their category's other rows would not predict."""
    groups = np.unique(codes, return_inverse=True)[1]
    table = np.zeros((groups.max() + 1, classes.max() + 1), int)
    np.add.at(table, (groups, classes), 1)
    best = table.max(axis=1)
    return int(len(codes) - best[best > 1].sum())


def _word_errors(values: list[Any], classes: Ints) -> int:
    """The rows that are misjudged by the whole text, or by one telltale word for each class."""
    texts = list(map(_text, values))
    tokens = count_tokens({"": texts}, {"": 1.0}, []).tocoo()
    if not tokens.nnz:
        return len(classes)
    words = np.unique(tokens.col, return_inverse=True)[1]
    totals, owners = np.bincount(words), classes[tokens.row]
    errors = []
    for index, size in enumerate(np.bincount(classes)):
        hits = np.bincount(words[owners == index], minlength=len(totals))
        errors.append(int((size + totals - 2 * hits).min()))
    whole = _purity_errors(np.array(list(map(category_code, texts))), classes)
    return min(whole, sum(errors) - max(errors))  # one class needs no word: it is the rest


def _text(value: Any) -> str:
    return shortened(read_text(value).new)


def _tracks(values: Floats, targets: Floats) -> bool:
    known = ~np.isnan(values)
    if known.sum() < max(MIN_LABELS, len(values) / 2):
        return False
    ranks = [np.searchsorted(np.sort(x[known]), x[known]) for x in (values, targets)]
    return all(map(np.ptp, ranks)) and bool(abs(np.corrcoef(ranks[0], ranks[1])[0, 1]) >= 0.995)
