"""`streamal strategies`"""

import json

from streamal.cli import options


def command(as_json: options.Json = False) -> None:
    """List the query strategies, each with what it needs of the model."""
    from rich.console import Console
    from rich.table import Column, Table

    from streamal.learning.strategies import describe_strategies

    described = describe_strategies()
    if as_json:
        print(json.dumps(described))
        return
    table = Table(Column("Name", no_wrap=True), "Needs", "Asks by", box=None, pad_edge=False)
    for each in described:
        only = f" ({each['tasks'][0]} only)" if len(each["tasks"]) == 1 else ""
        table.add_row(each["name"], ", ".join(each["needs"]) or "nothing", each["summary"] + only)
    Console().print(table)
