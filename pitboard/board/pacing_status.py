"""What the board says of holds: who is held, what that does to the forecasts, and whom no rule can hold."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pitboard.board.actions import why_not_holdable
from pitboard.board.model import ENDED, WORKING, AgentView, Board, Held
from pitboard.board.waiting import with_task_budget
from pitboard.control import processes, tasks
from pitboard.control.pacing import accounts, records, wording
from pitboard.control.pacing.decision import HoldReason, priority_of
from pitboard.control.pacing.records import Hold
from pitboard.ledger.workspace import Workspace
from pitboard.support import text
from pitboard.support.home import Home
from pitboard.usage.plan import PlanAccount, PlanMeter, without_held

_CUT_SHORT_SECONDS = 600  # how long a pane says that a holder died


class _KnownHold(NamedTuple):
    hold: Hold
    is_alive: bool  # its holder still runs


def with_pacing(workspace: Workspace, board: Board) -> Board:
    """Return the board with each agent's hold and priority, and with notices of agents that no rule can hold."""
    if workspace.detached:
        return board
    holds = sorted((_KnownHold(*each) for each in records.holds(workspace.home)), key=lambda each: each.hold.since)
    agents = tuple(
        _with_hold(workspace.home, board, agent, [each for each in holds if each.hold.session == agent.id])
        for agent in board.agents
    )
    notices = dict.fromkeys(_beyond_the_rules(workspace.home, board, agents)) if board.config.plan.has_rules else ()
    return board._replace(agents=agents, notices=(*board.notices, *notices))


def _with_hold(home: Home, board: Board, agent: AgentView, holds: list[_KnownHold]) -> AgentView:
    chosen = processes.choices(home, agent.id)
    if agent.state is ENDED:
        words = f"by hand: it has ended, and waits if you resume it; {wording.RELEASE_KEY}"
        return agent._replace(held=Held(chosen.held_at, words)) if chosen.held_at else agent
    by_rule = next((hold for hold, is_alive in holds if is_alive and hold.reason is not HoldReason.HAND), None)
    held = None
    if chosen.held_at:
        held = Held(chosen.held_at, f"{wording.BY_HAND}; {wording.RELEASE_KEY}")
    elif by_rule and by_rule.reason is HoldReason.TASK:
        held = Held(by_rule.since, "at its task's budget; p allows one more")
    elif by_rule:
        words = f"{wording.why_and_until(by_rule, board.now)}; {wording.RELEASE_KEY}"
        held = Held(by_rule.since, words, is_paced=by_rule.reason in (HoldReason.PACE, HoldReason.QUEUE))
    notes = agent.notes
    if holds and not holds[-1].is_alive and board.now - holds[-1].hold.checked_at < _CUT_SHORT_SECONDS:
        notes = (*notes, "a hold was cut short: Esc was pressed, or its holder died and the agent went on")
    priority = priority_of(chosen.priority, board.config.plan, agent.cwd)
    wants = with_task_budget(agent.attention, tasks.load(home, agent.id), bool(held) or agent.state is WORKING)
    return agent._replace(priority=priority, held=held, notes=notes, attention=wants, task_budget=chosen.task_budget)


def allowing_for_holds(board: Board) -> Board:
    """Take what held agents were spending out of the meters' rates and forecasts."""
    if not any(agent.held for agent in board.live):
        return board
    agents = tuple(agent._replace(plan_per_hour=None) if _is_stopped(agent) else agent for agent in board.agents)
    return board._replace(agents=agents, meters=tuple(_meter_with_holds(meter, board) for meter in board.meters))


def _is_stopped(agent: AgentView) -> bool:
    return agent.state is not ENDED and agent.held is not None and not agent.held.is_paced


def _meter_with_holds(meter: PlanMeter, board: Board) -> PlanMeter:
    own = board.live_on(meter)
    if stopped := list(filter(_is_stopped, own)):
        whole = sum(agent.use_per_hour for agent in own)
        held_part = sum(agent.use_per_hour for agent in stopped) / whole if whole else 1
        meter = without_held(meter, held_part, board.now)
    is_paced = any(agent.held and agent.held.is_paced for agent in own)
    return meter._replace(full_at=None) if is_paced and board.config.plan.pace else meter


def _beyond_the_rules(home: Home, board: Board, agents: Iterable[AgentView]) -> Iterator[str]:
    """Yield a notice for each working agent that no rule can hold, with the reason."""
    config, now = board.config, board.now
    for agent in agents:
        if agent.state is not WORKING or agent.held or not agent.usage.last_call_at:
            continue
        owner = PlanAccount(agent.provider, agent.account)
        if why := why_not_holdable(agent):
            yield f"no rule holds {owner.label}: {why}"
            continue
        key = accounts.key_for(home, owner, agent.id, now)
        if key == accounts.BUDGET:
            if not config.plan.usd_per_day:
                yield f"no rule holds {owner.label}: it has reported no plan meter, and usd_per_day is not set"
        elif config.plan.pace or config.plan.reserve:
            windows = accounts.load(home, key).windows
            if not any(window.is_current(now, now) for window in windows):
                read_at = max((window.read_at for window in windows), default=0)
                yield f"no rule holds {owner.label}: its meter is stale, last read at {text.clock(read_at, now)}"
