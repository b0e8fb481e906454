"""The few facts that `status --line` needs, without the imports that other queries bring."""

from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.parsers.events import Reading, TimelineKind


class RecentSession(NamedTuple):
    id: str
    root: str = ""
    last_at: float = 0
    activity: str | None = None
    ending: TimelineKind | None = None
    subagent_at: float = 0  # when one that has not finished last wrote


def ending(ledger: Ledger, session: str) -> TimelineKind | None:
    """Return the interrupt or the limit that came after the main thread's last call, if one did."""
    main = "session = :session AND thread = ''"
    row = ledger.execute(
        f"""SELECT kind FROM marks WHERE {main} AND kind IN ('interrupt', 'limit')
            AND at >= ifnull((SELECT at FROM calls WHERE {main} ORDER BY at DESC LIMIT 1), 0) ORDER BY at DESC""",
        {"session": session},
    ).fetchone()
    return row and TimelineKind(row[0])


def recent_sessions(ledger: Ledger, since: float) -> list[RecentSession]:
    rows = ledger.execute("SELECT id, root, last_at, activity FROM sessions WHERE last_at >= ?", (since,)).fetchall()
    query = "SELECT session, max(last_at) FROM subagents WHERE NOT ifnull(finished, 0) AND last_at >= ? GROUP BY 1"
    at_work = dict(ledger.execute(query, (since,)))
    return [
        RecentSession(session, root, last_at, activity, ending(ledger, session), at_work.get(session, 0))
        for session, root, last_at, activity in rows
    ]


def latest_readings(ledger: Ledger, resets_after: float) -> list[tuple[str, str, Reading]]:
    """Return the readings of recent windows, each with its provider and that provider's home folder."""
    query = f"SELECT agent, root, {', '.join(Reading._fields)} FROM readings WHERE resets_at > ?"
    return [(provider, root, Reading(*reading)) for provider, root, *reading in ledger.execute(query, (resets_after,))]
