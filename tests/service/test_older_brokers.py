"""The loop on brokers before Kafka 3.7, which describe their cluster in an older form."""

import pytest

from tests.service.helpers import Topics, examples, reaches, truth
from tests.support import Cluster


@pytest.mark.parametrize("version", ["3.0.2", "3.6.2"])
def test_the_loop_runs_and_resumes(version, start, unique):
    with Cluster(version=version) as cluster:
        topics, rows = Topics(cluster.brokers, unique), examples(200)
        service = start(budget="10%", **topics.settings)
        topics.send("examples", rows[:100])
        reaches(service, examples=100)
        asked = topics.messages("queries")
        topics.send("labels", [{"id": q["id"], "label": truth(q["example"])} for q in asked])
        reaches(service, labels_learned=len(asked))
        assert len(asked) >= 10

        service = start(budget="10%", **topics.settings)
        topics.send("examples", rows[100:])
        reaches(service, examples=200, labels_learned=len(asked))
        start.stop()
        assert topics.uncommitted() == 0
