"""The body of an OTLP export, in either encoding, as the JSON that the parser reads."""

import gzip
import io
import zlib
from http import HTTPStatus

from pitboard.parsers.base import MALFORMED, Json, load

LARGEST_BODY = 8 << 20  # before and after decompression; one event is about 2 kB
JSON, PROTOBUF = "application/json", "application/x-protobuf"
NEEDS_EXTRA = "needs an extra: pip install 'pitboard[otel]'"


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def check_size(size: int) -> None:
    if size > LARGEST_BODY:
        raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The body is over {LARGEST_BODY >> 20} MiB.")


def decompress(body: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return body
    if encoding != "gzip":
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "The only compression taken is gzip.")
    try:
        whole = gzip.GzipFile(fileobj=io.BytesIO(body)).read(LARGEST_BODY + 1)
    except (OSError, EOFError, zlib.error):
        raise Refusal(HTTPStatus.BAD_REQUEST, "The body is not gzip, or is cut short.") from None
    check_size(len(whole))
    return whole


def from_json(body: bytes) -> Json:
    try:
        return load(body)
    except MALFORMED:
        raise Refusal(HTTPStatus.BAD_REQUEST, "The body is not a JSON object.") from None


def from_protobuf(body: bytes) -> Json:
    try:
        from google.protobuf.json_format import MessageToDict
        from google.protobuf.message import DecodeError
        from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
    except ImportError:
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Protobuf {NEEDS_EXTRA}. Or send http/json.") from None
    try:
        return MessageToDict(ExportLogsServiceRequest.FromString(body))
    except DecodeError:
        raise Refusal(HTTPStatus.BAD_REQUEST, "The body is not an OTLP logs export.") from None
