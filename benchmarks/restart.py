"""Time from launch to readiness with many labels, on real Kafka. Fails at 30 s. Linux only."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.restless_stream import examples, truth
from benchmarks.soak import CHUNK, megabytes
from tests.faults.traffic import produce_labels, producer
from tests.support import Cluster, Service

MOST_SECONDS = 30


def timed_start(service: Service, labels: int, case: str) -> float:
    """Includes a first prediction, in case a model leaves work until then."""
    unseen = examples(labels, 500)
    start = time.monotonic()
    service.start(timeout=600)
    learned = service.status()["labels_learned"]
    predictions = service.post("/v1/predict", unseen)
    seconds = time.monotonic() - start
    if learned != labels:
        sys.exit(f"ready with {learned:,} of {labels:,} labels")
    right = [p["prediction"] == truth(e["id"], e) for p, e in zip(predictions, unseen, strict=True)]
    print(
        f"{case}: {seconds:.1f} s, peak {megabytes(service, 'VmHWM'):.0f} MB, "
        f"ledger {service.status()['ledger_bytes'] / 1e6:.0f} MB, "
        f"accuracy {sum(right) / len(right):.1%}"
    )
    service.stop()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=int, default=100_000)
    count = parser.parse_args().labels
    with (
        Cluster() as kafka,
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder), brokers=kafka.brokers) as service,
    ):
        service.start().stop()  # creates the topics
        sender = producer(kafka.brokers)
        for start in range(0, count, CHUNK):
            rows = examples(start, min(CHUNK, count - start))
            produce_labels(
                sender, [{"id": e["id"], "label": truth(e["id"], e), "example": e} for e in rows]
            )
        timed_start(service, count, f"{count:,} labels on the topic, and an empty ledger")
        seconds = timed_start(service, count, f"{count:,} labels in the ledger")
    sys.exit(seconds >= MOST_SECONDS)


if __name__ == "__main__":
    main()
