"""Reading the end of a log that the ledger may not have yet. Hooks, the status line and rotations all read it here."""

import os
from typing import NamedTuple

from pitboard.parsers.base import Format, Json
from pitboard.parsers.events import Call, Events, TimelineKind
from pitboard.parsers.lines import feed

LONGEST_TAIL = 1 << 20  # A hook reads no more than this, however long the session.
_LONGEST_START = 4 << 20
_LONGEST_HEADER = 1 << 17


class Tail(NamedTuple):
    events: Events
    unread_bytes: int  # If they exceed LONGEST_TAIL, `events` has only the last of them.


class LogEnd(NamedTuple):
    """What the end of a log shows of its main thread. Hooks notice first, but this holds even if they failed."""

    calls: tuple[Call, ...] = ()
    last_turn_at: float = 0  # of the latest prompt or call
    limit_resets_at: float | None = None  # if a plan limit ended the last turn; 0 where it gave no time
    compacted_at: float = 0


def read_tail(log: Format, path: str, position: int = 0, parser_state: Json | None = None) -> Tail:
    """Return the events after `position`, where a parser had that state. A log that cannot be opened has none."""
    parser = log.parser(path, parser_state or {})
    try:
        with open(path, "rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(position, size - LONGEST_TAIL))  # A line that this cuts is skipped as malformed.
            feed(parser, file)
    except OSError:
        return Tail(Events(), 0)
    return Tail(parser.finish(), size - position)


def log_end(log: Format, path: str) -> LogEnd:
    events = read_tail(log, path).events
    calls = tuple(call for call in events.calls.values() if not call.thread)
    own = [event for event in events.timeline if not event.thread]
    prompts = [event.at for event in own if event.kind is TimelineKind.PROMPT]
    last_turn_at = max([*prompts, *(call.at for call in calls)], default=0)
    resets = [event.size for event in own if event.kind is TimelineKind.LIMIT and event.at >= last_turn_at]
    compactions = [event.at for event in own if event.kind is TimelineKind.COMPACTION]
    return LogEnd(calls, last_turn_at, resets[-1] if resets else None, max(compactions, default=0))


def first_context(log: Format, path: str) -> int:
    """Return the context of a log's first call, or 0."""
    calls = _read_start(log, path, _LONGEST_START).calls.values()
    return next((call.context for call in calls if call.context), 0)


def subagent_types(log: Format, path: str) -> dict[str, str]:
    """Return the type of each of a session's subagents that has one, by its id."""
    starts = (_read_start(log, log.described_in(each), _LONGEST_HEADER) for each in log.companions(path))
    return {subagent.id: subagent.type for start in starts for subagent in start.subagents if subagent.type}


def _read_start(log: Format, path: str, most: int) -> Events:
    parser = log.parser(path, {})
    try:
        with open(path, "rb") as file:
            feed(parser, file, most=most)
    except OSError:
        return Events()
    return parser.finish()
