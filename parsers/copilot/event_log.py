"""Copilot CLI's events, as numbers."""

import math
import os
from contextlib import suppress

from pitboard.parsers.base import Json, Parser, amount, load, mapping, moment, number, required, string
from pitboard.parsers.copilot.records import prompt_of, request_of, result_of, thread_of, tool_id_of
from pitboard.parsers.copilot.responses import Responses, Sighting
from pitboard.parsers.copilot.run_totals import RunTotals
from pitboard.parsers.copilot.usage import EventTokens, credits_in_usd, thread_for
from pitboard.parsers.events import (
    COMPACTION_THREAD,
    TOTALS_THREAD,
    Activity,
    Call,
    Events,
    LimitScope,
    Owner,
    Session,
    Subagent,
    TimelineEvent,
    TimelineKind,
    ToolKind,
    Total,
    runs_locally,
)
from pitboard.parsers.steps import StepOutcome, put_last
from pitboard.parsers.tools import prompt_detail

_MOST_OPEN = 200
_FORK_RANK = 2
_LIMITS = {"quota": "quota", "rate_limit": "rate"}
_TURN_ERRORS = (*_LIMITS, "authentication", "authorization", "policy", "context_limit", "query")
_REWINDS = ("rewind", "snapshot")  # as the type of the notice that follows one
_HOUR = 3600


class EventLogParser(Parser):
    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        folder, name = os.path.split(path)
        session = os.path.basename(folder) if name == "events.jsonl" else name.removesuffix(".jsonl")
        fresh: Json = {"session": session, "at": 0.0, "began": 0.0, "activity": Activity.IDLE}
        state.update(fresh | {"model": "", "cwd": "", "branch": "", "version": ""} | state)
        # By thread: its compactions, and its latest call.
        self._epochs, self._calls = state.setdefault("epochs", {}), state.setdefault("calls", {})
        self._models: dict[str, str] = state.setdefault("models", {})  # by thread, since a setting may only say "auto"
        self._responses = Responses(state.setdefault("responses", {}))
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
            self._responses.forget("")

    def _session(self, name: str, record: Json, owner: Owner) -> None:
        data = record["data"]
        if name == "usage_record":
            self._usage_record(record["id"], owner, required(data.get("usage")))
        elif name == "compaction_complete":
            self._compaction(record, owner)
        elif name in ("start", "resume", "context_changed", "model_change") and not owner.thread:
            self._setting(name, data, owner)
        elif name == "error":
            self._error(record, owner)
        elif name == "context_cleared":
            self._epochs[owner.thread] = self._epochs.get(owner.thread, 0) + 1
        elif name == "snapshot_rewind" or (name == "info" and data.get("infoType") in _REWINDS):
            self._totals.note_cut(owner.at)
        elif name == "shutdown":
            self._stop(owner, Activity.CLOSED)
            self._shutdown(record, owner)

    def _error(self, record: Json, owner: Owner) -> None:
        data, kind = record["data"], string(record["data"].get("errorType"))
        is_between_turns = self.state["activity"] == Activity.IDLE and not self._responses.awaits_reply("")
        if kind in _TURN_ERRORS or not is_between_turns:
            self._stop(owner, Activity.FAILED)
            if kind not in _LIMITS:
                self._mark(record, owner, TimelineKind.ERROR)
        if kind in _LIMITS:
            in_use = self._models.get(owner.thread) or self.state["model"]
            model = in_use if data.get("errorCode") == "user_model_rate_limited" else ""
            self._mark(record, owner, TimelineKind.LIMIT, LimitScope(_LIMITS[kind], model).detail)

    def _shutdown(self, record: Json, owner: Owner) -> None:
        """Hand the run's totals to the ledger, which adds only what no call accounts for."""
        covered = self._totals.end(record["data"], owner.at)
        if not covered or owner.rank:
            return
        key = f"copilot:{record['id']}"
        for model, used in covered.by_model.items():
            self.events.totals.append(
                Total(
                    id=key,
                    model=model,
                    session=owner.session,
                    at=owner.at,
                    since=math.nextafter(covered.since, math.inf),
                    until=owner.at,
                    follows=False,
                    calls="",
                    main_output=0,
                    input=used.input,
                    output=used.output,
                    cache_read=used.cache_read,
                    cache_write=used.cache_write,
                    write_1h=0,
                )
            )
            if used.usd:
                cost = self._new_call(f"{record['id']}:{model}:cost", owner, model, EventTokens())
                self.events.add_call(cost._replace(thread=TOTALS_THREAD, counts=0, stated_usd=used.usd))

    def _setting(self, name: str, data: Json, owner: Owner) -> None:
        state, where = self.state, mapping(data.get("context")) or data
        if name == "start":
            state["session"] = string(data.get("sessionId")) or state["session"]
            state.update(began=moment(data.get("startTime"), 0.0), version=string(data.get("copilotVersion")))
            state["format"] = data.get("version", 1)
        elif name == "resume":
            self._stop(owner)
            self._totals.begin(owner.at)
        if name == "model_change":
            self._models.pop("", None)
        state["model"] = string(data.get("newModel") or data.get("selectedModel")) or state["model"]
        if folder := string(where.get("cwd")):
            state.update(cwd=folder, branch=string(where.get("branch")))
            state.setdefault("first_cwd", folder)

    def _new_call(self, key: str, owner: Owner, model: str, tokens: EventTokens) -> Call:
        return Call(
            f"copilot:{key}",
            *owner,
            model,
            *tokens,
            write_1h=0,
            context=tokens.context,
            epoch=self._epochs.get(owner.thread, 0),
            stop="end_turn",
            version=self.state["version"],
            branch=self.state["branch"],
        )

    def _call(self, seen: Sighting, owner: Owner, usage: Json) -> None:
        """Add a call with whatever counts this event has. The ledger keeps the fullest sighting."""
        state, tokens = self.state, EventTokens.of(usage)
        model = string(usage.get("model")) or state["model"]
        usd = credits_in_usd(mapping(usage.get("copilotUsage")).get("totalNanoAiu"))
        if owner.thread == COMPACTION_THREAD:
            self._totals.add_compaction(model, tokens, usd)
        elif seen.is_first:
            self._totals.add_reply(model, tokens, usd)
        elif not any(tokens):
            return
        if not owner.thread:
            state.setdefault("start_context", None if owner.rank else tokens.context or None)
        put_last(self._models, owner.thread, model, _MOST_OPEN)
        put_last(self._calls, owner.thread, f"copilot:{seen.key}", _MOST_OPEN)
        if owner.rank:
            # A fork's copy must meet its row of the database in the session that made it. Not every version names that.
            if not state.get("copied_from"):
                return
            owner = owner._replace(session=state["copied_from"])
        call = self._new_call(seen.key, owner, model, tokens)._replace(
            write_1h=tokens.cache_write if (number(usage.get("cacheTtlSeconds")) or 0) >= _HOUR else 0,
            effort=string(usage.get("reasoningEffort")),
            stated_usd=usd,
            is_local=runs_locally(string(usage.get("modelProvider")), model),
        )
        self.events.add_call(call)

    def _usage_record(self, key: str, owner: Owner, usage: Json) -> None:
        if not owner.thread:
            self.state["copied_from"] = string(mapping(usage.get("accounting")).get("sourceSessionId"))
        thread = thread_for(usage.get("initiator"), owner.thread)
        self._call(self._responses.of_usage(thread, key, usage), owner._replace(thread=thread), usage)
        if not thread and (window := number(usage.get("maxPromptTokens"))):
            self._news["window"] = int(window)

    def _compaction(self, record: Json, owner: Owner) -> None:
        data = record["data"]
        if used := mapping(data.get("compactionTokensUsed")):
            older = {"inputTokens": "input", "outputTokens": "output", "cacheReadTokens": "cachedInput"}
            usage = {key: used.get(name) for key, name in older.items()} | used
            self._call(Sighting(record["id"], is_first=True), owner._replace(thread=COMPACTION_THREAD), usage)
        if data.get("success") is not False:
            trigger = "manual" if data.get("trigger") == "manual" else "auto"
            self._mark(record, owner, TimelineKind.COMPACTION, trigger, amount(data.get("preCompactionTokens")))
            if not owner.thread:
                self._totals.note_cut(owner.at)
            self._epochs[owner.thread] = self._epochs.get(owner.thread, 0) + 1

    def _turn(self, kind: str, record: Json, owner: Owner) -> None:
        state, data = self.state, record["data"]
        if kind == "assistant.turn_start":
            self._responses.begin_call(owner.thread)
        elif kind == "assistant.message" and (seen := self._responses.of_message(owner.thread, record["id"], data)):
            self._call(seen, owner, data)
        if owner.thread:
            self._subagent_turn(kind, data, owner)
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

    def _subagent_turn(self, kind: str, data: Json, owner: Owner) -> None:
        """Follow a subagent by its own replies too, since it can be sent more work after it has completed."""
        if kind in ("user.message", "assistant.turn_start", "assistant.message", "abort"):
            finished = kind == "abort" or (kind == "assistant.message" and not data.get("toolRequests"))
            self.events.subagents.append(Subagent(owner.session, owner.thread, last_at=owner.at, finished=finished))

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
    """Read the session's name from the file beside the log.

    Only a plain or quoted name on one line is taken: a longer one is the prompt.
    """
    with suppress(OSError), open(os.path.join(os.path.dirname(path), "workspace.yaml"), "rb") as file:
        lines = file.read(1 << 16).decode("utf-8-sig", "replace").splitlines()
        fields = {key: value.strip() for key, _, value in (line.partition(": ") for line in lines)}
        name = fields.get("name") or fields.get("summary") or "|"
        if name[0] in "'\"" and name[-1] == name[0]:
            name = name[1:-1].replace("''", "'").replace('\\"', '"')
        if name and name[0] not in "|>":
            return {"title": name, "title_rank": 3 if fields.get("user_named") == "true" else 2}
    return {}
