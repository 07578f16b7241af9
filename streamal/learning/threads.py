"""Keeps fitting to one BLAS thread, and gives its memory back.

On matrices this small, more threads take several times the CPU.
"""

import ctypes
import threading
from contextlib import ContextDecorator
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 (it brings its own BLAS, which must be loaded to be found)
from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _OneThread(ContextDecorator):
    """The limit is the whole process's, so the last caller to leave gives the threads back.

    `threadpool_limits` would not survive calls that overlap, and takes longer than a prediction.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._limited: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                counts = ((library, library.num_threads) for library in _libraries())
                self._limited = [(library, threads) for library, threads in counts if threads != 1]
                for library, _ in self._limited:
                    library.set_num_threads(1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                for library, threads in self._limited:
                    library.set_num_threads(threads)


one_thread = _OneThread()


def return_free_memory() -> None:
    """glibc keeps what a refit has freed, so the process would creep up."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
