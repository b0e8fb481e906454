"""A session's current usage, from the ledger and, for hooks, from the part of its log that the ledger has not read."""

import sqlite3
from contextlib import closing, suppress
from typing import Any

import orjson

from pitboard.ledger.database import Ledger, peek
from pitboard.parsers.base import Format
from pitboard.parsers.events import Call, Tool
from pitboard.parsers.lines import feed
from pitboard.support.config import RotationSettings
from pitboard.usage.budgets import RECENT_CALLS, ContextUsage
from pitboard.usage.cache_lifetime import lifetime_of_write
from pitboard.usage.payback import restart_size

LONGEST_TAIL = 1 << 20  # a hook reads no more than this, however long the session
_MAIN = "session = :session AND thread = ''"


def _restart(ledger: Ledger | None, session: str, start_context: int | None, assume: RotationSettings) -> int:
    """The first call after the latest rotation measures it, handoff included, however large."""
    query = "SELECT old, at FROM rotations WHERE new = ? ORDER BY at DESC LIMIT 1"
    if ledger and (rotation := ledger.execute(query, (session,)).fetchone()):
        measured = start_context
        if rotation[0] == session:
            query = f"SELECT context FROM calls WHERE {_MAIN} AND counts AND at > :at ORDER BY at LIMIT 1"
            (measured,) = ledger.execute(query, {"session": session, "at": rotation[1]}).fetchone() or (None,)
        if measured:
            return measured + assume.reread_tokens
    return restart_size(start_context, assume)


def context_usage(ledger: Ledger, session: str, assume: RotationSettings) -> ContextUsage:
    query = "SELECT epoch, start_context, cache_ttl, agent FROM sessions WHERE id = ?"
    epoch, start_context, reported_ttl, provider = ledger.execute(query, (session,)).fetchone() or (0, None, None, "")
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
    if not last:
        return ContextUsage(restart, calls, tools, int(output), cache_ttl=reported_ttl, provider=provider)
    context, model, effort, at, last_epoch, fast, us_only, is_local = last
    query = f"SELECT context FROM calls WHERE {_MAIN} AND counts AND context ORDER BY at DESC LIMIT :most"
    recent = ledger.execute(query, keys | {"most": min(calls, RECENT_CALLS)}).fetchall()
    written = one("SELECT write_1h " + latest.format("cache_write"))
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
        recent_contexts=tuple(size for (size,) in reversed(recent)),
    )


def live_usage(
    ledger_path: str, session: str, path: str, log: Format, assume: RotationSettings
) -> tuple[ContextUsage | None, int]:
    """The usage as of the log's last line, and how many bytes the ledger is behind. None if that is too many."""
    if ledger := peek(ledger_path):
        with closing(ledger), suppress(sqlite3.Error):
            return _with_tail(ledger, session, path, log, assume)
    return _with_tail(None, session, path, log, assume)


def _with_tail(
    ledger: Ledger | None, session: str, path: str, log: Format, assume: RotationSettings
) -> tuple[ContextUsage | None, int]:
    position, state, known = 0, {}, ContextUsage(restart_size(None, assume))
    if ledger:
        ledger.execute("BEGIN")  # one view of rows and position, whatever an ingest commits meanwhile
        known = context_usage(ledger, session, assume)
        if row := ledger.execute("SELECT position, state FROM logs WHERE path = ?", (path,)).fetchone():
            position, state = row[0], orjson.loads(row[1]).get("parser", {})
    epoch = state.get("epoch", 0)
    parser = log.parser(path, state)
    try:
        with open(path, "rb") as file:
            behind = file.seek(0, 2) - position
            if behind > LONGEST_TAIL:
                return None, behind
            file.seek(position)
            feed(parser, file)
    except FileNotFoundError:
        return known, 0
    events = parser.finish()

    def is_new(call: Call) -> bool:
        return not (ledger and ledger.execute("SELECT 1 FROM calls WHERE id = ?", (call.id,)).fetchone())

    def is_new_tool(tool: Tool) -> bool:
        query = """SELECT 1 FROM tools WHERE id = :id
                   UNION ALL SELECT 1 FROM calls WHERE id = :call AND instr(tools, '[' || json_quote(:id))"""
        return not (ledger and ledger.execute(query, {"id": tool.id, "call": tool.call}).fetchone())

    now = next((news for news in events.sessions if news.id == session and news.path), None)
    if now and (now.epoch or 0) > epoch:
        epoch, known = now.epoch, ContextUsage(known.restart, model=known.model, cache_ttl=known.cache_ttl)
    if now and now.start_context:
        known = known._replace(restart=_restart(ledger, session, now.start_context, assume))
    own = (call for call in events.calls.values() if call.session == session and not call.thread)
    calls = [call for call in own if call.epoch == epoch]
    ids = {call.id for call in calls}
    events.unpack(ids)
    tools = sum(tool.call in ids and is_new_tool(tool) for tool in events.tools.values())
    known = known._replace(provider=log.provider)
    return known.after(filter(is_new, calls), tools), behind
