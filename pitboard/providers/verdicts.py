"""What `pitboard doctor` says of one link between an agent and the board."""

import subprocess
from enum import StrEnum
from typing import NamedTuple


class Soundness(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


OK, WARNING, FAILED = Soundness


class Verdict(NamedTuple):
    check: str
    status: Soundness
    message: str
    cure: str = ""


def output_of(*command: str, given: str = "") -> str | None:
    """Return a program's output, or None if it is missing, fails or hangs."""
    try:
        done = subprocess.run(
            command, input=given, capture_output=True, encoding="utf-8", errors="replace", timeout=20, check=True
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()
