"""The commands that name a session, as its host runs them for another machine."""

import subprocess
from typing import NamedTuple

from pitboard.support import background
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

FOR_HOSTS = ("handoff", "hold", "release", "priority", "show")


class CommandOutcome(NamedTuple):
    status: int
    output: str
    errors: str


def run(home: Home, command: str, arguments: list[str], columns: int) -> CommandOutcome:
    if command not in FOR_HOSTS:
        raise PitboardError(f"`pitboard {command}` is not run for another machine.")
    done = subprocess.run(
        background.command("pitboard", command, "--here", *arguments),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=background.environment(home) | {"COLUMNS": str(columns)},
    )
    return CommandOutcome(done.returncode, done.stdout, done.stderr)
