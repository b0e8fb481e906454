"""Codex's rollouts, as numbers."""

import os

from pitboard.parsers.base import (
    Json,
    Parser,
    amount,
    epoch_seconds,
    load,
    mapping,
    moment,
    number,
    required,
    string,
    text_of,
)
from pitboard.parsers.codex.items import SHELLS, has_failed, patched_files, prompt_of, tool_text
from pitboard.parsers.events import (
    Activity,
    Call,
    Events,
    Reading,
    Session,
    Subagent,
    TimelineEvent,
    TimelineKind,
    Tool,
    ToolKind,
)
from pitboard.parsers.tools import command_kind, digest, prompt_detail

_KINDS = {"apply_patch": ToolKind.EDIT, "spawn_agent": ToolKind.AGENT, "request_user_input": ToolKind.ASK}


class RolloutParser(Parser):
    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        name = os.path.basename(path)
        # Old versions have no turn ids, and then a running total is unique only within its file.
        fresh = {"session": name.removesuffix(".jsonl")[-36:], "thread": "", "turn": name, "model": "", "effort": ""}
        state.update(fresh | {"at": 0.0, "total": 0, "epoch": 0} | state)
        self.news: Json = {}

    def feed(self, line: bytes, position: int) -> None:
        record, state = load(line), self.state
        payload, kind = mapping(record.get("payload")), record.get("type")
        state["at"] = moment(record.get("timestamp"), state["at"])
        if kind == "session_meta":
            self._meta(payload)
        elif kind == "turn_context":
            state["turn"] = string(payload.get("turn_id")) or state["turn"]
            state.update(model=string(payload.get("model")), effort=string(payload.get("effort")))
        elif kind == "token_usage_record" and (response := string(payload.get("response_id"))):
            self._call(response, required(payload.get("usage")), "record")
        elif kind == "compacted":
            self._mark(TimelineKind.COMPACTION, str(state["total"]))
            state["epoch"] += 1
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "response_item":
            self._item(payload, position)
        else:
            return
        if state["at"]:
            self.news.setdefault("started", state["at"])
            self.news["last_at"] = max(state["at"], self.news.get("last_at", 0))

    def _meta(self, payload: Json) -> None:
        if "version" in self.state:
            return  # a fork repeats its parent's after its own
        own = string(payload.get("id")) or self.state["session"]
        spawn = mapping(mapping(mapping(payload.get("source")).get("subagent")).get("thread_spawn"))
        parent = string(spawn.get("parent_thread_id"))
        self.state.update(session=parent or own, thread=own if parent else "")
        self.state["may_hold_copies"] = bool(parent or payload.get("forked_from_id"))
        self.state["version"] = string(payload.get("cli_version"))
        self.news["cwd"] = string(payload.get("cwd")) or None
        if parent:
            self.events.subagents.append(Subagent(parent, own, type=string(spawn.get("agent_role")) or None))

    def _owner(self) -> tuple[str, str, float, int]:
        state = self.state
        return state["session"], state["thread"], state["at"], int(bool(state["thread"]))

    def _mark(self, kind: TimelineKind, key: str, detail: str = "", size: int = 0) -> None:
        self.events.timeline.append(
            TimelineEvent(f"{self.state['turn']}:{kind}:{key}", *self._owner(), kind, detail, size)
        )

    def _event(self, payload: Json) -> None:
        kind, state = payload.get("type"), self.state
        if kind == "token_count":
            self._token_count(payload)
        elif kind == "task_started":
            state["turn"] = string(payload.get("turn_id")) or state["turn"]
            self.news["activity"] = Activity.WORKING
        elif kind in ("task_complete", "turn_aborted"):
            self.news["activity"] = Activity.IDLE
            if kind == "turn_aborted":
                self._mark(TimelineKind.INTERRUPT, str(state["total"]))
        elif kind == "thread_name_updated" and (title := string(payload.get("thread_name"))):
            self.news.update(title=title, title_rank=3)
        elif (prompt := prompt_of(payload)) and not state["thread"]:
            self._mark(
                TimelineKind.PROMPT, f"{state['total']}:{digest(prompt.encode())}", prompt_detail(prompt), len(prompt)
            )
            if not state.get("titled") and "title" not in self.news:
                self.news.update(title=prompt, title_rank=1)
            state["titled"] = True

    def _token_count(self, payload: Json) -> None:
        state, info, limits = self.state, mapping(payload.get("info")), mapping(payload.get("rate_limits"))
        total = amount(mapping(info.get("total_token_usage")).get("total_tokens"))
        is_news = total != state["total"] and not state.get("may_hold_copies")  # which bear the time of the copying
        for slot in ("primary", "secondary") if limits.get("limit_id") in (None, "codex") else ():
            window = mapping(limits.get(slot))
            percent, minutes = number(window.get("used_percent")), number(window.get("window_minutes"))
            left = number(window.get("resets_in_seconds"))
            resets_at = epoch_seconds(window.get("resets_at") or (left and state["at"] + left))
            if percent is not None and minutes and resets_at:
                length = round(minutes / 5) * 5 or 1  # old versions say 299 and 10,079
                confirmed_at = state["at"] if is_news else None
                self.events.readings.append(Reading(length, resets_at, min(percent, 100), state["at"], confirmed_at))
        if size := number(info.get("model_context_window")):
            self.news["window"] = int(size)
        if "last_token_usage" in info and total != state["total"]:
            self._call(f"{state['turn']}:{total}", required(info["last_token_usage"]), "count")
            state["total"] = total

    def _call(self, call_id: str, usage: Json, source: str) -> None:
        state = self.state
        keys = ("input_tokens", "cached_input_tokens", "output_tokens", "cache_write_input_tokens")
        context, cached, output, written = figures = [amount(usage.get(key)) for key in keys]
        # Newer versions report a response twice: as a usage record and in the running total.
        twin = state.pop("unpaired", None)
        if twin and twin[0] != source and twin[1] == figures:
            return
        state["unpaired"] = source, figures
        counts = max(0, context - cached), output, cached, written, 0, context
        call = Call(call_id, *self._owner(), state["model"], *counts, state["epoch"], "end_turn", state["effort"])
        self.events.add_call(call._replace(version=state.get("version", "")))
        state.setdefault("start_context", context)
        # A tool call is written before the usage of the response that made it.
        for tool_id in state.pop("uncounted", ()):
            if tool := self.events.tools.get(tool_id):
                self.events.tools[tool_id] = tool._replace(call=call_id)

    def _item(self, payload: Json, position: int) -> None:
        kind, tool_id = string(payload.get("type")), string(payload.get("call_id"))
        if tool_id and kind.endswith("_call"):
            name, text = string(payload.get("name")) or kind.removesuffix("_call"), tool_text(payload)
            purpose = command_kind(text) if name in SHELLS else _KINDS.get(name, ToolKind.OTHER)
            target = next(iter(patched_files(text)), "") if purpose == ToolKind.EDIT else ""
            facts = self.state["model"], "", name, purpose, target, digest(text.encode()), position
            self.events.tools.setdefault(tool_id, Tool._make((tool_id, *self._owner(), *facts, None, False)))
            self.state["uncounted"] = [*self.state.get("uncounted", ())[-50:], tool_id]
            self.news["activity"] = Activity.ASKING if purpose == ToolKind.ASK else Activity.WORKING
        elif tool_id and kind.endswith("_output"):
            output = text_of(payload.get("output"))
            self.events.add_result(tool_id, len(output), has_failed(output) is True)
            self.news["activity"] = Activity.WORKING

    def finish(self) -> Events:
        state, news = self.state, self.news
        if "last_at" in news and state["thread"]:
            finished = news["activity"] == Activity.IDLE if "activity" in news else None
            child = Subagent(state["session"], state["thread"], self.path, last_at=news["last_at"], finished=finished)
            self.events.subagents.append(child)
            self.events.sessions.append(Session(state["session"], cwd=news.get("cwd"), last_at=news["last_at"]))
        elif "last_at" in news:
            facts = {"path": self.path, "epoch": state["epoch"], "start_context": state.get("start_context")}
            self.events.sessions.append(Session(state["session"], **news | facts))
        return self.events
