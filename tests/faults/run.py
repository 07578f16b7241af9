"""One run: faults in a seeded order under traffic, then the comparison with the record."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from tests.faults.rig import Plan, Rig


def run_faults(
    plan: Plan, faults: Sequence[Callable[[Rig], None]], folder: Path, least_examples: int = 0
) -> dict[str, int]:
    """Raises Violation for a broken promise, and TimeoutError for a hang."""
    with Rig(plan, folder) as rig:
        for number, fault in enumerate(rig.random.sample(faults, len(faults)), 1):
            print(f"{number:3} {fault.__name__.replace('_', ' '):36}", end="", flush=True)
            start = time.monotonic()
            fault(rig)
            rig.settle()
            print(f"{time.monotonic() - start:5.1f} s {len(rig.record.examples):10,} examples")
        while len(rig.record.examples) < least_examples:
            rig.traffic.feeder.burst(50_000)
            rig.settle()
        rig.drain()
        return {"faults": len(faults)} | rig.check_examples() | rig.check_labels()
