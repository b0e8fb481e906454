"""The ways in which an alert reaches the user. Its words travel as data, and never as part of a command."""

import html
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import orjson

from pitboard.alerts import attention
from pitboard.alerts.outbox import Alert, AlertKind
from pitboard.support import text
from pitboard.support.config import AlertSettings
from pitboard.support.home import Home
from pitboard.support.masking import mask
from pitboard.terminals import notification
from pitboard.terminals.address import TerminalAddress

COMMAND_SECONDS = 10
_NOTIFIER_SECONDS = 3
# The message comes on standard input, since any user can read a command line.
_APPLESCRIPT = """on run given
display notification (read POSIX file "/dev/stdin" as «class utf8») with title (item 2 of given)
end run"""


class Channel(NamedTuple):
    name: str
    # Gives why it failed, "" if it did not, and None if it is turned off.
    deliver: Callable[[Home, AlertSettings, Alert, Sequence[Alert]], str | None]


def _as_json(alert: Alert) -> dict[str, object]:
    return {"kind": alert.kind, "session": alert.session or None, "title": alert.title, "message": alert.message}


def _to_command(home: Home, settings: AlertSettings, message: Alert, parts: Sequence[Alert]) -> str | None:
    if not settings.command:
        return None
    burst = {"alerts": [_as_json(part) for part in parts]} if len(parts) > 1 else {}
    # A file and not a pipe, which a child that the command leaves behind would hold open.
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            settings.command,
            shell=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            cwd=os.path.expanduser("~") if os.path.isdir(os.path.expanduser("~")) else None,
            start_new_session=True,
        ) as command,
    ):
        try:
            command.communicate(orjson.dumps(_as_json(message) | burst) + b"\n", COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(command.pid, signal.SIGKILL)
            return f"it was stopped after {COMMAND_SECONDS} s"
        errors.seek(0)
        said = text.one_line(mask(errors.read(2000).decode(errors="replace")))
        return f"it ended with status {command.returncode}{said and ': '}{said}" if command.returncode else ""


def _to_desktop(home: Home, settings: AlertSettings, message: Alert, parts: Sequence[Alert]) -> str | None:
    if not settings.desktop or all(part.is_quiet for part in parts):
        return None
    if _to_notifier(message):
        return ""
    if any(notification.send(address, pid, message.title) for address, pid in _terminals(home, message.session)):
        return ""
    return "no notification service answered, and no terminal was open"


def _terminals(home: Home, session: str) -> Iterator[tuple[TerminalAddress, int]]:
    """Yield the terminals to try, each with its pid: the agent's, then that of the monitor if one posted the alert,
    then any other agent's.
    """
    own, poster = attention.load(home, session), "".join(sys.argv[1:2])
    yield own.terminal, own.pid
    yield TerminalAddress.of(os.environ), int(poster) if poster.isdecimal() else os.getpid()
    for record in sorted(attention.every(home), key=lambda record: -record.prompted_at)[:10]:
        yield record.terminal, record.pid


def _to_notifier(alert: Alert) -> bool:
    if sys.platform == "darwin":
        with suppress(OSError, subprocess.SubprocessError):
            command, message = ["osascript", "-e", _APPLESCRIPT, "Pitboard", alert.title], alert.message.encode()
            return not subprocess.run(command, input=message, capture_output=True, timeout=_NOTIFIER_SECONDS).returncode
        return False
    from jeepney import DBusAddress, MessageType, new_method_call
    from jeepney.io.blocking import open_dbus_connection

    service = "org.freedesktop.Notifications"
    address = DBusAddress("/org/freedesktop/Notifications", service, service)
    hints = {"urgency": ("y", int(alert.kind not in (AlertKind.FINISHED, AlertKind.PLAN_RESET)))}
    body = html.escape(alert.message, quote=False)  # the service reads a body as markup
    call = new_method_call(address, "Notify", "susssasa{sv}i", ("Pitboard", 0, "", alert.title, body, [], hints, -1))
    with suppress(OSError, LookupError, ValueError, RuntimeError), open_dbus_connection() as bus:
        return bus.send_and_get_reply(call, timeout=_NOTIFIER_SECONDS).header.message_type is MessageType.method_return
    return False


COMMAND, DESKTOP = CHANNELS = Channel("command", _to_command), Channel("desktop", _to_desktop)
