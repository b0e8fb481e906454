"""What makes a moment unsafe for a rotation."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from pitboard.control.rotation.state import Obstacle
from pitboard.parsers.base import Format
from pitboard.parsers.events import Call, Events, TimelineKind
from pitboard.parsers.lines import feed
from pitboard.parsers.questions import closing_question
from pitboard.parsers.tools import command_kind
from pitboard.providers.hooks import BackgroundWork, HookEvent, Reason

_TAIL = 1 << 19


def question(reply: str) -> Obstacle | None:
    return Obstacle.ANSWER if closing_question(reply) else None


def question_at(event: HookEvent) -> Obstacle | None:
    """At the end of a turn, which may have asked through a tool."""
    return Obstacle.ANSWER if event.waits is Reason.QUESTION else question(event.reply)


def background(work: BackgroundWork) -> Obstacle | None:
    if work.subagents:
        return Obstacle.SUBAGENTS
    return Obstacle.BACKGROUND_CHECK if _has_check(work.commands) else None


def _has_check(commands: Iterable[str]) -> bool:
    """A test or build will end and report; a server or watcher will not, and so holds nothing up."""
    return any(command_kind(each) == "check" and not re.search(r"watch|(?:^| )-w\b", each) for each in commands)


class LogEnd(NamedTuple):
    """What the end of a transcript shows of its main thread. Hooks notice first; this holds even if they failed."""

    calls: tuple[Call, ...] = ()
    last_turn_at: float = 0  # of the latest prompt or call
    limit_resets_at: float | None = None  # if a plan limit ended the last turn; 0 where it gave no time
    compacted_at: float = 0


def log_end(log: Format, transcript: str) -> LogEnd:
    events = _events(log, transcript, from_end=True)
    calls = tuple(call for call in events.calls.values() if not call.thread)
    own = [event for event in events.timeline if not event.thread]
    prompts = [event.at for event in own if event.kind is TimelineKind.PROMPT]
    last = max([*prompts, *(call.at for call in calls)], default=0)
    limits = [event.size for event in own if event.kind is TimelineKind.LIMIT and event.at >= last]
    compactions = [event.at for event in own if event.kind is TimelineKind.COMPACTION]
    return LogEnd(calls, last, limits[-1] if limits else None, max(compactions, default=0))


def first_context(log: Format, transcript: str) -> int:
    return next((call.context for call in _events(log, transcript, from_end=False).calls.values() if call.context), 0)


def _events(log: Format, transcript: str, from_end: bool) -> Events:
    parser = log.parser(transcript, {})
    with suppress(OSError), open(transcript, "rb") as file:
        if from_end:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL))
        feed(parser, file, most=8 * _TAIL)
    return parser.finish()
