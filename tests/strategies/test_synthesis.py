import numpy as np
import pytest

from benchmarks.strategies import branin
from streamal import suggest
from streamal.errors import InputError, SettingsError


def recipes(count=20):
    rng = np.random.default_rng(0)
    return [
        {
            "id": f"r{row}",
            "eggs": int(rng.integers(1, 7)),
            "oven": {"heat": float(rng.uniform(150, 220)), "fan": bool(rng.integers(2))},
            "flour": str(rng.choice(["rye", "wheat", "spelt"])),
            "label": float(rng.normal()),
        }
        for row in range(count)
    ]


@pytest.mark.parametrize("seed", [0, 1])
def test_branins_minimum_is_found_in_40_evaluations(seed):
    assert branin.gap(seed, random=5) < branin.TOLERANCE


@pytest.mark.parametrize("strategy", ["ei", "pi", "ucb"])
def test_a_maximum_is_found_from_nothing_over_a_number_and_a_category(strategy):
    def worth(x, kind):
        return {"a": 0, "b": 3, "c": 1}[kind] - (x - 2) ** 2

    rows = [{"kind": kind, "x": None} for kind in "abc"]
    for _ in range(15):
        example = suggest(rows, "maximize", {"x": (-3, 5)}, strategy=strategy).example
        rows.append(example | {"label": worth(**example)})
    assert max(row["label"] for row in rows[3:]) > 2.9


@pytest.mark.parametrize("goal", ["learn", "maximize", "minimize"])
def test_the_example_is_valid_and_has_the_shape_of_the_rows(goal):
    rows = recipes()
    heats = [row["oven"]["heat"] for row in rows]
    example = suggest(rows, goal).example
    assert example.keys() == {"eggs", "oven", "flour"}
    assert type(example["eggs"]) is int
    assert 1 <= example["eggs"] <= 6
    assert min(heats) <= example["oven"]["heat"] <= max(heats)
    assert type(example["oven"]["fan"]) is bool
    assert example["flour"] in ("rye", "wheat", "spelt")


def test_bounds_replace_the_seen_ranges():
    example = suggest(recipes(), bounds={"eggs": (9.5, 10.5), "oven.heat": (90, 100)}).example
    assert example["eggs"] == 10
    assert 90 <= example["oven"]["heat"] <= 100


def test_to_learn_classes_it_asks_at_the_boundary():
    rows = [{"x": x, "label": x > 6} for x in (0.1, 1, 2, 3, 4, 5, 7, 8, 9, 10)]
    assert 5 < suggest(rows).example["x"] < 7


def test_to_learn_values_it_asks_in_the_gap():
    rows = [{"x": x, "label": np.sin(x)} for x in (0.0, 0.5, 1, 1.5, 2, 8, 8.5, 9, 9.5, 10)]
    assert 3 < suggest(rows).example["x"] < 7


def test_to_learn_from_many_rows_it_keeps_near_them():
    points = np.random.default_rng(0).laplace(size=(1000, 6))
    rows = [dict(zip("abcdef", point.tolist(), strict=True)) for point in points]
    for row in rows[:40]:
        row["label"] = row["a"] + row["b"] > 0
    assert np.abs(list(suggest(rows).example.values())).max() < 4


def test_it_asks_nothing_twice_while_there_is_something_new():
    rows = []
    for _ in range(6):
        seeds = [{"n": 1}, *rows]
        example = suggest(seeds, "minimize", {"n": (1, 6)}).example
        rows.append(example | {"label": example["n"]})
    assert sorted(row["n"] for row in rows) == [1, 2, 3, 4, 5, 6]
    assert suggest(rows, "minimize").score == 0


def test_a_field_that_looks_like_a_counter_is_varied_if_it_has_bounds():
    rows = [{"n": n, "z": n * 7 % 5 / 2, "label": (n - 30) ** 2} for n in range(0, 60, 4)]
    assert suggest(rows, "minimize", {"n": (0, 60)}).example["n"] in range(27, 34)


def test_with_no_rows_bounds_are_enough():
    assert 2 <= suggest([], "maximize", {"x": (2, 3)}).example["x"] <= 3
    with pytest.raises(InputError, match="no field to vary"):
        suggest([])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bounds": {"egg": (1, 2)}}, "bounds name egg, but the fields are eggs"),
        ({"bounds": {"label": (1, 2)}}, "bounds name label"),
        ({"bounds": {"flour": (1, 2)}}, "flour holds no numbers"),
        ({"bounds": {"eggs": (2, 1)}}, "the lower one first"),
        ({"bounds": {"eggs": (0, np.inf)}}, "two numbers"),
        ({"goal": "minimise"}, "not learn, maximize or minimize"),
        ({"goal": "minimize", "task": "classification"}, "labels that are numbers"),
        ({"goal": "minimize", "model": "linear_model.LinearRegression"}, "offers posterior"),
    ],
)
def test_what_makes_no_sense_is_refused(arguments, message):
    with pytest.raises(SettingsError, match=message):
        suggest(recipes(), **arguments)


def test_an_optimisation_refuses_labels_that_are_not_numbers():
    with pytest.raises(InputError, match=r"row 0 .*'good' is not a number"):
        suggest([{"x": 1, "label": "good"}], "maximize")
