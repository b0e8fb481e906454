"""Connections to the ledger, their transactions, and SQLite's errors in words."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from weakref import WeakSet

from pitboard.ledger.schema import APPLICATION_ID, VERSION
from pitboard.support.errors import PitboardError
from pitboard.system import SYSTEM

Ledger = sqlite3.Connection
IN_MEMORY = ":memory:"
DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
PATIENCE = 30.0
_SILENT_WAIT = 2.0


class LedgerReplaced(PitboardError):
    """The ledger has been restored. Whoever had it open must open it again, and may then repeat their work."""

    def __init__(self) -> None:
        super().__init__("The ledger has just been restored from its backup. Try again.")


class _OpenFile(sqlite3.Connection):
    path = ""
    inode = 0


_OPEN_FILES: "WeakSet[_OpenFile]" = WeakSet()


def connect(path: str) -> Ledger:
    ledger = sqlite3.connect(path, timeout=PATIENCE, isolation_level=None, check_same_thread=False, factory=_OpenFile)
    if path != IN_MEMORY:
        ledger.path, ledger.inode = path, os.stat(path).st_ino
        _OPEN_FILES.add(ledger)
    return ledger


def close_connections_to(path: str) -> None:
    """Close every connection that this process has to a file."""
    for ledger in list(_OPEN_FILES):
        if ledger.path == path:
            ledger.close()


def is_missing_or_empty(path: str) -> bool:
    """Return whether there is no ledger. A new one is put in place whole, so an empty file is a loss."""
    return not os.path.exists(path) or os.path.getsize(path) <= 1  # SQLite takes one byte for an empty database.


def is_replaced(ledger: Ledger) -> bool:
    """Return whether the file that this connection has open is no longer the ledger."""
    if not isinstance(ledger, _OpenFile) or not ledger.path:
        return False
    try:
        return os.stat(ledger.path).st_ino != ledger.inode or is_missing_or_empty(ledger.path)
    except FileNotFoundError:
        return True


def _read_only(path: str) -> Ledger:
    quoted = path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    return sqlite3.connect(f"file:{quoted}?mode=ro", timeout=0.05, isolation_level=None, uri=True)


def peek(path: str) -> Ledger | None:
    """Open the ledger for a hook: read-only and without waiting. Return None in place of any error."""
    if not os.path.exists(path):
        return None
    try:
        ledger = _read_only(path)
        return ledger if format_of(ledger, path) == VERSION else None
    except (sqlite3.Error, PitboardError):
        return None


def path_of(ledger: Ledger) -> str:
    """Return the ledger's path, which is empty for a ledger in memory."""
    return str(ledger.execute("PRAGMA database_list").fetchone()[2])


def had_format_1(ledger: Ledger) -> bool:
    return bool(ledger.execute("SELECT 1 FROM earlier_formats WHERE format = 1").fetchone())


def is_from_newer_release(path: str) -> bool:
    """Tell, without waiting, whether a newer Pitboard has migrated the ledger."""
    with suppress(sqlite3.Error), closing(_read_only(path)) as ledger:
        return bool(ledger.execute("PRAGMA user_version").fetchone()[0] > VERSION)
    return False


@contextmanager
def transaction(ledger: Ledger) -> Iterator[None]:
    """Ctrl+Z takes effect after it, so that a suspended command keeps no other from writing."""
    if is_replaced(ledger):
        raise LedgerReplaced
    _begin(ledger)
    with SYSTEM.without_suspending():
        try:
            if ledger.execute("PRAGMA user_version").fetchone()[0] > VERSION:  # migrated since we opened it
                format_of(ledger, path_of(ledger))
            yield
            ledger.execute("COMMIT")
        finally:
            if ledger.in_transaction:
                ledger.execute("ROLLBACK")


def is_being_written(ledger: Ledger) -> bool:
    """Tell whether another connection is writing."""
    with SYSTEM.without_suspending():
        if _try_to_begin(ledger):
            return True
        ledger.execute("ROLLBACK")
    return False


def _try_to_begin(ledger: Ledger) -> sqlite3.OperationalError | None:
    """Begin a transaction without waiting. Return the refusal if the lock is taken."""
    ledger.execute("PRAGMA busy_timeout = 0")
    try:
        ledger.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return error
    finally:
        ledger.execute(f"PRAGMA busy_timeout = {PATIENCE * 1000:.0f}")
    return None


def _begin(ledger: Ledger) -> None:
    """Wait for the lock and begin a transaction.

    SQLite's own wait is silent, and sleeps for up to a tenth of a second after the lock is free.
    """
    began, told = time.monotonic(), False
    while refusal := _try_to_begin(ledger):
        if (waited := time.monotonic() - began) > PATIENCE:
            raise refusal
        if waited > _SILENT_WAIT and not told:
            from pitboard.support.lock_holders import tell

            tell(f"waiting for the ledger, which is held by {_writer(path_of(ledger))}.")
            told = True
        time.sleep(0.003 if waited < 1 else 0.05)


def _writer(path: str) -> str:
    from pitboard.support.lock_holders import holders, in_words

    return in_words(holders(path + "-shm") or holders(path))


@contextmanager
def all_or_nothing(ledger: Ledger) -> Iterator[None]:
    """Enclose a part of a transaction that is undone alone if it raises."""
    ledger.execute("SAVEPOINT part")
    try:
        yield
    except Exception:
        if ledger.in_transaction:
            ledger.execute("ROLLBACK TO part")
        raise
    finally:
        if ledger.in_transaction:
            ledger.execute("RELEASE part")


@contextmanager
def errors_in_words(path: str) -> Iterator[None]:
    """Turn SQLite's errors into ones that say what to do."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(DAMAGE):
            fault, cure = "is damaged, and could not be restored", "Move it aside, and Pitboard tries again."
        elif name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            fault = "cannot be written: the disk is full or failing"
            cure = "Free some space; nothing is lost meanwhile."
        elif name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
            fault, cure = "is read-only or cannot be opened", "Make it and its folder writable, or set PITBOARD_HOME."
        elif name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            fault, cure = f"is locked by {_writer(path)}", "Try again when that has let go."
        else:
            raise
        raise PitboardError(f"The ledger {path} {fault} (SQLite: {error}).", cure) from None


def format_of(ledger: Ledger, path: str) -> int:
    version, application, tables = ledger.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if version > VERSION:
        raise PitboardError(
            f"The ledger {path} is from a newer Pitboard (format {version}; this one reads up to {VERSION}), "
            "and was left as it is.",
            "Upgrade Pitboard.",
        )
    if tables and application != APPLICATION_ID:
        raise PitboardError(f"{path} is not a Pitboard ledger, and was left as it is.", "Move it aside.")
    return int(version)


def check_pages(database: sqlite3.Connection) -> None:
    """Read every page, and raise SQLite's error for damage if one is not sound."""
    (result,) = database.execute("PRAGMA quick_check(1)").fetchone()
    # Faults in pages come first. SQLite 3.40 goes on to report NULLs in the wrong columns of a table without rowids.
    if result != "ok" and not result.startswith("NULL value"):
        error = sqlite3.DatabaseError(result)
        error.sqlite_errorname = "SQLITE_CORRUPT"
        raise error
