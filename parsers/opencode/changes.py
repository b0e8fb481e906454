"""Finding the messages that are new or have changed, without reading the whole database.

No index orders rows by the time of their last change. So this looks at new rows, at replies that were unfinished last
time, at the latest rows, and at the sessions that were touched since.
"""

import time
from collections import defaultdict
from collections.abc import Iterator

import orjson

from pitboard.parsers.base import Changes, Json, mapping, string
from pitboard.parsers.events import Events
from pitboard.parsers.opencode.counting import SessionCounter
from pitboard.parsers.opencode.database import (
    Database,
    Message,
    MessagePart,
    columns,
    last_row,
    messages,
    opened,
    parsed,
    parts,
    seconds,
)

_BATCH = 2000  # messages read before the rows are handed over
_LATEST_ROWS = 200
_MOST_OPEN = 50
_OVERLAP = 2000  # milliseconds: a row's time is taken before it is committed
_AMONG = "IN (SELECT value FROM json_each(?))"
_NEWER_TABLES = "some of its sessions are in the format of OpenCode 2, which this Pitboard does not know"


def changes(path: str, state: Json) -> Changes:
    with opened(path) as database:
        # Taken first, so that whatever is written during this read is found by the next.
        newest, last_part = last_row(database, "message"), last_row(database, "part")
        mark = min(_latest_change(database, newest), time.time() * 1000)
        state.setdefault("since", mark)
        state.setdefault("part", last_part)
        start = min(state.get("message", 0), newest)
        found = messages(database, "rowid > ? ORDER BY rowid LIMIT ?", start, _BATCH)
        more = len(found) == _BATCH
        if more:
            (newest,) = database.execute("SELECT rowid FROM message WHERE id = ?", (found[-1].id,)).fetchone() or (0,)
        touched = [] if more else _touched_sessions(database, state["since"] - _OVERLAP)
        by_session: dict[str, dict[str, Message]] = defaultdict(dict, {session: {} for session in touched})
        for message in found if more else [*found, *_changed(database, state, touched, start)]:
            by_session[message.session][message.id] = message
        events = Events()
        for session, changed in by_session.items():
            counter = SessionCounter(database, path, session, events)
            for message in changed.values():
                counter.add(message, parts(database, message.id))
            for message, its_parts in _undone(database, session, state.setdefault("undos", {})):
                counter.add(message, its_parts)
            counter.finish()
            state["malformed"] = sorted({*state.get("malformed", ()), *counter.malformed})[:1000]
        still_open = {key: each.is_open for changed in by_session.values() for key, each in changed.items()}
        waiting = [*(state.get("open", ()) if more else ()), *filter(still_open.get, still_open)]
        state.update(message=newest, open=sorted(waiting)[-_MOST_OPEN:])
        if not more:
            state.update(since=mark, part=last_part)
        is_newer = columns(database, "session_v2") and last_row(database, "session_v2")
    return Changes(events, len(state.get("malformed", ())), more, _NEWER_TABLES if is_newer else "")


def _latest_change(database: Database, newest: int) -> float:
    query = "SELECT max(time_updated) FROM message WHERE rowid > ?"
    return seconds(database.execute(query, (newest - _LATEST_ROWS,)).fetchone()[0]) * 1000


def _touched_sessions(database: Database, since: float) -> list[str]:
    return [string(key) for (key,) in database.execute("SELECT id FROM session WHERE time_updated >= ?", (since,))]


def _changed(database: Database, state: Json, touched: list[str], start: int) -> Iterator[Message]:
    since = state["since"] - _OVERLAP
    yield from messages(database, f"id {_AMONG}", orjson.dumps(state.get("open", [])).decode())
    yield from messages(database, "id IN (SELECT message_id FROM part WHERE rowid > ?)", state["part"])
    # An undo frees the highest row numbers, and the next messages take them.
    yield from messages(database, "rowid > ? AND time_updated >= ?", start - _LATEST_ROWS, since)
    yield from messages(database, f"session_id {_AMONG} AND time_updated >= ?", orjson.dumps(touched).decode(), since)


def _undone(database: Database, session: str, counted: dict[str, int]) -> Iterator[tuple[Message, list[MessagePart]]]:
    """An undo deletes messages that were paid for. Newer versions keep a history of changes, which still has them.

    `counted` has how many each session had lost when it was last read, since that history is long.
    """
    if {"aggregate_id", "type", "seq", "data"} - columns(database, "event"):
        return
    query = "SELECT data FROM event WHERE aggregate_id = ? AND type = ? ORDER BY seq"

    def events(kind: str) -> Iterator[Json]:
        return (parsed(data) for (data,) in database.execute(query, (session, kind)))

    removed = {string(event.get("messageID")) for event in events("message.removed.1")} - {""}
    if len(removed) == counted.get(session, 0):
        return
    counted[session] = len(removed)
    last: dict[str, Json] = {}
    their_parts: dict[str, dict[str, MessagePart]] = defaultdict(dict)
    for event in events("message.updated.1"):
        if (key := string(mapping(event.get("info")).get("id"))) in removed:
            last[key] = event["info"]
    for event in events("message.part.updated.1"):
        part = mapping(event.get("part"))
        if (key := string(part.get("messageID"))) in removed:
            their_parts[key][string(part.get("id"))] = MessagePart(
                string(part.get("id")), seconds(event.get("time")), part
            )
    for key, data in last.items():
        created = seconds(mapping(data.get("time")).get("created"))
        yield Message(key, session, created, created, data), list(their_parts[key].values())
