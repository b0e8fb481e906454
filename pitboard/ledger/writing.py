"""Writing events. Every statement is idempotent, and gives the same rows in any order."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from pitboard.ledger import reconcile_totals, telemetry
from pitboard.ledger.database import Ledger
from pitboard.parsers.events import REPORTED, Call, Events, Session, Subagent, Tag, TimelineEvent, Tool, Total
from pitboard.support.masking import mask
from pitboard.support.text import one_line

Row = Sequence[Any]


class Rows(NamedTuple):
    """Events as the parameters of the statements below."""

    calls: list[Row]
    tools: list[Row]
    results: list[Row]
    marks: list[Row]
    readings: list[Row]
    sessions: list[Row]
    subagents: list[Row]
    totals: list[Row]
    tags: list[Row]


def _upsert(table: str, columns: Sequence[str], key: str, updates: Iterable[str], when: str = "true") -> str:
    values = ", ".join("?" * len(columns))
    insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({values})"
    return f"{insert} ON CONFLICT ({key}) DO UPDATE SET {', '.join(updates)} WHERE {when}"


def _taken_if(condition: str, *columns: str) -> list[str]:
    return [f"{column} = CASE WHEN {condition} THEN excluded.{column} ELSE {column} END" for column in columns]


def _taken_if_given(*columns: str) -> list[str]:
    return [f"{column} = coalesce(excluded.{column}, {column})" for column in columns]


_PAID = "(excluded.rank, excluded.at, excluded.horizon) < (rank, at, horizon)"
_OWNER = ("session", "thread", "at", "rank", "horizon")
_LARGER = (
    "(excluded.output, excluded.input + excluded.cache_read + excluded.cache_write,"
    f" excluded.stop != '', excluded.stop != '{REPORTED}')"
    f" > (output, input + cache_read + cache_write, stop != '', stop != '{REPORTED}')"
)
_USAGE = ("model", "input", "output", "cache_read", "cache_write", "write_1h", "context", "stop", "fast", "us_only")
_NOTES = ("effort", "request_id", "miss_reason", "version")
_NEWER = "coalesce(excluded.last_at >= last_at, true)"
_LATEST = "last_at = max(coalesce(excluded.last_at, last_at), coalesce(last_at, excluded.last_at))"

_CALL = _upsert(
    "calls",
    (*Call._fields, "horizon"),
    "id",
    _taken_if(_PAID, *_OWNER, "epoch")
    + _taken_if(_LARGER, *_USAGE)
    + [update for note in _NOTES for update in _taken_if(f"{note} = ''", note)],
    " OR ".join([_PAID, _LARGER, *(f"{note} = '' AND excluded.{note} != ''" for note in _NOTES)]),
)
_TOOL = _upsert(
    "tools",
    (*Tool._fields, "horizon"),
    "id",
    _taken_if(_PAID, *_OWNER, "position") + _taken_if("result_size IS NULL", "result_size", "failed"),
    f"{_PAID} OR result_size IS NULL",
)
_MARK = _upsert("marks", (*TimelineEvent._fields, "horizon"), "id", _taken_if("true", *_OWNER), _PAID)
_READING = _upsert(
    "readings",
    ("minutes", "resets_at", "percent", "at", "agent", "root"),
    "resets_at, minutes, percent, agent, root",
    ["at = min(at, excluded.at)"],
)
_SESSION = _upsert(
    "sessions",
    (*Session._fields, "agent", "root", "format"),
    "id",
    [
        *_taken_if("excluded.title_rank >= title_rank AND excluded.title NOT NULL", "title", "title_rank"),
        *_taken_if("excluded.path NOT NULL", "path", "format"),
        *_taken_if("excluded.path NOT NULL OR root IS NULL", "agent", "root"),
        *_taken_if(f"excluded.activity NOT NULL AND (excluded.path NOT NULL OR {_NEWER})", "activity"),
        # The folder in which it began names the project, wherever the agent goes later.
        *_taken_if("cwd IS NULL OR excluded.cwd NOT NULL AND excluded.started < started", "cwd"),
        # A capture may hold only part of a session, so its count of compactions gives way to the transcript's.
        *_taken_if("excluded.epoch NOT NULL AND (excluded.path NOT NULL OR path IS NULL)", "epoch"),
        *_taken_if_given("start_context", "window", "effort", "cache_ttl"),
        "started = min(coalesce(excluded.started, started), coalesce(started, excluded.started))",
        _LATEST,
        "revision = revision + 1",
    ],
)
_SUBAGENT = _upsert(
    "subagents",
    Subagent._fields,
    "session, id",
    [
        *_taken_if_given("path", "type", "description", "launched_by"),
        # A log that ends mid-turn does not undo a note that the subagent is over, unless the log has grown since.
        *_taken_if("excluded.finished OR NOT coalesce(finished, false) OR excluded.last_at > last_at", "finished"),
        _LATEST,
    ],
)
_TOTAL = _upsert(
    "totals",
    Total._fields,
    "session, id, model",
    _taken_if("true", *Total._fields[3:]),
    # Of two captures of one result, the one that saw more of what came before it knows better.
    "(excluded.follows, length(excluded.calls), excluded.output) > (follows, length(calls), output)",
)
_TAG = _upsert(
    "tags",
    Tag._fields,
    "name, session",
    _taken_if("true", "value", "at"),
    "(excluded.at, excluded.value) > (at, value)",
)


def _title(text: str | None) -> str | None:
    return text and one_line(mask(text[:2000]), 100)


def _latest(tags: list[Tag]) -> Iterable[Tag]:
    return {tag[:2]: tag for tag in sorted(tags, key=lambda tag: (tag.at, tag.value))}.values()


def as_rows(events: Events, agent: str, root: str, format: str | None = None, horizon: float = 0) -> Rows:
    # Queries find calls through their session, so a session's times must cover them.
    spans: dict[str, tuple[float, float]] = {}
    owned: list[Row] = [*events.calls.values(), *events.tools.values(), *events.timeline]
    owned += [(total.id, total.session, "", total.at) for total in events.totals]
    for owner, run in groupby(owned, itemgetter(1)):
        times = [*map(itemgetter(3), run), *spans.get(owner, ())]
        spans[owner] = min(times), max(times)
    sessions = [session._replace(title=_title(session.title)) for session in events.sessions]
    sessions += [Session(session, started=first, last_at=last) for session, (first, last) in spans.items()]
    sessions += [Session(child.session) for child in events.subagents if child.session not in spans]
    tail = (horizon,)
    return Rows(
        calls=[call + tail for call in events.calls.values()],
        tools=[tool + tail for tool in events.tools.values()],
        results=[tuple(result) for result in events.results],
        marks=[mark + tail for mark in events.timeline],
        readings=[(*reading, agent, root) for reading in events.readings],
        sessions=[(*session, agent, root, format) for session in sessions if session.id],
        subagents=[tuple(child._replace(description=_title(child.description))) for child in events.subagents],
        totals=[tuple(total) for total in events.totals],
        tags=[tuple(tag._replace(value=mask(tag.value))) for tag in _latest(events.tags)],
    )


def write(ledger: Ledger, rows: Rows) -> None:
    """The caller holds the transaction."""
    ledger.executemany(_CALL, rows.calls)
    ledger.executemany(_TOOL, rows.tools)
    ledger.executemany("UPDATE tools SET result_size = ?, failed = ? WHERE id = ?", rows.results)
    ledger.executemany(_MARK, rows.marks)
    ledger.executemany(_READING, rows.readings)
    ledger.executemany(_SESSION, rows.sessions)
    ledger.executemany(_SUBAGENT, rows.subagents)
    if rows.totals or rows.tags:
        ledger.executemany(_TOTAL, rows.totals)
        ledger.executemany(_TAG, rows.tags)
    if rows.calls or rows.totals:
        sessions = {row[0] for row in rows.sessions}
        ledger.executemany(_CALL, telemetry.take_matches(ledger, rows.calls, sessions))
        reconcile_totals.settle(ledger, sessions)
