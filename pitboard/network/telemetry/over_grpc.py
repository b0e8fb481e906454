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

_SERVICE = "opentelemetry.proto.collector.{}.v1.{}Service"


class GrpcListener:
    def __init__(self, port: int, take: Callable[[Json], int], complain: Callable[[str], None]) -> None:
        def logs(body: bytes, context: grpc.ServicerContext) -> bytes:
            try:
                return acceptance(PROTOBUF, take(from_protobuf(body)))
            except RefusedExport as refusal:
                complain(f"refused an export: {refusal}")
                retry = refusal.status == HTTPStatus.SERVICE_UNAVAILABLE
                context.abort(grpc.StatusCode.UNAVAILABLE if retry else grpc.StatusCode.INVALID_ARGUMENT, str(refusal))

        def discard(body: bytes, context: grpc.ServicerContext) -> bytes:
            return b""

        # gRPC reports a busy port on standard error, over the monitor's screen, and raises without the cause.
        socket.create_server((LOOPBACK, port)).close()
        services = [
            grpc.method_handlers_generic_handler(
                _SERVICE.format(signal, signal.title()), {"Export": grpc.unary_unary_rpc_method_handler(export)}
            )
            for signal, export in (("logs", logs), ("metrics", discard), ("trace", discard))
        ]
        options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", LARGEST_BODY)]
        self._server = grpc.server(ThreadPoolExecutor(2, "otlp-grpc"), services, options=options)
        try:
            self.port = self._server.add_insecure_port(f"{LOOPBACK}:{port}")
        except RuntimeError as error:
            raise OSError(0, str(error)) from None
        self._server.start()

    def stop(self) -> None:
        self._server.stop(grace=1).wait()
