import gzip
import json
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import psutil
import pytest
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as service

from pitboard.network.telemetry.exports import LARGEST_BODY, RefusedExport, refusal_status
from pitboard.network.telemetry.receiver import Receiver
from pitboard.providers.claude.settings import existing_exporter, telemetry_environment
from pitboard.support.config import Config, Otel
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from tests.otel.exports import as_protobuf, call_grpc, event, export, free_port

BODY = export(event())
PROTOBUF, GZIP = {"Content-Type": "application/x-protobuf"}, {"Content-Encoding": "gzip"}


@pytest.fixture
def calls(pitboard):
    return lambda: pitboard("report", "--json")["totals"]["model_calls"]


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (BODY, {"Content-Type": "application/json; charset=utf-8", "Host": "localhost:4318"}),
        ([BODY[:50], BODY[50:]], {}),
        (gzip.compress(BODY), GZIP),
        (as_protobuf(BODY), PROTOBUF),
        (gzip.compress(as_protobuf(BODY)), PROTOBUF | GZIP),
    ],
    ids=["json", "chunked", "gzip", "protobuf", "gzipped protobuf"],
)
def test_http(listening, pitboard, body, headers):
    assert listening.post(body, headers) == 200
    assert listening.changed.is_set()
    totals = pitboard("report", "--json")["totals"]
    assert [totals[key] for key in ("model_calls", "input", "output", "cache_read")] == [1, 10, 100, 20_000]


@pytest.mark.parametrize("compression", [None, grpc.Compression.Gzip])
def test_grpc(listening, calls, compression):
    assert call_grpc(listening.grpc_port, as_protobuf(BODY), compression=compression) == "OK"
    assert calls() == 1


def test_other_signals_and_events_are_accepted_and_dropped(listening):
    prompt = event(prompt="a secret") | {"body": {"stringValue": "claude_code.user_prompt"}}
    assert listening.post(export(prompt)) == listening.post(BODY, path="/v1/metrics") == 200
    assert call_grpc(listening.grpc_port, b"", "metrics.v1.MetricsService") == "OK"
    assert not listening.changed.is_set()


def test_it_listens_on_loopback_only(listening):
    ports = listening.port, listening.grpc_port
    ours = [c.laddr for c in psutil.Process().net_connections() if c.laddr.port in ports]
    assert {(address.ip.removeprefix("::ffff:"), address.port) for address in ours} == {
        ("127.0.0.1", port) for port in ports
    }


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://page.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "page.example:4318"}, 403),
        ({"Host": "localhost.page.example"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
    ids=str,
)
def test_web_pages_are_refused(listening, calls, headers, status):
    assert listening.post(BODY, headers) == status
    assert calls() == 0


def test_a_preflight_is_not_granted(listening):
    assert listening.post(None, {"Origin": "https://page.example"}, method="OPTIONS") >= 400
    assert "Access-Control-Allow-Origin" not in listening.headers


def test_oversized_bodies_are_refused(listening, calls):
    at_limit = BODY.ljust(LARGEST_BODY)
    assert listening.post(b"", {"Content-Length": str(1 << 40)}) == 413  # at once, with nothing read
    assert listening.post(b"%x\r\n" % (LARGEST_BODY + 1), {"Transfer-Encoding": "chunked"}) == 413
    assert listening.post(at_limit + b" ") == 413
    assert listening.post([at_limit, b" "]) == 413
    assert listening.post(gzip.compress(at_limit + b" "), GZIP) == 413
    assert "8 MiB" in listening.answer
    padded = as_protobuf(export(event(padding=" " * LARGEST_BODY)))
    for compression in (None, grpc.Compression.Gzip):
        assert call_grpc(listening.grpc_port, padded, compression=compression) == "RESOURCE_EXHAUSTED"
    assert calls() == 0
    assert listening.post(at_limit) == 200
    assert calls() == 1


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (BODY[:-9], {}, 400),
        (b"[]", {}, 400),
        (b"[" * 100_000, {}, 400),
        (b"\xff\xff", PROTOBUF, 400),
        (BODY, GZIP, 400),
        (gzip.compress(as_protobuf(BODY))[:12], PROTOBUF | GZIP, 400),
        (BODY, {"Content-Encoding": "br"}, 415),
        (b"", {"Content-Length": "-1"}, 400),
        (b"zz\r\n", {"Transfer-Encoding": "chunked"}, 400),
    ],
    ids=range(9),
)
def test_bad_bodies_get_a_reason_and_print_nothing(listening, capfd, body, headers, status):
    assert listening.post(body, headers) == status
    assert listening.headers["Content-Type"] == headers.get("Content-Type", "application/json")
    if "Content-Type" in headers:
        (field,) = UnknownFieldSet(Empty.FromString(listening.body))
        assert field.field_number == 2 and field.data.startswith(b"The body")  # google.rpc.Status.message
    else:
        assert json.loads(listening.body)["message"]
    assert listening.post(BODY) == 200
    assert capfd.readouterr() == ("", "")


def test_bad_grpc_prints_nothing(listening, capfd):
    assert call_grpc(listening.grpc_port, b"\xff\xff") == "INVALID_ARGUMENT"
    with socket.create_connection(("127.0.0.1", listening.grpc_port), 20) as wrong_protocol:
        wrong_protocol.sendall(b"POST /v1/logs HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with suppress(ConnectionError):
            while wrong_protocol.recv(1000):
                pass
    assert capfd.readouterr() == ("", "")


def test_a_malformed_event_costs_only_itself(listening, calls):
    wrong = [{"output_tokens": value} for value in (-1, "many", "nan", "inf", 1 << 60)]
    wrong += [{"session.id": None}, {"event.timestamp": "never"}, {"input_tokens": None}]
    assert listening.post(export(*(event(f"bad{n}", **change) for n, change in enumerate(wrong)), event())) == 200
    assert calls() == 1
    with open(Home.find().log) as log:
        assert "skipped 8 malformed" in log.read()


def test_the_sender_is_told_how_many_events_were_rejected(listening):
    body = export(event("bad", output_tokens=-1), event("worse", input_tokens=None), event())
    assert listening.post(body) == 200
    assert json.loads(listening.body)["partialSuccess"]["rejectedLogRecords"] == "2"
    assert listening.post(as_protobuf(body), PROTOBUF) == 200
    with grpc.insecure_channel(f"127.0.0.1:{listening.grpc_port}", [("grpc.enable_http_proxy", 0)]) as channel:
        send = channel.unary_unary("/opentelemetry.proto.collector.logs.v1.LogsService/Export")
        for answer in (listening.body, send(as_protobuf(body), timeout=20)):
            partial = service.ExportLogsServiceResponse.FromString(answer).partial_success
            assert partial.rejected_log_records == 2
            assert partial.error_message
    assert listening.post(BODY) == 200
    assert listening.body == b"{}"


def test_a_long_refusal_is_still_protobuf():
    status = refusal_status(PROTOBUF["Content-Type"], RefusedExport(503, "é" * 300))
    assert UnknownFieldSet(Empty.FromString(status))[0].data.decode() == "é" * 300


def test_many_senders_at_once_and_one_that_stalls(listening, calls):
    with socket.create_connection(("127.0.0.1", listening.port)), ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda n: listening.post(export(event(f"req_{n % 20}"))), range(40))) == {200}
    assert calls() == 20


def test_the_sender_is_asked_to_retry_if_the_ledger_cannot_be_written(listening, tmp_path):
    (tmp_path / "pitboard").mkdir(exist_ok=True)
    (tmp_path / "pitboard" / "ledger.sqlite").mkdir()
    assert listening.post(BODY) == 503
    assert call_grpc(listening.grpc_port, as_protobuf(BODY)) == "UNAVAILABLE"


@pytest.mark.parametrize("key", ["port", "grpc_port"])
def test_a_busy_port_gives_a_message(listening, capfd, key):
    busy, other = getattr(listening, key), free_port()
    second = Receiver(Home.find(), Config(otel=Otel(True, other)._replace(**{key: busy})))
    with pytest.raises(PitboardError, match=rf"port {busy} is in use.*\[otel\] {key}"):
        second.start()
    socket.create_server(("127.0.0.1", other)).close()  # nothing was left open
    assert capfd.readouterr() == ("", "")


def test_a_number_that_is_no_port():
    with pytest.raises(PitboardError, match="70000 is not a port"):
        Receiver(Home.find(), Config(otel=Otel(True, 70_000))).start()


def test_stopping_frees_the_port_and_the_thread():
    receiver = Receiver(Home.find(), Config(otel=Otel(True, free_port())))
    for _ in range(5):
        receiver.start()
        receiver.stop()
    receiver.stop()
    assert "otlp-http" not in [thread.name for thread in threading.enumerate()]


def test_without_the_extra(listening, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("opentelemetry")]:
        monkeypatch.setitem(sys.modules, name, None)
    assert listening.post(BODY) == 200
    assert listening.post(b"", PROTOBUF) == 415
    assert "pitboard[otel]" in listening.answer
    with pytest.raises(PitboardError, match=r"pitboard\[otel\]"):
        Receiver(Home.find(), Config(otel=Otel(True, 0, free_port()))).start()


def test_the_settings():
    assert telemetry_environment(Config(otel=Otel(port=5000)))["OTEL_EXPORTER_OTLP_ENDPOINT"] == "http://127.0.0.1:5000"
    assert not existing_exporter({"OTEL_RESOURCE_ATTRIBUTES": "team=a", "OTEL_METRICS_EXPORTER": "none"})
    for name in ("OTEL_METRICS_EXPORTER", "OTEL_LOGS_EXPORTER", "OTEL_EXPORTER_OTLP_HEADERS"):
        assert existing_exporter({name: "a secret"}) == name
