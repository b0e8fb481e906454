"""When an agent's last task began, and which parts of which logs hold it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.parsers.events import PromptKind, TimelineKind

_CALLS_BACK = 30  # before a task, among which a line to start reading from is looked for


class LogPart(NamedTuple):
    path: str
    format: str
    start: int  # of a line from before the task, or 0
    is_subagent: bool


def last_prompt_at(ledger: Ledger, sessions: Sequence[str]) -> float:
    """Return when the user last prompted an agent, or 0. Its sessions are given with the oldest first."""
    query = """SELECT at FROM marks WHERE session = ? AND thread = '' AND kind = ? AND detail != ?
               ORDER BY at DESC LIMIT 1"""
    rows = (ledger.execute(query, (each, TimelineKind.PROMPT, PromptKind.PITBOARD)).fetchone() for each in sessions)
    return max((float(row[0]) for row in rows if row), default=0)


def logs_since(ledger: Ledger, sessions: Sequence[str], since: float) -> Iterator[LogPart]:
    """Yield the logs of these sessions and of their subagents that have grown since a time."""
    own = "SELECT path, format FROM sessions WHERE id = ? AND last_at >= ? AND path NOT NULL AND format NOT NULL"
    children = "SELECT id, path FROM subagents WHERE session = ? AND last_at >= ? AND path NOT NULL AND path != ?"
    for session in sessions:
        for path, format in ledger.execute(own, (session, since)).fetchall():
            yield LogPart(path, format, _line_before(ledger, session, "", since), is_subagent=False)
            for thread, child in ledger.execute(children, (session, since, path)).fetchall():
                yield LogPart(child, format, _line_before(ledger, session, thread, since), is_subagent=True)


def _line_before(ledger: Ledger, session: str, thread: str, moment: float) -> int:
    """Return the position of a thread's last tool call before a time, or 0 if it made none shortly before."""
    before = "session = :session AND thread = :thread AND at < :moment"
    floor = f"SELECT at FROM calls WHERE {before} ORDER BY at DESC LIMIT 1 OFFSET {_CALLS_BACK}"
    keys = {"session": session, "thread": thread, "moment": moment}
    (earliest,) = ledger.execute(floor, keys).fetchone() or (0,)
    query = f"SELECT position FROM all_tools WHERE {before} AND at >= :earliest AND position >= 0 ORDER BY at DESC"
    (position,) = ledger.execute(query, keys | {"earliest": earliest}).fetchone() or (0,)
    return int(position)
