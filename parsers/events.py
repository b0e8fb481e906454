"""What every parser produces, whatever the tool that wrote the log.

Times are epoch seconds. `thread` is "" for a session's main thread, a subagent's id, or "side:<purpose>" for a call
that belongs to no conversation. Fields have the names of the ledger's columns.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, NamedTuple

import orjson

SIDE = "side:"
UNDO_CAUSE = "undo"  # of a link between sessions that takes a rotation back
HANDOFF_THREAD = SIDE + "handoff"  # of the calls that write one in a fork: the cost of rotating
COMPACTION_THREAD = SIDE + "compaction"
TOTALS_THREAD = SIDE + "totals"  # of usage that is known only as a total
STORED = "stored:"  # starts the id of a call that only its tool's database of calls has shown: see stored_calls.py
REQUEST = "request:"  # starts the id of a call that only telemetry has seen
FLEX = ":flex"  # ends the model of a call on OpenAI's slow tier, which is priced as a model of its own
REPORTED = "reported"  # the `stop` of a call whose final usage is accounted for, but whose stop reason is unknown

# Of two sightings of a call, the one with the lower rank says whose it is.
OWN_RANK = 0
SUBAGENT_RANK = 1
COPY_RANK = 2  # a fork's copy, or an echo in a parent's log
STREAM_RANK = 3
TELEMETRY_RANK = 4

# Of two titles for a session, the one with the higher rank is shown.
TITLE_FROM_PROMPT = 1
TITLE_GENERATED = 2
TITLE_CHOSEN = 3

LONGEST_DETAIL = 200  # characters, of a timeline event's detail
LONGEST_METER_NAME = 60
NO_POSITION = -1  # of a tool call that has no line of its own in a transcript
_LIMIT_MODEL_SEPARATOR = "@"
_LOCAL_SERVERS = ("ollama", "lmstudio", "llamacpp", "llamafile", "localai", "foundrylocal", "mlx")


class ToolKind(StrEnum):
    READ = "read"
    EDIT = "edit"
    SHELL = "shell"
    CHECK = "check"  # a command that tests, lints or builds
    REVERT = "revert"  # a command that undoes work
    AGENT = "agent"
    SKILL = "skill"
    ASK = "ask"
    OTHER = "other"


class TimelineKind(StrEnum):
    """The kinds of `TimelineEvent`. Each note says what the event has as its detail, and as its size."""

    PROMPT = "prompt"  # a PromptKind; characters
    INTERRUPT = "interrupt"
    COMPACTION = "compaction"  # the trigger; tokens before it
    LIMIT = "limit"  # a LimitScope's `detail`; the reset time, or 0
    ERROR = "error"  # other than a limit, which ended a turn
    HOOK_CONTEXT = "hook_context"  # the hook; characters added to the context
    SKILL_CONTEXT = "skill_context"  # the skill; characters added to the context
    GUARD = "guard"  # what a guard did, in words; tokens kept out


class LimitScope(NamedTuple):
    """What a limit concerns."""

    window: str
    model: str = ""  # a model's id, or a family such as "opus"; "" if it concerns the whole account

    @property
    def detail(self) -> str:
        """Return it as the detail of a LIMIT event."""
        if not self.model:
            return self.window
        return f"{self.window}{_LIMIT_MODEL_SEPARATOR}{self.model}"

    @classmethod
    def of(cls, detail: str) -> "LimitScope":
        """Read the detail of a LIMIT event."""
        window, _, model = detail.partition(_LIMIT_MODEL_SEPARATOR)
        return cls(window, model)


class PromptKind(StrEnum):
    PLAIN = ""
    CORRECTION = "correction"  # it reads like one
    PITBOARD = "pitboard"  # a rotation sent it


class Activity(StrEnum):
    """What a session is doing, as far as its log shows."""

    WORKING = "working"
    IDLE = "idle"
    ASKING = "asking"
    ASKED_IN_REPLY = "asked_in_reply"  # idle, and its last reply ends in a question: see ledger/intake/last_reply.py
    FAILED = "failed"  # an error ended its turn
    CLOSED = "closed"  # its program has exited


def has_finished(activity: Activity | None) -> bool | None:
    """Tell whether a subagent with this activity has finished. None says that there is no news."""
    if activity is None:
        return None
    return activity in (Activity.IDLE, Activity.FAILED)


class Owner(NamedTuple):
    """The fields that follow the id in a call, a tool call and a timeline event."""

    session: str
    thread: str
    at: float
    rank: int


class Call(NamedTuple):
    """One model response."""

    id: str
    session: str
    thread: str
    at: float
    rank: int  # 0 where the call was made; higher for a copy or an echo, which gives way to the original
    model: str
    input: int  # without cached tokens
    output: int
    cache_read: int
    cache_write: int
    write_1h: int  # the part of cache_write that lives for an hour
    context: int
    epoch: int = 0  # compactions before it in its thread
    stop: str = ""  # "" if the response never got its final usage
    effort: str = ""
    fast: bool = False
    us_only: bool = False
    request_id: str = ""
    miss_reason: str = ""
    version: str = ""
    counts: int = 1  # 0 for usage that is known only as a total, and so is no call
    branch: str = ""  # of git
    searches: int = 0  # of the web, which have a fee of their own
    stated_usd: float = 0  # the tool's own figure for its cost, for a model that the price table lacks
    is_local: bool = False  # the model runs on the user's own machine, and so costs nothing

    @classmethod
    def of_tokens(cls, model: str, input: int, output: int, read: int, write: int, write_1h: int = 0) -> "Call":
        """Return a call that has no id, session or time. It is priced as a call of today."""
        return cls(
            id="",
            session="",
            thread="",
            at=0,
            rank=OWN_RANK,
            model=model,
            input=input,
            output=output,
            cache_read=read,
            cache_write=write,
            write_1h=write_1h,
            context=input + read + write,
        )

    @property
    def is_uncounted(self) -> bool:
        """Tell whether its input is unknown. No real call has none, unless a total has accounted for it."""
        return bool(self.counts) and not self.context and self.stop != REPORTED


class Tool(NamedTuple):
    """One tool call."""

    id: str
    session: str
    thread: str
    at: float
    rank: int
    model: str
    call: str
    name: str
    kind: ToolKind
    target: str  # a path, a skill's name or an agent type
    digest: int  # equal for equal payloads; see tools.edit_digest for edits
    position: int  # of its line in the transcript
    result_size: int | None = None  # characters; None while it runs
    failed: int = 0  # not a bool, which sqlite3 binds several times slower


PackedTool = list[Any]  # a tool call without what its call says: its id, then a `Tool`'s fields from `name` on
PackedTools = tuple[int, str]  # how many a call has, and their list as JSON
NO_TOOLS: PackedTools = (0, "")


def packed_ids(tools: str) -> list[str]:
    """Return the ids in a call's packed tools."""
    return [tool[0] for tool in orjson.loads(tools or "[]")]


def unpacked(call: Call, tools: str) -> list[Tool]:
    """Return a call's packed tools as rows of their own."""
    from_call = (call.session, call.thread, call.at, call.rank, call.model, call.id)
    return [Tool(key, *from_call, *rest) for key, *rest in orjson.loads(tools or "[]")]


class Result(NamedTuple):
    """The outcome of a tool call that an earlier read found."""

    size: int
    failed: int
    tool: str


class TimelineEvent(NamedTuple):
    """A moment in a conversation."""

    id: str
    session: str
    thread: str
    at: float
    rank: int
    kind: TimelineKind
    detail: str = ""
    size: int = 0


class Reading(NamedTuple):
    """An official plan figure. `at` is when it was first seen."""

    minutes: int  # the window's length
    resets_at: float
    percent: float
    at: float
    confirmed_at: float | None = None  # when a response last gave it, if that is known: it may be an old one repeated


class OtherReading(NamedTuple):
    """An official figure for a part of the plan, such as one model's limit or extra usage."""

    name: str
    minutes: int  # 0 if the tool does not say
    resets_at: float | None
    percent: float
    at: float


class Session(NamedTuple):
    """News of a session. None leaves what is known."""

    id: str
    path: str | None = None
    cwd: str | None = None
    title: str | None = None
    title_rank: int = 0  # one of the TITLE_ ranks above
    started: float | None = None
    last_at: float | None = None
    activity: Activity | None = None
    epoch: int | None = None
    start_context: int | None = None  # of the conversation's first call, if it began fresh
    window: int | None = None
    effort: str | None = None
    cache_ttl: int | None = None
    branch: str | None = None
    title_order: float | None = None  # where logs give titles of one rank, the greatest of these wins


class Subagent(NamedTuple):
    session: str
    id: str
    path: str | None = None
    type: str | None = None
    description: str | None = None
    launched_by: str | None = None  # a tool call's id
    last_at: float | None = None
    finished: bool | None = None


class Total(NamedTuple):
    """What one model used in one turn or run, by its tool's own count. It includes the calls then, seen or not."""

    id: str  # of the result that reported it
    model: str
    session: str
    at: float
    since: float | None  # the stretch of time that it covers, as far as the stream says
    until: float | None
    follows: bool  # it covers everything since the session's previous total
    calls: str  # the ids of the calls that the stream showed, with spaces between
    main_output: int  # the part of `output` that the main thread wrote
    input: int
    output: int
    cache_read: int
    cache_write: int
    write_1h: int
    searches: int = 0


class Tag(NamedTuple):
    """A resource attribute of a session's telemetry. The latest value holds."""

    session: str
    name: str
    value: str
    at: float


class Events:
    """Everything that one read of one file found."""

    def __init__(self) -> None:
        self.calls: dict[str, Call] = {}
        self.tools: dict[str, Tool] = {}
        # A parser may put a call's tools here, for speed, if this read found them all with their results.
        self.packed_tools: dict[str, PackedTools] = {}
        self.results: list[Result] = []
        self.callers: list[tuple[str, str]] = []  # a call, and a tool call of it that an earlier read found
        self.timeline: list[TimelineEvent] = []
        self.readings: list[Reading] = []
        self.other_readings: list[OtherReading] = []
        self.sessions: list[Session] = []
        self.subagents: list[Subagent] = []
        self.totals: list[Total] = []
        self.tags: list[Tag] = []
        self.reused_ids: set[str] = set()  # that a relay gives to many responses, and so name no call

    def add_call(self, call: Call) -> None:
        """Add a call. A repeat of one may raise its usage, and the earliest sighting says whose it is."""
        known = self.calls.get(call.id)
        if known is not None:
            larger = max(known, call, key=_fullness)
            owner = min(known, call, key=_precedence)
            call = larger._replace(
                session=owner.session, thread=owner.thread, at=owner.at, rank=owner.rank, epoch=owner.epoch
            )
        self.calls[call.id] = call

    def add_result(self, tool_id: str, size: int, failed: int) -> None:
        """Give a tool call its result, whether this read or an earlier one found the call."""
        tool = self.tools.get(tool_id)
        if tool is None:
            self.results.append(Result(size, failed, tool_id))
        else:
            self.tools[tool_id] = tool._replace(result_size=size, failed=failed)

    def pack(self, tools: dict[str, list[PackedTool]]) -> None:
        """Add the tools of some calls, by the call's id."""
        for key, each in tools.items():
            self.packed_tools[key] = (len(each), orjson.dumps(each).decode())

    def unpack(self, calls: Iterable[str]) -> None:
        """Move the tools of these calls from `packed_tools` to `tools`."""
        for key in calls:
            _, packed = self.packed_tools.pop(key, NO_TOOLS)
            for tool in unpacked(self.calls[key], packed):
                self.tools[tool.id] = tool

    def add_caller(self, tool_id: str, call_id: str) -> None:
        """Note which call made a tool call, for logs that write the tool call first."""
        tool = self.tools.get(tool_id)
        if tool is None:
            self.callers.append((call_id, tool_id))
        else:
            self.tools[tool_id] = tool._replace(call=call_id)


def _fullness(call: Call) -> tuple[int, int, bool]:
    return call.output, call.input + call.cache_read + call.cache_write, bool(call.stop)


def _precedence(call: Call) -> tuple[int, float]:
    return call.rank, call.at


def runs_locally(server: str, model: str) -> bool:
    """Return whether a tool's name for the model's server is one that people run themselves. Ollama has a cloud too."""
    letters = "".join(filter(str.isalpha, server.lower()))
    if "cloud" in letters or model.endswith("cloud"):
        return False
    return letters in ("oss", "local") or any(name in letters for name in _LOCAL_SERVERS)
