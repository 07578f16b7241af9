"""Whether a replica that has drained a backlog is as good as a learner that was never behind.

    python -m benchmarks.speed.catching_up DATA_FOLDER

Both get the same examples at a budget of 5%, with every query answered at once. Ten seconds after
the replica has caught up, both predict unseen rows from the last tenth of the stream.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.speed import library
from benchmarks.speed.stage import Stage
from benchmarks.speed.streams import STREAMS, Stream, stretch
from benchmarks.speed.timing import scratch
from streamal import ActiveLearner
from streamal.messages import Label
from tests.support import Cluster

BUDGET, SECONDS, BATCH = 0.05, 10, 100


def after_backlog(brokers: str, stream: Stream, unseen: list[dict], seed: int) -> list:
    with (
        scratch() as folder,
        Stage(brokers, stream) as stage,
        stage.service(folder, budget=BUDGET, seed=seed) as service,
    ):
        service.start().freeze()
        stage.send_examples()
        stage.start_labeler()
        service.resume()
        service.wait_for_status(600, examples=len(stream.examples))
        time.sleep(SECONDS)
        return [each["prediction"] for each in service.post("/v1/predict", unseen)]


def never_behind(stream: Stream, unseen: list[dict], seed: int) -> list:
    learner = ActiveLearner(budget=BUDGET, seed=seed)
    learner.learn(Label(**label) for label in stream.warm)
    library.follow(learner, stream, BATCH)
    return learner.predict(unseen).values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--streams", nargs="+", default=STREAMS)
    parser.add_argument("--records", type=int, default=40_000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with Cluster(1) as cluster:
        for name in given.streams:
            whole = stretch(given.data, name, given.records, given.seed)
            held_out = range(given.records * 9 // 10, given.records, 2)
            rows = [each for row, each in enumerate(whole.examples) if row not in held_out]
            stream, unseen = replace(whole, examples=rows), [whole.examples[r] for r in held_out]
            truths = np.array([whole.truths[row] for row in held_out])
            behind = after_backlog(cluster.brokers, stream, unseen, given.seed) == truths
            live = never_behind(stream, unseen, given.seed) == truths
            print(f"{name}: {behind.mean():.1%} after a backlog, {live.mean():.1%} without one")


if __name__ == "__main__":
    main()
