import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from streamal.cli import options
from streamal.errors import InputError

if TYPE_CHECKING:
    from streamal.learning.pool import Pick

Count = Annotated[int, typer.Option("--count", metavar="K", min=1, help="How many rows to pick.")]
Queue = Annotated[
    bool,
    typer.Option("--queue", help="Put the picks on a running service's queue; --url implies it."),
]


def command(
    file: options.File,
    count: Count = 10,
    strategy: options.Strategy = None,
    model: options.Model = None,
    label_column: options.LabelColumn = None,
    task: options.Task = None,
    classes: options.Classes = None,
    class_of_interest: options.ClassOfInterest = None,
    text_encoder: options.TextEncoder = None,
    seed: options.Seed = None,
    queue: Queue = False,
    url: options.Url = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Pick the rows of a backlog to label next. Rows with a label teach; the rest are the pool."""
    from streamal.config.settings import load_settings
    from streamal.inputs.files import read_rows
    from streamal.learning.pool import rank
    from streamal.learning.study import labels_of

    settings = load_settings(
        config,
        strategy=strategy,
        model=model,
        label_field=label_column,
        task=task,
        classes=classes,
        class_of_interest=class_of_interest,
        text_encoder=text_encoder,
        seed=seed,
    )
    rows = list(read_rows(file, settings, require_label=label_column is not None))
    labels = len(labels_of(rows, settings.label_field))
    if labels == len(rows):
        raise InputError(
            f"every row of {file} has a label; leave it empty in the rows to pick from"
        )
    picks = rank(rows, count, settings)
    if not labels:
        print(f"No row has a {settings.label_field!r}, so this is a cold start.", file=sys.stderr)
    if queue or url:
        from streamal.cli.client import Client

        with Client(settings, url) as client:
            receipt = client.ask([pick.example for pick in picks])
        print(f"Queued {receipt.accepted} of {len(picks)} picks.", file=sys.stderr)
    if as_json:
        print(json.dumps([vars(pick) for pick in picks], default=str))
    else:
        _print_table(
            picks, f"{picks[0].reason}: {labels:,} labels, {len(rows) - labels:,} in the pool"
        )


def _print_table(picks: list["Pick"], title: str) -> None:
    import shutil

    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    print(f"{title}. Rows count from 0.\n{'row':>8}  {'score':>10}  {'prediction':<14}  example")
    for pick in picks:
        guess, example = (
            json.dumps(each, ensure_ascii=False, default=str)
            for each in (pick.prediction, pick.example)
        )
        if isinstance(pick.prediction, float):
            guess = f"{pick.prediction:.6g}"
        print(f"{pick.row:>8}  {pick.score:>10.4g}  {guess:<14}  {example}"[:width])
