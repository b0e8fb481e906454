import os
import sys
from contextlib import suppress
from typing import NamedTuple, Protocol

from pitboard.support.processes import terminal_of

FOREGROUND = "you to bring the agent back to the foreground"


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
