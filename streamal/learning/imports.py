"""Loading the code that a setting names as `package.module:name`."""

import os
import pkgutil
import sys
from typing import Any

from streamal.errors import SettingsError


def load_named(path: str, setting: str) -> Any:
    if os.getcwd() not in sys.path:  # where users expect their own module to be found
        sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:  # importing runs the user's code
        reason = str(error).strip().partition("\n")[0]
        raise SettingsError(f"cannot load {setting} {path}: {reason}") from None


def own_callable(given: Any, setting: str) -> Any:
    """A function or a callable object, given as itself, by its class or by the name of either."""
    found = load_named(given, setting) if isinstance(given, str) else given
    try:
        found = found() if isinstance(found, type) else found
    except Exception as error:
        raise SettingsError(f"cannot build {setting} {given}: {error}") from None
    if not callable(found):
        raise SettingsError(f"{setting} {given} is not a function, and has no __call__")
    return found
