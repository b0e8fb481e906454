"""What Pitboard asks of a system.

Every hook imports this package, so its modules import psutil, subprocess and the like only where they use them.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from enum import Enum
from typing import BinaryIO

NOTIFIER_SECONDS = 3


class Untried(Enum):
    """Something that acts on agents, and so stays off on a system where it has not been seen to work."""

    GUARDS = "The guards are"
    NEW_SESSION = "Rotation in a new session is"
    CODEX_HOOKS = "Rotating and holding Codex are"
    BOUNDED_CLIENT = "BoundedClient is"


class Bell(ABC):
    """The listening end of something that other processes can ring. It goes when its process does."""

    @abstractmethod
    def wait(self, descriptor: int, timeout: float | None) -> tuple[bool, bytes | None]:
        """Wait for a ring or for input. Return whether it rang, and what was read: None if nothing, b"" at the end."""

    @abstractmethod
    def close(self) -> None: ...


class System(ABC):
    name: str  # as people write it
    platform: str  # as Node.js writes it, and so Claude Code
    is_posix: bool  # It has /bin/sh, signals, named pipes, and terminals that can be read and typed into.
    managed_claude_folder: str  # where an administrator puts Claude Code's settings
    untried: tuple[Untried, ...] = ()
    program_suffix = ""
    leaving_signals: tuple[int, ...] = ()  # those that ask a program to end, and that asyncio can handle
    notification_advice = ""  # what to check if a notification was accepted, and did not show
    hides_some_environments = False  # A process's variables may read as empty although it has some.
    has_sqlite_in_forks = False  # Apple's SQLite is reported to crash in a fork, so only Linux counts on it.

    def why_off(self, feature: Untried) -> str:
        """Return the sentence that says that a feature is off here, or "" if it is not."""
        if feature not in self.untried:
            return ""
        return f"{feature.value} off on {self.name}, until seen to work there."

    def user_name(self) -> str:
        return os.environ.get("USERNAME", "")

    # Folders and files

    @abstractmethod
    def own_folders(self) -> tuple[str, str]:
        """Return the usual folders for Pitboard's data and for its config."""

    def desktop_app_folders(self) -> list[str]:
        """Return the folders under which Claude's desktop app makes a home for each session."""
        return []

    @abstractmethod
    def is_open_to_others(self, path: str) -> bool:
        """Tell whether a file's mode lets other users in."""

    def open_for_locking(self, path: str) -> int:
        """Open a file, or create it, in such a way that anyone can still remove it."""
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)

    @abstractmethod
    def try_lock(self, descriptor: int, *, shared: bool = False) -> bool:
        """Lock an open file until it is closed. Return False if another holds it."""

    def locking_pids(self, path: str) -> set[int]:
        """Return the processes that have a file locked for writing, where the system says."""
        return set()

    def with_slashes(self, path: str) -> str:
        """Return a path of this system with / between its parts, which is as good a path."""
        return path.replace(os.sep, "/")

    def replace(self, source: str, target: str) -> None:
        """Put one file in the place of another, which others may be reading."""
        os.replace(source, target)

    def unlink(self, path: str) -> None:
        """Remove a file that others may be reading."""
        os.unlink(path)

    # Other programs' processes

    @abstractmethod
    def pid_exists(self, pid: int) -> bool:
        """Tell whether a process has this pid, without disturbing it."""

    def start_mark(self, pid: int) -> str | None:
        """Return the number that marks a process's start, which no change of the clock moves.

        It is the one that Claude Code records. Return "" if the process has ended, and None if the system has none.
        """
        return None

    def start_correction(self) -> float:
        """Return the seconds to add to a start time that psutil gives."""
        return 0

    def pid_domain(self) -> str:
        """Return the name by which Claude Code tells this machine's pids from another's, or "" if it has none."""
        return ""

    def arguments_of(self, pid: int) -> list[str]:
        import psutil

        return psutil.Process(pid).cmdline()

    def terminal_of(self, pid: int) -> str:
        """Return the path of the process's terminal, or "" if it has none."""
        return ""

    def has_keyboard(self, pid: int, tty: str) -> bool | None:
        """Tell whether keys on this terminal reach the process. Return None if it is not on this terminal at all."""
        return None

    # Our own processes

    @abstractmethod
    def start_detached(self, command: list[str], errors: BinaryIO, environment: Mapping[str, str]) -> None:
        """Start a program that shares no pipe or terminal with this process, and is not its descendant."""

    def has_lost_parent(self, parent: int) -> bool:
        return os.getppid() != parent

    @abstractmethod
    def kill_with_children(self, pid: int) -> None:
        """Kill a child that was started with `start_new_session`, and what it has started."""

    @abstractmethod
    def hand_over_to(self, command: list[str]) -> int:
        """Give the terminal to another program for good. Where that needs this process to stay, return its status."""

    @abstractmethod
    def set_alarm(self, seconds: int, action: Callable[[], None] | None = None) -> None:
        """End this process after so long, or call `action`. Each call replaces the last, and 0 only cancels."""

    @abstractmethod
    def without_suspending(self) -> AbstractContextManager[None]:
        """Put off Ctrl+Z, unless another thread takes the signal. A thread started meanwhile never does."""

    @abstractmethod
    def ignore_terminal(self) -> None:
        """Let this process outlive Ctrl+C, and the closing of its terminal."""

    def agents_have_sh(self) -> bool:
        """Tell whether Claude Code gives commands to a POSIX shell. Otherwise it gives them to PowerShell."""
        return True

    @abstractmethod
    def pause_command(self) -> list[str]:
        """Return a command that waits for as many seconds as its one further argument says."""

    def open_named_pipe(self, path: str) -> int:
        """Make a pipe that other programs can write to as to a file, and return its reading end."""
        raise OSError(f"On {self.name}, the plugin needs a newer Claude Code.")

    @abstractmethod
    def hang_bell(self, path: str) -> Bell:
        """Start listening under this name, which is a path in a private folder."""

    @abstractmethod
    def reach_bell(self, path: str, *, ring: bool) -> bool:
        """Tell whether a process listens under this name, and ring if asked to."""

    # The desktop

    @abstractmethod
    def notify(self, title: str, message: str, *, is_urgent: bool) -> str:
        """Show a notification. Return why it cannot have been shown, or "" if it can."""

    def copy(self, text: str) -> bool:
        """Put text on the clipboard without the terminal's help, and tell whether that worked."""
        return False
