from pathlib import Path
from typing import Annotated

import typer

from streamal.cli import options
from streamal.errors import SettingsError

Delay = Annotated[
    int, typer.Option("--delay", metavar="ROWS", min=0, help="Rows until a label arrives.")
]
Limit = Annotated[
    int | None, typer.Option("--limit", metavar="ROWS", min=1, help="Stop after this many rows.")
]
MachineColumn = Annotated[
    str | None,
    typer.Option(
        "--machine-column", metavar="NAME", help="A machine's recorded answers, to decide with."
    ),
]
LlmBudget = Annotated[
    str | None, typer.Option("--llm-budget", metavar="SHARE", help="How many of those to use.")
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
    machine_column: MachineColumn = None,
    llm_budget: LlmBudget = None,
    min_precision: options.MinPrecision = None,
    model: options.Model = None,
    strategy: options.Strategy = None,
    threshold: options.Threshold = None,
    text_encoder: options.TextEncoder = None,
    fine_tune: options.FineTune = None,
    config: options.Config = None,
    as_json: options.Json = False,
    plot: Plot = None,
) -> None:
    """Replay a labelled file, to see what a budget would buy."""
    from streamal.cli.replay import replay
    from streamal.config.budget import Share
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
        llm_budget=llm_budget,
        min_precision=min_precision,
        model=model,
        strategy=strategy,
        threshold=threshold,
        text_encoder=text_encoder,
        fine_tune=fine_tune,
    )
    if llm_budget is not None and machine_column is None:
        raise SettingsError(
            "--llm-budget needs --machine-column, which holds the machine's answers"
        )
    if machine_column is not None and not isinstance(settings.llm_budget, Share):
        raise SettingsError("--machine-column needs --llm-budget, as a share such as 20%")
    replay(file, settings, machine_column, delay=delay, limit=limit, as_json=as_json, plot=plot)
