"""The pieces of an agent that panes and rows share."""

from typing import NamedTuple

from rich.segment import Segment

from pitboard.board.model import ENDED, IDLE, NEEDS_YOU, WORKING, AgentView, Board
from pitboard.control.rotation.state import Stage
from pitboard.providers.registry import PROVIDERS
from pitboard.support import text
from pitboard.tui.drawing.lines import Line, span

STATES = {WORKING: ("●", "green"), NEEDS_YOU: ("◆", "bold magenta"), IDLE: ("○", "dim"), ENDED: ("×", "dim")}


class Message(NamedTuple):
    lead: str
    words: str
    style: str


def state(agent: AgentView) -> Segment:
    symbol, style = STATES[agent.state]
    guess = "~" if agent.state_is_guess and agent.state != ENDED else ""
    return span(f"{symbol} {guess}{agent.state}", style)


def name(agent: AgentView) -> Line:
    over = agent.state == ENDED
    return [span(agent.project, "" if over else "bold"), span(" · ", "dim"), span(agent.title, "dim" if over else "")]


def urgency(agent: AgentView, *budgets: str) -> str:
    """The colour of the fullest of these budgets (of any, if none is named), or "" if none is near."""
    gauge = next((g for g in agent.budget_status.warnings if not budgets or g.budget in budgets), None)
    return "" if not gauge or agent.state == ENDED else "red" if gauge.fraction >= 1 else "yellow"


def plan_share(agent: AgentView) -> str:
    return f"~{text.percent(agent.plan_per_hour)}/h" if agent.plan_per_hour else ""


def engine(agent: AgentView, board: Board) -> str:
    """The model and effort, with the tool and the account where the board has more than one."""
    mixed = any(other.provider != agent.provider for other in board.agents)
    tool = (
        PROVIDERS[agent.provider].label
        if agent.provider != next(iter(PROVIDERS)) and (mixed or not agent.model)
        else ""
    )
    parts = (text.one_line(agent.account, 20), tool, f"{agent.model} {agent.effort}".strip())
    return " · ".join(filter(None, parts))


def activity(agent: AgentView, now: float) -> Segment:
    if agent.state == NEEDS_YOU:
        what = agent.waiting_for.removesuffix(" prompt") or "question"
        return span(
            f"{what}: {agent.tool}" if agent.tool else agent.waiting_for or "waiting for your answer", "magenta"
        )
    if agent.state == WORKING:
        return span(agent.tool) if agent.tool else span("waiting for the model", "dim")
    return span(f"last active {text.duration(now - agent.last_at)} ago", "dim")


def messages(agent: AgentView, now: float, snoozed_until: float | None = None) -> list[Message]:
    """The most pressing first."""
    found = []
    if rotation := agent.rotation:
        hint = " (h)" if rotation.stage is Stage.REVIEW or rotation.offers_extracted else ""
        lead, style = ("↻ ", "bold cyan") if rotation.active else ("! ", "red")
        found.append(Message(lead, text.one_line(rotation.words, 400) + hint, style))
    if agent.state != ENDED and agent.warnings:
        snooze = f" (snoozed until {text.clock(snoozed_until, now)})" if snoozed_until else ""
        first, *others = agent.budget_status.warnings
        found.append(Message("▲ ", first.words + snooze, "dim" if snooze else urgency(agent)))
        found += [Message("▲ ", gauge.words, "dim" if snooze else urgency(agent, gauge.budget)) for gauge in others]
        if agent.budget_status.advice and not (rotation and rotation.active):
            found.append(Message("  ", agent.budget_status.advice, "" if agent.budget_status.pays else "dim"))
    return found + [Message("› ", text.one_line(note, 300), "dim") for note in agent.notes]
