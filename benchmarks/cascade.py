"""The accuracy of a cascade's decisions, on real language models' recorded answers.

    python -m benchmarks.cascade DATA_FOLDER [STREAM...] [--fine-tune]

Each stream has the columns `text`, `label` and `llm`. streamal knows the classes' names, and an
answer comes 20 rows after it was asked for.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from streamal.config.settings import Settings
from streamal.learning.evaluation.cascade import CascadeSimulation

STREAMS = ("llm_banking77", "llm_isear")
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
RUNS = (("10%", "0%"), ("15%", "0%"), ("25%", "0%"), ("33%", "2%"))
DELAY = 20


def decisions(frame, calls, people, **settings):
    given = {"classes": sorted(set(frame["label"])), "text_encoder": ENCODER} | settings
    simulation = CascadeSimulation(Settings(llm_budget=calls, budget=people, **given), DELAY, "llm")
    simulation.run(frame)
    return simulation.decisions()


def main(folder, *streams, fine_tune=False):
    print("| Stream | Calls | People | Right | The language model alone |")
    print("|---|--:|--:|--:|--:|")
    for name in streams or STREAMS:
        frame = pd.read_csv(Path(folder) / f"{name}.csv.gz", dtype=str, keep_default_na=False)
        alone = np.mean(frame["llm"] == frame["label"])
        for calls, people in RUNS:
            found = decisions(frame, calls, people, fine_tune=fine_tune)
            shares = (
                found["calls"] / len(frame),
                found["shares"]["person"],
                found["accuracy"],
                alone,
            )
            print(f"| {name} | {' | '.join(f'{each:.1%}' for each in shares)} |", flush=True)


if __name__ == "__main__":
    arguments = [each for each in sys.argv[1:] if each != "--fine-tune"]
    main(*arguments, fine_tune="--fine-tune" in sys.argv)
