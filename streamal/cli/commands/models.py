"""Saving a model, using it and grading it."""

import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from streamal.cli import options
from streamal.cli.options import option, settings_of

ROWS_AT_ONCE = 1000
MODEL = "A file from `streamal save`, or prior_field for the model in that field."
AGAINST = "Also grade a model with these settings changed, on the same labels."


def save(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write the model.")],
    url: options.Url = None,
    state_dir: options.StateDir = None,
    config: options.Config = None,
) -> None:
    """Write the model as one file, for `streamal predict`, `streamal.load` or `pinned_model`.

    It is the running service's model. With --state-dir, it is learned from that ledger instead.
    """
    from streamal.cli.client import Client
    from streamal.learning.saved_model import write_model

    settings = settings_of(context)
    if state_dir:
        from streamal.service.stored import restored_loop

        with restored_loop(settings) as loop:
            data = loop.pipeline.saved().to_bytes()
    else:
        with Client(settings, url) as client:
            data = client.model_file()
    write_model(file, data)
    typer.echo(f"Saved the model to {file} ({len(data):,} bytes).")


def predict(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `streamal save`.")],
    file: options.File,
    config: options.Config = None,
) -> None:
    """Write a prediction for each row of a file, in order, as JSON Lines."""
    import orjson

    from streamal.config.fields import FieldSettings
    from streamal.inputs.files import read_rows
    from streamal.learning.saved_model import load

    settings = settings_of(context)
    saved = load(path, settings.field_encoders)
    fields = {name: getattr(saved.settings, name) for name in FieldSettings.model_fields}
    rows = iter(read_rows(file, settings.model_copy(update=fields), with_labels=False))
    while batch := list(islice(rows, ROWS_AT_ONCE)):
        messages = saved.predict(batch).as_dicts()
        sys.stdout.buffer.write(b"\n".join(map(orjson.dumps, messages)) + b"\n")


def evaluate(
    context: typer.Context,
    against: Annotated[Path | None, option("--against", "SETTINGS.toml", AGAINST)] = None,
    as_json: options.Json = False,
    state_dir: options.StateDir = None,
    config: options.Config = None,
) -> None:
    """Grade today's model on labels that it has not learned from, and show its learning curve.

    Reads the state directory, whether or not the service is running, and changes nothing.
    """
    from streamal.cli.reports import evaluation_lines
    from streamal.service.stored import evaluate_stored

    evaluation = evaluate_stored(settings_of(context), against)
    text = "\n".join(evaluation_lines(evaluation))
    typer.echo(evaluation.model_dump_json(indent=2) if as_json else text)


def compare(
    context: typer.Context,
    old: Annotated[str, typer.Argument(metavar="OLD", help=MODEL)],
    new: Annotated[str, typer.Argument(metavar="NEW", help=MODEL)],
    url: options.Url = None,
    state_dir: options.StateDir = None,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Grade two models on labels that neither has learned. Exits with 0 only if NEW is better.

    The labels are the running service's. With --state-dir, they are that ledger's instead.
    """
    from streamal.cli.client import Client
    from streamal.cli.reports import describe_promotion
    from streamal.learning.evaluation import comparison
    from streamal.service.stored import stored_evidence

    settings = settings_of(context)
    if state_dir:
        evidence = stored_evidence(settings)
    else:
        with Client(settings, url) as client:
            evidence = comparison.Evidence.model_validate(client.get("/v1/labels/evidence"))
    result = comparison.compare(old, new, evidence, settings.field_encoders)
    typer.echo(result.model_dump_json() if as_json else describe_promotion(result))
    if result.verdict != "better":
        raise typer.Exit(1)
