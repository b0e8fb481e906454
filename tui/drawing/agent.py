"""What the board says of one agent. Panes and rows arrange the same pieces."""

from typing import NamedTuple

from rich.segment import Segment

from pitboard.board.model import ENDED, IDLE, NEEDS_YOU, WORKING, AgentView, Board
from pitboard.control.rotation.state import Method, Stage
from pitboard.ledger.read.rotations import standing
from pitboard.parsers.tools import plainly
from pitboard.providers.hooks import Reason
from pitboard.providers.interface import Ability
from pitboard.providers.registry import DEFAULT, PROVIDERS
from pitboard.support import own_command, text
from pitboard.support.priority import Priority
from pitboard.tui.drawing.lines import Line, clip, length, shortened, span
from pitboard.usage.budgets import BudgetKind, Severity, saving_words


class Status(NamedTuple):
    """Each has its own symbol, so that it reads without colour."""

    symbol: str
    word: str
    style: str


BLOCKED = Status("◆", "needs you", "bold magenta")
STOPPED = Status("■", "stopped", "bold magenta")
DIED = Status("■", "died", "bold red")
DONE = Status("✓", "done", "bold green")
BUSY = Status("●", "working", "blue")
HELD = Status("‖", "held", "bold yellow")
STALE = Status("?", "stale", "dim")
_OF_STATE = {WORKING: BUSY, NEEDS_YOU: BLOCKED, IDLE: Status("○", "idle", "dim"), ENDED: Status("×", "ended", "dim")}
_OF_REASON = {Reason.ERROR: STOPPED, Reason.LIMIT: STOPPED, Reason.FINISHED: DONE, Reason.DIED: DIED}
_WAYS = {Method.IN_PLACE: "rotates in place", Method.NEW_SESSION: "rotates by clearing"}
_COLOURS = {Severity.CRITICAL: "red", Severity.WARNING: "yellow"}


def status(agent: AgentView) -> Status:
    if agent.is_stale:
        return STALE
    if agent.is_over_task_budget and agent.held:
        return HELD._replace(style=BLOCKED.style)
    if agent.attention:
        return _OF_REASON.get(agent.attention.reason, BLOCKED)
    if agent.held:
        return HELD
    return _OF_STATE[agent.state]._replace(style="magenta") if agent.state is NEEDS_YOU else _OF_STATE[agent.state]


def status_words(agent: AgentView, now: float) -> str:
    """Describe the agent's state, with how long it has been so."""
    word, wants = status(agent).word, agent.attention
    if agent.is_stale:
        return word
    if wants:
        ago = " ago" if wants.reason in (Reason.FINISHED, Reason.DIED) else ""
        return f"{text.tilde(wants.is_guess)}{word} {text.duration(now - wants.since)}{ago}"
    if agent.held:
        return f"{word} {text.duration(now - agent.held.since)}"
    if agent.state is ENDED:
        return f"{word} {text.duration(now - agent.last_at)} ago"
    waited = f" {text.duration(now - agent.last_at)}" if agent.state is IDLE else ""
    return f"{text.tilde(agent.state_is_guess)}{word}{waited}"


def project_name(agent: AgentView) -> Line:
    """Return the project's name with its host, as scp writes a path."""
    return [span(agent.host and f"{agent.host}:", "dim"), span(agent.project, "bold" if agent.is_current else "")]


def name(agent: AgentView) -> Line:
    return [*project_name(agent), span(" · ", "dim"), span(agent.title, "" if agent.is_current else "dim")]


def place(agent: AgentView, width: int, or_title: bool = False) -> Line:
    """Project and branch. Both stay readable when they must be cut."""
    branch = agent.branch if agent.branch != agent.project else ""
    if not (second := branch or (agent.title if or_title else "")):
        return clip(project_name(agent), width)
    project = clip(project_name(agent), max(width // 2 - 1, width - 3 - len(second)))
    room = width - length(project) - 3
    if branch and len(second) > room > 1:
        second = "…" + second[1 - room :]  # branches tend to share their start
    return clip([*project, span(" · ", "dim"), span(second, "cyan" if branch else "")], width)


def colour(agent: AgentView, board: Board, budget: BudgetKind | None = None) -> str:
    """Return the colour of its warning, or "" if that is not worth a colour or is not about this budget."""
    if agent.snoozed_until or (budget and all(near.budget is not budget for near in agent.budget_status.warnings)):
        return ""
    found = _COLOURS.get(agent.severity(board.config), "")
    return "yellow" if found and board.plan_is_short else found  # then red belongs to the plan


def burn(agent: AgentView) -> str:
    """Describe its burn as a share of the plan where that is known, or else in dollars."""
    if agent.plan_per_hour:
        return f"~{text.percent(agent.plan_per_hour)}/h"
    return agent.burn.dollars_text if agent.burn.tokens else ""


def cost(agent: AgentView) -> str:
    if not agent.cost:
        return ""
    return text.dollars(agent.cost, agent.cost_is_estimate) + ("+" if agent.uncounted_words else "")


def provider_label(agent: AgentView) -> str:
    """Name the agent's provider, unless it is the default. Another host may run one that is unknown here."""
    known = PROVIDERS.get(agent.provider)
    if known is DEFAULT:
        return ""
    return known.label if known else text.one_line(agent.provider, 20)


def priority_label(agent: AgentView) -> str:
    return "" if agent.priority is Priority.NORMAL else f"{agent.priority} priority"


def rotation_labels(agent: AgentView) -> list[str]:
    """Say how often it has been rotated, and how it would be."""
    way = agent.rotation_method if not agent.cannot_rotate else None
    rotations = len(standing(agent.links))
    parts = [f"↻ {rotations}"] if rotations else []
    if agent.automatic and agent.state is not ENDED:
        parts.append("auto")
    return [" ".join(parts), _WAYS[way.method] if way else ""]


def engine(agent: AgentView) -> str:
    parts = (text.one_line(agent.account, 20), provider_label(agent), f"{agent.model} {agent.effort}".strip())
    return " · ".join(filter(None, parts))


def activity(agent: AgentView, width: int) -> Segment:
    """Say what it wants, or else what it is doing."""
    if agent.is_stale:
        return span(f"{agent.host} does not answer", "dim")
    if wants := agent.attention:
        return span(shortened(wants.words, width), "magenta" if wants.blocks else "")
    if agent.held:
        return span(text.one_line(agent.held.words) or "waits before its next call", "yellow")
    if agent.state is WORKING and agent.rotation and agent.rotation.keeps_agent_waiting:
        return span("paused for its rotation", "dim")
    if agent.tool:
        return span(shortened(plainly(agent.tool), width))
    return span({WORKING: "waiting for the model", NEEDS_YOU: "a dialog is open"}.get(agent.state, ""), "dim")


def control_line(agent: AgentView) -> Segment | None:
    """Say what Pitboard is doing to it."""
    if agent.can_move_to and not (agent.rotation and agent.rotation.active):
        return span(f"→ v moves it to {' or '.join(PROVIDERS[name].label for name in agent.can_move_to)}", "cyan")
    if agent.is_over_task_budget and agent.held:
        return span(f"‖ {text.one_line(agent.held.words)}", "yellow")
    if agent.automatic_waits:
        return span(f"↻ {agent.automatic_waits}", "yellow")
    if not (rotation := agent.rotation):
        return None
    hint = " (h)" if rotation.stage is Stage.REVIEW or rotation.offers_extracted else ""
    words = text.one_line(rotation.words, 400) + hint
    return span(f"↻ {words}", "bold cyan") if rotation.active else span(f"! {words}", "yellow")


def warning_line(agent: AgentView, board: Board, width: int) -> Segment | None:
    """Return the one line about its budgets."""
    if agent.severity(board.config) is Severity.NONE:
        return None
    fullest, saving = agent.budget_status.warnings[0], saving_words(agent.budget_status)
    if agent.snoozed_until:
        return span(f"△ snoozed until {text.clock(agent.snoozed_until, board.now)}", "dim")
    brief = saving.removesuffix(f" in {text.count(agent.budget_status.horizon, 'call')}")
    gauge = f"{fullest.budget.label} budget spent" if fullest.fraction >= 1 else fullest.words
    if style := colour(agent, board):
        words = saving if len(saving) + 2 <= width else brief
        return span(f"▲ {words or gauge}", style)
    state = "spent" if fullest.fraction >= 1 else "near"
    spoken = f"{gauge}; {saving}", f"budget {state}; {saving}", f"budget {state}; {brief}", brief
    wordings = spoken if saving else ()
    return span(
        "△ " + next((words for words in (*wordings, gauge) if len(words) + 2 <= width), f"budget {state}"),
        "dim",
    )


def notes(agent: AgentView) -> list[Segment]:
    known = PROVIDERS.get(agent.provider)
    is_only_read = known and not known.can(Ability.ROTATE) and agent.state is not ENDED and not agent.host
    said = [agent.uncounted_words, *agent.notes, "it cannot be rotated; h gives a handoff" if is_only_read else ""]
    return [span(f"› {text.one_line(own_command.respelled(note), 300)}", "dim") for note in said if note]
