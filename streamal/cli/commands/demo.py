from typing import Annotated

import typer

from streamal.cli import options


def command(
    label: Annotated[
        bool, typer.Option("--label", help="Do the labeling yourself, in the browser.")
    ] = False,
    seconds: Annotated[
        float | None,
        typer.Option(min=0, metavar="N", help="How long to run: 15, or until Ctrl-C with --label."),
    ] = None,
    port: options.Port = None,
) -> None:
    """Watch the service learn from a stream. It needs no set-up and leaves nothing behind."""
    from streamal.cli.demo.scenes import take_part, watch

    (take_part if label else watch)(port, seconds)
