"""What `pitboard doctor` says of one link between an agent and the board."""

from enum import StrEnum
from typing import NamedTuple

from pitboard.support import programs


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
    answer = programs.ask(*command, given=given, seconds=20)
    return answer.output.strip() if answer.worked else None
