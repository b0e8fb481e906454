"""Everything that the session view shows, as plain values."""

from collections import defaultdict
from typing import NamedTuple

from pitboard.board.model import Link
from pitboard.board.sessions import SILENT_SECONDS, chain, describe_tool, short_path
from pitboard.ledger import queries
from pitboard.ledger.database import Ledger
from pitboard.ledger.queries import Scope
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
    path: str | None
    format: str | None
    cwd: str | None

    def words(self) -> str:
        """Reads the transcript, so ask only for what is on screen."""
        detail = describe_tool(self.path, self.format, self.position, self.id) or self.target
        return one_line(f"{self.name} {short_path(detail, self.cwd)}")


class Child(NamedTuple):
    depth: int
    type: str
    description: str
    finished: bool
    spend: Spend


class Leg(NamedTuple):
    """A rotation, with the context on either side of it."""

    link: Link
    calls: int
    before: int | None
    after: int | None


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
    legs: list[Leg]


def detail(workspace: Workspace, session: str) -> Detail:
    ledger, prices = workspace.ledger, workspace.prices
    rows = ledger.execute(
        f"SELECT {', '.join(Call._fields)} FROM calls WHERE session = ? AND thread = '' AND counts ORDER BY at, rowid",
        (session,),
    )
    calls = list(map(Call._make, rows))
    tools = _tools(ledger, session)
    by_thread = queries.spend_by(ledger, prices, "thread", Scope(sessions=(session,)), tools=True)
    sized = (tool for used in tools.values() for tool in used if tool.result_size)
    return Detail(
        session=session,
        calls=calls,
        tools=tools,
        compactions=frozenset(n for n in range(1, len(calls)) if calls[n].epoch > calls[n - 1].epoch),
        rebuilds=cache.rebuilds(calls, prices),
        hit_rate=cache.hit_rate(calls),
        under_minimum=cache.under_minimum(calls, prices),
        spend=Spend.sum(by_thread.values()),
        children=_children(ledger, session, by_thread, workspace.clock()),
        largest=sorted(sized, key=lambda tool: -(tool.result_size or 0))[:_LARGEST_RESULTS],
        legs=[_leg(ledger, link) for link in chain(ledger, session)],
    )


def _tools(ledger: Ledger, session: str) -> dict[str, list[ToolUse]]:
    row = queries.session(ledger, session)
    log = (row.path, row.format, row.cwd) if row else (None, None, None)
    tools = defaultdict(list)
    for call, *tool in ledger.execute(
        """SELECT call, id, name, target, position, result_size, failed FROM tools
           WHERE session = ? AND thread = '' ORDER BY at, rowid""",
        (session,),
    ):
        tools[call].append(ToolUse._make((*tool, *log)))
    return dict(tools)


def _children(ledger: Ledger, session: str, by_thread: dict[str, Spend], now: float) -> list[Child]:
    """Depth first, the dearest first."""
    rows = ledger.execute(
        """SELECT child.id, coalesce(type, target), description, finished OR last_at < ?, tools.thread
           FROM subagents AS child LEFT JOIN tools ON tools.id = launched_by WHERE child.session = ?""",
        (now - SILENT_SECONDS, session),
    )
    known = {thread: facts for thread, *facts in rows}
    below = defaultdict(list)
    for thread in sorted(filter(None, by_thread), key=lambda thread: by_thread[thread].cost.total):
        parent = known[thread][3] if thread in known else ""
        below[parent if parent in by_thread and parent != thread else ""].append(thread)
    children, pending = [], [(0, thread) for thread in below[""]]
    while pending:
        depth, thread = pending.pop()
        side = thread.startswith(SIDE)
        kind, description, finished, _ = known.get(thread) or (None, thread.removeprefix(SIDE) * side, True, "")
        kind = kind or ("side calls" if side else "subagent")
        children.append(Child(depth, kind, description or "", bool(finished), by_thread[thread]))
        pending += [(depth + 1, inner) for inner in below[thread]]
    return children


def _leg(ledger: Ledger, link: Link) -> Leg:
    main = "FROM calls WHERE thread = '' AND counts AND session ="
    row = ledger.execute(
        f"""SELECT (SELECT count(*) {main} :old), (SELECT context {main} :old ORDER BY at DESC LIMIT 1),
                   (SELECT context {main} :new ORDER BY at LIMIT 1)""",
        {"old": link.old, "new": link.new},
    ).fetchone()
    return Leg(link, *row)
