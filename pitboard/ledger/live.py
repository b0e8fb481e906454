"""What a session has used so far: the ledger's rows, and the part of its log that the ledger has not yet read."""

import os
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import Any, NamedTuple

import orjson

from pitboard.ledger.database import Ledger, peek
from pitboard.ledger.tail import LONGEST_TAIL, Tail, read_tail
from pitboard.parsers.base import Format, Json
from pitboard.parsers.events import UNDO_CAUSE, Call, Events, Reading, TimelineEvent, TimelineKind, Tool
from pitboard.support.config import RotationSettings
from pitboard.usage.budgets import RECENT_CALLS, ContextUsage
from pitboard.usage.cache_lifetime import lifetime_of_write
from pitboard.usage.payback import restart_size
from pitboard.usage.prices import Prices

_MAIN = "session = :session AND thread = ''"
# A session that an undo began goes on from this call, which belongs to the session that made it.
_LAST_CALL_BEFORE_UNDONE = f"""
    SELECT calls.id FROM rotations AS undo
    JOIN rotations AS undone ON undone.handoff = undo.handoff AND undone.cause != undo.cause
    JOIN calls ON calls.session = undone.old AND calls.at <= undone.at
    WHERE undo.new = :session AND undo.cause = '{UNDO_CAUSE}' AND thread = '' AND counts AND context
    ORDER BY calls.at DESC LIMIT 1"""


def _restart(ledger: Ledger | None, session: str, start_context: int | None, assume: RotationSettings) -> int:
    """Return the size of a fresh context.

    The first call after the latest rotation measures it, handoff included, however large.
    """
    query = "SELECT old, at FROM rotations WHERE new = ? AND cause != ? ORDER BY at DESC LIMIT 1"
    if ledger and (rotation := ledger.execute(query, (session, UNDO_CAUSE)).fetchone()):
        measured = start_context
        if rotation[0] == session:
            query = f"SELECT context FROM calls WHERE {_MAIN} AND counts AND at > :at ORDER BY at LIMIT 1"
            (measured,) = ledger.execute(query, {"session": session, "at": rotation[1]}).fetchone() or (None,)
        if measured:
            return measured + assume.reread_tokens
    return restart_size(start_context, assume)


def context_usage(ledger: Ledger, session: str, assume: RotationSettings) -> ContextUsage:
    query = "SELECT epoch, start_context, cache_ttl, agent, window FROM sessions WHERE id = ?"
    row = ledger.execute(query, (session,)).fetchone() or (0, None, None, "", None)
    epoch, start_context, reported_ttl, provider, window = row
    restart = _restart(ledger, session, start_context, assume)
    keys = {"session": session, "epoch": epoch or 0, "restart": restart}

    def one(query: str) -> Any:
        return ledger.execute(query, keys).fetchone()

    since_compaction = "epoch != 0 AND epoch >= :epoch" if epoch else "true"  # as its index spells it
    calls, output, cache_read, carried, first, packed = one(
        f"""SELECT count(*), total(output), total(cache_read), total(max(0, cache_read - :restart)), min(at),
            total(tool_count) FROM calls WHERE {_MAIN} AND {since_compaction} AND counts"""
    )
    keys["first"] = first
    (tools,) = one(f"SELECT count(*) + {packed:.0f} FROM tools WHERE {_MAIN} AND at >= :first")
    latest = f"FROM calls WHERE {_MAIN} AND counts AND {{}} ORDER BY at DESC, rowid DESC LIMIT 1"
    columns = "SELECT context, model, effort, at, epoch, fast, us_only, is_local"
    # The log's order decides, where a change of the clock has dated its last call before an earlier one.
    last = one(f"{columns} FROM calls WHERE id = (SELECT last_call FROM sessions WHERE id = :session)")
    last = last or one(f"{columns} {latest.format('context')}")
    last = last or one(f"{columns} FROM calls WHERE id = ({_LAST_CALL_BEFORE_UNDONE})")
    if not last:
        return ContextUsage(
            restart, calls, tools, int(output), cache_ttl=reported_ttl, provider=provider, window=window
        )
    context, model, effort, at, last_epoch, fast, us_only, is_local = last
    query = f"SELECT context FROM calls WHERE {_MAIN} AND counts AND context ORDER BY at DESC LIMIT :most"
    recent = ledger.execute(query, keys | {"most": min(calls, RECENT_CALLS)}).fetchall()
    written = one("SELECT write_1h " + latest.format("cache_write"))
    written = written or one(f"SELECT write_1h FROM calls WHERE id = ({_LAST_CALL_BEFORE_UNDONE}) AND cache_write")
    return ContextUsage(
        restart=restart,
        calls=calls,
        tool_calls=tools,
        output=int(output),
        cache_read=int(cache_read),
        carried=int(carried),
        context=context if last_epoch >= keys["epoch"] else None,  # a compaction has replaced that context
        model=model,
        effort=effort,
        last_call_at=at,
        first_call_at=first,
        cache_ttl=lifetime_of_write(provider, written[0] > 0) if written else reported_ttl,
        provider=provider,
        fast=fast,
        us_only=us_only,
        is_local=is_local,
        window=window,
        recent_contexts=tuple(size for (size,) in reversed(recent)),
    )


def live_usage(
    ledger_path: str, session: str, path: str, log: Format, assume: RotationSettings
) -> tuple[ContextUsage | None, int]:
    """Return the usage as of the log's last line, and how many bytes the ledger is behind.

    The usage is None if that is too many.
    """
    if ledger := peek(ledger_path):
        with closing(ledger), suppress(sqlite3.Error):
            return _with_tail(ledger, session, path, log, assume)
    return _with_tail(None, session, path, log, assume)


def _with_tail(
    ledger: Ledger | None, session: str, path: str, log: Format, assume: RotationSettings
) -> tuple[ContextUsage | None, int]:
    known = ContextUsage(restart_size(None, assume))
    if ledger:
        ledger.execute("BEGIN")  # one view of rows and position, whatever an ingest commits meanwhile
        known = context_usage(ledger, session, assume)
    position, state = _read_up_to(ledger, path)
    epoch = state.get("epoch", 0)
    events, behind = read_tail(log, path, position, state)
    if behind > LONGEST_TAIL:
        return None, behind

    def is_new(call: Call) -> bool:
        return not (ledger and ledger.execute("SELECT 1 FROM calls WHERE id = ?", (call.id,)).fetchone())

    def is_new_tool(tool: Tool) -> bool:
        query = """SELECT 1 FROM tools WHERE id = :id
                   UNION ALL SELECT 1 FROM calls WHERE id = :call AND instr(tools, '[' || json_quote(:id))"""
        return not (ledger and ledger.execute(query, {"id": tool.id, "call": tool.call}).fetchone())

    now = next((news for news in events.sessions if news.id == session and news.path), None)
    if now and (now.epoch or 0) > epoch:
        epoch = now.epoch
        known = ContextUsage(known.restart, model=known.model, cache_ttl=known.cache_ttl, window=known.window)
    if now and now.start_context:
        known = known._replace(restart=_restart(ledger, session, now.start_context, assume))
    own = (call for call in events.calls.values() if call.session == session and not call.thread)
    calls = [call for call in own if call.epoch == epoch]
    ids = {call.id for call in calls}
    events.unpack(ids)
    tools = sum(tool.call in ids and is_new_tool(tool) for tool in events.tools.values())
    known = known._replace(provider=log.provider)
    return known.after(filter(is_new, calls), tools), behind


class RecentUse(NamedTuple):
    calls: list[Call]  # the oldest first, subagents' too
    readings: list[Reading]  # the latest of each window
    limit_resets_at: float  # of the latest refusal by the plan's limit, or 0
    behind: int  # the most bytes of one log that the ledger has yet to read


def recent_use(
    ledger_path: str, session: str, path: str, log: Format, since: float, written_since: float, root: str
) -> RecentUse:
    """Return the calls and refusals from `since` on.

    A subagent's log that is older than `written_since` is not opened.
    """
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


def _read_up_to(ledger: Ledger | None, path: str) -> tuple[int, Json]:
    """Return how far the ledger has read a log, and its parser's state there."""
    if ledger:
        for position, state in ledger.execute("SELECT position, state FROM logs WHERE path = ?", (path,)):
            return position, orjson.loads(state).get("parser", {})
    return 0, {}


def _tail(ledger: Ledger | None, path: str, log: Format) -> Tail:
    return read_tail(log, path, *_read_up_to(ledger, path))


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
    """Return the dollars that each session without a plan has spent.

    `has_plan` is asked about a provider, its home folder and a session.
    """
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
