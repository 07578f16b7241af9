"""Many labels cost less each, and the model stays as good."""

import numpy as np
import pytest

from streamal import ActiveLearner, Simulation
from streamal.messages import Label
from tests.learning.streams import Clock, Replica, accuracy, batches, blobs, split


def drain(rows, *, is_backlog):
    """Answer a tenth of the rows. A batch and a refit each take 0.1 s. Also gives the refits."""
    replica, refits = Replica(clock := Clock(), model="gp", classes="a,b,c", budget=0.1), 0
    for number, batch in enumerate(batches(rows, 200)):
        clock.now += 0.1
        examples, now = split(batch)[0], clock()
        ids = [str(200 * number + row) for row in range(len(batch))]
        queries = replica.loop.observe(examples, ids, [now] * len(ids), now, is_backlog).queries
        replica.record(queries, [Label(id=q.id, label=rows[int(q.id)]["label"]) for q in queries])
        while work := replica.loop.trainer.due_work(clock()):
            work.run()
            work.apply()
            clock.now += 0.1
            refits += 1
    return replica, refits


def right(replica, rows):
    examples, truths = split(rows)
    return np.mean(np.array(replica.loop.predict(examples, None).values) == np.array(truths))


def test_in_a_backlog_fitting_takes_a_tenth_of_the_time_and_then_catches_up():
    rows, unseen = blobs(12_000), blobs(1000, seed=1)
    (live, usual), (behind, fewer) = (drain(rows, is_backlog=each) for each in (False, True))
    assert 1 / 13 < fewer / (fewer + 60) < 1 / 8
    assert usual / (usual + 60) > 1 / 5
    behind.clock.now += 2
    behind.work()
    assert behind.stats.labels_learned == live.stats.labels_learned == 1200
    assert right(behind, unseen) > right(live, unseen) - 0.01


@pytest.mark.parametrize("is_backlog", [False, True])
def test_a_query_says_whether_it_was_asked_in_a_backlog(is_backlog):
    queries = ActiveLearner().observe(split(blobs(200))[0], is_backlog=is_backlog).queries
    assert {query.in_backlog for query in queries} == {is_backlog}


def test_a_drift_in_a_backlog_is_followed():
    turned = {"classes": ("b", "c", "a")}
    replica, _ = drain(blobs(8000) + blobs(1200, seed=1, **turned), is_backlog=True)
    assert right(replica, blobs(1000, seed=2, **turned)) > 0.9


def test_a_simulation_gathers_labels_once_they_are_many_and_keeps_its_budget():
    simulation = Simulation(budget=0.2, delay=30)
    sizes = [len(each) for each in simulation.steps(blobs(4000))]
    assert max(sizes[:100]) == 5
    assert max(sizes) > 10
    assert simulation.scorecard.summary()["labels"] == 800
    assert accuracy(simulation.learner, blobs(1000, seed=1)) > 0.97
