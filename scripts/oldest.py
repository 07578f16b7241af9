"""Installs the wheel beside the oldest version that it allows of each dependency, and uses it.

The environment has no development packages, so nothing hides an import that users would miss.
"""

import os
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
LEFT_OUT = ("dev", "bench", "tune", "aws", "kerberos")
"""Extras for developers, torch, which is large, and what only a real broker's login would use."""


def oldest(requirements: list[str]) -> list[str]:
    if unbounded := [each for each in requirements if ">=" not in each]:
        sys.exit(f"these have no lower bound: {', '.join(unbounded)}")
    return [each.replace(">=", "==") for each in requirements]


def main() -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = project["optional-dependencies"]
    extras = [each for name in groups if name not in LEFT_OUT for each in groups[name]]
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with TemporaryDirectory() as folder:

        def run(*command: object) -> None:
            subprocess.run(list(map(str, command)), cwd=folder, env=variables, check=True)

        python = Path(folder, "venv/bin/python")
        pip = [sys.executable, "-m", "pip", "--quiet"]
        install = [*pip, "--python", python, "install", "--no-compile", "--prefer-binary"]
        run(*pip, "wheel", "--no-deps", ROOT)
        run(sys.executable, "-m", "venv", "--without-pip", "venv")
        required = [*Path(folder).glob("*.whl"), *oldest(project["dependencies"])]
        run(*install, *required)
        run(python, ROOT / "scripts/smoke.py", "bare")
        run(*install, *required, *oldest(extras))
        run(python, ROOT / "scripts/smoke.py", "extras")
    print("streamal works with its oldest dependencies.")


if __name__ == "__main__":
    main()
