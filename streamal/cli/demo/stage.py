"""A service that lasts for one demo, and the score of its predictions."""

import signal
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from statistics import fmean
from typing import Any

import orjson
from rich.console import Console
from rich.live import Live

from streamal.config.settings import Settings
from streamal.messages import Example
from streamal.service.service import Service
from streamal.web import serve
from streamal.web.app import AddressError

SCORED = 500
"""Accuracy is that of this many of the latest predictions."""
SECONDS_A_LINE = 2.0

Row = tuple[Example, str]


class Stage:
    def __init__(self, service: Service, url: str) -> None:
        self.service, self.url = service, url
        self.console = Console(highlight=False, markup=False, soft_wrap=True)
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
