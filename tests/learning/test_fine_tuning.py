import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load

import streamal
from streamal import ActiveLearner
from streamal.errors import SettingsError
from streamal.learning.fine_tuning.job import train_in_line, train_in_process
from streamal.messages import Label
from tests.support.tiny_encoder import middle_word, rows, taught, weights_in

TASKS = {
    "classification": middle_word,
    "multilabel": lambda row: [middle_word(row), "any"],
    "regression": lambda row: 1000.0 + 50 * (middle_word(row) == "high"),
}


def learner_with(settings, count, label=middle_word, **more):
    learner = ActiveLearner(**settings | more)
    learner.learn(taught(count, label))
    return learner


def saved_weights(learner):
    return weights_in(learner.pipeline.saved().to_bytes())


def error(learner, label):
    unseen, task = rows(200, 10_000), learner.task
    pairs = zip(learner.predict(unseen).values, map(label, unseen), strict=True)
    score = np.mean([task.score(guess, task.meaning(truth)) for guess, truth in pairs])
    return 1 - score if task.measure.is_share else score


@pytest.mark.parametrize("task", TASKS)
def test_it_learns_what_the_frozen_encoder_does_not(tuning, task):
    tuned = learner_with(tuning, 240, TASKS[task], task=task)
    frozen = learner_with(tuning, 240, TASKS[task], task=task, fine_tune=False)
    assert tuned.stats.fine_tuning.is_consulted
    assert error(tuned, TASKS[task]) < error(frozen, TASKS[task]) / 2
    assert frozen.stats.fine_tuning is None


def test_it_is_repeatable_and_a_copy_predicts_the_same(tuning, tmp_path):
    learner, unseen = learner_with(tuning, 240), rows(30, 10_000)
    learner.save(path := tmp_path / "model")
    copies = streamal.load(path), pickle.loads(pickle.dumps(learner)), learner_with(tuning, 240)
    for copy in copies:
        assert (copy.predict(unseen).probabilities == learner.predict(unseen).probabilities).all()
    assert any("query.weight" in name for name in load(weights_in(path.read_bytes())))
    script = f"import sys, streamal; streamal.load({str(path)!r}); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_labels_that_it_has_memorised_earn_it_nothing(tuning, monkeypatch):
    monkeypatch.setattr("streamal.learning.fine_tuning.training.FEWEST_EPOCHS", 30)
    monkeypatch.setattr("streamal.learning.fine_tuning.training.MOST_EPOCHS", 30)
    rng = np.random.default_rng(0)
    learner = learner_with(tuning, 240, lambda row: str(rng.choice(["low", "high"])))
    assert learner.stats.fine_tuning.labels == 240
    member = learner._loop.trainer.tuner.tuned.member
    assert member.forecast([row["text"] for row in rows(240)]).max(axis=1).mean() > 0.7
    assert learner.predict(rows(100, 10_000)).probabilities.max(axis=1).mean() < 0.65


def test_grading_tunes_anew_and_never_on_the_graded_labels(tuning, jobs, monkeypatch):
    monkeypatch.setattr("streamal.learning.evaluation.grading.MOST_FOLDS", 3)
    learner = learner_with(tuning, 240)
    jobs.clear()
    evaluation = learner.evaluate(against={"fine_tune": False})
    assert evaluation.against.verdict == "worse"
    assert jobs[0].start is None
    assert max(len(each.tokens) for each in jobs) < 240


def test_a_review_finds_a_wrong_label_that_was_tuned_on(tuning):
    def length(row):
        return "long" if row["text"].count("w7") else "short"

    labels = taught(100, length)
    wrong = labels[7] = labels[7].model_copy(
        update={"label": "long" if labels[7].label == "short" else "short"}
    )
    learner = ActiveLearner(**tuning)
    learner.learn(labels)
    assert wrong.id in [each.id for each in learner.review(5)]


@pytest.mark.parametrize("answer", ["other", None])
def test_a_correction_or_retraction_replaces_the_weights_that_learned_it(tuning, jobs, answer):
    learner = learner_with(tuning, 240)
    before, _ = saved_weights(learner), jobs.clear()
    learner.label("e3", answer)
    assert jobs[0].start is None
    assert saved_weights(learner) not in (before, None)


def test_relearning_keeps_weights_that_never_saw_the_label(tuning, jobs):
    """The corrected label comes first, so the classes are discovered in another order."""
    learner, early = learner_with(tuning, 240), rows(1, 500)[0]
    before, _ = saved_weights(learner), jobs.clear()
    other = next(name for name in learner.task.classes[1:])
    learner.learn([Label(id="early", label="third", example=early, seen_at=0)])
    order = list(learner.task.classes)
    learner.label("early", other)
    assert list(learner.task.classes) == order[1::-1]
    assert (jobs, saved_weights(learner)) == ([], before)
    assert error(learner, middle_word) < 0.1


def test_in_a_stream_later_rounds_go_on_from_the_last(tuning, jobs, monkeypatch):
    monkeypatch.setattr("streamal.learning.fine_tuning.tuner.CONTINUED_LABELS", 45)
    learner, stream = ActiveLearner(**tuning, budget="50%"), rows(300)
    for start in range(0, len(stream), 10):
        for query in learner.observe(stream[start : start + 10]).queries:
            learner.label(query.id, middle_word(query.example))
    assert [each.start is None for each in jobs] == [len(each.tokens) < 45 for each in jobs]
    assert 5 < len(jobs) < 12
    assert learner.stats.fine_tuning.is_consulted
    assert error(learner, middle_word) < 0.1


def test_a_machines_answers_are_tuned_on(tuning):
    learner = ActiveLearner(**tuning)
    learner.learn(taught(240, source="machine"))
    assert error(learner, middle_word) < 0.1


def test_a_failure_leaves_the_frozen_encoder_serving(tuning, tmp_path, caplog):
    for name in ("model.onnx", "tokenizer.json", "config.json"):
        (tmp_path / name).symlink_to(f"{tuning['text_encoder']}/{name}")
    learner = learner_with(tuning, 60, text_encoder=str(tmp_path))
    report = learner.stats.fine_tuning
    assert (report.labels, report.is_consulted) == (0, False)
    assert "model.safetensors" in report.problem
    assert caplog.text.count("could not be fine-tuned") == 1
    assert set(learner.predict(rows(20)).values) == {"low", "high"}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"text_encoder": None}, "text_encoder"), ({"model": "naive_bayes.GaussianNB"}, "model gp")],
)
def test_settings_that_cannot_be_tuned_are_refused(tuning, settings, cause):
    with pytest.raises(SettingsError, match=f"fine_tune needs .*{cause}"):
        ActiveLearner(**tuning | settings)


def test_without_torch_the_extra_is_named(tuning, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(SettingsError, match=r"streamal\[tune\]"):
        ActiveLearner(**tuning)


def test_another_process_gives_the_same_weights(tuning, jobs, monkeypatch):
    learner_with(tuning, 30)
    monkeypatch.undo()  # the other process has the usual rate
    monkeypatch.setattr("streamal.learning.fine_tuning.job.LOWEST_PRIORITY", os.nice(0))
    assert train_in_process(lambda: None, jobs[0]).weights == train_in_line(jobs[0]).weights


def test_unlabeled_texts_place_the_classes_and_leave_the_weights_alone(tuning):
    members = []
    for start in (5000, 6000):
        learner = ActiveLearner(**tuning, budget=0, classes=["low", "high", "unused"])
        learner.observe(rows(400, start))
        learner.learn(taught(300))
        assert error(learner, middle_word) < 0.1
        members.append(learner._loop.trainer.tuner.tuned.member)
    assert members[0].weights == members[1].weights
    assert not np.allclose(members[0].slopes, members[1].slopes)
    assert members[0].forecast([row["text"] for row in rows(50, 7000)])[:, 2].max() < 1e-3
