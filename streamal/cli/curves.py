"""Drawing learning curves."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from streamal.errors import StreamalError
from streamal.learning.evaluation.simulation import Scorecard

try:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter
except ImportError:
    raise StreamalError("--plot needs: pip install 'streamal[plot]'") from None

WINDOW = 0.1
"""Each point covers this part of the stream."""


def draw_curves(scorecards: Mapping[str, Scorecard], title: str, path: Path) -> None:
    figure = Figure(figsize=(8, 4.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    for name, scorecard in scorecards.items():
        rows, labels, graded, marks = np.array([*scorecard.curve, scorecard.total]).T
        start = np.searchsorted(rows, rows - WINDOW * rows[-1])
        with np.errstate(invalid="ignore"):
            axes.plot(labels, (marks - marks[start]) / (graded - graded[start]), label=name)
    measure = next(iter(scorecards.values())).measure
    axes.set_title(title, parse_math=False)
    axes.set(
        xlabel="Labels asked for", ylabel=f"{measure.caption} on the latest {WINDOW:.0%} of rows"
    )
    if measure.is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend()
    try:
        figure.savefig(path)
    except (OSError, ValueError) as error:
        raise StreamalError(f"cannot write the plot to {path}: {error}") from None
