"""Turns the running totals in stream-json results into what each turn used."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from zlib import crc32

from pitboard.parsers.base import Json, amount, mapping, number, required, string
from pitboard.parsers.claude.messages import SYNTHETIC, usage_counts

_KEYS = (
    "inputTokens",
    "outputTokens",
    "cacheReadInputTokens",
    "cacheCreationInputTokens",
    "cacheCreationEphemeral1hInputTokens",
)
_CARRIES_SINCE = (2, 1, 358)  # the first version seen to keep its totals through a resume
_SESSIONS_KEPT = 256
_RESULTS_KEPT = 32
_ORIGINS = {"startup": "fresh", "clear": "fresh", "resume": "resumed", "fork": "resumed"}


class Used(NamedTuple):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    write_1h: int = 0
    cost: float = 0
    searches: int = 0

    @property
    def cached(self) -> int:
        return self.cache_read + self.cache_write


ByModel = dict[str, Used]


class StreamTurn(NamedTuple):
    id: str
    session: str
    used: ByModel
    main_model: str
    main_output: int
    calls: list[str]  # the ids of those that the stream showed
    follows: bool  # it is the difference from this session's previous result
    exact: bool  # False if the totals held a history of unknown size, so that only what was shown is counted


def model_name(key: str) -> str:
    return key.removesuffix("[1m]")


def added(parts: Iterable[Used]) -> Used:
    columns: list[Any] = [sum(column) for column in zip(*parts, strict=True)]
    return Used(*columns)


def _gathered(parts: Iterable[tuple[str, Used]]) -> ByModel:
    found: ByModel = {}
    for model, used in parts:
        found[model] = added([found.get(model, Used()), used])
    return {model: used for model, used in found.items() if any(used[:4])}


def _by_model(model_usage: Any) -> ByModel:
    return _gathered(
        (
            model_name(model),
            Used._make(
                [
                    *(amount(required(row).get(key)) for key in _KEYS),
                    number(row.get("costUSD")) or 0,
                    int(number(row.get("webSearchRequests")) or 0),
                ]
            ),
        )
        for model, row in mapping(model_usage).items()
    )


def _difference(now: ByModel, saved: Json) -> ByModel | None:
    """Return what the totals grew by, or none if a figure fell, and so `now` cannot have grown from `saved`."""
    parts = [*now.items(), *((model, Used(*(-figure for figure in row))) for model, row in saved.items())]
    found = _gathered(parts)
    return None if any(min(used[:4]) < 0 for used in found.values()) else found


def _tokens(used: ByModel | None) -> dict[str, tuple[float, ...]] | None:
    return None if used is None else {model: figures[:4] for model, figures in used.items()}


class Tally:
    """Feed it every record, of any number of sessions. `state` is JSON, and lets a later tally carry on."""

    def __init__(self, state: Json) -> None:
        self.state = state
        self.sessions: dict[str, Json] = state.setdefault("sessions", {})

    def expect(self, origin: str) -> None:
        """Say how the next session to start began: "fresh" or "resumed"."""
        self.state["next"] = origin

    def feed(self, record: Json) -> StreamTurn | None:
        kind = record.get("type")
        if kind == "conversation_reset":
            self.expect("fresh")
        elif kind == "system":
            self._system(record, self._notes(record))
        elif kind == "assistant":
            message = required(record.get("message"))
            if message.get("usage") and message.get("model") != SYNTHETIC and (call := string(message.get("id"))):
                facts = [string(message.get("model")), bool(record.get("parent_tool_use_id"))]
                self._notes(record).setdefault("calls", {})[call] = [*facts, *usage_counts(message["usage"])[:5]]
        elif kind == "result":
            return self._result(record)
        return None

    def _session(self, record: Json) -> Json:
        name = string(record.get("session_id"))
        self.sessions[name] = session = self.sessions.pop(name, {})  # the most recent goes last
        if len(self.sessions) > _SESSIONS_KEPT:
            del self.sessions[next(iter(self.sessions))]
        return session

    def _notes(self, record: Json) -> Json:
        """Return what the stream has shown of a session since its last result."""
        notes: Json = self._session(record).setdefault("notes", {})
        if "next" in self.state and (record.get("subtype") == "init" or record.get("type") != "system"):
            notes["origin"] = self.state.pop("next")
        return notes

    def _system(self, record: Json, notes: Json) -> None:
        subtype, session = record.get("subtype"), self._session(record)
        if subtype == "init":
            version = tuple(map(int, re.findall(r"\d{1,6}", string(record.get("claude_code_version")))))
            session.update(model=model_name(string(record.get("model"))), carries=version >= _CARRIES_SINCE)
        elif subtype == "hook_started":
            if origin := _ORIGINS.get(string(record.get("hook_name")).removeprefix("SessionStart:")):
                notes["origin"] = origin
        elif subtype == "task_started" and record.get("task_type") != "local_bash":
            session.setdefault("tasks", {})[string(record.get("task_id"))] = True
        elif subtype == "task_notification":
            session.get("tasks", {}).pop(string(record.get("task_id")), None)
            # A subagent's last call is not streamed; this is its size.
            notes["reports"] = notes.get("reports", 0) + amount(mapping(record.get("usage")).get("total_tokens"))
        elif subtype == "compact_boundary":
            size = amount(mapping(record.get("compact_metadata")).get("pre_tokens"))
            notes["compacted"] = notes.get("compacted", 0) + size

    def _result(self, record: Json) -> StreamTurn | None:
        now, main = _by_model(record.get("modelUsage")), Used(*usage_counts(mapping(record.get("usage")))[:5])
        ready = record.get("model_usage_since_last_result")
        given = _by_model(ready) if type(ready) is dict else None
        notes, session = self._notes(record), self._session(record)
        del session["notes"]
        key = string(record.get("uuid")) or f"{crc32(repr((now, main, record.get('duration_ms'))).encode()):x}"
        if key in session.get("results", ()):
            return None
        session["results"] = [*session.get("results", ()), key][-_RESULTS_KEPT:]
        if notes.get("origin") == "fresh":
            session["totals"] = {}
        calls: Json = notes.get("calls", {})
        models = [call[0] for call in calls.values() if not call[1]] or [session.get("model", "")]
        model = models[-1] or max(now, key=lambda name: now[name].cached, default="")
        grown = _difference(now, session["totals"]) if session.get("totals") else None
        used = given
        if used is None and now:
            used = self._new_part(now, main, session, notes)
        follows, exact = grown is not None and _tokens(used) == _tokens(grown), used is not None or not any(main)
        if used is None:
            children = ((call[0], Used(*call[2:])) for call in calls.values() if call[1])
            used = _gathered([(model, main), *children])
        elif model in used and not used[model].write_1h:  # older totals do not say how long the cache lives
            used[model] = used[model]._replace(write_1h=min(main.write_1h, used[model].cache_write))
        if now:  # a run that crashes reports nothing, which is no reset
            session["totals"] = {name: list(figures) for name, figures in now.items()}
        return StreamTurn(key, string(record.get("session_id")), used, model, main.output, list(calls), follows, exact)

    def _new_part(self, now: ByModel, main: Used, session: Json, notes: Json) -> ByModel | None:
        """Return what the totals grew by, given that they start from the previous result, a parent's, or zero.

        The stream says which only at times. Otherwise the right start is the one that leaves about as many cached
        tokens beyond the main thread's as the turn's subagents and compactions can have used.
        """
        if session.get("totals") == {}:
            return now
        shown = sum(Used(*call[2:]).cached for call in notes.get("calls", {}).values() if call[1])
        reports, carries, unfinished = notes.get("reports", 0), session.get("carries"), bool(session.get("tasks"))
        least = 0 if unfinished else shown + reports * 0.8
        most = shown + (reports + notes.get("compacted", 0)) * 1.25

        def starting_from(starts: Iterable[Json]) -> Iterator[tuple[ByModel, int]]:
            for start in starts:
                if (part := _difference(now, start)) is not None:
                    whole = added(part.values())
                    if all(ours >= theirs for ours, theirs in zip(whole[:4], main[:4], strict=True)):
                        yield part, whole.cached - main.cached

        resumed, before = notes.get("origin") == "resumed", session.get("totals")
        restarted = next((part for part, beyond in starting_from([{}]) if beyond <= most), None)
        for part, beyond in starting_from([before] if before else []):
            if carries or restarted is None or (beyond >= least and not resumed):
                return part
        if restarted is not None and not (carries and resumed):
            return restarted
        parents = (other["totals"] for other in reversed(self.sessions.values()) if other.get("totals"))
        for part, beyond in starting_from(parents):
            if beyond <= most:
                return part
        if carries and (resumed or before or not unfinished):
            return None
        return now if not before or next(starting_from([{}]), None) else None
