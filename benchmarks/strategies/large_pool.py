"""The time and memory of `streamal rank` on a made-up CSV file of 50 fields.

python -m benchmarks.strategies.large_pool [--rows 100000] [--labels 500] [RANK_FLAG]...
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

FIELDS, CLUSTERS, CLASSES = 50, 40, 5


def write_pool(path: Path, rows: int, labels: int) -> None:
    rng = np.random.default_rng(0)
    clusters = rng.integers(CLUSTERS, size=rows)
    table = rng.normal(size=(CLUSTERS, FIELDS))[clusters] + 2 * rng.normal(size=(rows, FIELDS))
    with path.open("w") as file:
        print(*(f"x{field}" for field in range(FIELDS)), "label", sep=",", file=file)
        for row, values in enumerate(table.round(4)):
            label = f"c{clusters[row] % CLASSES}" if row < labels else ""
            print(",".join(map(str, values.tolist())), label, sep=",", file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--labels", type=int, default=500)
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        write_pool(path := Path(folder, "pool.csv"), args.rows, args.labels)
        command = [sys.executable, "-m", "streamal", "rank", path, "--json", "--count", "100"]
        start = time.perf_counter()
        picks = json.loads(subprocess.check_output([*command, *flags]))
        wall = time.perf_counter() - start
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{len(picks)} of {args.rows:,} rows: {used.ru_utime + used.ru_stime:.1f} s of CPU, "
        f"{wall:.1f} s in all, {used.ru_maxrss / 1024:.0f} MB"
    )


if __name__ == "__main__":
    main()
