"""How much each text of an example counts: at first by its name, and then by the labels."""

import re
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from streamal.learning.arrays import Floats
from streamal.learning.features.embeddings import TextEncoder
from streamal.learning.features.ngrams import Columns, count_tokens
from streamal.learning.features.texts import SAID, Text, is_plain, read_text, shortened
from streamal.messages import Target

Weights = Mapping[str, float]
"""By the name of a field or of its part, such as `body.(quoted)`. The greatest is 1."""
Texts = dict[str, list[str]]

LEVELS = (0.0, 0.25, 1.0)
FEWEST_LABELS, MOST_LABELS, MOST_TEXTS = 6, 300, 12
STEP_COST, CHANGE_COST = 0.5, 0.3
"""The log likelihood that a weight must gain for each level from its first, and for any change."""
EMBEDDED_LABELS, EMBEDDED_LENGTH = 60, 200
"""An encoder needs half the labels to tell texts apart, but is slow, so it reads only so much."""
RARE = 0.02
NOISES = np.array([0.05, 0.2, 0.8, 3.2])
TEXT_NAMES = {*SAID, "description", "review", "sentence", "query", "tweet", "post", "transcript"}
TEXT_NAMES -= {"value", "parts"}

_MAIN_NAMES = TEXT_NAMES | {"subject", "title", "headline", "summary", "abstract", "question"}
_MAIN_NAMES |= {"answer", "prompt", "response", "conversation", "chat", "dialogue", "html"}
_SIDE_NAMES = {"author", "user", "username", "name", "sender", "from", "to", "cc", "profile", "bio"}
_SIDE_NAMES |= {"location", "city", "address", "timezone", "signature", "footer", "disclaimer"}
_SIDE_NAMES |= {"agent", "url", "link"}
_ASIDES = (".(quoted)", ".(markup)", ".(system)")


def name_words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def texts_of(columns: Columns) -> Texts:
    """Each field's new text, and under further names the other parts that some row has."""
    texts: Texts = {}
    for name, values in sorted(columns, key=itemgetter(0)):
        if is_plain(values):
            texts[name] = values
            continue
        parts = zip(Text._fields, zip(*map(read_text, values), strict=True), strict=True)
        for part, column in parts:
            if part == "new" or any(column):
                texts[name if part == "new" else f"{name}.({part})"] = list(map(shortened, column))
    return texts


def first_weights(recurrences: Mapping[str, float]) -> dict[str, float]:
    """Only the texts that are likeliest to be the content count, until labels say otherwise.

    Each name comes with the chance that a word of one value is in another. It is low for names.
    """
    least = min(RARE, max(recurrences.values(), default=0) / 3)
    ranks = {name: _rank(name) or -(each < least) for name, each in sorted(recurrences.items())}
    return {name: float(at == max(ranks.values())) for name, at in ranks.items()}


def _rank(name: str) -> int:
    """Above 0 if the name is one for content, and below if it is one for something else."""
    words = [word.removesuffix("s") for word in name_words(name)]
    if name.endswith(_ASIDES):
        return -2
    if not _SIDE_NAMES.isdisjoint(words) and words[-1] not in SAID:
        return -1
    return int(not _MAIN_NAMES.isdisjoint(words[-1:]))


def learned_weights(
    texts: Texts,
    targets: Sequence[Target],
    first: Weights,
    weights: Weights,
    encoder: TextEncoder | None,
) -> Weights:
    """The levels under which a linear model finds the labels likeliest, a text at a time."""
    outputs = _outputs(targets)
    names = sorted(texts, key=lambda name: -first.get(name, 0))[:MOST_TEXTS]
    if len(names) < 2 or not outputs.size:
        return first
    views = [(np.array([_products(texts[name]) for name in names]), outputs)]
    usual, now = (
        np.searchsorted(LEVELS, [each.get(n, 0) for n in names]) for each in (first, weights)
    )
    # Where names leave it open which text is the content, any of those may drop out at no cost.
    is_open = np.count_nonzero(usual) > 1 and _rank(names[0]) < 1
    if is_open and encoder and (latest := _outputs(targets[-EMBEDDED_LABELS:])).size:
        starts = [[each[:EMBEDDED_LENGTH] for each in texts[n][-EMBEDDED_LABELS:]] for n in names]
        views.append((np.array([each @ each.T for each in map(encoder.embed, starts)]), latest))
    tried: dict[bytes, float] = {}

    def merit(levels: Any) -> float:
        if levels.max() < len(LEVELS) - 1:
            return -np.inf
        if (key := levels.tobytes()) not in tried:
            steps = np.maximum(levels - usual, 0) if is_open else levels - usual
            cost = STEP_COST * np.linalg.norm(steps) + CHANGE_COST * (levels != now).any()
            shares = np.take(LEVELS, levels)
            fit = sum(_log_likelihood(np.tensordot(shares, each, 1), to) for each, to in views)
            tried[key] = fit - cost
        return tried[key]

    alone = (len(LEVELS) - 1) * np.eye(len(names), dtype=int)
    best = max([now, usual, *alone], key=merit)
    for at in range(len(names)):
        others = [np.where(alone[at], level, best) for level in range(len(LEVELS))]
        best = max([best, *others], key=merit)
    found = dict.fromkeys(first, 0.0) | {
        name: LEVELS[level] for name, level in zip(names, best, strict=True) if level
    }
    return dict(sorted(found.items()))


def _outputs(targets: Sequence[Target]) -> Floats:
    """Centred: a column for each class that some rows have, or the ranks of numbers."""
    if isinstance(targets[0], int | float):
        numbers = np.array(targets)
        outputs = np.searchsorted(np.sort(numbers), numbers)[:, None].astype(float)
    else:
        sets = [{each} if isinstance(each, str) else set(each) for each in targets]  # type: ignore[arg-type]
        outputs = np.array(
            [[name in each for each in sets] for name in set().union(*sets)], float
        ).T
    outputs = outputs.reshape(len(targets), -1)
    outputs = outputs - outputs.mean(axis=0)
    return np.asarray(outputs[:, outputs.any(axis=0)])


def _products(texts: list[str]) -> Floats:
    """Between the rows' TF-IDF vectors, before those are scaled to one length."""
    tokens = count_tokens({"": texts}, {"": 1.0}, [])
    _, columns, counts = np.unique(tokens.indices, return_inverse=True, return_counts=True)
    values = np.sqrt(tokens.data) * (1 + np.log((1 + len(texts)) / (1 + counts[columns])))
    vectors = csr_array((values, columns, tokens.indptr), shape=(len(texts), len(counts) + 1))
    return np.asarray((vectors @ vectors.T).toarray())


def _log_likelihood(products: Floats, outputs: Floats) -> float:
    """The marginal likelihood of a Gaussian process, at its best scale and noise."""
    lengths = np.sqrt(products.diagonal()) + 1e-9
    kernel = products / lengths / lengths[:, None]
    kernel -= kernel.mean(axis=0)
    kernel -= kernel.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(kernel + 1e3)  # the last direction is then the mean's
    variances = values[:-1, None] + NOISES
    squares = np.square(vectors[:, :-1].T @ outputs).sum(axis=1)
    misfits = len(squares) * np.log(squares @ (1 / variances)) + np.log(variances).sum(axis=0)
    shares = np.square(np.linalg.svd(outputs, compute_uv=False))
    independent = shares.sum() ** 2 / np.square(shares).sum()
    return float(-independent / 2 * misfits.min())
