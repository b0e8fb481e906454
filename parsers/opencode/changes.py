"""Finding the messages that are new or have changed, without reading the whole database.

No index orders rows by the time of their last change. So this looks at new rows, at replies that were unfinished last
time, at the latest rows, and at the sessions that were touched since.
"""

import time
from collections import defaultdict
from collections.abc import Iterator

import orjson

from pitboard.parsers.base import UNKNOWN_FORMAT, Changes, Json, string
from pitboard.parsers.events import Activity, Events, Session
from pitboard.parsers.mutable_logs import part_of
from pitboard.parsers.opencode.counting import SessionCounter
from pitboard.parsers.opencode.database import has_unknown_sessions, holder_of, opened
from pitboard.parsers.opencode.files import Files, id_of, is_session_file
from pitboard.parsers.opencode.store import Message, seconds
from pitboard.parsers.opencode.tables import Tables

_BATCH = 2000  # messages read before the rows are handed over
_LATEST_ROWS = 200
_MOST_OPEN = 50
_MOST_WATCHED = 50  # sessions that are checked for deletion at every read
_MOST_MALFORMED = 1000
_OVERLAP = 2000  # milliseconds: a row's time is taken before it is committed
_AMONG = "IN (SELECT value FROM json_each(?))"


def changes(path: str, state: Json) -> Changes:
    return _in_files(path) if is_session_file(path) else _in_database(path, state)


def _in_files(path: str) -> Changes:
    """Read the whole session, each time."""
    events, store, session = Events(), Files(path), id_of(path)
    counter = SessionCounter(store, path, session, events)
    for message in store.messages(session):
        counter.add(message, store.parts(message))
    counter.finish()
    return Changes(events, len(counter.malformed))


def _in_database(path: str, state: Json) -> Changes:
    events, more = Events(), False
    with opened(path) as layouts:
        for tables in layouts:
            own_state = state.setdefault(tables.message_table, {})
            by_session, more = _changed_messages(tables, own_state)
            for session, changed in by_session.items():
                counter = SessionCounter(tables, part_of(path, session), session, events)
                for message in changed.values():
                    counter.add(message, tables.parts(message))
                for message, its_parts in tables.undone(session, own_state.setdefault("undos", {})):
                    counter.add(message, its_parts)
                if holder_of(layouts, session) in (tables, None):
                    counter.finish()
                state["malformed"] = sorted({*state.get("malformed", ()), *counter.malformed})[:_MOST_MALFORMED]
            if more:
                break
        _close_deleted(layouts, state, events)
        notice = f"some of its sessions are not counted: {UNKNOWN_FORMAT}" if has_unknown_sessions(layouts) else ""
    return Changes(events, len(state.get("malformed", ())), more, notice)


def _close_deleted(layouts: list[Tables], state: Json, events: Events) -> None:
    """End the recent sessions that the user has deleted, since a deletion leaves no row to find."""
    last_active: dict[str, float] = state.get("watched", {})
    last_active |= {session.id: session.last_at or 0 for session in events.sessions}
    state["watched"] = {}
    for session in sorted(last_active, key=lambda session: -last_active[session])[:_MOST_WATCHED]:
        if any(tables.session(session) for tables in layouts):
            state["watched"][session] = last_active[session]
        else:
            events.sessions.append(Session(session, activity=Activity.CLOSED))


def _changed_messages(tables: Tables, state: Json) -> tuple[dict[str, dict[str, Message]], bool]:
    """Return them by session and id, and whether there are more."""
    # These are taken first, so that whatever is written during this read is found by the next.
    newest = tables.last_row(tables.message_table)
    mark = min(_latest_change(tables, newest), time.time() * 1000)
    with_new_parts = tables.with_new_parts(state)
    state.setdefault("since", mark)
    start = min(state.get("row", 0), newest)
    found = tables.select("rowid > ? ORDER BY rowid LIMIT ?", start, _BATCH)
    more, touched = len(found) == _BATCH, []
    if more:
        query = f"SELECT rowid FROM {tables.message_table} WHERE id = ?"
        (newest,) = tables.database.execute(query, (found[-1].id,)).fetchone() or (start + _BATCH,)
    else:
        touched = _touched_sessions(tables, state["since"] - _OVERLAP)
        found += _amended(tables, state, touched, start)
        state.update(since=mark, open=[])
    by_session: dict[str, dict[str, Message]] = defaultdict(dict, {session: {} for session in touched})
    for message in (*with_new_parts, *found):
        by_session[message.session][message.id] = message
    still_open = {key for changed in by_session.values() for key, message in changed.items() if message.is_open}
    state.update(row=newest, open=sorted({*state.get("open", ()), *still_open})[-_MOST_OPEN:])
    return by_session, more


def _latest_change(tables: Tables, newest: int) -> float:
    query = f"SELECT max(time_updated) FROM {tables.message_table} WHERE rowid > ?"
    return seconds(tables.database.execute(query, (newest - _LATEST_ROWS,)).fetchone()[0]) * 1000


def _touched_sessions(tables: Tables, since: float) -> list[str]:
    # Where two layouts share a table of sessions, each has messages for only some of them.
    query = f"""SELECT id FROM {tables.session_table} owner WHERE time_updated >= ?
                AND EXISTS (SELECT 1 FROM {tables.message_table} WHERE session_id = owner.id)"""
    return [string(key) for (key,) in tables.database.execute(query, (since,))]


def _amended(tables: Tables, state: Json, touched: list[str], start: int) -> Iterator[Message]:
    since = state["since"] - _OVERLAP
    yield from tables.select(f"id {_AMONG}", orjson.dumps(state.get("open", [])).decode())
    # An undo frees the highest row numbers, and the next messages take them.
    yield from tables.select("rowid > ? AND time_updated >= ?", start - _LATEST_ROWS, since)
    yield from tables.select(f"session_id {_AMONG} AND time_updated >= ?", orjson.dumps(touched).decode(), since)
