"""Tool calls that lie in the row of the call that made them, which saves a first scan half of its rows.

A tool call is either packed or a row of `tools`, and the view `all_tools` has both. A call's tools stay packed while
every log that holds the call gives the same ones. Otherwise they become rows, which merge one by one.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from pitboard.ledger import copies
from pitboard.ledger.copies import Row
from pitboard.ledger.database import Ledger
from pitboard.ledger.merging import CALLS, TOOLS
from pitboard.parsers.events import Call, Events, unpacked

_FIRST = CALLS.columns.index("tool_count")
NONE = (0, "")  # as tool_count and tools


def call_rows(events: Events, horizon: float, log: int) -> list[Row]:
    packed, dumps, bare = events.packed_tools.get, orjson.dumps, (*NONE, horizon, log)
    return [
        call + ((len(tools), dumps(tools).decode(), horizon, log) if (tools := packed(key)) else bare)
        for key, call in events.calls.items()
    ]


def reconcile(ledger: Ledger, rows: Sequence[Row], events: Events) -> list[Row]:
    """For calls that are stored already. Unpacks their tools, and the stored ones, wherever the two differ."""
    if not rows:
        return []
    query = "SELECT id, tools FROM calls WHERE id IN (SELECT value FROM json_each(?))"
    stored: dict[str, str] = dict(ledger.execute(query, (copies.listed(row[0] for row in rows),)))
    with_rows = {tool.call for tool in events.tools.values()}
    fitted = []
    for row in rows:
        key, ours, theirs = row[0], row[_FIRST + 1], stored[row[0]]
        if key in with_rows or (ours and ours != theirs and _ids(ours) != _ids(theirs)):
            if theirs:
                _unpack_stored(ledger, key)
            events.unpack([key])
            row = (*row[:_FIRST], *NONE, *row[_FIRST + 2 :])
        fitted.append(row)
    return fitted


def unpack_known(ledger: Ledger, events: Events) -> None:
    """Another parser may have given a tool's row to another call, so it must meet that row by its own id."""
    calls = {tool[0]: key for key, tools in events.packed_tools.items() for tool in tools}
    query = "SELECT id FROM tools WHERE id IN (SELECT value FROM json_each(?))"
    events.unpack([calls[tool] for (tool,) in ledger.execute(query, (copies.listed(calls),))])


def _ids(packed: str) -> list[str]:
    return [tool[0] for tool in orjson.loads(packed or "[]")]


def _unpack_stored(ledger: Ledger, call: str) -> None:
    """Each log's own, so that they can still be taken back."""
    query = f"SELECT {', '.join(CALLS.columns)} FROM {{}} WHERE id = ?"
    sightings: Iterable[Any] = ledger.execute(query.format("calls_copies"), (call,)).fetchall()
    for row in sightings or ledger.execute(query.format("calls"), (call,)).fetchall():
        tools = unpacked(Call(*row[:_FIRST]), orjson.loads(row[_FIRST + 1] or "[]"))
        copies.add(ledger, TOOLS, [tool + row[-2:] for tool in tools])
    for table in ("calls", "calls_copies"):
        ledger.execute(f"UPDATE {table} SET tool_count = 0, tools = '' WHERE id = ?", (call,))
