"""Telling a session's news of the plan from an old figure that it only repeats."""

from pitboard.ledger.database import Ledger
from pitboard.parsers.events import Reading


def confirmed(ledger: Ledger, session: str, reading: Reading) -> Reading:
    """A session's figure comes with a response, so it was true when it changed, or else at the session's last call."""
    keys = reading._asdict() | {"session": session}
    own = "session = :session AND minutes = :minutes"
    before = ledger.execute(f"SELECT percent, at FROM last_readings WHERE {own}", keys).fetchone()
    if before and before[1] > reading.at:
        return reading
    ledger.execute("INSERT OR REPLACE INTO last_readings VALUES (:session, :minutes, :percent, :at)", keys)
    if before and before[0] != reading.percent:
        return reading._replace(confirmed_at=reading.at)
    query = "SELECT at FROM calls WHERE session = :session AND at <= :at AND thread = '' ORDER BY at DESC LIMIT 1"
    last_call = ledger.execute(query, keys).fetchone()
    return reading._replace(confirmed_at=last_call[0]) if last_call else reading
