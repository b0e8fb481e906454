"""Reading when each thread of a session called its model, was prompted or was stopped."""

from enum import StrEnum
from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.parsers.events import SIDE, PromptKind, ToolKind


class Moved(StrEnum):
    """What a thread did. The values from PROMPT on are kinds of marks."""

    WORK = "work"  # a call that used a tool, or was otherwise not the last of its turn
    REPLY = "reply"
    QUESTION = "question"  # a tool that asks the user
    PROMPT = "prompt"  # the user's own
    INTERRUPT = "interrupt"
    LIMIT = "limit"
    ERROR = "error"


class Moment(NamedTuple):
    at: float
    session: str
    thread: str
    moved: Moved
    detail: str = ""  # of a mark, as is `size`
    size: int = 0

    @property
    def is_call(self) -> bool:
        return self.moved in (Moved.WORK, Moved.REPLY)


_OWN = "session = :session AND at > 0"
# Only some tools log why a response stopped, so a reply is also told by its having used no tool.
_IS_REPLY = f"""stop NOT IN ('tool_use', 'max_tokens', 'pause_turn') AND NOT tool_count
                AND id NOT IN (SELECT call FROM tools WHERE {_OWN} AND call NOT NULL)"""
_MOMENTS = f"""
    SELECT at, thread, iif({_IS_REPLY}, '{Moved.REPLY}', '{Moved.WORK}'), '', 0 FROM calls
    WHERE {_OWN} AND counts AND thread NOT LIKE '{SIDE}%'
    UNION ALL
    SELECT at, thread, '{Moved.QUESTION}', '', 0 FROM tools WHERE {_OWN} AND kind = '{ToolKind.ASK}'
    UNION ALL
    SELECT at, thread, kind, detail, size FROM marks WHERE {_OWN} AND (
        kind IN ('{Moved.INTERRUPT}', '{Moved.LIMIT}', '{Moved.ERROR}')
        OR (kind = '{Moved.PROMPT}' AND detail != '{PromptKind.PITBOARD}')
    )"""


def of_session(ledger: Ledger, session: str) -> list[Moment]:
    """Return a session's moments, with those of its subagents, in no order."""
    rows = ledger.execute(_MOMENTS, {"session": session})
    return [Moment(at, session, thread, Moved(moved), detail, size) for at, thread, moved, detail, size in rows]
