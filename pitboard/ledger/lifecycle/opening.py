"""Opening the ledger, without ever harming one that we do not understand."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from pitboard.ledger.database import (
    DAMAGE,
    IN_MEMORY,
    Ledger,
    LedgerReplaced,
    connect,
    errors_in_words,
    format_of,
    is_missing_or_empty,
)
from pitboard.ledger.schema import VERSION, missing_columns


def open_ledger(path: str) -> Ledger:
    """Open it for reading and writing. It is created, migrated or restored as needed."""
    try:
        return _open(path)
    except LedgerReplaced:
        return _open(path)


def _open(path: str) -> Ledger:
    with explained(path):
        if path != IN_MEMORY and is_missing_or_empty(path):
            _recover(path)
        ledger = connect(path)
        try:
            ledger.execute("PRAGMA secure_delete = ON")
            if format_of(ledger, path) < VERSION or any(missing_columns(ledger)):
                from pitboard.ledger.lifecycle.migration import migrate  # the monitor's first frame does without it

                migrate(ledger, path, backs_up=True)
            ledger.execute("PRAGMA synchronous = NORMAL")
            ledger.execute("PRAGMA temp_store = MEMORY")  # or a full temporary folder would pass for a full ledger
        except BaseException:
            ledger.close()
            raise
    return ledger


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Restore the ledger if SQLite finds it damaged, and turn its other errors into ones that say what to do."""
    with errors_in_words(path):
        try:
            yield
        except sqlite3.DatabaseError as error:
            if not getattr(error, "sqlite_errorname", "").startswith(DAMAGE) or path == IN_MEMORY:
                raise
            _recover(path)
            raise LedgerReplaced from None


def _recover(path: str) -> None:
    from pitboard.ledger.lifecycle.recovery import recover  # the monitor's first frame does without it

    recover(path)
