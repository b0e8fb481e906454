"""Claude Code's transcripts, as numbers."""

import os
from datetime import UTC, datetime

from pitboard.parsers.base import (
    LAST_MOMENT,
    Json,
    Malformed,
    Parser,
    load,
    mapping,
    moment,
    number,
    objects,
    string,
    text_of,
)
from pitboard.parsers.claude.messages import (
    IMAGE_CHARACTERS,
    INTERRUPTED,
    SYNTHETIC,
    context_of,
    limit_reached,
    prompt_text,
    searches_behind,
    tool_facts,
    usage_counts,
)
from pitboard.parsers.claude.records import (
    DECODER,
    INPUT,
    PROMPT,
    ContentBlock,
    MessageUsage,
    ResponseIds,
    ResultPart,
    TranscriptMessage,
    TranscriptRecord,
    from_dict,
)
from pitboard.parsers.events import (
    SIDE,
    Activity,
    Call,
    Events,
    PackedTool,
    Session,
    Subagent,
    TimelineEvent,
    TimelineKind,
    ToolKind,
)
from pitboard.parsers.titles import title_of
from pitboard.parsers.tools import prompt_detail

_TITLES = {"summary": ("summary", 2), "ai-title": ("aiTitle", 2), "custom-title": ("customTitle", 3)}
_HOOKS_HEARD = ("SessionStart", "UserPromptSubmit")  # plain output of these two reaches the model
_MOST_SEARCHES_RUNNING = 50
_NO_POSITION = -1  # of an echo, which is no line of its own
# Others are looked up by their id or their name, which takes a row.
_PACKED = frozenset(("Read", "Bash", "PowerShell", "Edit", "MultiEdit", "Write", "Grep", "Glob", "LS"))
_EPOCH = datetime.fromtimestamp(0, UTC)
_WORKING, _IDLE, _ASK = Activity.WORKING, Activity.IDLE, ToolKind.ASK
# The defaults of the fields that no transcript gives.
_LATER_FIELDS = tuple(Call._field_defaults[name] for name in Call._fields[Call._fields.index("searches") + 1 :])


def open_parser(path: str, state: Json) -> Parser:
    return (SubagentMetaParser if path.endswith(".meta.json") else TranscriptParser)(path, state)


def subagent_logs(path: str) -> list[str]:
    folders = os.walk(os.path.join(path.removesuffix(".jsonl"), "subagents"))
    return sorted(
        os.path.join(folder, name) for folder, _, names in folders for name in names if name.endswith(".jsonl")
    )


def _owner_by_path(path: str) -> tuple[str, str]:
    """The session and the subagent that a file's place suggests."""
    folder, name = os.path.split(path)
    stem = name.removesuffix(".jsonl").removesuffix(".meta.json")
    above, nested, _ = (folder + os.sep).rpartition(f"{os.sep}subagents{os.sep}")
    if nested:
        return os.path.basename(above), stem.removeprefix("agent-")
    return stem, stem.removeprefix("agent-") if stem.startswith("agent-") else ""


def _size_of(parts: list[ResultPart]) -> int:
    texts = [part.text for part in parts if part.text is not None]
    return len("\n".join(texts)) + IMAGE_CHARACTERS * sum(part.type == "image" for part in parts)


def _has_no_count(usage: MessageUsage) -> bool:
    return usage.output_tokens is usage.cache_read_input_tokens is usage.cache_creation_input_tokens is None


def _weight(message: TranscriptMessage) -> tuple[int, int, bool]:
    """Of the lines of one response, the heaviest has its usage."""
    usage = message.usage or MessageUsage()
    sent = (usage.input_tokens or 0) + (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
    return usage.output_tokens or 0, sent, bool(message.stop_reason)


class TranscriptParser(Parser):
    """`feed`, `_end_run` and `_results` are most of a first scan, and are written for speed.

    A response is a run of lines, one for each of its blocks. Its call is made once, when the run ends.
    """

    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        named, self.agent = _owner_by_path(path)
        self.session: str = state.get("session", named)
        self.at: float = state.get("at", 0.0)
        self.epoch: int = state.get("epoch", 0)
        self.activity: Activity | None = None
        self.cwd = ""
        self.branch: str | None = None
        self.first_at = self.last_at = 0.0
        self.title: tuple[int, str | None] = (0, None)
        self._ids = ResponseIds(state, self.events.reused_ids)
        self._searching: dict[str, str] = state.setdefault("searching", {})  # the model, by the tool call's id
        self._run: list[tuple[TranscriptRecord, TranscriptMessage, MessageUsage, float, int]] = []
        self._run_of = ("", "", "", 0)  # the message's id, and the session, thread and rank of its call
        self._tools: dict[str, PackedTool] = {}
        self._running: dict[str, str] = {}  # the call of each tool that has no result yet
        self._with_rows: set[str] = set()  # calls whose tools must be rows of their own

    def feed(self, line: bytes, position: int) -> None:
        try:
            record = DECODER.strictly(line)
        except DECODER.REFUSED:
            record = from_dict(load(line))
        if record.sessionId:
            self.session = record.sessionId
        if not self.cwd:
            self.cwd = record.cwd
        thread = record.agentId or self.agent or "sidechain" if self.agent or record.isSidechain else ""
        kind, message = record.type, record.message
        if kind == "assistant":
            if message is not None and message.model == SYNTHETIC:
                self._made_up(load(line), thread)
            else:
                self._response(record, thread, position, 1 if thread else 0)
        elif kind == "user":
            if message is None:
                raise Malformed("a message is missing")
            if self._run:
                self._end_run()
            if type(message.content) is not list or not self._results(message.content, thread, line):
                self._user(load(line), thread)
                return
            self._note_time(record.timestamp)
            if self.agent or not thread:
                self.activity = _WORKING
        elif kind == "attachment":
            tag = record.attachment
            if tag is not None and (tag.type == "hook_additional_context" or tag.hookEvent in _HOOKS_HEARD):
                self._attachment(load(line), thread)
        elif kind == "system":
            self._end_run()
            self._system(load(line), thread)
        elif kind == "progress":
            if record.data is not None and record.data.type == "agent_progress":
                self._echo(mapping(load(line).get("data")))
        elif kind in _TITLES:
            key, rank = _TITLES[kind]
            if rank >= self.title[0] and (title := string(load(line).get(key))):
                self.title = rank, title

    def _note_time(self, stamp: datetime | None) -> float:
        if stamp is not None and 0.0 < (at := (stamp - _EPOCH).total_seconds()) < LAST_MOMENT:
            self.at = at
        else:
            at = self.at
        if at > self.last_at:
            self.last_at = at
            if not self.first_at:
                self.first_at = at
        return at

    def _time(self, record: Json) -> float:
        self.at = moment(record.get("timestamp"), self.at)
        return self._note_time(None)

    def _doing(self, thread: str, activity: Activity) -> None:
        if self.agent or not thread:
            self.activity = activity

    def _mark(self, record: Json, thread: str, kind: TimelineKind, detail: str = "", size: int = 0) -> None:
        at = self._time(record)
        key = string(record.get("uuid")) or f"{self.session}:{thread}:{at}:{kind}"
        rank = 2 if "forkedFrom" in record else 1 if thread else 0
        self.events.timeline.append(TimelineEvent(key, self.session, thread, at, rank, kind, detail[:200], size))

    def _made_up(self, record: Json, thread: str) -> None:
        self._end_run()
        if limit := limit_reached(record, self._time(record)):
            self._mark(record, thread, TimelineKind.LIMIT, *limit)
        has_failed = limit or record.get("isApiErrorMessage") or record.get("error")
        self._doing(thread, Activity.FAILED if has_failed else _IDLE)

    def _response(self, record: TranscriptRecord, thread: str, position: int, rank: int) -> None:
        if (message := record.message) is None:
            raise Malformed("a message is missing")
        at, usage, session = self._note_time(record.timestamp), message.usage, self.session
        if usage is None or (usage.input_tokens is None and _has_no_count(usage)):
            if not message.id:
                return
            usage = MessageUsage()  # some relays send no counts, and the call is then uncounted
        if not message.id:
            raise Malformed("a response without an id")
        if record.requestSessionId and record.requestSessionId != session:
            session, rank = record.requestSessionId, 2
        if (run_of := (message.id, session, thread, rank)) != self._run_of:
            if self._run:
                self._end_run()
            self._run_of = run_of
        if usage.iterations:
            self._advisors(usage.iterations, message.id, session, at, rank)
        self._run.append((record, message, usage, at, position))

    def _end_run(self) -> None:
        if not (run := self._run):
            return
        self._run = []
        record, message, usage, began, _ = first = run[0]
        stop = message.stop_reason
        for later, its_message, its_usage, at, _ in run[1:]:
            if at < began:
                began = at
            stop = its_message.stop_reason
            if (its_usage.output_tokens or 0) > (usage.output_tokens or 0) or (
                (stop != message.stop_reason or its_usage != usage) and _weight(its_message) > _weight(message)
            ):
                record, message, usage = later, its_message, its_usage
        given_id, session, thread, rank = self._run_of
        fresh, read = usage.input_tokens or 0, usage.cache_read_input_tokens or 0
        written, lifetimes, server = usage.cache_creation_input_tokens or 0, usage.cache_creation, usage.server_tool_use
        sent, hour = fresh + read + written, 0 if lifetimes is None else lifetimes.ephemeral_1h_input_tokens or 0
        context = context_of(usage.iterations, sent) if usage.iterations else sent
        request, model, miss = record.requestId or "", message.model, message.diagnostics
        call_id = self._ids.call_of(thread, given_id, first[0].uuid, request, sent, bool(message.stop_reason))
        fields = (
            call_id,
            session,
            thread,
            began,
            rank,
            model,
            fresh,
            usage.output_tokens or 0,
            read,
            written,
            hour if hour < written else written,
            context,
            self.epoch,
            message.stop_reason or "",
            record.perTurnEffort or record.effort or "",
            1 if usage.speed == "fast" else 0,  # sqlite3 binds a bool or an enum several times slower
            1 if usage.inference_geo == "us" else 0,
            request,
            string(mapping(mapping(miss).get("cache_miss_reason")).get("type")) if miss else "",
            record.version,
            1,
            record.gitBranch or "",
            0 if server is None else server.web_search_requests or 0,
        )
        events, call = self.events, Call._make(fields + _LATER_FIELDS)
        if call_id in events.calls:
            events.add_call(call)
        else:
            events.calls[call_id] = call
        activity, tools = _IDLE if stop == "end_turn" or stop == "stop_sequence" else _WORKING, self._tools
        for _, message, _, _, position in run:
            for block in message.content if type(message.content) is list else ():
                if block.type == "tool_use" and (key := block.id):
                    name = block.name
                    kind, target, digest = tool_facts(name, block.input if type(block.input) is dict else {})
                    if key not in tools:
                        tools[key] = tool = [key, name, kind._value_, target, digest, position, None, 0]
                        events.packed_tools.setdefault(call_id, []).append(tool)
                        self._running[key] = call_id
                    if name not in _PACKED or call_id != given_id:
                        self._with_rows.add(call_id)
                        if name == "WebSearch" and position != _NO_POSITION:
                            self._searching[key] = model
                    activity = Activity.ASKING if kind is _ASK else _WORKING
        if not thread:
            self.branch = record.gitBranch
            if "start_context" not in self.state:
                self.state["start_context"] = context or None
        if position != _NO_POSITION and (self.agent or not thread):
            self.activity = activity

    def _advisors(self, iterations: object, message_id: str, session: str, at: float, rank: int) -> None:
        """An advisor model's tokens are in no top-level figure."""
        context_of(iterations, 0)  # so that a count that is none spoils this line, and not a later one
        for index, item in enumerate(objects(iterations)):
            if item.get("type") == "advisor_message":
                counts = usage_counts(item)
                key = f"{message_id}:{at}" if message_id in self._ids.reused else message_id
                owner = (f"{key}:advisor:{index}", session, SIDE + "advisor", at, rank)
                self.events.add_call(Call(*owner, string(item.get("model")), *counts, stop="end_turn"))

    def _results(self, content: list[ContentBlock], thread: str, line: bytes | None) -> bool:
        """Whether there were any."""
        found, tools = False, self._tools
        for block in content:
            if block.type == "tool_result":
                found, key, result = True, block.tool_use_id, block.content
                size = len(result) if isinstance(result, str) else _size_of(result or [])
                if (tool := tools.get(key)) is None:
                    self.events.add_result(key, size, 1 if block.is_error else 0)
                else:
                    tool[-2], tool[-1] = size, 1 if block.is_error else 0
                    self._running.pop(key, None)
                if self._searching and key in self._searching and line:
                    self._searched(block, thread, load(line))
        if found:
            self._ids.note_input(thread, INPUT)
        return found

    def _searched(self, result: ContentBlock, thread: str, record: Json) -> None:
        """The fee is a row of its own, since the call that asked for the search may be stored already."""
        model = self._searching.pop(result.tool_use_id)
        if not result.is_error and (searches := searches_behind(mapping(record.get("toolUseResult")))):
            payer = string(record.get("requestSessionId")) or self.session
            owner = payer, SIDE + "search", self._time(record), 2 if payer != self.session else int(bool(thread))
            fee = Call(f"search:{result.tool_use_id}", *owner, model, 0, 0, 0, 0, 0, 0, stop="end_turn", counts=0)
            self.events.add_call(fee._replace(searches=searches, branch=string(record.get("gitBranch"))))

    def _user(self, record: Json, thread: str) -> None:
        text = text_of(mapping(record.get("message")).get("content"))
        self._ids.note_input(thread, INPUT)
        if text.startswith(INTERRUPTED):
            self._mark(record, thread, TimelineKind.INTERRUPT)
            self._doing(thread, Activity.IDLE)
        elif record.get("isCompactSummary"):
            self.state.setdefault("start_context", None)
        elif text.startswith("Base directory for this skill:"):
            self._mark(record, thread, TimelineKind.SKILL_CONTEXT, os.path.basename(text.partition("\n")[0]), len(text))
        elif prompt := prompt_text(record, text):
            self._prompt(record, thread, prompt)

    def _prompt(self, record: Json, thread: str, prompt: str) -> None:
        self._doing(thread, Activity.WORKING)
        self._ids.note_input(thread, PROMPT)
        if not thread:
            self._mark(record, thread, TimelineKind.PROMPT, prompt_detail(prompt), len(prompt))
            if not self.state.get("titled") and not self.title[0]:
                self.title, self.state["titled"] = (1, title_of(prompt)), True
        elif prompt == "Warmup" and self.agent:
            self.events.subagents.append(Subagent(self.session, thread, type="Warmup"))

    def _attachment(self, record: Json, thread: str) -> None:
        attachment = mapping(record.get("attachment"))
        kind = attachment.get("type")
        if kind == "hook_additional_context":
            content = attachment.get("content")
            size = sum(len(string(part)) for part in (content if type(content) is list else [content]))
        elif kind == "hook_success" and attachment.get("hookEvent") in _HOOKS_HEARD:
            size = len(string(attachment.get("content")))
        else:
            return
        if size:
            self._mark(record, thread, TimelineKind.HOOK_CONTEXT, string(attachment.get("hookName")), size)

    def _system(self, record: Json, thread: str) -> None:
        subtype = record.get("subtype")
        if subtype == "compact_boundary":
            facts = mapping(record.get("compactMetadata"))
            before = int(number(facts.get("preTokens")) or 0)
            self._mark(record, thread, TimelineKind.COMPACTION, string(facts.get("trigger")), before)
            if self.agent or not thread:
                self.epoch += 1
            if facts.get("trigger") == "manual":
                self._doing(thread, Activity.IDLE)
        elif subtype == "turn_duration" and not self._has_failed():
            self._doing(thread, Activity.IDLE)

    def _has_failed(self) -> bool:
        """Tell whether an error was the last thing to happen, in this read or in an earlier one."""
        return self.activity is Activity.FAILED if self.activity else bool(self.state.get("failed"))

    def _echo(self, data: Json) -> None:
        """Some versions echo a subagent's messages in the parent's file, which may be their only trace."""
        whole, thread = mapping(data.get("message")), string(data.get("agentId")) or "sidechain"
        record = from_dict(whole)
        if record.type == "assistant" and record.message and record.message.model == SYNTHETIC:
            self._made_up(whole, thread)
        elif record.type == "assistant":
            self._response(record, thread, _NO_POSITION, rank=2)
        elif record.type == "user" and record.message and type(record.message.content) is list:
            self._end_run()
            self._results(record.message.content, thread, None)

    def finish(self) -> Events:
        self._end_run()
        self.events.unpack([*self._with_rows, *self._running.values()])
        self._ids.save()
        self.state["searching"] = dict(list(self._searching.items())[-_MOST_SEARCHES_RUNNING:])
        self.state.update(session=self.session, at=self.at, epoch=self.epoch, failed=self._has_failed())
        times = self.first_at or None, self.last_at or None
        if not self.at:  # no conversation yet: a title or a setting alone is not a session
            self.state["title"] = max(self.title, tuple(self.state.get("title", (0, None))), key=lambda t: t[0])
        elif self.agent:
            finished = None if self.activity is None else self.activity in (Activity.IDLE, Activity.FAILED)
            self.events.subagents.append(
                Subagent(self.session, self.agent, self.path, last_at=times[1], finished=finished)
            )
            self.events.sessions.append(Session(self.session, None, self.cwd or None, None, 0, *times))
        else:
            rank, title = max(self.title, tuple(self.state.pop("title", (0, None))), key=lambda t: t[0])
            news = Session(self.session, self.path, self.cwd or None, title, rank, *times, self.activity, self.epoch)
            self.events.sessions.append(
                news._replace(start_context=self.state.get("start_context"), branch=self.branch or None)
            )
        return self.events


class SubagentMetaParser(Parser):
    """`agent-<id>.meta.json`: one line, rewritten when the subagent ends."""

    def feed(self, line: bytes, position: int) -> None:
        meta = load(line)
        kind, description, tool = (string(meta.get(key)) or None for key in ("agentType", "description", "toolUseId"))
        finished = True if meta.get("finished") is True else None
        self.events.subagents.append(
            Subagent(*_owner_by_path(self.path), None, kind, description, tool, None, finished)
        )

    def finish(self) -> Events:
        return self.events
