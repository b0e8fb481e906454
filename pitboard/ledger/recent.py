"""What a session has lately done, for hooks: the ledger's rows, and the parts of its logs that the ledger lacks."""

import os
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import NamedTuple

import orjson

from pitboard.ledger.context_usage import LONGEST_TAIL
from pitboard.ledger.database import Ledger, peek
from pitboard.parsers.base import Format
from pitboard.parsers.events import Call, Events, Reading, TimelineEvent, TimelineKind
from pitboard.parsers.lines import feed
from pitboard.usage.prices import Prices


class RecentUse(NamedTuple):
    calls: list[Call]  # the oldest first, subagents' too
    readings: list[Reading]  # the latest of each window
    limit_resets_at: float  # of the latest refusal by the plan's limit, or 0
    behind: int  # the most bytes of one log that the ledger has yet to read


def recent_use(
    ledger_path: str, session: str, path: str, log: Format, since: float, written_since: float, root: str
) -> RecentUse:
    """Calls and refusals from `since` on. A subagent's log that is older than `written_since` is not opened."""
    paths = [path, *(each for each in log.companions(path) if _written_at(each) >= written_since)]
    if ledger := peek(ledger_path):
        with closing(ledger), suppress(sqlite3.Error):
            ledger.execute("BEGIN")  # one view of rows and positions, whatever an ingest commits meanwhile
            stored = _stored(ledger, session, since, log.provider, root)
            return _summed(session, since, [(stored, 0), *(_tail(ledger, each, log) for each in paths)])
    return _summed(session, since, (_tail(None, each, log) for each in paths))


def _written_at(path: str) -> float:
    with suppress(OSError):
        return os.path.getmtime(path)
    return 0


def _stored(ledger: Ledger, session: str, since: float, provider: str, root: str) -> Events:
    events, own = Events(), "WHERE session = ? AND at >= ?"
    for row in ledger.execute(f"SELECT {', '.join(Call._fields)} FROM calls {own}", (session, since)):
        events.add_call(Call(*row))
    query = f"SELECT {', '.join(TimelineEvent._fields)} FROM marks {own} AND kind = 'limit'"
    events.timeline += [TimelineEvent(*row) for row in ledger.execute(query, (session, since))]
    query = """SELECT minutes, resets_at, percent, max(coalesce(confirmed_at, at)) FROM readings
               WHERE resets_at > ? AND agent = ? AND root = ? GROUP BY minutes"""
    events.readings += [Reading(*row) for row in ledger.execute(query, (since, provider, root))]
    return events


def _tail(ledger: Ledger | None, path: str, log: Format) -> tuple[Events, int]:
    row = ledger.execute("SELECT position, state FROM logs WHERE path = ?", (path,)).fetchone() if ledger else None
    position, state = (row[0], orjson.loads(row[1]).get("parser", {})) if row else (0, {})
    parser = log.parser(path, state)
    try:
        with open(path, "rb") as file:
            size = file.seek(0, 2)
            file.seek(max(position, size - LONGEST_TAIL))  # a line that this cuts is skipped as malformed
            feed(parser, file)
    except OSError:
        return Events(), 0
    return parser.finish(), size - position


def _summed(session: str, since: float, parts: Iterable[tuple[Events, int]]) -> RecentUse:
    whole, behind = Events(), 0
    for events, unread in parts:
        for call in events.calls.values():
            whole.add_call(call)
        whole.readings += (each._replace(at=each.confirmed_at or each.at) for each in events.readings)
        whole.timeline += (each for each in events.timeline if each.kind == TimelineKind.LIMIT and each.at >= since)
        behind = max(behind, unread)
    calls = (call for call in whole.calls.values() if call.session == session and call.at >= since)
    latest = {reading.minutes: reading for reading in sorted(whole.readings, key=lambda reading: reading.at)}
    refusal = max(whole.timeline, key=lambda event: event.at, default=None)
    return RecentUse(
        sorted(calls, key=lambda call: call.at), [*latest.values()], refusal.size if refusal else 0, behind
    )


def spent_without_plan(
    ledger_path: str, since: float, prices: Prices, has_plan: Callable[[str, str, str], bool]
) -> dict[str, float]:
    """Dollars by session. `has_plan` is asked about a provider, its home folder and a session."""
    spent: dict[str, float] = {}
    if ledger := peek(ledger_path):
        with closing(ledger), suppress(sqlite3.Error):
            query = f"SELECT {', '.join(Call._fields)} FROM calls WHERE session = ? AND at >= ?"
            active = ledger.execute("SELECT agent, root, id FROM sessions WHERE last_at >= ?", (since,)).fetchall()
            for provider, root, session in active:
                if not has_plan(provider, root, session):
                    calls = map(Call._make, ledger.execute(query, (session, since)))
                    spent[session] = sum(prices.cost(call).total for call in calls)
    return spent
