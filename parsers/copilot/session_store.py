"""The calls in `session-store.db`. In some versions it alone has their counts, and it keeps those that a rewind cuts.

Only its tables of calls and of sessions are read. The ledger pairs each row with the reply in the event log.
"""

from contextlib import suppress

from pitboard.parsers.base import Changes, Json, Malformed, UnknownFormat, moment, string
from pitboard.parsers.copilot.usage import EventTokens, credits_in_usd, thread_for
from pitboard.parsers.events import REPORTED, STORED, TELEMETRY_RANK, Call, Events, Session
from pitboard.parsers.sqlite_file import Database, columns, named_rows, opened

_TABLE = "assistant_usage_events"
_NEEDED = {"id", "session_id", "model", "input_tokens", "output_tokens", "created_at"}
_BATCH = 5000  # rows read before they are handed over


def is_store(path: str) -> bool:
    with suppress(OSError), opened(path) as database:
        return bool(columns(database, _TABLE))
    return False


def changes(path: str, state: Json) -> Changes:
    """Return the rows that were added since the last read. Older versions have the database without the table."""
    events = Events()
    with opened(path) as database:
        known = columns(database, _TABLE)
        if not known:
            return Changes(events)
        if _NEEDED - known:
            raise UnknownFormat
        if _row_key(database, state.get("row", 0)) != state.get("key"):
            state.clear()  # the table was made anew, or its latest rows were deleted
        query = f"SELECT rowid AS place, * FROM {_TABLE} WHERE rowid > ? ORDER BY rowid LIMIT ?"
        rows = named_rows(database, query, state.get("row", 0), _BATCH)
        for row in rows:
            try:
                events.add_call(_call_of(row))
            except Malformed:
                state["skipped"] = state.get("skipped", 0) + 1
        if rows:
            state.update(row=rows[-1]["place"], key=_key_of(rows[-1]))
        events.sessions += _sessions(database, {call.session for call in events.calls.values()})
    return Changes(events, state.get("skipped", 0), more=len(rows) == _BATCH)


def _key_of(row: Json) -> str:
    return f"{row['session_id']}:{row['created_at']}:{row['id']}"


def _row_key(database: Database, place: int) -> str | None:
    return next(map(_key_of, named_rows(database, f"SELECT * FROM {_TABLE} WHERE rowid = ?", place)), None)


def _call_of(row: Json) -> Call:
    session, at, tokens = string(row["session_id"]), moment(row["created_at"], 0), EventTokens.of_row(row)
    if not session or not at:
        raise Malformed("a call without a session or a time")
    subagent = string(row.get("agent_id") or row.get("parent_tool_call_id"))
    return Call(
        id=STORED + _key_of(row),
        session=session,
        thread=thread_for(row.get("initiator"), subagent),
        at=at,
        rank=TELEMETRY_RANK,
        model=string(row["model"]),
        **tokens._asdict(),
        write_1h=0,
        context=tokens.context,
        stop=REPORTED if tokens.context else "end_turn",
        effort=string(row.get("reasoning_effort")),
        request_id=STORED + _key_of(row),
        stated_usd=credits_in_usd(row.get("total_nano_aiu")),
    )


def _sessions(database: Database, wanted: set[str]) -> list[Session]:
    """Give the sessions their folders, in case their event logs are gone. A title goes with its event log."""
    if "id" not in columns(database, "sessions"):
        return []
    rows = (row for key in wanted for row in named_rows(database, "SELECT * FROM sessions WHERE id = ?", key))
    return [Session(row["id"], cwd=string(row.get("cwd")) or None) for row in rows]
