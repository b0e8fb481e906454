"""Codex's processes: the one that runs a thread, the commands that it started, and those that show threads.

Most hooks need none of this, and psutil is slow to import.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pitboard.support.processes import ProcessId, ancestors, terminal_of
from pitboard.system import SYSTEM

_NAME = "codex"
_HEADLESS = {"exec", "e", "review"}


class Command(NamedTuple):
    pid: int
    text: str
    thread: str  # or subagent, that started it
    started: float


def above_this_hook() -> tuple[ProcessId, bool]:
    """Return the process that runs this hook, through a shell or not, and whether a user can answer it."""
    above = list(ancestors())
    found = next((process for process in above if process.name().startswith(_NAME)), above[0])
    return ProcessId.of(found.pid, found.create_time(), _NAME), not _HEADLESS.intersection(found.cmdline()[1:])


def program(pid: int) -> str:
    """Return the very program that this process runs, whatever PATH holds here, unless an update has replaced it."""
    import psutil

    with suppress(psutil.Error):
        path = psutil.Process(pid).exe()
        if os.path.basename(path).startswith(_NAME) and os.access(path, os.X_OK):
            return path
    return _NAME


def commands(pid: int, thread: str) -> tuple[Command, ...]:
    """Return the commands that the thread or its subagents started, and that still run."""
    import psutil

    rounding = SYSTEM.start_correction()
    own = {process.pid for process in ancestors()}  # A hook runs in a shell that is a child of Codex too.
    found = []
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children():
            with suppress(psutil.Error):
                variables = child.environ()
                is_of_thread = "CODEX_TOOL_CALL_ID" in variables and variables.get("CODEX_SESSION_ID") == thread
                # A command that may be this thread's counts as such, so that no rotation ends it unannounced.
                may_be = SYSTEM.hides_some_environments and not variables and child.pid not in own
                if is_of_thread or (may_be and child.status() != psutil.STATUS_ZOMBIE):
                    starter, text = variables.get("CODEX_THREAD_ID", thread), _command_text(child.cmdline())
                    found.append(Command(child.pid, text, starter, child.create_time() + rounding))
    return tuple(found)


def _command_text(words: list[str]) -> str:
    """Return a command without the sandbox and the shell around it, or the interpreter that a script's first line
    names.
    """
    if words[-2:-1] in (["-c"], ["-lc"]):
        return words[-1]
    script = re.match(r"\S*?(?:\bsh|bash|python[\d.]*|node|ruby|perl) \S*/(?=[\w-]+(?: |$))", text := " ".join(words))
    return text[script.end() :] if script else text.strip()


def in_terminals() -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the pid and the environment of each Codex that has a terminal."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name().startswith(_NAME) and terminal_of(process.pid):
                yield process.pid, process.environ()
