"""Strategies and thresholds that users bring."""

import pickle

import numpy as np
import pytest

from streamal import ActiveLearner, Strategy, rank
from streamal.errors import SettingsError

ROWS = [{"id": str(n), "amount": n * 37 % 100} for n in range(200)]


def by_amount(batch):
    return [example["amount"] for example in batch.examples]


class AboveNinety:
    threshold = 90

    def __call__(self, score, share):
        return score >= self.threshold


def asked(**settings):
    learner = ActiveLearner(**{"budget": "5%", "audit_share": 0} | settings)
    learner = pickle.loads(pickle.dumps(learner))
    return [query for at in (0, 100) for query in learner.observe(ROWS[at : at + 100]).queries]


@pytest.mark.parametrize(
    "strategy",
    [by_amount, f"{__name__}:by_amount", Strategy("by_amount", by_amount, {"posterior"})],
)
def test_a_users_strategy_chooses_the_queries_and_ranks_a_pool(strategy):
    queries = asked(strategy=strategy)
    assert len(queries) == 10
    assert {query.reason for query in queries} == {"by_amount"}
    assert min(query.score for query in queries) >= 90
    pool = [{"amount": 1, "label": "low"}, {"amount": 70, "label": "high"}, *ROWS]
    assert rank(pool, 1, strategy=strategy)[0].example["amount"] == 99


@pytest.mark.parametrize("threshold", [AboveNinety(), AboveNinety, f"{__name__}:AboveNinety"])
def test_a_users_threshold_judges_each_example(threshold):
    scores = [query.score for query in asked(strategy=by_amount, threshold=threshold)]
    assert 8 <= len(scores) <= 10
    assert 90 <= min(scores) < 95  # the default would have taken only the highest


def missing_field(batch, share=None):
    return [example["nothing"] for example in batch.examples]


def too_few(batch):
    return np.ones(1)


@pytest.mark.parametrize(
    "settings", [{"strategy": missing_field}, {"strategy": too_few}, {"threshold": missing_field}]
)
def test_a_fault_in_the_users_code_is_named_and_the_stream_goes_on(settings):
    with pytest.warns(RuntimeWarning, match="Error"):
        assert len(asked(**settings)) >= 8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strategy": "nowhere:at_all"}, "cannot load strategy nowhere:at_all"),
        ({"strategy": f"{__name__}:ROWS"}, "is not a function"),
        ({"threshold": "highest"}, "choose from quantile"),
        ({"strategy": Strategy("audit", by_amount)}, "cannot be named audit"),
        (
            {
                "strategy": Strategy("mine", by_amount, {"posterior"}),
                "model": "dummy.PriorClassifier",
            },
            "needs a model that offers posterior",
        ),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(settings, message):
    with pytest.raises(SettingsError, match=message):
        ActiveLearner(**settings)
