"""Noticing that a turn has ended in a question, for agents that have no hooks to say so."""

import time
from contextlib import suppress

from pitboard.parsers.base import MALFORMED, Format
from pitboard.parsers.events import Activity, Events
from pitboard.parsers.lines import COMPRESSED, records
from pitboard.parsers.mutable_logs import open_as_lines
from pitboard.parsers.questions import closing_question
from pitboard.parsers.steps import StepKind

_TAIL = 1 << 18
_RECENT_SECONDS = 86_400  # a first scan would otherwise read the end of every old log twice
_MOVES_ON = (StepKind.PROMPT, StepKind.TOOL_CALL, StepKind.INTERRUPT, StepKind.SUMMARY)


def mark_questions(events: Events, log: Format) -> None:
    """Change the activity of each session that has just gone idle on a question."""
    for number, news in enumerate(events.sessions):
        is_recent = time.time() - (news.last_at or 0) < _RECENT_SECONDS
        if news.activity is Activity.IDLE and news.path and is_recent and closing_question(_last_reply(log, news.path)):
            events.sessions[number] = news._replace(activity=Activity.ASKED_IN_REPLY)


def _last_reply(log: Format, path: str) -> str:
    reply = ""
    if path.endswith(COMPRESSED):
        return reply
    with suppress(OSError, *MALFORMED), open_as_lines(log, path) as file:
        file.seek(max(0, file.seek(0, 2) - _TAIL))
        for step in log.steps(records(file)):
            if step.by_subagent:
                continue
            if step.kind is StepKind.REPLY:
                reply = step.text
            elif step.kind in _MOVES_ON:
                reply = ""
    return reply
