"""Queries for what was recorded as it happened."""

from pitboard.ledger.database import Ledger
from pitboard.ledger.happenings import Happening, Kind
from pitboard.providers.hooks import Reason

_SELECT = f"SELECT {', '.join(Happening._fields)} FROM happenings"


def setting_changes(ledger: Ledger, since: float = 0) -> list[Happening]:
    """Return the changes of settings since a time, the latest first."""
    query = f"{_SELECT} WHERE session = '' AND at >= ? AND kind = ? ORDER BY at DESC"
    return [Happening(*row) for row in ledger.execute(query, (since, Kind.SETTING_CHANGED))]


def of_session(ledger: Ledger, session: str) -> list[Happening]:
    return [Happening(*row) for row in ledger.execute(f"{_SELECT} WHERE session = ? ORDER BY at", (session,))]


def sessions_since(ledger: Ledger, since: float) -> set[str]:
    """Return the sessions of which something was recorded since a time, or whose limit has lasted until then."""
    query = """SELECT session FROM happenings WHERE at >= :since AND session != ''
               UNION SELECT session FROM marks WHERE kind = 'limit' AND size >= :since
               UNION SELECT new FROM rotations WHERE at >= :since"""
    return {session for (session,) in ledger.execute(query, {"since": since})}


def sessions_at_limits(ledger: Ledger) -> set[str]:
    """Return the sessions that a limit has ever stopped."""
    query = """SELECT session FROM marks WHERE kind = 'limit'
               UNION SELECT session FROM happenings WHERE session != '' AND reason = ?"""
    return {session for (session,) in ledger.execute(query, (Reason.LIMIT,))}
