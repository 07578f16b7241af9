"""The command line."""

import gc
import os
import sys
from typing import Annotated

import typer

from streamal.cli.commands import files, labels, models, service
from streamal.errors import StreamalError

COMMANDS = (
    *(service.run, service.demo, service.status, labels.send, labels.teach),
    *(labels.export, labels.retract, labels.forget, labels.review),
    *(models.save, models.predict, models.evaluate, models.compare),
    *(files.inspect, files.simulate, files.rank, files.suggest, service.strategies, service.schema),
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version  # slow to import

        typer.echo(f"streamal {version('streamal')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Ask for the labels that matter, and learn from them online."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options)
    for command in COMMANDS:
        app.command()(command)
    return app


def main() -> None:
    # The matrices are small: more BLAS threads cost more CPU than they save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # An import or a batch makes tens of thousands of objects, and none are cyclic garbage.
    gc.set_threshold(100_000, 10, 10)
    try:
        build_app()(prog_name="streamal")
    except StreamalError as error:
        sys.exit(f"streamal: {error}")
