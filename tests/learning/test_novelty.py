"""Novelty, the doubt that follows from it, and the answer that no class fits."""

import pickle
import random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import streamal
from streamal import ActiveLearner
from streamal.messages import NONE_OF_THESE

_WORDS = random.Random(0)
VOCABULARY = ["".join(_WORDS.choices("abcdefghiklmnoprstuvw", k=6)) for _ in range(400)]


def texts(topics, count, seed=0):
    """Each topic has ten words of its own, and all share twenty."""
    rng = random.Random(seed)
    chosen = rng.choices(topics, k=count)
    own = [rng.choices(VOCABULARY[20 + 10 * each :][:10], k=5) for each in chosen]
    rows = [{"text": " ".join(words + rng.choices(VOCABULARY[:20], k=5))} for words in own]
    return rows, [f"t{each}" for each in chosen]


def points(centres, count, seed=0):
    rng = np.random.default_rng(seed)
    chosen = rng.choice(centres, count)
    numbers = rng.normal(size=(count, 5)) + 6 * np.eye(5)[chosen]
    return [dict(zip("abcde", row, strict=True)) for row in numbers.tolist()], chosen.tolist()


def taught(make, **settings):
    learner = ActiveLearner(**settings)
    learner.teach(*make([0, 1, 2], 150))
    return learner


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (texts, {}),
        (points, {}),
        (points, {"task": "regression"}),
        (points, {"model": "naive_bayes.GaussianNB"}),
    ],
)
def test_novelty_tells_kinds_that_were_never_labelled(make, settings):
    learner = taught(make, **settings)
    known, new = (learner.predict(make(each, 200, 1)[0]) for each in ([0, 1, 2], [3, 4]))
    assert roc_auc_score([0] * 200 + [1] * 200, [*known.novelty, *new.novelty]) > 0.98
    assert 0.03 < np.mean(known.novelty > 0.5) < 0.2
    assert 0 <= known.novelty.min() <= new.novelty.max() <= 1
    assert [each.novelty for each in new] == pytest.approx(new.novelty)
    assert learner.predict(make([0, 1, 2], 150)[0]).novelty.max() < 0.01


def test_texts_of_unknown_topics_get_no_high_probability_and_known_ones_keep_theirs():
    learner = taught(texts)
    known, new = (learner.predict(texts(each, 200, 1)[0]) for each in ([0, 1, 2], [3, 4]))
    assert np.mean(known.confidence > 0.9) > 0.8
    assert new.confidence.max() < 0.9


@pytest.mark.parametrize(
    ("make", "row"),
    [(texts, {"text": "zzxq 👍"}), (texts, {"text": ""}), (texts, {"other": 1}), (points, {})],
)
def test_nonsense_and_blank_rows_get_the_class_shares(make, row):
    learner = ActiveLearner()
    rows, labels = make([0, 0, 0, 1], 200)
    learner.teach(rows, labels)
    found = learner.predict([row])
    share = labels.count(labels[0]) / 200
    assert found[0].probabilities[str(labels[0])] == pytest.approx(share, abs=0.05)
    assert found.novelty[0] > 0.99


def test_a_row_with_only_the_users_own_score_follows_that_score(tmp_path):
    rows, labels = points([0, 1], 40)
    first = str(labels[0])
    learner = ActiveLearner(prior_field="score", class_of_interest=first)
    scores = [0.95 if str(each) == first else 0.05 for each in labels]
    learner.teach([row | {"score": each} for row, each in zip(rows, scores, strict=True)], labels)
    learner.save(tmp_path / "model")
    for model in (learner, streamal.load(tmp_path / "model")):
        found = model.predict([{"score": 0.99}, {"score": 0.01}, {}])
        high, low, blank = (each.probabilities[first] for each in found)
        assert high > 0.7 > blank > 0.3 > low


def test_a_text_that_says_nothing_of_the_label_casts_no_doubt_on_the_table():
    rows, labels = points([0, 1], 200)
    learner = ActiveLearner()
    learner.teach([a | b for a, b in zip(rows, texts([0, 1, 2], 200, 5)[0], strict=True)], labels)
    assert learner.predict([rows[0] | {"text": "zzxq yyjq"}]).confidence[0] > 0.9


def test_a_label_ends_the_novelty_of_its_example_but_not_of_an_earlier_prediction():
    learner, (rows, labels) = taught(points), points([4], 1)
    before = learner.predict(rows)
    learner.teach(rows, labels)
    assert before.novelty[0] > 0.9
    assert learner.predict(rows).novelty[0] < 0.01
    assert ActiveLearner().predict(rows).novelty.tolist() == [1]


def test_a_rare_class_stays_familiar_among_more_labels_than_are_kept():
    learner, (rare, _) = ActiveLearner(model="naive_bayes.GaussianNB"), points([4], 5)
    learner.teach(rare, ["rare"] * 5)
    learner.teach(*points([0, 1], 6000))
    assert learner.predict(rare).novelty.max() < 0.01


@pytest.mark.parametrize("make", [texts, points])
def test_saved_pinned_and_pickled_models_give_the_same(make, tmp_path):
    learner, rows = taught(make), [*make([0, 3], 20, 1)[0], {}]
    learner.teach(*make([0], 3, 2))
    learner.save(path := tmp_path / "model")
    live = learner.predict(rows)
    copies = (
        streamal.load(path),
        ActiveLearner(pinned_model=path),
        pickle.loads(pickle.dumps(learner)),
    )
    for found in (each.predict(rows) for each in copies):
        assert found.novelty == pytest.approx(live.novelty)
        assert found.probabilities == pytest.approx(live.probabilities, abs=1e-6)


def answer_stream(learner, rows, labels, known):
    asked = []
    for at in range(0, len(rows), 50):
        for query in learner.observe(rows[at : at + 50], ids=range(at, at + 50)).queries:
            asked.append((query, label := labels[int(query.id)]))
            learner.label(query.id, label if label in known else NONE_OF_THESE)
    return asked


@pytest.mark.parametrize("make", [texts, points])
def test_none_of_these_is_learned_and_never_predicted(make, tmp_path):
    known = set(make([0, 1, 2], 50)[1])
    learner = ActiveLearner(classes=sorted(known), budget="10%", audit_share=0.3)
    asked = answer_stream(learner, *make([0, 1, 2, 3], 1500), known)
    picks = [label for query, label in asked[75:] if query.reason != "audit"]
    assert np.mean([label not in known for label in picks]) < 0.5
    learner.save(path := tmp_path / "model")
    for model in (learner, streamal.load(path), ActiveLearner(pinned_model=path)):
        found = model.predict(make([3], 50, 1)[0])
        assert set(found.values) <= set(map(str, known))
        assert found.confidence.max() < 0.5
        assert np.mean([each.probabilities[NONE_OF_THESE] for each in found]) > 0.8
    assert learner.monitor.quality.report().accuracy.value < 0.9


def test_none_of_these_alone_gives_no_prediction_and_is_no_class_among_several():
    learner, several = ActiveLearner(), ActiveLearner(task="multilabel")
    for each in (learner, several):
        each.teach({"x": 1}, "(None of these)")
    assert learner.predict({"x": 1}).values == [None]
    assert several.task.classes == []


@pytest.mark.parametrize("make", [texts, points])
@pytest.mark.parametrize("joins", [False, True])
def test_the_alert_fires_when_a_kind_joins_the_stream_and_not_otherwise(make, joins):
    learner, known = ActiveLearner(budget="2%"), set(make([0, 1, 2], 50)[1])
    rows, labels = map(
        list.__add__, make([0, 1, 2], 2000), make([0, 1, 2] * 3 + [3] * joins, 1000, 1)
    )
    alerts = []
    for at in range(0, 3000, 250):
        for query in learner.observe(rows[at : at + 250], ids=range(at, at + 250)).queries:
            label = labels[int(query.id)]
            learner.label(query.id, label if label in known else NONE_OF_THESE)
        alerts.append(report.alerts if (report := learner.novel_share()) else 0)
    assert (alerts[7], alerts[-1]) == (0, joins)
    new_share = np.mean([label not in known for label in labels[-500:]])
    assert new_share - 0.02 <= report.share <= new_share + 0.07


def test_nonsense_gets_the_shares_of_the_stream_and_not_of_the_picked_labels():
    learner = ActiveLearner()
    learner.teach(*texts([0, 1], 60))
    learner.observe(texts([0] * 9 + [1], 1000, 1)[0])
    assert learner.predict({"text": "zzxq"})[0].probabilities["t0"] == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("prior", [{}, {"prior_field": "guess"}], ids=["class names", "own model"])
def test_none_of_these_is_not_confident_whatever_a_prior_says(prior):
    learner = ActiveLearner(classes="t0,t1,t2", budget="20%", max_error="10%", **prior)
    rows, labels = texts([0, 1, 2] * 2 + [3], 2000)
    rows = [
        row | {"guess": min(label, "t2")} if prior else row
        for row, label in zip(rows, labels, strict=True)
    ]
    answer_stream(learner, rows[:1800], labels, {"t0", "t1", "t2"})
    confident, is_new = learner.predict(rows[1800:]).confident, np.array(labels[1800:]) == "t3"
    assert confident[~is_new].mean() > 0.8
    assert confident[is_new].mean() < 0.1
