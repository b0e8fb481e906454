"""Another program's process: whether it is alive, and on which machine."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from pitboard.system import SYSTEM

if TYPE_CHECKING:
    import psutil

arguments_of = SYSTEM.arguments_of
pid_exists = SYSTEM.pid_exists
terminal_of = SYSTEM.terminal_of


class ProcessId(NamedTuple):
    """Pids are reused, and mean something else on another machine, so a pid alone names no process."""

    pid: int
    started: float = 0
    start_ticks: str = ""  # what `System.start_mark` gives
    domain: str = ""  # the system, and on most the machine and the pid namespace
    program: str = ""  # a word of its command line, which tells it apart where its start is known only by the clock
    socket: str = ""  # which it made on its own machine, and which a crash leaves behind

    @classmethod
    def of(cls, pid: int, started: float, program: str = "") -> "ProcessId":
        """Name a running process in a way that a change of the clock does not disturb."""
        return cls(pid, started, SYSTEM.start_mark(pid) or "", program=program)

    @property
    def is_remote(self) -> bool:
        """Tell whether it runs on another machine or in a container."""
        if not self.domain:
            return False
        if SYSTEM.pid_domain():
            return self.domain.lower() != SYSTEM.pid_domain().lower()
        if self.domain.partition(":")[0] != SYSTEM.platform:
            return True
        return self._has_left_no_trace()

    def _has_left_no_trace(self) -> bool:
        """Tell whether it cannot have run here. Every Mac has the same domain, so only this tells two apart."""
        if not self.socket or os.path.exists(self.socket):
            return False
        import psutil

        # A restart clears sockets away, so an older process may have been this machine's.
        return self.started > psutil.boot_time() and not self._runs_here()

    def is_running(self) -> bool:
        """Tell whether that very process is alive here."""
        return not self.is_remote and self._runs_here()

    def _runs_here(self) -> bool:
        if not 0 < self.pid < 1 << 31:
            return False
        mark = SYSTEM.start_mark(self.pid) if self.start_ticks.isdigit() else None
        if mark is not None:
            return mark == self.start_ticks
        import psutil  # It is slow to import, and a system with marks does without it.

        try:
            process = psutil.Process(self.pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                return False
            if not self.started or -5 < self.started - process.create_time() < 600:
                return True
            # psutil works out a start time from today's clock, so a step of the clock moves it.
            return bool(self.program) and any(self.program in word for word in process.cmdline()[:2])
        except psutil.Error:
            return False


def ancestors() -> "Iterator[psutil.Process]":
    """Yield this process's parent, and then theirs, as far as the system tells.

    psutil's own `parents` lists all processes first, which Codex's sandbox on macOS refuses.
    """
    import psutil

    seen = {0, os.getpid()}  # On Windows, the pid of a parent that has gone may now be a descendant's.
    pid = os.getppid()
    with suppress(psutil.Error, OSError):
        while pid not in seen:
            seen.add(pid)
            process = psutil.Process(pid)
            yield process
            pid = process.ppid()
