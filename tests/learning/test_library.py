"""ActiveLearner among a Python user's other tools: frames, pickle, files and River."""

import doctest
import inspect
import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from river import datasets, linear_model, preprocessing
from river.active.base import ActiveLearningClassifier

import streamal
from streamal import ActiveLearner, QuantileSampler, Simulation, rank
from streamal.config.learner import LearnerSettings
from streamal.errors import InputError, SettingsError, StreamalError
from streamal.learning import river_active
from tests.learning.streams import Clock, blobs, feed, split
from tests.support import ROOT


def mixed(count, seed=0):
    """Rows with a number, a category, text, tags and an object."""
    return [
        row
        | {"shop": f"s{at % 5}", "text": f"about {row['label']} and {at % 7} other things"}
        | {"tags": ["new"] * (at % 2), "card": {"age": at % 11}}
        for at, row in enumerate(blobs(count, seed))
    ]


@pytest.fixture(scope="module")
def trained():
    learner = ActiveLearner(costs={"b": 3})
    learner.teach(*split(mixed(300)))
    return learner


@pytest.fixture(scope="module")
def file(trained, tmp_path_factory):
    trained.save(path := tmp_path_factory.mktemp("models") / "model")
    return path


def test_a_loaded_model_predicts_as_its_learner_did(trained, file):
    probe = [*split(mixed(200, 1))[0], {}, {"x": "oops", "unseen": 1}]
    assert streamal.load(file).predict(probe).as_dicts() == trained.predict(probe).as_dicts()


def test_a_model_file_of_format_1_opens():
    """The file must never be written again."""
    model = streamal.load(ROOT / "tests" / "learning" / "format_1.streamal")
    assert model.predict({})[0].novelty is model.predict({}).novelty is None
    examples, labels = split(mixed(200, 1))
    assert np.mean(np.array(model.predict(examples).values) == labels) > 0.95


def test_a_model_with_no_label_is_saved_too(tmp_path):
    ActiveLearner().save(tmp_path / "model")
    assert streamal.load(tmp_path / "model").predict({"x": 1}).values == [None]


def rewritten(file, change):
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(data := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return data.getvalue()


class Trap:
    def __reduce__(self):
        return pytest.fail, ("loading a model ran code",)


def with_a_pickle(name, content):
    np.save(array := io.BytesIO(), np.array([Trap()]), allow_pickle=True)
    return array.getvalue() if name.endswith(".npy") else content


def of_format_3(name, content):
    return json.dumps(json.loads(content) | {"format": 3}) if name.endswith(".json") else content


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: b"", "is not a streamal model"),
        (lambda file: pickle.dumps(Trap()), "is not a streamal model"),
        (lambda file: file.read_bytes()[:-500], "is damaged"),
        (lambda file: file.read_bytes()[:900] + b"!" * 9 + file.read_bytes()[909:], "is damaged"),
        (lambda file: rewritten(file, with_a_pickle), "is damaged"),
        (lambda file: rewritten(file, of_format_3), "has format 3.*upgrade streamal"),
    ],
)
def test_a_bad_model_file_gets_one_line(file, tmp_path, spoil, message):
    (tmp_path / "bad").write_bytes(spoil(file))
    with pytest.raises(InputError, match=f"^cannot load the model .*bad: it {message}[^\n]*$"):
        streamal.load(tmp_path / "bad")


def test_a_pinned_model_must_be_of_the_task(file):
    with pytest.raises(SettingsError, match="is for classification, not regression"):
        ActiveLearner(task="regression", pinned_model=file)


def test_a_version_does_not_depend_on_the_order_of_labels():
    def version(rows):
        learner = ActiveLearner()
        learner.teach(*split(rows))
        return learner.stats.model_version

    rows = blobs(20)
    assert version(rows) == version(rows[::-1]) != version([*rows[1:], rows[0] | {"label": "z"}])


@pytest.mark.parametrize("model", ["gp", "tree.HoeffdingTreeClassifier"])
def test_a_pickled_learner_goes_on_as_the_original_does(model):
    rows = [{"id": str(at), **row} for at, row in enumerate(mixed(900))]

    def go_on(learner, part):
        asked = feed(learner, part, answer=lambda query: rows[int(query.id)]["label"])
        return [query.id for query in asked], learner.predict(rows[:50]).as_dicts()

    learner = ActiveLearner(model=model, budget="10%", clock=Clock())
    go_on(learner, rows[:500])
    twin = pickle.loads(pickle.dumps(learner))
    assert go_on(twin, rows[500:]) == go_on(learner, rows[500:])


def test_frames_and_single_dicts_are_taken_like_lists():
    rows = blobs(60)
    rows[3]["y"] = None
    examples, labels = split(rows)
    frame = pd.DataFrame(rows, index=range(100, 160)).convert_dtypes()
    listed, framed = ActiveLearner(), ActiveLearner()
    listed.teach(examples, labels)
    framed.teach(frame[["x", "y"]], frame["label"])

    assert framed.predict(frame).as_dicts() == listed.predict(examples).as_dicts()
    assert framed.predict(examples[0]).values == listed.predict(examples[:1]).values
    framed.teach({"x": 9.0, "y": 9.0}, "far")
    assert "far" in framed.task.classes
    assert Simulation(budget="50%").run(frame).summary()["rows"] == 60
    assert len(rank(frame[["x", "y"]], 3)) == 3
    with pytest.raises(InputError, match="must be a dict of fields, not ndarray"):
        framed.observe(np.ones((3, 2)))


def test_the_settings_show_in_the_signature_and_the_help():
    assert inspect.signature(ActiveLearner).parameters["seed"].default == 0
    assert all(name in ActiveLearner.__doc__ for name in LearnerSettings.model_fields)


@pytest.mark.parametrize(
    "classifier", [None, preprocessing.StandardScaler() | linear_model.LogisticRegression()]
)
def test_the_sampler_drops_into_a_river_loop(classifier):
    model, right, doubts, asked = QuantileSampler(classifier, budget="10%", seed=0), 0, [], []
    assert isinstance(model.clone(), ActiveLearningClassifier)
    for x, y in datasets.Phishing():
        doubts.append(1 - max(model.predict_proba_one(x).values(), default=0))
        y_pred, ask = model.query_one(x)
        right += y_pred == y
        asked.append(ask)
        assert sum(asked) <= 0.1 * len(asked) + 1
        if ask:
            model.learn_one(x, y)
    assert sum(asked) >= 120
    assert right / len(asked) > 0.8
    assert np.median(np.array(doubts)[asked]) > np.quantile(doubts, 0.7)


def test_the_samplers_docstring_runs():
    assert doctest.testmod(river_active) == (0, 3)


@pytest.mark.parametrize("column", [list, np.array, lambda each: pd.Series(each, index=each)])
def test_ids_and_times_may_be_any_column_of_numbers(column):
    learner, numbers = ActiveLearner(budget=0.5), range(1, 21)
    _, queries = learner.observe(split(blobs(20))[0], column(numbers), column(numbers))
    assert len(queries) == 10
    assert all(query.id == str(int(query.seen_at)) for query in queries)
    assert [query.id for query in learner.ask([{"x": 1}], column([0]))] == ["0"]


@pytest.mark.parametrize("name", ["ids", "times"])
def test_too_few_ids_or_times_are_refused(name):
    with pytest.raises(InputError, match=f"2 examples, but 1 {name}"):
        ActiveLearner().observe([{"x": 1}, {"x": 2}], **{name: [1]})


@pytest.mark.parametrize("names", [[0, 1], [0, "a"], [("a", "x"), ("a", "y")]])
def test_columns_that_are_not_named_by_text_are_read(names):
    frame = pd.DataFrame([[at, at % 3] for at in range(10)], columns=names)
    for examples in (frame, frame.to_dict("records")):
        assert len(ActiveLearner(budget=0.5).observe(examples).queries) == 5
    (learner := ActiveLearner()).teach(frame, ["low"] * 5 + ["high"] * 5)
    assert learner.predict(frame[::9]).values == ["low", "high"]


@pytest.mark.parametrize("label", [["a", "b"], [["a", "b"]], []])
def test_one_example_is_taught_its_list_of_classes(label):
    learner = ActiveLearner(task="multilabel")
    learner.teach({"x": 1}, label)
    assert learner.stats.labels_learned == 1
    assert learner.task.classes == (["a", "b"] if label else [])


@pytest.mark.parametrize("path", [".", "file/model"])
def test_a_path_that_cannot_be_written_gets_one_line(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(StreamalError, match="cannot write the model"):
        ActiveLearner().save(path)
    assert [each.name for each in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize(
    ("field", "holding"),
    [("label", lambda y: {"Label": y}), ("case.y", lambda y: {"case": {"y": y}})],
)
def test_labels_are_found_under_any_spelling_that_hides_them_from_the_model(field, holding):
    rows = [{"x": x} | holding(y) for x, y in [(0, "a"), (9, "b"), (5, None)]]
    assert [pick.row for pick in rank(rows, 3, label_field=field)] == [2]
    assert Simulation(label_field=field).run(rows).summary()["rows_graded"] == 2


def test_nan_is_no_label_in_a_simulation():
    rows = pd.DataFrame({"x": [0, 1, 2], "label": [0, 1, None]}).to_dict("records")
    assert list(Simulation().run(rows).summary()["classes"]) == ["0", "1"]
