"""Another program's process: whether it is alive, and how it was started."""

import os
import sys
from contextlib import suppress
from functools import cache
from typing import NamedTuple


class ProcessId(NamedTuple):
    """Pids are reused, and mean something else on another machine, so a pid alone names no process."""

    pid: int
    started: float = 0
    start_ticks: str = ""  # field 22 of /proc/PID/stat
    domain: str = ""  # the machine and the pid namespace

    @property
    def is_remote(self) -> bool:
        """On another machine or in a container."""
        if not self.domain:
            return False
        if _local_domain():
            return self.domain != _local_domain()
        return self.domain.startswith("linux:") and sys.platform != "linux"

    def is_running(self) -> bool:
        """Whether that very process is alive here."""
        if self.is_remote or not 0 < self.pid < 1 << 31:
            return False
        if sys.platform == "linux" and self.start_ticks.isdigit():
            try:
                with open(f"/proc/{self.pid}/stat", "rb") as file:
                    fields = file.read().rpartition(b")")[2].split()
            except OSError:
                return False
            return fields[19:20] == [self.start_ticks.encode()] and fields[0] != b"Z"
        import psutil  # slow to import, and Linux does without it

        try:
            created = psutil.Process(self.pid).create_time()
        except psutil.Error:
            return False
        return not self.started or -5 < self.started - created < 600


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
