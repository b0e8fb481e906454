"""The receiver that runs inside the monitor, on threads of its own."""

import errno
import re
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Protocol

from pitboard.ledger.database import transaction
from pitboard.ledger.lifecycle.opening import explained, open_ledger
from pitboard.ledger.store import writing
from pitboard.network.telemetry import exports
from pitboard.network.telemetry.exports import JSON, LOOPBACK, NEEDS_EXTRA, PROTOBUF, RefusedExport, check_size
from pitboard.parsers.base import Json
from pitboard.parsers.events import Events
from pitboard.providers.interface import Ability
from pitboard.providers.registry import able_to
from pitboard.support import background
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

_DECODERS = {JSON: exports.from_json, PROTOBUF: exports.from_protobuf}
_LOGS = "/v1/logs"
_DISCARDED = ("/v1/metrics", "/v1/traces")  # accepted, or the exporter would report errors


class HttpListener(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128  # a fleet of agents can flush at once

    def __init__(self, port: int, take: Callable[[Json], int], complain: Callable[[str], None]) -> None:
        super().__init__((LOOPBACK, port), _Handler)
        self.take, self.complain = take, complain
        self.port: int = self.socket.getsockname()[1]
        threading.Thread(target=self.serve_forever, args=(None,), name="otlp-http", daemon=True).start()

    def stop(self) -> None:
        # The loop sleeps until a client comes, so that an idle monitor costs nothing. Be that client.
        stopping = threading.Thread(target=self.shutdown, daemon=True)
        stopping.start()
        while stopping.is_alive():
            with suppress(OSError):
                socket.create_connection((LOOPBACK, self.port), 1).close()
            stopping.join(0.02)
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        import traceback

        self.complain(traceback.format_exc())  # the default prints over the monitor's screen


class _Handler(BaseHTTPRequestHandler):
    server: HttpListener
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        kind = PROTOBUF if self.headers.get_content_type() == PROTOBUF else JSON  # OTLP answers in the request's own
        try:
            self._check_sender()
            rejected = self._export()
        except RefusedExport as refusal:
            self.server.complain(f"refused an export: {refusal}")
            self._answer(refusal.status, kind, exports.refusal_status(kind, refusal))
            self._let_sender_finish()
        else:
            self._answer(HTTPStatus.OK, kind, exports.acceptance(kind, rejected))

    def _let_sender_finish(self) -> None:
        """Closing on a sender in mid-body would hide the refusal from it, and it would send the same again."""
        deadline = time.monotonic() + 2
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_WR)
            self.connection.settimeout(2)
            while time.monotonic() < deadline and self.connection.recv(1 << 16):
                pass

    def _check_sender(self) -> None:
        """A browser names the page's origin; a page that has pointed its own name at loopback shows in Host."""
        local = re.fullmatch(r"(localhost|127\.0\.0\.1)(:\d+)?", self.headers.get("Host", "").lower())
        if not local or "Origin" in self.headers or "Sec-Fetch-Site" in self.headers:
            raise RefusedExport(HTTPStatus.FORBIDDEN, f"Only programs on this machine may send, to {LOOPBACK}.")

    def _export(self) -> int:
        """Gives the number of events that were rejected."""
        kind = self.headers.get_content_type()
        if self.path != _LOGS and self.path not in _DISCARDED:
            raise RefusedExport(HTTPStatus.NOT_FOUND, f"Send log events to {_LOGS}.")
        if kind not in _DECODERS:
            raise RefusedExport(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Send {JSON} or {PROTOBUF}.")
        body = self._body()
        if self.path != _LOGS:
            return 0
        body = exports.decompress(body, self.headers.get("Content-Encoding", "").lower())
        return self.server.take(_DECODERS[kind](body))

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self._read(self.headers.get("Content-Length", ""), 10, 0)
        body = bytearray()
        while True:
            chunk = self._read(self.rfile.readline(200).partition(b";")[0], 16, len(body))
            self.rfile.readline(2)
            if not chunk:
                return bytes(body)
            body += chunk

    def _read(self, length: str | bytes, base: int, held: int) -> bytes:
        try:
            size = int(length, base)
        except ValueError:
            size = -1
        check_size(held + size)
        if size < 0 or len(data := self.rfile.read(size)) < size:
            raise RefusedExport(HTTPStatus.BAD_REQUEST, "The body's length is missing or wrong.")
        return data

    def _answer(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)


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
