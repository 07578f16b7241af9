"""Running the service, and asking it how it does."""

import json
import time
from typing import Annotated

import typer

from streamal.cli import options
from streamal.cli.options import settings_of

UNMATCHED_SHOWN = 1000
EVALUATION_SECONDS, LOOK_SECONDS = 10.0, 0.25


def run(
    context: typer.Context,
    config: options.Config = None,
    brokers: options.Brokers = None,
    state_dir: options.StateDir = None,
    host: options.Host = None,
    port: options.Port = None,
    budget: options.Budget = None,
    classes: options.Classes = None,
    class_of_interest: options.ClassOfInterest = None,
    max_error: options.MaxError = None,
    min_precision: options.MinPrecision = None,
    task: options.Task = None,
    model: options.Model = None,
    strategy: options.Strategy = None,
    threshold: options.Threshold = None,
    text_encoder: options.TextEncoder = None,
    fine_tune: options.FineTune = None,
    seed: options.Seed = None,
) -> None:
    """Run the service, on Kafka or, with no brokers, on the embedded log."""
    settings = settings_of(context)  # a mistake in them shows before the slow imports

    from streamal.cli.running import run_service

    run_service(settings)


def demo(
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
    from streamal.cli.demo import take_part, watch

    (take_part if label else watch)(port, seconds)


def status(
    context: typer.Context,
    url: options.Url = None,
    unmatched: Annotated[
        bool, typer.Option("--unmatched", help="List the labels for ids never asked about.")
    ] = False,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Show what a running service has done, and how good its model is."""
    from streamal.cli.client import Client

    path = f"/v1/labels/unmatched?limit={UNMATCHED_SHOWN}" if unmatched else "/v1/status"
    with Client(settings_of(context), url) as client:
        answer, deadline = client.get(path), time.monotonic() + EVALUATION_SECONDS
        # The grading of today's model is worth a short wait.
        while not unmatched and answer.get("evaluating") and time.monotonic() < deadline:
            time.sleep(LOOK_SECONDS)
            answer = client.get(path)
    if as_json:
        typer.echo(json.dumps(answer, indent=2))
    elif unmatched:
        for label in answer:
            typer.echo(json.dumps(label))
    else:
        from streamal.cli.reports import status_lines
        from streamal.service.status import Status

        for name, text in status_lines(Status.model_validate(answer)):
            options.echo_printable(f"{name:<14}{text}")


def schema(as_json: options.Json = False) -> None:
    """Print the JSON Schema of each message. The output is always JSON."""
    from streamal.messages import Decision, Label, Prediction, Query

    schemas = {
        "example": {"title": "Example", "description": "Any JSON object.", "type": "object"},
        "query": Query.model_json_schema(mode="serialization"),
        "label": Label.model_json_schema(),
        "prediction": Prediction.model_json_schema(),
        "decision": Decision.model_json_schema(),
    }
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    typer.echo(json.dumps({name: dialect | schema for name, schema in schemas.items()}, indent=2))


def strategies(as_json: options.Json = False) -> None:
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
