"""When an agent could not go on, and for how long: it needed the user, was held, or had met an error or a limit.

A hook, the log and the board may each tell of one wait, and several threads may wait at once. So each account of a
wait is given its own end, and those that overlap become one row.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pitboard.alerts.attention import LOG_LAG
from pitboard.ledger.happenings import EXITED, IN_REPLY, Kind
from pitboard.ledger.read.moments import Moment, Moved
from pitboard.parsers.events import LimitScope
from pitboard.providers.hooks import Reason
from pitboard.support import text
from pitboard.timeline.events import Event, Span, merged, seconds_in
from pitboard.timeline.history import History

_SAME_WAIT = 60  # seconds within which a hook, the log and the board tell of one wait
_RESUMING_SECONDS = 300  # A tool that goes on by itself after a reset takes a minute or two over it.
_SHORT_BREAK = 120  # seconds of work, after which another permission or hold still belongs to the same row
_KINDS: dict[str, Kind] = {Reason.LIMIT: Kind.LIMIT_REACHED, Reason.ERROR: Kind.STOPPED}
_WORDS: dict[str, str] = {
    Reason.PERMISSION: "asked for a permission",
    Reason.QUESTION: "asked a question",
    IN_REPLY: "ended its turn with a question",
    Reason.ERROR: "stopped on an error",
    Reason.LIMIT: "reached the plan's limit",
    Reason.REVIEW: "asked for a review of its handoff",
}


class _Start(NamedTuple):
    at: float
    session: str
    thread: str
    kind: Kind
    reason: str
    text: str = ""
    resets_at: float = 0  # of a limit, if that is known


class _Wait(NamedTuple):
    start: _Start
    end: float | None  # None if it is over, and nothing tells since when
    is_open: bool = False
    went_on: bool = False

    @property
    def last_at(self) -> float:
        return self.end or self.start.at


def waits(history: History, died_at: Sequence[float]) -> Iterator[Event]:
    """Yield a row for each wait, and one for the end of each hold."""
    for each in history.recorded_as(Kind.NEEDS_YOU):
        if each.reason == Reason.TASK_BUDGET:  # It stops nothing by itself. If the task must wait, a hold follows.
            yield Event(each.at, each.session, Kind.NEEDS_YOU, each.text, each.reason)
    starts = list(_in_log(history))
    refused_at = [start.at for start in starts if start.reason in _KINDS]
    for start in _told(history):
        if start.kind is Kind.NEEDS_YOU and start.reason == Reason.TASK_BUDGET:
            continue
        # The log says which limit it was, and tells a limit from a server that is only busy.
        if start.reason not in _KINDS or all(abs(start.at - at) > _SAME_WAIT for at in refused_at):
            starts.append(start)
    cut_at = [*died_at, *(each.at for each in history.recorded_as(Kind.WENT_ON) if each.reason == EXITED)]
    found = [_with_end(history, start, cut_at) for start in starts]
    found += filter(None, [_after_reset(history, start, cut_at) for start in starts])
    found.sort(key=lambda wait: wait.start)
    for kind in (Kind.NEEDS_YOU, Kind.STOPPED, Kind.LIMIT_REACHED, Kind.HELD):
        for group in _grouped([wait for wait in found if wait.start.kind is kind]):
            yield from _rows(group, history.now)


def _in_log(history: History) -> Iterator[_Start]:
    for moment in history.moments:
        place = moment.at, moment.session, moment.thread
        if moment.moved is Moved.QUESTION:
            yield _Start(*place, Kind.NEEDS_YOU, Reason.QUESTION)
        elif moment.moved is Moved.ERROR and not moment.thread:  # A subagent's failure goes to its parent.
            yield _Start(*place, Kind.STOPPED, Reason.ERROR)
        elif moment.moved is Moved.LIMIT:
            window = LimitScope.of(moment.detail).window
            words = f"reached the {text.limit_name(window)}" if window else ""
            yield _Start(*place, Kind.LIMIT_REACHED, Reason.LIMIT, words, moment.size)


def _told(history: History) -> Iterator[_Start]:
    """Yield the waits that were recorded as they began, and the one that the board shows if that was not."""
    for each in history.recorded_as(Kind.NEEDS_YOU, Kind.HELD):
        kind = _KINDS.get(each.reason, Kind.NEEDS_YOU) if each.kind == Kind.NEEDS_YOU else Kind.HELD
        yield _Start(each.at, each.session, each.thread, kind, each.reason, each.text)
    view = history.view
    if not view or not view.attention or not view.attention.blocks or view.attention.reason is Reason.DIED:
        return
    wants = view.attention
    # The board dates a guess by the last line of the log, which may be long after the refusal that it stands for.
    is_in_log = wants.reason in _KINDS and history.main and history.main[-1].moved in (Moved.LIMIT, Moved.ERROR)
    if not is_in_log and (wants.is_guess or wants.from_registry):
        reason = IN_REPLY if wants.in_reply else wants.reason
        yield _Start(wants.since, view.id, "", _KINDS.get(reason, Kind.NEEDS_YOU), reason)


def _with_end(history: History, start: _Start, cut_at: Sequence[float]) -> _Wait:
    """Find when a wait ended. `cut_at` has the times at which the agent died or exited."""
    went_on_at, interrupted_at = _first_signs(history, start)
    if start.resets_at > start.at:
        # The work cannot go on until the reset, whether or not its process stays for that.
        end = min(start.resets_at, went_on_at, max(start.at, history.now))
        return _Wait(start, end, is_open=end < min(start.resets_at, went_on_at))
    stopped_at = min([interrupted_at, *(at for at in cut_at if at >= start.at)])
    end = min(went_on_at, stopped_at)
    if end < math.inf:
        # A holder lets go when its turn or its agent ends, too.
        return _Wait(start, end if end > start.at else None, went_on=went_on_at + LOG_LAG < stopped_at)
    if _still_waits(history, start):
        return _Wait(start, max(start.at, history.now), is_open=True)
    return _Wait(start, None)


def _after_reset(history: History, limit: _Start, cut_at: Sequence[float]) -> _Wait | None:
    """Return the wait of an agent that a limit had stopped, and that nothing started again when it reset."""
    if limit.thread or limit.resets_at <= limit.at:
        return None
    start = _Start(limit.at, limit.session, "", Kind.NEEDS_YOU, Reason.LIMIT, "did not go on when the limit reset")
    wait = _with_end(history, start, cut_at)
    if wait.last_at < limit.resets_at + _RESUMING_SECONDS:
        return None
    return wait._replace(start=start._replace(at=limit.resets_at))


def _first_signs(history: History, start: _Start) -> tuple[float, float]:
    """Return when the thread was first seen to go on, and when to be interrupted. Infinity stands for never."""
    went_on_at = interrupted_at = math.inf
    is_review = start.reason == Reason.REVIEW
    if not is_review:  # An agent may work on while its handoff waits.
        # A subagent that a limit stopped may never call again, and its parent then shows when the limit ended.
        for thread in {start.thread, ""} if start.kind is Kind.LIMIT_REACHED else {start.thread}:
            moment = history.next_moment(thread, start.at, lambda each: _ends(start, each))
            if moment and moment.moved is Moved.INTERRUPT:
                interrupted_at = moment.at
            elif moment:
                went_on_at = min(went_on_at, moment.at)
    if start.kind is Kind.LIMIT_REACHED:  # Only a call that goes through ends it. A prompt may be refused again.
        return went_on_at, interrupted_at
    ending = (
        Kind.RELEASED if start.kind is Kind.HELD else Kind.WENT_ON,
        start.thread,
        Reason.REVIEW if is_review else "",
    )
    for each in history.recorded_after(start.at):
        if each.at > min(went_on_at, interrupted_at):
            break
        if (each.kind, each.thread, each.reason) == ending:
            return each.at, interrupted_at
    return went_on_at, interrupted_at


def _ends(start: _Start, moment: Moment) -> bool:
    """Return whether a later moment of the waiting thread, or of the main one, shows that the wait is over."""
    if moment.thread != start.thread:
        return moment.is_call and moment.at > start.at + _SAME_WAIT
    if moment.is_call:
        # Some tools log a call only after the dialog that it caused has opened.
        return start.reason not in (Reason.PERMISSION, Reason.QUESTION) or moment.at > start.at + LOG_LAG
    if moment.moved is Moved.PROMPT:
        return start.kind in (Kind.NEEDS_YOU, Kind.STOPPED)
    return moment.moved is Moved.INTERRUPT


def _still_waits(history: History, start: _Start) -> bool:
    view = history.view
    if not view:
        return False
    if start.kind is Kind.HELD:
        since = view.held.since if view.held else None
    else:
        wants = view.attention
        since = wants.since if wants and wants.blocks and wants.reason is not Reason.DIED else None
    # A subagent may have ended without a sign, and what the board shows may be a later wait.
    return since is not None and (not start.thread or since < start.at + _SAME_WAIT)


def _grouped(in_order: list[_Wait]) -> list[list[_Wait]]:
    groups: list[list[_Wait]] = []
    last_at = 0.0
    for wait in in_order:
        gap = wait.start.at - last_at
        if groups and (gap <= 0 or _continues(groups[-1][-1], wait, gap)):
            groups[-1].append(wait)
        else:
            groups.append([wait])
        last_at = max(last_at, wait.last_at)
    return groups


def _continues(earlier: _Wait, wait: _Wait, gap: float) -> bool:
    """Return whether a wait belongs to the row of one that it does not overlap. Pacing may hold every call."""
    if earlier.start.reason != wait.start.reason:
        return False
    if earlier.end is None:
        return gap < _SAME_WAIT
    return gap < _SHORT_BREAK and (wait.start.kind is Kind.HELD or wait.start.reason == Reason.PERMISSION)


def _what_happened(group: list[_Wait]) -> str:
    first = group[0].start
    told = next((wait.start.text for wait in group if wait.start.text), "")
    if first.kind is Kind.HELD:
        return f"was held {told}".rstrip()
    return told or _WORDS.get(first.reason, "needed you")


def _rows(group: list[_Wait], now: float) -> Iterator[Event]:
    first = group[0].start
    spans = merged(Span(wait.start.at, wait.end) for wait in group if wait.end is not None)
    is_open = any(wait.is_open for wait in group)
    words = _what_happened(group)
    if len(spans) > 1:
        words += f", {len(spans)} times"
    length = text.duration(seconds_in(spans))
    if is_open:
        words += f"; has waited {length} so far"
    elif spans:
        words += f"; lost {length}" if first.kind is Kind.LIMIT_REACHED else f"; waited {length}"
    resets_at = max(wait.start.resets_at for wait in group)
    if is_open and resets_at > now:
        words += f", resets {text.clock(resets_at, now)}"
    # A run that an error ended, and that was never taken up again, kept nobody waiting.
    is_unmeasured = not spans and first.kind is not Kind.STOPPED
    yield Event(first.at, first.session, first.kind, words, first.reason, spans, is_open, is_unmeasured)
    last = max(group, key=lambda wait: wait.last_at)
    if first.kind is Kind.HELD and last.went_on and not is_open:
        yield Event(last.last_at, last.start.session, Kind.RELEASED, "went on after its hold", first.reason)
