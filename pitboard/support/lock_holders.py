"""Telling the user which process a command is waiting for."""

import os
import sys
import threading
from contextlib import suppress
from typing import NamedTuple

import psutil

from pitboard.support.text import one_line
from pitboard.system import SYSTEM


class Holder(NamedTuple):
    pid: int
    command: str
    is_stopped: bool

    def __str__(self) -> str:
        state = ", which is stopped: resume it with `fg`, or end it" if self.is_stopped else ""
        return f"process {self.pid} ({self.command}){state}"


def holders(path: str) -> list[Holder]:
    """Return the holders of a lock for writing on this file.

    Where the system does not say, all that have the file open.
    """
    found = []
    for pid in SYSTEM.locking_pids(path) or _with_open(path):
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            words = process.cmdline() or [process.name()]
            ours = [index for index, word in enumerate(words) if os.path.basename(word).startswith("pitboard")]
            program, *arguments = words[ours[0] if ours else 0 :]
            command = one_line(" ".join([os.path.basename(program), *arguments[:1]]), 60)
            found.append(Holder(pid, command, process.status() == psutil.STATUS_STOPPED))
    return found


def in_words(found: list[Holder]) -> str:
    return " or ".join(map(str, found[:3])) or "another process"


def tell(news: str) -> None:
    """Print news in a command, but not in the monitor, which waits in other threads and has the screen."""
    if threading.current_thread() is threading.main_thread():
        print(f"pitboard: {news}", file=sys.stderr, flush=True)


def _with_open(path: str) -> set[int]:
    found, path = set(), os.path.realpath(path)
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and any(file.path == path for file in process.open_files()):
                found.add(process.pid)
    return found
