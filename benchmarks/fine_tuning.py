"""What `fine_tune` adds on text, with random labels and with streamal's own queries.

    python -m benchmarks.fine_tuning DATA_FOLDER [STREAM ...] [--labels N ...] [--budget SHARE]

The rows are shuffled, and the last 1,000 grade. The first 2,000 are seen unlabeled, and so many of
them are taught at once. With `--budget`, the rows are a stream whose queries are answered until
there are so many labels.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

from streamal import ActiveLearner

STREAMS = ("trec", "sst2", "llm_isear", "llm_banking77", "sms_spam")
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
GRADED, UNLABELED, BATCH = 1000, 2000, 25


def split(folder, name, seed=0):
    frame = pd.read_csv(Path(folder) / f"{name}.csv.gz", dtype=str, keep_default_na=False)
    frame = frame.sample(frac=1, random_state=seed)
    return frame[:-GRADED], frame[-GRADED:]


def taught(rows, counts, settings):
    for count in counts:
        learner = ActiveLearner(**settings, budget=0)
        learner.observe(rows[["text"]][:UNLABELED])
        learner.teach(rows[["text"]][:count], list(rows["label"][:count]))
        yield count, learner


def queried(rows, counts, settings):
    learner, labels, waiting = ActiveLearner(**settings), list(rows["label"]), list(counts)
    for start in range(0, len(rows), BATCH):
        batch = rows[["text"]][start : start + BATCH]
        for query in learner.observe(batch, range(start, start + len(batch))).queries:
            learner.label(query.id, labels[int(query.id)])
            if learner.stats.labels_learned == waiting[0]:
                yield waiting.pop(0), learner
                if not waiting:
                    return


def measure(folder, name, counts, budget=None, seed=0, **settings):
    """Yields the labels, the accuracy and the CPU seconds of learning since the line before."""
    (rows, graded), settings = split(folder, name, seed), {"text_encoder": ENCODER} | settings
    learners = taught(rows, counts, settings)
    if budget:
        learners = queried(rows, counts, settings | {"budget": budget})
    start = time.process_time()
    for count, learner in learners:
        seconds, predicted = time.process_time() - start, learner.predict(graded[["text"]]).values
        yield count, np.mean(graded["label"] == predicted), seconds
        start = time.process_time()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("streams", nargs="*", default=STREAMS)
    parser.add_argument("--labels", nargs="+", type=int, default=[100, 300, 1000])
    parser.add_argument("--budget")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    print("| Stream | Labels | Frozen | Fine-tuned | Its seconds |\n|---|--:|--:|--:|--:|")
    for name in given.streams:
        run = given.folder, name, given.labels, given.budget, given.seed
        frozen = list(measure(*run))
        for (count, before, _), (_, after, seconds) in zip(
            frozen, measure(*run, fine_tune=True), strict=False
        ):
            print(f"| {name} | {count} | {before:.1%} | {after:.1%} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
