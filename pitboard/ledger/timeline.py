"""When things began in a session, by which its spend is shared among its tasks."""

from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.parsers.events import SIDE, Call, PromptKind, TimelineKind


class PromptMark(NamedTuple):
    at: float
    size: int  # characters


class ThreadSpan(NamedTuple):
    first_at: float
    path: str | None
    launched_by: str | None


def prompts(ledger: Ledger, session: str) -> list[PromptMark]:
    query = "SELECT at, size FROM marks WHERE session = ? AND thread = '' AND kind = ? AND detail != ? ORDER BY at"
    return [PromptMark(*row) for row in ledger.execute(query, (session, TimelineKind.PROMPT, PromptKind.PITBOARD))]


def threads(ledger: Ledger, session: str) -> dict[str, ThreadSpan]:
    rows = ledger.execute(
        """SELECT thread, first_at, path, launched_by
           FROM (SELECT thread, min(at) AS first_at FROM calls WHERE session = :id AND thread != '' GROUP BY thread)
           LEFT JOIN subagents ON subagents.session = :id AND subagents.id = thread""",
        {"id": session},
    )
    return {thread: ThreadSpan(*facts) for thread, *facts in rows}


def side_calls(ledger: Ledger, session: str) -> list[Call]:
    """With usage that is known only as a total."""
    query = f"""SELECT {", ".join(Call._fields)} FROM calls
                WHERE session = ? AND (thread GLOB ? OR (thread = '' AND NOT counts))"""
    return [Call(*row) for row in ledger.execute(query, (session, f"{SIDE}*"))]
