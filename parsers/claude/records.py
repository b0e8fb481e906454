"""The fields of a transcript's commonest records: responses and tool results. Rarer records are read as dicts.

A response is written as a line for each of its blocks, all with its id. But some relays give every response the same
id. Once an id is known to be reused, each of its responses goes by the uuid of its first line, which copies keep.
"""

from datetime import datetime
from typing import Any

from pitboard.parsers.base import Json, required
from pitboard.parsers.claude.messages import SYNTHETIC, searches_in, usage_counts
from pitboard.parsers.shapes import Count, LineDecoder, Shape, conform

_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_THREADS_KEPT = 8
NOTHING, INPUT, PROMPT = range(3)  # what came after a response's latest line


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


class _Latest:
    __slots__ = ("after", "call", "context", "finished", "first_line", "id", "request")

    def __init__(
        self, id: str, call: str, first_line: str, request: str, context: int, finished: bool, after: int = NOTHING
    ) -> None:
        self.id, self.call, self.first_line = id, call, first_line
        self.request, self.context = request, context
        self.finished, self.after = finished, after


class ResponseIds:
    """`reused` holds the ids that are known to be, and gains those that are found to be."""

    def __init__(self, state: Json, reused: set[str]) -> None:
        self._state, self.reused = state, reused
        self._latest = {thread: _Latest(**fields) for thread, fields in state.get("responses", {}).items()}

    def note_input(self, thread: str, kind: int) -> None:
        if (latest := self._latest.get(thread)) is not None and kind > latest.after:
            latest.after = kind

    def call_of(self, thread: str, id: str, line: str, request: str, context: int, finished: bool) -> str:
        """`line` is the line's uuid, and `context` its input tokens of every kind: 0 if they are not yet known."""
        latest = self._latest.get(thread)
        if latest is not None and latest.id == id:
            if not (latest.after or id in self.reused) or not self._is_another(
                latest, line, request, context, finished
            ):
                if context:
                    latest.context, latest.finished, latest.after = context, latest.finished or finished, NOTHING
                return latest.call
            self.reused.add(id)
        call = f"{id}:{line or context}" if id in self.reused else id
        self._latest[thread] = _Latest(id, call, line, request, context, finished)
        return call

    def _is_another(self, latest: _Latest, line: str, request: str, context: int, finished: bool) -> bool:
        if line and line == latest.first_line:
            return False
        has_grown = bool(context and latest.context and context != latest.context)
        if latest.after == PROMPT and (has_grown or (latest.finished and context)):
            return True
        if (request and latest.request and request != latest.request) or (has_grown and latest.finished):
            return True
        # Tool results also come between the lines of one response, so these signs are too weak to prove a relay.
        return latest.id in self.reused and bool(latest.after) and (has_grown or (latest.finished and not finished))

    def save(self) -> None:
        self._state["responses"] = {
            thread: {name: getattr(latest, name) for name in latest.__slots__}
            for thread, latest in list(self._latest.items())[-_THREADS_KEPT:]
        }
