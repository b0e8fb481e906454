"""The subagents of a session that have not finished, for the board."""

from typing import NamedTuple

from pitboard.ledger.database import Ledger


class UnfinishedSubagent(NamedTuple):
    id: str
    type: str
    description: str
    last_at: float  # when it last wrote
    model: str | None  # of its last call
    context: int | None


_LAST_CALL = """SELECT rowid FROM calls WHERE session = child.session AND thread = child.id AND counts AND context
                AND at <= child.last_at ORDER BY at DESC, rowid DESC LIMIT 1"""


def unfinished_subagents(ledger: Ledger, session: str, since: float) -> tuple[UnfinishedSubagent, ...]:
    """Return those that have written since a time. Those that a provider starts unasked are left out."""
    rows = ledger.execute(
        f"""SELECT child.id, coalesce(type, target, ''), coalesce(description, ''), last_at, calls.model, context
            FROM subagents AS child
            LEFT JOIN tools ON tools.id = launched_by
            LEFT JOIN calls ON calls.rowid = ({_LAST_CALL})
            WHERE child.session = ? AND NOT coalesce(finished, false) AND last_at >= ?
            AND type IS NOT 'Warmup' AND child.id NOT LIKE 'acompact%'""",
        (session, since),
    )
    return tuple(map(UnfinishedSubagent._make, rows))
