"""One session's figures from the ledger, call by call."""

from bisect import bisect_left
from collections import defaultdict
from math import inf
from operator import attrgetter
from typing import NamedTuple

from pitboard.board.sessions import describe_tool
from pitboard.board.waiting import SILENT_SECONDS
from pitboard.ledger.database import Ledger
from pitboard.ledger.read import activity, queries
from pitboard.ledger.read.activity import ToolRow
from pitboard.ledger.read.changes import CallChanges, CallFollower, RunningSpend, log_version
from pitboard.ledger.read.queries import By, Scope, SessionRow
from pitboard.ledger.read.rotations import Link, LinkSizes, chain, sizes_around
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import SIDE, Call
from pitboard.reports.rotation_savings import RotationSaving, saving_of
from pitboard.support.text import one_line, short_paths
from pitboard.usage import cache
from pitboard.usage.prices import Prices
from pitboard.usage.spend import Spend


class LoggedTool(NamedTuple):
    id: str
    name: str
    target: str
    position: int
    result_size: int | None
    failed: bool
    session: SessionRow

    def words(self) -> str:
        """Describe the tool call. This reads the transcript, so ask only for what is on screen."""
        detail = describe_tool(self.session.path, self.session.format, self.position, self.id) or self.target
        return one_line(f"{self.name} {short_paths(detail, self.session.cwd)}")


class Child(NamedTuple):
    id: str  # of its thread
    depth: int
    type: str
    description: str
    finished: bool
    spend: Spend


class Detail(NamedTuple):
    session: str
    epoch: int  # its compactions so far
    calls: list[Call]  # of the main thread, in order
    tools: dict[str, list[LoggedTool]]  # by call
    compactions: frozenset[int]  # the calls that came first after one
    rebuilds: list[cache.Rebuild]
    hit_rate: float | None
    under_minimum: int
    spend: Spend  # with subagents and side calls; it counts no tool calls
    children: list[Child]
    legs: list[LinkSizes]
    savings: list[RotationSaving | None]  # of each leg


def detail(workspace: Workspace, session: str) -> Detail:
    return DetailFollower(session).refresh(workspace)


class DetailFollower:
    """Keeps one session's detail, and reads the main thread again only from where it has changed."""

    def __init__(self, session: str) -> None:
        self.session = session
        self._basis: object = None
        self._savings: dict[Link, RotationSaving | None] = {}

    def refresh(self, workspace: Workspace) -> Detail:
        """Return the session's details as of now.

        Call it from one thread at a time. Details that it gave earlier stay as they were.
        """
        ledger, session = workspace.ledger, self.session
        with workspace.one_view():
            basis = workspace.prices, activity.rewrites(ledger, session)
            if basis != self._basis:
                self._calls, self._spend = CallFollower(), RunningSpend(workspace.prices)
            self._basis = None  # until this has gone through
            changes = self._calls.take(ledger)
            self._spend.advance(changes)
            row = queries.session(ledger, session)
            log = log_version(ledger, row.path) if row and row.path else None
            if changes is None:
                self._main = _MainThread(workspace.prices)
                self._main.read_from(ledger, row, 0)
            else:
                times = [call.at for call in changes.calls if call.session == session and not call.thread]
                if times or not log or log != self._log:
                    self._main.read_from(ledger, row, min([self._main.unsettled_from, *times]))
            self._log: object = log
            main, by_thread = self._main, self._spend.by(ledger, By.THREAD, Scope(sessions=(session,)))
            links = chain(ledger, session)
            self._update_savings(workspace, links, row.provider if row else "", changes)
            found = Detail(
                session=session,
                epoch=(row and row.epoch) or 0,
                calls=main.calls,
                tools=main.tools,
                compactions=main.compactions,
                rebuilds=main.rebuilds,
                hit_rate=main.read / main.sent if main.sent else None,
                under_minimum=main.under_minimum,
                spend=Spend.sum(by_thread.values()),
                children=_children(ledger, session, by_thread, workspace.clock()),
                legs=[sizes_around(ledger, link) for link in links],
                savings=[self._savings[link] for link in links],
            )
            if not self._calls.is_behind(ledger):  # which only a ledger in memory can be, having no steady view
                self._basis = basis
        return found

    def _update_savings(
        self, workspace: Workspace, links: tuple[Link, ...], provider: str, changes: CallChanges | None
    ) -> None:
        """Work out again the savings that have changed. A new call bears only on the rotations on either side of it."""
        owners = {link.old for link in links} | {self.session}
        own = (call.at for call in changes.calls if call.session in owners) if changes else ()
        since = -inf if changes is None else min(own, default=inf)
        for link, ended_at in zip(links, [*(link.at for link in links[1:]), inf], strict=False):
            if link not in self._savings or since < ended_at:
                self._savings[link] = saving_of(workspace, link, provider)


class _MainThread:
    def __init__(self, prices: Prices) -> None:
        self._prices = prices
        self.calls: list[Call] = []
        self.tools: dict[str, list[LoggedTool]] = {}
        self.compactions: frozenset[int] = frozenset()
        self.rebuilds: list[cache.Rebuild] = []
        self.read = self.sent = self.under_minimum = 0
        self._used: list[tuple[ToolRow, LoggedTool]] = []

    @property
    def unsettled_from(self) -> float:
        """Return the time from which rows may still change.

        A tool may be logged before its call or after it, and its result comes before the next call.
        """
        return self.calls[-2].at if len(self.calls) > 1 else 0

    def read_from(self, ledger: Ledger, row: SessionRow | None, since: float) -> None:
        if not row:
            return
        prices, kept = self._prices, bisect_left(self.calls, since, key=attrgetter("at"))
        gone, new = self.calls[kept:], activity.main_calls(ledger, row.id, since)
        calls = self.calls = self.calls[:kept] + new
        for sign, part in ((-1, gone), (1, new)):
            self.read += sign * sum(call.cache_read for call in part)
            self.sent += sign * sum(call.input + call.cache_read + call.cache_write for call in part)
            self.under_minimum += sign * cache.under_minimum(part, prices)
        compacted = (n for n in range(max(1, kept), len(calls)) if calls[n].epoch > calls[n - 1].epoch)
        self.compactions = frozenset((*(n for n in self.compactions if n < kept), *compacted))
        earlier = [rebuild for rebuild in self.rebuilds if rebuild.index < kept]
        self.rebuilds = earlier + cache.rebuilds(calls, row.provider, prices, kept)
        self._read_tools(ledger, row, since)

    def _read_tools(self, ledger: Ledger, row: SessionRow, since: float) -> None:
        kept = bisect_left(self._used, since, key=lambda pair: pair[0].at)
        gone, tools = self._used[kept:], self.tools.copy()
        for tool, _ in gone:
            if others := tools.pop(tool.call)[:-1]:
                tools[tool.call] = others
        self._used[kept:] = [
            (tool, LoggedTool(tool.id, tool.name, tool.target, tool.position, tool.result_size, tool.failed, row))
            for tool in activity.main_tools(ledger, row.id, since)
        ]
        new = self._used[kept:]
        for tool, use in new:
            tools[tool.call] = [*tools.get(tool.call, ()), use]
        self.tools = tools


def _children(ledger: Ledger, session: str, by_thread: dict[str, Spend], now: float) -> list[Child]:
    """Depth first, the dearest first."""
    known = {child.id: child for child in activity.subagents(ledger, session)}
    below = defaultdict(list)
    for thread in sorted(filter(None, by_thread), key=lambda thread: by_thread[thread].cost.total):
        parent = known[thread].parent if thread in known else ""
        below[parent if parent in by_thread and parent != thread else ""].append(thread)
    children, pending = [], [(0, thread) for thread in below[""]]
    while pending:
        depth, thread = pending.pop()
        if child := known.get(thread):
            finished = bool(child.finished) or (child.last_at or now) < now - SILENT_SECONDS
            children.append(
                Child(thread, depth, child.type or "subagent", child.description or "", finished, by_thread[thread])
            )
        elif thread.startswith(SIDE):
            children.append(Child(thread, depth, "side calls", thread.removeprefix(SIDE), True, by_thread[thread]))
        else:
            children.append(Child(thread, depth, "subagent", "", True, by_thread[thread]))
        pending += [(depth + 1, inner) for inner in below[thread]]
    return children
