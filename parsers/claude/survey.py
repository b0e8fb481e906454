"""A quick pass over a transcript, which learns what it could bear on and makes no events.

It takes about a quarter of the time of reading the log into the ledger.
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


_DECODER = msgspec.json.Decoder(_Record)


def survey(path: str, lines: Iterable[bytes]) -> Survey | None:
    """Return what the lines could bear on, or None if one of them is odd in any way."""
    if not path.endswith(".jsonl"):
        return None
    try:
        records = list(map(_DECODER.decode, lines))
    except (ValueError, RecursionError):
        return None
    records += [record.data.message for record in records if record.data and record.data.message]
    sessions = {record.sessionId for record in records} | {record.requestSessionId or "" for record in records}
    ids = [owner_by_path(path)[0], *sessions]
    for record in records:
        message = record.message
        if record.type == "assistant":
            if message is None or not message.id:
                return None
            ids.append(message.id)
            if type(message.content) is list:
                for block in message.content:
                    ids.append(block.id)
        elif message is None and record.type == "user":
            return None
    last = max([record.timestamp for record in records], default=_EPOCH)
    return Survey.of((last - _EPOCH).total_seconds(), ids, [record.uuid for record in records])
