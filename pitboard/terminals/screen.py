"""What every terminal offers, and reading its captured screen, in which dim text is marked by SGR sequences."""

import os
import re
import sys
from contextlib import suppress
from typing import NamedTuple, Protocol

from pitboard.support.processes import terminal_of

FOREGROUND = "you to bring the agent back to the foreground"
FAINT = "\0"
_SGR = re.compile(r"\x1b\[([\d;:]*)m")
_OTHER_ESCAPES = re.compile(r"\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")


class View(NamedTuple):
    capture: str = ""  # the screen's lines, with SGR sequences for dim text
    obstacle: str = ""  # what to wait for, if keys would not reach the agent alone
    title: str = ""


class Terminal(Protocol):
    def view(self) -> View: ...

    def press(self, key: str) -> None: ...

    def paste(self, text: str) -> None: ...


def foreground_obstacle(pid: int, tty: str) -> str | None:
    """None if the process is not on this terminal at all."""
    if sys.platform == "linux":  # psutil lists the terminals only once, and does not say who has the keyboard
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            status, _, group, _, device, group_in_front = file.read().rpartition(b")")[2].split()[:6]
            if int(device) == os.stat(tty).st_rdev:
                return FOREGROUND if status == b"T" or group != group_in_front else ""
        return None
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if terminal_of(pid) == tty:
            return FOREGROUND if process.status() == psutil.STATUS_STOPPED else ""
    return None


def sgr_codes(parameters: list[int]) -> list[int]:
    """Without extended colours, whose numbers would pass for attributes."""
    codes, rest = [], iter(parameters or [0])
    for code in rest:
        if code in (38, 48, 58):
            for _ in range(3 if next(rest, 0) == 2 else 1):
                next(rest, 0)
        else:
            codes.append(code)
    return codes


def plain_and_solid(capture: str) -> tuple[list[str], list[str]]:
    """The lines as plain text, and again with each dim character replaced by FAINT."""
    plain, solid, dim = "", "", False
    for index, piece in enumerate(_SGR.split(_OTHER_ESCAPES.sub("", capture))):
        if index % 2:
            for code in sgr_codes([int(part or 0) for part in piece.split(";") if ":" not in part]):
                dim = code == 2 or (dim and code not in (0, 22))
        else:
            plain += piece
            solid += re.sub(r"\S", FAINT, piece) if dim else piece
    return plain.split("\n"), solid.split("\n")
