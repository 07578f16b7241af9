"""Working on a file, with no service."""

import json
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import streamal
from streamal.cli import options
from streamal.cli.options import option, settings_of
from streamal.errors import InputError, SettingsError

if TYPE_CHECKING:
    from streamal.learning.offline.rank import Pick
    from streamal.messages import Example


def inspect(
    context: typer.Context,
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]", help="A data file, or - for standard input. Without one, the topic."
        ),
    ] = None,
    brokers: options.Brokers = None,
    examples_topic: Annotated[
        str | None, option("--topic", "NAME", "The topic, if not examples_topic.")
    ] = None,
    label_field: options.LabelColumn = None,
    limit: Annotated[
        int, option("--limit", "ROWS", "How many rows or records to read.", min=1)
    ] = 10_000,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Show how each field of a file, or of a topic's recent records, will be read."""
    from streamal.cli.inspection import inspect_file, inspect_topic, show

    if file and (brokers or examples_topic):
        raise SettingsError("give a file or a topic, not both")
    settings = settings_of(context)
    if not file and not settings.brokers:
        raise SettingsError("give a file, or --brokers to read a topic")
    if file:
        report = inspect_file(file, settings, limit, require_label=label_field is not None)
    else:
        report = inspect_topic(settings, limit)
    show(report, as_json)


Delay = Annotated[int, option("--delay", "ROWS", "Rows until a label arrives.", min=0)]
Limit = Annotated[int | None, option("--limit", "ROWS", "Stop after this many rows.", min=1)]
MachineColumn = Annotated[
    str | None, option("--machine-column", "NAME", "A machine's recorded answers, to decide with.")
]
LlmBudget = Annotated[str | None, option("--llm-budget", "SHARE", "How many of those to use.")]
Plot = Annotated[Path | None, option("--plot", "FILE.png", "Draw the learning curves.")]


def simulate(
    context: typer.Context,
    file: options.File,
    label_field: options.LabelColumn = None,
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

    settings = settings_of(context)
    if llm_budget is not None and machine_column is None:
        raise SettingsError(
            "--llm-budget needs --machine-column, which holds the machine's answers"
        )
    if machine_column is not None and not isinstance(settings.llm_budget, Share):
        raise SettingsError("--machine-column needs --llm-budget, as a share such as 20%")
    replay(file, settings, machine_column, delay=delay, limit=limit, as_json=as_json, plot=plot)


Count = Annotated[int, option("--count", "K", "How many rows to pick.", min=1)]
Queue = Annotated[
    bool, typer.Option("--queue", help="Put the picks on a service's queue; --url implies it.")
]


def rank(
    context: typer.Context,
    file: options.File,
    count: Count = 10,
    strategy: options.Strategy = None,
    model: options.Model = None,
    label_field: options.LabelColumn = None,
    task: options.Task = None,
    classes: options.Classes = None,
    class_of_interest: options.ClassOfInterest = None,
    text_encoder: options.TextEncoder = None,
    fine_tune: options.FineTune = None,
    seed: options.Seed = None,
    queue: Queue = False,
    url: options.Url = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Pick the rows of a backlog to label next. Rows with a label teach; the rest are the pool."""
    from streamal.inputs.files import read_rows

    settings = settings_of(context)
    rows = list(read_rows(file, settings, require_label=label_field is not None, on_note=_note))
    pool = _find_pool(rows, settings.label_field)
    picks = streamal.rank(rows, count, settings)
    if pool == len(rows):
        _note(f"No row has a {settings.label_field!r}, so this is a cold start.")
    if queue or url:
        from streamal.cli.client import Client

        with Client(settings, url) as client:
            receipt = client.ask([pick.example for pick in picks])
        _note(f"Queued {receipt.accepted} of {len(picks)} picks.")
    if as_json:
        print(_as_text([vars(pick) for pick in picks]))
    else:
        print(f"{picks[0].reason}: {len(rows) - pool:,} labels, {pool:,} in the pool")
        _print_table(picks)


def _find_pool(rows: list["Example"], field: str) -> int:
    """Count the rows with no label. A word such as NA is a class, unless no label is empty."""
    from streamal.learning.features.values import MISSING_MARKS
    from streamal.learning.offline.table import labels_of

    if pool := len(rows) - len(labels_of(rows, field)):
        return pool
    marked = [row for row in rows if str(row[field]).strip().lower() in MISSING_MARKS]
    if not marked:
        raise InputError(f"every row has a label; leave {field!r} empty in the rows to pick from")
    marks = {str(row.pop(field)).strip() for row in marked}
    _note(f"No label is empty, so the pool is the rows marked {' or '.join(sorted(marks))}.")
    return len(marked)


def _print_table(picks: list["Pick"]) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    print(f"{'row':>8}  {'score':>10}  {'prediction':<14}  example")
    for pick in picks:
        guess = pick.prediction
        shown = f"{guess:.6g}" if isinstance(guess, float) else _as_text(guess, False)
        example = _as_text(pick.example, False)
        print(f"{pick.row:>8}  {pick.score:>10.4g}  {shown:<14}  {example}"[:width])


def _as_text(value: object, is_ascii: bool = True) -> str:
    return json.dumps(value, ensure_ascii=is_ascii, default=str)


def _note(message: str) -> None:
    print(message, file=sys.stderr)


Goal = Annotated[
    Literal["learn", "maximize", "minimize"],
    typer.Option("--goal", case_sensitive=False, help="Learn the labels, or find their optimum."),
]
Bounds = Annotated[
    list[str] | None, option("--bounds", "NAME=LOW:HIGH", "A field's range; may be repeated.")
]


def suggest(
    context: typer.Context,
    file: options.File,
    goal: Goal = "learn",
    bounds: Bounds = None,
    strategy: options.Strategy = None,
    model: options.Model = None,
    label_field: options.LabelColumn = None,
    task: options.Task = None,
    classes: options.Classes = None,
    class_of_interest: options.ClassOfInterest = None,
    seed: options.Seed = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Make up the example to label next, or the next trial of an optimisation."""
    from streamal.inputs.files import read_rows

    ranges = dict(map(_parse_bounds, bounds or []))
    settings = settings_of(context)
    # Without its label column, an optimisation would take the results for one more field to vary.
    needs_labels = goal != "learn" or label_field is not None
    rows = read_rows(file, settings, require_label=needs_labels, allow_empty=bool(ranges))
    suggestion = streamal.suggest(rows, goal, ranges, settings)
    if as_json:
        print(json.dumps(vars(suggestion), default=str))
        return
    for name, value in suggestion.example.items():
        print(f"{name} = {json.dumps(value, ensure_ascii=False, default=str)}")
    print(f"({suggestion.reason} {suggestion.score:.4g})")


def _parse_bounds(text: str) -> tuple[str, tuple[float, float]]:
    name, _, span = text.rpartition("=")
    try:
        low, high = map(float, span.split(":"))
    except ValueError:
        name = ""
    if not name.strip():
        raise SettingsError(f"--bounds {text} is not NAME=LOW:HIGH, such as x=-5:10")
    return name.strip(), (low, high)
