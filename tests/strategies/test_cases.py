"""Streams on which asking about the doubtful or the odd goes wrong."""

import numpy as np
import pytest

from streamal import ActiveLearner


def answered(learner, rows, labels, size):
    """Yield the row of each query, and then answer it."""
    for at in range(0, len(rows), size):
        for query in learner.observe(rows[at : at + size], ids=range(at, at + size)).queries:
            yield int(query.id)
            learner.label(query.id, labels[int(query.id)])


@pytest.mark.parametrize("classes", ["", "other,wanted"])
@pytest.mark.parametrize("spread", [0.4, 2.0], ids=["in the crowd", "odd"])
def test_a_rare_class_is_found_sooner_than_at_random(spread, classes):
    waits = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        is_wanted = rng.random(800) < 0.025
        numbers = rng.normal(size=(800, 10)) * np.where(is_wanted, spread, 1)[:, None]
        rows = [dict(zip("abcdefghij", row, strict=True)) for row in numbers.tolist()]
        learner = ActiveLearner(budget="10%", classes=classes, seed=seed)
        picks = answered(learner, rows, ["other"] * 800, 40)
        waits.append(next((count for count, row in enumerate(picks) if is_wanted[row]), 80))
    assert np.mean(waits) < 25  # at random it is 34


@pytest.mark.parametrize("seed", range(4))
def test_a_clump_of_near_copies_with_noisy_labels_gets_few_of_them(seed):
    rng = np.random.default_rng(seed)
    in_clump, labels = np.arange(3000) % 2 == 0, rng.random(3000) < 0.5
    numbers = np.c_[rng.normal(3 * labels), rng.random(3000)]
    numbers[in_clump] = rng.normal([1.5, 0.5], 0.002, (1500, 2))
    rows = [{"x": x, "z": z} for x, z in numbers.tolist()]
    picks = list(answered(ActiveLearner(budget="2%", seed=seed), rows, labels.tolist(), 50))
    assert in_clump[picks].sum() < 12
