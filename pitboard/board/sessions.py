"""What the ledger and the log say of one session's present."""

from contextlib import suppress
from typing import NamedTuple

from pitboard.board.model import ENDED, IDLE, NEEDS_YOU, WORKING, AgentState, Link
from pitboard.ledger import queries
from pitboard.ledger.context_usage import context_usage
from pitboard.ledger.database import Ledger
from pitboard.ledger.queries import SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.lines import records
from pitboard.providers.interface import RunningSession
from pitboard.providers.registry import PROVIDERS, formats
from pitboard.support.masking import mask
from pitboard.support.text import one_line
from pitboard.usage.budgets import ContextUsage

TREND_POINTS = 60
SILENT_SECONDS = 600  # without a registry: no longer "working"
GONE_SECONDS = 3600  # without a registry: ended
_LARGE_WINDOW = 1_000_000
_REGISTERED = {"working": WORKING, "waiting": NEEDS_YOU, "idle": IDLE, "background": IDLE}


class SessionFacts(NamedTuple):
    """Changes only with the session's revision."""

    title: str
    started: float  # when the agent's first session did
    usage: ContextUsage
    trend: tuple[int, ...]
    tool: str
    subagent_times: tuple[float, ...]  # when each unfinished one last wrote
    links: tuple[Link, ...]


def chain(ledger: Ledger, session: str) -> tuple[Link, ...]:
    """The rotations that led to a session, oldest first."""
    links: list[Link] = []
    query = "SELECT old, new, at, cause, handoff FROM rotations WHERE new = ?"
    while (row := ledger.execute(query, (session,)).fetchone()) and Link(*row) not in links:
        links.append(Link(*row))
        session = links[-1].old
    return tuple(reversed(links))


def describe_tool(path: str | None, format: str | None, position: int, tool_id: str) -> str:
    """A tool call's command or pattern, which the ledger does not keep."""
    if path and format in formats() and position >= 0:
        with suppress(OSError), open(path, "rb") as file:
            file.seek(position)
            return one_line(mask(formats()[format].describe_tool(next(records(file), {}), tool_id)[:2000]))
    return ""


def short_path(text: str, cwd: str | None) -> str:
    return text.replace(cwd.rstrip("/") + "/", "") if cwd and len(cwd) > 1 else text


def session_facts(workspace: Workspace, row: SessionRow) -> SessionFacts:
    ledger, links = workspace.ledger, chain(workspace.ledger, row.id)
    current = context_usage(ledger, row.id, workspace.config.rotation)
    current = current._replace(cache_ttl=current.cache_ttl if PROVIDERS[row.provider].cache_lifetimes else None)
    trend: list[int] = []
    for session in (row.id, *(link.old for link in reversed(links[-3:]))):
        recent = ledger.execute(
            """SELECT context FROM calls WHERE session = ? AND thread = '' AND context AND counts
               ORDER BY at DESC LIMIT ?""",
            (session, TREND_POINTS - len(trend)),
        )
        trend += (context for (context,) in recent)
    pending = ledger.execute(
        """SELECT id, name, target, position FROM tools WHERE session = ? AND thread = '' AND at >= ?
           AND result_size IS NULL ORDER BY at DESC, rowid DESC LIMIT 1""",
        (row.id, current.last_call_at or 0),
    ).fetchone()
    tool = ""
    if pending:
        detail = describe_tool(row.path, row.format, pending[3], pending[0]) or pending[2]
        tool = one_line(f"{pending[1]} {short_path(detail, row.cwd)}")
    running = ledger.execute(
        """SELECT last_at FROM subagents WHERE session = ? AND NOT coalesce(finished, false) AND last_at NOT NULL
           AND type IS NOT 'Warmup' AND id NOT LIKE 'acompact%'""",
        (row.id,),
    )
    title = queries.chain_name(ledger, row.id)
    first = queries.session(ledger, links[0].old) if links else row
    started = (first and first.started) or row.started or 0
    return SessionFacts(title, started, current, tuple(reversed(trend)), tool, tuple(at for (at,) in running), links)


def state_of(row: SessionRow, presence: RunningSession | None, known_gone: bool, now: float) -> tuple[AgentState, bool]:
    """The state, and whether it is a guess: a permission prompt leaves no trace in a log."""
    if presence and presence.state:
        return _REGISTERED[presence.state], False
    silence = now - (row.last_at or 0)
    if not presence and (known_gone or silence > GONE_SECONDS):
        return ENDED, not known_gone
    if row.activity == "asking":
        return NEEDS_YOU, True
    return WORKING if row.activity == "working" and silence < SILENT_SECONDS else IDLE, True


def window_of(workspace: Workspace, row: SessionRow, facts: SessionFacts) -> tuple[int | None, bool]:
    """The context window, and whether it is inferred: a transcript never says whether a session has the large one."""
    if reported := row.window or workspace.config.display.context_window:
        return reported, False
    price = workspace.prices.of(facts.usage.model)
    if not price or not price.window:
        return None, True
    return max(price.window, _LARGE_WINDOW) if max(facts.trend, default=0) > price.window else price.window, True
