"""Making a River estimator from its name."""

import inspect
import os
import pkgutil
import sys
from collections.abc import Mapping
from typing import Any

from streamal.errors import SettingsError


def is_factory(name: str) -> bool:
    return ":" in name


def make_estimator(name: str, params: Mapping[str, Any], seed: int) -> Any:
    """Call `river.tree.HoeffdingTreeClassifier` (`river.` is optional) or `module:function`."""
    if is_factory(name):
        path = name
        if os.getcwd() not in sys.path:  # where users expect their own module to be found
            sys.path.append(os.getcwd())
    else:
        path = name if name.startswith(("river.", "streamal.")) else f"river.{name}"
    try:
        make = pkgutil.resolve_name(path)
    except Exception as error:
        raise SettingsError(
            f"cannot load model {name}: {error}. Give a built-in model, a River class such as "
            "river.forest.AMFClassifier, or package.module:function"
        ) from None
    try:
        seeded = {"seed": seed} if "seed" in inspect.signature(make).parameters else {}
        return make(**seeded | dict(params))
    except Exception as error:
        raise SettingsError(f"cannot build model {name}: {error}") from None
