"""Everything that the session view shows, as plain values."""

from collections import defaultdict
from typing import NamedTuple

from pitboard.board.sessions import SILENT_SECONDS, describe_tool, short_path
from pitboard.ledger import activity, queries
from pitboard.ledger.database import Ledger
from pitboard.ledger.links import LinkSizes, chain, sizes_around
from pitboard.ledger.queries import By, Scope, SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import SIDE, Call
from pitboard.support.text import one_line
from pitboard.usage import cache
from pitboard.usage.spend import Spend

_LARGEST_RESULTS = 5


class ToolUse(NamedTuple):
    id: str
    name: str
    target: str
    position: int
    result_size: int | None
    failed: bool
    session: SessionRow

    def words(self) -> str:
        """Reads the transcript, so ask only for what is on screen."""
        detail = describe_tool(self.session.path, self.session.format, self.position, self.id) or self.target
        return one_line(f"{self.name} {short_path(detail, self.session.cwd)}")


class Child(NamedTuple):
    depth: int
    type: str
    description: str
    finished: bool
    spend: Spend


class Detail(NamedTuple):
    session: str
    calls: list[Call]  # of the main thread, in order
    tools: dict[str, list[ToolUse]]  # by call
    compactions: frozenset[int]  # the calls that came first after one
    rebuilds: list[cache.Rebuild]
    hit_rate: float | None
    under_minimum: int
    spend: Spend  # with subagents and side calls
    children: list[Child]
    largest: list[ToolUse]
    legs: list[LinkSizes]


def detail(workspace: Workspace, session: str) -> Detail:
    ledger, prices = workspace.ledger, workspace.prices
    row, calls = queries.session(ledger, session), activity.main_calls(ledger, session)
    tools = _tools(ledger, row) if row else {}
    by_thread = queries.spend_by(ledger, prices, By.THREAD, Scope(sessions=(session,)), tools=True)
    sized = (tool for used in tools.values() for tool in used if tool.result_size)
    return Detail(
        session=session,
        calls=calls,
        tools=tools,
        compactions=frozenset(n for n in range(1, len(calls)) if calls[n].epoch > calls[n - 1].epoch),
        rebuilds=cache.rebuilds(calls, row.provider if row else "", prices),
        hit_rate=cache.hit_rate(calls),
        under_minimum=cache.under_minimum(calls, prices),
        spend=Spend.sum(by_thread.values()),
        children=_children(ledger, session, by_thread, workspace.clock()),
        largest=sorted(sized, key=lambda tool: -(tool.result_size or 0))[:_LARGEST_RESULTS],
        legs=[sizes_around(ledger, link) for link in chain(ledger, session)],
    )


def _tools(ledger: Ledger, session: SessionRow) -> dict[str, list[ToolUse]]:
    tools = defaultdict(list)
    for tool in activity.main_tools(ledger, session.id):
        use = ToolUse(tool.id, tool.name, tool.target, tool.position, tool.result_size, tool.failed, session)
        tools[tool.call].append(use)
    return dict(tools)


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
                Child(depth, child.type or "subagent", child.description or "", finished, by_thread[thread])
            )
        elif thread.startswith(SIDE):
            children.append(Child(depth, "side calls", thread.removeprefix(SIDE), True, by_thread[thread]))
        else:
            children.append(Child(depth, "subagent", "", True, by_thread[thread]))
        pending += [(depth + 1, inner) for inner in below[thread]]
    return children
