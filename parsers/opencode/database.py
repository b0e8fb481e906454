"""Opening OpenCode's database so that OpenCode never notices. Its `credential` and `account` tables are not read."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from pitboard.parsers.base import Json, Malformed, UnknownFormat, load, number, string
from pitboard.parsers.in_place import WAL, file_and_part

Database = sqlite3.Connection
_NEEDED = {
    "session": {"id", "parent_id", "directory", "title", "time_created", "time_updated"},
    "message": {"id", "session_id", "time_created", "time_updated", "data"},
    "part": {"id", "message_id", "time_created", "data"},
}
_DEEPEST = 32  # subagents of subagents
_PATIENCE = 0.2  # seconds


@contextmanager
def opened(path: str) -> Iterator[Database]:
    """Read-only, with no transaction that outlasts a statement. Faults are OSErrors, as for any other log."""
    before = os.stat(path).st_mtime_ns
    # With no writer there, even a read-only connection would make a journal, and leave it behind.
    at_rest = not any(os.path.exists(path + suffix) for suffix in (WAL, "-journal"))
    address = f"file:{quote(path)}?mode=ro{'&immutable=1' if at_rest else ''}"
    try:
        with closing(sqlite3.connect(address, timeout=_PATIENCE, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            if any(needed - columns(database, table) for table, needed in _NEEDED.items()):
                raise UnknownFormat
            yield database
    except sqlite3.Error as error:
        raise OSError(0, str(error)) from None
    if at_rest and os.stat(path).st_mtime_ns != before:
        raise OSError(0, "it changed while it was read")


def columns(database: Database, table: str) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", (table,))}


def is_database(path: str) -> bool:
    with suppress(OSError), opened(file_and_part(path)[0]):
        return True
    return False


def parsed(data: Any) -> Json:
    """Empty if it is no JSON object."""
    with suppress(Malformed):
        return load(data if type(data) is bytes else string(data).encode())
    return {}


def seconds(milliseconds: Any) -> float:
    return milliseconds / 1000 if type(milliseconds) in (int, float) and 0 < milliseconds < 4e12 else 0.0


def session_row(database: Database, session: str) -> Json:
    found = database.execute("SELECT * FROM session WHERE id = ?", (session,))
    return dict(zip((column[0] for column in found.description), found.fetchone() or (), strict=False))


def root_of(database: Database, session: str) -> str:
    for _ in range(_DEEPEST):
        row = database.execute("SELECT parent_id FROM session WHERE id = ?", (session,)).fetchone()
        if not (row and string(row[0])):
            break
        session = row[0]
    return session


class Message(NamedTuple):
    """One prompt or one model response."""

    id: str
    session: str
    created: float
    updated: float
    data: Json

    @property
    def is_reply(self) -> bool:
        return self.data.get("role") == "assistant"

    @property
    def is_summary(self) -> bool:
        return self.data.get("summary") is True

    @property
    def is_open(self) -> bool:
        times = self.data.get("time")
        return self.is_reply and not (type(times) is dict and times.get("completed"))


class MessagePart(NamedTuple):
    id: str
    created: float
    data: Json


def messages(database: Database, where: str, *values: Any) -> list[Message]:
    query = f"SELECT id, session_id, time_created, time_updated, data FROM message WHERE {where}"
    return [
        Message(string(key), string(session), seconds(created), seconds(updated), parsed(data))
        for key, session, created, updated, data in database.execute(query, values)
    ]


def parts(database: Database, message: str) -> list[MessagePart]:
    rows = database.execute("SELECT id, time_created, data FROM part WHERE message_id = ? ORDER BY id", (message,))
    return [MessagePart(string(key), seconds(created), parsed(data)) for key, created, data in rows]


def last_row(database: Database, table: str) -> int:
    return int(number(database.execute(f"SELECT max(rowid) FROM {table}").fetchone()[0]) or 0)
