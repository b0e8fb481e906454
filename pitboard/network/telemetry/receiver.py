"""The receiver that runs inside the monitor: it starts the listeners, and writes what they get to the ledger."""

import errno
import threading
from collections.abc import Callable
from contextlib import closing
from http import HTTPStatus
from typing import Protocol

from pitboard.ledger.database import transaction
from pitboard.ledger.lifecycle.opening import explained, open_ledger
from pitboard.ledger.store import writing
from pitboard.network.telemetry.exports import LOOPBACK, NEEDS_EXTRA, RefusedExport
from pitboard.network.telemetry.over_http import HttpListener
from pitboard.parsers.base import Json
from pitboard.parsers.events import Events
from pitboard.providers.interface import Ability
from pitboard.providers.registry import able_to
from pitboard.support import background
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

_HIGHEST_PORT = 65_535


class _Listener(Protocol):
    def stop(self) -> None: ...


class Receiver:
    """Writes to the ledger before it answers, then calls `on_change` on one of its own threads."""

    def __init__(self, home: Home, config: Config, on_change: Callable[[], object] | None = None) -> None:
        self._home = home
        self._settings = config.otel
        self._on_change = on_change
        self._listeners: list[_Listener] = []
        self._writing = threading.Lock()

    def start(self) -> None:
        """Listen on every configured port, or raise PitboardError and listen on none."""
        try:
            self._listen("port", self._settings.port, HttpListener)
            if self._settings.grpc_port:
                self._listen("grpc_port", self._settings.grpc_port, _grpc_listener())
        except PitboardError:
            self.stop()
            raise

    def stop(self) -> None:
        while self._listeners:
            self._listeners.pop().stop()

    def _listen(self, key: str, port: int, listener: Callable[..., _Listener]) -> None:
        """Start a listener on the port that the setting `key` gives."""
        cure = f"choose another [otel] {key} in config.toml"
        if port > _HIGHEST_PORT:
            raise PitboardError(f"Telemetry is off: {port} is not a port.", f"Ports go up to {_HIGHEST_PORT}; {cure}.")
        try:
            self._listeners.append(listener(port, self._take, self._complain))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                problem = f"port {port} is in use, perhaps by another monitor or a collector. Close that, or"
            else:
                problem = f"cannot listen on {LOOPBACK}:{port} ({error.strerror}). Try to"
            if key == "port":
                cure += " and run `pitboard setup --otel` again"
            raise PitboardError(f"Telemetry is off: {problem} {cure}.") from None

    def _take(self, export: Json) -> int:
        """Store the calls that an export names, and return the number of its malformed events."""
        skipped = 0
        for provider in able_to(Ability.TELEMETRY):
            events = Events()
            skipped += provider.read_telemetry(export, events)
            if events.calls:
                self._write(provider.name, events)
        if skipped:
            self._complain(f"skipped {skipped} malformed events")
        return skipped

    def _write(self, provider: str, events: Events) -> None:
        rows = writing.as_rows(events, provider, "")
        try:
            with self._writing, explained(self._home.ledger):
                self._home.make()
                with closing(open_ledger(self._home.ledger)) as ledger, transaction(ledger):
                    writing.write(ledger, rows)
        except (PitboardError, OSError) as error:
            # This status makes the exporter send the same again.
            raise RefusedExport(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None
        if self._on_change:
            self._on_change()

    def _complain(self, message: str) -> None:
        background.log(self._home, f"telemetry: {message}")


def _grpc_listener() -> Callable[..., _Listener]:
    """Import and return the gRPC listener, which needs an optional extra."""
    try:
        import opentelemetry.proto  # noqa: F401

        from pitboard.network.telemetry.over_grpc import GrpcListener
    except ImportError:
        raise PitboardError(f"Telemetry is off: [otel] grpc_port {NEEDS_EXTRA}", "Or set it to 0.") from None
    return GrpcListener
