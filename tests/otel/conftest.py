import http.client
import threading

import pytest

from pitboard.network.telemetry.receiver import Receiver
from pitboard.support.config import Config, Otel
from pitboard.support.home import Home
from tests.otel.exports import free_ports


class Listening:
    """A receiver on ports of its own, and a client for it."""

    def __init__(self):
        self.changed = threading.Event()
        self.port, self.grpc_port = free_ports(2)
        self.receiver = Receiver(Home.find(), Config(otel=Otel(True, self.port, self.grpc_port)), self.changed.set)
        self.receiver.start()

    def post(self, body, headers=None, path="/v1/logs", method="POST"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)
        try:
            connection.request(method, path, body, {"Content-Type": "application/json"} | (headers or {}))
            response = connection.getresponse()
            self.body, self.headers = response.read(), response.headers
            self.answer = self.body.decode(errors="replace")
            return response.status
        finally:
            connection.close()


@pytest.fixture
def listening():
    made = Listening()
    yield made
    made.receiver.stop()
