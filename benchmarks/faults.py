"""The long fault run: three brokers, three replicas, and every fault several times."""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

from tests.faults.faults import FAULTS
from tests.faults.rig import Plan
from tests.faults.run import run_faults

LARGEST_DISK = 1 << 30


def main() -> None:
    names = {fault.__name__: fault for fault in FAULTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=3)
    parser.add_argument("--replicas", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=5, help="times each fault is made")
    parser.add_argument("--examples", type=int, default=1_000_000, help="at least this many")
    parser.add_argument("--only", nargs="+", choices=names, default=list(names), metavar="FAULT")
    parser.add_argument("--small-disk", type=Path, help="an empty file system that may be filled")
    options = parser.parse_args()
    if options.small_disk and shutil.disk_usage(options.small_disk).total > LARGEST_DISK:
        parser.error("--small-disk is filled to the brim, so it may be 1 GiB at most")

    plan = Plan(options.seed, options.brokers, options.replicas, 800, small_disk=options.small_disk)
    faults = [names[name] for name in options.only] * options.rounds
    folder, start = Path(tempfile.mkdtemp(prefix="streamal-faults-")), time.monotonic()
    print(f"The replicas' logs and ledgers are in {folder}, and stay there if the run fails")
    counts = run_faults(plan, faults, folder, options.examples)
    shutil.rmtree(folder)
    print(json.dumps(counts | {"seconds": round(time.monotonic() - start)}))


if __name__ == "__main__":
    main()
