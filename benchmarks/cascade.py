"""The accuracy of a cascade's decisions, on real language models' recorded answers.

    python -m benchmarks.cascade DATA_FOLDER [STREAM...] [--calls SHARE...] [--people SHARE]
        [--fine-tune]

Each stream has the columns `text`, `label` and `llm`. streamal knows the classes' names, and an
answer comes 20 rows after it was asked for.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from streamal.config.settings import Settings
from streamal.learning.evaluation.cascade import CascadeSimulation

STREAMS = ("llm_banking77", "llm_isear")
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DELAY = 20


def decisions(frame, calls, people, **settings):
    given = {"classes": sorted(set(frame["label"])), "text_encoder": ENCODER} | settings
    simulation = CascadeSimulation(Settings(llm_budget=calls, budget=people, **given), DELAY, "llm")
    simulation.run(frame)
    return simulation.decisions()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("streams", nargs="*", default=STREAMS)
    parser.add_argument("--calls", nargs="+", default=["10%", "15%", "25%"])
    parser.add_argument("--people", default="0%")
    parser.add_argument("--fine-tune", action="store_true")
    given = parser.parse_args()
    print("| Stream | Calls | People | Right | The language model alone |\n|---|--:|--:|--:|--:|")
    for name in given.streams:
        frame = pd.read_csv(given.folder / f"{name}.csv.gz", dtype=str, keep_default_na=False)
        alone = np.mean(frame["llm"] == frame["label"])
        for calls in given.calls:
            found = decisions(frame, calls, given.people, fine_tune=given.fine_tune)
            spent = found["calls"] / len(frame), found["shares"]["person"]
            cells = (f"{each:.1%}" for each in (*spent, found["accuracy"], alone))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
