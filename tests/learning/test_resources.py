"""What a learner takes of the machine."""

import tracemalloc

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from streamal import ActiveLearner
from streamal.errors import InputError
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.features.window import RecentWindow
from streamal.learning.models.labels import Labels, LabelSample
from tests.learning.streams import Scripted
from tests.models.test_learning import blank, learn


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_blas_has_one_thread_within_a_call_and_its_own_number_after():
    within = set()

    class Watching(Scripted):
        def learn_one(self, x, y):
            within.update(blas_threads())

    learner = ActiveLearner(model=Watching(), classes="yes,no")
    with threadpool_limits(2, "blas"):
        learner.teach([{"doubt": 0.5}], ["yes"])
        with pytest.raises(InputError):
            learner.label("a", "no such class")
        assert (within, blas_threads()) == ({1}, {2})


@pytest.mark.parametrize("batch", [1, 100])
def test_fewer_recent_examples_are_kept_when_they_are_large(batch):
    window = RecentWindow()
    rows = [{"x": row % 7, "scan": "s" * 100_000} for row in range(300)]
    for start in range(0, len(rows), batch):
        window.add(rows[start : start + batch])
    assert 50 < len(window) < 100
    assert window.examples[-1] == rows[-1]


def test_one_large_example_does_not_push_out_the_small_ones():
    window = RecentWindow()
    window.add([{"x": row % 7} for row in range(1500)])
    window.add([{"x": 1, "scan": "s" * 1_000_000}])
    assert len(window) == 1501


def test_a_field_of_many_values_does_not_multiply_the_memory_of_a_refit():
    rng, count = np.random.default_rng(0), 40_000
    numbers, shops = rng.normal(size=(count, 2)), rng.integers(1, 600, (count, 1))
    model = blank(forest_trees=2, boosting_rounds=2, first_tuning_steps=1, process_labels=300)
    tracemalloc.start()
    learn(model, FeatureMatrix.of(numbers, shops), numbers[:, 0] > 0, np.arange(count), False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


def test_kept_labels_stay_within_their_memory_when_fields_are_added():
    def labels(count, width):
        return Labels.of(FeatureMatrix.of(np.zeros((count, width))), np.zeros((count, 1)))

    sample = LabelSample(100_000, megabytes=1)
    sample.add(labels(10_000, 2))
    sample.add(labels(10, 200))
    assert 0.9 < sample.labels.features.numbers.nbytes / 2**20 < 1.1
