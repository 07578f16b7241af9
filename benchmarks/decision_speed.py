"""Whether decisions keep up with a slow language model, on the embedded log.

    python -m benchmarks.decision_speed [CALLS_A_SECOND [SECONDS]]

A server on loopback takes a second a call, and gets a fifth of the examples.
"""

import json
import sys
import tempfile
import time

import numpy as np

from streamal.config.settings import Settings
from streamal.service.service import Service
from tests.support.chat import chat_server, completion, example_in

SHARE, SENDS_A_SECOND = 0.2, 10


def reply(request, _):
    time.sleep(1)
    return 200, completion("high" if example_in(request)["x"] > 0 else "low")


def main(calls=20, seconds=30):
    rng, size = np.random.default_rng(0), round(float(calls) / SHARE / SENDS_A_SECOND)
    given = {"classes": "low,high", "budget": 0, "llm_model": "slow", "llm_budget": SHARE}
    with tempfile.TemporaryDirectory() as folder, chat_server(reply) as url:
        settings = Settings.checked(state_dir=folder, decisions_topic="d", llm_url=url, **given)
        with Service(settings) as service:
            service.wait_ready()
            sent, waits, read = {}, {}, 0
            began, used, total = (
                time.time(),
                time.process_time(),
                int(seconds) * SENDS_A_SECOND * size,
            )
            while read < total and time.time() < began + int(seconds) + 60:
                if len(sent) < min((time.time() - began) * SENDS_A_SECOND * size, total):
                    rows = [{"id": str(len(sent) + n), "x": rng.normal()} for n in range(size)]
                    sent |= {row["id"]: time.time() for row in rows}
                    service.submit_examples(json.dumps(rows).encode())
                for each in service.decisions(read, 10_000, 0.01):
                    waits.setdefault(each["decided_by"], []).append(time.time() - sent[each["id"]])
                    read += 1
            print(f"{read:,} of {total:,} decided, in {time.process_time() - used:.0f} s of CPU")
    for name, found in waits.items():
        median, tail = np.quantile(found, [0.5, 0.99])
        print(f"{name}: {len(found):,}, median wait {median:.3f} s, 99th percentile {tail:.3f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
