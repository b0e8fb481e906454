"""OTLP over gRPC. Importing this needs the `otel` extra."""

import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

import grpc

from pitboard.network.telemetry.exports import (
    LARGEST_BODY,
    LOOPBACK,
    PROTOBUF,
    RefusedExport,
    acceptance,
    from_protobuf,
)
from pitboard.parsers.base import Json


class GrpcListener:
    """Passes each export to `take`, which returns the number of events that it rejected."""

    def __init__(self, port: int, take: Callable[[Json], int], complain: Callable[[str], None]) -> None:
        def logs(body: bytes, context: grpc.ServicerContext) -> bytes:
            try:
                return acceptance(PROTOBUF, take(from_protobuf(body)))
            except RefusedExport as refusal:
                complain(f"refused an export: {refusal}")
                if refusal.status == HTTPStatus.SERVICE_UNAVAILABLE:
                    context.abort(grpc.StatusCode.UNAVAILABLE, str(refusal))  # The exporter then tries again.
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(refusal))

        def discard(body: bytes, context: grpc.ServicerContext) -> bytes:
            return b""

        # Try the port first: gRPC would report a busy one over the monitor's screen, and raise without the cause.
        socket.create_server((LOOPBACK, port)).close()
        services = [_service("logs", logs), _service("metrics", discard), _service("trace", discard)]
        options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", LARGEST_BODY)]
        threads = ThreadPoolExecutor(max_workers=2, thread_name_prefix="otlp-grpc")
        self._server = grpc.server(threads, services, options=options)
        try:
            self._server.add_insecure_port(f"{LOOPBACK}:{port}")
        except RuntimeError as error:
            raise OSError(0, str(error)) from None
        self._server.start()

    def stop(self) -> None:
        self._server.stop(grace=1).wait()


def _service(signal: str, export: Callable[[bytes, grpc.ServicerContext], bytes]) -> grpc.GenericRpcHandler:
    """Return the OTLP service for one signal, which has the single method Export."""
    name = f"opentelemetry.proto.collector.{signal}.v1.{signal.title()}Service"
    return grpc.method_handlers_generic_handler(name, {"Export": grpc.unary_unary_rpc_method_handler(export)})
