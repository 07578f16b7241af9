"""One round of fine-tuning as plain data, done in line or in a process of its own."""

import gc
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

from streamal.errors import StreamalError
from streamal.learning.arrays import Floats
from streamal.learning.features.model_folder import first_line
from streamal.learning.threads import return_free_memory

LOOK_SECONDS, LOWEST_PRIORITY = 0.25, 19
KEPT_KERNELS = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "96", "LRU_CACHE_CAPACITY": "8"}
"""torch compiles a kernel of about a megabyte for each shape, and would keep thousands."""

_one_at_a_time = threading.Lock()


class Job(NamedTuple):
    encoder: str
    start: bytes | None
    """The weights of the round before, or None to start from the encoder's own."""
    tokens: list[list[int]]
    outputs: Floats
    """A row for each text: its classes as indicators, or its standardised value."""
    weights: Floats
    is_new: list[bool]
    """Whether each text is new to `start`."""
    unlabeled: list[list[int]]
    """With any, each class is placed at the mean of its texts and of those of these nearest it."""
    activation: str
    seed: int


class Result(NamedTuple):
    weights: bytes
    """Safetensors, as `tuned_graph` reads them."""
    slopes: Floats
    offsets: Floats
    """These two turn a unit vector into scores."""
    first_vector: Floats
    """That of the job's first text, by which the served encoder is checked."""


Train = Callable[[Job], Result]
"""Raises StreamalError if it fails."""


def train_in_line(job: Job) -> Result:
    for name, size in KEPT_KERNELS.items():
        os.environ.setdefault(name, size)
    try:
        from streamal.learning.fine_tuning.training import train  # torch takes seconds to import

        return train(job)
    except Exception as error:  # the libraries have no error classes of their own
        raise StreamalError(f"{type(error).__name__}: {first_line(error)}") from error
    finally:
        gc.collect()  # the model is part of reference cycles
        return_free_memory()


def train_in_process(look: Callable[[], None], job: Job) -> Result:
    """`look` is called often meanwhile. If it raises, the process is ended."""
    while not _one_at_a_time.acquire(timeout=LOOK_SECONDS):
        look()
    try:
        return _run(pickle.dumps(job), look)
    except OSError as error:
        raise StreamalError(f"its process could not be run: {error.strerror}") from None
    finally:
        _one_at_a_time.release()


def _run(job: bytes, look: Callable[[], None]) -> Result:
    script = f"from {__name__} import _serve; _serve({os.getpid()})"
    command, pipe = [sys.executable, "-P", "-c", script], subprocess.PIPE
    variables = {"OMP_NUM_THREADS": str(max((os.cpu_count() or 1) // 2, 1))} | dict(os.environ)
    with (
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=variables) as child,
        ThreadPoolExecutor(1) as talker,
    ):
        try:
            os.setpriority(os.PRIO_PROCESS, child.pid, LOWEST_PRIORITY)
            talk = talker.submit(child.communicate, job)
            while not wait([talk], LOOK_SECONDS).done:
                look()
        finally:
            child.kill()
    look()
    if child.returncode:
        raise StreamalError(f"its process ended with the status {child.returncode}")
    if not isinstance(outcome := pickle.loads(talk.result()[0]), Result):
        raise StreamalError(outcome)
    return outcome


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(LOOK_SECONDS)
    os._exit(1)


def _serve(parent: int) -> None:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    with open(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # libraries may print
        try:
            pickle.dump(train_in_line(pickle.load(sys.stdin.buffer)), answer)
        except StreamalError as error:
            pickle.dump(str(error), answer)
