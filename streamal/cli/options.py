"""Arguments and flags that several commands share. None means "not given"."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _option(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False)


File = Annotated[Path, typer.Argument(metavar="FILE", help="A data file, or - for standard input.")]
Config = Annotated[Path | None, _option("--config", "FILE.toml", "Read settings from this file.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Url = Annotated[str | None, _option("--url", "URL", "The address of a running service.")]
Brokers = Annotated[str | None, _option("--brokers", "HOST:PORT", "Kafka brokers.")]
StateDir = Annotated[Path | None, _option("--state-dir", "DIR", "Where the ledger is kept.")]
Host = Annotated[str | None, _option("--host", "HOST", "The address to listen on.")]
Port = Annotated[int | None, _option("--port", "N", "The port to listen on.")]
LabelColumn = Annotated[str | None, _option("--label-column", "NAME", "The column of labels.")]
Budget = Annotated[str | None, _option("--budget", "B", "Labels to ask for: 0.05, 5% or 200/day.")]
Classes = Annotated[str | None, _option("--classes", "A,B", "The classes, if known.")]
ClassOfInterest = Annotated[
    str | None, _option("--class-of-interest", "CLASS", "A rare class to look for.")
]
MaxError = Annotated[
    str | None, _option("--max-error", "SHARE", "How often confident predictions may be wrong.")
]
MinPrecision = Annotated[
    str | None, _option("--min-precision", "SHARE", "The precision of the class of interest.")
]
Task = Annotated[str | None, _option("--task", "TASK", "classification, regression or multilabel.")]
Model = Annotated[
    str | None, _option("--model", "NAME", "A built-in model, a River class or module:function.")
]
Strategy = Annotated[str | None, _option("--strategy", "NAME", "See `streamal strategies`.")]
Threshold = Annotated[
    str | None, _option("--threshold", "NAME", "quantile, fixed, variable, randomised or split.")
]
TextEncoder = Annotated[
    str | None, _option("--text-encoder", "NAME", "A sentence encoder's hub name or folder.")
]
FineTune = Annotated[
    bool | None, typer.Option("--fine-tune", help="Fine-tune the text encoder on the labels.")
]
Seed = Annotated[int | None, _option("--seed", "N", "Seeds every random choice.")]
