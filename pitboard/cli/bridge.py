"""`pitboard bridge`, which a plugin starts: requests on standard input, orders on standard output."""

import os
import select
import signal
import sys

import orjson

from pitboard.control.bridge.pacing import ABANDONED_SECONDS
from pitboard.control.bridge.session import Bridge
from pitboard.control.plugin import presence
from pitboard.control.plugin.messages import Order, Request
from pitboard.providers.plugin import PROTOCOL
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background
from pitboard.support.home import Home
from pitboard.support.state_files import decode, encode


def bridge(arguments: list[str]) -> int:
    if len(arguments) != 3 or arguments[0] not in PROVIDERS:
        print("Started by Pitboard's plugin, which `pitboard setup` installs.")
        return 0 if arguments in (["-h"], ["--help"]) else 2
    provider, protocol, where = arguments
    home = Home.find()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the agent's
    with background.logging_faults(home, "bridge"):
        plugin = PROVIDERS[provider].plugin(os.environ)
        record = presence.BridgeRecord(plugin.pid, plugin.audience(where == "terminal"), int(protocol))
        if record.protocol != PROTOCOL:
            presence.record(home, record)
            return 0
        with presence.announced(home, record) as calls:
            _serve(home, session := Bridge(home, provider, plugin, record.audience), calls)
            session.holds.close()
    return 0


def _serve(home: Home, session: Bridge, calls: int) -> None:
    unread = b""
    while True:
        ready = select.select([0, calls], [], [], ABANDONED_SECONDS if session.holds.status else None)[0]
        session.holds.forget_abandoned()
        if calls in ready:
            os.read(calls, 4096)
            _say({})
        if 0 in ready:
            if not (data := os.read(0, 1 << 16)):
                return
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
