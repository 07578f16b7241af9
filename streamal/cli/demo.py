"""`streamal demo`: the real service, on the embedded log, with a stream to feed it."""

import math
import signal
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from statistics import fmean
from typing import Any

import orjson
from rich.live import Live
from river import datasets

from streamal.cli import tickets
from streamal.config.settings import Settings
from streamal.messages import Example, Label
from streamal.service.service import Service
from streamal.terminal import plain_console
from streamal.web import serve
from streamal.web.app import AddressError

SCORED = 500
"""Accuracy is that of this many of the latest predictions."""
SECONDS_A_LINE = 2.0

Row = tuple[Example, str]


class Stage:
    """A service that lasts for one demo, and the score of its predictions."""

    def __init__(self, service: Service, url: str) -> None:
        self.service, self.url = service, url
        self.console = plain_console(soft_wrap=True)
        self._hits: deque[bool] = deque(maxlen=SCORED)
        self._live = Live(console=self.console, auto_refresh=False, transient=True)
        self._printed_at = time.monotonic()

    def feed(self, rows: Sequence[Row]) -> None:
        """Send examples. Each is predicted first, and scored against a truth that is kept back."""
        body = orjson.dumps([example for example, _ in rows])
        for predicted, (_, truth) in zip(self.service.predict(body), rows, strict=True):
            self._hits.append(predicted["prediction"] == truth)
        self.service.submit_examples(body)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Shows progress inside the block, and a summary after it, even after Ctrl-C."""
        with suppress(KeyboardInterrupt), self._live:
            yield
        status = self.service.status()
        self.console.print(
            f"\n{status.labels:,} of {status.examples:,} examples got a label "
            f"({status.labels / max(status.examples, 1):.1%})."
        )
        if status.labels:
            self.console.print(
                f"Accuracy on the last {len(self._hits)} examples, each predicted before it was "
                f"sent: {fmean(self._hits):.1%}."
            )

    def show_progress(self) -> None:
        status = self.service.status()
        accuracy = f"{fmean(self._hits):.1%}" if status.labels else "–"
        line = (
            f"examples {status.examples:>6,}   asked {status.queries:>4,}   "
            f"labels {status.labels:>4,}   accuracy {accuracy:>6}"
        )
        if self.console.is_terminal:
            self._live.update(line, refresh=True)
        elif time.monotonic() - self._printed_at >= SECONDS_A_LINE:
            self._printed_at = time.monotonic()
            self.console.print(line)


@contextmanager
def open_stage(port: int | None, **values: Any) -> Iterator[Stage]:
    """Ignores `STREAMAL_*` and settings files, so that a demo never touches a real deployment."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        values["state_dir"] = stack.enter_context(tempfile.TemporaryDirectory(prefix="streamal-"))
        settings = Settings.checked(**values, **({} if port is None else {"port": port}))
        service = stack.enter_context(Service(settings))
        try:
            url = stack.enter_context(serve(service))
        except AddressError:
            if port is not None:
                raise
            url = stack.enter_context(serve(service, port=0))
        service.wait_ready()
        yield Stage(service, url)


# The two demos: one to watch, and one to take part in

WATCH_SECONDS = 15
ROWS_A_STEP = 20
QUEUE_DEPTH = 25
"""For a person, the stream pauses while this many items wait."""
PAUSE_SECONDS = 0.2
SETTINGS = {"budget": "10%", "audit_share": 0.2}
"""Twice the usual share of audits gives the page a curve to draw within a short run."""


def watch(port: int | None, seconds: float | None) -> None:
    rows: list[Row] = [
        ({"id": f"segment-{number}"} | {str(name): value for name, value in x.items()}, y)
        for number, (x, y) in enumerate(datasets.ImageSegments())
    ]
    truths = {example["id"]: truth for example, truth in rows}
    classes = sorted(set(truths.values()))
    pause = (WATCH_SECONDS if seconds is None else seconds) * ROWS_A_STEP / len(rows)
    with open_stage(port, classes=classes, **SETTINGS) as stage, stage.running():
        service = stage.service
        stage.console.print(
            f"Streaming River's ImageSegments: {len(rows):,} image patches in {len(classes)} "
            "classes.\nThe service may ask about 10% of them, and a simulated labeler answers.\n"
            f"Watch at {stage.url}/#progress or label yourself with `streamal demo --label`.\n"
        )
        started = time.monotonic()
        for step, start in enumerate(range(0, len(rows), ROWS_A_STEP), 1):
            stage.feed(part := rows[start : start + ROWS_A_STEP])
            while service.status().examples < start + len(part):
                service.wait(0.005)
            asked = [query.id for query in service.queue(len(rows))]
            service.submit_labels(
                [Label(id=id, label=truths[id], labeler="simulated") for id in asked]
            )
            stage.show_progress()
            time.sleep(max(started + step * pause - time.monotonic(), 0))


def take_part(port: int | None, seconds: float | None) -> None:
    rows = tickets.generate(seed=0)
    task = {"classes": tickets.TEAMS, "guidelines": tickets.GUIDELINES, "show_guess": True}
    with open_stage(port, **task, **SETTINGS) as stage, stage.running():
        stage.console.print(
            "Made-up support tickets are coming in. Send each to its team, and the model learns.\n"
            f"Label at {stage.url}/ and stop with Ctrl-C.\n"
        )
        ends_at = time.monotonic() + (math.inf if seconds is None else seconds)
        while time.monotonic() < ends_at:
            if stage.service.status().open_queries < QUEUE_DEPTH:
                stage.feed(list(islice(rows, 2 * ROWS_A_STEP)))
            stage.show_progress()
            stage.service.wait(PAUSE_SECONDS)
