"""What useless fields beside a text cost, in points of accuracy over a stream's first rows.

python -m benchmarks.side_fields DATA_FOLDER [TEXT_ENCODER]
"""

import string
import sys

import numpy as np
import pandas as pd

from benchmarks.fine_tuning import split
from streamal import Simulation

STREAMS, OTHERS = ("trec", "sst2", "llm_isear"), ("sms_spam", "llm_banking77")
ROWS, BUDGET, SEEDS = 1000, "10%", 4


def forms(folder, texts):
    """No name tells which field is the text."""
    rng, letters = np.random.default_rng(0), list(string.ascii_lowercase)

    def made_up(words):
        return [" ".join(map("".join, each)) for each in rng.choice(letters, (ROWS, words, 5))]

    numbers = {"a": rng.poisson(1, ROWS), "c": rng.lognormal(5, 2, ROWS).round()}
    categories = {"d": rng.choice(letters[:6], ROWS), "e": rng.choice(letters[:12], ROWS)}
    prose = [list(split(folder, name)[0]["text"][:ROWS]) for name in OTHERS]
    return {
        "Alone": {"b": texts},
        "A table": {"b": texts} | numbers | categories,
        "Made-up words": {"a": made_up(3), "b": texts, "c": made_up(2), "d": made_up(8)},
        "Other prose": {"a": prose[0], "b": texts, "c": prose[1]},
    }


def accuracy(frame, **settings):
    right = []
    for seed in range(SEEDS):
        rows = frame.sample(frac=1, random_state=seed)
        steps = Simulation(budget=BUDGET, seed=seed, **settings).steps(rows)
        right += list(rows["label"] == [value for each in steps for value in each.values])
    return 100 * np.mean(right)


def main(folder, text_encoder=None):
    table = {}
    for name in STREAMS:
        rows = split(folder, name)[0][:ROWS]
        for form, fields in forms(folder, list(rows["text"])).items():
            frame = pd.DataFrame(fields | {"label": list(rows["label"])})
            table.setdefault(form, {})[name] = accuracy(frame, text_encoder=text_encoder)
    print(pd.DataFrame(table).round(1).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
