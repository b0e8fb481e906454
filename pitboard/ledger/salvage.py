"""Reading from a damaged ledger what no log can give again, as far as its pages allow."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from pitboard.ledger import writing
from pitboard.ledger.copies import NO_LOG
from pitboard.ledger.database import Ledger, connect
from pitboard.parsers.events import Call, Events, Session
from pitboard.parsers.in_place import file_and_part

_WITHOUT_LOGS = ("forgotten", "rotations", "readings", "tags")


def salvage(damaged_path: str, ledger: Ledger) -> None:
    """Add those rows to the ledger. The caller holds the transaction."""
    with closing(connect(damaged_path)) as damaged:
        damaged.row_factory = sqlite3.Row
        for table in _WITHOUT_LOGS:
            for row in _readable(damaged, f"SELECT * FROM {table}"):
                places = ", ".join(f":{column}" for column in row)
                ledger.execute(f"INSERT OR IGNORE INTO {table} ({', '.join(row)}) VALUES ({places})", row)
        for session in _readable(damaged, "SELECT * FROM sessions"):
            _salvage_session(damaged, session, ledger)


def _salvage_session(damaged: Ledger, session: dict[str, Any], ledger: Ledger) -> None:
    has_log = session["path"] and os.path.exists(file_and_part(session["path"])[0])
    events = Events()
    for call in _readable(damaged, "SELECT * FROM calls WHERE session = ? AND counts", session["id"]):
        is_known = ledger.execute("SELECT 1 FROM calls WHERE id = ?", (call["id"],)).fetchone()
        if not is_known and (not has_log or call.get("log") == NO_LOG):
            events.add_call(Call(**{name: call[name] for name in Call._fields if name in call}))
    events.sessions.append(Session(**{name: session[name] for name in Session._fields if name in session}))
    writing.write(ledger, writing.as_rows(events, session["agent"], session["root"], session["format"]))
    if session.get("text_is", "kept") == "kept":
        ledger.execute("UPDATE sessions SET text_is = 'kept' WHERE id = ?", (session["id"],))


def _readable(damaged: Ledger, query: str, *parameters: str) -> Iterator[dict[str, Any]]:
    """Yield the query's rows, up to the first that cannot be read."""
    with suppress(sqlite3.Error):
        yield from map(dict, damaged.execute(query, parameters))
