"""The fields of a transcript's commonest records: responses and tool results. Rarer records are read as dicts."""

from datetime import datetime
from typing import Any

from pitboard.parsers.base import Json, required
from pitboard.parsers.claude.messages import SYNTHETIC, searches_in, usage_counts
from pitboard.parsers.shapes import Count, LineDecoder, Shape, conform

_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class CacheWrites(Shape):
    ephemeral_1h_input_tokens: Count | None = None


class ServerTools(Shape):
    web_search_requests: Count | None = None


class MessageUsage(Shape):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: CacheWrites | None = None
    server_tool_use: ServerTools | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: Any = None


class ResultPart(Shape):
    type: str = ""
    text: str | None = None


class ContentBlock(Shape):
    type: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: str | list[ResultPart] | None = None
    is_error: bool | None = None


class TranscriptMessage(Shape):
    id: str = ""
    model: str = ""
    stop_reason: str | None = None
    usage: MessageUsage | None = None
    diagnostics: Any = None
    content: str | list[ContentBlock] | None = None


class Tagged(Shape):
    type: str = ""
    hookEvent: str = ""


class TranscriptRecord(Shape):
    """In the order that Claude Code writes them, which is the order that msgspec tries."""

    isSidechain: bool = False
    agentId: str | None = None
    attachment: Tagged | None = None
    data: Tagged | None = None
    message: TranscriptMessage | None = None
    requestId: str | None = None
    requestSessionId: str | None = None
    type: str = ""
    uuid: str = ""
    timestamp: datetime | None = None
    effort: str | None = None
    perTurnEffort: str | None = None
    cwd: str = ""
    sessionId: str = ""
    version: str = ""
    gitBranch: str | None = None


DECODER = LineDecoder(TranscriptRecord)


def from_dict(record: Json) -> TranscriptRecord:
    """Raises Malformed for a response with a count that is none. Any other odd field is as good as absent."""
    message = required(record.get("message")) if record.get("type") == "assistant" else {}
    if (usage := message.get("usage")) and message.get("model") != SYNTHETIC:
        *counts, hour, _ = usage_counts(usage)
        usage.update((key, count) for key, count in zip(_COUNTS, counts, strict=True) if usage.get(key) is not None)
        usage["cache_creation"] = {"ephemeral_1h_input_tokens": hour}
        usage["server_tool_use"] = {"web_search_requests": searches_in(usage)}
    return conform(TranscriptRecord, record)
