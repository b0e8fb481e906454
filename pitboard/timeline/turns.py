"""How an agent's turns ended, as its logs tell: finished, interrupted, or broken off."""

import math
from collections.abc import Iterator
from itertools import zip_longest

from pitboard.board.model import ENDED, WORKING
from pitboard.board.waiting import SILENT_SECONDS
from pitboard.ledger.happenings import Kind
from pitboard.ledger.read.moments import Moment, Moved
from pitboard.support import text
from pitboard.timeline.events import Event
from pitboard.timeline.history import History

BROKEN_OFF = "broken_off"
INTERRUPTED = "interrupted"
_AFTERTHOUGHT_SECONDS = 60  # after a reply, in which the tool's own subagents suggest a prompt or write a summary


def endings(history: History) -> Iterator[Event]:
    """Yield an event for each turn that ended. Errors and limits leave the agent waiting, and so are in waits.py."""
    began: Moment | None = None
    has_worked = False
    for moment, following in zip_longest(history.main, history.main[1:]):
        if moment.moved is Moved.PROMPT or not began:
            began = moment
            has_worked = False
        has_worked |= moment.moved in (Moved.PROMPT, Moved.WORK)
        if moment.moved is Moved.INTERRUPT:
            yield Event(moment.at, moment.session, Kind.STOPPED, "was interrupted", INTERRUPTED)
            began = None
        elif moment.moved is Moved.REPLY and _is_last_word(history, moment, following):
            # A lone reply around a rotation is the handoff, or the answer to it.
            if has_worked or all(abs(link.at - moment.at) > SILENT_SECONDS for link in history.links):
                yield _finish(history, began, moment)
            began = None
        elif moment.moved is Moved.WORK and _is_broken_off(history, moment, following):
            yield Event(moment.at, moment.session, Kind.STOPPED, "stopped in the middle of a task", BROKEN_OFF)


def _is_last_word(history: History, reply: Moment, following: Moment | None) -> bool:
    """Return whether the work ended with a reply, and neither a subagent nor a rotation carried it on."""
    if not following:
        return not history.view or history.view.state is not WORKING
    if following.moved is Moved.PROMPT:
        return True
    meanwhile = history.between(reply.at + _AFTERTHOUGHT_SECONDS, following.at)
    return following.at - reply.at >= SILENT_SECONDS and not any(each.thread and each.is_call for each in meanwhile)


def _finish(history: History, began: Moment, reply: Moment) -> Event:
    calls = sum(each.is_call for each in history.between(began.at, reply.at)) + began.is_call
    words = f"finished in {text.duration(reply.at - began.at)}, with {text.count(calls, 'call')}"
    return Event(reply.at, reply.session, Kind.FINISHED, words)


def _is_broken_off(history: History, call: Moment, following: Moment | None) -> bool:
    """Return whether nothing came of a call that used a tool, until the agent ended or got a new prompt."""
    until = following.at if following else math.inf
    if any(call.at <= link.at <= until for link in history.links):
        return False
    if not following:
        return not history.view or history.view.state is ENDED
    last_sign = max(each.at for each in [call, *history.between(call.at, until)] if each.is_call)
    return following.moved is Moved.PROMPT and until - last_sign > SILENT_SECONDS
