"""Reads the Dockerfile, as far as the checks need."""

import shlex

from tests.support import ROOT


def instructions() -> list[tuple[str, str]]:
    lines = (ROOT / "Dockerfile").read_text().replace("\\\n", "").splitlines()
    parts = (line.partition(" ") for line in lines if line and not line.startswith("#"))
    return [(keyword, rest) for keyword, _, rest in parts]


def assignments(text: str) -> dict[str, str]:
    return dict(pair.split("=", 1) for pair in shlex.split(text))


def image_variables() -> dict[str, str]:
    return assignments(" ".join(rest for keyword, rest in instructions() if keyword == "ENV"))
