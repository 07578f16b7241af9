"""The time of a search by words over 100,000 labels and a million kept examples.

    python -m benchmarks.search [--labels N] [--kept N]

The texts are made up, with words as unevenly common as a language's.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np

from streamal.config.settings import Settings
from streamal.learning.features.roles import Roles
from streamal.messages import Label
from streamal.service.outcomes import open_kept
from streamal.service.service import Service
from streamal.storage.ledger.kept import KeptExample
from streamal.web import serve

SEARCHES = {
    "the commonest word": {"q": "w1"},
    "two common words": {"q": "w1 w2"},
    "a rare word": {"q": "w40000"},
    "common words that no text has together": {"q": " ".join(f"w{n}" for n in range(1, 14))},
    "a common word, and a class with no label": {"q": "w1", "class": "c"},
    "a common word, and a labeler with no label": {"q": "w1", "labeler": "nobody"},
}


def batches(count: int, prefix: str) -> Iterator[list[dict]]:
    rng = np.random.default_rng(count)
    for start in range(0, count, 5000):
        words = np.exp(rng.uniform(0, np.log(50_000), (5000, 12))).astype(int).tolist()
        yield [
            {"id": f"{prefix}{start + at}", "text": " ".join(f"w{each}" for each in row)}
            for at, row in enumerate(words)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=int, default=100_000)
    parser.add_argument("--kept", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        given = {"port": 0, "budget": 0, "keep_examples": "7d", "classes": "a,b,c"}
        settings, spent = Settings.checked(state_dir=Path(folder), **given), 0.0
        with closing(open_kept(settings, Roles(settings))) as kept:
            for batch in batches(arguments.kept, "k"):
                began = time.process_time()
                now = time.time()
                kept.add([KeptExample(each["id"], now, each) for each in batch], now, dict)
                spent += time.process_time() - began
        print(f"keeping and indexing: {1e6 * spent / arguments.kept:.0f} µs of CPU an example")
        with Service(settings) as service, serve(service) as url:
            for batch in batches(arguments.labels, "l"):
                labels = ("ab"["w1 " in each["text"]] for each in batch)
                pairs = zip(batch, labels, strict=True)
                service.submit_labels([Label(id=x["id"], label=y, example=x) for x, y in pairs])
            service.settle()
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
                for name, params in SEARCHES.items():
                    replies = [http.get("/v1/search", params=params) for _ in range(5)]
                    times = sorted(1000 * each.elapsed.total_seconds() for each in replies)
                    hits = len(replies[0].raise_for_status().json())
                    print(f"{name}: {hits} hits, median {times[2]:.0f} ms, most {times[4]:.0f} ms")


if __name__ == "__main__":
    main()
