import time
from typing import Annotated

import typer

from streamal.cli import options


def command(
    labeler: Annotated[str, typer.Option(metavar="NAME", help="Whose answers to take back.")],
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="2027-01-31T09:00 (UTC, unless it says), or 2h for ago."),
    ] = None,
    url: options.Url = None,
    brokers: options.Brokers = None,
    config: options.Config = None,
) -> None:
    """Take back a labeler's answers. The model relearns."""
    from streamal.cli.transfer import counted, destination
    from streamal.config.settings import load_settings

    start = None if since is None else _moment(since)
    with destination(load_settings(config, brokers=brokers), url, brokers) as target:
        typer.echo(f"Retracted {counted(target.retract(labeler, start), 'answer')}.")


def _moment(text: str) -> float:
    from pydantic import TypeAdapter

    from streamal.config.base import Duration
    from streamal.errors import InputError
    from streamal.messages import to_seconds

    try:
        if text.isdigit() and len(text) < 9:  # a year or 20270131, read as Unix time, is 1970
            raise ValueError(text)
        if text[-1:].isalpha() and ":" not in text:
            return time.time() - float(TypeAdapter(Duration).validate_python(text))
        return to_seconds(text)
    except ValueError:
        raise InputError(f"--since {text!r} is not a time such as 2027-01-31T09:00 or 2h") from None
