"""The receiver that runs inside the monitor, on threads of its own."""

import errno
import threading
from collections.abc import Callable
from contextlib import closing
from http import HTTPStatus
from typing import Protocol

from pitboard.ledger import writing
from pitboard.ledger.database import transaction
from pitboard.ledger.opening import explained, open_ledger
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


class _Listener(Protocol):
    port: int

    def stop(self) -> None: ...


class Receiver:
    """Writes to the ledger before it answers, then calls `on_change` on one of its own threads."""

    def __init__(self, home: Home, config: Config, on_change: Callable[[], object] | None = None) -> None:
        self._home, self._settings, self._on_change = home, config.otel, on_change
        self._listeners: list[_Listener] = []
        self._writing = threading.Lock()

    @property
    def ports(self) -> list[int]:
        """HTTP's, then gRPC's if that is on."""
        return [listener.port for listener in self._listeners]

    def start(self) -> None:
        """Listens on every configured port, or raises PitboardError and listens on none."""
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
        cure = f"choose another [otel] {key} in config.toml"
        if port > 65_535:
            raise PitboardError(f"Telemetry is off: {port} is not a port. Ports go up to 65535; {cure}.")
        try:
            self._listeners.append(listener(port, self._take, self._complain))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                problem = f"port {port} is in use, perhaps by another monitor or a collector. Close that, or"
            else:
                problem = f"cannot listen on {LOOPBACK}:{port} ({error.strerror}). Try to"
            again = " and run `pitboard setup --otel` again" if key == "port" else ""
            raise PitboardError(f"Telemetry is off: {problem} {cure}{again}.") from None

    def _take(self, export: Json) -> int:
        """Gives the number of malformed events."""
        skipped = 0
        for provider in able_to(Ability.TELEMETRY):
            skipped += provider.read_telemetry(export, events := Events())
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
            raise RefusedExport(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None  # the exporter sends it again
        if self._on_change:
            self._on_change()

    def _complain(self, message: str) -> None:
        background.log(self._home, f"telemetry: {message}")


def _grpc_listener() -> Callable[..., _Listener]:
    try:
        import opentelemetry.proto  # noqa: F401

        from pitboard.network.telemetry.over_grpc import GrpcListener
    except ImportError:
        raise PitboardError(f"Telemetry is off: [otel] grpc_port {NEEDS_EXTRA}. Or set it to 0.") from None
    return GrpcListener
