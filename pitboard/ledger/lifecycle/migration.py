"""Creating the ledger's tables, or bringing those of an earlier release up to date."""

import os
import sqlite3
import time
from collections.abc import Callable

from pitboard.ledger import schema
from pitboard.ledger.database import PATIENCE, Ledger, format_of, path_of, transaction
from pitboard.ledger.lifecycle import backups, stored_text
from pitboard.ledger.store import copies, reconcile_totals, telemetry
from pitboard.ledger.store.merging import CALLS
from pitboard.parsers.events import Call
from pitboard.support.home import Home


def migrate(ledger: Ledger, path: str, backs_up: bool) -> None:
    """Bring the ledger to the current format, and into the mode in which several processes can share it."""
    ledger.execute("PRAGMA page_size = 16384")  # for a new ledger: it halves what a first scan spends on commits
    _switch_to_wal(ledger)
    with transaction(ledger):
        found = format_of(ledger, path)  # asked again: another process may have been first
        if backs_up and 0 < found < schema.VERSION:
            backups.make(path, backups.before_migration(path))
        for script in schema.SCRIPTS[found:]:
            for statement in script.split(";\n"):
                ledger.execute(statement)
        for statement in schema.missing_columns(ledger):
            ledger.execute(statement)
        for format, step in _STEPS:
            if found == format:
                step(ledger)
        ledger.execute("DROP TABLE IF EXISTS waiting_telemetry")
        ledger.execute(f"PRAGMA user_version = {schema.VERSION}")
        ledger.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")


def _switch_to_wal(ledger: Ledger) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:  # SQLite does not wait for this lock itself
        try:
            ledger.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _note_rows_without_logs(ledger: Ledger) -> None:
    ledger.execute("INSERT OR IGNORE INTO earlier_formats VALUES (1)")


def _take_up_waiting_telemetry(ledger: Ledger) -> None:
    """Add the calls that a monitor of format 1 received after its ledger had moved on to format 2."""
    cursor = ledger.execute("SELECT * FROM waiting_telemetry")
    names = [name for name, *_ in cursor.description]
    rows = [Call._field_defaults | dict(zip(names, row, strict=True)) for row in cursor]
    calls = [Call(**{name: row[name] for name in Call._fields}) for row in rows]
    copies.add(ledger, CALLS, [[row[column] for column in CALLS.columns] for row in rows])
    sessions = {call.session for call in calls}
    telemetry.match(ledger, calls, sessions)
    reconcile_totals.settle(ledger, sessions)


def _mask_stored_titles(ledger: Ledger) -> None:
    stored_text.mask_by_todays_patterns(ledger, Home(os.path.dirname(path_of(ledger))))


# What SQL alone cannot do, by the format that a ledger comes from. Each runs once the tables are up to date.
_STEPS: tuple[tuple[int, Callable[[Ledger], None]], ...] = (
    (1, _note_rows_without_logs),
    (1, _mask_stored_titles),
    (2, _take_up_waiting_telemetry),
    (2, _mask_stored_titles),
)
