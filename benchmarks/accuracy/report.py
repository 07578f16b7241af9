"""The table and the plot of the label-efficiency benchmark."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

TABULAR = [
    "elec2",
    "noaa_weather",
    "insects_gradual",
    "outdoor",
    "gas_drift",
    "pendigits",
    "adult",
    "mnist5k",
]
TEXT = ["sms_spam", "banking77"]
ENCODED = [f"{name}+encoder" for name in TEXT]
STREAMS = TABULAR + TEXT + ENCODED
GROUPS = {"tabular mean": TABULAR, "text mean": TEXT, "text+encoder mean": ENCODED}
STYLES = {
    "streamal": {"color": "C0", "marker": "o", "label": "streamal"},
    "random": {"color": "C0", "linestyle": ":", "label": "streamal, random labels"},
    "peer": {"color": "C1", "marker": "s", "label": "best peer"},
}


def table(results: pd.DataFrame) -> str:
    """Accuracy in percent, as the mean over seeds. A group's mean needs all of its streams."""
    wide = 100 * results.pivot_table("accuracy", "stream", ["side", "budget"])
    wide = wide.reindex(STREAMS)
    for name, streams in GROUPS.items():
        wide.loc[name] = wide.loc[streams].mean(skipna=False)
    return wide.dropna(how="all").round(1).to_string(na_rep="")


def plot(results: pd.DataFrame, path: Path) -> None:
    means = results.groupby(["stream", "side", "budget"], as_index=False).mean()
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    panels = figure.subplots(3, 4)
    for stream, axes in zip(STREAMS, panels.flat, strict=True):
        for side, line in means[means.stream == stream].groupby("side"):
            axes.plot(line.labels, 100 * line.accuracy, markersize=4, **STYLES[side])
        ticks = means[(means.stream == stream) & (means.side == "streamal")].labels.round()
        axes.set(title=stream, xscale="log")
        axes.set_xticks(ticks, [f"{each:.0f}" for each in ticks])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    panels[0, 0].legend(fontsize="small")
    figure.supxlabel("labels")
    figure.supylabel("accuracy, %")
    figure.savefig(path, dpi=90)
