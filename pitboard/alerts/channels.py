"""The ways in which an alert reaches the user. Its words travel as data, and never as part of a command."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import orjson

from pitboard.alerts import attention
from pitboard.alerts.outbox import Alert, AlertKind
from pitboard.support import text
from pitboard.support.config import AlertSettings
from pitboard.support.home import Home
from pitboard.support.masking import mask
from pitboard.system import SYSTEM
from pitboard.terminals import notification
from pitboard.terminals.address import TerminalAddress

COMMAND_SECONDS = 10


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
            SYSTEM.kill_with_children(command.pid)
            return f"it was stopped after {COMMAND_SECONDS} s"
        errors.seek(0)
        said = text.one_line(mask(errors.read(2000).decode(errors="replace")))
        return f"it ended with status {command.returncode}{said and ': '}{said}" if command.returncode else ""


def _to_desktop(home: Home, settings: AlertSettings, message: Alert, parts: Sequence[Alert]) -> str | None:
    if not settings.desktop or all(part.is_quiet for part in parts):
        return None
    is_urgent = message.kind not in (AlertKind.FINISHED, AlertKind.PLAN_RESET)
    fault = SYSTEM.notify(message.title, message.message, is_urgent=is_urgent)
    if not fault:
        return ""
    if any(notification.send(address, pid, message.title) for address, pid in _terminals(home, message.session)):
        return ""
    return f"{fault}, and no terminal that shows notifications was open"


def _terminals(home: Home, session: str) -> Iterator[tuple[TerminalAddress, int]]:
    """Yield the terminals to try, each with its pid: the agent's, then that of the monitor if one posted the alert,
    then any other agent's.
    """
    own, poster = attention.load(home, session), "".join(sys.argv[1:2])
    yield own.terminal, own.pid
    yield TerminalAddress.of(os.environ), int(poster) if poster.isdecimal() else os.getpid()
    for record in sorted(attention.every(home), key=lambda record: -record.prompted_at)[:10]:
        yield record.terminal, record.pid


COMMAND, DESKTOP = CHANNELS = Channel("command", _to_command), Channel("desktop", _to_desktop)
