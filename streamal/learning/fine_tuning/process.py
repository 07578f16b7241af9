"""Does a round of fine-tuning in a process of its own, which gives all its memory back."""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from streamal.errors import StreamalError
from streamal.learning.fine_tuning.job import Job, Result, train_in_line

LOOK_SECONDS, LOWEST_PRIORITY = 0.25, 19
_LIMITS = {
    "OMP_NUM_THREADS": str(max((os.cpu_count() or 1) // 2, 1)),
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "384",  # compiled kernels, of about a megabyte each
}

_one_at_a_time = threading.Lock()


def train_in_process(look: Callable[[], None], job: Job) -> Result:
    """`look` is called often meanwhile. If it raises, the process is ended."""
    while not _one_at_a_time.acquire(timeout=LOOK_SECONDS):
        look()
    try:
        outcome = _run(pickle.dumps(job), look)
    except OSError as error:
        outcome = f"its process could not be run: {error.strerror}"
    finally:
        _one_at_a_time.release()
    if isinstance(outcome, str):
        raise StreamalError(outcome)
    return outcome


def _run(job: bytes, look: Callable[[], None]) -> Result | str:
    command, pipe = [sys.executable, "-P", "-m", __name__, str(os.getpid())], subprocess.PIPE
    variables = _LIMITS | dict(os.environ)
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
        return f"its process ended with the status {child.returncode}"
    outcome: Result | str = pickle.loads(talk.result()[0])
    return outcome


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(LOOK_SECONDS)
    os._exit(1)


def _main() -> None:
    threading.Thread(target=_end_with, args=(int(sys.argv[1]),), daemon=True).start()
    with open(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # libraries may print
        try:
            pickle.dump(train_in_line(pickle.load(sys.stdin.buffer)), answer)
        except StreamalError as error:
            pickle.dump(str(error), answer)


if __name__ == "__main__":
    _main()
