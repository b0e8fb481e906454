"""Linux, with WSL. It reads /proc itself, since psutil is slow to import and adds a tenth to a bridge's memory."""

import os
import time
from contextlib import suppress
from functools import cache

from pitboard.system.interface import NOTIFIER_SECONDS
from pitboard.system.posix import Posix

_STATE, _GROUP, _TERMINAL, _GROUP_IN_FRONT, _START_TICKS = 0, 2, 4, 5, 19


def _stat_fields(pid: int) -> list[bytes]:
    """Return the fields of /proc/PID/stat that follow the name, or none if there is no such file."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()
    except OSError:
        return []


@cache
def _pid_domain() -> str:
    with suppress(OSError), open("/etc/machine-id", encoding="utf-8") as file:
        return f"linux:{file.read().strip()}:{os.readlink('/proc/self/ns/pid')}"
    return ""


class Linux(Posix):
    name = "Linux"
    has_sqlite_in_forks = True
    platform = "linux"
    managed_claude_folder = "/etc/claude-code"

    def own_folders(self) -> tuple[str, str]:
        data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
        config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        return os.path.join(data, "pitboard"), os.path.join(config, "pitboard")

    def locking_pids(self, path: str) -> set[int]:
        try:
            inode = f":{os.stat(path).st_ino}"
            with open("/proc/locks", encoding="utf-8") as file:
                locks = [line.split() for line in file]
        except OSError:
            return set()
        return {int(lock[4]) for lock in locks if lock[3] == "WRITE" and lock[5].endswith(inode) and int(lock[4]) > 0}

    def start_mark(self, pid: int) -> str | None:
        fields = _stat_fields(pid)
        if not fields or fields[_STATE] == b"Z":
            return ""
        return fields[_START_TICKS].decode()

    def start_correction(self) -> float:
        """Return the part of a second that Linux rounds off the boot time, from which it counts a process's start."""
        import psutil

        return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()

    def pid_domain(self) -> str:
        return _pid_domain()

    def arguments_of(self, pid: int) -> list[str]:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            return os.fsdecode(file.read()).split("\0")

    def has_keyboard(self, pid: int, tty: str) -> bool | None:
        fields = _stat_fields(pid)
        with suppress(OSError):
            if fields and int(fields[_TERMINAL]) == os.stat(tty).st_rdev:
                return fields[_STATE] != b"T" and fields[_GROUP] == fields[_GROUP_IN_FRONT]
        return None

    def notify(self, title: str, message: str, *, is_urgent: bool) -> str:
        import html

        from jeepney import DBusAddress, MessageType, new_method_call
        from jeepney.io.blocking import open_dbus_connection

        service = "org.freedesktop.Notifications"
        address = DBusAddress("/org/freedesktop/Notifications", service, service)
        hints = {"urgency": ("y", int(is_urgent))}
        body = html.escape(message, quote=False)  # The service reads a body as markup.
        call = new_method_call(address, "Notify", "susssasa{sv}i", ("Pitboard", 0, "", title, body, [], hints, -1))
        with suppress(OSError, LookupError, ValueError, RuntimeError), open_dbus_connection() as bus:
            reply = bus.send_and_get_reply(call, timeout=NOTIFIER_SECONDS)
            if reply.header.message_type is MessageType.method_return:
                return ""
        return "no notification service answered"
