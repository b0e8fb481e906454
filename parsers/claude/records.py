"""The fields of a transcript's commonest records, responses and tool results, as msgspec decodes them.

A field that is not named here is checked as JSON and never built, which is what makes a scan fast. A field of an
unexpected type is as good as absent, except that a response's usage must be sound.
"""

from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any, TypeVar, get_args, get_origin

import msgspec

from pitboard.parsers.base import MOST_TOKENS, Json, Malformed, amount, as_list, load, moment, objects, required, string
from pitboard.parsers.claude.messages import IMAGE_CHARACTERS

_HOOKS_HEARD = ("SessionStart", "UserPromptSubmit")  # The plain output of these two reaches the model.

Count = Annotated[int, msgspec.Meta(ge=0, lt=MOST_TOKENS)]
Time = Annotated[datetime, msgspec.Meta(tz=True)]
S = TypeVar("S", bound=msgspec.Struct)


class CacheWrites(msgspec.Struct, gc=False):
    ephemeral_1h_input_tokens: Count = 0


class ServerTools(msgspec.Struct, gc=False):
    web_search_requests: Any = None


class PassWrites(msgspec.Struct, gc=False):
    ephemeral_1h_input_tokens: Any = None


class Pass(msgspec.Struct, gc=False):
    """One of a response's iterations. Its counts are checked only where they are used."""

    input_tokens: Any = None
    output_tokens: Any = None
    cache_read_input_tokens: Any = None
    cache_creation_input_tokens: Any = None
    cache_creation: PassWrites | None = None
    type: str = ""
    model: str = ""


class MessageUsage(msgspec.Struct, gc=False, frozen=True):
    """A response's tokens. Some relays send no counts."""

    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    cache_creation: CacheWrites | None = None
    server_tool_use: ServerTools | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: list[Pass] | None = None

    def unusual_passes(self) -> list[Json]:
        """Return its iterations, unless it has just the usual one, which only repeats its figures."""
        if not self.iterations or (len(self.iterations) == 1 and self.iterations[0].type == "message"):
            return []
        passes: list[Json] = msgspec.to_builtins(self.iterations)
        return passes

    def sent(self) -> int:
        """Return the input tokens of every kind."""
        return self.input_tokens + self.cache_read_input_tokens + self.cache_creation_input_tokens


class ResultPart(msgspec.Struct, gc=False):
    type: str = ""
    text: str | None = None


class ContentBlock(msgspec.Struct, gc=False):
    type: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: str | list[ResultPart] = ""
    is_error: bool | None = None

    def size_of_parts(self) -> int:
        """Return the length in characters of a tool result that is a list, with an allowance for each image."""
        parts = self.content if isinstance(self.content, list) else []
        texts = [part.text for part in parts if part.text is not None]
        images = [part for part in parts if part.type == "image"]
        return len("\n".join(texts)) + IMAGE_CHARACTERS * len(images)


class TranscriptMessage(msgspec.Struct, gc=False):
    id: str = ""
    model: str = ""
    stop_reason: str | None = None
    usage: MessageUsage = MessageUsage()
    diagnostics: Any = None
    content: str | list[ContentBlock] = ""

    def fullness(self) -> tuple[int, int, bool]:
        """Return what orders the lines of a response: output tokens, then input tokens, then having a stop reason."""
        return self.usage.output_tokens, self.usage.sent(), bool(self.stop_reason)


class Attachment(msgspec.Struct, gc=False):
    type: str = ""
    hookName: str = ""
    hookEvent: str = ""
    content: Any = None

    def added_by_hook(self) -> int:
        """Return the number of characters that it adds to the context, if it is a hook's output."""
        if self.type == "hook_additional_context":
            return sum(len(string(part)) for part in as_list(self.content))
        if self.type == "hook_success" and self.hookEvent in _HOOKS_HEARD:
            return len(string(self.content))
        return 0


class Progress(msgspec.Struct, gc=False):
    type: str = ""
    agentId: str = ""
    message: "TranscriptRecord | None" = None


class TranscriptRecord(msgspec.Struct, gc=False):
    """One line. The fields are in the order that Claude Code writes them, which is the order that msgspec tries."""

    isSidechain: bool = False
    agentId: str | None = None
    attachment: Attachment | None = None
    data: Progress | None = None
    message: TranscriptMessage | None = None
    requestId: str | None = None
    requestSessionId: str | None = None
    type: str = ""
    uuid: str = ""
    timestamp: Time | None = None
    effort: str | None = None
    perTurnEffort: str | None = None
    cwd: str = ""
    sessionId: str = ""
    version: str = ""
    gitBranch: str | None = None


decode_sound = msgspec.json.Decoder(TranscriptRecord).decode  # It raises ValueError or RecursionError for an odd line.


def decode_odd(line: bytes) -> TranscriptRecord:
    """Decode a line without its odd fields, or raise Malformed."""
    try:
        return _without_odd_fields(load(line), TranscriptRecord)
    except RecursionError:
        raise Malformed("nested too deeply") from None


def _without_odd_fields(record: Json, kind: type[S]) -> S:
    """Return an object as a struct, in which each field of an unexpected type has its default."""
    sound = {}
    for name, field_type in _field_types(kind).items():
        if record.get(name) is not None:
            with suppress(msgspec.ValidationError):
                sound[name] = _converted(record[name], field_type)
    return kind(**sound)


@cache
def _field_types(kind: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(kind)}


def _converted(value: Any, field_type: Any) -> Any:
    """Return a value as its field's type, or raise ValidationError. Raise Malformed if it spoils a usage."""
    if field_type == Count:
        return amount(value)
    if field_type is MessageUsage:
        return _without_odd_fields(required(value or {}), MessageUsage)
    for choice in get_args(field_type):
        if choice == Time:
            return datetime.fromtimestamp(moment(value, 0), UTC)
        if type(value) is dict and isinstance(choice, type) and issubclass(choice, msgspec.Struct):
            return _without_odd_fields(value, choice)
        if type(value) is list and get_origin(choice) is list:
            return [_without_odd_fields(item, *get_args(choice)) for item in objects(value)]
    return msgspec.convert(value, field_type)
