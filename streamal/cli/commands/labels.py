"""Sending examples and labels, and looking after the labels."""

import difflib
import io
import json
import sys
import time
from contextlib import ExitStack
from enum import StrEnum
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from streamal.cli import options
from streamal.cli.options import option, settings_of
from streamal.errors import InputError, SettingsError, StreamalError

if TYPE_CHECKING:
    from streamal.cli.client import Client

REVIEW_FIELDS = ("id", "label", "suggestion", "score")


def send(
    context: typer.Context,
    file: options.File,
    url: options.Url = None,
    brokers: options.Brokers = None,
    label_field: options.LabelColumn = None,
    config: options.Config = None,
) -> None:
    """Send a file's rows as examples. A label column is left out."""
    from streamal.cli.transfer import destination, transfer
    from streamal.inputs.files import read_rows
    from streamal.learning.features.roles import Roles

    with destination(settings_of(context), url) as target:
        settings, redact = target.settings, Roles(target.settings).redact
        transfer(
            lambda progress: map(
                redact, read_rows(file, settings, with_labels=False, on_progress=progress)
            ),
            target.send_examples,
            "example",
        )


def teach(
    context: typer.Context,
    file: options.File,
    url: options.Url = None,
    brokers: options.Brokers = None,
    label_field: options.LabelColumn = None,
    labeler: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose labels they are, for `retract`.")
    ] = None,
    source: Annotated[
        Literal["person", "outcome", "machine"] | None,
        typer.Option(case_sensitive=False, help="Where the labels come from; by default, people."),
    ] = None,
    config: options.Config = None,
) -> None:
    """Teach labelled history, or an export. Safe to repeat."""
    from streamal.cli.transfer import destination, transfer
    from streamal.inputs.files import read_labels
    from streamal.learning.features.roles import Roles
    from streamal.learning.labels.ids import ContentIds

    defaults = {"labeler": labeler, "source": source}
    with destination(settings_of(context), url) as target:
        settings = target.settings
        redact, name = Roles(settings).redact, ContentIds()

        def complete(label: dict[str, Any]) -> dict[str, Any]:
            if "example" in label:
                label["example"] = redact(label["example"])
                if label.get("id", "") == "":
                    label["id"] = name(label["example"])
            else:
                label["taught"] = True
            return {key: value for key, value in defaults.items() if value is not None} | label

        transfer(
            lambda progress: map(complete, read_labels(file, settings, on_progress=progress)),
            target.send_labels,
            "label",
        )


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    PARQUET = "parquet"


def export(
    context: typer.Context,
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
    from streamal.service.broker_client import BrokerClient, whole_ledger
    from streamal.storage.ledger.export import COLUMNS, Export, write_csv, write_json_lines
    from streamal.storage.ledger.flat import kinds_of, write_parquet

    settings = settings_of(context)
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
        counts = ledger.counts()
        unmatched = counts.unmatched_labels + counts.lost_labels
        unmatched += ledger.history.held(without_example=True)
    if unmatched:
        typer.echo(f"Left out: {unmatched:,} with no example.", err=True)
    if held:
        place = "Left out" if flat else "At the end"
        typer.echo(f"{place}: {len(held):,} held, as their class is not allowed.", err=True)


def retract(
    context: typer.Context,
    labeler: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose answers; by default, everyone's.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="2027-01-31T09:00 (UTC, unless it says), or 2h for ago."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Answers from this time on stay.")
    ] = None,
    url: options.Url = None,
    brokers: options.Brokers = None,
    config: options.Config = None,
) -> None:
    """Take back the answers of a labeler, of a span of time, or of both. The model relearns."""
    from pydantic import ValidationError

    from streamal.cli.transfer import counted, destination
    from streamal.messages import Retraction

    span = {"since": _moment("--since", since), "until": _moment("--until", until)}
    try:
        retraction = Retraction(labeler=labeler, **span)
    except ValidationError as error:
        raise InputError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    with destination(settings_of(context), url) as target:
        if not (count := target.retract(retraction)):
            raise InputError(f"nothing was retracted: {_why_not(labeler, target.labelers())}")
    typer.echo(f"Retracted {counted(count, 'answer')}.")


def _why_not(labeler: str | None, known: list[str]) -> str:
    if labeler is None or labeler in known:
        return "that span of time has no answer left to take back"
    close = difflib.get_close_matches(labeler, known, n=5, cutoff=0)
    return f"{labeler!r} has no answers" + (
        f" (did you mean {', '.join(map(repr, close))}?)" if close else ""
    )


def _moment(flag: str, text: str | None) -> float | None:
    from pydantic import TypeAdapter

    from streamal.config.base import Duration
    from streamal.messages import to_seconds

    try:
        if text is None:
            return None
        if text.isdigit() and len(text) < 9:  # a year or 20270131, read as Unix time, is 1970
            raise ValueError(text)
        if text[-1:].isalpha() and ":" not in text:
            return time.time() - float(TypeAdapter(Duration).validate_python(text))
        return to_seconds(text)
    except ValueError:
        raise InputError(f"{flag} {text!r} is not a time such as 2027-01-31T09:00 or 2h") from None


def forget(
    context: typer.Context,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The examples' ids.")],
    url: options.Url = None,
    brokers: options.Brokers = None,
    config: options.Config = None,
) -> None:
    """Erase examples, with their labels, from every replica and the queries topic."""
    from streamal.cli.transfer import counted, destination

    with destination(settings_of(context), url) as target:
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


def review(
    context: typer.Context,
    url: options.Url = None,
    count: Annotated[int, option("--count", "K", "List at most this many.", min=0)] = 20,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """List the labels that are likeliest to be wrong, each with a suggestion.

    A label leaves the list once it is corrected, or sent again with "confidence": 1.
    """
    from streamal.cli.client import Client

    with Client(settings_of(context), url) as client:
        suspects = _fetch(client, count)
    if as_json:
        typer.echo(
            json.dumps(
                [{name: each[name] for name in REVIEW_FIELDS} for each in suspects], indent=2
            )
        )
    elif not suspects:
        typer.echo("No label is in doubt.")
    else:
        rows = [("Score", "Id", "Label", "Suggestion", "Answers"), *map(_cells, suspects)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            options.echo_printable("  ".join(map(str.ljust, row, widths)).rstrip())


def _fetch(client: "Client", count: int) -> Any:
    """Many labels take longer than the client's own patience."""
    from streamal.service.review import STILL_WORKING

    while True:
        try:
            return client.get(f"/v1/review?count={count}")
        except StreamalError as error:
            if STILL_WORKING not in str(error):
                raise
            typer.echo("Still cross-validating the labels.", err=True)


def _cells(suspect: dict[str, Any]) -> tuple[str, ...]:
    answers = (
        f"{each['labeler'] or each['source']}: {_text(each['label'])}"
        for each in suspect["answers"]
    )
    label, suggestion = _text(suspect["label"]), _text(suspect["suggestion"])
    return f"{suspect['score']:.2f}", suspect["id"], label, suggestion, "; ".join(answers)


def _text(label: object) -> str:
    if isinstance(label, list):
        return ", ".join(map(_text, label)) or "(none)"
    return f"{label:g}" if isinstance(label, float) else str(label)
