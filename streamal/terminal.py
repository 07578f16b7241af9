"""Where progress bars go. Bars that are shown together must share one console."""

from rich.console import Console

console = Console(stderr=True)
