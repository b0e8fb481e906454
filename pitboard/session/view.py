"""Everything that the session view shows of an agent: figures from the ledger, and text from the logs that remain."""

import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from pitboard.board.model import AgentView
from pitboard.board.snapshot import Snapshots
from pitboard.conversation.outline import Entry, Outline
from pitboard.conversation.search import Match, sessions_of_agent
from pitboard.ledger import fixed_start
from pitboard.ledger.read import activity, queries
from pitboard.ledger.read.activity import ThreadSpan
from pitboard.ledger.read.rotations import chain
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import SIDE, Call
from pitboard.parsers.steps import StepKind
from pitboard.providers.registry import formats
from pitboard.session.context_parts import ContextParts, context_parts
from pitboard.session.detail import Child, Detail, DetailFollower
from pitboard.session.tasks import LaunchedSubagent, SessionTask, TaskBuilder, TaskStart
from pitboard.support.errors import PitboardError
from pitboard.usage.spend import Spend

# Looked up once, which saves a tenth of a long session's refresh.
_PROMPT, _SAID = StepKind.PROMPT, (StepKind.PROMPT, StepKind.REPLY, StepKind.TOOL_CALL)
_SHORT = 5 << 20  # bytes, which take some 50 ms to read
Node = SessionTask | LaunchedSubagent | Entry


class SessionView(NamedTuple):
    detail: Detail  # of the latest session
    cwd: str
    tasks: list[SessionTask]  # of the whole chain
    spend: Spend  # likewise
    context: ContextParts | None
    subagent_entries: dict[str, list[Entry]]  # of those that were asked for
    subagent_logs: dict[str, str]  # a subagent's id, by the path of its log
    has_text: bool  # the logs have been read, as far as they are there

    @property
    def costliest(self) -> SessionTask | None:
        return max(self.tasks, key=lambda task: (task.spend.cost.total, task.spend.tokens), default=None)


def agent_with(workspace: Workspace, session: str) -> AgentView:
    """Return the agent that a session is part of, however long ago it ended."""
    latest = sessions_of_agent(workspace.ledger, session)[-1]
    for agent in Snapshots(workspace).board(ended=1, sought=latest).agents:
        if agent.id == latest:
            return agent
    raise PitboardError("That session has not been read yet.", "Try again in a moment.")


class SessionFollower:
    """Use it from one thread at a time. A view that it gave earlier keeps its shape."""

    def __init__(self) -> None:
        self._sessions: dict[str, _OneSession] = {}
        self._builder: TaskBuilder | None = None

    def refresh(
        self, workspace: Workspace, session: str, with_text: bool = True, subagents: Collection[str] = ()
    ) -> SessionView:
        """Return the view as of now.

        Without text it reads only the ledger, which is quick however long the log. Short logs are always read.
        """
        if not self._builder or self._builder.prices is not workspace.prices:
            self._builder, self._sessions = TaskBuilder(workspace.prices), {}
        links = chain(workspace.ledger, session)
        ids = dict.fromkeys([*(link.old for link in links), session])
        restored_at = {link.new: link.at for link in links if link.is_undo}
        self._sessions = {each: self._sessions.get(each) or _OneSession(each) for each in ids}
        parts = list(self._sessions.values())
        with_text = with_text or _are_short(workspace, ids)
        for part in parts:
            part.refresh(workspace, with_text, restored_at.get(part.id, 0))
        starts = [start for part in parts for start in part.starts()]
        in_order = accumulate((start.at for start in starts), max)
        tasks = self._builder.tasks(
            starts=[start._replace(at=at) for start, at in zip(starts, in_order, strict=True)],
            calls=[call for part in parts for call in part.detail.calls],
            rebuilds={p.detail.calls[each.index].id: each for p in parts for each in p.detail.rebuilds},
            entries=[entry for part in parts for entry in part.own_entries],
            subagents=[run for part in parts for run in part.runs()],
            side_calls=[call for part in parts for call in part.side_calls],
        )
        latest = self._sessions[session]
        return SessionView(
            detail=latest.detail,
            cwd=latest.cwd,
            tasks=tasks,
            spend=Spend.sum(part.detail.spend for part in parts),
            context=latest.context(workspace),
            subagent_entries={key: p.subagent_entries(key) for p in parts for key in subagents if key in p.threads},
            subagent_logs={span.path: key for p in parts for key, span in p.threads.items() if span.path},
            has_text=with_text,
        )


def _are_short(workspace: Workspace, sessions: Collection[str]) -> bool:
    with suppress(OSError):
        rows = (queries.session(workspace.ledger, session) for session in sessions)
        return sum(os.path.getsize(row.path) for row in rows if row and row.path) < _SHORT
    return False


class _OneSession:
    def __init__(self, session: str) -> None:
        self.id, self._follower = session, DetailFollower(session)
        self._outlines: dict[str, Outline] = {}  # by thread
        self.entries: list[Entry] = []
        self.own_entries: list[Entry] = []  # without those that an undo copied from an earlier session
        self.threads: dict[str, ThreadSpan] = {}
        self.side_calls: list[Call] = []
        self._side_children: list[Child] | None = None
        self._context: tuple[tuple[object, ...], ContextParts | None] = ((), None)

    def refresh(self, workspace: Workspace, with_text: bool, restored_at: float) -> None:
        ledger = workspace.ledger
        self.detail, self._row = self._follower.refresh(workspace), queries.session(ledger, self.id)
        self.cwd = (self._row and self._row.cwd) or ""
        if any(child.id not in self.threads for child in self.detail.children):
            self.threads = activity.thread_spans(ledger, self.id)
        if (side := [child for child in self.detail.children if child.id.startswith(SIDE)]) != self._side_children:
            self._side_children, self.side_calls = side, activity.side_calls(ledger, self.id)
        self.entries = self._read("", self._row.path) if with_text and self._row else []
        self.own_entries = self.entries[bisect_left(self.entries, restored_at, key=attrgetter("at")) :]
        self._marks = [] if self.entries else activity.prompt_times(ledger, self.id)

    def _read(self, thread: str, path: str | None) -> list[Entry]:
        if not path or not self._row or not (log := formats().get(self._row.format or "")):
            return []
        outline = self._outlines.setdefault(thread, Outline(log, path, of_subagent=bool(thread)))
        outline.refresh()
        return outline.entries

    def subagent_entries(self, thread: str) -> list[Entry]:
        return self._read(thread, self.threads[thread].path)

    def starts(self) -> list[TaskStart]:
        prompts, said_before = [], None
        for entry in self.own_entries:
            if entry.kind is _PROMPT:
                prompts.append(TaskStart(entry.at, entry, said_before))
            if entry.kind in _SAID:
                said_before = entry
        return prompts or [TaskStart(mark.at, None) for mark in self._marks]

    def runs(self) -> list[LaunchedSubagent]:
        """Children come depth first, so going backward each finds its own already gathered."""
        pending: list[LaunchedSubagent] = []
        for child in reversed(self.detail.children):
            below = []
            while pending and pending[-1].child.depth > child.depth:
                below.append(pending.pop())
            if not child.id.startswith(SIDE) and (span := self.threads.get(child.id)):
                pending.append(LaunchedSubagent(child, span.first_at, span.launched_by or "", tuple(below)))
        return pending

    def context(self, workspace: Workspace) -> ContextParts | None:
        fixed = Counter[str]()
        for part in fixed_start.parts_of(workspace.home, self.id):
            fixed[part.kind] += part.tokens
        basis = self.detail.calls[-2:], len(self.detail.calls), len(self.entries), self.detail.epoch, fixed
        if basis != self._context[0]:
            self._context = basis, context_parts(self.detail, self.entries, self._marks, workspace.prices, fixed)
        return self._context[1]


def _every_entry(view: SessionView) -> Iterator[tuple[list[Node], Entry]]:
    def below(
        holders: list[Node], entries: Sequence[Entry], runs: Sequence[LaunchedSubagent]
    ) -> Iterator[tuple[list[Node], Entry]]:
        yield from ((holders, entry) for entry in entries)
        for run in runs:
            yield from below([*holders, run], view.subagent_entries.get(run.child.id, ()), run.below)

    for task in view.tasks:
        yield from below([task], task.entries, task.subagents)


def largest_result(view: SessionView) -> list[Node]:
    sized = ((entry.result.size, holders, entry) for holders, entry in _every_entry(view) if entry.result)
    found = max(sized, key=lambda each: each[0], default=None)
    return [*found[1], found[2]] if found else []


def path_at(view: SessionView, moment: float) -> list[Node]:
    """Return the nodes that lead to the main thread's last step up to a moment, or to its task if the log has gone."""
    begun = [task for task in view.tasks if task.at <= moment] or view.tasks[:1]
    if not begun:
        return []
    task = begun[-1]
    steps = [entry for entry in task.entries if entry.kind in _SAID]
    # A call is dated by its first line, and its reply or its tool may follow some thinking.
    thought = any(entry.kind is StepKind.THINKING and entry.at == moment for entry in task.entries)
    later = [entry for entry in steps if entry.at >= moment]
    if thought and later:
        return [task, later[0]]
    return [task, *[entry for entry in steps if entry.at <= moment][-1:]]


def path_to(view: SessionView, match: Match) -> list[Node]:
    """Return the nodes that lead to a match.

    A record that the view leaves out, such as a prompt as it waited, leads to the next of its kind.
    """
    found: list[Node] = []
    for holders, entry in _every_entry(view):
        for part in filter(None, (entry, entry.result)):
            if part.place == match.place and part.kind is match.kind:
                return [*holders, entry]
            is_alike = part.is_prompt if match.kind is StepKind.QUEUED_PROMPT else part.kind is match.kind
            is_later = part.place.path == match.place.path and part.place.position > match.place.position
            if not found and (part.place == match.place or (is_alike and is_later)):
                found = [*holders, entry]
    return found
