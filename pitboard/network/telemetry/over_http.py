"""OTLP over HTTP, on loopback."""

import re
import socket
import threading
import time
import traceback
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
# These are accepted and dropped, because the exporter would report a refusal as an error.
_DISCARDED = ("/v1/metrics", "/v1/traces")
_LOCAL_HOST = re.compile(r"(localhost|127\.0\.0\.1)(:\d+)?")
_DRAIN_SECONDS = 2
_DRAIN_BYTES = 1 << 16
_LONGEST_CHUNK_HEADER = 200


class HttpListener(ThreadingTCPServer):
    """Passes each export to `take`, which returns the number of events that it rejected."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128  # A fleet of agents can flush at once.

    def __init__(self, port: int, take: Callable[[Json], int], complain: Callable[[str], None]) -> None:
        super().__init__((LOOPBACK, port), _Handler)
        self.take = take
        self.complain = complain
        # The loop does not poll, so that an idle monitor costs nothing.
        options = {"poll_interval": None}
        threading.Thread(target=self.serve_forever, kwargs=options, name="otlp-http", daemon=True).start()

    def stop(self) -> None:
        """Stop listening. The loop sleeps until a client comes, so this connects to wake it."""
        address = self.socket.getsockname()
        stopping = threading.Thread(target=self.shutdown, daemon=True)
        stopping.start()
        while stopping.is_alive():
            with suppress(OSError):
                socket.create_connection(address, timeout=1).close()
            stopping.join(timeout=0.02)
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Log the error, which the base class would print over the monitor's screen."""
        self.complain(traceback.format_exc())


class _Handler(BaseHTTPRequestHandler):
    server: HttpListener
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        # OTLP answers in the encoding of the request.
        content_type = PROTOBUF if self.headers.get_content_type() == PROTOBUF else JSON
        try:
            self._check_sender()
            rejected = self._take_export()
        except RefusedExport as refusal:
            self.server.complain(f"refused an export: {refusal}")
            self._answer(refusal.status, content_type, exports.refusal_status(content_type, refusal))
            self._let_sender_finish()
        else:
            self._answer(HTTPStatus.OK, content_type, exports.acceptance(content_type, rejected))

    def _check_sender(self) -> None:
        """Refuse a request that comes from a web page.

        A browser names the page's origin, and a page that has pointed its own name at loopback shows in Host.
        """
        is_local = _LOCAL_HOST.fullmatch(self.headers.get("Host", "").lower())
        if not is_local or "Origin" in self.headers or "Sec-Fetch-Site" in self.headers:
            raise RefusedExport(HTTPStatus.FORBIDDEN, f"Only programs on this machine may send, to {LOOPBACK}.")

    def _take_export(self) -> int:
        """Decode the request and pass it on. Return the number of events that were rejected."""
        content_type = self.headers.get_content_type()
        if self.path != _LOGS and self.path not in _DISCARDED:
            raise RefusedExport(HTTPStatus.NOT_FOUND, f"Send log events to {_LOGS}.")
        if content_type not in _DECODERS:
            raise RefusedExport(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Send {JSON} or {PROTOBUF}.")
        body = self._read_body()
        if self.path in _DISCARDED:
            return 0
        body = exports.decompress(body, self.headers.get("Content-Encoding", "").lower())
        decode = _DECODERS[content_type]
        return self.server.take(decode(body))

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self._read_exactly(self.headers.get("Content-Length", ""), base=10, already_read=0)
        body = bytearray()
        while True:
            length, _, _extensions = self.rfile.readline(_LONGEST_CHUNK_HEADER).partition(b";")
            chunk = self._read_exactly(length, base=16, already_read=len(body))
            self.rfile.readline(len(b"\r\n"))
            if not chunk:
                return bytes(body)
            body += chunk

    def _read_exactly(self, length: str | bytes, base: int, already_read: int) -> bytes:
        """Read as many bytes as the sender has announced in `length`, unless that makes the body too large."""
        wrong_length = RefusedExport(HTTPStatus.BAD_REQUEST, "The body's length is missing or wrong.")
        try:
            size = int(length, base)
        except ValueError:
            raise wrong_length from None
        if size < 0:
            raise wrong_length
        check_size(already_read + size)
        data = self.rfile.read(size)
        if len(data) < size:
            raise wrong_length
        return data

    def _answer(self, status: HTTPStatus, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def _let_sender_finish(self) -> None:
        """Read and drop the rest of a refused request.

        Closing on a sender in mid-body would hide the refusal from it, and it would send the same again.
        """
        deadline = time.monotonic() + _DRAIN_SECONDS
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_WR)
            self.connection.settimeout(_DRAIN_SECONDS)
            while time.monotonic() < deadline and self.connection.recv(_DRAIN_BYTES):
                pass
