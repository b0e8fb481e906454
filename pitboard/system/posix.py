"""What Linux and macOS share."""

import fcntl
import os
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import BinaryIO

from pitboard.system.interface import Bell, System


class _PipeBell(Bell):
    def __init__(self, pipe: int) -> None:
        self._pipe = pipe

    def wait(self, descriptor: int, timeout: float | None) -> tuple[bool, bytes | None]:
        import select

        ready = select.select([descriptor, self._pipe], [], [], timeout)[0]
        if self._pipe in ready:
            os.read(self._pipe, 4096)
        data = os.read(descriptor, 1 << 16) if descriptor in ready else None
        return self._pipe in ready, data

    def close(self) -> None:
        os.close(self._pipe)


class Posix(System):
    is_posix = True
    leaving_signals = (signal.SIGTERM, signal.SIGHUP)

    def user_name(self) -> str:
        import getpass

        try:
            return getpass.getuser()
        except (KeyError, OSError):  # A user in a container may have no name.
            return str(os.getuid())

    def is_open_to_others(self, path: str) -> bool:
        return bool(os.stat(path).st_mode & 0o077)

    def try_lock(self, descriptor: int, *, shared: bool = False) -> bool:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def pid_exists(self, pid: int) -> bool:
        try:
            os.kill(pid, 0)
        except (OSError, OverflowError):
            return False
        return True

    def terminal_of(self, pid: int) -> str:
        import psutil

        # psutil lists the terminals only once, and would miss any opened since.
        import_module("psutil._psposix").get_terminal_map.cache_clear()
        with suppress(psutil.Error):
            return psutil.Process(pid).terminal() or ""
        return ""

    def start_detached(self, command: list[str], errors: BinaryIO, environment: Mapping[str, str]) -> None:
        import subprocess

        orphaning = ["/bin/sh", "-c", '"$@" &', "sh"]  # The shell exits at once, and leaves the program running.
        quiet = subprocess.DEVNULL
        subprocess.run(
            [*orphaning, *command], stdin=quiet, stdout=quiet, stderr=errors, start_new_session=True, env=environment
        )

    def kill_with_children(self, pid: int) -> None:
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)

    def hand_over_to(self, command: list[str]) -> int:
        os.execvp(command[0], command)

    def set_alarm(self, seconds: int, action: Callable[[], None] | None = None) -> None:
        if action:
            signal.signal(signal.SIGALRM, lambda *_: action())
        signal.alarm(seconds)

    @contextmanager
    def without_suspending(self) -> Iterator[None]:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def ignore_terminal(self) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    def pause_command(self) -> list[str]:
        return ["sleep"]

    def open_named_pipe(self, path: str) -> int:
        with suppress(FileExistsError):
            os.mkfifo(path, 0o600)
        return os.open(path, os.O_RDWR | os.O_NONBLOCK)  # It is a writer too, so that the pipe never ends.

    def hang_bell(self, path: str) -> Bell:
        return _PipeBell(self.open_named_pipe(path))

    def reach_bell(self, path: str, *, ring: bool) -> bool:
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)  # This fails unless someone reads it.
        except OSError:
            return False
        if ring:
            with suppress(OSError):
                os.write(descriptor, b".")
        os.close(descriptor)
        return True
