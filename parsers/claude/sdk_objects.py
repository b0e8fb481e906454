"""The Python SDK's message objects, turned back into the stream-json records that they were made from."""

from typing import Any

from pitboard.parsers.base import Json, mapping, string

_TYPES = {
    "AssistantMessage": "assistant",
    "UserMessage": "user",
    "ResultMessage": "result",
    "StreamEvent": "stream_event",
    "RateLimitEvent": "rate_limit_event",
    "ConversationResetMessage": "conversation_reset",
}


def _fields(value: Any) -> Json:
    return value if type(value) is dict else getattr(value, "__dict__", {})


def _block(value: Any) -> Json:
    block = _fields(value)
    if "tool_use_id" in block:
        return {"type": "tool_result", **block}
    kind = "tool_use" if "input" in block else "text"
    return {"type": kind, **block}


def as_record(message: object) -> Json:
    """Return a record, given a record, an object, or an object saved as its fields plus "class".

    Anything else gives no type.
    """
    fields = dict(message) if isinstance(message, dict) else _fields(message)
    if "type" in fields:
        return fields
    names = [string(fields.get("class")), *(kind.__name__ for kind in type(message).__mro__)]
    kind = next((_TYPES[name] for name in names if name in _TYPES), None)
    if kind is None:
        return mapping(fields.get("data"))  # every system message keeps its record
    record = fields | {"type": kind}
    if kind in ("assistant", "user"):
        content = fields.get("content")
        content = [_block(block) for block in content] if type(content) is list else content
        record["message"] = fields | {"id": fields.get("message_id"), "content": content}
    elif kind == "result":
        record["modelUsage"] = fields.get("model_usage")
    elif kind == "rate_limit_event":
        record["rate_limit_info"] = _fields(fields.get("rate_limit_info")).get("raw")
    return record
