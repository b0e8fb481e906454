"""Running another program for what it prints."""

import subprocess
from collections.abc import Mapping
from typing import NamedTuple


class Answer(NamedTuple):
    worked: bool
    output: str = ""
    errors: str = ""


def ask(
    *command: str,
    given: str = "",
    folder: str | None = None,
    environment: Mapping[str, str] | None = None,
    seconds: float = 5,
) -> Answer:
    """Run a command without a shell, on the `given` input. One that is missing or takes too long has not worked."""
    try:
        done = subprocess.run(
            command,
            input=given,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=folder,
            env=environment,
            timeout=seconds,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return Answer(worked=False)
    return Answer(done.returncode == 0, done.stdout, done.stderr)
