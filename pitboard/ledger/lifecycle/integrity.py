"""What `pitboard doctor` tries on the ledger."""

from contextlib import closing

from pitboard.ledger.database import check_pages
from pitboard.ledger.lifecycle.opening import explained, open_ledger
from pitboard.ledger.read import queries


def check(path: str) -> tuple[int, queries.Health]:
    """Return its number of calls and its health. Raises PitboardError unless it is sound and takes a write."""
    with explained(path), closing(open_ledger(path)) as ledger:
        check_pages(ledger)
        (calls,) = ledger.execute("SELECT count(*) FROM calls WHERE counts").fetchone()
        health = queries.health(ledger)
        ledger.execute("PRAGMA busy_timeout = 3000")
        ledger.execute("BEGIN IMMEDIATE")
        ledger.execute("CREATE TABLE trial (nothing_kept)")  # rolled back by closing
    return calls, health
