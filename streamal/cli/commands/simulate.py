from pathlib import Path
from typing import Annotated

import typer

from streamal.cli import options

Delay = Annotated[
    int, typer.Option("--delay", metavar="ROWS", min=0, help="Rows until a label arrives.")
]
Limit = Annotated[
    int | None, typer.Option("--limit", metavar="ROWS", min=1, help="Stop after this many rows.")
]
Plot = Annotated[
    Path | None, typer.Option("--plot", metavar="FILE.png", help="Draw the learning curves.")
]


def command(
    file: options.File,
    label_column: options.LabelColumn = None,
    budget: options.Budget = None,
    delay: Delay = 0,
    limit: Limit = None,
    seed: options.Seed = None,
    task: options.Task = None,
    classes: options.Classes = None,
    class_of_interest: options.ClassOfInterest = None,
    max_error: options.MaxError = None,
    min_precision: options.MinPrecision = None,
    model: options.Model = None,
    strategy: options.Strategy = None,
    threshold: options.Threshold = None,
    text_encoder: options.TextEncoder = None,
    config: options.Config = None,
    as_json: options.Json = False,
    plot: Plot = None,
) -> None:
    """Replay a labelled file, to see what a budget would buy."""
    from streamal.cli.replay import replay
    from streamal.config.settings import load_settings

    settings = load_settings(
        config,
        label_field=label_column,
        budget=budget,
        seed=seed,
        task=task,
        classes=classes,
        class_of_interest=class_of_interest,
        max_error=max_error,
        min_precision=min_precision,
        model=model,
        strategy=strategy,
        threshold=threshold,
        text_encoder=text_encoder,
    )
    replay(file, settings, delay=delay, limit=limit, as_json=as_json, plot=plot)
