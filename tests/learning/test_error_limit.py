"""`max_error`, `min_precision` and the cut-off of a class of interest, against the truth."""

import pickle

import numpy as np
import pytest

import streamal
from streamal import ActiveLearner
from streamal.errors import SettingsError


def noisy(count, seed=0, shift=0.0, noise=0.0):
    """The class follows x, and is a toss-up near `shift`. A `noise` share is flipped anywhere."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=count)
    is_high = (x + 0.5 * rng.normal(size=count) > shift) ^ (rng.random(count) < noise)
    return [{"x": each} for each in x.tolist()], np.where(is_high, "high", "low")


def drive(learner, rows, truths, answers=lambda query, truth: True, first=0):
    """Each batch's values and `confident`, with the labels coming after the batch."""
    values, confident = [], []
    for start in range(0, len(rows), 100):
        ids = range(first + start, first + start + 100)
        predictions, queries = learner.observe(rows[start : start + 100], ids)
        values += predictions.values
        confident += [each.confident for each in predictions]
        for query in queries:
            if (row := int(query.id) - first) >= 0 and answers(query, truths[row]):
                learner.label(query.id, truths[row])
    return np.array(values), np.array(confident, bool)


@pytest.fixture(scope="module")
def trained():
    learner, (rows, truths) = ActiveLearner(max_error="5%", budget="8%"), noisy(6000)
    return learner, truths, *drive(learner, rows, truths)


@pytest.fixture(scope="module")
def deciding():
    """With a limit that this stream meets with room to spare, so that it ends with a cut-off."""
    drive(learner := ActiveLearner(max_error="10%", budget="8%"), *noisy(4000))
    return learner


def test_confident_predictions_keep_the_limit_and_the_status_is_true(trained):
    learner, truths, values, confident = trained
    wrong, report = values != truths, learner.stats.confidence
    assert wrong[confident].mean() <= 0.05 < wrong.mean() / 2
    assert not confident[:300].any()
    assert report.share == confident[-1000:].mean()
    assert confident.mean() > 0.15
    assert report.error.low <= wrong[confident].mean() <= report.error.high
    assert report.measured_against == "people"
    assert learner.stats.asked == pytest.approx(0.08 * 6000, rel=0.05)


def test_a_saved_or_pinned_model_marks_the_same_predictions(deciding, tmp_path):
    learner, probe = deciding, noisy(500, seed=1)[0]
    learner.save(path := tmp_path / "model")
    expected = learner.predict(probe).confident
    assert 0 < expected.sum() < len(probe)
    assert (streamal.load(path).predict(probe).confident == expected).all()
    assert (
        ActiveLearner(pinned_model=path, max_error="10%").predict(probe).confident == expected
    ).all()
    assert ActiveLearner(pinned_model=path).predict(probe).confident is None

    stricter = ActiveLearner(pinned_model=path, max_error="2%", budget="1%")
    assert not stricter.predict(probe).confident.any()
    stricter.observe(probe)
    assert stricter.predict(probe).confident.sum() < expected.sum()


def test_the_cut_off_follows_a_drift(deciding):
    learner = pickle.loads(pickle.dumps(deciding))
    rows, truths = noisy(2000, seed=2, noise=0.5)
    _, confident = drive(learner, rows, truths, first=6000)
    assert confident[:100].any()
    assert not confident[600:].any()


def test_labelers_who_skip_what_the_model_gets_wrong_do_not_make_it_confident():
    learner, (rows, truths) = ActiveLearner(max_error="5%", budget="10%"), noisy(6000)
    is_easy = lambda query, truth: (query.example["x"] > 0) == (truth == "high")  # noqa: E731
    drive(learner, rows[:1000], truths)
    _, confident = drive(learner, rows[1000:], truths[1000:], is_easy, first=1000)
    assert confident[-1000:].mean() < 0.05
    assert "skipped" in learner.stats.confidence.note


def test_with_no_answers_nothing_is_confident_and_the_status_says_why():
    learner, (rows, truths) = ActiveLearner(max_error=0.05), noisy(1500)
    learner.teach(rows[:500], truths[:500].tolist())
    _, confident = drive(learner, rows[500:], truths[500:], lambda *_: False)
    assert not confident.any()
    assert "0 audit items are answered" in learner.stats.confidence.note


def test_min_precision_sets_the_cut_off_of_a_rare_class():
    streams = [noisy(8000, seed, shift=1.5) for seed in range(3)]
    is_high, precisions = np.array([truths == "high" for _, truths in streams]), {}
    for limit in (None, "80%"):
        settings = {"class_of_interest": "high", "min_precision": limit, "budget": "5%"}
        values = [drive(ActiveLearner(**settings), *stream)[0] for stream in streams]
        is_flagged = np.array(values) == "high"
        assert 100 * len(streams) < is_flagged.sum() < 1.6 * is_high.sum()
        precisions[limit] = [each[at].mean() for each, at in zip(is_high, is_flagged, strict=True)]
    assert 1 - min(precisions["80%"]) <= 1.2 * 0.2 < 1 - max(precisions[None])  # a run's tolerance


def test_a_common_class_of_interest_costs_little_accuracy_unless_costs_say_so():
    (rows, truths), accuracy = noisy(2000, shift=0.7), []
    for settings in ({}, {"class_of_interest": "high"}, {"costs": "high=10"}):
        values = drive(ActiveLearner(budget="10%", **settings), rows, truths)[0]
        accuracy.append((values == truths)[500:].mean())
    assert accuracy[1] > accuracy[0] - 0.025 > accuracy[2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_error": "5"}, "not a share"),
        ({"max_error": "5%", "task": "regression"}, "does not apply"),
        ({"max_error": "5%", "audit_share": 0}, "audit_share"),
        ({"min_precision": "90%"}, "needs class_of_interest"),
    ],
)
def test_a_limit_that_cannot_be_kept_is_refused(settings, message):
    with pytest.raises(SettingsError, match=message):
        ActiveLearner(**settings)


def test_a_simulation_reports_the_confident_share_and_its_error():
    rows, truths = noisy(1500)
    simulation = streamal.Simulation(max_error="15%", budget="10%")
    table = [row | {"label": truth} for row, truth in zip(rows, truths.tolist(), strict=True)]
    steps = [(each.values, each.confident) for each in simulation.steps(table)]
    values, confident = map(np.concatenate, zip(*steps, strict=True))
    summary = simulation.scorecard.summary()
    assert summary["confident_share"] == confident.mean() > 0
    assert summary["confident_error"] == (values != truths)[confident].mean()
