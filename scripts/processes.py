"""Servers on loopback that cannot outlive the process that started them."""

import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")

# Below the ports that the kernel gives to outgoing connections, so that none of those
# takes a server's port while it restarts.
_PORTS = range(15_000, 32_000)
_handed_out: set[int] = set()


def free_port() -> int:
    while True:
        port = random.SystemRandom().choice(_PORTS)
        if port not in _handed_out:
            with suppress(OSError), socket.create_server(("127.0.0.1", port)):
                _handed_out.add(port)
                return port


def wait_until(
    condition: Callable[[], Result | None], what: str = "a condition", timeout: float = 90
) -> Result:
    """Return the first truthy value of `condition`, or raise TimeoutError."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return result


class Process:
    """A program that can be killed, frozen and started again. Its output goes to `log`."""

    def __init__(
        self, command: Sequence[str], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.command = list(command)
        self.log = log
        self.env = env
        self._log_start = 0

    def launch(self) -> None:
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self._child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.env,
                cwd=self.log.parent,
                start_new_session=True,
            )
        # Its pipe closes when we die, even by SIGKILL, which no `finally` survives.
        self._reaper = subprocess.Popen(
            ["sh", "-c", f"read _; kill -9 {self.pid}"],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        if not hasattr(self, "_child"):
            return False
        if self._child.poll() is None:
            return True
        self._dismiss_reaper()
        return False

    @property
    def output(self) -> str:
        """What the program has written since it was last launched."""
        return self.log.read_bytes()[self._log_start :].decode(errors="replace")

    def wait_for(self, condition: Callable[[], Result | None], what: str, timeout: float) -> Result:
        """Like `wait_until`, but fail at once, with the output, if the program ends."""

        def while_running() -> Result | None:
            if not self.running:
                raise ChildProcessError(f"it ended with code {self.wait()} before {what}")
            return condition()

        try:
            return wait_until(while_running, what, timeout)
        except (ChildProcessError, TimeoutError) as error:
            error.add_note(f"The end of {self.log}:\n{self.output[-4000:]}")
            raise

    def wait(self, timeout: float = 90) -> int:
        """Wait for the program to end, and return its exit code."""
        code = self._child.wait(timeout)
        self._dismiss_reaper()
        return code

    def stop(self, timeout: float = 90) -> int:
        """Send SIGTERM, and return the exit code."""
        self._child.terminate()
        return self.wait(timeout)

    def kill(self) -> None:
        if self.running:
            self._child.kill()
            self.wait()

    def freeze(self) -> None:
        self._child.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._child.send_signal(signal.SIGCONT)

    def _dismiss_reaper(self) -> None:
        if self._reaper.returncode is None:
            with self._reaper:
                self._reaper.kill()
