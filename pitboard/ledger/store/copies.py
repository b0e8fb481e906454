"""Rows that several logs may hold, such as a call that a fork repeats, and the tool calls packed into them.

The table has the merged row. Beside it, `<table>_copies` keeps what each log said, for those rows alone that more than
one log gave. So one log's part can be taken back, and the row comes out as if that log had never been read.

A tool call is either packed or a row of `tools`, and the view `all_tools` has both. A call's tools stay packed while
every log that holds the call gives the same ones. Otherwise they become rows, which merge one by one.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import orjson

from pitboard.ledger.database import Ledger
from pitboard.ledger.store.merging import CALLS, TOOLS, Table
from pitboard.parsers.events import NO_TOOLS, Call, Events, packed_ids, unpacked

Row = Sequence[Any]
UNKNOWN_LOG, NO_LOG = 0, -1  # format 1 did not note the log; telemetry and hooks have none
_AMONG = "IN (SELECT value FROM json_each(:ids))"
_FIRST = CALLS.columns.index("tool_count")


def listed(ids: Iterable[str]) -> str:
    return orjson.dumps(list(ids)).decode()


class Overlap(NamedTuple):
    """What rows that were added have in common with those of other logs."""

    ids: Collection[str] = ()
    sessions: Collection[str] = ()  # that had one of the rows, and may have lost it


def _insert(ledger: Ledger, how: str, table: Table, rows: Sequence[Row], ending: str = "") -> int:
    """Many rows to a statement take a third less time. There are few sizes, so that the statements stay prepared."""
    done = changed = 0
    for size in (32, 8, 2, 1):
        statement = f"INSERT {how} {table.into_many(size)} {ending}" if len(rows) - done >= size else ""
        while len(rows) - done >= size:
            changed += ledger.execute(statement, list(chain.from_iterable(rows[done : done + size]))).rowcount
            done += size
    return changed


def add(ledger: Ledger, table: Table, rows: Sequence[Row]) -> Overlap:
    """Add or merge rows. A row starts with its id and its session, and ends with its log."""
    return merge(ledger, table, add_new(ledger, table, rows))


def add_new(ledger: Ledger, table: Table, rows: Sequence[Row]) -> Sequence[Row]:
    """Add the rows whose ids are new, and return the others, which are for `merge`."""
    added = _insert(ledger, "OR IGNORE", table, rows)
    if added == len(rows):
        return ()
    if not added or len({row[0] for row in rows}) < len(rows):
        return rows
    latest = {key for (key,) in ledger.execute(f"SELECT id FROM {table.name} ORDER BY rowid DESC LIMIT ?", (added,))}
    return [row for row in rows if row[0] not in latest]


def merge(ledger: Ledger, table: Table, rows: Sequence[Row]) -> Overlap:
    """Merge rows whose ids are stored already."""
    if not rows:
        return Overlap()
    name, given = table.name, {row[0]: row for row in rows}
    stored = ledger.execute(
        f"""SELECT id, session, log, EXISTS (SELECT 1 FROM {name}_copies copy WHERE copy.id = {name}.id)
            FROM {name} WHERE id {_AMONG}""",
        {"ids": listed(given)},
    ).fetchall()
    newly_shared = {key for key, _, log, has_copies in stored if log != given[key][-1] and not has_copies}
    shared = newly_shared | {key for key, *_, has_copies in stored if has_copies}
    if shared:
        ledger.execute(
            f"INSERT INTO {name}_copies SELECT * FROM {name} WHERE id {_AMONG}", {"ids": listed(newly_shared)}
        )
        copies = table._replace(name=f"{name}_copies", key="id, log")
        _insert(ledger, "", copies, [row for row in rows if row[0] in shared], copies.on_conflict)
    _insert(ledger, "", table, rows, table.on_conflict)
    return Overlap(shared, {session for key, session, *_ in stored if session != given[key][1]})


def take_back(ledger: Ledger, table: Table, where: str, parameters: dict[str, Any]) -> set[str]:
    """Remove what a log said, as far as `where` picks it. Gives the sessions whose rows may have changed."""
    name = table.name
    removed = ledger.execute(f"SELECT id, session FROM {name}_copies WHERE {where}", parameters).fetchall()
    sessions = {
        session for (session,) in ledger.execute(f"SELECT DISTINCT session FROM {name} WHERE {where}", parameters)
    }
    shared = {"ids": listed(key for key, _ in removed)}
    ledger.execute(f"DELETE FROM {name} WHERE {where}", parameters)
    if removed:
        ledger.execute(f"DELETE FROM {name}_copies WHERE {where}", parameters)
        ledger.execute(f"DELETE FROM {name} WHERE id {_AMONG}", shared)
        query = f"SELECT {', '.join(table.columns)} FROM {name}_copies WHERE id {_AMONG} ORDER BY rowid"
        others = ledger.execute(query, shared).fetchall()
        ledger.executemany(table.merge, others)
        sessions.update(row[1] for row in (*removed, *others))
    return sessions


def call_rows(events: Events, horizon: float, log: int) -> list[Row]:
    packed, origin = events.packed_tools, (horizon, log)
    return [call + (packed.get(key, NO_TOOLS) + origin) for key, call in events.calls.items()]


def reconcile_packed_tools(ledger: Ledger, rows: Sequence[Row], events: Events) -> list[Row]:
    """Return the rows of calls that are stored already, having unpacked their tools and the stored ones wherever the
    two differ.
    """
    if not rows:
        return []
    query = "SELECT id, tools FROM calls WHERE id IN (SELECT value FROM json_each(?))"
    stored: dict[str, str] = dict(ledger.execute(query, (listed(row[0] for row in rows),)))
    with_rows = {tool.call for tool in events.tools.values()}
    fitted = []
    for row in rows:
        key, ours, theirs = row[0], row[_FIRST + 1], stored[row[0]]
        if key in with_rows or (ours and ours != theirs and packed_ids(ours) != packed_ids(theirs)):
            if theirs:
                _unpack_stored(ledger, key)
            events.unpack([key])
            row = (*row[:_FIRST], *NO_TOOLS, *row[_FIRST + 2 :])
        fitted.append(row)
    return fitted


def unpack_known_tools(ledger: Ledger, events: Events) -> None:
    """Another parser may have given a tool's row to another call, so it must meet that row by its own id."""
    calls = {tool: key for key, (_, tools) in events.packed_tools.items() for tool in packed_ids(tools)}
    query = "SELECT id FROM tools WHERE id IN (SELECT value FROM json_each(?))"
    events.unpack([calls[tool] for (tool,) in ledger.execute(query, (listed(calls),))])


def _unpack_stored(ledger: Ledger, call: str) -> None:
    """Unpack a stored call's tools as each log gave them, so that they can still be taken back."""
    query = f"SELECT {', '.join(CALLS.columns)} FROM {{}} WHERE id = ?"
    sightings: Iterable[Any] = ledger.execute(query.format("calls_copies"), (call,)).fetchall()
    for row in sightings or ledger.execute(query.format("calls"), (call,)).fetchall():
        tools = unpacked(Call(*row[:_FIRST]), row[_FIRST + 1])
        add(ledger, TOOLS, [tool + row[-2:] for tool in tools])
    for table in ("calls", "calls_copies"):
        ledger.execute(f"UPDATE {table} SET tool_count = 0, tools = '' WHERE id = ?", (call,))
