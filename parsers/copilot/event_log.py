"""Copilot CLI's events, as numbers."""

import os
from contextlib import suppress

from pitboard.parsers.base import Json, Malformed, Parser, amount, load, mapping, moment, number, required, string
from pitboard.parsers.copilot.records import prompt_of, request_of, result_of, thread_of, tool_id_of
from pitboard.parsers.copilot.usage import EventTokens, RunTotals, stated_usd
from pitboard.parsers.events import (
    COMPACTION_THREAD,
    SIDE,
    Activity,
    Call,
    Events,
    Owner,
    Session,
    Subagent,
    TimelineEvent,
    TimelineKind,
    ToolKind,
)
from pitboard.parsers.steps import StepOutcome, put_last
from pitboard.parsers.tools import prompt_detail

_MOST_OPEN = 200
_FORK_RANK = 2
_LIMITS = {"quota": "quota", "rate_limit": "rate"}


class EventLogParser(Parser):
    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        folder, name = os.path.split(path)
        session = os.path.basename(folder) if name == "events.jsonl" else name.removesuffix(".jsonl")
        fresh: Json = {"session": session, "at": 0.0, "began": 0.0, "activity": Activity.IDLE}
        state.update(fresh | {"model": "", "cwd": "", "branch": "", "version": ""} | state)
        # By thread: its compactions, and its latest call.
        self._epochs, self._calls = state.setdefault("epochs", {}), state.setdefault("calls", {})
        self._dialogs: Json = state.setdefault("dialogs", {})
        self._totals = RunTotals(state.setdefault("run", {}))
        self._news: Json = {}

    @property
    def is_unknown(self) -> bool:
        return self.state.get("format", 1) != 1 or ("foreign" in self.state and not self.state.get("understood"))

    def feed(self, line: bytes, position: int) -> None:
        record, state = load(line), self.state
        kind, data = string(record.get("type")), record.get("data")
        if type(data) is not dict or not string(record.get("id")) or not ("." in kind or kind == "abort"):
            state["foreign"] = True
            return
        at = state["at"] = moment(record.get("timestamp"), state["at"])
        # A fork starts with a copy of its parent's events, which are older than itself.
        owner = Owner(state["session"], thread_of(record), at, _FORK_RANK if at < state["began"] else 0)
        group, _, name = kind.partition(".")
        if group == "session":
            self._session(name, record, owner)
        elif group == "tool":
            self._tool(name, record, owner, position)
        elif group == "subagent":
            self._subagent(name, data, owner)
        elif group in ("user", "assistant", "abort"):
            self._turn(kind, record, owner)
        elif kind == "permission.requested" and not data.get("resolvedByHook"):
            put_last(self._dialogs, string(data.get("requestId")), True, _MOST_OPEN)
        elif kind == "permission.completed":
            self._dialogs.pop(string(data.get("requestId")), None)
        else:
            return
        state["understood"] = True
        if at and not owner.rank:
            self._news.setdefault("started", at)
            self._news["last_at"] = max(at, self._news.get("last_at", 0))

    def _mark(self, record: Json, owner: Owner, kind: TimelineKind, detail: str = "", size: int = 0) -> None:
        self.events.timeline.append(TimelineEvent(f"copilot:{record['id']}", *owner, kind, detail, size))

    def _stop(self, owner: Owner, activity: Activity = Activity.IDLE) -> None:
        if not owner.thread:
            self.state["activity"] = activity
            self._dialogs.clear()

    def _session(self, name: str, record: Json, owner: Owner) -> None:
        state, data = self.state, record["data"]
        if name == "usage_record":
            usage = required(data.get("usage"))
            self._call(record["id"], owner, usage)
            state["itemised"] = True
            if not owner.thread and (window := number(usage.get("maxPromptTokens"))):
                self._news["window"] = int(window)
        elif name == "compaction_complete":
            self._compaction(record, owner)
        elif name in ("start", "resume", "context_changed", "model_change") and not owner.thread:
            self._setting(name, data, owner)
        elif name == "error":
            self._stop(owner, Activity.FAILED)
            if limit := _LIMITS.get(string(data.get("errorType"))):
                self._mark(record, owner, TimelineKind.LIMIT, limit)
        elif name == "context_cleared":
            self._epochs[owner.thread] = self._epochs.get(owner.thread, 0) + 1
        elif name == "shutdown":
            self._stop(owner, Activity.CLOSED)
            rest = list(self._totals.end(mapping(data.get("modelMetrics"))))
            for model, tokens in () if state.get("itemised") else rest:
                call = Call(f"copilot:{record['id']}:{model}", *owner, model, *tokens, 0, 0, stop="end_turn", counts=0)
                self.events.add_call(call._replace(thread=SIDE + "totals", branch=state["branch"]))

    def _setting(self, name: str, data: Json, owner: Owner) -> None:
        state, where = self.state, mapping(data.get("context")) or data
        if name == "start":
            state["session"] = string(data.get("sessionId")) or state["session"]
            state.update(began=moment(data.get("startTime"), 0.0), version=string(data.get("copilotVersion")))
            state["format"] = data.get("version", 1)
        elif name == "resume":
            self._stop(owner)
            self._totals.begin()
        state["model"] = string(data.get("newModel") or data.get("selectedModel")) or state["model"]
        if folder := string(where.get("cwd")):
            state.update(cwd=folder, branch=string(where.get("branch")))
            state.setdefault("first_cwd", folder)

    def _call(self, key: str, owner: Owner, usage: Json) -> None:
        state, tokens = self.state, EventTokens.of(usage)
        if "outputTokens" not in usage and "inputTokens" not in usage:
            raise Malformed("its tokens have other names")
        model = string(usage.get("model")) or state["model"]
        self._totals.add(model, tokens)
        call = Call(f"copilot:{key}", *owner, model, *tokens, 0, tokens.context, self._epochs.get(owner.thread, 0))
        self.events.add_call(
            call._replace(
                write_1h=tokens.cache_write if (number(usage.get("cacheTtlSeconds")) or 0) >= 3600 else 0,
                stop="end_turn",
                effort=string(usage.get("reasoningEffort")),
                version=state["version"],
                branch=state["branch"],
                stated_usd=stated_usd(mapping(usage.get("copilotUsage"))),
            )
        )
        put_last(self._calls, owner.thread, call.id, _MOST_OPEN)
        if not owner.thread:
            state.setdefault("start_context", None if owner.rank else tokens.context or None)

    def _compaction(self, record: Json, owner: Owner) -> None:
        data = record["data"]
        if used := mapping(data.get("compactionTokensUsed")):
            older = {"inputTokens": "input", "outputTokens": "output", "cacheReadTokens": "cachedInput"}
            usage = {key: used.get(name) for key, name in older.items()} | used
            self._call(record["id"], owner._replace(thread=COMPACTION_THREAD), usage)
        if data.get("success") is not False:
            trigger = "manual" if data.get("trigger") == "manual" else "auto"
            self._mark(record, owner, TimelineKind.COMPACTION, trigger, amount(data.get("preCompactionTokens")))
            self._epochs[owner.thread] = self._epochs.get(owner.thread, 0) + 1

    def _turn(self, kind: str, record: Json, owner: Owner) -> None:
        state, data = self.state, record["data"]
        if kind == "assistant.message" and not state.get("itemised") and "outputTokens" in data:
            self._call(record["id"], owner, data)
        if owner.thread:
            self.events.subagents.append(Subagent(owner.session, owner.thread, last_at=owner.at))
        elif kind == "user.message" and (prompt := prompt_of(data)):
            self._mark(record, owner, TimelineKind.PROMPT, prompt_detail(prompt), len(prompt))
            if not state.get("titled"):
                self._news.update(title=prompt, title_rank=1)
            state.update(titled=True, activity=Activity.WORKING)
        elif kind == "assistant.turn_start":  # of one call, not of the user's turn
            state.update(activity=Activity.WORKING, goes_on=False)
        elif kind == "assistant.message":
            state["goes_on"] = bool(data.get("toolRequests"))
        elif kind == "assistant.turn_end" and not state.get("goes_on") and state["activity"] == Activity.WORKING:
            state["activity"] = Activity.IDLE
        elif kind == "abort":
            self._stop(owner)
            self._mark(record, owner, TimelineKind.INTERRUPT)

    def _tool(self, name: str, record: Json, owner: Owner, position: int) -> None:
        state, data = self.state, record["data"]
        key = tool_id_of(data)
        if name == "execution_start":
            request, model = request_of(data, state["cwd"]), string(data.get("model")) or state["model"]
            tool = request.row(key, owner, model, self._calls.get(owner.thread, ""), position)
            self.events.tools[tool.id] = tool
            if request.kind is ToolKind.ASK:
                put_last(self._dialogs, key, True, _MOST_OPEN)
            elif request.name == "task_complete" and not owner.thread:
                state["goes_on"] = False
        elif name == "execution_complete":
            output, outcome = result_of(data)
            self.events.add_result(key, len(output), outcome is StepOutcome.FAILED)
            self._dialogs.pop(key, None)

    def _subagent(self, name: str, data: Json, owner: Owner) -> None:
        key = string(data.get("toolCallId"))
        if name in ("started", "completed", "failed") and (thread := owner.thread or key):
            kind, description = string(data.get("agentName")) or None, string(data.get("agentDescription")) or None
            facts = kind, description, tool_id_of(data), owner.at, name != "started"
            self.events.subagents.append(Subagent(owner.session, thread, None, *facts))

    def finish(self) -> Events:
        state, news = self.state, self._news
        self.events.subagents = [child for child in self.events.subagents if (child.last_at or 0) >= state["began"]]
        if "last_at" in news:
            news.update(_chosen_name(self.path), cwd=state.get("first_cwd"), branch=state["branch"] or None)
            news.update(epoch=self._epochs.get("", 0), start_context=state.get("start_context"))
            activity = Activity.ASKING if self._dialogs else Activity(state["activity"])
            self.events.sessions.append(Session(state["session"], self.path, activity=activity, **news))
        return self.events


def _chosen_name(path: str) -> Json:
    """From the file beside the log. Only a plain or quoted name on one line is taken: a longer one is the prompt."""
    with suppress(OSError), open(os.path.join(os.path.dirname(path), "workspace.yaml"), "rb") as file:
        lines = file.read(1 << 16).decode("utf-8-sig", "replace").splitlines()
        fields = {key: value.strip() for key, _, value in (line.partition(": ") for line in lines)}
        name = fields.get("name") or fields.get("summary") or "|"
        if name[0] in "'\"" and name[-1] == name[0]:
            name = name[1:-1].replace("''", "'").replace('\\"', '"')
        if name and name[0] not in "|>":
            return {"title": name, "title_rank": 3 if fields.get("user_named") == "true" else 2}
    return {}
