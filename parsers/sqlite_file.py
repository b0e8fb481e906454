"""Opening a tool's SQLite database so that the tool never notices."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote

from pitboard.parsers.base import Json
from pitboard.parsers.mutable_logs import WAL

Database = sqlite3.Connection
_LOCK_WAIT = 0.2  # seconds
_PRIMARY_CODE = 0xFF  # the bits of an extended error code that give its kind
_FAULTS = {
    sqlite3.SQLITE_BUSY: "another program has it locked. It is tried again",
    sqlite3.SQLITE_CORRUPT: "it is damaged. Restore it from a backup, or move it aside",
    sqlite3.SQLITE_NOTADB: "it is not a database. Restore it from a backup, or move it aside",
}


@contextmanager
def opened(path: str) -> Iterator[Database]:
    """Open it read-only, with no transaction that outlasts a statement. Faults are OSErrors, as for any log."""
    before = os.stat(path).st_mtime_ns
    if not os.access(path, os.R_OK):  # SQLite would only say that it is unable to open it.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    # With no writer there, even a read-only connection would make a journal, and leave it behind.
    at_rest = not any(os.path.exists(path + suffix) for suffix in (WAL, "-journal"))
    address = f"file:{quote(path)}?mode=ro"
    if at_rest:
        address += "&immutable=1"
    try:
        with closing(sqlite3.connect(address, timeout=_LOCK_WAIT, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            yield database
    except sqlite3.Error as error:
        fault = _FAULTS.get(getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE, str(error))
    else:
        fault = ""
    if at_rest and os.stat(path).st_mtime_ns != before:
        fault = "it changed while it was read. It is tried again"
    if fault:
        raise OSError(0, fault)


def columns(database: Database, table: str) -> set[str]:
    """Return the names of a table's columns, or none if there is no such table."""
    return {name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", (table,))}


def named_rows(database: Database, query: str, *values: Any) -> list[Json]:
    """Return rows by their columns' names, for tables that gain columns from version to version."""
    found = database.execute(query, values)
    names = [column[0] for column in found.description]
    return [dict(zip(names, row, strict=True)) for row in found]
