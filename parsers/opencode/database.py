"""Which layouts an OpenCode database has. Its tables of credentials and accounts are not read."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pitboard.parsers import sqlite_file
from pitboard.parsers.base import UnknownFormat
from pitboard.parsers.opencode.second_tables import SecondTables
from pitboard.parsers.opencode.tables import FirstTables, Tables
from pitboard.parsers.sqlite_file import Database, columns

_SESSION = {"id", "parent_id", "directory", "title", "time_created", "time_updated"}
_MESSAGE = {"id", "session_id", "time_created", "time_updated", "data"}
_FIRST = {"session": _SESSION, "message": _MESSAGE, "part": {"id", "message_id", "time_created", "data"}}
_SECOND_MESSAGE = _MESSAGE | {"type", "seq"}


@contextmanager
def opened(path: str) -> Iterator[list[Tables]]:
    """Give the layouts that it has, the oldest first. An upgrade leaves the older tables in place. Raises OSError."""
    with sqlite_file.opened(path) as database:
        layouts: list[Tables] = [FirstTables(database, "session")] if _has(database, _FIRST) else []
        # The previews of OpenCode 2 kept their sessions in the older table.
        sessions = "session_v2" if columns(database, "session_v2") else "session"
        if _has(database, {sessions: _SESSION, "session_message": _SECOND_MESSAGE}):
            layouts.append(SecondTables(database, sessions))
        if not layouts and database.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise UnknownFormat
        yield layouts


def _has(database: Database, tables: dict[str, set[str]]) -> bool:
    return all(needed <= columns(database, table) for table, needed in tables.items())


def has_unknown_sessions(layouts: list[Tables]) -> bool:
    """Tell whether OpenCode 2 has sessions beside the older ones, in tables of a shape that is not known."""
    only_first = [tables for tables in layouts if isinstance(tables, FirstTables) and len(layouts) == 1]
    return any(columns(tables.database, "session_v2") and tables.last_row("session_v2") for tables in only_first)


def holder_of(layouts: list[Tables], session: str) -> Tables | None:
    """Return the layout in which a session went on last. The user may go back to an older OpenCode."""
    holders = [tables for tables in layouts if tables.session(session)]
    if len(holders) < 2:
        return next(iter(holders), None)
    older, newer = holders
    old_end, new_end = older.latest(session), newer.latest(session)
    if not new_end or newer.is_counted_elsewhere(new_end):
        return older
    return older if old_end and old_end.created > new_end.created else newer


def is_database(path: str) -> bool:
    with suppress(OSError), opened(path) as layouts:
        return bool(layouts)
    return False
