"""What `pitboard doctor` tries on the ledger."""

from contextlib import closing

from pitboard.ledger import backups, queries
from pitboard.ledger.opening import explained, open_ledger


def check(path: str) -> tuple[int, queries.Health]:
    """Return its number of calls and its health. Raises PitboardError unless it is sound and takes a write."""
    with explained(path), closing(open_ledger(path)) as ledger:
        backups.check(ledger)
        (calls,) = ledger.execute("SELECT count(*) FROM calls WHERE counts").fetchone()
        health = queries.health(ledger)
        ledger.execute("PRAGMA busy_timeout = 3000")
        ledger.execute("BEGIN IMMEDIATE")
        ledger.execute("CREATE TABLE trial (nothing_kept)")  # rolled back by closing
    return calls, health
