"""Reading the launches of agent types, for the audit."""

from collections.abc import Iterator
from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.ledger.queries import Scope
from pitboard.parsers.events import SIDE, Call


class FileUse(NamedTuple):
    thread: str
    call: str
    is_edit: bool
    path: str


def conversation_calls(ledger: Ledger, scope: Scope) -> Iterator[Call]:
    """Of main threads and subagents, the oldest first."""
    where, parameters = scope.where()
    query = f"""SELECT {", ".join(Call._fields)} FROM calls
                WHERE {where} AND counts AND thread NOT LIKE '{SIDE}%' ORDER BY at"""
    return (Call(*row) for row in ledger.execute(query, parameters))


def subagent_types(ledger: Ledger, sessions: tuple[str, ...]) -> dict[str, str]:
    """By thread, which a subagent keeps when it outlives its session."""
    where, parameters = Scope(sessions=sessions).where()
    query = f"SELECT id, max(type) FROM subagents WHERE {where} AND type NOT NULL GROUP BY id"
    return dict(ledger.execute(query, parameters))


def subagent_file_uses(ledger: Ledger, scope: Scope) -> list[FileUse]:
    where, parameters = scope.where()
    query = f"""SELECT thread, call, kind = 'edit', target FROM all_tools
                WHERE {where} AND thread != '' AND kind IN ('read', 'edit') AND NOT failed"""
    return [FileUse(*row) for row in ledger.execute(query, parameters)]
