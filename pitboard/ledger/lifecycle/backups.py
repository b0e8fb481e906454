"""Copies of the ledger, made by SQLite itself. There are two at most: the latest, and one from before a migration."""

import os
import sqlite3
import time
from contextlib import closing, suppress

from pitboard.ledger.database import check_pages
from pitboard.support.files import locked, remove
from pitboard.system import SYSTEM

FOLDER = "backups"
_LATEST, _BEFORE_MIGRATION = "ledger-latest.sqlite", "ledger-before-migration.sqlite"
_RENEWED_SECONDS = 86_400
_RENEWED_AT_GROWTH = 1.25  # so that the backup of a nearly empty ledger does not stand for a whole first scan
_PATIENCE = 600


def folder_of(ledger_path: str) -> str:
    return os.path.join(os.path.dirname(ledger_path), FOLDER)


def latest(ledger_path: str) -> str:
    return os.path.join(folder_of(ledger_path), _LATEST)


def before_migration(ledger_path: str) -> str:
    return os.path.join(folder_of(ledger_path), _BEFORE_MIGRATION)


def every(ledger_path: str) -> list[str]:
    """Return the backups that exist, the newest first."""
    found = filter(os.path.exists, (latest(ledger_path), before_migration(ledger_path)))
    return sorted(found, key=os.path.getmtime, reverse=True)


def is_due(ledger: sqlite3.Connection, ledger_path: str) -> bool:
    (calls,) = ledger.execute("SELECT ifnull(max(rowid), 0) FROM calls").fetchone()
    try:
        if abs(time.time() - os.path.getmtime(latest(ledger_path))) > _RENEWED_SECONDS:
            return True
        with closing(sqlite3.connect(latest(ledger_path))) as backup:
            (saved,) = backup.execute("SELECT ifnull(max(rowid), 0) FROM calls").fetchone()
    except (OSError, sqlite3.Error):
        return True
    return bool(calls > saved * _RENEWED_AT_GROWTH)


def make(ledger_path: str, backup_path: str) -> None:
    """Copy the ledger. The copy replaces the backup only once it is whole and sound, so damage never spreads to it."""
    os.makedirs(folder_of(ledger_path), 0o700, exist_ok=True)
    with locked(os.path.join(folder_of(ledger_path), ".lock"), _PATIENCE):
        copy(ledger_path, backup_path)


def copy(source_path: str, target_path: str) -> None:
    """Copy a database without its free pages. Raises SQLite's error for damage if it is not sound."""
    unfinished = target_path + ".unfinished"
    remove(unfinished)
    os.close(os.open(unfinished, os.O_WRONLY | os.O_CREAT, 0o600))
    try:
        with closing(sqlite3.connect(source_path, timeout=_PATIENCE)) as source:
            source.execute("VACUUM INTO ?", (unfinished,))
        with closing(sqlite3.connect(unfinished)) as made:
            check_pages(made)
        with open(unfinished, "r+b") as file:  # Windows flushes only a file that is open for writing.
            os.fsync(file.fileno())
        SYSTEM.replace(unfinished, target_path)
    finally:
        with suppress(OSError):
            os.unlink(unfinished)
