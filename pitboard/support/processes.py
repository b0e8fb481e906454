"""Another program's process: whether it is alive, and how it was started."""

import os
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import NamedTuple

_STATE, _START_TICKS = 0, 19


class ProcessId(NamedTuple):
    """Pids are reused, and mean something else on another machine, so a pid alone names no process."""

    pid: int
    started: float = 0
    start_ticks: str = ""  # field 22 of /proc/PID/stat
    domain: str = ""  # the machine and the pid namespace
    program: str = ""  # a word of its command line, which tells it apart where its start is known only by the clock

    @classmethod
    def of(cls, pid: int, started: float) -> "ProcessId":
        """Name a running process in a way that a change of the clock does not disturb."""
        fields = _stat_fields(pid)
        return cls(pid, started, fields[_START_TICKS].decode() if fields else "")

    @property
    def is_remote(self) -> bool:
        """Tell whether it runs on another machine or in a container."""
        if not self.domain:
            return False
        if _local_domain():
            return self.domain != _local_domain()
        return self.domain.startswith("linux:") and sys.platform != "linux"

    def is_running(self) -> bool:
        """Tell whether that very process is alive here."""
        if self.is_remote or not 0 < self.pid < 1 << 31:
            return False
        if sys.platform == "linux" and self.start_ticks.isdigit():
            fields = _stat_fields(self.pid)
            return bool(fields) and fields[_START_TICKS] == self.start_ticks.encode() and fields[_STATE] != b"Z"
        import psutil  # slow to import, and Linux does without it

        try:
            process = psutil.Process(self.pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                return False
            if not self.started or -5 < self.started - process.create_time() < 600:
                return True
            # Linux works out a start time from today's clock, so a step of the clock moves it.
            return bool(self.program) and any(self.program in word for word in process.cmdline()[:2])
        except psutil.Error:
            return False


def _stat_fields(pid: int) -> list[bytes]:
    """Return the fields of /proc/PID/stat that follow the name, or none if there is no such file."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()
    except OSError:
        return []


def terminal_of(pid: int) -> str:
    """Return the path of the process's terminal, or "" if it has none."""
    import psutil

    # psutil lists the terminals only once, and would miss any opened since.
    import_module("psutil._psposix").get_terminal_map.cache_clear()
    with suppress(psutil.Error):
        return psutil.Process(pid).terminal() or ""
    return ""


@cache
def _local_domain() -> str:
    with suppress(OSError), open("/etc/machine-id") as file:
        return f"linux:{file.read().strip()}:{os.readlink('/proc/self/ns/pid')}"
    return ""


def arguments_of(pid: int) -> list[str]:
    if sys.platform == "linux":  # psutil would add a tenth to the memory of a process that lasts all session
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            return os.fsdecode(file.read()).split("\0")
    import psutil

    return psutil.Process(pid).cmdline()


def pid_exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError):
        return False
    return True
