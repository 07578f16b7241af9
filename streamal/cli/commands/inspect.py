from pathlib import Path
from typing import Annotated

import typer

from streamal.cli import options

Source = Annotated[
    Path | None,
    typer.Argument(
        metavar="[FILE]", help="A data file, or - for standard input. Without one, the topic."
    ),
]
Topic = Annotated[
    str | None, typer.Option("--topic", metavar="NAME", help="The topic, if not examples_topic.")
]
Limit = Annotated[
    int, typer.Option("--limit", metavar="ROWS", min=1, help="How many rows or records to read.")
]


def command(
    file: Source = None,
    brokers: options.Brokers = None,
    topic: Topic = None,
    label_column: options.LabelColumn = None,
    limit: Limit = 10_000,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Show how each field of a file, or of a topic's recent records, will be read."""
    from streamal.cli.inspection import inspect_file, inspect_topic, show
    from streamal.config.settings import load_settings
    from streamal.errors import SettingsError

    if file and (brokers or topic):
        raise SettingsError("give a file or a topic, not both")
    settings = load_settings(
        config, brokers=brokers, examples_topic=topic, label_field=label_column
    )
    if not file and not settings.brokers:
        raise SettingsError("give a file, or --brokers to read a topic")
    if file:
        report = inspect_file(file, settings, limit, require_label=label_column is not None)
    else:
        report = inspect_topic(settings, limit)
    show(report, as_json)
