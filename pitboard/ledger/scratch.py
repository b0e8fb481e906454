"""A ledger in memory that knows every session, for a command that may write nothing to the disk."""

import os
import sqlite3
from contextlib import closing, suppress
from urllib.parse import quote

from pitboard.ledger.database import IN_MEMORY, Ledger
from pitboard.ledger.intake import ingest, spool_intake
from pitboard.ledger.lifecycle.opening import open_ledger
from pitboard.ledger.logs.sources import Source
from pitboard.support.home import Home

_COPIED = ("sessions", "rotations", "forgotten", "logs")


def known_sessions(home: Home, sources: list[Source]) -> Ledger:
    """Return a ledger with the sessions and rotations so far. It lacks most of their calls."""
    ledger = open_ledger(IN_MEMORY)
    spool_intake.read_spool(ledger, home)  # first, since an ingest may move a note to the ledger at any moment
    with suppress(sqlite3.Error), closing(_open_untouched(home.ledger)) as stored:
        for table in _COPIED:
            rows = stored.execute(f"SELECT * FROM {table}")
            columns = [column for column, *_ in rows.description]
            places = ", ".join("?" * len(columns))
            ledger.executemany(f"INSERT OR REPLACE INTO {table} ({', '.join(columns)}) VALUES ({places})", rows)
    ingest.run(ledger, [job for job in ingest.sweep(ledger, sources) if not job.can_wait])
    return ledger


def _open_untouched(path: str) -> Ledger:
    """Open the ledger without the side files that even a reader would otherwise make or change."""
    has_wal = os.path.exists(path + "-wal") and os.path.getsize(path + "-wal")
    return sqlite3.connect(f"file:{quote(path)}?mode=ro&{'readonly_shm' if has_wal else 'immutable'}=1", uri=True)
