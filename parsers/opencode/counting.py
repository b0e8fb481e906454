"""OpenCode's messages, as numbers."""

from bisect import bisect_left

from pitboard.parsers.base import Json, Malformed, amount, mapping, number, required, string
from pitboard.parsers.events import (
    COMPACTION_THREAD,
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
from pitboard.parsers.in_place import part_of
from pitboard.parsers.opencode.database import (
    Database,
    Message,
    MessagePart,
    messages,
    parts,
    root_of,
    seconds,
    session_row,
)
from pitboard.parsers.opencode.parts import USER_RAN, request_of, result_of, typed_text, was_interrupted
from pitboard.parsers.steps import StepOutcome
from pitboard.parsers.tools import prompt_detail

_UNTITLED = ("New session - ", "Child session - ")
_GOES_ON = ("tool-calls", "unknown")
_OWN = "session_id = ? AND time_created >= ?"
_IS_SUMMARY = "CASE WHEN json_valid(data) THEN json_type(data, '$.summary') = 'true' END"


def _usage(tokens: Json) -> tuple[int, int, int, int]:
    """Input, output, cache reads and cache writes."""
    cache = mapping(tokens.get("cache"))
    fresh, output, reasoning = (amount(tokens.get(key)) for key in ("input", "output", "reasoning"))
    read, written = amount(cache.get("read")), amount(cache.get("write"))
    # Older versions count reasoning in the output too, for most models. The total tells.
    has_reasoning = number(tokens.get("total")) == fresh + output + read + written and output >= reasoning
    return fresh, output if has_reasoning else output + reasoning, read, written


class SessionCounter:
    """Adds the events of some of one session's messages, in any order."""

    def __init__(self, database: Database, path: str, session: str, events: Events) -> None:
        self.malformed: set[str] = set()
        self._database, self._events, self._path = database, events, part_of(path, session)
        self._id, self._root, self._row = session, root_of(database, session), session_row(database, session)
        self._thread = "" if self._root == session else session
        self._started = seconds(self._row.get("time_created"))
        self._folder = string(self._row.get("directory"))
        self._own = session, round(self._started * 1000)
        summaries = messages(database, f"{_OWN} AND {_IS_SUMMARY}", *self._own)
        self._compactions = sorted(each.created for each in summaries if not each.is_open and "error" not in each.data)

    def add(self, message: Message, its_parts: list[MessagePart]) -> None:
        if message.created < self._started:
            return  # a fork's copy, under a new id
        owner = Owner(self._root, self._thread, message.created, 0)
        try:
            if message.is_reply:
                self._reply(message, its_parts, owner)
            elif message.data.get("role") != "user" or not message.created:
                raise Malformed("not a message")
            elif not self._thread and (prompt := _prompt(its_parts)):
                self._mark(message, owner, TimelineKind.PROMPT, prompt_detail(prompt), len(prompt))
        except Malformed:
            self.malformed.add(message.id)

    def _mark(self, message: Message, owner: Owner, kind: TimelineKind, detail: str = "", size: int = 0) -> None:
        self._events.timeline.append(TimelineEvent(f"opencode:{message.id}:{kind}", *owner, kind, detail, size))

    def _reply(self, message: Message, its_parts: list[MessagePart], owner: Owner) -> None:
        data, call_id = message.data, f"opencode:{message.id}"
        model = string(data.get("modelID"))
        # A message that took several responses has only the last one's tokens.
        responses = [part for part in its_parts if part.data.get("type") == "step-finish"]
        priced = [(f"opencode:{part.id}", part.data) for part in responses] if len(responses) > 1 else [("", data)]
        context = 0
        for index, (key, response) in enumerate(priced):
            fresh, _, read, written = usage = _usage(required(response.get("tokens")))
            if any(usage):  # they are 0 until its tools have finished
                context = fresh + read + written
                call = Call(key if index else call_id, *owner, model, *usage, 0, context)._replace(
                    thread=COMPACTION_THREAD if message.is_summary else owner.thread,
                    epoch=bisect_left(self._compactions, message.created),
                    stop="tool_use" if data.get("finish") in _GOES_ON else "end_turn",
                    effort=_effort(data),
                    version=string(self._row.get("version")),
                    stated_usd=number(response.get("cost")) or 0,
                )
                self._events.add_call(call)
        asked = parts(self._database, string(data.get("parentID"))) if message.is_summary or not context else []
        for part in () if any(part.data.get("text") == USER_RAN for part in asked) else its_parts:
            if part.data.get("type") == "tool":
                self._tool(part, owner, model, call_id)
        if message.is_summary and message.created in self._compactions:
            trigger = "auto" if any(part.data.get("auto") for part in asked) else "manual"
            self._mark(message, owner, TimelineKind.COMPACTION, trigger, context)
        elif was_interrupted(data):
            self._mark(message, owner, TimelineKind.INTERRUPT)

    def _tool(self, part: MessagePart, owner: Owner, model: str, call: str) -> None:
        state = mapping(part.data.get("state"))
        if state.get("status") == "pending":
            return  # its arguments are still arriving
        request, (output, outcome) = request_of(part.data, self._folder), result_of(part.data)
        tool = self._events.tools[part.id] = request.row(part.id, owner, model, call, position=0)
        if outcome is not StepOutcome.NONE:
            self._events.add_result(part.id, len(output), outcome is StepOutcome.FAILED)
        if request.kind is ToolKind.AGENT and (child := string(mapping(state.get("metadata")).get("sessionId"))):
            description = request.telling_text() or None
            self._events.subagents.append(Subagent(self._root, child, None, tool.target or None, description, part.id))

    def finish(self) -> None:
        latest = messages(self._database, f"{_OWN} ORDER BY time_created DESC, id DESC LIMIT 1", *self._own)
        if not latest:
            return
        last, its_parts = latest[0], parts(self._database, latest[0].id)
        activity, last_at = _activity(last, its_parts), _last_moment(last, its_parts)
        if self._thread:
            kind, finished = string(self._row.get("agent")) or None, activity in (Activity.IDLE, Activity.FAILED)
            child = Subagent(self._root, self._thread, self._path, kind, last_at=last_at, finished=finished)
            self._events.subagents.append(child)
            self._events.sessions.append(Session(self._root, last_at=last_at))
            return
        first = messages(self._database, "session_id = ? ORDER BY time_created, id LIMIT 2", self._id)
        title, rank = string(self._row.get("title")), 2
        if not title or title.startswith(_UNTITLED):
            title, rank = _prompt(parts(self._database, first[0].id)) if first else "", 1
        opening = self._events.calls.get(f"opencode:{first[-1].id}") if first else None
        news = Session(self._id, self._path, self._folder or None, title or None, rank, self._started or None, last_at)
        self._events.sessions.append(
            news._replace(activity=activity, epoch=len(self._compactions), start_context=opening and opening.context)
        )


def _prompt(its_parts: list[MessagePart]) -> str:
    return "\n".join(filter(None, (typed_text(part.data) for part in its_parts)))


def _effort(message: Json) -> str:
    variant = string(message.get("variant"))
    return "" if variant == "default" else variant


def _activity(last: Message, its_parts: list[MessagePart]) -> Activity:
    tools = [part.data for part in its_parts if part.data.get("type") == "tool"]
    if last.is_open:
        running = (request_of(tool).kind for tool in tools if result_of(tool)[1] is StepOutcome.NONE)
        return Activity.ASKING if ToolKind.ASK in running else Activity.WORKING
    if "error" in last.data and not was_interrupted(last.data):
        return Activity.FAILED
    stopped = "error" in last.data or any(result_of(tool)[0].startswith("The user rejected") for tool in tools)
    goes_on = not last.is_reply or (last.data.get("finish") in _GOES_ON and not stopped)
    return Activity.WORKING if goes_on else Activity.IDLE


def _last_moment(last: Message, its_parts: list[MessagePart]) -> float:
    """Not the time of its last change: OpenCode goes on tidying old rows."""
    completed = seconds(mapping(last.data.get("time")).get("completed"))
    return max(last.created, completed, *(part.created for part in its_parts if last.is_open))
