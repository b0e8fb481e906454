"""What `pitboard doctor` says of one link between an agent and the board."""

import re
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
    """None if the program is missing, fails or hangs."""
    try:
        done = subprocess.run(command, input=given, capture_output=True, errors="replace", timeout=20, check=True)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()


def version_of(program: str, flag: str = "--version") -> str:
    found = re.search(r"\d+(?:\.\d+)+", output_of(program, flag) or "")
    return found[0] if found else ""


def is_older(version: str, other: str) -> bool:
    return [int(part) for part in version.split(".")] < [int(part) for part in other.split(".")]
