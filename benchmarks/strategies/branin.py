"""How near `suggest` gets to the minimum of Branin's function in 40 evaluations.

python -m benchmarks.strategies.branin [--seeds 10] [--random 5] [--strategy NAME]...
"""

import argparse
import math
import time

import numpy as np

from streamal import suggest

BOUNDS = {"x1": (-5.0, 10.0), "x2": (0.0, 15.0)}
MINIMUM = 5 / (4 * math.pi)
EVALUATIONS = 40
TOLERANCE = 0.05
STRATEGIES = [
    "expected_improvement",
    "upper_confidence_bound",
    "probability_of_improvement",
    "random",
]


def branin(x1: float, x2: float) -> float:
    valley = x2 - 5.1 / (4 * math.pi**2) * x1**2 + 5 / math.pi * x1 - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x1) + 10


def gap(seed: int, random: int, strategy: str | None = None) -> float:
    """The lowest value found, less the minimum. The first `random` trials are drawn blindly."""
    rng, trials = np.random.default_rng(seed), []
    while len(trials) < EVALUATIONS:
        if len(trials) < random:
            example = {name: rng.uniform(*span) for name, span in BOUNDS.items()}
        else:
            example = suggest(trials, "minimize", BOUNDS, strategy=strategy, seed=seed).example
        trials.append(example | {"label": branin(**example)})
    return min(trial["label"] for trial in trials) - MINIMUM


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--random", type=int, default=5)
    parser.add_argument("--strategy", action="append")
    args = parser.parse_args()
    print(f"| Strategy | Seeds within {TOLERANCE} | Median gap | Worst gap | CPU ms a suggestion |")
    print("|---" * 5 + "|")
    for strategy in args.strategy or STRATEGIES:
        start = time.process_time()
        gaps = np.array([gap(seed, args.random, strategy) for seed in range(args.seeds)])
        each = 1000 * (time.process_time() - start) / args.seeds / (EVALUATIONS - args.random)
        print(
            f"| {strategy} | {(gaps < TOLERANCE).sum()} of {args.seeds} | {np.median(gaps):.4f} "
            f"| {gaps.max():.4f} | {each:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
