"""The service as a process: signals, the interpreter's tuning, and log lines."""

import ctypes
import gc
import json
import logging
import signal
import sys
import time

from streamal.config.log import LogSettings
from streamal.config.settings import Settings
from streamal.learning.threads import return_free_memory
from streamal.messages import to_iso
from streamal.service.service import Service
from streamal.web import serve

TRIM_SECONDS = 2.0
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h

logger = logging.getLogger(__name__)


def run_service(settings: Settings) -> None:
    configure_logs(settings)
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        # A handler may interrupt any code, so it takes no lock.
        signal.signal(number, lambda number, _: signals.append(number))
    _tune_interpreter()
    with Service(settings) as service, serve(service) as url:
        log = ",".join(settings.brokers) or f"the embedded log in {settings.state_dir}"
        logger.info("serving %s on %s", url, log)
        trimmed_at = time.monotonic()
        while not signals and not service.wait(0.2):
            if time.monotonic() > trimmed_at + TRIM_SECONDS:
                return_free_memory()
                trimmed_at = time.monotonic()
        logger.info("stopping")
    service.wait(0)


def _tune_interpreter() -> None:
    gc.freeze()  # what has been imported stays, so the collector need not walk it
    # A label passes through several threads, and each waits this long for a busy one.
    sys.setswitchinterval(0.002)
    # glibc gives each thread an arena, whose free end `malloc_trim` cannot return.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)
        # Between trims, let each batch reuse the last one's pages rather than fault in new ones.
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 256 * 2**20)


# Log lines on standard error: JSON for machines, plain text for a terminal

QUIET_SECONDS = 30
"""While a broker is down, the client says so many times a second."""
READ_AFTER_CLOSE = "(closed)>: Error receiving"
"""Closing a client can race with its own reader thread, which logs that as an error."""


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": to_iso(record.created),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "facts", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class ClientNoise(logging.Filter):
    """Lets each of the Kafka client's lines through only now and then, and no false alarm."""

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("kafka"):
            return True
        if READ_AFTER_CLOSE in record.getMessage():
            return False
        place, now = (record.pathname, record.lineno), time.monotonic()
        if place in self._last and now < self._last[place] + QUIET_SECONDS:
            return False
        self._last[place] = now
        return True


def configure_logs(settings: LogSettings) -> None:
    handler = logging.StreamHandler()
    if (settings.log_format or ("text" if sys.stderr.isatty() else "json")) == "json":
        handler.setFormatter(JsonLines())
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    handler.addFilter(ClientNoise())
    # Libraries stay at warnings whatever the level: the Kafka client's debug lines hold passwords.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("streamal").setLevel(settings.log_level)
