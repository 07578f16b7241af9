import json
import shutil
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from streamal.cli import options
from streamal.errors import InputError

if TYPE_CHECKING:
    from streamal.learning.offline.rank import Pick
    from streamal.messages import Example

Count = Annotated[int, typer.Option("--count", metavar="K", min=1, help="How many rows to pick.")]
Queue = Annotated[
    bool, typer.Option("--queue", help="Put the picks on a service's queue; --url implies it.")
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
    fine_tune: options.FineTune = None,
    seed: options.Seed = None,
    queue: Queue = False,
    url: options.Url = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Pick the rows of a backlog to label next. Rows with a label teach; the rest are the pool."""
    from streamal.config.settings import load_settings
    from streamal.inputs.files import read_rows
    from streamal.learning.offline.rank import rank

    settings = load_settings(
        config,
        strategy=strategy,
        model=model,
        label_field=label_column,
        task=task,
        classes=classes,
        class_of_interest=class_of_interest,
        text_encoder=text_encoder,
        fine_tune=fine_tune,
        seed=seed,
    )
    rows = list(read_rows(file, settings, require_label=label_column is not None, on_note=_note))
    pool = _find_pool(rows, settings.label_field)
    picks = rank(rows, count, settings)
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
