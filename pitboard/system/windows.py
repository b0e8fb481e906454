"""Windows, outside WSL."""

import ctypes
import errno
import msvcrt
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING, BinaryIO

from pitboard.system import win32
from pitboard.system.interface import Bell, System, Untried

if TYPE_CHECKING:
    from threading import Timer

assert sys.platform == "win32"

_BUSY_SECONDS = 2  # for which a reader, such as a virus scanner, may keep a file from being replaced
_POWERSHELL = r"System32\WindowsPowerShell\v1.0\powershell.exe"
_POWERSHELL_SECONDS = 10
# It starts the real program and exits, since Windows ends a tree of processes by following living parents.
_ORPHANING = """
import subprocess, sys
def start(flags):
    flags |= subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    subprocess.Popen(sys.argv[1:], stdin=0, stdout=1, stderr=2, creationflags=flags)
try:
    start(subprocess.CREATE_BREAKAWAY_FROM_JOB)
except PermissionError:
    start(0)
"""
# Words reach these scripts as Base64 on standard input, so that no code page and no quoting can change them.
_READ = "function Read-Text { [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String([Console]::ReadLine())) }"
_COPY = "Set-Clipboard -Value (Read-Text)"
_TURNED_OFF = 3
# A toast needs the id of an installed application, so it comes in the name of PowerShell.
_TOAST = rf"""
$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]
$content = $manager::GetTemplateContent([Windows.UI.Notifications.ToastTemplateType]::ToastText02)
$lines = $content.GetElementsByTagName('text')
$null = $lines.Item(0).AppendChild($content.CreateTextNode((Read-Text)))
$null = $lines.Item(1).AppendChild($content.CreateTextNode((Read-Text)))
$notifier = $manager::CreateToastNotifier(
    '{{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}}\WindowsPowerShell\v1.0\powershell.exe')
$notifier.Show([Windows.UI.Notifications.ToastNotification]::new($content))
if ([int]$notifier.Setting -ne 0) {{ exit {_TURNED_OFF} }}
"""


def _powershell(script: str, *texts: str) -> int | None:
    """Run a script, and return its status, or None if it did not run to its end."""
    import base64
    import subprocess

    # The full path keeps a program of that name in the working folder from being run.
    program = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), _POWERSHELL)
    whole = f"$ErrorActionPreference = 'Stop'\n{_READ}\n{script}\nWrite-Output done"
    try:
        done = subprocess.run(
            [program, "-NoProfile", "-NonInteractive", "-Command", whole],
            input=b"".join(base64.b64encode(text.encode(errors="replace")) + b"\n" for text in texts),
            capture_output=True,
            timeout=_POWERSHELL_SECONDS,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    if done.returncode == 0 and b"done" not in done.stdout:
        return None
    return done.returncode


def _once_free(change: Callable[[], None]) -> None:
    """Make a change to a file, which Windows refuses for as long as another process has that open."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return change()
        time.sleep(0.005)
    return change()


def _event_name(path: str) -> str:
    import hashlib

    return "Local\\pitboard-" + hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(path)))).hexdigest()


class _EventBell(Bell):
    """A named event. Windows cannot wait for that and a pipe together, so a thread waits for each."""

    def __init__(self, path: str) -> None:
        import queue
        import threading

        self._event = win32.create_event(None, False, False, _event_name(path))
        if not self._event:
            raise ctypes.WinError(ctypes.get_last_error())
        self._arrivals: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()  # None stands for a ring.
        self._is_reading = False
        self._is_closed = False
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        while win32.wait_for(self._event, win32.INFINITE) == 0 and not self._is_closed:
            self._arrivals.put(None)

    def _read(self, descriptor: int) -> None:
        with suppress(OSError):
            while data := os.read(descriptor, 1 << 16):
                self._arrivals.put(data)
        self._arrivals.put(b"")

    def wait(self, descriptor: int, timeout: float | None) -> tuple[bool, bytes | None]:
        import queue
        import threading

        if not self._is_reading:
            self._is_reading = True
            # A pending read blocks all else that touches the pipe, as loading a library does with standard input.
            private = os.dup(descriptor)
            with open(os.devnull, "rb") as nothing:
                os.dup2(nothing.fileno(), descriptor)
            threading.Thread(target=self._read, args=(private,), daemon=True).start()
        try:
            data = self._arrivals.get(timeout=timeout)
        except queue.Empty:
            return False, None
        return data is None, data

    def close(self) -> None:
        self._is_closed = True
        while self._listener.is_alive():  # Another bridge of the same agent may take a ring that was meant for it.
            win32.set_event(self._event)
            self._listener.join(0.05)
        win32.close_handle(self._event)


class Windows(System):
    name = "Windows"
    platform = "win32"
    is_posix = False
    untried = tuple(Untried)
    program_suffix = ".exe"
    managed_claude_folder = r"C:\Program Files\ClaudeCode"
    notification_advice = "If nothing showed, turn off Do not disturb, and allow Windows PowerShell to notify."
    _alarm: "Timer | None" = None

    def own_folders(self) -> tuple[str, str]:
        folder = os.path.join(os.environ.get("LOCALAPPDATA") or os.path.expanduser(r"~\AppData\Local"), "pitboard")
        return folder, folder

    def desktop_app_folders(self) -> list[str]:
        roaming = os.environ.get("APPDATA") or os.path.expanduser(r"~\AppData\Roaming")
        return [os.path.join(roaming, "Claude", "local-agent-mode-sessions")]

    def is_open_to_others(self, path: str) -> bool:
        """Return False, because a folder here inherits who may enter it, and a user's profile is private."""
        return False

    def open_for_locking(self, path: str) -> int:
        file = win32.create_file(path, win32.READ_AND_WRITE, win32.SHARE_EVERYTHING, None, win32.OPEN_ALWAYS, 0, None)
        if file == win32.INVALID_HANDLE:
            raise OSError(None, ctypes.FormatError(ctypes.get_last_error()), path, ctypes.get_last_error())
        return msvcrt.open_osfhandle(file, os.O_NOINHERIT)

    def try_lock(self, descriptor: int, *, shared: bool = False) -> bool:
        flags = win32.LOCK_FAIL_IMMEDIATELY | (0 if shared else win32.LOCK_EXCLUSIVE)
        # Nobody can read bytes that are locked, so the lock lies far beyond the file's end.
        place = win32.Overlapped(offset_high=1 << 20)
        if win32.lock_file(msvcrt.get_osfhandle(descriptor), flags, 0, 1, 0, ctypes.byref(place)):
            return True
        if ctypes.get_last_error() == win32.ERROR_LOCK_VIOLATION:
            return False
        raise ctypes.WinError(ctypes.get_last_error())

    def replace(self, source: str, target: str) -> None:
        _once_free(lambda: os.replace(source, target))

    def unlink(self, path: str) -> None:
        """Rename the file first, since one that is open may keep its name until it is closed."""
        if os.path.isdir(path):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
        leaving = os.path.join(os.path.dirname(path), f".{os.urandom(4).hex()}.tmp")
        _once_free(lambda: os.rename(path, leaving))
        _once_free(lambda: os.unlink(leaving))

    def pid_exists(self, pid: int) -> bool:
        """Ask for the process's start, because `os.kill(pid, 0)` would send it Ctrl+C."""
        return bool(self.start_mark(pid))

    def start_mark(self, pid: int) -> str | None:
        if not 0 < pid < 1 << 32:
            return ""
        process = win32.open_process(win32.PROCESS_QUERY_LIMITED_INFORMATION | win32.SYNCHRONIZE, False, pid)
        if not process:
            return ""
        try:
            if win32.wait_for(process, 0) != win32.WAIT_TIMEOUT:  # It has ended, and someone still has its handle.
                return ""
            times = [ctypes.c_uint64() for _ in range(4)]
            win32.get_process_times(process, *map(ctypes.byref, times))
            return str(times[0].value)
        finally:
            win32.close_handle(process)

    def pid_domain(self) -> str:
        return f"win32:{win32.host_name()}"

    def arguments_of(self, pid: int) -> list[str]:
        """Return a process's arguments, or none if its memory cannot be read. No hold may fail over that."""
        import psutil

        with suppress(psutil.Error, OSError):
            return super().arguments_of(pid)
        return []

    def start_detached(self, command: list[str], errors: BinaryIO, environment: Mapping[str, str]) -> None:
        import subprocess

        subprocess.run(
            [sys.executable, "-I", "-S", "-c", _ORPHANING, *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env=environment,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )

    def has_lost_parent(self, parent: int) -> bool:
        """Say whether the parent has ended. Its pid never changes here, and may be that of Python's launcher."""
        return not self.pid_exists(parent)

    def kill_with_children(self, pid: int) -> None:
        import psutil

        with suppress(psutil.Error):
            parent = psutil.Process(pid)
            for process in [parent, *parent.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()

    def hand_over_to(self, command: list[str]) -> int:
        """Wait for the program. After `os.execvp`, the shell and the program would both read the keyboard."""
        import shutil
        import subprocess

        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.call([shutil.which(command[0]) or command[0], *command[1:]])

    def set_alarm(self, seconds: int, action: Callable[[], None] | None = None) -> None:
        import threading

        if self._alarm:
            self._alarm.cancel()
        if seconds:
            self._alarm = threading.Timer(seconds, action or (lambda: os._exit(1)))
            self._alarm.daemon = True
            self._alarm.start()

    def without_suspending(self) -> AbstractContextManager[None]:
        return nullcontext()

    def ignore_terminal(self) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGBREAK, signal.SIG_IGN)

    def agents_have_sh(self) -> bool:
        import shutil

        git = shutil.which("git") or r"C:\Program Files\Git\cmd\git.exe"
        beside_git = os.path.join(git, "..", "..", "bin", "bash.exe")
        return os.path.exists(os.environ.get("CLAUDE_CODE_GIT_BASH_PATH") or beside_git)

    def pause_command(self) -> list[str]:
        return [sys.executable, "-I", "-S", "-c", "import sys, time; time.sleep(float(sys.argv[1]))"]

    def hang_bell(self, path: str) -> Bell:
        return _EventBell(path)

    def reach_bell(self, path: str, *, ring: bool) -> bool:
        event = win32.open_event(win32.EVENT_MODIFY_STATE, False, _event_name(path))
        if not event:
            return False
        if ring:
            win32.set_event(event)
        win32.close_handle(event)
        return True

    def notify(self, title: str, message: str, *, is_urgent: bool) -> str:
        status = _powershell(_TOAST, title, message)
        if status == _TURNED_OFF:
            return "Windows PowerShell has no permission to notify (allow it under Settings, System, Notifications)"
        return "" if status == 0 else "PowerShell could not show a toast"

    def copy(self, text: str) -> bool:
        # Over ssh, this machine's clipboard is not the one in front of the user.
        return "SSH_CONNECTION" not in os.environ and _powershell(_COPY, text) == 0
