"""Queries for what was recorded as it happened."""

from pitboard.ledger.database import Ledger
from pitboard.ledger.happenings import Happening, Kind

_SELECT = f"SELECT {', '.join(Happening._fields)} FROM happenings"


def setting_changes(ledger: Ledger, since: float = 0) -> list[Happening]:
    """Return the changes of settings since a time, the latest first."""
    query = f"{_SELECT} WHERE session = '' AND at >= ? AND kind = ? ORDER BY at DESC"
    return [Happening(*row) for row in ledger.execute(query, (since, Kind.SETTING_CHANGED))]
