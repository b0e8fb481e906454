"""Who is held, and why no rule can hold anyone when that is so."""

from collections.abc import Iterable, Iterator

from pitboard.board.holding import why_not
from pitboard.board.model import ENDED, WORKING, AgentView, Board, Held
from pitboard.control import processes
from pitboard.control.pacing import accounts, records, wording
from pitboard.control.pacing.decision import HoldReason
from pitboard.control.pacing.priorities import priority_of
from pitboard.control.pacing.records import Hold
from pitboard.ledger.workspace import Workspace
from pitboard.support import text
from pitboard.support.home import Home
from pitboard.usage.plan import PlanAccount, PlanMeter, without_held

_CUT_SHORT_SECONDS = 600  # how long a pane says that a holder died


def with_pacing(workspace: Workspace, board: Board) -> Board:
    if workspace.detached:
        return board
    holds = sorted(records.holds(workspace.home), key=lambda each: each[0].since)
    agents = tuple(
        _of_agent(workspace.home, board, agent, [each for each in holds if each[0].session == agent.id])
        for agent in board.agents
    )
    notices = dict.fromkeys(_blind_spots(workspace.home, board, agents)) if board.config.plan.has_rules else ()
    return board._replace(agents=agents, notices=(*board.notices, *notices))


def _of_agent(home: Home, board: Board, agent: AgentView, holds: list[tuple[Hold, bool]]) -> AgentView:
    chosen, now, held, notes = processes.choices(home, agent.id), board.now, None, agent.notes
    if agent.state is ENDED:
        words = f"by hand: it has ended, and waits if you resume it; {wording.RELEASE_KEY}"
        return agent._replace(held=Held(chosen.held_at, words)) if chosen.held_at else agent
    if chosen.held_at:
        held = Held(chosen.held_at, f"{wording.BY_HAND}; {wording.RELEASE_KEY}")
    elif hold := next((each for each, alive in holds if alive and each.reason is not HoldReason.HAND), None):
        words = f"{wording.why_and_until(hold, now)}; {wording.RELEASE_KEY}"
        held = Held(hold.since, words, is_paced=hold.reason in (HoldReason.PACE, HoldReason.QUEUE))
    if holds and not holds[-1][1] and now - holds[-1][0].checked_at < _CUT_SHORT_SECONDS:
        notes = (*notes, "a hold was cut short: Esc was pressed, or its holder died and the agent went on")
    priority = priority_of(chosen.priority, board.config.plan, agent.cwd)
    return agent._replace(priority=priority, held=held, notes=notes)


def allowing_for_holds(board: Board) -> Board:
    """Take what held agents were spending out of the meters' rates and forecasts."""
    if not any(agent.held for agent in board.live):
        return board
    agents = tuple(agent._replace(plan_per_hour=None) if _is_stopped(agent) else agent for agent in board.agents)
    return board._replace(agents=agents, meters=tuple(_with_holds(meter, board) for meter in board.meters))


def _is_stopped(agent: AgentView) -> bool:
    return agent.state is not ENDED and agent.held is not None and not agent.held.is_paced


def _with_holds(meter: PlanMeter, board: Board) -> PlanMeter:
    own = [agent for agent in board.live if (agent.provider, agent.account) == (meter.provider, meter.account)]
    if stopped := list(filter(_is_stopped, own)):
        dollars = sum(agent.burn.dollars for agent in own)
        held_part = sum(agent.burn.dollars for agent in stopped) / dollars if dollars else 1
        meter = without_held(meter, held_part, board.now)
    is_paced = any(agent.held and agent.held.is_paced for agent in own)
    return meter._replace(full_at=None) if is_paced and board.config.plan.pace else meter


def _blind_spots(home: Home, board: Board, agents: Iterable[AgentView]) -> Iterator[str]:
    config, now = board.config, board.now
    for agent in agents:
        if agent.state is not WORKING or agent.held or not agent.usage.last_call_at:
            continue
        owner = PlanAccount(agent.provider, agent.account)
        if why := why_not(agent):
            yield f"no rule holds {owner.label}: {why}"
        elif (key := accounts.key_for(home, owner, records.session_use(home, agent.id), now)) == accounts.BUDGET:
            if not config.plan.usd_per_day:
                yield f"no rule holds {owner.label}: it has reported no plan meter, and usd_per_day is not set"
        elif config.plan.pace or config.plan.reserve:
            windows = accounts.load(home, key).windows
            if not any(window.is_current(now, now) for window in windows):
                read_at = max((window.read_at for window in windows), default=0)
                yield f"no rule holds {owner.label}: its meter is stale, last read at {text.clock(read_at, now)}"
