"""A quick pass over a transcript, which learns what it could bear on and makes no events.

It takes about a quarter of the time of reading the log into the ledger, and most of that goes to checking the JSON.
"""

from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec

from pitboard.parsers.base import Survey
from pitboard.parsers.claude.records import CacheWrites, Count, Time
from pitboard.parsers.claude.transcript import owner_by_path

_EPOCH = datetime.fromtimestamp(0, UTC)


class _Usage(msgspec.Struct, gc=False):
    """The counts are decoded only to find a line that the parser would skip."""

    input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    output_tokens: Count = 0
    cache_creation: CacheWrites | None = None
    iterations: "list[_Usage] | None" = None


class _Block(msgspec.Struct, gc=False):
    id: str = ""


class _Message(msgspec.Struct, gc=False):
    id: str = ""
    content: str | list[_Block] = ""
    usage: _Usage | None = None


class _Progress(msgspec.Struct, gc=False):
    message: "_Record | None" = None


class _Record(msgspec.Struct, gc=False):
    data: _Progress | None = None
    message: _Message | None = None
    requestSessionId: str | None = None
    type: str = ""
    uuid: str = ""
    timestamp: Time = _EPOCH
    sessionId: str = ""


_decode = msgspec.json.Decoder(_Record).decode


def survey(path: str, lines: Iterable[bytes], with_line_ids: bool) -> Survey | None:
    """Return what the lines could bear on, or None if one of them is odd in any way."""
    if not path.endswith(".jsonl"):
        return None
    session, _ = owner_by_path(path)
    ids = [session]
    last = _EPOCH
    for line in lines:
        try:
            record: _Record | None = _decode(line)
        except (ValueError, RecursionError):
            return None
        while record is not None:
            if record.timestamp > last:
                last = record.timestamp
            if record.sessionId != session:
                session = record.sessionId
                ids.append(session)
            if record.requestSessionId:
                ids.append(record.requestSessionId)
            if with_line_ids:
                ids.append(record.uuid)
            message = record.message
            if record.type == "assistant":
                if message is None or not message.id:
                    return None
                ids.append(message.id)
                if type(message.content) is list:
                    for block in message.content:
                        if block.id:
                            ids.append(block.id)
            elif message is None and record.type == "user":
                return None
            record = record.data.message if record.data else None  # It may echo a subagent's record.
    return Survey.of((last - _EPOCH).total_seconds(), ids)
