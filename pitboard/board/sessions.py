"""What the ledger and the log say of one session's present."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pitboard.board.model import ENDED, IDLE, NEEDS_YOU, WORKING, AgentState, FinishedTool, TaskList
from pitboard.board.waiting import GONE_SECONDS, SILENT_SECONDS
from pitboard.ledger.database import Ledger
from pitboard.ledger.live import context_usage
from pitboard.ledger.read import activity, queries, status_line
from pitboard.ledger.read.activity import ToolRow
from pitboard.ledger.read.changes import CallChanges, log_version
from pitboard.ledger.read.queries import SessionRow
from pitboard.ledger.read.rotations import Link, chain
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
_LATEST_TOOLS = 4
_REGISTERED = {RunState.WORKING: WORKING, RunState.WAITING: NEEDS_YOU, RunState.IDLE: IDLE, RunState.BACKGROUND: IDLE}


def changes(ledger: Ledger, row: SessionRow) -> tuple[ToolRow, ...]:
    """The tool calls that made the list."""
    return activity.calls_of_tools(ledger, row.id, TASK_LIST_TOOLS, _MOST_CHANGES)


def task_list(row: SessionRow, tools: tuple[ToolRow, ...]) -> TaskList | None:
    if not tools or not row.path or not (log := formats().get(row.format or "")):
        return None
    latest = ""
    with suppress(OSError, *MALFORMED):
        reader = mutable_reader(log, row.path)
        for step in log.steps([reader.tool_record(row.path, tools[-1].id)] if reader else _records(row.path, tools)):
            latest = step.text if step.kind is StepKind.TASK_LIST else latest
    tasks = [(line[: len(DONE)], line[len(DONE) :]) for line in latest.splitlines()]
    to_do = sorted((task for task in tasks if task[0] != DONE), key=lambda task: task[0] != IN_PROGRESS)
    return TaskList(len(tasks) - len(to_do), tuple(one_line(mask(words), 120) for _, words in to_do)) if tasks else None


def _records(path: str, tools: Iterable[ToolRow]) -> Iterator[Json]:
    """Each call's line, and its result's."""
    with open(path, "rb") as file:
        for tool in (tool for tool in tools if tool.position >= 0):
            file.seek(tool.position)
            nearby = islice(iter(lambda: file.readline(_LONGEST_LINE), b""), _LINES_TO_RESULT)
            for line in (*islice(nearby, 1), *islice((line for line in nearby if tool.id.encode() in line), 1)):
                with suppress(*MALFORMED):
                    yield load(line)


class SessionFacts(NamedTuple):
    """Changes only with the session's revision."""

    title: str
    started: float  # when the agent's first session did
    usage: ContextUsage
    trend: tuple[int, ...]
    tool: str
    latest_tools: tuple[FinishedTool, ...]
    subagent_times: tuple[float, ...]  # when each unfinished one last wrote
    links: tuple[Link, ...]
    ending: TimelineKind | None
    checkout: Checkout
    task_changes: tuple[ToolRow, ...]
    tasks: TaskList | None


def describe_tool(path: str | None, format: str | None, position: int, tool_id: str) -> str:
    """A tool call's command or pattern, which the ledger does not keep."""
    if path and (log := formats().get(format or "")) and position >= 0:
        with suppress(OSError):
            return one_line(mask(log.describe_tool(tool_record(log, path, position, tool_id), tool_id)[:2000]))
    return ""


def _tool_words(row: SessionRow, tool: ToolRow) -> str:
    detail = describe_tool(row.path, row.format, tool.position, tool.id) or tool.target
    return one_line(f"{tool.name} {short_paths(detail, row.cwd)}")


def session_facts(workspace: Workspace, row: SessionRow, before: SessionFacts | None = None) -> SessionFacts:
    ledger, links = workspace.ledger, chain(workspace.ledger, row.id)
    usage = context_usage(ledger, row.id, workspace.config.rotation)
    trend: list[int] = []
    for session in dict.fromkeys((row.id, *(link.old for link in reversed(links[-3:])))):
        trend += activity.latest_contexts(ledger, session, TREND_POINTS - len(trend))
    running = activity.running_tool(ledger, row.id, usage.last_call_at or 0)
    described = {tool.id: tool.words for tool in before.latest_tools} if before else {}
    finished = [
        tool for tool in activity.finished_tools(ledger, row.id, _LATEST_TOOLS + 2) if tool.name not in TASK_LIST_TOOLS
    ]
    first = queries.session(ledger, links[0].old) if links else row
    task_changes = changes(ledger, row)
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
        subagent_times=activity.unfinished_subagent_times(ledger, row.id),
        links=links,
        ending=status_line.ending(ledger, row.id),
        checkout=checkout_of(row.cwd or ""),
        task_changes=task_changes,
        tasks=before.tasks if before and before.task_changes == task_changes else task_list(row, task_changes),
    )


class KnownFacts:
    """Each session's facts, kept until it changes. While only its subagents work, its main thread is not read again."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._known: dict[str, tuple[int, object, SessionFacts]] = {}

    def advance(self, changes: CallChanges | None) -> None:
        """A call can pass from one session to another without a new revision of the first."""
        changed = set(self._known) if changes is None else {call.session for call in changes.calls if not call.thread}
        self._outdate(changed & self._known.keys())

    def _outdate(self, sessions: Iterable[str]) -> None:
        self._known |= {session: (-1, None, self._known[session][2]) for session in sessions}

    def keep_only(self, sessions: Iterable[str]) -> None:
        self._known = {session: self._known[session] for session in sessions if session in self._known}

    def of(self, row: SessionRow) -> SessionFacts:
        revision, main_before, facts = self._known.get(row.id, (None, None, None))
        if facts and revision == row.revision >= 0:
            return facts
        ledger = self._workspace.ledger
        log = log_version(ledger, row.path) if row.path else None
        main = log, row._replace(revision=0, last_at=None, activity=None), chain(ledger, row.id)
        if facts and log and main == main_before:
            facts = facts._replace(subagent_times=activity.unfinished_subagent_times(ledger, row.id))
        else:
            facts = session_facts(self._workspace, row, facts)
        self._known[row.id] = row.revision, main, facts
        return facts


def state_of(row: SessionRow, presence: RunningSession | None, known_gone: bool, now: float) -> tuple[AgentState, bool]:
    """The state, and whether it is a guess: a permission prompt leaves no trace in a log."""
    if presence and presence.state:
        return _REGISTERED[presence.state], False
    silence = now - (row.last_at or 0)
    known_gone = known_gone or row.activity == Activity.CLOSED
    if not presence and (known_gone or silence > GONE_SECONDS):
        return ENDED, not known_gone
    if row.activity == Activity.ASKING:
        return NEEDS_YOU, True
    return WORKING if row.activity == Activity.WORKING and silence < SILENT_SECONDS else IDLE, True


def window_of(workspace: Workspace, row: SessionRow, facts: SessionFacts) -> ContextWindow:
    """A transcript never says whether a session has the large window."""
    price, reported = workspace.prices.of(facts.usage.model), row.window or workspace.config.display.context_window
    return context_window(reported, facts.usage.context, price.window if price else None, max(facts.trend, default=0))
