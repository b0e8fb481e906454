"""Gemini CLI's chats, as numbers. A reply is written again, tokens and all, each time that its tools move on."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from pitboard.parsers.base import (
    Changes,
    Json,
    Malformed,
    Parser,
    amount,
    load,
    mapping,
    moment,
    string,
)
from pitboard.parsers.events import (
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
)
from pitboard.parsers.gemini.chat_files import (
    document_records,
    is_document,
    parent_by_place,
    project_folder,
    session_files,
)
from pitboard.parsers.gemini.messages import (
    is_interrupt,
    messages_in,
    prompt_of,
    request_of,
    result_of,
    summary_in,
    tool_calls,
    words_of,
)
from pitboard.parsers.lines import open_log, records
from pitboard.parsers.steps import StepOutcome
from pitboard.parsers.titles import title_of
from pitboard.parsers.tools import digest, prompt_detail

_WINDOW = 1_048_576  # of every model but Gemma, by Gemini CLI's own table
_URGENCY = (Activity.ASKING, Activity.WORKING, Activity.IDLE)
_QUOTA_SPENT = r"(?i)exhausted your (?:daily quota|capacity)|usage limit reached|reached your daily"
_LIMITED_MODEL = r"limit reached for ((?:gemini|gemma)[\w.-]*\w)"


class ChatParser(Parser):
    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        state.update({"session": "", "thread": "", "at": 0.0, "epoch": 0} | state)
        self._folder = project_folder(path)
        self._news: Json = {}

    @property
    def is_unknown(self) -> bool:
        return "foreign" in self.state and not self.state.get("understood")

    def feed(self, line: bytes, position: int) -> None:
        self.take(load(line), position)

    def take(self, record: Json, position: int) -> None:
        state = self.state
        if "id" in record and record.get("type") in ("user", "gemini", "info", "error", "warning"):
            self._begin({})
            self._message(record, position)
            state["understood"] = True
        elif "sessionId" in record and "projectHash" in record:
            self._begin(record)
        elif any(key.startswith("$") for key in record):
            state.pop("restating", None)
            for message in messages_in(record):
                self._note_summary(message)
            if summary := string(mapping(record.get("$set")).get("summary")):
                self._news.update(title=summary, title_rank=2)
        else:
            state["foreign"] = True

    def _begin(self, header: Json) -> None:
        state, (folder, name) = self.state, os.path.split(self.path)
        if state["session"]:
            return
        own, parent = string(header.get("sessionId")) or name.partition(".")[0], os.path.basename(folder)
        state.update(session=own, at=moment(header.get("startTime"), 0.0))
        if header.get("kind") == "subagent" or parent_by_place(self.path):
            # Older versions keep a subagent's chat beside its parent's, under the parent's id.
            nested = not name.startswith("session-")
            state.update(session=parent if nested else own, thread=own if nested else f"{digest(name.encode()):x}")
        elif self.path in (files := session_files(self.path)):
            state["epoch"] = sum(1 + _compressions(earlier) for earlier in files[: files.index(self.path)])

    def _owner(self) -> Owner:
        return Owner(self.state["session"], self.state["thread"], self.state["at"], 0)

    def _mark(self, message: Json, kind: TimelineKind, detail: str = "", size: int = 0) -> None:
        key = f"gemini:{string(message.get('id'))}:{kind}"
        self.events.timeline.append(TimelineEvent(key, *self._owner(), kind, detail, size))

    def _note_summary(self, message: Json) -> bool:
        state = self.state
        if summary_in(message) is None:
            return False
        if message.get("id") != state.get("summary"):
            state.update(summary=message.get("id"), at=moment(message.get("timestamp"), state["at"]))
            self._mark(message, TimelineKind.COMPACTION, size=state.get("context", 0))
            state["epoch"] += 1
            self._news.setdefault("last_at", state["at"])
        return True

    def _message(self, message: Json, position: int) -> None:
        state, news = self.state, self._news
        state["at"] = moment(message.get("timestamp"), state["at"])
        if self._note_summary(message):
            state["restating"] = True  # the messages that it kept follow, under new ids
            return
        if state.get("restating") and not message.get("tokens"):
            return
        state.pop("restating", None)
        if message["type"] == "gemini":
            self._reply(message, position)
        elif prompt := prompt_of(message):
            news["activity"] = Activity.WORKING
            if not state["thread"]:
                self._mark(message, TimelineKind.PROMPT, prompt_detail(prompt), len(prompt))
            if not state.get("titled") and not state["epoch"] and "title" not in news:
                news.update(title=title_of(prompt), title_rank=1)
            state["titled"] = True
        elif is_interrupt(message):
            news["activity"] = Activity.IDLE
            self._mark(message, TimelineKind.INTERRUPT)
        elif message["type"] == "error":
            self._error(message)
        else:
            return
        news.setdefault("started", state["at"])
        news["last_at"] = max(state["at"], news.get("last_at", 0))

    def _error(self, message: Json) -> None:
        """Note an error that ended a turn. One from a slash command, between turns, changes nothing."""
        state, text = self.state, words_of(message)[:2000]
        is_in_turn = self._news.get("activity", state.get("activity")) in (Activity.WORKING, Activity.ASKING)
        ends_turn = is_in_turn or text.startswith("[API Error")
        if ends_turn:
            self._news["activity"] = Activity.FAILED
        if re.search(_QUOTA_SPENT, text):  # each model has a quota of its own
            named = re.search(_LIMITED_MODEL, text)
            self._mark(
                message, TimelineKind.LIMIT, LimitScope("quota", named[1] if named else state.get("model", "")).detail
            )
        elif ends_turn:
            self._mark(message, TimelineKind.ERROR)

    def _is_call(self, message: Json) -> bool:
        """Tell a model's reply from one that Gemini CLI made up, or that only holds the last reply's tools."""
        if message.get("tokens") is not None:
            return True
        is_own_reply = "tokens" in message or words_of(message) or self.state.get("context") == 0
        return bool(string(message.get("model")) and is_own_reply)

    def _call(self, message: Json, model: str, call_id: str) -> None:
        state, tokens = self.state, mapping(message.get("tokens"))
        keys = ("input", "cached", "tool", "output", "thoughts")
        context, cached, tool, output, thoughts = (amount(tokens.get(key)) for key in keys)
        usage = max(0, context - cached) + tool, output + thoughts, cached, 0, 0, context
        self.events.add_call(Call(call_id, *self._owner(), model, *usage, state["epoch"], "end_turn"))
        state.update(context=context, model=model)
        if context and not state["epoch"]:
            state.setdefault("start_context", context)
        if model.startswith("gemini"):
            self._news["window"] = _WINDOW

    def _reply(self, message: Json, position: int) -> None:
        model, call_id = string(message.get("model")), f"gemini:{string(message['id'])}"
        if not string(message["id"]):
            raise Malformed("a reply has no id")
        if self._is_call(message):
            self._call(message, model, call_id)
        activity = Activity.IDLE if words_of(message) else Activity.WORKING
        doings = [self._tool(key, call, model, call_id, position) for key, call in tool_calls(message)]
        self._news["activity"] = min(doings, key=_URGENCY.index, default=activity)

    def _tool(self, key: str, call: Json, model: str, call_id: str, position: int) -> Activity:
        request, (output, outcome) = request_of(call, self._folder), result_of(call)
        tool = self.events.tools.setdefault(key, request.row(key, self._owner(), model, call_id, position))
        if child := string(call.get("agentId")):
            finished = outcome is not StepOutcome.NONE or None
            kind, description = tool.target or request.name, request.telling_text() or None
            self.events.subagents.append(Subagent(tool.session, child, None, kind, description, key, finished=finished))
        if outcome is StepOutcome.NONE:
            asks = request.kind is ToolKind.ASK or call.get("status") == "awaiting_approval"
            return Activity.ASKING if asks else Activity.WORKING
        self.events.add_result(key, len(output), outcome is StepOutcome.FAILED)
        self._news["last_at"] = max(moment(call.get("timestamp"), 0.0), self._news.get("last_at", 0))
        return Activity.IDLE if call["status"] == "cancelled" or request.name == "complete_task" else Activity.WORKING

    def finish(self) -> Events:
        state, news, folder = self.state, self._news, self._folder or None
        state["activity"] = news.get("activity", state.get("activity"))
        if not state.get("understood") or not (news or self.events.timeline):
            return self.events
        if state["thread"]:
            finished = news["activity"] in (Activity.IDLE, Activity.FAILED) if "activity" in news else None
            last_at = news.get("last_at")
            child = Subagent(state["session"], state["thread"], self.path, last_at=last_at, finished=finished)
            self.events.subagents.append(child)
            self.events.sessions.append(Session(state["session"], cwd=folder, last_at=last_at))
            return self.events
        news.update(epoch=state["epoch"], start_context=state.get("start_context"))
        self.events.sessions.append(Session(state["session"], self.path, folder, **news))
        return self.events


def _compressions(path: str) -> int:
    def count(lines: Iterable[Json]) -> int:
        found = (message for record in lines for message in messages_in(record) if summary_in(message) is not None)
        return len({string(message.get("id")) for message in found})

    with suppress(OSError, Malformed):
        if is_document(path):
            return count(document_records(path))
        with open_log(path) as file:
            return count(records(file))
    return 0


def document_changes(path: str, state: Json) -> Changes:
    """Read the whole document again. Older versions write it anew, so it may be found half written."""
    parser, skipped = ChatParser(path, {}), 0
    try:
        found = document_records(path)
    except Malformed:
        return Changes(Events(), skipped=1)
    for record in found:
        try:
            parser.take(record, 0)
        except Malformed:
            skipped += 1
    return Changes(parser.finish(), skipped)
