"""Taking from a damaged ledger what neither its backup nor the logs can supply."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from pitboard.ledger.database import Ledger, connect
from pitboard.ledger.store import writing
from pitboard.ledger.store.copies import NO_LOG
from pitboard.parsers.events import Call, Events, Session
from pitboard.parsers.mutable_logs import file_and_part
from pitboard.providers.registry import DEFAULT

Row = dict[str, Any]

_WITHOUT_LOGS = ("forgotten", "rotations", "readings", "tags", "happenings")
_LARGEST_SKIP = 1 << 32  # rows


def salvage(damaged_path: str, ledger: Ledger) -> None:
    """Add to the ledger the rows that can still be read and are in no log. The caller holds the transaction."""
    with closing(connect(damaged_path)) as damaged:
        damaged.row_factory = sqlite3.Row
        for table in _WITHOUT_LOGS:
            for row in _until_damage(damaged, f"SELECT * FROM {table}"):
                places = ", ".join(f":{column}" for column in row)
                ledger.execute(f"INSERT OR IGNORE INTO {table} ({', '.join(row)}) VALUES ({places})", row)
        sessions = {session["id"]: session for session in _around_damage(damaged, "sessions")}
        calls = _calls_missing_from(ledger, damaged)
    for session in sessions.values():
        _add_session(ledger, session, calls.pop(session["id"], []))
    for unreadable, its_calls in calls.items():
        _add_session(ledger, _known_of_session(ledger, unreadable), its_calls)


def _calls_missing_from(ledger: Ledger, damaged: Ledger) -> dict[str, list[Row]]:
    by_session = defaultdict(list)
    for call in _around_damage(damaged, "calls"):
        is_sound = call["counts"] and call["id"] and call["session"]
        if is_sound and not ledger.execute("SELECT 1 FROM calls WHERE id = ?", (call["id"],)).fetchone():
            by_session[call["session"]].append(call)
    return by_session


def _known_of_session(ledger: Ledger, session: str) -> Row:
    """Return what the backup knows of a session, or else the least that its calls need to be counted."""
    names = ("id", "path", "agent", "root", "format", "text_is")
    found = ledger.execute(f"SELECT {', '.join(names)} FROM sessions WHERE id = ?", (session,)).fetchone()
    return dict(zip(names, found or (session, None, DEFAULT.name, "", None, "logged"), strict=True))


def _add_session(ledger: Ledger, session: Row, calls: list[Row]) -> None:
    has_log = session["path"] and os.path.exists(file_and_part(session["path"])[0])
    events = Events()
    for call in calls:
        if not has_log or call.get("log") == NO_LOG:
            events.add_call(Call(**{name: call[name] for name in Call._fields if name in call}))
    events.sessions.append(Session(**{name: session[name] for name in Session._fields if name in session}))
    writing.write(ledger, writing.as_rows(events, session["agent"], session["root"], session["format"]))
    if session.get("text_is", "kept") == "kept":
        ledger.execute("UPDATE sessions SET text_is = 'kept' WHERE id = ?", (session["id"],))


def _until_damage(damaged: Ledger, query: str) -> Iterator[Row]:
    """Yield the query's rows, up to the first that cannot be read."""
    with suppress(sqlite3.Error):
        yield from map(dict, damaged.execute(query))


def _around_damage(damaged: Ledger, table: str) -> Iterator[Row]:
    """Yield a table's rows, and skip further ahead each time that the next one cannot be read."""
    # A cursor reads one row ahead and would lose the last before the damage, so each row has its own query.
    query = f"SELECT rowid AS place, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
    place = 0
    skip = 1.0
    while skip < _LARGEST_SKIP:
        try:
            row = damaged.execute(query, (place,)).fetchone()
        except sqlite3.Error:
            place += int(skip)
            skip *= 1.02
            continue
        if row is None:
            return
        place = max(row["place"], place + 1)
        skip = 1.0
        yield dict(row)
