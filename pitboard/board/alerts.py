"""The alerts that follow from a board, for what no hook has told."""

from collections.abc import Iterator

from pitboard.alerts import outbox, rules
from pitboard.alerts.attention import Attention
from pitboard.alerts.outbox import Occurrence
from pitboard.board.model import AgentView, Board
from pitboard.ledger import forecasts
from pitboard.providers.hooks import Reason
from pitboard.support import text
from pitboard.support.home import Home
from pitboard.usage.budgets import Severity, alert_words
from pitboard.usage.plan import PlanAccount

_RECENT = 600  # seconds; what was so long before anyone looked is on the board, and no news
_RECENT_DEATH = 12 * 3600  # a death is dated by the last sign of life, which a long command may precede
_HOOK_LAG = 3  # a provider's registry can show a dialog before its hook has told of it


def post(home: Home, board: Board) -> None:
    """Send the board's alerts, and keep its forecasts for the line above each agent's prompt."""
    outbox.post(home, occurrences(board))
    if board.scan is None:
        forecasts.save(home, board.meters, board.now)


def occurrences(board: Board) -> list[Occurrence]:
    if board.scan is not None:  # half a history gives wrong figures
        return []
    own = (agent for agent in board.current if not agent.host)
    return [*_of_plans(board), *(each for agent in own for each in _of_agent(agent, board))]


def _of_plans(board: Board) -> Iterator[Occurrence]:
    now, warn_at = board.now, board.config.plan.warn_at
    for meter in board.meters:
        window, forecast = text.limit_of(meter.minutes), meter.forecast(now) if meter.full_at else ""
        yield from rules.of_plan(
            meter.provider, meter.owner, window, meter.percent, meter.resets_at, now, warn_at, forecast
        )
    for limit in board.limits:
        owner, window = PlanAccount(limit.provider, limit.account).label, limit.name
        if limit.resets_at:
            yield from rules.of_plan(limit.provider, owner, window, 100, limit.resets_at, now, warn_at)
        else:
            yield rules.of_undated_limit(limit.provider, owner, window, limit.at)


def _untold(agent: AgentView, wants: Attention, place: str, board: Board) -> Iterator[Occurrence]:
    """Yield the alerts for what only the registry shows. The board has just seen it, so the sender need not check."""
    waited, remind_after = board.now - wants.since, board.config.alerts.remind_minutes * 60
    if wants.reason is Reason.DIED:
        if waited < _RECENT_DEATH:
            yield rules.of_death(agent.id, place, wants, board.now)
        return
    if waited < _RECENT:
        found = rules.of_wait(agent.id, agent.provider, place, wants)
        yield found._replace(alert=found.alert._replace(waiting_since=0), tells={found.key: wants.since + _HOOK_LAG})
    if remind_after and remind_after <= waited < remind_after + _RECENT:
        found = rules.of_reminder(agent.id, place, wants.since, board.now)
        yield found._replace(alert=found.alert._replace(waiting_since=0))


def _of_agent(agent: AgentView, board: Board) -> Iterator[Occurrence]:
    place, wants, usage = " · ".join(filter(None, (agent.project, agent.branch))), agent.attention, agent.usage
    if wants and wants.from_registry:
        yield from _untold(agent, wants, place, board)
    costly = agent.severity(board.config) is Severity.CRITICAL and not agent.automatic and not agent.rotation
    if costly and not agent.snoozed_until and board.now - (usage.last_call_at or 0) < _RECENT:
        since = max(usage.first_call_at or 0, agent.snooze_ended_at)
        yield rules.of_budget(agent.id, place, alert_words(agent.budget_status), since)
