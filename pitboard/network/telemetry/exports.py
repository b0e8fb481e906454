"""The bodies of an OTLP export and of its answer, in either encoding.

Protobuf is imported on use, because it comes with the optional `otel` extra.
"""

import gzip
import io
import zlib
from http import HTTPStatus

import orjson

from pitboard.parsers.base import MALFORMED, Json, load
from pitboard.support.errors import extra_cure

LOOPBACK = "127.0.0.1"
LARGEST_BODY = 8 << 20  # before and after decompression; one event is about 2 kB
JSON = "application/json"
PROTOBUF = "application/x-protobuf"
NEEDS_EXTRA = f"needs an extra. {extra_cure('otel')}"
_MESSAGE_FIELD = b"\x12"  # protobuf's tag for a text in field 2
_LONGEST_REFUSAL = 2000  # characters, so that its length fits in two bytes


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
        raise RefusedExport(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Protobuf {NEEDS_EXTRA} Or send http/json.") from None
    try:
        return MessageToDict(ExportLogsServiceRequest.FromString(body))
    except DecodeError:
        raise RefusedExport(HTTPStatus.BAD_REQUEST, "The body is not an OTLP logs export.") from None


def acceptance(content_type: str, rejected: int) -> bytes:
    """Return an ExportLogsServiceResponse. A sender does not repeat the events that it reports as rejected."""
    answer = {}
    if rejected:
        reason = "Events lacked a session, a time or sound counts."
        answer["partialSuccess"] = {"rejectedLogRecords": str(rejected), "errorMessage": reason}
    if content_type == JSON:
        return orjson.dumps(answer)
    if not rejected:
        return b""  # An empty message needs no extra, so metrics and traces can be answered without it.
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

    return ParseDict(answer, ExportLogsServiceResponse()).SerializeToString()


def refusal_status(content_type: str, refusal: RefusedExport) -> bytes:
    """Return a google.rpc.Status that holds the refusal's message.

    It is encoded here without the library, because one reason for a refusal is that protobuf is not installed.
    """
    if content_type == JSON:
        return orjson.dumps({"message": str(refusal)})
    message = str(refusal)[:_LONGEST_REFUSAL].encode(errors="replace")
    # A length is written seven bits to a byte, the low bits first. The eighth bit says that another byte follows.
    high, low = divmod(len(message), 128)
    length = bytes([low | 128, high]) if high else bytes([low])
    return _MESSAGE_FIELD + length + message
