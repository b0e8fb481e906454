"""Whether the rules of pacing will make each meter last. It judges by what those rules themselves can see."""

from pitboard.board.actions import why_not_holdable
from pitboard.board.model import WORKING, AgentView, Board
from pitboard.control.pacing import accounts
from pitboard.control.pacing.model import PacedWindow, ceiling
from pitboard.support.home import Home
from pitboard.support.priority import Priority
from pitboard.usage.plan import Outlook, PlanAccount, PlanMeter

_HOUR = 3600


def with_paced_agents(board: Board) -> Board:
    """Mark the agents of this machine that its pace rule can hold. Other machines mark their own."""
    if not board.config.plan.pace:
        return board
    return board._replace(agents=tuple(agent._replace(is_paced=_can_be_paced(agent)) for agent in board.agents))


def _can_be_paced(agent: AgentView) -> bool:
    if agent.priority is Priority.HIGH:
        return False
    return bool(agent.held) or agent.state is not WORKING or not why_not_holdable(agent)


def with_outlook(home: Home, board: Board) -> Board:
    """Return the board with each meter's outlook, and with forecasts that allow for it."""
    if not (board.config.plan.pace or board.config.plan.reserve):
        return board
    meters = []
    for meter in board.meters:
        windows = accounts.load(home, PlanAccount(meter.provider, meter.account).key).windows
        window = next((each for each in windows if each.minutes == meter.minutes), None)
        meters.append(_judged(meter, window, board))
    return board._replace(meters=tuple(meters))


def _judged(meter: PlanMeter, window: PacedWindow | None, board: Board) -> PlanMeter:
    plan, now = board.config.plan, board.now
    if meter.percent >= 100:
        return meter
    working = [agent for agent in board.live_on(meter) if agent.state is WORKING]
    is_left_to_hosts = bool(working) and all(agent.host for agent in working)  # whose rules go by their own readings
    if not is_left_to_hosts and not (window and window.is_current(now, now)):
        return meter._replace(outlook=Outlook.STALE)
    if plan.reserve and meter.percent >= ceiling(plan):
        return meter._replace(outlook=Outlook.IN_RESERVE)
    if not plan.pace:
        return meter
    if not is_left_to_hosts and not (window and window.points_per_usd):
        return meter._replace(outlook=Outlook.LEARNING)
    unpaced = _unpaced_per_hour(meter, board)
    if not meter.per_hour or unpaced * (meter.resets_at - now) / _HOUR < 100 - meter.percent:
        return meter._replace(outlook=Outlook.LASTS, full_at=None)
    # At worst the paced agents go on as they are until the reserve begins, and the others then use that alone.
    hours = (ceiling(plan) - meter.percent) / meter.per_hour + (100 - ceiling(plan)) / unpaced
    return meter._replace(outlook=Outlook.RUNS_OUT, full_at=now + hours * _HOUR)


def _unpaced_per_hour(meter: PlanMeter, board: Board) -> float:
    """Return the part of a meter's rate that no rule can slow: use elsewhere, and agents that are never held."""
    local = meter.local_per_hour or 0
    elsewhere = max(0, (meter.per_hour or 0) - local)
    spending = [agent for agent in board.live_on(meter) if not agent.held or agent.held.is_paced]
    whole = sum(agent.weight_per_hour or 0 for agent in spending)
    unpaced = sum(agent.weight_per_hour or 0 for agent in spending if agent.state is WORKING and not agent.is_paced)
    return elsewhere + (local * unpaced / whole if whole else 0)
