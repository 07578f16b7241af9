"""The default learner as a whole: it gains from every label, whatever the label's source."""

import threading

import numpy as np
import pytest

from streamal import ActiveLearner, GPClassifier, GPRegressor
from streamal.errors import SettingsError
from streamal.learning.evaluation.simulation import Simulation
from tests.models.test_learning import blank, examples, labels_of, learn, right, rows, stream


def chessboard(count, seed=0):
    """Too fine a pattern for the process's basis."""
    numbers = np.random.default_rng(seed).random((count, 3))
    return numbers, (np.floor(9 * numbers[:, 0]) + np.floor(9 * numbers[:, 1])).astype(int) % 3


def said(learner, asked):
    return np.array(learner.predict(asked).values)


def test_accuracy_goes_on_rising_past_what_the_process_holds():
    numbers, labels = chessboard(7000)
    table, names = examples(numbers), labels.astype(str)

    def accuracy(count, **params):
        learner = ActiveLearner(model_params=params)
        learner.teach(table[:count], names[:count])
        return np.mean(said(learner, table[-1000:]) == names[-1000:])

    most = accuracy(6000)
    assert most > max(accuracy(1000) + 0.05, 0.9)
    assert most > accuracy(6000, forest_trees=0, boosting_rounds=0) + 0.05


def test_labels_that_come_late_show_which_fields_matter():
    numbers = np.random.default_rng(0).normal(size=(3000, 12))
    names = np.where(np.sin(2 * numbers[:, 0]) > numbers[:, 1], "below", "above")
    table = examples(numbers)
    no_trees = {"forest_trees": 0, "boosting_rounds": 0}
    simulation = Simulation(delay=500, budget=0.2, model_params=no_trees)
    simulation.run([table[row] | {"label": str(names[row])} for row in range(2000)])
    assert np.mean(said(simulation.learner, table[2000:]) == names[2000:]) > 0.95


def test_steps_in_a_value_are_learned_from_many_labels():
    numbers, steps = chessboard(5000)
    table, learner = examples(numbers), ActiveLearner(task="regression")
    learner.teach(table[:4000], 100.0 * steps[:4000])
    assert np.abs(said(learner, table[4000:]) - 100 * steps[4000:]).mean() < 40


def test_text_is_learned_past_what_the_process_holds():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(1200)]
    picks = rng.integers(len(words), size=5500)
    table = [{"text": f"please look at my {words[pick]} today"} for pick in picks]
    learner, names = ActiveLearner(field_types={"text": "text"}), (picks % 5).astype(str)
    learner.teach(table[:5000], names[:5000])
    assert np.mean(said(learner, table[5000:]) == names[5000:]) > 0.9


def test_a_new_class_counts_at_once_though_the_trees_have_the_say():
    (numbers, labels), model = chessboard(3000), blank()
    learn(model, rows(numbers), labels, np.arange(3000))
    odd, ones = rows(np.full((8, 3), 1.6)), np.ones(8)
    model.learn(labels_of(odd, 3 * ones, 3000))
    assert right(model, odd.numbers, 3, 3001) == 1


def test_a_few_labels_of_a_new_class_bring_the_trees_up_to_date():
    rng, model = np.random.default_rng(1), blank()
    numbers, new = rng.random((2000, 3)), rng.uniform([0, 0, 1.2], [1, 1, 1.3], (215, 3))
    learn(model, rows(numbers), np.floor(6 * numbers[:, :2]).sum(axis=1) % 3, np.arange(2000))
    for step, part in enumerate(np.split(new[:15], 3)):
        learn(model, rows(part), np.full(5, 3), 2000 + step)
    assert right(model, new[15:], 3, 2003) > 0.3


def test_labels_that_come_while_a_refit_runs_are_kept():
    rng, model = np.random.default_rng(0), blank()
    numbers, ones = rng.normal(size=(400, 2)), np.ones(400)
    sides = 1.0 * (numbers[:, 0] > 0)
    data = labels_of(rows(numbers), sides, ones.cumsum())
    learn(model, rows(numbers[:200]), sides[:200], np.arange(200))
    model.learn(data[200:])
    odd, few = rows(np.full((1, 2), 6.0)), np.ones(1)
    while refit := model.due_refit():
        worker = threading.Thread(target=refit.run)
        worker.start()
        for _ in range(2):
            model.learn(labels_of(odd, 2 * few, 401))
            model.predict(rows(numbers), 401)
        worker.join()
        refit.apply()
        assert right(model, odd.numbers, 2, 402) == 1
    assert right(model, numbers, sides, 402) > 0.95


def test_a_seeded_run_repeats():
    table = stream(*chessboard(1500))
    first, second = (Simulation(budget=0.2, delay=20).run(table).summary() for _ in range(2))
    assert first == second


def test_runs_of_one_class_are_not_drift():
    rng = np.random.default_rng(0)
    centres, kinds = rng.normal(size=(12, 6)), rng.integers(12, size=150).repeat(10)
    shifts = 0.5 * rng.normal(size=(150, 6)).repeat(10, axis=0)
    table = stream(centres[kinds] + shifts + 0.1 * rng.normal(size=(1500, 6)), kinds)
    sparse, dense = (
        Simulation(budget=budget, delay=50).run(table).summary()["accuracy"]
        for budget in (0.08, 0.4)
    )
    assert dense > sparse - 0.01


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize("settings", [{}, {"class_of_interest": "fraud"}])
def test_taught_positives_do_not_change_how_many_rows_are_flagged(settings, at_once):
    rng = np.random.default_rng(0)
    numbers, is_fraud = rng.normal(size=(12_000, 6)), rng.random(12_000) < 0.03
    numbers[is_fraud, :3] += 1.6
    simulation = Simulation(budget=0.08, **settings)
    simulation.run(stream(numbers, np.where(is_fraud, "fraud", "ok"))[:2500])
    learner, fresh = simulation.learner, examples(numbers[-3000:])
    before = np.mean(said(learner, fresh) == "fraud")
    chargebacks = examples(numbers[2500:][is_fraud[2500:]][:100])
    for part in [chargebacks] if at_once else [[each] for each in chargebacks]:
        learner.teach(part, ["fraud"] * len(part))
    assert abs(np.mean(said(learner, fresh) == "fraud") - before) < 0.02


def test_taught_positives_of_a_new_pattern_are_learned():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(3000, 4))
    simulation = Simulation(budget=0.08)
    simulation.run(stream(numbers, np.where(numbers[:, 0] > 1.8, "fraud", "ok")))
    novel = examples(rng.normal([-1, 3, 3, 0], 0.3, (50, 4)))
    assert set(said(simulation.learner, novel[25:])) == {"ok"}
    simulation.learner.teach(novel[:25], ["fraud"] * 25)
    assert np.mean(said(simulation.learner, novel[25:]) == "fraud") > 0.8


def test_taught_positives_bring_back_a_field_that_was_tuned_out():
    rng = np.random.default_rng(1)
    numbers, novel = rng.normal(size=(3000, 10)), rng.normal(size=(230, 10))
    novel[:, 4] = rng.normal(3.5, 0.3, 230)
    simulation = Simulation(budget=0.06)
    simulation.run(stream(numbers, np.where(numbers[:, 0] > 1.6, "fraud", "ok")))
    simulation.learner.teach(examples(novel[:30]), ["fraud"] * 30)
    assert np.mean(said(simulation.learner, examples(novel[30:])) == "fraud") > 0.4


def test_labels_that_count_for_less_give_way():
    numbers, model = np.random.default_rng(0).normal(size=(400, 2)), blank()
    truth, is_lie = numbers[:, 0] > 0, np.arange(300) % 3 > 0
    targets, weights = 1.0 * (truth[:300] ^ is_lie), np.where(is_lie, 0.05, 1)
    learn(model, rows(numbers[:300]), targets, 0, False, weights=weights)
    assert right(model, numbers[300:], truth[300:], 0) > 0.85


def labels_in_a_clump(seed):
    """Of 60, when half the stream is near-copies on the boundary, with labels by a coin toss."""
    rng = np.random.default_rng(seed)
    sides = rng.random(3000) < 0.5
    numbers = np.c_[rng.normal(3 * sides, 1), rng.random(3000)]
    numbers[::2] = rng.normal([1.5, 0.5], 0.002, (1500, 2))
    learner, table, asked = ActiveLearner(budget="2%"), examples(numbers), []
    for at in range(0, 3000, 50):
        for query in learner.observe(table[at : at + 50], list(map(str, range(at, at + 50))))[1]:
            asked.append(int(query.id))
            learner.label(query.id, str(sides[asked[-1]]))
    return sum(row % 2 == 0 for row in asked)


def test_a_clump_of_near_copies_takes_few_labels():
    assert np.mean([labels_in_a_clump(seed) for seed in range(5)]) < 16


def test_several_classes_an_example_are_learned():
    table = examples(np.random.default_rng(0).normal(size=(3000, 3)))
    labelled = [row | {"label": [name for name in row if row[name] > 0.5]} for row in table]
    assert Simulation(task="multilabel", budget=0.08).run(labelled).summary()["micro_f1"] > 0.85


@pytest.mark.parametrize(
    ("estimator", "task"), [(GPClassifier(), "classification"), (GPRegressor(), "regression")]
)
def test_the_river_estimators_are_the_default_model(estimator, task):
    numbers, labels = chessboard(60)
    given, default = ActiveLearner(model=estimator, task=task), ActiveLearner(task=task)
    for learner in (given, default):
        learner.teach(examples(numbers[:50]), labels[:50].tolist())
    assert given.strategy.name == "error_reduction"
    assert list(said(given, examples(numbers))) == list(said(default, examples(numbers)))


def test_a_wrong_parameter_is_named():
    with pytest.raises(SettingsError, match="did you mean forest_trees"):
        ActiveLearner(model_params={"forest_tree": 3})
