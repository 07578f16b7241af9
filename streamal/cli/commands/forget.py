from typing import Annotated

import typer

from streamal.cli import options


def command(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The examples' ids.")],
    url: options.Url = None,
    brokers: options.Brokers = None,
    config: options.Config = None,
) -> None:
    """Erase examples, with their labels, from every replica and the queries topic."""
    from streamal.cli.transfer import counted, destination
    from streamal.config.settings import load_settings

    with destination(load_settings(config, brokers=brokers), url, brokers) as target:
        erased, out_of_reach = target.forget(ids)
    typer.echo(f"Erased {counted(erased, 'item')}.")
    if erased < len(set(ids)):
        typer.echo(
            "The other ids had no query or label. Any kept or recent example of theirs is erased "
            "too, and will not be asked about.",
            err=True,
        )
    for copy in out_of_reach:
        typer.echo(copy, err=True)
