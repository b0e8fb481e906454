"""What `pitboard doctor` says of one link."""

import subprocess
from typing import NamedTuple

OK, WARNING, FAILED = "ok", "warning", "failed"


class Verdict(NamedTuple):
    check: str
    status: str
    message: str
    cure: str = ""


def output_of(*command: str) -> str | None:
    """None if the program is missing, fails or hangs."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=20, check=True
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()
