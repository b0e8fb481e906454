"""Captures of `claude -p --output-format stream-json`, and of the Agent SDK's messages."""

import os
from collections.abc import Callable

from pitboard.parsers.base import (
    Format,
    Json,
    Malformed,
    Parser,
    epoch_seconds,
    load,
    mapping,
    moment,
    number,
    objects,
    required,
    string,
)
from pitboard.parsers.claude.messages import SYNTHETIC, limit_scope, result_size, searches_in, tool_facts, usage_counts
from pitboard.parsers.claude.response_ids import INPUT, PROMPT, ResponseIds
from pitboard.parsers.claude.sdk_objects import as_record
from pitboard.parsers.claude.statusline import WINDOW_MINUTES, other_reading
from pitboard.parsers.claude.tally import StreamTurn, Tally, model_name
from pitboard.parsers.events import (
    STREAM_RANK,
    Activity,
    Call,
    Events,
    OtherReading,
    Reading,
    Session,
    Subagent,
    TimelineEvent,
    TimelineKind,
    Tool,
    Total,
)

_TYPES = ("system", "assistant", "user", "result", "stream_event", "rate_limit_event")


def _windows(record: Json) -> Json:
    info = mapping(record.get("rate_limit_info"))
    return {string(info.get("rateLimitType")): info} | mapping(info.get("unifiedWindows"))


def other_readings(record: Json, at: float) -> list[OtherReading]:
    found = []
    for kind, window in _windows(record).items():
        used, resets_at = number(mapping(window).get("utilization")), epoch_seconds(mapping(window).get("resetsAt"))
        if kind and kind not in WINDOW_MINUTES and used is not None:
            found.append(other_reading(kind, round(used * 100, 4), resets_at, at))
    return found


def plan_readings(record: Json, at: float) -> list[Reading]:
    """Read a `rate_limit_event`, which gives fractions. Older versions give one only when a window is nearly full."""
    windows = _windows(record)
    found = []
    for name, minutes in WINDOW_MINUTES.items():
        window = mapping(windows.get(name))
        used, resets_at = number(window.get("utilization")), epoch_seconds(window.get("resetsAt"))
        if used is not None and used <= 10 and resets_at:
            found.append(Reading(minutes, resets_at, min(round(used * 100, 4), 100), at, confirmed_at=at))
    return found


class StreamParser(Parser):
    """Many records carry no time. They take the last one in their turn, or the next one, or the file's."""

    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        self.tally = Tally(state.setdefault("tally", {}))
        self.threads: dict[str, str] = state.setdefault("threads", {})  # by the tool call that launched each
        self.streaming: dict[str, Json] = state.setdefault("streaming", {})  # responses that are not over
        self.began: dict[str, float | None] = state.setdefault("began", {})  # each session's current turn
        self.epochs: dict[str, int] = state.setdefault("epochs", {})
        self.session: str = state.get("session", "")
        self.at: float = state.get("at", 0.0)
        self.undated: list[Callable[[float], object]] = []
        self.ids = ResponseIds(state, self.events.reused_ids)

    def feed(self, line: bytes, position: int) -> None:
        record = as_record(load(line))
        kind = record.get("type")
        self.session = string(record.get("session_id")) or self.session
        if not self.session or kind not in (*_TYPES, "conversation_reset"):
            return
        record["session_id"] = self.session
        if stamp := moment(record.get("timestamp") or record.get("written_at"), 0):
            self._date(stamp)
        if kind == "assistant":
            self._name_call(record, required(record.get("message")))
        elif kind in ("user", "result"):
            self.ids.note_input(self._conversation(record), INPUT if kind == "user" else PROMPT)
        turn = self.tally.feed(record)
        if kind in ("system", "assistant"):
            self.began.setdefault(self.session, stamp if stamp and kind == "system" else None)
        if kind == "assistant":
            self._response(record, required(record.get("message")))
        elif kind == "user":
            self._tool_results(record)
        elif kind == "stream_event":
            self._partial(record, mapping(record.get("event")))
        elif kind == "system":
            self._system(record)
        elif kind == "rate_limit_event":
            self._plan(record)
        elif kind == "result":
            self._result(record, turn)

    def _date(self, at: float) -> None:
        self.at = at
        for add in self.undated:
            add(at)
        self.undated.clear()

    def _when_dated(self, add: Callable[[float], object]) -> None:
        if self.at:
            add(self.at)
        else:
            self.undated.append(add)

    def _news(self, news: Session) -> None:
        self._when_dated(lambda at: self.events.sessions.append(news._replace(started=at, last_at=at)))

    def _mark(self, record: Json, kind: TimelineKind, detail: str, size: float | None) -> None:
        if key := string(record.get("uuid")):
            mark = TimelineEvent(
                key, self.session, self._thread(record), 0, STREAM_RANK, kind, detail[:200], int(size or 0)
            )
            self._when_dated(lambda at: self.events.timeline.append(mark._replace(at=at)))

    def _thread(self, record: Json) -> str:
        launch = string(record.get("parent_tool_use_id"))
        return launch and (string(record.get("agent_id")) or self.threads.get(launch, launch))

    def _conversation(self, record: Json) -> str:
        return f"{self.session}:{self._thread(record)}"

    def _name_call(self, record: Json, message: Json) -> None:
        """Give the message the id of its call, which differs from its own behind a relay that reuses ids."""
        if (given := string(message.get("id"))) and message.get("usage") and message.get("model") != SYNTHETIC:
            key, context = self._conversation(record), usage_counts(message["usage"])[5]
            line, request = string(record.get("uuid")), string(record.get("request_id"))
            message["id"] = self.ids.call_of(key, given, line, request, context, bool(message.get("stop_reason")))
            if self.streaming.get(key, {}).get("id") == given:
                self.streaming[key]["id"] = message["id"]

    def _response(self, record: Json, message: Json) -> None:
        usage, model, thread = message.get("usage") or {}, string(message.get("model")), self._thread(record)
        if model == SYNTHETIC or not (usage or message.get("id")):
            return
        if not string(message.get("id")):
            raise Malformed("a response without an id")
        owner = (self.session, thread, 0, STREAM_RANK, model)
        call = Call(
            message["id"],
            *owner,
            *usage_counts(usage),
            epoch=0 if thread else self.epochs.get(self.session, 0),
            stop=string(message.get("stop_reason")),
            fast=usage.get("speed") == "fast",
            us_only=usage.get("inference_geo") == "us",
            request_id=string(record.get("request_id")),
            searches=searches_in(usage),
        )
        tools = [
            Tool(block["id"], *owner, call.id, name, *tool_facts(name, mapping(block.get("input"))), -1)
            for block in objects(message.get("content"))
            if block.get("type") == "tool_use" and string(block.get("id")) and (name := string(block.get("name")))
        ]

        def add(at: float) -> None:
            self.events.add_call(call._replace(at=at))
            for tool in tools:
                self.events.tools.setdefault(tool.id, tool._replace(at=at))

        self._when_dated(add)
        if not thread:
            self._news(Session(self.session, activity=Activity.WORKING))

    def _partial(self, record: Json, event: Json) -> None:
        """Read a partial message. With partial messages on, a response's true output comes in its `message_delta`."""
        key = self._conversation(record)
        if event.get("type") == "message_start":
            message = required(event.get("message"))
            self.streaming[key] = {name: message.get(name) for name in ("id", "model", "usage")}
        elif event.get("type") == "message_delta" and (message := self.streaming.pop(key, {})):
            final = {name: value for name, value in mapping(event.get("usage")).items() if value is not None}
            ending = {
                "usage": required(message["usage"]) | final,
                "stop_reason": mapping(event.get("delta")).get("stop_reason"),
            }
            self._response(record, message | ending)

    def _tool_results(self, record: Json) -> None:
        results = [
            (string(block.get("tool_use_id")), result_size(block.get("content")), block.get("is_error") is True)
            for block in objects(mapping(record.get("message")).get("content"))
            if block.get("type") == "tool_result"
        ]

        def add(at: float) -> None:
            for result in results:
                self.events.add_result(*result)

        self._when_dated(add)  # after the calls that they answer

    def _system(self, record: Json) -> None:
        subtype, task, launch = record.get("subtype"), string(record.get("task_id")), string(record.get("tool_use_id"))
        if subtype == "init":
            self._news(Session(self.session, cwd=string(record.get("cwd")) or None, activity=Activity.WORKING))
        elif subtype == "compact_boundary":
            facts = mapping(record.get("compact_metadata"))
            self._mark(record, TimelineKind.COMPACTION, string(facts.get("trigger")), number(facts.get("pre_tokens")))
            if not self._thread(record):
                self.epochs[self.session] = self.epochs.get(self.session, 0) + 1
                self._news(Session(self.session, epoch=self.epochs[self.session]))
        elif subtype == "task_started" and task and record.get("task_type") == "local_agent":
            self.threads[launch] = task
            kind, description = (string(record.get(key)) or None for key in ("subagent_type", "description"))
            self._subagent(Subagent(self.session, task, None, kind, description, launch or None, finished=False))
        elif subtype == "task_notification" and task and self.threads.pop(launch, None):
            self._subagent(Subagent(self.session, task, finished=True))

    def _subagent(self, child: Subagent) -> None:
        self._when_dated(lambda at: self.events.subagents.append(child._replace(last_at=at)))

    def _plan(self, record: Json) -> None:
        self._when_dated(lambda at: self.events.readings.extend(plan_readings(record, at)))
        self._when_dated(lambda at: self.events.other_readings.extend(other_readings(record, at)))
        info = mapping(record.get("rate_limit_info"))
        if info.get("status") == "rejected" and not info.get("isUsingOverage"):
            scope = limit_scope(string(info.get("rateLimitType")))
            self._mark(record, TimelineKind.LIMIT, scope.detail, epoch_seconds(info.get("resetsAt")))

    def _result(self, record: Json, turn: StreamTurn | None) -> None:
        span = self.began.pop(self.session, None), self.at or None
        if turn:
            main = (
                turn.main_model
                if turn.main_model in turn.used
                else max(turn.used, key=turn.used.__getitem__, default="")
            )
            facts = (turn.session, 0, *span, turn.follows, " ".join(turn.calls))
            totals = [
                Total(turn.id, model, *facts, turn.main_output if model == main else 0, *used[:5], used.searches)
                for model, used in turn.used.items()
            ]
            self._when_dated(lambda at: self.events.totals.extend(total._replace(at=at) for total in totals))
            windows = {
                model_name(name): row.get("contextWindow") for name, row in mapping(record.get("modelUsage")).items()
            }
            self._news(
                Session(self.session, activity=Activity.IDLE, window=int(number(windows.get(main)) or 0) or None)
            )
        if record.get("is_error") is True and self.session:
            self._news(Session(self.session, activity=Activity.FAILED))
        self.at = 0.0  # the next turn may come days later

    def finish(self) -> Events:
        self.ids.save()
        self.state.update(session=self.session, at=self.at)
        if self.undated:
            self._date(os.path.getmtime(self.path))
        return self.events


def _recognises(saved: Json) -> bool:
    record = as_record(saved)
    return record.get("type") in _TYPES and "session_id" in record and not {"sessionId", "parentUuid"} & record.keys()


STREAM = Format(
    name="stream",
    provider="claude",
    parser=StreamParser,
    recognises=_recognises,
    accepts=lambda name: name.endswith((".jsonl", ".ndjson", ".json")),
    steps=lambda records: iter(()),  # a capture holds no prompts; conversations are read from transcripts
    describe_tool=lambda record, tool_id: "",
    version=2,
)
