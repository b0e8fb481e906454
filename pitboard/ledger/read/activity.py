"""Reading what one session has been doing, for the board and the session view."""

from collections.abc import Sequence
from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.ledger.read.queries import Scope
from pitboard.parsers.events import SIDE, Call, PromptKind, TimelineKind

_MAIN = "session = ? AND thread = ''"
_CALL_COLUMNS = ", ".join(Call._fields)


class ToolRow(NamedTuple):
    id: str
    call: str
    name: str
    target: str
    position: int  # of its line in the log
    result_size: int | None
    failed: bool
    at: float


class SubagentRow(NamedTuple):
    id: str
    type: str | None
    description: str | None
    finished: bool
    last_at: float | None
    parent: str | None  # the thread that launched it, if known


class GuardRecord(NamedTuple):
    acts: list[tuple[float, str]]  # the latest two that differ, the latest first
    long_outputs: int
    tokens_kept_out: int


_TOOL_COLUMNS = ", ".join(ToolRow._fields)


def call(ledger: Ledger, call_id: str) -> Call:
    return Call(*ledger.execute(f"SELECT {_CALL_COLUMNS} FROM calls WHERE id = ?", (call_id,)).fetchone())


def main_calls(ledger: Ledger, session: str, since: float = 0, until: float = float("inf")) -> list[Call]:
    query = f"SELECT {_CALL_COLUMNS} FROM calls WHERE {_MAIN} AND counts AND at BETWEEN ? AND ? ORDER BY at, rowid"
    return [Call(*row) for row in ledger.execute(query, (session, since, until))]


def latest_contexts(ledger: Ledger, session: str, most: int) -> list[int]:
    """Return the sizes of the main thread's last calls, the latest first."""
    query = f"SELECT context FROM calls WHERE {_MAIN} AND context AND counts ORDER BY at DESC LIMIT ?"
    return [context for (context,) in ledger.execute(query, (session, most))]


def main_tools(ledger: Ledger, session: str, since: float = 0) -> list[ToolRow]:
    query = f"SELECT {_TOOL_COLUMNS} FROM all_tools WHERE {_MAIN} AND at >= ? ORDER BY at, place"
    return [ToolRow(*row) for row in ledger.execute(query, (session, since))]


def rewrites(ledger: Ledger, session: str) -> int:
    """Return how often rows of the session were taken back."""
    return int(ledger.execute("SELECT total(rewrites) FROM sessions WHERE id = ?", (session,)).fetchone()[0])


def running_tool(ledger: Ledger, session: str, since: float) -> ToolRow | None:
    row = ledger.execute(
        f"""SELECT {_TOOL_COLUMNS} FROM tools WHERE {_MAIN} AND at >= ? AND result_size IS NULL
            ORDER BY at DESC, rowid DESC LIMIT 1""",
        (session, since),
    ).fetchone()
    return row and ToolRow(*row)


def finished_tools(ledger: Ledger, session: str, most: int) -> list[ToolRow]:
    """Return the main thread's finished tool calls, the latest first."""
    packed = f"SELECT at FROM calls WHERE {_MAIN} AND tool_count ORDER BY at DESC LIMIT 1 OFFSET ?"
    (since,) = ledger.execute(packed, (session, most)).fetchone() or (0,)  # so that no more than these are unpacked
    query = f"""SELECT {_TOOL_COLUMNS} FROM all_tools WHERE {_MAIN} AND at >= ? AND result_size NOT NULL
                ORDER BY at DESC, place DESC LIMIT ?"""
    return [ToolRow(*row) for row in ledger.execute(query, (session, since, most))]


def calls_of_tools(ledger: Ledger, session: str, names: Sequence[str], most: int) -> tuple[ToolRow, ...]:
    """Return the main thread's latest calls of these tools, the oldest first.

    It does not see the everyday tools, which are packed.
    """
    named = f"name IN ({', '.join('?' * len(names))})"
    query = f"SELECT {_TOOL_COLUMNS} FROM tools WHERE {_MAIN} AND {named} ORDER BY at DESC, rowid DESC LIMIT ?"
    return tuple(ToolRow(*row) for row in ledger.execute(query, (session, *names, most)))[::-1]


def subagents(ledger: Ledger, session: str) -> list[SubagentRow]:
    rows = ledger.execute(
        """SELECT child.id, coalesce(type, nullif(target, '')), description, coalesce(finished, false), last_at,
                  tools.thread
           FROM subagents AS child LEFT JOIN tools ON tools.id = launched_by WHERE child.session = ?""",
        (session,),
    )
    return [SubagentRow(*row) for row in rows]


def guard_record(ledger: Ledger, sessions: Sequence[str]) -> GuardRecord:
    where, parameters = Scope(sessions=tuple(sessions)).where()
    ours = f"FROM marks WHERE {where} AND kind = 'guard'"
    query = f"SELECT max(at), detail {ours} AND NOT size GROUP BY detail ORDER BY 1 DESC LIMIT 2"
    acts = ledger.execute(query, parameters).fetchall()
    outputs, tokens = ledger.execute(f"SELECT count(*), total(size) {ours} AND size", parameters).fetchone()
    return GuardRecord(acts, outputs, int(tokens))


class PromptMark(NamedTuple):
    at: float
    size: int  # characters


class ThreadSpan(NamedTuple):
    first_at: float
    path: str | None
    launched_by: str | None


def prompt_times(ledger: Ledger, session: str) -> list[PromptMark]:
    query = "SELECT at, size FROM marks WHERE session = ? AND thread = '' AND kind = ? AND detail != ? ORDER BY at"
    return [PromptMark(*row) for row in ledger.execute(query, (session, TimelineKind.PROMPT, PromptKind.PITBOARD))]


def thread_spans(ledger: Ledger, session: str) -> dict[str, ThreadSpan]:
    rows = ledger.execute(
        """SELECT thread, first_at, path, launched_by
           FROM (SELECT thread, min(at) AS first_at FROM calls WHERE session = :id AND thread != '' GROUP BY thread)
           LEFT JOIN subagents ON subagents.session = :id AND subagents.id = thread""",
        {"id": session},
    )
    return {thread: ThreadSpan(*facts) for thread, *facts in rows}


def side_calls(ledger: Ledger, session: str) -> list[Call]:
    """Return the calls made beside the conversation, with usage that is known only as a total."""
    query = f"""SELECT {", ".join(Call._fields)} FROM calls
                WHERE session = ? AND (thread GLOB ? OR (thread = '' AND NOT counts))"""
    return [Call(*row) for row in ledger.execute(query, (session, f"{SIDE}*"))]
