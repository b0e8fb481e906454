"""`pitboard bridge`, which a plugin starts: requests on standard input, orders on standard output."""

import os
import signal
import sys
from contextlib import suppress

import orjson

from pitboard.control import bridge_presence
from pitboard.control.bridge.session import Bridge
from pitboard.control.bridge_protocol import Order, Request
from pitboard.providers.plugin import PROTOCOL
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background
from pitboard.support.home import Home
from pitboard.support.state_files import decode, encode
from pitboard.system import SYSTEM
from pitboard.system.interface import Bell

_NAMED_PIPE = "PITBOARD_NAMED_PIPE"  # set by the plugin in an older Claude Code, which also reports no dialogs
_POLL_SECONDS = 1


def bridge(arguments: list[str]) -> int:
    if len(arguments) != 3 or arguments[0] not in PROVIDERS:
        print("Started by Pitboard's plugin, which `pitboard setup` installs.")
        return 0 if arguments in (["-h"], ["--help"]) else 2
    provider, protocol, where = arguments
    home = Home.find()
    SYSTEM.ignore_terminal()  # Ctrl+C is the agent's, and this must outlive its terminal to tell of a death.
    with background.logging_faults(home, "bridge"):
        plugin = PROVIDERS[provider].plugin(os.environ)
        if where == "-":  # It was started before its plugin knew.
            where = _first_line()
        record = bridge_presence.BridgeRecord(plugin.pid, plugin.audience(where == "terminal"), int(protocol))
        if record.protocol != PROTOCOL:
            bridge_presence.record(home, record)
            return 0
        with bridge_presence.announced(home, record) as bell:
            session = Bridge(home, provider, plugin, record.audience)
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())
            with suppress(BrokenPipeError, SystemExit):
                _serve(home, session, _requests(home, plugin.pid), bell)
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            session.close()
    return 0


def _first_line() -> str:
    """Read a line from standard input, and nothing past it."""
    line = b""
    while (byte := os.read(sys.stdin.fileno(), 1)) not in (b"", b"\n"):
        line += byte
    return line.decode()


def _requests(home: Home, pid: int) -> int:
    """Return the descriptor on which the plugin's requests come."""
    if not os.environ.pop(_NAMED_PIPE, ""):
        return sys.stdin.fileno()
    path, descriptor = bridge_presence.pipe_for_requests(home, pid)
    _say({"pipe": path})
    return descriptor


def _serve(home: Home, session: Bridge, requests: int, bell: Bell) -> None:
    """Answer until the plugin has gone."""
    unread = b""
    parent = os.getppid()
    is_told_nothing = requests != sys.stdin.fileno()  # Such an old Claude Code reports no dialogs.
    while os.getppid() == parent:
        timeout = _POLL_SECONDS if is_told_nothing or session.holds.status else None
        was_called, data = bell.wait(requests, timeout)
        session.holds.forget_abandoned()
        if is_told_nothing and session.dialogs.poll():
            _say({})
        if was_called:
            _say({})
        if data == b"":
            return
        if data:
            *lines, unread = (unread + data).split(b"\n")
            for line in lines:
                _answer(home, session, orjson.loads(line))


def _answer(home: Home, session: Bridge, fields: dict[str, object]) -> None:
    order, payload = Order(), fields.get("payload")
    with background.logging_faults(home, "bridge"):
        order = session.answer(decode(Request, fields), payload if isinstance(payload, dict) else {})
    if fields.get("id"):
        _say(order._asdict() | {"id": fields["id"]})


def _say(message: dict[str, object]) -> None:
    sys.stdout.buffer.write(encode(message) + b"\n")
    sys.stdout.buffer.flush()
