"""Every feature through each interface, at a usual size and at ten times that.

    python -m benchmarks.speed.wide

Prints Markdown tables of CPU time.
"""

import argparse

from benchmarks.speed.wide import commands, labels, streams

TABLES = {
    "python": (streams.in_python, 3000),
    "simulate": (streams.in_simulate, 3000),
    "kafka": (streams.on_kafka, 3000),
    "http": (streams.over_http, 3000),
    "strategies": (streams.strategies, 3000),
    "commands": (commands.table, 10_000),
    "labels": (labels.table, 10_000),
    "fine-tuning": (labels.fine_tuning, 100),
}
"""Each with its usual size, in rows."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=list(TABLES), choices=TABLES)
    parser.add_argument("--times", nargs="+", type=float, default=[1, 10], help="the usual size")
    parser.add_argument("--only", default="", help="the lines whose name holds this text")
    given = parser.parse_args()
    for name in given.tables:
        table, usual = TABLES[name]
        sizes = [round(usual * times) for times in given.times]
        print(f"\n| {name} | {' | '.join(f'{size:,} rows' for size in sizes)} |")
        print("|---" + "|--:" * len(sizes) + "|")
        for line, figures in table(sizes, lambda line: given.only in line):
            print(f"| {line} | {' | '.join(f'{each:,.2f}' for each in figures)} |", flush=True)


if __name__ == "__main__":
    main()
