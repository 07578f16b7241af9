import io
import sys
from contextlib import ExitStack
from enum import StrEnum
from itertools import chain
from typing import Annotated

import typer

from streamal.cli import options
from streamal.errors import SettingsError


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    PARQUET = "parquet"


def command(
    state_dir: options.StateDir = None,
    flat: Annotated[
        bool, typer.Option("--flat", help="Give each field a column, and mark the audit items.")
    ] = False,
    format: Annotated[
        Format | None,
        typer.Option(help="By default JSON Lines, or with --flat CSV. Parquet is always flat."),
    ] = None,
    brokers: options.Brokers = None,
    config: options.Config = None,
) -> None:
    """Write the labels, with their examples, to standard output.

    Reads the state directory, whether or not the service is running; with --brokers, the topics.
    """
    from streamal.config.settings import load_settings
    from streamal.service.broker_client import BrokerClient, whole_ledger
    from streamal.storage.ledger.export import COLUMNS, Export, write_csv, write_json_lines
    from streamal.storage.ledger.flat import kinds_of, write_parquet

    settings = load_settings(config, state_dir=state_dir, brokers=brokers)
    format = format or (Format.CSV if flat else Format.JSONL)
    flat = flat or format is Format.PARQUET
    if format is Format.PARQUET and sys.stdout.isatty():
        raise SettingsError("Parquet is not for a terminal; add `> labels.parquet`")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    with ExitStack() as stack:
        if brokers:
            client = stack.enter_context(BrokerClient(settings))
            ledger = client.ledger()
            if client.rules is None:
                typer.echo(
                    "The topics hold no rules yet, so this command's settings apply.", err=True
                )
        else:
            ledger = stack.enter_context(whole_ledger(settings))
        export = Export(ledger, settings)
        held = list(export.held_rows())
        rows = export.rows(is_flat=True) if flat else chain(export.rows(), held)
        if format is Format.JSONL:
            write_json_lines(rows, sys.stdout)
        elif format is Format.CSV:
            write_csv(rows, kinds_of(export.rows(is_flat=True)) if flat else COLUMNS, sys.stdout)
        else:
            write_parquet(rows, kinds_of(export.rows(is_flat=True)), sys.stdout.buffer)
        unmatched = ledger.counts().unmatched_labels + ledger.history.held(without_example=True)
    if unmatched:
        typer.echo(f"Left out: {unmatched:,} with no example.", err=True)
    if held:
        place = "Left out" if flat else "At the end"
        typer.echo(f"{place}: {len(held):,} held, as their class is not allowed.", err=True)
