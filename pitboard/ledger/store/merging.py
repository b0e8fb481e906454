"""What happens when a row is written a second time. Every rule is idempotent, and gives the same row in any order."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from pitboard.parsers.events import (
    REPORTED,
    TITLE_FROM_PROMPT,
    Call,
    OtherReading,
    Reading,
    Session,
    Subagent,
    Tag,
    TimelineEvent,
    Tool,
    Total,
)


class Table(NamedTuple):
    name: str
    columns: tuple[str, ...]
    key: str
    updates: Sequence[str]
    when: str = "true"

    @property
    def into(self) -> str:
        return self.into_many(1)

    def into_many(self, rows: int) -> str:
        return _into(self.name, self.columns, rows)

    @property
    def on_conflict(self) -> str:
        return f"ON CONFLICT ({self.key}) DO UPDATE SET {', '.join(self.updates)} WHERE {self.when}"

    @property
    def merge(self) -> str:
        return f"INSERT {self.into} {self.on_conflict}"


@cache
def _into(table: str, columns: tuple[str, ...], rows: int) -> str:
    row = f"({', '.join('?' * len(columns))})"
    return f"INTO {table} ({', '.join(columns)}) VALUES {', '.join([row] * rows)}"


def _taken_if(condition: str, *columns: str) -> list[str]:
    return [f"{column} = CASE WHEN {condition} THEN excluded.{column} ELSE {column} END" for column in columns]


def _taken_if_given(*columns: str) -> list[str]:
    return [f"{column} = coalesce(excluded.{column}, {column})" for column in columns]


def _taken_if_blank(columns: Iterable[str]) -> list[str]:
    return [update for column in columns for update in _taken_if(f"{column} = ''", column)]


_PAID = "(excluded.rank, excluded.at, excluded.horizon) < (rank, at, horizon)"
_ORIGIN = ("horizon", "log")
_OWNER = ("session", "thread", "at", "rank", *_ORIGIN)
_LARGER = (
    "(excluded.output, excluded.input + excluded.cache_read + excluded.cache_write,"
    f" excluded.stop != '', excluded.stop != '{REPORTED}')"
    f" > (output, input + cache_read + cache_write, stop != '', stop != '{REPORTED}')"
)
_COUNTS = ("input", "output", "cache_read", "cache_write", "write_1h", "context")
_USAGE = ("model", *_COUNTS, "stop", "fast", "us_only")
_NOTES = ("effort", "request_id", "miss_reason", "version")
_WITH_OWN_RULE = ("id", "counts", "epoch", "branch", *_OWNER, *_USAGE, *_NOTES)
_GREATEST = [name for name in Call._fields if name not in _WITH_OWN_RULE]  # these take the greatest value given
_NEWER = "coalesce(excluded.last_at >= last_at, true)"
# A session may lie in several logs. The one that it wrote last says how it stands.
_LATEST_LOG = "excluded.path NOT NULL AND coalesce(excluded.path = path OR excluded.path_at >= path_at, true)"
# Within one log a later title wins, even if the clock was set back.
_BETTER_TITLE = f"""excluded.title NOT NULL AND (excluded.title_rank > title_rank OR excluded.title_rank = title_rank
    AND (coalesce(excluded.title_order >= title_order, true)
         OR excluded.path = path AND title_rank > {TITLE_FROM_PROMPT}))"""
_LATEST = "last_at = max(coalesce(excluded.last_at, last_at), coalesce(last_at, excluded.last_at))"

CALLS = Table(
    "calls",
    (*Call._fields, "tool_count", "tools", *_ORIGIN),
    "id",
    [
        *_taken_if(_PAID, *_OWNER, "epoch", "branch"),
        *_taken_if(_LARGER, *_USAGE),
        *_taken_if_blank(_NOTES),
        *_taken_if(f"excluded.tool_count AND ({_PAID} OR NOT tool_count)", "tool_count", "tools"),
        *(f"{column} = max({column}, excluded.{column})" for column in _GREATEST),
    ],
    " OR ".join(
        [
            _PAID,
            _LARGER,
            *(f"excluded.{column} > {column}" for column in _GREATEST),
            "excluded.tool_count > tool_count",
            *(f"{note} = '' AND excluded.{note} != ''" for note in _NOTES),
        ]
    ),
)
TOOLS = Table(
    "tools",
    (*Tool._fields, *_ORIGIN),
    "id",
    [
        *_taken_if(_PAID, *_OWNER, "position", "digest"),
        *_taken_if("result_size IS NULL", "result_size", "failed"),
        *_taken_if_blank(["call"]),
    ],
    f"{_PAID} OR result_size IS NULL OR call = ''",
)
MARKS = Table("marks", (*TimelineEvent._fields, *_ORIGIN), "id", _taken_if("true", *_OWNER), _PAID)
READINGS = Table(
    "readings",
    (*Reading._fields, "agent", "root"),
    "resets_at, minutes, percent, agent, root",
    [
        "at = min(at, excluded.at)",
        "confirmed_at = nullif(max(ifnull(confirmed_at, 0), ifnull(excluded.confirmed_at, 0)), 0)",
    ],
)
OTHER_READINGS = Table(
    "other_readings",
    (*OtherReading._fields, "agent", "root"),
    "agent, root, name, minutes",
    _taken_if("true", "resets_at", "percent", "at"),
    # An idle session repeats an old figure, but a meter does not fall before its reset.
    "excluded.at >= at AND (excluded.percent >= percent OR ifnull(abs(excluded.resets_at - resets_at) > 300, true))",
)
SESSIONS = Table(
    "sessions",
    (*Session._fields, "agent", "root", "format", "path_at"),
    "id",
    [
        *_taken_if(_BETTER_TITLE, "title", "title_rank", "title_order"),
        *_taken_if(_LATEST_LOG, "path", "format"),
        *_taken_if(f"{_LATEST_LOG} AND excluded.path_at NOT NULL", "path_at"),
        *_taken_if(f"{_LATEST_LOG} OR root IS NULL", "agent", "root"),
        *_taken_if(f"excluded.activity NOT NULL AND ({_LATEST_LOG} OR {_NEWER})", "activity"),
        *_taken_if(f"excluded.branch NOT NULL AND ({_LATEST_LOG} OR {_NEWER} OR branch IS NULL)", "branch"),
        # The folder in which it began names the project, wherever the agent goes later.
        *_taken_if("cwd IS NULL OR excluded.cwd NOT NULL AND excluded.started < started", "cwd"),
        # A capture may hold only part of a session, so its count of compactions gives way to the transcript's.
        *_taken_if(f"excluded.epoch NOT NULL AND ({_LATEST_LOG} OR path IS NULL)", "epoch"),
        *_taken_if_given("start_context", "window", "effort", "cache_ttl"),
        "started = min(coalesce(excluded.started, started), coalesce(started, excluded.started))",
        _LATEST,
        "revision = revision + 1",
    ],
)
SUBAGENTS = Table(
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
TOTALS = Table(
    "totals",
    (*Total._fields, "log"),
    "session, id, model",
    _taken_if("true", *Total._fields[3:], "log"),
    # Of two captures of one result, the one that saw more of what came before it knows better.
    "(excluded.follows, length(excluded.calls), excluded.output) > (follows, length(calls), output)",
)
TAGS = Table(
    "tags",
    Tag._fields,
    "name, session",
    _taken_if("true", "value", "at"),
    "(excluded.at, excluded.value) > (at, value)",
)
