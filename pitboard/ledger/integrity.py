"""What `pitboard doctor` tries on the ledger."""

import sqlite3
from contextlib import closing

from pitboard.ledger import queries
from pitboard.ledger.database import explained, open_ledger
from pitboard.support.errors import PitboardError
from pitboard.support.text import one_line


def check(path: str) -> tuple[int, queries.Health]:
    """Its number of calls and its health. Raises PitboardError unless it is sound and takes a write."""
    try:
        with explained(path), closing(open_ledger(path)) as ledger:
            if (result := ledger.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(result)
            (calls,) = ledger.execute("SELECT count(*) FROM calls WHERE counts").fetchone()
            health = queries.health(ledger)
            ledger.execute("PRAGMA busy_timeout = 3000")
            ledger.execute("BEGIN IMMEDIATE")
            ledger.execute("CREATE TABLE trial (nothing_kept)")  # rolled back by closing
    except sqlite3.Error as error:
        cure = "Move it aside; a new one is built from the transcripts."
        raise PitboardError(f"{path} is damaged: {one_line(str(error))}. {cure}") from None
    return calls, health
