"""Calls added up by session, quarter of an hour and all that a price depends on.

A report on the whole history reads these, and not every call. They hold no dollars and no local time, so a new price
or time zone applies to them too. A session's sums count only while its revision is the one that they were made at.
"""

import time
from collections.abc import Sequence
from typing import Any

from pitboard.ledger.database import Ledger, check_pages, transaction
from pitboard.parsers.events import REPORTED, Call
from pitboard.support.periods import SLICE_SECONDS
from pitboard.usage.prices import Prices
from pitboard.usage.spend import Spend

UNCOUNTED = f"(counts AND NOT context AND stop != '{REPORTED}')"  # `Call.is_uncounted`, for a row of calls
_SHARED = ("model", "fast", "us_only", "is_local")  # by all the calls of a group
_LARGEST = ("at", "context")
_ADDED = ("input", "output", "cache_read", "cache_write", "write_1h", "searches", "stated_usd")
_OF_A_CALL = (*_SHARED, *_LARGEST, *_ADDED)
_TALLIES = {
    "calls": "counts",
    "entries": "1",
    "unfinished": "stop = '' AND counts",
    "uncounted": UNCOUNTED,
    "tool_count": "tool_count",
}
_FIGURES = [*_SHARED, *(f"max({name})" for name in _LARGEST), *(f"sum({name})" for name in _ADDED)]
# These select what `spend_of` takes.
OF_CALLS = ", ".join([*_FIGURES, *(f"sum({expression})" for expression in _TALLIES.values())])
OF_SUMS = ", ".join([*_FIGURES, *(f"sum({name})" for name in _TALLIES)])
_SLICE = f"CAST(at / {SLICE_SECONDS} AS INTEGER)"
_SETTLED_SECONDS = 600  # a session that is still at work would outdate its sums at once
_SESSIONS_A_COMMIT = 100


def priced_alike(prices: Prices) -> str:
    """Return what to group by, so that a group's sums cost what its calls do. Prices change at midnight in UTC."""
    tier = " + ".join(f"(context > {threshold})" for threshold in prices.thresholds)
    flags = "fast * 8 + us_only * 4 + is_local * 2 + (stated_usd > 0)"
    return f"model, (CAST(at / 86400 AS INTEGER) * 64 + {tier}) * 16 + {flags}"


def spend_of(figures: Sequence[Any], prices: Prices, with_tools: bool) -> Spend:
    """Return what a group of calls used and cost."""
    as_one_call = Call("", "", "", rank=0, **dict(zip(_OF_A_CALL, figures, strict=False)))
    calls, entries, unfinished, uncounted, tool_count = figures[len(_OF_A_CALL) :]
    spend = Spend.of(as_one_call, prices, entries)
    spend.model_calls, spend.unfinished_calls, spend.uncounted_calls = calls, unfinished, uncounted
    spend.tool_calls = tool_count if with_tools else 0
    return spend


def _stamp(prices: Prices) -> str:
    return f"revision || ' {' '.join(map(str, prices.thresholds))}'"


def is_summed(prices: Prices) -> str:
    """Return the condition that a row of sessions meets while its sums count."""
    return f"summed IS {_stamp(prices)}"


def update(ledger: Ledger, prices: Prices, backwards: bool = False) -> None:
    """Add up the sessions whose sums are outdated. Two processes share the work if one goes `backwards`."""
    outdated = f"""SELECT id, {_stamp(prices)} FROM sessions WHERE NOT {is_summed(prices)} AND last_at < ?
                   ORDER BY rowid {"DESC" if backwards else ""} LIMIT {_SESSIONS_A_COMMIT}"""
    columns = ("session", *_OF_A_CALL, *_TALLIES)
    add_calls = f"INSERT INTO sums ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    add_tools = "INSERT INTO sums (session, at, model, tool_count) VALUES (?, ?, ?, ?)"
    of_calls = f"SELECT session, {OF_CALLS} FROM calls WHERE session = ? GROUP BY {_SLICE}, {priced_alike(prices)}"
    of_tools = f"SELECT session, max(at), model, count(*) FROM tools WHERE session = ? GROUP BY {_SLICE}, model"
    settled = time.time() - _SETTLED_SECONDS
    # A stamp is read before its calls, so sums that a writer overtakes are merely outdated.
    done: set[tuple[str, str]] = set()
    while sessions := ledger.execute(outdated, (settled,)).fetchall():
        if done.issuperset(sessions):  # A damaged index can hide a row from the update, and this would never end.
            check_pages(ledger)
            return
        done.update(sessions)
        calls = [row for session, _ in sessions for row in ledger.execute(of_calls, (session,))]
        tools = [row for session, _ in sessions for row in ledger.execute(of_tools, (session,))]
        with transaction(ledger):
            ledger.executemany("DELETE FROM sums WHERE session = ?", [(session,) for session, _ in sessions])
            ledger.executemany(add_calls, calls)
            ledger.executemany(add_tools, tools)
            for session, stamp in sessions:
                ledger.execute("UPDATE sessions SET summed = ? WHERE id = ?", (stamp, session))
