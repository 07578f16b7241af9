"""What several commands share, chiefly arguments and flags. None means "not given"."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamal.errors import SettingsError

if TYPE_CHECKING:
    from streamal.config.settings import Settings


def settings_of(context: typer.Context) -> "Settings":
    """A command's settings. Each of its parameters that is named like a setting gives that one."""
    from streamal.config.settings import Settings, load_settings

    given = context.params
    for other in ("brokers", "state_dir"):
        if given.get("url") and given.get(other):
            raise SettingsError(f"give --url or --{other.replace('_', '-')}, not both")
    flags = {name: value for name, value in given.items() if name in Settings.model_fields}
    return load_settings(given["config"], **flags)


def echo_printable(line: str) -> None:
    """An id or a name may hold a terminal's control characters."""
    typer.echo("".join(each if each.isprintable() else " " for each in line))


def option(flag: str, metavar: str, help: str, min: int | None = None) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, min=min)


File = Annotated[Path, typer.Argument(metavar="FILE", help="A data file, or - for standard input.")]
Config = Annotated[Path | None, option("--config", "FILE.toml", "Read settings from this file.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Url = Annotated[str | None, option("--url", "URL", "The address of a running service.")]
Brokers = Annotated[str | None, option("--brokers", "HOST:PORT", "Kafka brokers.")]
StateDir = Annotated[Path | None, option("--state-dir", "DIR", "Where the ledger is kept.")]
Host = Annotated[str | None, option("--host", "HOST", "The address to listen on.")]
Port = Annotated[int | None, option("--port", "N", "The port to listen on.")]
LabelColumn = Annotated[str | None, option("--label-column", "NAME", "The column of labels.")]
Budget = Annotated[str | None, option("--budget", "B", "Labels to ask for: 0.05, 5% or 200/day.")]
Classes = Annotated[str | None, option("--classes", "A,B", "The classes, if known.")]
ClassOfInterest = Annotated[
    str | None, option("--class-of-interest", "CLASS", "A rare class to look for.")
]
MaxError = Annotated[
    str | None, option("--max-error", "SHARE", "How often confident predictions may be wrong.")
]
MinPrecision = Annotated[
    str | None, option("--min-precision", "SHARE", "The precision of the class of interest.")
]
Task = Annotated[str | None, option("--task", "TASK", "classification, regression or multilabel.")]
Model = Annotated[
    str | None, option("--model", "NAME", "A built-in model, a River class or module:function.")
]
Strategy = Annotated[str | None, option("--strategy", "NAME", "See `streamal strategies`.")]
Threshold = Annotated[
    str | None, option("--threshold", "NAME", "quantile, fixed, variable, randomised or split.")
]
TextEncoder = Annotated[
    str | None, option("--text-encoder", "NAME", "A sentence encoder's hub name or folder.")
]
FineTune = Annotated[
    bool | None, typer.Option("--fine-tune", help="Fine-tune the text encoder on the labels.")
]
Seed = Annotated[int | None, option("--seed", "N", "Seeds every random choice.")]
