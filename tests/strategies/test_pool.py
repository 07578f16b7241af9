import numpy as np
import pytest

from streamal import rank
from streamal.errors import InputError
from tests.learning.streams import blobs, split

MODELS = ["gp", "harmonic", "gaussian_regression", "probit", "committee", "naive_bayes.GaussianNB"]


def halves(labels=30, pool=600):
    """A square whose class is its side."""
    points = np.random.default_rng(0).uniform(-1, 1, (labels + pool, 2)).tolist()
    return [
        {"x": x, "y": y, "label": ("left" if x < 0 else "right") if row < labels else None}
        for row, (x, y) in enumerate(points)
    ]


@pytest.mark.parametrize("model", MODELS)
def test_picks_are_unlabeled_rows_along_the_boundary_best_first(model):
    rows = halves()
    picks = rank(rows, 10, model=model)
    assert len({pick.row for pick in picks} - set(range(30))) == 10
    assert [pick.score for pick in picks] == sorted((pick.score for pick in picks), reverse=True)
    assert all(pick.example | {"label": None} == rows[pick.row] for pick in picks)
    assert np.median([abs(pick.example["x"]) for pick in picks[:5]]) < 0.25
    assert np.ptp([pick.example["y"] for pick in picks]) > 0.8


@pytest.mark.parametrize("strategy", [None, "margin", "bald"])
@pytest.mark.parametrize("blur", [0, 1e-4])
def test_a_crowd_of_one_doubtful_row_gets_one_pick(strategy, blur):
    rows = halves()
    best = rank(rows, 1, strategy=strategy)[0].example
    crowd = [best | {"y": best["y"] + blur * row / 200} for row in range(200)]
    picks = rank(rows + crowd, 10, strategy=strategy)
    assert sum(abs(pick.example["y"] - best["y"]) < 1e-3 for pick in picks) <= 1


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("settings", [{}, {"strategy": "entropy", "classes": "a,b"}])
def test_a_cold_start_covers_every_cluster_and_no_outlier(model, settings):
    examples, clusters = split(blobs(480, classes="abcdef", spread=0.25))
    picks = rank([*examples, {"x": 40.0, "y": -40.0}], 6, model=model, **settings)
    assert sorted(clusters[pick.row] for pick in picks) == list("abcdef")
    assert {pick.prediction for pick in picks} == {None}


def test_a_count_past_the_pool_gives_every_row_once_with_copies_last():
    rows = halves(labels=10, pool=250)
    rows += [rows[0] | {"label": None}, rows[20]]
    picked = [pick.row for pick in rank(rows, 1000)]
    assert sorted(picked) == list(range(10, 262))
    assert picked[-2:] == [260, 261]


@pytest.mark.parametrize("model", ["gp", "probit", "committee"])
@pytest.mark.parametrize(
    "rows",
    [[], [{"x": 1, "label": "a"}], [{}], [{"x": 1}] * 3, [{"x": 1, "label": "a"}, {"x": None}]],
)
def test_tiny_pools(rows, model):
    expected = [at for at, row in enumerate(rows) if "label" not in row]
    assert sorted(pick.row for pick in rank(rows, 5, model=model)) == expected


def test_a_seed_repeats_the_picks():
    def picks(seed):
        return rank(halves(), 5, strategy="random", seed=seed)

    assert picks(1) == picks(1) != picks(2)
    assert rank(halves(), 5) == rank(halves(), 5)


@pytest.mark.parametrize(
    ("labels", "settings", "kind"),
    [
        ([0.5, 1.5, 2.5, 3.5], {}, float),
        ([120, 7, 3400, 56], {}, float),
        ([0, 1, 2, 3], {}, str),
        ([1.0, -1.0, 1.0, -1.0], {}, str),
        ([0.5, 1.5, 2.5, 3.5], {"task": "classification"}, str),
    ],
)
def test_labels_that_are_quantities_mean_regression(labels, settings, kind):
    rows = [{"x": x / 3, "label": label} for x, label in enumerate([*labels, None])]
    assert type(rank(rows, 1, **settings)[0].prediction) is kind


def test_excluded_fields_are_not_in_the_picks():
    rows = [row | {"id": at, "email": "a@example.org"} for at, row in enumerate(halves())]
    assert rank(rows, 1, exclude_fields="email")[0].example.keys() == {"id", "x", "y"}


def test_a_stranger_among_the_labels_is_refused_with_its_row():
    with pytest.raises(InputError, match=r"row 1 .*'c' is not one of the classes"):
        rank([{"x": 1, "label": "a"}, {"x": 2, "label": "c"}, {"x": 3}], 1, classes="a,b")
