"""The bodies of an OTLP export and of its answer, in either encoding."""

import gzip
import io
import zlib
from http import HTTPStatus

import orjson

from pitboard.parsers.base import MALFORMED, Json, load

LOOPBACK = "127.0.0.1"
LARGEST_BODY = 8 << 20  # before and after decompression; one event is about 2 kB
JSON, PROTOBUF = "application/json", "application/x-protobuf"
NEEDS_EXTRA = "needs an extra: pip install 'pitboard[otel]'"


class RefusedExport(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def check_size(size: int) -> None:
    if size > LARGEST_BODY:
        raise RefusedExport(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The body is over {LARGEST_BODY >> 20} MiB.")


def decompress(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return body
    if encoding != "gzip":
        raise RefusedExport(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "The only compression taken is gzip.")
    try:
        whole = gzip.GzipFile(fileobj=io.BytesIO(body)).read(LARGEST_BODY + 1)
    except (OSError, EOFError, zlib.error):
        raise RefusedExport(HTTPStatus.BAD_REQUEST, "The body is not gzip, or is cut short.") from None
    check_size(len(whole))
    return whole


def from_json(body: bytes) -> Json:
    try:
        return load(body)
    except MALFORMED:
        raise RefusedExport(HTTPStatus.BAD_REQUEST, "The body is not a JSON object.") from None


def from_protobuf(body: bytes) -> Json:
    try:
        from google.protobuf.json_format import MessageToDict
        from google.protobuf.message import DecodeError
        from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
    except ImportError:
        raise RefusedExport(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Protobuf {NEEDS_EXTRA}. Or send http/json.") from None
    try:
        return MessageToDict(ExportLogsServiceRequest.FromString(body))
    except DecodeError:
        raise RefusedExport(HTTPStatus.BAD_REQUEST, "The body is not an OTLP logs export.") from None


def acceptance(kind: str, rejected: int) -> bytes:
    """An ExportLogsServiceResponse. A sender does not repeat what it is told was rejected."""
    partial = {"rejectedLogRecords": str(rejected), "errorMessage": "Events lacked a session, a time or sound counts."}
    answer = {"partialSuccess": partial} if rejected else {}
    if kind == JSON:
        return orjson.dumps(answer)
    if not rejected:
        return b""  # which needs no extra: metrics and traces are answered too
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

    return ParseDict(answer, ExportLogsServiceResponse()).SerializeToString()


def refusal_status(kind: str, refusal: RefusedExport) -> bytes:
    """A google.rpc.Status with its message, field 2. Built here, since one refusal is that protobuf is missing."""
    if kind == JSON:
        return orjson.dumps({"message": str(refusal)})
    message = str(refusal)[:2000].encode(errors="replace")
    high, low = divmod(len(message), 128)
    return b"\x12" + bytes([low | 128, high] if high else [low]) + message
