"""Sends a file's rows to a service or to Kafka, and reports what became of them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import typer

from streamal.cli.client import Client
from streamal.config.settings import Settings
from streamal.errors import InputError, StreamalError
from streamal.inputs import files
from streamal.inputs.documents import serialise
from streamal.service.broker_client import BrokerClient
from streamal.service.intake import UNMATCHED_NOTE, Receipt, Refusal
from streamal.terminal import progress_bars

ROWS_AT_ONCE = 1000
BYTES_AT_ONCE = 2 * 2**20
REFUSALS_SHOWN = 10


def destination(settings: Settings, url: str | None) -> Client | BrokerClient:
    return BrokerClient(settings) if settings.brokers and not url else Client(settings, url)


def transfer(
    read: Callable[[files.Progress], Iterable[Any]], send: Callable[[bytes], Receipt], noun: str
) -> None:
    """Fail at the end if any row was refused, or if most name ids that were never asked about."""
    total, refused = Receipt(accepted=0), 0
    shown: list[Refusal] = []
    with progress_bars() as progress:
        bar = progress.add_task(f"Sending {noun}s", total=None)
        rows = read(lambda done, total: progress.update(bar, completed=done, total=total))
        try:
            for first, part in _parts(rows):
                receipt = send(b"[%b]" % b",".join(part))
                for refusal in receipt.refused[: REFUSALS_SHOWN - len(shown)]:
                    shown.append(refusal.model_copy(update={"index": first + refusal.index}))
                total += receipt.model_copy(update={"refused": []})
                refused += len(receipt.refused)
        except StreamalError as error:
            if not total.accepted:
                raise
            sent = counted(total.accepted, noun)
            raise StreamalError(f"{error} (after {sent} had been sent)") from None
    typer.echo(_outcome(total, noun))
    for refusal in shown:
        typer.echo(f"{noun} {refusal.index + 1}: {refusal.message}", err=True)
    if refused:
        raise InputError(f"refused {counted(refused, noun)}")
    if total.unmatched and 2 * total.unmatched <= total.accepted:
        typer.echo(f"Note: {UNMATCHED_NOTE}.", err=True)
    elif total.unmatched:
        raise InputError(f"most of the labels were in vain: {UNMATCHED_NOTE}")


def _outcome(receipt: Receipt, noun: str) -> str:
    not_learned = {
        "overruled by another answer": receipt.overruled,
        "for ids that were never asked about (only the latest are held)": receipt.unmatched,
        "waiting for a replica to find their examples": receipt.pending,
        "dropped, as their items were forgotten": receipt.forgotten,
    }
    if not any(not_learned.values()):
        return f"Sent {counted(receipt.accepted, noun)}."
    parts = {"learned": receipt.accepted - sum(not_learned.values())}
    parts |= {what: count for what, count in not_learned.items() if count}
    listed = ", ".join(f"{count:,} {what}" for what, count in parts.items())
    return f"Of {counted(receipt.accepted, noun)}: {listed}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _parts(rows: Iterable[Any]) -> Iterator[tuple[int, list[bytes]]]:
    """The rows as JSON, a request at a time, each with the place of its first row."""
    first, size = 0, 0
    part: list[bytes] = []
    for row in map(serialise, rows):
        part.append(row)
        size += len(row)
        if len(part) >= ROWS_AT_ONCE or size >= BYTES_AT_ONCE:
            yield first, part
            first, size, part = first + len(part), 0, []
    if part:
        yield first, part
