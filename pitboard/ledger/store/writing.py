"""Writing events, and replacing those of a log that was read again."""

from collections.abc import Collection, Iterable
from operator import attrgetter
from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.ledger.store import copies, reconcile_totals, telemetry
from pitboard.ledger.store.copies import NO_LOG, UNKNOWN_LOG
from pitboard.ledger.store.merging import (
    CALLS,
    MARKS,
    OTHER_READINGS,
    READINGS,
    SESSIONS,
    SUBAGENTS,
    TAGS,
    TOOLS,
    TOTALS,
)
from pitboard.parsers.events import (
    Call,
    Events,
    Reading,
    Session,
    Subagent,
    Tag,
    TimelineEvent,
    TimelineKind,
    Tool,
    Total,
    packed_ids,
)
from pitboard.support.masking import mask, masked_line

_SESSION, _AT = attrgetter("session"), attrgetter("at")
_STILL_HELD = "id IN (SELECT value FROM json_each(:own))"


class Rows(NamedTuple):
    """Events that are fit to be stored, with where they came from."""

    events: Events
    sessions: list[Session]
    provider: str
    root: str
    format: str | None
    horizon: float


def _title(text: str | None) -> str | None:
    return text and masked_line(text)


def _latest(tags: list[Tag]) -> Iterable[Tag]:
    return {(tag.session, tag.name): tag for tag in sorted(tags, key=lambda tag: (tag.at, tag.value))}.values()


def _spans(events: Events) -> list[Session]:
    """Return the span of time of each session's events.

    Queries find calls through their session, so a session's times must cover them.
    """
    owned: list[Call | Tool | TimelineEvent | Total] = [
        *events.calls.values(),
        *events.tools.values(),
        *events.timeline,
        *events.totals,
    ]
    sessions = set(map(_SESSION, owned))
    times: dict[str, list[float]] = {session: [] for session in sessions}
    if len(sessions) == 1:  # nearly always, and five times as quick
        times[sessions.pop()] = list(map(_AT, owned))
    else:
        for row in owned:
            times[row.session].append(row.at)
    return [Session(session, started=min(each), last_at=max(each)) for session, each in times.items()]


def as_rows(events: Events, provider: str, root: str, format: str | None = None, horizon: float = 0) -> Rows:
    spans, sessions = {span.id: span for span in _spans(events)}, []
    for news in events.sessions:
        span = spans.get(news.id, news)
        # The log that began first names the session's folder, so its news must say when it really began.
        started = news.started and min(news.started, span.started or news.started)
        sessions.append(news._replace(title=_title(news.title), started=started))
        if started and span.started and (news.last_at or 0) >= (span.last_at or 0):
            spans.pop(news.id, None)
    sessions += spans.values()
    named = {session.id for session in sessions}
    sessions += [Session(child.session) for child in events.subagents if child.session not in named]
    return Rows(events, [session for session in sessions if session.id], provider, root, format, horizon)


def write(ledger: Ledger, rows: Rows, log: int = NO_LOG) -> Collection[str]:
    """Store rows, and return the ids of the calls that other logs hold too. The caller holds the transaction."""
    events, origin, owner = rows.events, (rows.horizon, log), (rows.provider, rows.root)
    sessions = {session.id for session in rows.sessions}
    known = copies.add_new(ledger, CALLS, copies.call_rows(events, *origin))
    calls = copies.merge(ledger, CALLS, copies.reconcile_packed_tools(ledger, known, events))
    tools = copies.add(ledger, TOOLS, [tool + origin for tool in events.tools.values()])
    marks = copies.add(ledger, MARKS, [mark + origin for mark in events.timeline])
    _note_rewrites(ledger, former_owners := {*calls.sessions, *tools.sessions, *marks.sessions})
    for table in ("tools", "tools_copies") if events.results else ():
        ledger.executemany(f"UPDATE {table} SET result_size = ?, failed = ? WHERE id = ?", events.results)
    for table in ("tools", "tools_copies") if events.callers else ():
        ledger.executemany(f"UPDATE {table} SET call = ? WHERE id = ? AND call = ''", events.callers)
    news, children = _with_lasting_text(ledger, rows)
    for kind, values in (
        (READINGS, [(*reading, *owner) for reading in events.readings]),
        (OTHER_READINGS, [(*reading, *owner) for reading in events.other_readings]),
        (SESSIONS, [(*session, *owner, rows.format, session.path and session.last_at) for session in news]),
        (SUBAGENTS, children),
        (TOTALS, [(*total, log) for total in events.totals]),
        (TAGS, [tag._replace(value=mask(tag.value)) for tag in _latest(events.tags)]),
    ):
        if values:
            ledger.executemany(kind.merge, values)
    if log != NO_LOG:
        _note_last_calls(ledger, rows)
    if events.calls or events.tools or events.timeline or events.totals:
        if log != NO_LOG:
            ledger.executemany("INSERT OR IGNORE INTO log_sessions VALUES (?, ?)", [(log, each) for each in sessions])
        telemetry.match(ledger, events.calls.values(), sessions)
        reconcile_totals.settle(ledger, sessions | former_owners)
    return calls.ids


def _with_lasting_text(ledger: Ledger, rows: Rows) -> tuple[list[Session], list[Subagent]]:
    """Return the sessions and subagents without any text that was forgotten, and note that the rest can expire."""
    with_text = {news.id for news in rows.sessions if news.title}
    with_text |= {child.session for child in rows.events.subagents if child.description}
    forgotten = set()
    for session in with_text:
        ledger.execute("UPDATE sessions SET text_is = 'logged' WHERE id = ? AND text_is = 'expired'", (session,))
        if ledger.execute("SELECT 1 FROM forgotten WHERE session = ?", (session,)).fetchone():
            forgotten.add(session)
    sessions = [news._replace(title=None, title_rank=0) if news.id in forgotten else news for news in rows.sessions]
    children = [
        child._replace(description=None if child.session in forgotten else _title(child.description))
        for child in rows.events.subagents
    ]
    return sessions, children


def _note_last_calls(ledger: Ledger, rows: Rows) -> None:
    """Note each session's last call, where the clock was set back and so its time does not show it to be the last."""
    for news in rows.sessions:
        if not news.path:
            continue
        own = (call for call in reversed(rows.events.calls.values()) if call.session == news.id and not call.thread)
        if last := next((call for call in own if call.counts and call.context and not call.rank), None):
            ledger.execute(
                """UPDATE sessions SET last_call = (
                       SELECT :call FROM calls WHERE session = :session AND at > :at AND thread = '' AND rank = 0
                       AND counts AND log = (SELECT log FROM calls WHERE id = :call)
                   ) WHERE id = :session AND path = :path""",
                {"call": last.id, "session": news.id, "at": last.at, "path": news.path},
            )


def _note_rewrites(ledger: Ledger, sessions: Iterable[str]) -> None:
    for session in sessions:
        ledger.execute("UPDATE sessions SET revision = revision + 1, rewrites = rewrites + 1 WHERE id = ?", (session,))


def replace(ledger: Ledger, rows: Rows, log: int, path: str, earlier_logs: Collection[int] = ()) -> Collection[str]:
    """Put the rows of a whole log in the place of those that it gave before, when it lay at `path`.

    `earlier_logs` are logs of the same name that are gone. It speaks for them on the rows that it still has.
    """
    changed = _take_back_unattributed(ledger, rows, path)
    own = "log = :log AND session IN (SELECT session FROM log_sessions WHERE log = :log)"
    for table in (CALLS, TOOLS, MARKS):
        changed |= copies.take_back(ledger, table, own, {"log": log})
        for earlier_log in earlier_logs:
            keys: dict[str, object] = {"log": earlier_log, "own": _ids(rows.events)}
            changed |= copies.take_back(ledger, table, f"log = :log AND {_STILL_HELD}", keys)
    changed.update(session for (session,) in ledger.execute(f"SELECT session FROM totals WHERE {own}", {"log": log}))
    ledger.execute(f"DELETE FROM totals WHERE {own}", {"log": log})
    ledger.execute("DELETE FROM log_sessions WHERE log = ?", (log,))
    copies.unpack_known_tools(ledger, rows.events)
    shared = write(ledger, rows, log)
    reconcile_totals.settle(ledger, changed, even_without_totals=True)
    _note_rewrites(ledger, changed)
    for session in changed:
        keys = {"session": session, "path": path, "kept": any(news.id == session for news in rows.sessions)}
        # The log turned out to be part of another session.
        ledger.execute("DELETE FROM subagents WHERE session = :session AND path = :path AND NOT :kept", keys)
        ledger.execute(
            """DELETE FROM sessions WHERE id = :session AND coalesce(path = :path, true) AND NOT :kept
               AND NOT EXISTS (SELECT 1 FROM calls WHERE session = :session)""",
            keys,
        )
    return shared


def correct(ledger: Ledger, rows: Rows, log: int) -> Collection[str]:
    """Put rows in the place of those that the log gave with the same ids."""
    keys, changed = {"log": log, "own": _ids(rows.events)}, set()
    for table in (CALLS, TOOLS, MARKS):
        changed |= copies.take_back(ledger, table, f"log = :log AND {_STILL_HELD}", keys)
    shared = write(ledger, rows, log)
    _note_rewrites(ledger, changed)
    return shared


def _ids(events: Events) -> str:
    tools = [*events.tools, *(tool for _, packed in events.packed_tools.values() for tool in packed_ids(packed))]
    return copies.listed([*events.calls, *events.reused_ids, *tools, *(mark.id for mark in events.timeline)])


def _take_back_unattributed(ledger: Ledger, rows: Rows, path: str) -> set[str]:
    """Format 1 did not note which log gave a row. This log is taken to have given those of its threads in its time."""
    events, changed = rows.events, set()
    times = [at for news in rows.sessions for at in (news.started, news.last_at) if at is not None]
    if not times:
        return set()
    span = {"log": UNKNOWN_LOG, "first": min(times), "last": max(times), "guard": TimelineKind.GUARD}
    threads = {(news.id, "", 0) for news in events.sessions if news.path}
    for child in events.subagents:
        if child.path:  # it may have been taken for a session of its own, or for the child of a subagent
            query = "SELECT session FROM subagents WHERE id = ? AND path = ?"
            parents = [child.session, *(parent for (parent,) in ledger.execute(query, (child.id, path)))]
            threads |= {(child.id, "", 0), *((parent, child.id, 1) for parent in parents)}
    in_thread = "log = :log AND session = :session AND thread = :thread AND rank = :rank"
    visited = {(call.session, call.thread, call.rank) for call in events.calls.values()} - threads
    for session, thread, rank in threads | visited:
        keys = span | {"session": session, "thread": thread, "rank": rank}
        where = f"{in_thread} AND at BETWEEN :first AND :last"
        if (session, thread, rank) in visited:  # it may hold any part of another log's thread, as a fork does
            where += f" AND {_STILL_HELD}"
            keys["own"] = _ids(events)
        changed |= copies.take_back(ledger, CALLS, where, keys)
        changed |= copies.take_back(ledger, TOOLS, where, keys)
        changed |= copies.take_back(ledger, MARKS, f"{where} AND kind != :guard", keys)
    same_result = f"DELETE FROM totals WHERE log = {UNKNOWN_LOG} AND session = ? AND id = ?"
    ledger.executemany(same_result, [(total.session, total.id) for total in events.totals])
    return changed


def confirmed_readings(ledger: Ledger, session: str, reading: Reading) -> Reading:
    """Date a reading.

    A session's figure comes with a response, so it was true when it changed, or else at the session's last call.
    """
    keys = reading._asdict() | {"session": session}
    own = "session = :session AND minutes = :minutes"
    before = ledger.execute(f"SELECT percent, at FROM last_readings WHERE {own}", keys).fetchone()
    if before and before[1] > reading.at:
        return reading
    ledger.execute("INSERT OR REPLACE INTO last_readings VALUES (:session, :minutes, :percent, :at)", keys)
    if before and before[0] != reading.percent:
        return reading._replace(confirmed_at=reading.at)
    query = "SELECT at FROM calls WHERE session = :session AND at <= :at AND thread = '' ORDER BY at DESC LIMIT 1"
    last_call = ledger.execute(query, keys).fetchone()
    return reading._replace(confirmed_at=last_call[0]) if last_call else reading
