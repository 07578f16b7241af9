"""Declared classes as a prior for text."""

import pickle

import numpy as np
import pytest

import streamal
from streamal import ActiveLearner, Simulation
from streamal.errors import SettingsError
from tests.learning.streams import accuracy, blobs, split

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TOPICS = {
    "lost_card": ["I have lost my card", "somebody stole my wallet", "my card has gone missing"],
    "lateDelivery": ["the delivery is late", "my parcel has not come", "where is the courier"],
    "refund": ["I want a refund for this", "give me my money back", "please repay the charge"],
}
ENDINGS = ["and I am upset about it", "so can you help me", "as I said on Monday", "thank you"]


def tickets(count, names=tuple(TOPICS)):
    rng, phrases = np.random.default_rng(0), list(TOPICS.values())
    return [
        {"text": f"{rng.choice(phrases[kind])}, {rng.choice(ENDINGS)} {row}", "label": names[kind]}
        for row, kind in enumerate(rng.integers(3, size=count))
    ]


def first_prediction(text, **settings):
    return ActiveLearner(**settings).observe({"text": text}).predictions[0].prediction


def test_shared_words_predict_the_first_example():
    text = "why are all of your deliveries so late this week"
    assert first_prediction(text, classes=list(TOPICS)) == "lateDelivery"
    assert first_prediction(text, classes="1,2,3") is None


def test_a_description_gives_a_code_its_meaning():
    described = {"1": "A lost or stolen card", "2": "A parcel that has not arrived"}
    text = "my parcel was sent a week ago and is not here"
    assert first_prediction(text, classes="1,2,3", class_descriptions=described) == "2"


@pytest.mark.parametrize(("classes", "message"), [("a,b", "not one of"), ("", "needs classes")])
def test_a_description_of_no_declared_class_is_refused(classes, message):
    with pytest.raises(SettingsError, match=message):
        ActiveLearner(classes=classes, class_descriptions={"c": "Something"})


def test_unlabeled_texts_move_the_classes_beyond_their_names():
    rows = tickets(90)
    examples, truths = split(rows)
    learner = ActiveLearner(classes=list(TOPICS), text_encoder=ENCODER)
    learner.observe(examples[:1])
    columns = [list(TOPICS).index(truth) for truth in truths]
    before = learner.predict(examples).probabilities[range(90), columns].mean()
    learner.observe(examples[1:])
    assert learner.predict(examples).probabilities[range(90), columns].mean() > before + 0.02
    assert accuracy(learner, rows) > 0.85


def test_labels_move_the_classes_but_never_vouch_for_themselves():
    examples, truths = split(tickets(60))
    truths[0] = next(name for name in TOPICS if name != truths[0])
    learner = ActiveLearner(classes=list(TOPICS), text_encoder=ENCODER, budget=0)
    learner.observe(examples)
    (prior,), row = learner.pipeline.model.priors, learner.pipeline.encoder.encode(examples[:1])
    column = list(TOPICS).index(truths[0])
    before = prior.forecaster().forecast(row).outputs[0, column]
    learner.teach(examples[:30], truths[:30])
    (prior,) = learner.pipeline.model.priors
    after, unseen = (
        each.forecast(row).outputs[0, column] for each in (prior.forecaster(), prior.held_out())
    )
    assert after > 10 * max(before, unseen)


@pytest.mark.parametrize("encoder", [None, ENCODER])
def test_a_saved_and_a_pickled_learner_predict_alike(encoder, tmp_path):
    examples, truths = split(tickets(60))
    examples[0]["own"] = "refund"
    learner = ActiveLearner(classes=list(TOPICS), text_encoder=encoder, prior_field="own")
    learner.observe(examples)
    learner.teach(examples[:2], truths[:2])
    learner.save(tmp_path / "model")
    expected = learner.predict(examples).probabilities
    for other in (streamal.load(tmp_path / "model"), pickle.loads(pickle.dumps(learner))):
        assert other.predict(examples).probabilities == pytest.approx(expected, abs=1e-6)


def test_labels_overrule_names_that_mislead():
    rows = tickets(400, names=["refund", "lost_card", "lateDelivery"])
    simulation = Simulation(classes=list(TOPICS), budget=0.1)
    simulation.run(rows)
    assert accuracy(simulation.learner, rows) > 0.97


def test_names_change_nothing_where_there_is_no_text():
    def shares(names):
        simulation = Simulation(classes=names, budget=0.1)
        return np.concatenate(
            [each.probabilities for each in simulation.steps(blobs(200, 0, names))]
        )

    assert np.array_equal(shares(["apple", "pear", "plum"]), shares(["1", "2", "3"]))
