"""OTLP over HTTP, for programs on this machine and for no web page."""

import re
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from pitboard.network.telemetry import exports
from pitboard.network.telemetry.exports import JSON, LOOPBACK, PROTOBUF, RefusedExport, check_size
from pitboard.parsers.base import Json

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
