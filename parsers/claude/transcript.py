"""Claude Code's transcripts, as numbers."""

import os

import orjson

from pitboard.parsers.base import (
    MALFORMED,
    Json,
    Malformed,
    Parser,
    load,
    mapping,
    moment,
    number,
    objects,
    required,
    string,
    text_of,
)
from pitboard.parsers.claude.messages import (
    INTERRUPTED,
    SYNTHETIC,
    limit_reached,
    prompt_text,
    result_size,
    tool_facts,
    usage_counts,
)
from pitboard.parsers.claude.responses import Responses
from pitboard.parsers.events import (
    SIDE,
    Activity,
    Call,
    Events,
    Session,
    Subagent,
    TimelineEvent,
    TimelineKind,
    Tool,
    ToolKind,
)
from pitboard.parsers.tools import prompt_detail

_DUPLICATE_RESULT = b',"toolUseResult":'
_TITLES = {"summary": ("summary", 2), "ai-title": ("aiTitle", 2), "custom-title": ("customTitle", 3)}
_WORTH_CUTTING = 1500
_RUNNING = None, 0  # a tool's result_size and failed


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


def _without_duplicate_result(line: bytes) -> Json | None:
    """Most bytes of a history are `toolUseResult`, a second copy of a result that we have no use for.

    If the line up to that key is a whole object with all we need, the rest goes unparsed. Any other layout fails
    that test and is parsed in full.
    """
    cut = line.find(_DUPLICATE_RESULT)
    if cut < 0 or not line.endswith(b"}\n"):
        return None
    try:
        head: Json = orjson.loads(line[:cut] + b"}")
        usable = head["type"] == "user" and "timestamp" in head and "isSidechain" in head
        return head if usable and head["message"]["content"][0]["type"] == "tool_result" else None
    except MALFORMED:
        return None


class TranscriptParser(Parser):
    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        named, self.agent = _owner_by_path(path)
        self.session: str = state.get("session", named)
        self.at: float = state.get("at", 0.0)
        self.epoch: int = state.get("epoch", 0)
        self.activity: Activity | None = None
        self.cwd = ""
        self.first_at = self.last_at = 0.0
        self.title: tuple[int, str | None] = (0, None)
        self._responses = Responses(self.events)

    def feed(self, line: bytes, position: int) -> None:
        record = (len(line) > _WORTH_CUTTING and _without_duplicate_result(line)) or load(line)
        get = record.get
        kind = get("type")
        if type(session := get("sessionId")) is str and session:
            self.session = session
        if not self.cwd:
            self.cwd = string(get("cwd"))
        thread = ""
        if self.agent or get("isSidechain") is True:
            thread = string(get("agentId")) or self.agent or "sidechain"
        if kind == "assistant":
            self._assistant(record, thread, position)
        elif kind == "user":
            self._user(record, thread)
        elif kind == "attachment":
            self._attachment(record, thread)
        elif kind == "system":
            self._system(record, thread)
        elif kind == "progress":
            self._progress(mapping(get("data")))
        elif type(kind) is str and kind in _TITLES:
            key, rank = _TITLES[kind]
            if rank >= self.title[0] and (title := string(get(key))):
                self.title = rank, title

    def _time(self, record: Json) -> float:
        self.at = at = moment(record.get("timestamp"), self.at)
        if at > self.last_at:
            self.last_at = at
            self.first_at = self.first_at or at
        return at

    def _doing(self, thread: str, activity: Activity) -> None:
        if self.agent or not thread:
            self.activity = activity

    def _mark(self, record: Json, thread: str, kind: TimelineKind, detail: str = "", size: int = 0) -> None:
        at = self._time(record)
        key = string(record.get("uuid")) or f"{self.session}:{thread}:{at}:{kind}"
        rank = 2 if "forkedFrom" in record else bool(thread)
        self.events.timeline.append(TimelineEvent(key, self.session, thread, at, rank, kind, detail[:200], size))

    def _assistant(self, record: Json, thread: str, position: int, echo: bool = False) -> None:
        message = required(record.get("message"))
        get, at = message.get, self._time(record)
        if (model := get("model")) == SYNTHETIC:
            if limit := limit_reached(record, at):
                self._mark(record, thread, TimelineKind.LIMIT, *limit)
            self._doing(thread, Activity.IDLE)
            return
        usage, call_id, stop = get("usage"), get("id"), get("stop_reason")
        if not usage:
            return
        if type(call_id) is not str or not call_id:
            raise Malformed("a response without an id")
        session, rank = self.session, 2 if echo else 1 if thread else 0
        if (payer := record.get("requestSessionId")) and type(payer) is str and payer != session:
            session, rank = payer, 2
        counts = usage_counts(usage)
        self._responses.add(
            (call_id, session, thread, rank, self.epoch), at, counts, record, type(stop) is str and stop
        )
        if usage.get("iterations"):
            self._advisors(usage, call_id, session, at, rank)
        activity = Activity.IDLE if stop == "end_turn" or stop == "stop_sequence" else Activity.WORKING
        content, tools = get("content"), self.events.tools
        for block in content if type(content) is list else ():
            if type(block) is dict and block.get("type") == "tool_use" and (tool_id := string(block.get("id"))):
                name = string(block.get("name"))
                kind, target, digest = tool_facts(name, mapping(block.get("input")))
                if tool_id not in tools:
                    model = string(model)
                    row = tool_id, session, thread, at, rank, model, call_id, name, kind, target, digest, position
                    tools[tool_id] = tuple.__new__(Tool, row + _RUNNING)
                activity = Activity.ASKING if kind == ToolKind.ASK else Activity.WORKING
        if not thread and "start_context" not in self.state:
            self.state["start_context"] = counts[5] or None
        if not echo and (self.agent or not thread):
            self.activity = activity

    def _advisors(self, usage: Json, call_id: str, session: str, at: float, rank: int) -> None:
        """An advisor model's tokens are in no top-level figure."""
        for index, item in enumerate(objects(usage["iterations"])):
            if item.get("type") == "advisor_message":
                owner = (f"{call_id}:advisor:{index}", session, SIDE + "advisor", at, rank)
                self.events.add_call(Call(*owner, string(item.get("model")), *usage_counts(item), stop="end_turn"))

    def _user(self, record: Json, thread: str) -> None:
        content, had_results = required(record.get("message")).get("content"), False
        for block in content if type(content) is list else ():
            if type(block) is dict and block.get("type") == "tool_result":
                had_results = True
                size = result_size(block.get("content"))
                self.events.add_result(string(block.get("tool_use_id")), size, block.get("is_error") is True)
        if had_results:
            self._time(record)
            self._doing(thread, Activity.WORKING)
            return
        text = text_of(content)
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
        if not thread:
            self._mark(record, thread, TimelineKind.PROMPT, prompt_detail(prompt), len(prompt))
            if not self.state.get("titled") and not self.title[0]:
                self.title, self.state["titled"] = (1, prompt), True
        elif prompt == "Warmup" and self.agent:
            self.events.subagents.append(Subagent(self.session, thread, type="Warmup"))

    def _attachment(self, record: Json, thread: str) -> None:
        attachment = mapping(record.get("attachment"))
        kind = attachment.get("type")
        if kind == "hook_additional_context":
            content = attachment.get("content")
            size = sum(len(string(part)) for part in (content if type(content) is list else [content]))
        elif kind == "hook_success" and attachment.get("hookEvent") in ("SessionStart", "UserPromptSubmit"):
            size = len(string(attachment.get("content")))  # plain output of these two reaches the model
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
        elif subtype == "turn_duration":
            self._doing(thread, Activity.IDLE)

    def _progress(self, data: Json) -> None:
        """Some versions echo a subagent's messages in the parent's file, which may be their only trace."""
        echoed = mapping(data.get("message"))
        if data.get("type") == "agent_progress":
            thread = string(data.get("agentId")) or "sidechain"
            if echoed.get("type") == "assistant":
                self._assistant(echoed, thread, -1, echo=True)
            elif echoed.get("type") == "user" and type(mapping(echoed.get("message")).get("content")) is list:
                for block in objects(echoed["message"]["content"]):
                    if block.get("type") == "tool_result":
                        size, failed = result_size(block.get("content")), block.get("is_error") is True
                        self.events.add_result(string(block.get("tool_use_id")), size, failed)

    def finish(self) -> Events:
        self._responses.close()
        self.state.update(session=self.session, at=self.at, epoch=self.epoch)
        times = self.first_at or None, self.last_at or None
        if not self.at:  # no conversation yet: a title or a setting alone is not a session
            self.state["title"] = max(self.title, tuple(self.state.get("title", (0, None))), key=lambda t: t[0])
        elif self.agent:
            finished = None if self.activity is None else self.activity == Activity.IDLE
            self.events.subagents.append(
                Subagent(self.session, self.agent, self.path, last_at=times[1], finished=finished)
            )
            self.events.sessions.append(Session(self.session, None, self.cwd or None, None, 0, *times))
        else:
            rank, title = max(self.title, tuple(self.state.pop("title", (0, None))), key=lambda t: t[0])
            news = Session(self.session, self.path, self.cwd or None, title, rank, *times, self.activity, self.epoch)
            self.events.sessions.append(news._replace(start_context=self.state.get("start_context")))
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
