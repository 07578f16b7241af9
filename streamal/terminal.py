"""Output for people. Progress bars that are shown together must share one console."""

from functools import partial

from rich.console import Console
from rich.progress import Progress

plain_console = partial(Console, markup=False, highlight=False, emoji=False)
"""It takes no part of a name or a value for markup."""
console = Console(stderr=True)


def progress_bars() -> Progress:
    return Progress(console=console, transient=True, disable=not console.is_terminal)
