"""OpenCode's messages, as numbers."""

import re
from bisect import bisect_left
from typing import NamedTuple

from pitboard.parsers.base import Json, Malformed, amount, mapping, number, required, string
from pitboard.parsers.events import (
    COMPACTION_THREAD,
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
    runs_locally,
)
from pitboard.parsers.opencode.parts import is_user_command, prompt_in, refusal_of, request_of, result_of
from pitboard.parsers.opencode.store import NOTE, TURN_END, USER_SHELL, Message, MessagePart, Store, StoredSession
from pitboard.parsers.steps import StepOutcome
from pitboard.parsers.tools import prompt_detail

_CACHE_APART_SINCE = (1, 0, 62)
_REASONING_APART_SINCE = (1, 3, 16)
_ALWAYS_CACHE_APART = r"claude"  # by the model, whose maker's API reports it so
_ALWAYS_REASONING_APART = r"gemini|grok"
_UNTITLED = r"(?:New|Child) session - \d{4}-\S+"
_GOES_ON = ("tool-calls", "unknown")
_QUOTA_SPENT = r"provider\.(?:quota|(?:free|go|chatgpt|budget|model-budget)-limit)"


class Tokens(NamedTuple):
    input: int
    output: int
    cache_read: int
    cache_write: int

    @property
    def context(self) -> int:
        return self.input + self.cache_read + self.cache_write


def tokens_of(tokens: Json, reply: Json, version: str) -> Tokens:
    """Return figures that do not overlap. `version` began the session, and a later one may have gone on with it."""
    cache, model = mapping(tokens.get("cache")), string(reply.get("modelID"))
    fresh, output, reasoning = (amount(tokens.get(key)) for key in ("input", "output", "reasoning"))
    read, written = amount(cache.get("read")), amount(cache.get("write"))
    total = number(tokens.get("total"))
    if total is not None:
        holds_reasoning = total == fresh + output + read + written
    else:
        holds_reasoning = _is_before(version, _REASONING_APART_SINCE) and not re.match(_ALWAYS_REASONING_APART, model)
        if _is_before(version, _CACHE_APART_SINCE) and fresh >= read and not re.search(_ALWAYS_CACHE_APART, model):
            fresh -= read
    return Tokens(fresh, output if holds_reasoning and output >= reasoning else output + reasoning, read, written)


def _is_before(version: str, release: tuple[int, int, int]) -> bool:
    """Compare a release. A development build, such as "local" or "0.0.0-dev", is taken to be new."""
    numbers = re.fullmatch(r"(\d{1,4})\.(\d{1,4})\.(\d{1,4})", version)
    return bool(numbers and tuple(map(int, numbers.groups())) < release)


class SessionCounter:
    """Adds the events of some of one session's messages, in any order. `path` is that of the session."""

    def __init__(self, store: Store, path: str, session: str, events: Events) -> None:
        self.malformed: set[str] = set()
        self._store, self._events, self._path = store, events, path
        self._session, self._root = store.session(session) or StoredSession(session), store.root_of(session)
        self._thread = "" if self._root == session else session
        summaries = (each for each in store.summaries(session) if not self._is_forks_copy(each))
        self._compactions = sorted(each.created for each in summaries if not each.is_open and not each.error)

    def _is_forks_copy(self, message: Message) -> bool:
        """Tell by its time, since a copy has a new id."""
        return 0 < message.created < self._session.created

    def add(self, message: Message, its_parts: list[MessagePart]) -> None:
        if self._is_forks_copy(message) or self._store.is_counted_elsewhere(message):
            return
        owner = Owner(self._root, self._thread, message.created, 0)
        try:
            if not message.created or message.role not in ("assistant", "user", TURN_END, USER_SHELL, NOTE):
                raise Malformed("not a message")
            if message.is_reply:
                self._reply(message, its_parts, owner)
            elif message.role == TURN_END and not message.data.get("repeats_error"):
                self._error(message, owner)
            elif not self._thread and (prompt := prompt_in(its_parts)):
                self._mark(message, owner, TimelineKind.PROMPT, prompt_detail(prompt), len(prompt))
        except Malformed:
            self.malformed.add(message.id)

    def _mark(self, message: Message, owner: Owner, kind: TimelineKind, detail: str = "", size: int = 0) -> None:
        self._events.timeline.append(TimelineEvent(f"opencode:{message.id}:{kind}", *owner, kind, detail, size))

    def _reply(self, message: Message, its_parts: list[MessagePart], owner: Owner) -> None:
        calls = [call for call in self._calls(message, its_parts, owner) if call.context or call.output]
        asked = self._store.prompt_parts(message) if message.is_summary or not calls else []
        if any(map(is_user_command, asked)):
            return
        # For a command that starts a subagent, OpenCode writes the reply itself.
        is_made_up = any(part.data.get("type") == "subtask" for part in asked) and len(its_parts) == 1
        if not calls and not is_made_up and _was_served(message, its_parts):
            calls = self._calls(message, [], owner)
        for call in calls:
            self._events.add_call(call)
        for part in its_parts:
            if part.data.get("type") == "tool":
                self._tool(part, owner, string(message.data.get("modelID")), f"opencode:{message.id}")
        if message.is_summary and message.created in self._compactions:
            trigger = "auto" if any(part.data.get("auto") for part in asked) else "manual"
            self._mark(message, owner, TimelineKind.COMPACTION, trigger, calls[-1].context if calls else 0)
        self._error(message, owner)

    def _calls(self, message: Message, its_parts: list[MessagePart], owner: Owner) -> list[Call]:
        """Return one for each response. A message that took several has only the last one's tokens itself."""
        data, calls = message.data, []
        finishes = [part for part in its_parts if part.data.get("type") == "step-finish"]
        responses = finishes if len(finishes) > 1 else [MessagePart(message.id, message.created, data)]
        for index, response in enumerate(responses):
            stated = response.data.get("tokens")
            tokens = Tokens(0, 0, 0, 0) if stated is None else tokens_of(required(stated), data, self._session.version)
            calls.append(
                Call(
                    f"opencode:{response.id if index else message.id}",
                    *owner._replace(thread=COMPACTION_THREAD if message.is_summary else owner.thread),
                    string(data.get("modelID")),
                    *tokens,
                    write_1h=0,
                    context=tokens.context,
                    epoch=bisect_left(self._compactions, message.created),
                    stop=_stop(message, tokens),
                    effort="" if data.get("variant") == "default" else string(data.get("variant")),
                    version=self._session.version,
                    stated_usd=number(response.data.get("cost")) or 0,
                    is_local=runs_locally(string(data.get("providerID")), string(data.get("modelID"))),
                )
            )
        return calls

    def _error(self, message: Message, owner: Owner) -> None:
        if message.was_interrupted:
            self._mark(message, owner, TimelineKind.INTERRUPT)
        elif re.fullmatch(_QUOTA_SPENT, string(message.error.get("name"))):
            # OpenCode has many makers' models, each with a plan of its own.
            scope = LimitScope("quota", string(message.data.get("modelID")))
            self._mark(message, owner, TimelineKind.LIMIT, scope.detail)
        elif message.error:
            self._mark(message, owner, TimelineKind.ERROR)

    def _tool(self, part: MessagePart, owner: Owner, model: str, call: str) -> None:
        state = mapping(part.data.get("state"))
        if state.get("status") == "pending":
            return  # its arguments are still arriving
        request, (output, outcome) = request_of(part.data, self._session.folder), result_of(part.data)
        tool = self._events.tools[part.id] = request.row(part.id, owner, model, call, position=0)
        if outcome is not StepOutcome.NONE:
            self._events.add_result(part.id, len(output), outcome is StepOutcome.FAILED)
        if request.kind is ToolKind.AGENT and (child := string(mapping(state.get("metadata")).get("sessionId"))):
            description = request.telling_text() or None
            self._events.subagents.append(Subagent(self._root, child, None, tool.target or None, description, part.id))

    def finish(self) -> None:
        """Add how the session stands."""
        session, last = self._session, self._store.latest(self._session.id)
        if not last or self._is_forks_copy(last):
            return
        its_parts = self._store.parts(last)
        activity, last_at = _activity(last, its_parts), _last_moment(last, its_parts)
        if self._thread:
            finished = activity in (Activity.IDLE, Activity.FAILED)
            child = Subagent(self._root, self._thread, self._path, session.agent or None, last_at=last_at)
            self._events.subagents.append(child._replace(finished=finished))
            self._events.sessions.append(Session(self._root, last_at=last_at))
            return
        first = self._store.opening(session.id)
        title, rank = session.title, self._store.title_rank
        if not title or re.fullmatch(_UNTITLED, title):
            title, rank = prompt_in(self._store.parts(first[0])) if first else "", 1
        opening = self._events.calls.get(f"opencode:{first[-1].id}") if first else None
        self._events.sessions.append(
            Session(
                session.id,
                self._path,
                cwd=session.folder or None,
                title=title or None,
                title_rank=rank,
                started=session.created or None,
                last_at=last_at,
                activity=activity,
                epoch=len(self._compactions),
                start_context=opening.context if opening and opening.context else None,
            )
        )


def _stop(reply: Message, tokens: Tokens) -> str:
    if reply.is_open and not any(tokens):
        return ""
    return "tool_use" if reply.data.get("finish") in _GOES_ON else "end_turn"


def _was_served(reply: Message, its_parts: list[MessagePart]) -> bool:
    """Tell whether a reply without counts came whole. OpenCode writes them only once the reply's tools have ended."""
    if reply.is_open or reply.error:
        return any(mapping(mapping(part.data.get("state")).get("input")) for part in its_parts)
    return bool(its_parts or reply.data.get("finish"))


def _activity(last: Message, its_parts: list[MessagePart]) -> Activity:
    tools = [part.data for part in its_parts if part.data.get("type") == "tool"]
    if last.is_open and not last.error:
        running = (request_of(tool).kind for tool in tools if result_of(tool)[1] is StepOutcome.NONE)
        return Activity.ASKING if ToolKind.ASK in running else Activity.WORKING
    if last.error:
        return Activity.IDLE if last.was_interrupted else Activity.FAILED
    if last.role == TURN_END or any(refusal_of(tool) == "" for tool in tools):
        return Activity.IDLE
    is_automatic_summary = last.is_summary and last.data.get("reason") == "auto"
    goes_on = not last.is_reply or last.data.get("finish") in _GOES_ON or is_automatic_summary
    return Activity.WORKING if goes_on else Activity.IDLE


def _last_moment(last: Message, its_parts: list[MessagePart]) -> float:
    """Return when it last did something. The time of its last change is no guide, since OpenCode tidies old rows."""
    return max(last.created, last.completed, *(part.created for part in its_parts if last.is_open))
