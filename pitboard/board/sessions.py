"""What the ledger and the log say of one session's present."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pitboard.board.model import ENDED, IDLE, NEEDS_YOU, WORKING, AgentState, FinishedTool, TaskList
from pitboard.board.waiting import GONE_SECONDS, SILENT_SECONDS
from pitboard.control import tasks
from pitboard.ledger.database import Ledger
from pitboard.ledger.live import context_usage
from pitboard.ledger.read import activity, queries, status_line
from pitboard.ledger.read.activity import ToolRow
from pitboard.ledger.read.changes import CallChanges, log_version
from pitboard.ledger.read.queries import SessionRow
from pitboard.ledger.read.rotations import Link, chain
from pitboard.ledger.read.running_subagents import UnfinishedSubagent, unfinished_subagents
from pitboard.ledger.read.task_logs import last_prompt_at
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.base import MALFORMED, Json, load
from pitboard.parsers.events import Activity, TimelineKind
from pitboard.parsers.mutable_logs import mutable_reader, tool_record
from pitboard.parsers.steps import DONE, IN_PROGRESS, StepKind
from pitboard.parsers.tools import TASK_LIST_TOOLS
from pitboard.providers.interface import RunningSession, RunState
from pitboard.providers.registry import formats
from pitboard.support.checkouts import Checkout, checkout_of
from pitboard.support.masking import mask
from pitboard.support.text import one_line, short_paths
from pitboard.usage.budgets import ContextUsage, ContextWindow, context_window

_MOST_CHANGES = 300
_LINES_TO_RESULT = 60
_LONGEST_LINE = 1 << 20
TREND_POINTS = 60
_TREND_ROTATIONS = 3  # how many rotations back the trend reaches
_LATEST_TOOLS = 4
_REGISTERED = {RunState.WORKING: WORKING, RunState.WAITING: NEEDS_YOU, RunState.IDLE: IDLE, RunState.BACKGROUND: IDLE}


def task_list_calls(ledger: Ledger, row: SessionRow) -> tuple[ToolRow, ...]:
    """Return the tool calls that made the session's task list."""
    return activity.calls_of_tools(ledger, row.id, TASK_LIST_TOOLS, _MOST_CHANGES)


def task_list(row: SessionRow, tools: tuple[ToolRow, ...]) -> TaskList | None:
    log = formats().get(row.format or "") if tools else None
    if not log or not row.path:
        return None
    latest = ""
    with suppress(OSError, *MALFORMED):
        reader = mutable_reader(log, row.path)
        records = [reader.tool_record(row.path, tools[-1].id)] if reader else _records(row.path, tools)
        for item in log.steps(records):
            if item.kind is StepKind.TASK_LIST:
                latest = item.text
    lines = latest.splitlines()
    if not lines:
        return None
    to_do = [line for line in lines if not line.startswith(DONE)]
    to_do.sort(key=lambda line: not line.startswith(IN_PROGRESS))
    return TaskList(len(lines) - len(to_do), tuple(one_line(mask(line[len(DONE) :]), 120) for line in to_do))


def _records(path: str, tools: Iterable[ToolRow]) -> Iterator[Json]:
    """Yield the log's record of each call, and that of its result."""
    with open(path, "rb") as file:
        for tool in tools:
            if tool.position < 0:
                continue
            file.seek(tool.position)
            call_line = file.readline(_LONGEST_LINE)
            following = islice(iter(lambda: file.readline(_LONGEST_LINE), b""), _LINES_TO_RESULT - 1)
            result_line = next((line for line in following if tool.id.encode() in line), b"")
            for line in filter(None, (call_line, result_line)):
                with suppress(*MALFORMED):
                    yield load(line)


class SessionFacts(NamedTuple):
    """What is known of a session. It changes only with the session's revision."""

    title: str
    started: float  # when the agent's first session did
    usage: ContextUsage
    trend: tuple[int, ...]
    tool: str
    latest_tools: tuple[FinishedTool, ...]
    subagents: tuple[UnfinishedSubagent, ...]  # those that were at work when the session last wrote
    sessions: tuple[str, ...]  # of its agent, the oldest first
    task_began_at: float
    links: tuple[Link, ...]
    ending: TimelineKind | None
    checkout: Checkout
    task_changes: tuple[ToolRow, ...]
    tasks: TaskList | None


def describe_tool(path: str | None, format: str | None, position: int, tool_id: str) -> str:
    """Read a tool call's command or pattern from the log, since the ledger does not keep it."""
    log = formats().get(format or "")
    if path and log and position >= 0:
        with suppress(OSError):
            return one_line(mask(log.describe_tool(tool_record(log, path, position, tool_id), tool_id)[:2000]))
    return ""


def _tool_words(row: SessionRow, tool: ToolRow) -> str:
    detail = describe_tool(row.path, row.format, tool.position, tool.id) or tool.target
    return one_line(f"{tool.name} {short_paths(detail, row.cwd)}")


def _subagents(ledger: Ledger, row: SessionRow) -> tuple[UnfinishedSubagent, ...]:
    return unfinished_subagents(ledger, row.id, since=(row.last_at or 0) - SILENT_SECONDS)


def _task_began_at(workspace: Workspace, sessions: tuple[str, ...]) -> float:
    """Return when an agent's task began: as its hooks saw it, like its budget, or else as its logs show."""
    seen = 0 if workspace.detached else tasks.load(workspace.home, sessions[-1]).began_at
    return seen or last_prompt_at(workspace.ledger, sessions)


def session_facts(workspace: Workspace, row: SessionRow, before: SessionFacts | None = None) -> SessionFacts:
    ledger, links = workspace.ledger, chain(workspace.ledger, row.id)
    usage = context_usage(ledger, row.id, workspace.config.rotation)
    trend: list[int] = []
    for session in dict.fromkeys((row.id, *(link.old for link in reversed(links[-_TREND_ROTATIONS:])))):
        trend += activity.latest_contexts(ledger, session, TREND_POINTS - len(trend))
    running = activity.running_tool(ledger, row.id, usage.last_call_at or 0)
    described = {tool.id: tool.words for tool in before.latest_tools} if before else {}
    finished = [
        tool for tool in activity.finished_tools(ledger, row.id, _LATEST_TOOLS + 2) if tool.name not in TASK_LIST_TOOLS
    ]
    first = queries.session(ledger, links[0].old) if links else row
    task_changes = task_list_calls(ledger, row)
    sessions = tuple(dict.fromkeys((*(link.old for link in links), row.id)))
    return SessionFacts(
        title=queries.chain_name(ledger, row.id),
        started=(first and first.started) or row.started or 0,
        usage=usage,
        trend=tuple(reversed(trend)),
        tool=_tool_words(row, running) if running else "",
        latest_tools=tuple(
            FinishedTool(tool.id, described.get(tool.id) or _tool_words(row, tool), bool(tool.failed))
            for tool in finished[:_LATEST_TOOLS]
        ),
        subagents=_subagents(ledger, row),
        sessions=sessions,
        task_began_at=_task_began_at(workspace, sessions),
        links=links,
        ending=status_line.ending(ledger, row.id),
        checkout=checkout_of(row.cwd or ""),
        task_changes=task_changes,
        tasks=before.tasks if before and before.task_changes == task_changes else task_list(row, task_changes),
    )


class _KeptFacts(NamedTuple):
    revision: int = -1
    main_thread: object = None  # differs whenever the main thread may have changed
    facts: SessionFacts | None = None


class KnownFacts:
    """Each session's facts, kept until it changes. While only its subagents work, its main thread is not read again."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._known: dict[str, _KeptFacts] = {}

    def advance(self, changes: CallChanges | None) -> None:
        """Outdate the sessions whose calls changed. A call can leave a session without a new revision of it."""
        changed = set(self._known) if changes is None else {call.session for call in changes.calls if not call.thread}
        for session in changed & self._known.keys():
            self._known[session] = _KeptFacts(facts=self._known[session].facts)

    def keep_only(self, sessions: Iterable[str]) -> None:
        self._known = {session: self._known[session] for session in sessions if session in self._known}

    def of(self, row: SessionRow) -> SessionFacts:
        revision, main_before, facts = self._known.get(row.id, _KeptFacts())
        if facts and revision == row.revision >= 0:
            return facts
        ledger = self._workspace.ledger
        log = log_version(ledger, row.path) if row.path else None
        main = log, row._replace(revision=0, last_at=None, activity=None), chain(ledger, row.id)
        if facts and log and main == main_before:
            facts = facts._replace(subagents=_subagents(ledger, row))
        else:
            facts = session_facts(self._workspace, row, facts)
        self._known[row.id] = _KeptFacts(row.revision, main, facts)
        return facts


class Condition(NamedTuple):
    state: AgentState
    is_guess: bool


def state_of(row: SessionRow, presence: RunningSession | None, known_gone: bool, now: float) -> Condition:
    """Return the state from the registry, or else a guess from the log, where a permission prompt leaves no trace."""
    if presence and presence.state:
        return Condition(_REGISTERED[presence.state], is_guess=False)
    silence = now - (row.last_at or 0)
    known_gone = known_gone or row.activity == Activity.CLOSED
    if not presence and (known_gone or silence > GONE_SECONDS):
        return Condition(ENDED, is_guess=not known_gone)
    if row.activity == Activity.ASKING:
        return Condition(NEEDS_YOU, is_guess=True)
    is_working = row.activity == Activity.WORKING and silence < SILENT_SECONDS
    return Condition(WORKING if is_working else IDLE, is_guess=True)


def window_of(workspace: Workspace, row: SessionRow, facts: SessionFacts) -> ContextWindow:
    """Return the session's context window. A transcript never says whether it has the large one."""
    price = workspace.prices.of(facts.usage.model)
    reported = row.window or workspace.config.display.context_window
    return context_window(reported, facts.usage.context, price.window if price else None, max(facts.trend, default=0))
