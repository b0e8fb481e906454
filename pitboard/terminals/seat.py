"""Where a process shows its output, as the tree of processes tells it.

Variables such as TERM_PROGRAM are inherited by every terminal and editor that is started from another, so they prove
nothing. The process that made the tty does.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

import psutil

from pitboard.system import SYSTEM

_RUN_JOB = "pitboard.terminals.job"  # This is the first process on the tty that `pitboard run` makes.


class Host(NamedTuple):
    """A terminal, a multiplexer or an editor."""

    pid: int = 0
    name: str = ""
    executable: str = ""
    arguments: tuple[str, ...] = ()

    @classmethod
    def of(cls, process: psutil.Process) -> "Host":
        with suppress(psutil.Error):
            facts = process.as_dict(["name", "exe", "cmdline"])
            return cls(process.pid, facts["name"] or "", facts["exe"] or "", tuple(facts["cmdline"] or ()))
        return cls()

    @property
    def bundle(self) -> str:
        """Return the macOS application that the executable belongs to, or ""."""
        for folder in reversed(PurePath(self.executable).parents):
            if folder.suffix == ".app":
                return str(folder)
        return ""


class Seat(NamedTuple):
    tty: str  # It is "" for a process with no terminal.
    pids: set[int]  # These are the process, and those of its ancestors that share its screen.
    host: Host
    ancestors: set[int]
    environment: Mapping[str, str]


def seat_of(pid: int) -> Seat | None:
    """Return where a process shows its output, or None if it has ended.

    An editor that was started from a pane shows its agents elsewhere, so the search stops where the tty changes. It
    goes on through `pitboard run`, which shows its agent's terminal in its own.
    """
    if pid <= 0:
        return None
    try:
        process = psutil.Process(pid)
        ancestors = process.parents()
    except psutil.Error:
        return None
    tty = SYSTEM.terminal_of(pid)
    seated = [process]
    host = Host()
    for ancestor in ancestors:
        its_tty = SYSTEM.terminal_of(ancestor.pid)
        if its_tty != tty:
            if _RUN_JOB not in Host.of(seated[-1]).arguments:
                host = Host.of(ancestor)
                break
            tty = its_tty
        seated.append(ancestor)
    return Seat(tty, {each.pid for each in seated}, host, {each.pid for each in ancestors}, _environment(seated))


def _environment(processes: list[psutil.Process]) -> Mapping[str, str]:
    """Return the first environment that can be read. macOS hides those of its own programs."""
    for process in processes:
        with suppress(psutil.Error):
            if variables := process.environ():
                return variables
    return {}
