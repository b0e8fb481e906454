"""When an agent died. The plugin sees that at once. Otherwise it is found later, and dated by the last sign of life."""

import math
from collections.abc import Iterable

from pitboard.alerts import attention
from pitboard.alerts.attention import LOG_LAG
from pitboard.board import registry
from pitboard.board.waiting import death_of, may_have_died
from pitboard.ledger import happenings
from pitboard.ledger.happenings import FOUND_LATER, Happening, Kind
from pitboard.ledger.read import queries
from pitboard.ledger.read.happenings import of_session
from pitboard.ledger.read.moments import Moved
from pitboard.ledger.workspace import Workspace
from pitboard.timeline.events import Event
from pitboard.timeline.history import History

_LEFT_BEHIND = "left_behind"
_MID_TASK = (Moved.PROMPT, Moved.WORK, Moved.QUESTION)


def record_new(workspace: Workspace, homes: Iterable[tuple[str, str]]) -> None:
    """Record the deaths that the board can tell from what they left behind, since those traces do not last."""
    now = workspace.clock()
    running, left_behind, _ = registry.read(homes, now)
    records = {each.session: each._replace(seen_at=0) for each in attention.every(workspace.home)}
    suspects = left_behind.keys() | {session for session, record in records.items() if may_have_died(record)}
    for session in suspects - running.keys():
        row = queries.session(workspace.ledger, session)
        if not row or not row.last_at:
            continue
        record = records.get(session) or attention.AttentionRecord(session)
        death = death_of(record, left_behind.get(session), row.last_at, row.activity, now)
        if not death:
            continue
        found = Happening(death.since, session, "", Kind.DIED, _LEFT_BEHIND if death.from_registry else "")
        if found not in of_session(workspace.ledger, session):
            happenings.leave(workspace.home, found)


def deaths(history: History) -> list[Event]:
    """Return each death once, however many times it was noticed."""
    found: dict[float, Event] = {}  # by the time of the agent's last moment before it
    for death in sorted(history.recorded_as(Kind.DIED), key=lambda each: bool(each.reason)):
        last = history.last_on_main(death.at + (LOG_LAG if death.reason == _LEFT_BEHIND else 0))
        last_at = last.at if last else 0
        # No hook tells of Esc, so only the log can say whether such a run was at work when it ended.
        if death.reason == FOUND_LATER and not (last and last.moved in _MID_TASK):
            continue
        at = _last_sign(history, last_at, death) if death.reason else death.at
        words = "died in the middle of a task, at about this time" if death.reason else "died in the middle of a task"
        found.setdefault(last_at, Event(at, death.session, Kind.DIED, words))
    return list(found.values())


def _last_sign(history: History, last_at: float, death: Happening) -> float:
    until = death.at
    signs = [last_at]
    if death.reason == _LEFT_BEHIND:
        # A hold or a dialog may have begun after the last line of the log.
        following = history.next_moment("", last_at, lambda moment: True)
        until = following.at if following else math.inf
        signs.append(death.at)
    signs += [each.at for each in history.between(last_at, until) if each.thread]
    signs += [each.at for each in history.recorded_as(Kind.NEEDS_YOU, Kind.HELD) if last_at < each.at < until]
    return max(signs)
