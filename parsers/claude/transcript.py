"""Claude Code's transcripts, as numbers.

Every line is decoded to a `TranscriptRecord`. The rare ones that need more fields than it has are then read as dicts.
records.py is imported at the first line, so that a hook that finds no new line does not wait for msgspec to load.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from datetime import UTC, datetime
from operator import itemgetter
from sys import intern
from typing import TYPE_CHECKING

from pitboard.parsers.base import (
    LAST_MOMENT,
    Json,
    Malformed,
    Parser,
    load,
    mapping,
    moment,
    string,
    text_of,
    whole_number,
)
from pitboard.parsers.claude.messages import (
    INTERRUPTED,
    SKILL_TEXT,
    SYNTHETIC,
    context_of,
    limit_reached,
    prompt_text,
    searches_behind,
    tool_facts,
    usage_counts,
)
from pitboard.parsers.claude.response_ids import INPUT, PROMPT, ResponseIds
from pitboard.parsers.events import (
    COPY_RANK,
    LONGEST_DETAIL,
    NO_POSITION,
    OWN_RANK,
    SIDE,
    SUBAGENT_RANK,
    TITLE_CHOSEN,
    TITLE_FROM_PROMPT,
    TITLE_GENERATED,
    Activity,
    Call,
    Events,
    Owner,
    PackedTool,
    Session,
    Subagent,
    TimelineEvent,
    TimelineKind,
    ToolKind,
    has_finished,
)
from pitboard.parsers.titles import title_of
from pitboard.parsers.tools import prompt_detail

if TYPE_CHECKING:
    from pitboard.parsers.claude.records import ContentBlock, Progress, TranscriptMessage, TranscriptRecord

# Each type of record that names a session has the name under its own key.
_TITLES = {
    "summary": ("summary", TITLE_GENERATED),
    "ai-title": ("aiTitle", TITLE_GENERATED),
    "custom-title": ("customTitle", TITLE_CHOSEN),
}
_NO_TITLE = (0, None)
_EPOCH = datetime.fromtimestamp(0, UTC)
_MOST_SEARCHES_RUNNING = 50
# These tools are packed into their call's row. Others are looked up by their id or their name, which takes a row.
_PACKED = frozenset(("Read", "Bash", "PowerShell", "Edit", "MultiEdit", "Write", "Grep", "Glob", "LS"))
_RESULT_SIZE = -2  # as an index into a packed tool
_FAILED = -1
# These are the defaults of a call's fields that no transcript gives. sqlite3 binds a bool several times slower.
_LATER_DEFAULTS = [Call._field_defaults[name] for name in Call._fields[Call._fields.index("searches") + 1 :]]
_LATER_FIELDS = tuple(int(default) if type(default) is bool else default for default in _LATER_DEFAULTS)
_NO_COUNTS = usage_counts({})
# A scan needs these for most lines, and looking up an enum's member is slow.
_WORKING = Activity.WORKING
_IDLE = Activity.IDLE
_ASK = ToolKind.ASK


def open_parser(path: str, state: Json) -> Parser:
    if path.endswith(".meta.json"):
        return SubagentMetaParser(path, state)
    return TranscriptParser(path, state)


def subagent_logs(path: str) -> list[str]:
    """Return the transcripts of a session's subagents, at any depth."""
    found = []
    for folder, _, names in os.walk(os.path.join(path.removesuffix(".jsonl"), "subagents")):
        found += [os.path.join(folder, name) for name in names if name.endswith(".jsonl")]
    return sorted(found)


def owner_by_path(path: str) -> tuple[str, str]:
    """Return the session and the subagent that a file's place suggests."""
    folder, name = os.path.split(path)
    stem = name.removesuffix(".jsonl").removesuffix(".meta.json")
    above, nested, _ = (folder + os.sep).rpartition(f"{os.sep}subagents{os.sep}")
    if nested:
        return os.path.basename(above), stem.removeprefix("agent-")
    if stem.startswith("agent-"):
        return stem, stem.removeprefix("agent-")
    return stem, ""


def _import_decoder() -> Callable[[bytes], TranscriptRecord]:
    from pitboard.parsers.claude.records import decode_sound

    return decode_sound


def _decode_odd(line: bytes) -> TranscriptRecord:
    from pitboard.parsers.claude.records import decode_odd

    return decode_odd(line)


def _rank(thread: str, is_copy: bool) -> int:
    if is_copy:
        return COPY_RANK
    return SUBAGENT_RANK if thread else OWN_RANK


def _miss_reason(diagnostics: object) -> str:
    """Return why a call missed the cache, if the API said."""
    return string(mapping(mapping(diagnostics).get("cache_miss_reason")).get("type"))


class _Response:
    """The lines of one response, which has a line for each of its blocks."""

    __slots__ = ("began", "first_uuid", "key", "lines", "message", "record")

    def __init__(
        self,
        key: tuple[str, str, str, int],
        at: float,
        record: TranscriptRecord,
        message: TranscriptMessage,
        position: int,
    ) -> None:
        self.key = key  # the message's id, and the session, thread and rank of its call
        self.first_uuid = record.uuid
        self.began = at
        self.lines = [(message, position)]
        # These two are of the fullest line so far, whose usage is the response's.
        self.record = record
        self.message = message


class TranscriptParser(Parser):
    """Reads a session's or a subagent's transcript.

    The methods that read responses and tool results are most of a first scan's time, so they make few calls.
    """

    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        named, self.agent = owner_by_path(path)
        self.session: str = state.get("session", named)
        self.at: float = state.get("at", 0.0)
        self.epoch: int = state.get("epoch", 0)
        self.activity: Activity | None = None
        self.cwd = ""
        self.branch = ""
        self.first_at = 0.0
        self.last_at = 0.0
        self.title: tuple[int, str | None] = _NO_TITLE  # its rank and its text
        self._ids = ResponseIds(state, self.events.reused_ids)
        self._searching: dict[str, str] = state.setdefault("searching", {})  # the model, by the tool call's id
        self._response: _Response | None = None  # It becomes a call once its last line has been read.
        self._tools: dict[str, PackedTool] = {}
        self._tools_by_call: dict[str, list[PackedTool]] = {}
        self._running: dict[str, str] = {}  # the call of each tool that has no result yet
        self._with_rows: set[str] = set()  # calls whose tools must be rows of their own
        # This is no cached property, since one of those makes every attribute of the parser slower to reach.
        self._decode: Callable[[bytes], TranscriptRecord] | None = None

    def feed(self, line: bytes, position: int) -> None:
        decode = self._decode
        if decode is None:
            decode = self._decode = _import_decoder()
        try:
            record = decode(line)
        except (ValueError, RecursionError):
            record = _decode_odd(line)
        if record.sessionId != self.session and record.sessionId:
            self.session = record.sessionId
        if not self.cwd:
            self.cwd = record.cwd
        thread = ""
        if self.agent or record.isSidechain:
            thread = record.agentId or self.agent or "sidechain"
        kind = record.type
        if kind == "assistant":
            if record.message and record.message.model == SYNTHETIC:
                self._synthetic(load(line), thread)
            else:
                self._assistant(record, thread, position)
        elif kind == "user":
            self._user(record, thread, line)
        elif kind == "attachment":
            if record.attachment and (size := record.attachment.added_by_hook()):
                self._add_event(load(line), thread, TimelineKind.HOOK_CONTEXT, record.attachment.hookName, size)
        elif kind == "system":
            self._system(load(line), thread)
        elif kind == "progress":
            if record.data and record.data.type == "agent_progress":
                self._echo(record.data, line)
        elif kind in _TITLES:
            self._title(load(line), *_TITLES[kind])

    def _note_time(self, timestamp: datetime | None) -> float:
        """Return a record's time, or else the last one known, and extend the session's span to it."""
        at = 0.0
        if timestamp is not None:
            span = timestamp - _EPOCH
            # This is exactly `total_seconds`, which takes twice as long.
            at = (span.days * 86_400e6 + span.seconds * 1e6 + span.microseconds) / 1e6
        if 0.0 < at < LAST_MOMENT:
            self.at = at
        else:
            at = self.at
        if at > self.last_at:
            self.last_at = at
            if not self.first_at:
                self.first_at = at
        return at

    def _note_time_of(self, record: Json) -> float:
        """Do as `_note_time` does, for a record that was read as a dict."""
        self.at = moment(record.get("timestamp"), self.at)
        return self._note_time(None)

    def _note_activity(self, thread: str, activity: Activity) -> None:
        """Note what a thread is doing, if it is the one that this file belongs to."""
        if self.agent or not thread:
            self.activity = activity

    def _add_event(self, record: Json, thread: str, kind: TimelineKind, detail: str = "", size: int = 0) -> None:
        at = self._note_time_of(record)
        key = string(record.get("uuid")) or f"{self.session}:{thread}:{at}:{kind}"
        owner = Owner(self.session, thread, at, _rank(thread, is_copy="forkedFrom" in record))
        self.events.timeline.append(TimelineEvent(key, *owner, kind, detail[:LONGEST_DETAIL], size))

    def _title(self, record: Json, key: str, rank: int) -> None:
        title = string(record.get(key))
        if title and rank >= self.title[0]:
            self.title = (rank, title)

    def _assistant(self, record: TranscriptRecord, thread: str, position: int) -> None:
        """Add a line to the response under way, or begin the next response with it."""
        message = record.message
        if message is None:
            raise Malformed("a message is missing")
        at = self._note_time(record.timestamp)
        usage = message.usage
        if not message.id:
            if not usage.output_tokens and not usage.sent():
                return
            raise Malformed("a response without an id")
        session = record.requestSessionId or self.session
        rank = SUBAGENT_RANK if thread else OWN_RANK
        if position == NO_POSITION or session != self.session:
            rank = COPY_RANK
        key = (message.id, session, thread, rank)
        response = self._response
        if response and response.key != key:
            self._end_response()
            response = None
        if usage.iterations and (passes := usage.unusual_passes()):
            self._advisors(passes, message.id, session, at, rank)
        if response is None:
            self._response = _Response(key, at, record, message, position)
            return
        response.lines.append((message, position))
        if at < response.began:
            response.began = at
        fullest = response.message
        if usage == fullest.usage and message.stop_reason == fullest.stop_reason:
            return
        if usage.output_tokens > fullest.usage.output_tokens or message.fullness() > fullest.fullness():
            response.record = record
            response.message = message

    def _synthetic(self, record: Json, thread: str) -> None:
        """Read a reply that Claude Code wrote itself, such as an error."""
        self._end_response()
        limit = limit_reached(record, self._note_time_of(record))
        has_failed = limit or record.get("isApiErrorMessage") or record.get("error")
        if limit:
            self._add_event(record, thread, TimelineKind.LIMIT, *limit)
        elif has_failed:
            self._add_event(record, thread, TimelineKind.ERROR)
        self._note_activity(thread, Activity.FAILED if has_failed else Activity.IDLE)

    def _advisors(self, iterations: list[Json], message_id: str, session: str, at: float, rank: int) -> None:
        """Add the calls of an advisor model, whose tokens are in no top-level figure."""
        context_of(iterations, 0)  # A bad count there must spoil this line, and not a later one.
        for index, item in enumerate(iterations):
            if item.get("type") == "advisor_message":
                key = f"{message_id}:{at}" if message_id in self._ids.reused else message_id
                owner = Owner(session, SIDE + "advisor", at, rank)
                model = string(item.get("model"))
                call = Call(f"{key}:advisor:{index}", *owner, model, *usage_counts(item), stop="end_turn")
                self.events.add_call(call)

    def _end_response(self) -> None:
        """Add the call and the tools of the response under way, if there is one."""
        response = self._response
        if response is None:
            return
        self._response = None
        call = self._call_of(response)
        self.events.add_call(call)
        _, _, thread, _ = response.key
        call_id = call.id
        last_message, last_position = response.lines[-1]
        activity = _IDLE if last_message.stop_reason in ("end_turn", "stop_sequence") else _WORKING
        for message, position in response.lines:
            if type(message.content) is list:
                for block in message.content:
                    if block.type == "tool_use" and block.id:
                        activity = self._add_tool(block, position, call_id, response)
        if last_position != NO_POSITION and (self.agent or not thread):
            self.activity = activity
        if not thread:
            self.branch = call.branch
            if "start_context" not in self.state:
                self.state["start_context"] = call.context or None

    def _call_of(self, response: _Response) -> Call:
        """Return a response as a call. Its fields are given in order, since keywords take four times as long.

        The texts that most calls share are interned, so that calls take less memory while they wait to be stored.
        """
        message_id, session, thread, rank = response.key
        record = response.record
        message = response.message
        usage = message.usage
        request = record.requestId or ""
        stop = intern(message.stop_reason or "")
        written = usage.cache_creation_input_tokens
        hour = usage.cache_creation.ephemeral_1h_input_tokens if usage.cache_creation else 0
        sent = usage.input_tokens + usage.cache_read_input_tokens + written
        searches = usage.server_tool_use and usage.server_tool_use.web_search_requests
        fields = (
            self._ids.call_of(thread, message_id, response.first_uuid, request, sent, stop != ""),
            session,
            thread,
            response.began,
            rank,
            intern(message.model),
            usage.input_tokens,
            usage.output_tokens,
            usage.cache_read_input_tokens,
            written,
            hour if hour < written else written,
            context_of(usage.unusual_passes(), sent) if usage.iterations else sent,
            self.epoch,
            stop,
            record.perTurnEffort or record.effort or "",
            1 if usage.speed == "fast" else 0,
            1 if usage.inference_geo == "us" else 0,
            request,
            _miss_reason(message.diagnostics) if message.diagnostics else "",
            intern(record.version),
            1,  # It counts as a call.
            intern(record.gitBranch or ""),
            whole_number(searches) if searches else 0,
        )
        # This skips the named tuple's own constructor, which would run in Python for every call of a scan.
        return tuple.__new__(Call, fields + _LATER_FIELDS)

    def _add_tool(self, block: ContentBlock, position: int, call: str, response: _Response) -> Activity:
        """Add a tool call, and return what it leaves the agent doing."""
        key = block.id
        name = block.name
        kind, target, digest = tool_facts(name, block.input if type(block.input) is dict else {})
        if key not in self._tools:
            tool: PackedTool = [key, name, kind._value_, target, digest, position, None, 0]
            self._tools[key] = tool
            self._running[key] = call
            self._tools_by_call.setdefault(call, []).append(tool)
        has_reused_id = call != response.message.id
        if name not in _PACKED or has_reused_id:
            self._with_rows.add(call)
            if name == "WebSearch" and position != NO_POSITION:
                self._searching[key] = response.message.model
        return Activity.ASKING if kind is _ASK else _WORKING

    def _user(self, record: TranscriptRecord, thread: str, line: bytes) -> None:
        if record.message is None:
            raise Malformed("a message is missing")
        if self._response:
            self._end_response()
        self._ids.note_input(thread, INPUT)
        has_results = False
        if type(record.message.content) is list:
            for block in record.message.content:
                if block.type == "tool_result":
                    has_results = True
                    self._add_result(block)
                    if block.tool_use_id in self._searching:
                        self._add_search_fee(block, load(line), thread)
        if not has_results:
            self._user_text(load(line), thread)
            return
        self._note_time(record.timestamp)
        if self.agent or not thread:
            self.activity = _WORKING

    def _add_result(self, result: ContentBlock) -> None:
        key = result.tool_use_id
        size = len(result.content) if type(result.content) is str else result.size_of_parts()
        failed = 1 if result.is_error else 0
        if tool := self._tools.get(key):
            tool[_RESULT_SIZE] = size
            tool[_FAILED] = failed
            self._running.pop(key, None)
        else:
            self.events.add_result(key, size, failed)

    def _add_search_fee(self, result: ContentBlock, record: Json, thread: str) -> None:
        """Add a WebSearch's fee as a row of its own, since the call that asked for it may be stored already."""
        key = result.tool_use_id
        model = self._searching.pop(key)
        searches = searches_behind(mapping(record.get("toolUseResult")))
        if result.is_error or not searches:
            return
        payer = string(record.get("requestSessionId")) or self.session
        at = self._note_time_of(record)
        owner = Owner(payer, SIDE + "search", at, _rank(thread, is_copy=payer != self.session))
        fee = Call(f"search:{key}", *owner, model, *_NO_COUNTS, stop="end_turn", counts=0, searches=searches)
        self.events.add_call(fee._replace(branch=string(record.get("gitBranch"))))

    def _user_text(self, record: Json, thread: str) -> None:
        text = text_of(mapping(record.get("message")).get("content"))
        if text.startswith(INTERRUPTED):
            self._add_event(record, thread, TimelineKind.INTERRUPT)
            self._note_activity(thread, Activity.IDLE)
        elif record.get("isCompactSummary"):
            self.state.setdefault("start_context", None)
        elif text.startswith(SKILL_TEXT):
            skill = os.path.basename(text.partition("\n")[0])
            self._add_event(record, thread, TimelineKind.SKILL_CONTEXT, skill, len(text))
        elif prompt := prompt_text(record, text):
            self._prompt(record, thread, prompt)

    def _prompt(self, record: Json, thread: str, prompt: str) -> None:
        self._note_activity(thread, Activity.WORKING)
        self._ids.note_input(thread, PROMPT)
        if not thread:
            self._add_event(record, thread, TimelineKind.PROMPT, prompt_detail(prompt), len(prompt))
            if not self.state.get("titled") and self.title == _NO_TITLE:
                self.title = (TITLE_FROM_PROMPT, title_of(prompt))
                self.state["titled"] = True
        elif prompt == "Warmup" and self.agent:
            self.events.subagents.append(Subagent(self.session, thread, type="Warmup"))

    def _system(self, record: Json, thread: str) -> None:
        self._end_response()
        subtype = record.get("subtype")
        if subtype == "compact_boundary":
            facts = mapping(record.get("compactMetadata"))
            trigger = string(facts.get("trigger"))
            self._add_event(record, thread, TimelineKind.COMPACTION, trigger, whole_number(facts.get("preTokens")))
            if self.agent or not thread:
                self.epoch += 1
            if trigger == "manual":
                self._note_activity(thread, Activity.IDLE)
        elif subtype == "turn_duration" and not self._has_failed():
            self._note_activity(thread, Activity.IDLE)

    def _has_failed(self) -> bool:
        """Tell whether an error was the last thing to happen, in this read or in an earlier one."""
        if self.activity:
            return self.activity is Activity.FAILED
        return bool(self.state.get("failed"))

    def _echo(self, progress: Progress, line: bytes) -> None:
        """Read a subagent's record that some versions repeat in the parent's file, which may be its only trace."""
        thread = progress.agentId or "sidechain"
        record = progress.message
        if record is None:
            return
        message = record.message
        if record.type == "assistant" and message and message.model == SYNTHETIC:
            self._synthetic(load(line)["data"]["message"], thread)
        elif record.type == "assistant":
            self._assistant(record, thread, NO_POSITION)
        elif record.type == "user" and message and type(message.content) is list:
            self._end_response()
            for block in message.content:
                if block.type == "tool_result":
                    self._add_result(block)
                    self._ids.note_input(thread, INPUT)

    def finish(self) -> Events:
        self._end_response()
        self.events.pack(self._tools_by_call)
        self.events.unpack([*self._with_rows, *self._running.values()])
        self._ids.save()
        self.state["searching"] = dict(list(self._searching.items())[-_MOST_SEARCHES_RUNNING:])
        self.state.update(session=self.session, at=self.at, epoch=self.epoch, failed=self._has_failed())
        news = Session(self.session, cwd=self.cwd or None, started=self.first_at or None, last_at=self.last_at or None)
        if not self.at:  # A title or a setting alone is not a session, so the title waits for a conversation.
            self.state["title"] = self._take_title()
        elif self.agent:
            finished = has_finished(self.activity)
            self.events.subagents.append(
                Subagent(self.session, self.agent, self.path, last_at=news.last_at, finished=finished)
            )
            self.events.sessions.append(news)
        else:
            title_rank, title = self._take_title()
            news = news._replace(
                path=self.path,
                title=title,
                title_rank=title_rank,
                # A session that lies in several logs goes by its first prompt, or by its latest title.
                title_order=-self.first_at if title_rank == TITLE_FROM_PROMPT else self.at,
                activity=self.activity,
                epoch=self.epoch,
                start_context=self.state.get("start_context"),
                branch=self.branch or None,
            )
            self.events.sessions.append(news)
        return self.events

    def _take_title(self) -> tuple[int, str | None]:
        """Return the better of this read's title and the one that an earlier read left in the state."""
        return max(self.title, tuple(self.state.pop("title", _NO_TITLE)), key=itemgetter(0))


class SubagentMetaParser(Parser):
    """Reads `agent-<id>.meta.json`: one line, which is rewritten when the subagent ends."""

    def feed(self, line: bytes, position: int) -> None:
        meta = load(line)
        subagent = Subagent(
            *owner_by_path(self.path),
            type=string(meta.get("agentType")) or None,
            description=string(meta.get("description")) or None,
            launched_by=string(meta.get("toolUseId")) or None,
            finished=True if meta.get("finished") is True else None,
        )
        self.events.subagents.append(subagent)

    def finish(self) -> Events:
        return self.events
