"""Builds OTLP log exports in the shape that Claude Code sends."""

import json
import socket
from contextlib import ExitStack

import grpc
from google.protobuf.json_format import Parse
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from tests.logs import iso

AT = 1_780_000_000


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def free_ports(count):
    """Return ports that all differ, which separate calls of `free_port` do not promise."""
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _attributes(values):
    return [
        {"key": key, "value": {"intValue" if type(value) is int else "stringValue": value}}
        for key, value in values.items()
        if value is not None
    ]


def event(request="req_1", session="s1", source="generate_session_title", at=AT, **others):
    """Its usage is that of tests.logs' default call."""
    usage = {"input_tokens": 10, "output_tokens": 100, "cache_read_tokens": 20_000, "cache_creation_tokens": 500}
    facts = {"session.id": session, "event.timestamp": iso(at), "request_id": request, "query_source": source}
    facts |= {"model": "claude-opus-5-6", "cache_creation_1h_tokens": 500} | usage | others
    return {"body": {"stringValue": "claude_code.api_request"}, "attributes": _attributes(facts)}


def export(*events, **resource):
    group = {"resource": {"attributes": _attributes(resource)}, "scopeLogs": [{"logRecords": list(events)}]}
    return json.dumps({"resourceLogs": [group]}).encode()


def as_protobuf(body):
    return Parse(body, ExportLogsServiceRequest()).SerializeToString()


def call_grpc(port, message, service="logs.v1.LogsService", **options):
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            channel.unary_unary(f"/opentelemetry.proto.collector.{service}/Export")(message, timeout=20, **options)
        except grpc.RpcError as error:
            return error.code().name
    return "OK"
