"""The figures as Prometheus text, printed or served."""

import ipaddress
import re
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, MetricsHandler, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from pitboard.network.metrics.families import Family
from pitboard.support.errors import PitboardError, UsageError

_ADDRESS = re.compile(r"(?:(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[^:/\s]*)):)?(?P<port>[0-9]{1,5})")
_HIGHEST_PORT = 65_535


class _Families(Collector):
    def __init__(self, read: Callable[[], Iterable[Family]]) -> None:
        self._read = read

    def collect(self) -> Iterator[Metric]:
        for family in self._read():
            kind = "counter" if family.is_counter else "gauge"
            metric = Metric(family.name.removesuffix("_total"), family.meaning, kind)
            for point in family.points:
                metric.add_sample(family.name, point.labels, point.value)
            yield metric


def _registry(read: Callable[[], Iterable[Family]]) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Families(read))
    return registry


def as_text(families: list[Family]) -> str:
    return generate_latest(_registry(lambda: families)).decode()


class ListenAddress(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, given: str) -> "ListenAddress":
        """Read PORT, HOST:PORT or [IPV6]:PORT. Without a host, it is loopback."""
        found = _ADDRESS.fullmatch(given)
        if not found or int(found["port"]) > _HIGHEST_PORT:
            raise UsageError(f"--listen {given!r} is no address.", "Give a port, such as 9464, or HOST:PORT.")
        return cls(found["ipv6"] or found["host"] or "127.0.0.1", int(found["port"]))


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class MetricsServer(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, address: ListenAddress, read: Callable[[], list[Family]], warn: Callable[[str], None]) -> None:
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        try:
            super().__init__(address, _ScrapeHandler.factory(_registry(read)))
        except (OSError, TypeError) as error:  # A name that cannot be a host's raises TypeError.
            why = getattr(error, "strerror", error)
            raise PitboardError(f"Cannot listen on {address.host}:{address.port}: {why}.", "Choose another.") from None
        host, port = self.socket.getsockname()[:2]
        self.url = f"http://[{host}]:{port}/metrics" if ":" in host else f"http://{host}:{port}/metrics"
        self.is_private = _is_loopback(host)
        self.warn = warn


class _ScrapeHandler(MetricsHandler):
    server: MetricsServer
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):
            BaseHTTPRequestHandler.handle(self)

    def do_GET(self) -> None:
        if self.server.is_private and not self._names_loopback():
            self.send_error(HTTPStatus.FORBIDDEN, explain="Ask for localhost, or give --listen another address")
            return
        try:
            super().do_GET()
        except (ConnectionError, TimeoutError):
            raise
        except (PitboardError, OSError) as error:
            self.server.warn(str(error))
            self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, explain="The exporter's own output says why")

    def _names_loopback(self) -> bool:
        """Say whether Host names loopback. It does not for a web page that has pointed its own name there."""
        with suppress(ValueError):
            return _is_loopback(urlsplit("//" + self.headers.get("Host", "localhost")).hostname or "")
        return False
